"""A file's text, which stays on disk where it needs no change."""

import io
import mmap
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import numpy as np

from matinee.kernels import parallel

BLOCK = 1 << 20
LARGE = 16 << 20  # A smaller file is read in no time, and a folder of them should not keep them all open.


class Mapped(mmap.mmap):
    """It can be searched and sliced as bytes can. Polars reads the same `file`, whatever its path leads to by then."""

    file: IO[bytes]


Text = bytes | Mapped  # In UTF-8, with line feeds for line ends.


def mapped(path: Path) -> Mapped | None:
    """None unless the file is large, all ASCII, and without carriage returns."""
    with suppress(OSError), ExitStack() as opened:
        if path.stat().st_size < LARGE:
            return None
        file = opened.enter_context(path.open("rb"))
        text = Mapped(file.fileno(), 0, access=mmap.ACCESS_READ)
        text.file, codes = file, np.frombuffer(text, np.uint8)

        def is_plain(block: slice) -> bool:
            return int(codes[block].max()) < 128 and text.find(b"\r", block.start, block.stop) < 0

        if all(parallel.stream(is_plain, parallel.blocks(len(text), BLOCK))):
            weakref.finalize(text, opened.pop_all().close)
            return text
    return None


def lines(text: Text) -> Iterator[str]:
    start = 0
    while start < len(text):
        stop = text.find(b"\n", start + BLOCK // 16) + 1 or len(text)
        yield from io.StringIO(text[start:stop].decode(), newline="\n")
        start = stop


def line_at(text: Text, offset: int) -> int:
    """The number of the line that a byte is on, from 1."""
    return 1 + sum(text[block].count(b"\n") for block in parallel.blocks(offset, BLOCK))
