import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from matinee.kernels.pairs import NARROW, WIDE, count_terms, sum_chosen_pairs, sum_pairs
from matinee.kernels.sparse import Sparse

TABLES = arrays(
    np.float32, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.sampled_from([np.nan, np.nan, 0, -1.5, 4])
)


def plain_sums(x, y):
    """Here NaN marks a gap, and 0 is a value."""
    x, y = x[(shared := ~np.isnan(x * y))], y[shared]
    return [x @ y, len(x), x.sum(), y.sum(), x @ x, y @ y, abs(x - y).sum(), (abs(x) + abs(y) - abs(x - y)).sum()]


def stored(table):
    rows, columns = np.nonzero(~np.isnan(table))
    indptr = np.searchsorted(rows, np.arange(len(table) + 1))
    return Sparse(indptr.astype(np.int32), columns.astype(np.int32), table[rows, columns])


@pytest.mark.parametrize("width", [NARROW, WIDE])
@given(table=TABLES, data=st.data())
def test_sums_cover_exactly_the_pairs_that_share_a_place(table, width, data):
    first = data.draw(st.integers(0, len(table) - 1))
    offsets, others, sums = sum_pairs(
        *stored(table).rows(slice(first, len(table))), *stored(table.T), len(table), width
    )
    for row, x in enumerate(table[first:]):
        span = slice(offsets[row], offsets[row + 1])
        expected = [(other, plain_sums(x, y)[:width]) for other, y in enumerate(table)]
        shared = [(other, line) for other, line in expected if line[1]]
        assert sorted(zip(others[span].tolist(), sums[span].tolist(), strict=True)) == shared


@given(TABLES)
def test_terms_are_counted_as_they_are_summed(table):
    filled = (~np.isnan(table)).astype(int)
    assert list(count_terms(*stored(table)[:2], stored(table.T).indptr)) == list((filled @ filled.T).sum(axis=1))


@given(TABLES)
def test_chosen_pairs_have_the_same_sums(table):
    rows, others = np.repeat(np.arange(len(table)), len(table) + 1), np.tile(np.arange(-1, len(table)), len(table))
    matrix = stored(table)
    sums = sum_chosen_pairs(rows.astype(np.int32), *matrix, others.astype(np.int32), *matrix, table.shape[1])
    expected = [
        plain_sums(table[x], table[y] * (1 if y >= 0 else np.nan))[:4] for x, y in zip(rows, others, strict=True)
    ]
    assert sums.tolist() == expected
