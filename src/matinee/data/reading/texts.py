"""A file's text, which stays on disk where it needs no change."""

import io
import mmap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from matinee.kernels import parallel

BLOCK = 1 << 20


class Mapped(mmap.mmap):
    """It can be searched and sliced as bytes can, and Polars reads it by its path."""

    path: Path


Text = bytes | Mapped  # In UTF-8, with line feeds for line ends.


def mapped(path: Path) -> Mapped | None:
    """None unless the file is all ASCII and has no carriage returns."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        text = Mapped(file.fileno(), 0, access=mmap.ACCESS_READ)
        text.path, codes = path.absolute(), np.frombuffer(text, np.uint8)

        def is_plain(block: slice) -> bool:
            return codes[block].max() < 128 and text.find(b"\r", block.start, block.stop) < 0

        if all(parallel.stream(is_plain, parallel.blocks(len(text), BLOCK))):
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
