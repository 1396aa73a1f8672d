"""The model file: a fixed preamble, aligned arrays that are used in place, and a JSON description of them."""

import io
import json
import mmap
import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from xxhash import xxh3_64, xxh3_64_intdigest

from matinee.errors import MatineeError
from matinee.files import replacing
from matinee.kernels.forks import uses_polars_threads
from matinee.model_file import format1, tags
from matinee.stored import Stored

MAGIC = b"MATINEE\0"
VERSION = 2
PREAMBLE = struct.Struct("<8sQQQQ")  # Magic, version, file size, where the JSON starts, hash of all that follows.
ALIGNMENT = 64  # A cache line.


class _Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.digest = file, xxh3_64()
        self.written: dict[int, tuple[Any, Any]] = {}  # Holding the value keeps its id from being used again.
        self.objects = 0

    def append(self, content: Any) -> int:
        padding = bytes(-self.file.tell() % ALIGNMENT)
        start = self.file.tell() + len(padding)
        for part in (padding, content):
            self.file.write(part)
            self.digest.update(part)
        return start

    def remember(self, value: Any, described: Any) -> Any:
        self.written[id(value)] = value, described
        return described

    def describe(self, value: Any) -> Any:
        """Write out the arrays in `value`, and return the JSON that stands for it."""
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case _ if id(value) in self.written:
                return self.written[id(value)][1]
            case np.ndarray() if not value.dtype.hasobject:
                start = self.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
                return self.remember(value, {"array": [start, value.dtype.str, value.shape]})
            case pl.DataFrame():
                content = value.rechunk().write_ipc(None, compression="zstd").getvalue()
                return self.remember(value, {"frame": [self.append(content), len(content)]})
            case list():
                return [self.describe(part) for part in value]
            case tuple():
                return {"tuple": self.describe(list(value))}
            case dict():
                return {"dict": {key: self.describe(part) for key, part in value.items()}}
            case Stored():
                held = {name: self.describe(part) for name, part in value.to_store().items()}
                self.remember(value, {"same": self.objects})  # Objects are numbered as they end.
                self.objects += 1
                return {"object": [value.tag, held]}
        if getattr(value, "format", None) == "csr":
            return {"csr": self.describe([value.data, value.indices, value.indptr, value.shape])}
        raise TypeError(f"a model file cannot hold a {type(value).__name__}")


def write(value: Stored, path: str | os.PathLike[str]) -> None:
    """The file is private, since it holds every user's history."""
    with replacing(path, private=True) as draft, draft.open("wb") as file:
        file.write(bytes(PREAMBLE.size))
        writer = _Writer(file)
        start = writer.append(json.dumps(writer.describe(value)).encode())
        size = file.tell()
        file.seek(0)
        file.write(PREAMBLE.pack(MAGIC, VERSION, size, start, writer.digest.intdigest()))


def _content(file: io.BufferedReader, mapped: bool) -> memoryview:
    if mapped:
        # A private mapping is shared between processes like any other, yet its arrays count as writable,
        # which saves compiling every kernel a second time.
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    room = np.empty(os.fstat(file.fileno()).st_size + ALIGNMENT, np.uint8)
    aligned = room[-room.ctypes.data % ALIGNMENT :].data
    file.seek(0)
    return aligned[: file.readinto(aligned)]


def read(path: str | os.PathLike[str], *, mapped: bool = False) -> Any:
    """With `mapped`, processes share one copy in memory, and overwriting the file in place kills them all."""
    uses_polars_threads("loading a model")
    try:
        with Path(path).expanduser().open("rb") as file:
            preamble = file.read(PREAMBLE.size)
            if not preamble.startswith(MAGIC):
                raise MatineeError(f"{path} is not a model file; make one with `matinee fit`")
            content = _content(file, mapped)
    except OSError as error:
        raise MatineeError(f"cannot read {path}: {error.strerror or error}") from error
    try:
        _, version, size, start, digest = PREAMBLE.unpack(preamble)
        if version > VERSION:
            raise MatineeError(
                f"{path} is in format {version}, and this Matinee reads up to {VERSION}; upgrade Matinee"
            )
        if size != len(content):
            raise ValueError(f"it has {len(content):,} of its {size:,} bytes")
        if version < 1 or digest != xxh3_64_intdigest(content[PREAMBLE.size :]):
            raise ValueError("its checksum does not match")
        reader = _Reader(content, format1.build if version == 1 else tags.build)
        return reader.restore(json.loads(bytes(content[start:])))
    except (ValueError, TypeError, LookupError, AttributeError, struct.error, pl.exceptions.PolarsError) as error:
        raise MatineeError(f"{path} is damaged ({error}); copy it or fit it again") from error


class _Reader:
    """`build` makes an object from its tag and its fields."""

    def __init__(self, content: memoryview, build: Callable[[str, dict[str, Any]], Any]) -> None:
        self.content, self.build = content, build
        self.objects: list[Any] = []

    def restore(self, described: Any) -> Any:
        """The value that some JSON stands for."""
        match described:
            case list():
                return [self.restore(part) for part in described]
            case {"array": [start, dtype, shape]}:
                return np.frombuffer(self.content, dtype, int(np.prod(shape)), start).reshape(shape)
            case {"frame": [start, size]}:
                return pl.read_ipc(io.BytesIO(self.content[start : start + size]))
            case {"tuple": parts}:
                return tuple(self.restore(parts))
            case {"dict": parts}:
                return {key: self.restore(part) for key, part in parts.items()}
            case {"csr": parts}:
                from scipy.sparse import csr_array

                *arrays, shape = self.restore(parts)
                matrix = csr_array(tuple(arrays), shape)
                matrix.check_format()  # Kernels check no bounds.
                if matrix.nnz <= 0 and matrix.indptr.any():  # SciPy looks no further then.
                    raise ValueError("an empty array has entries")
                return matrix
            case {"object": [str(tag), held]}:
                value = self.build(tag, {key: self.restore(part) for key, part in held.items()})
                if isinstance(value, Stored) and not value.is_sound():
                    raise ValueError(f"the parts of its {tag} do not fit together")
                self.objects.append(value)
                return value
            case {"same": int(number)}:
                return self.objects[number]
        return described
