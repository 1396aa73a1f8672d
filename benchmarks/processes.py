"""What Linux tells of running processes. The tests use it too."""

from contextlib import suppress
from pathlib import Path


def read(path: Path) -> str:
    with suppress(FileNotFoundError, ProcessLookupError):  # Threads and workers come and go.
        return path.read_text()
    return ""


def children(parent: int | str, mark: str = "") -> list[int]:
    """The ids of a process's children that have `mark` in their command line."""
    pids = [pid for thread in Path(f"/proc/{parent}/task").glob("*/children") for pid in read(thread).split()]
    return [int(pid) for pid in pids if mark in read(Path(f"/proc/{pid}/cmdline"))]
