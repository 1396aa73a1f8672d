"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from matinee import progress
from matinee.errors import MatineeError


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Yield a path beside `path` to write to, and put it in place if the block ends well.

    A file that exists keeps its owner, group and mode. A `private` one is for its owner alone, unless the one that it
    replaces was shared with a group only: that was someone's choice, where readable by all is the system's default.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise MatineeError(f"cannot write {path}: it is not a regular file; give a file name")
    draft = target.with_name(f".{target.name[:80]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(0o600 if private or target.exists() else 0o666)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            _inherit_access(draft, target, private)
        draft.replace(target)
    except OSError as error:
        raise MatineeError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()


def _inherit_access(draft: Path, target: Path, private: bool) -> None:
    old = target.stat()
    mode = stat.S_IMODE(old.st_mode)
    if os.name == "posix":
        for owner in (-1, old.st_uid):
            with suppress(OSError):  # Only root may give a file away, and others only to a group of their own.
                os.chown(draft, owner, old.st_gid)
        if private and (mode & stat.S_IROTH or (mode & stat.S_IRGRP and draft.stat().st_gid != old.st_gid)):
            mode &= stat.S_IRWXU
            progress.warn(
                f"{target.name} holds users' histories, so it is now for its owner alone. To share it, give it a "
                "group that you are in with chgrp, then chmod 640"
            )
    draft.chmod(mode)
