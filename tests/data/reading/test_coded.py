import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matinee.data.reading.coded import Coded
from matinee.kernels.factorizing import factorize


@given(st.lists(st.lists(st.integers(0, 30) | st.integers(2**64 - 3, 2**64 - 1), max_size=30), max_size=6))
def test_keys_are_numbered_by_their_first_rows(blocks):
    keys = [key for block in blocks for key in block]
    distinct = list(dict.fromkeys(keys))
    codes, firsts = factorize((np.array(block, np.uint64) for block in blocks), len(keys))
    assert codes.tolist() == list(map(distinct.index, keys))
    assert firsts.tolist() == list(map(keys.index, distinct))


@pytest.mark.parametrize(
    "values",
    [
        pl.Series(["b" * 40, None, "", "b" * 39 + "a", "b" * 40]),
        pl.Series(["b", None, "a", "b"], dtype=pl.Categorical),
        pl.Series([-1, 0, 2**62, -1]),
        pl.Series([0, None, 7, 0]),
        pl.Series([2**64, 0, 2**64], dtype=pl.Int128),
        pl.Series([None, None]),
        pl.Series([], dtype=pl.String),
    ],
)
def test_a_column_comes_back_from_its_codes(values):
    coded, text = Coded.of(values), values.cast(pl.String).to_list()
    assert coded.text().to_list() == text
    assert coded.ids.to_list() == [one for one in dict.fromkeys(text) if one is not None]


def test_ids_that_share_a_hash_stay_apart(monkeypatch):
    honest = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda values, seed: honest(values, seed) * (seed > 0))
    assert Coded.of(pl.Series(["a", "b", "a"])).codes.tolist() == [0, 1, 0]
