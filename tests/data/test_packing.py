import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from polars.testing import assert_frame_equal
from support import films, ratings

import matinee
from matinee.data.packing import Packed, packed

sizes = st.integers(0, 40)
epochs = st.integers(-(2**31), 2**31 - 1) | st.integers(2**63 - 300, 2**63 - 1)


@given(arrays(np.float32, sizes) | arrays(np.int64, sizes) | arrays(np.int64, sizes, elements=epochs))
def test_not_a_bit_is_lost(column):
    for which in (slice(None), slice(1, None, 3), np.arange(len(column))[::-1]):
        found = packed(column)[which]
        assert (found.dtype, found.tobytes()) == (column.dtype, column[which].tobytes())


@pytest.mark.parametrize(
    ("column", "width"),
    [
        (np.array([0.5, 4.3, np.nan], np.float32), 1),
        (np.arange(257, dtype=np.float32), 2),
        (np.arange(2**16 + 1, dtype=np.float32), 4),
        (np.array([10**10, 10**10 + 255]), 1),
        (np.array([-5, 2**32 - 6]), 4),
        (np.array([-5, 2**32 - 5]), 8),
    ],
)
def test_a_column_is_as_narrow_as_its_values_allow(column, width):
    found = packed(column)
    assert getattr(found, "codes", found).itemsize == width
    assert found[:].tobytes() == column.tobytes()


def test_a_loaded_model_answers_without_unpacking_its_histories(tmp_path):
    log = pl.concat([ratings(), ratings().head(3).with_columns(pl.col("timestamp") + 1)])
    rec = matinee.fit(matinee.read(log, items=films()))
    rec.save(tmp_path / "model")
    loaded = matinee.load(tmp_path / "model")
    assert_frame_equal(loaded.recommend(user=1, why=True), rec.recommend(user=1, why=True))
    assert_frame_equal(loaded.home(user=1), rec.home(user=1))
    assert_frame_equal(loaded.similar(3), rec.similar(3))
    for histories in (loaded.data.histories, loaded.data.histories.timeline):
        assert all(isinstance(histories.held(name), Packed) for name in ("ratings", "times"))
    loaded.save(tmp_path / "again")
    assert_frame_equal(matinee.load(tmp_path / "again").data.to_frame(), rec.data.to_frame())
