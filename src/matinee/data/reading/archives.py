"""The files within a path: itself, or the members of a folder or a zip, with gzip undone."""

import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import IO

from matinee.errors import MatineeError
from matinee.events.urls import shown_url

MAX_UNPACKED = 16 << 30
MAX_EXPANSION = 200  # Real tables expand 3 to 30 times.
ALWAYS_UNPACKED = 128 << 20  # Up to this size, any expansion is harmless.
MAGIC_SIZE = 16
SQLITE = b"SQLite format 3\0"

PathLike = str | os.PathLike[str]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise MatineeError(f"cannot unpack {name}: {error}; unpack it yourself, or fetch it again") from error
    except (OSError, ValueError) as error:
        raise MatineeError(
            f"cannot read {name}: {getattr(error, 'strerror', None) or error}; check the path"
        ) from error


@dataclass
class Allowance:
    """How many bytes may yet come out of one source, however its archives are nested."""

    size: int
    is_fixed: bool = False  # Set by the caller, and not by the size of an archive.
    spent: int = 0

    @classmethod
    def of(cls, packed: int) -> "Allowance":
        return cls(min(MAX_UNPACKED, max(ALWAYS_UNPACKED, MAX_EXPANSION * packed)))

    def check(self, name: str, size: int) -> None:
        if self.spent + size <= self.size:
            return
        if self.is_fixed:
            raise MatineeError(f"{name} would unpack to more than {self.size >> 20} MiB; give only the file of ratings")
        bounds = f"{MAX_UNPACKED >> 30} GiB or {MAX_EXPANSION} times its size"
        raise MatineeError(f"{name} would unpack to more than {bounds}; if that is right, unpack it yourself")


@dataclass(frozen=True)
class File:
    """Bytes with a name. `path` is set for a regular file, which Polars can then open by itself."""

    name: str
    opener: Callable[[], IO[bytes] | gzip.GzipFile]
    path: Path | None = None
    allowance: Allowance | None = None

    @classmethod
    def of(cls, name: str, content: bytes) -> "File":
        return cls(name, partial(io.BytesIO, content))

    @classmethod
    def at(cls, path: Path) -> "File":
        return cls(str(path), lambda: path.open("rb"), path)

    @property
    def base(self) -> str:
        return PurePath(self.name).name.lower().removesuffix(".gz")

    def magic(self) -> bytes:
        # Closing a database that is in use, as a plain file, would drop the locks that this process holds on it.
        if self.path and Path(f"{self.path.resolve()}-wal").exists():
            return SQLITE
        with _reading(self.name), self.opener() as stream:
            return stream.read(MAGIC_SIZE)

    def read(self) -> bytes:
        with _reading(self.name), self.opener() as stream:
            if self.allowance is None:
                return stream.read()
            content = io.BytesIO()
            while block := stream.read(1 << 22):
                self.allowance.check(self.name, content.write(block))
                self.allowance.spent += len(block)
            return content.getvalue()

    def unpacked(self) -> "File":
        if not self.magic().startswith(b"\x1f\x8b"):
            return self
        packed = self.read()
        allowance = self.allowance or Allowance.of(len(packed))
        return File(self.name, lambda: gzip.GzipFile(fileobj=io.BytesIO(packed)), allowance=allowance)


def files_in(source: PathLike | bytes, most: int | None = None) -> tuple[str, list[File]]:
    """A source's name and its files, the shallowest first. "-" is standard input, and bytes are an upload.

    Of a single file or zip, no more than `most` bytes are ever read.
    """
    if isinstance(source, str) and re.match(r"[\w+]{2,}://", source):  # Its password must not reach a message.
        raise MatineeError(
            f"cannot read {shown_url(source)}; give a file, or for the log a postgresql:// URL and --query"
        )
    if isinstance(source, bytes):
        file = File.of("the upload", source)
    elif source == "-":
        file = File.of("standard input", sys.stdin.buffer.read())
    else:
        with _reading(name := os.fspath(source)):
            path = Path(os.path.expanduser(name))  # noqa: PTH111  Path's own fails on a name such as "~ratings.csv".
            if name and path.is_dir():
                found = {str(one.relative_to(path)): File.at(one) for one in path.rglob("*") if one.is_file()}
                return name, _visible(name, found)
            file = File.at(path) if path.is_file() else File.of(name, path.read_bytes())  # A pipe can be read once.
    file = replace(file, allowance=Allowance(most, is_fixed=True)) if most else file
    return file.name, _unzip(file) if file.magic().startswith(b"PK\x03\x04") else [file]


def _unzip(file: File) -> list[File]:
    packed = file.read()
    with _reading(file.name):
        archive = zipfile.ZipFile(io.BytesIO(packed))
    allowance = file.allowance or Allowance.of(len(packed))
    allowance.check(file.name, sum(member.file_size for member in archive.infolist()))
    if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
        return [replace(File.of(file.name, packed), allowance=allowance)]  # A spreadsheet.
    names = [member.filename for member in archive.infolist() if not member.is_dir()]
    members = {name: File(f"{file.name}/{name}", partial(archive.open, name), allowance=allowance) for name in names}
    return _visible(file.name, members)


def _visible(name: str, files: dict[str, File]) -> list[File]:
    """Leave out what tools and publishers put beside the data, and Matinee's own models and reports."""
    clutter = (".", "_", "readme", "license")
    paths = sorted(
        (len(parts := PurePath(path).parts), parts, path) for path in files if not path.endswith((".matinee", ".html"))
    )
    kept = [files[path] for _, parts, path in paths if not any(part.lower().startswith(clutter) for part in parts)]
    if not kept:
        raise MatineeError(f"{name} holds no data file; name a file of ratings")
    return kept
