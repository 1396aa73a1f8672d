"""Following a file that may be replaced, or overwritten in place, while it is in use.

Overwriting a mapped file kills its readers. So what is opened is a private copy, named after the original's identity
so that all processes share one. Each holds a lock on the copy it uses, and a copy that nobody holds is removed.
"""

import atexit
import fcntl
import gc
import logging
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import Generic, TypeVar

from xxhash import xxh3_64_hexdigest

from matinee.errors import MatineeError, StorageError
from matinee.server.metrics import Metrics
from matinee.server.work import repeat

T = TypeVar("T")
POLL_SECONDS, RETRY_SECONDS = 0.2, 5
log = logging.getLogger("matinee.server")


def _folder() -> Path:
    return Path(gettempdir(), f"matinee-{os.getuid()}")


def is_private_copy(path: Path) -> bool:
    return path.parent == _folder()


@contextmanager
def _copies() -> Iterator[Path]:
    """This account's folder of copies, which only one process at a time may change."""
    (folder := _folder()).mkdir(0o700, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(os.close, handle := os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))
        if (found := os.fstat(handle)).st_uid != os.getuid() or stat.S_IMODE(found.st_mode) != 0o700:
            raise PermissionError(0, f"{folder} is not private")
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield folder


def _release(hold: ExitStack) -> None:
    """Let go of a copy, and remove all that nobody holds, those of killed servers too."""
    hold.close()
    with suppress(OSError), _copies() as folder:
        for copy in folder.iterdir():
            with suppress(BlockingIOError), copy.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                copy.unlink()


def version_of(path: Path) -> str:
    """It changes whenever the file does."""
    try:
        found = path.expanduser().stat()
    except OSError:
        return "missing"
    return f"{found.st_ino}-{found.st_size}-{found.st_mtime_ns}-{found.st_ctime_ns}"


class DeclinedError(MatineeError):
    """A new file is sound, but not fit to replace the one in service."""


class Followed(Generic[T]):
    """`value` is what `opener` made of the latest good version of a file, given what it made of the one before.

    `started_with` is the version that the server started with. If the file has changed since, this is a worker that
    replaces a crashed one. It resumes from the copy in use, and so refuses the new file if the other workers did.
    """

    def __init__(
        self, path: Path, opener: Callable[[Path, T | None], T], metrics: Metrics, started_with: str | None = None
    ) -> None:
        self.path, self._opener, self._metrics = path.expanduser().absolute(), opener, metrics
        self._prefix = xxh3_64_hexdigest(os.fsencode(self.path))
        self._hold = ExitStack()
        atexit.register(_release, self._hold)
        self._version = version_of(self.path)
        if started_with not in (None, self._version):
            with suppress(MatineeError, OSError):
                self._open(self._held_survivor, None)
                self._version = "earlier"
        if self._version == "earlier":
            self.refresh()
        else:
            self._open(self._held_copy, None)
        repeat(self.refresh, POLL_SECONDS)

    def _held_copy(self, hold: ExitStack) -> Path:
        if not os.access(self.path, os.R_OK) or not self.path.is_file():
            raise MatineeError(f"cannot read {self.path}: there is no such file, or no permission")
        try:
            with _copies() as folder:
                copy = folder / f"{self._prefix}-{self._version}"
                if not copy.exists():
                    shutil.copyfile(self.path, folder / "draft").replace(copy)
                fcntl.flock(hold.enter_context(copy.open("rb")), fcntl.LOCK_SH)
        except OSError as error:
            log.warning("Cannot copy %s to TMPDIR (%s), so each worker opens it alone.", self.path, error.strerror)
            return self.path
        return copy

    def _held_survivor(self, hold: ExitStack) -> Path:
        with _copies() as folder:
            if not (left := [one for one in folder.glob(f"{self._prefix}-*") if not one.name.endswith(self._version)]):
                raise FileNotFoundError
            copy = max(left, key=lambda one: one.stat().st_mtime_ns)
            fcntl.flock(hold.enter_context(copy.open("rb")), fcntl.LOCK_SH)
        return copy

    def _open(self, held: Callable[[ExitStack], Path], in_service: T | None) -> None:
        with ExitStack() as hold:
            copy = held(hold)
            try:
                self.value = self._opener(copy, in_service)
            except MatineeError as error:
                raise type(error)(str(error).replace(str(copy), str(self.path))) from error
            before = self._hold.pop_all()
            self._hold.push(hold.pop_all())
        _release(before)

    def refresh(self) -> None:
        """Take up the file if it has changed."""
        if (version := version_of(self.path)) == self._version:
            return
        self._version = version
        try:
            self._open(self._held_copy, self.value)
        except Exception as error:  # Whatever is wrong with the new file, the old one still works.
            log.warning("Still serving the earlier %s: %s", self.path.name, error)
            _release(ExitStack())
            self._metrics.reloads_declined.inc(isinstance(error, DeclinedError))
            self._metrics.reload_failures.inc()
            if isinstance(error, StorageError):  # The event store is down, and the file may be fine.
                time.sleep(RETRY_SECONDS)
                self._version = "earlier"
        else:
            log.info("Now serving the new %s.", self.path.name)
            self._metrics.reloads.inc()
            time.sleep(POLL_SECONDS)  # For the requests that began on the old one.
            _collect_garbage()


def _collect_garbage() -> None:
    """An old model's caches refer to each other, and a quiet server would keep its memory for good."""
    was_frozen = gc.get_freeze_count()
    gc.unfreeze()
    gc.collect()
    if was_frozen:
        gc.freeze()
