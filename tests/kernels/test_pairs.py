import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import csr_array

from matinee.kernels.matching import parts
from matinee.kernels.pairs import NARROW, WIDE, WINDOW, sum_chosen_pairs, sum_earlier_pairs, sum_pairs
from matinee.models.cooccurrence import best_of

TABLES = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.sampled_from([0.0, 0.0, -1.5, 1.0, 4.0])
)


def plain_sums(x, y):
    x, y = x[(shared := (x != 0) & (y != 0))], y[shared]
    return [x @ y, len(x), x.sum(), y.sum(), x @ x, y @ y, abs(x - y).sum(), (abs(x) + abs(y) - abs(x - y)).sum()]


def assert_sums(found, table, first, width, *, earlier):
    offsets, others, sums = found
    for row, x in enumerate(table[first:]):
        span, rest = slice(offsets[row], offsets[row + 1]), table[: first + row] if earlier else table
        expected = [(other, plain_sums(x, y)[:width]) for other, y in enumerate(rest) if (x * y).any()]
        assert sorted(zip(others[span].tolist(), sums[span].tolist(), strict=True)) == expected


@pytest.mark.parametrize("width", [NARROW, WIDE])
@given(table=TABLES, data=st.data())
def test_sums_cover_exactly_the_pairs_that_share_a_place(table, width, data):
    first, spacing = data.draw(st.integers(0, len(table) - 1)), data.draw(st.sampled_from([1, WINDOW // 2]))
    spaced = np.zeros((len(table), (table.shape[1] - 1) * spacing + 1), np.float32)
    spaced[:, ::spacing] = table
    both = *parts(csr_array(spaced), slice(first, len(table))), *parts(csr_array(spaced.T))
    assert_sums(sum_pairs(*both, len(table), width), table, first, width, earlier=False)
    assert_sums(sum_earlier_pairs(*both, first, width), table, first, width, earlier=True)


@given(TABLES)
def test_chosen_pairs_have_the_same_sums(table):
    rows, others = np.repeat(np.arange(len(table)), len(table) + 1), np.tile(np.arange(-1, len(table)), len(table))
    matrix = parts(csr_array(table))
    sums = sum_chosen_pairs(rows.astype(np.int32), *matrix, others.astype(np.int32), *matrix, table.shape[1])
    expected = [plain_sums(table[x], table[y] * (y >= 0))[:4] for x, y in zip(rows, others, strict=True)]
    assert sums.tolist() == expected


@given(arrays(np.float32, 60, elements=st.floats(-4, 4, width=32).filter(bool)), st.integers(1, 8), st.integers(0, 59))
def test_preselecting_by_histogram_loses_no_winner(line, k, own):
    allowed = np.arange(60) % 7 > 0
    expected = sorted(set(np.flatnonzero(allowed)) - {own}, key=lambda item: (-line[item], item))[:k]
    assert list(best_of(csr_array(line[None]), k, np.array([own], np.int32), allowed).items[0]) == expected
