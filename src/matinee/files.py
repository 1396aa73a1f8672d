"""Writing files so that a reader sees the old one or the new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matinee.errors import MatineeError


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Yield a path beside `path` to write to, and put it in place if the block ends well.

    A file that exists keeps its permissions. A new `private` one can be read by its owner alone.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise MatineeError(f"cannot write {path}: it is not a regular file; give a file name")
    draft = target.with_name(f".{target.name[:80]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(0o600 if private else 0o666)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise MatineeError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()
