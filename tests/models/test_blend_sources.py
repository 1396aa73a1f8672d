import numpy as np
import pytest

from matinee.models.blend.sources import Source, Vectors


@pytest.mark.parametrize("has_lift", [False, True])
def test_the_weights_between_vectors_are_what_each_entry_alone_adds(has_lift):
    rng = np.random.default_rng(0)
    source = Vectors(rng.random((6, 8), np.float32), 1 + rng.random(6, np.float32) if has_lift else None)
    pair = np.array([0, 7, 3], np.int32), np.array([5, 3, 6, 1], np.int32)  # 6 and 7 lie beyond it.
    assert source.between(*pair) == pytest.approx(Source.between(source, *pair), rel=1e-5)
