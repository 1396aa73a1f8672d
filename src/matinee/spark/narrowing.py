"""Pickling with long columns in fewer bytes. Most of a task's time goes into moving its input from Java to Python."""

import io
import operator
import pickle
from typing import Any

import numpy as np

from matinee.data.packing import Packed, packed

SHORT = 1 << 10  # Not worth looking at.


class _Pickler(pickle.Pickler):
    def reducer_override(self, one: Any) -> Any:
        if type(one) is np.ndarray and one.ndim == 1 and len(one) > SHORT:
            if one.dtype == np.int32 and one.view(np.uint32).max() < 1 << 16:
                return np.asarray, (one.astype(np.uint16), np.int32)
            if isinstance(narrow := packed(one), Packed) and (narrow.values is None or len(narrow.values) <= SHORT):
                return operator.getitem, (narrow, slice(None))
        return NotImplemented


class Narrowed:
    """It is unpickled as the value itself, bit for bit."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        _Pickler(content := io.BytesIO(), protocol=5).dump(self.value)
        return pickle.loads, (content.getvalue(),)
