"""Bounding what an uploaded history can cost before it is read. A small packed file can hold a huge table."""

import io
import zipfile
import zlib

from matinee.errors import MatineeError
from matinee.server.schemas import MAX_HISTORY

MAX_UNPACKED = 16 << 20  # Bytes.
MAX_MEMBERS = 1000
ZIP = b"PK\x03\x04"
PACKED = (ZIP, b"\x1f\x8b", b"PAR1", b"ARROW1", b"\xff\xff\xff\xff", b"\xd0\xcf\x11\xe0")


def check_upload(content: bytes) -> None:
    """Let text through, and a zip of texts."""
    for text in _members(content) if content.startswith(ZIP) else [content]:
        if text.startswith(PACKED):
            raise MatineeError("upload a CSV file, or the zip that Letterboxd exports")
        if text.count(b"\n") > 2 * MAX_HISTORY:  # Reviews take several lines.
            raise MatineeError(f"the upload has more than {MAX_HISTORY:,} entries")


def _members(content: bytes) -> list[bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_UNPACKED:
                raise MatineeError(f"the upload unpacks to more than {MAX_UNPACKED >> 20} MiB or {MAX_MEMBERS:,} files")
            if any(member.compress_type > zipfile.ZIP_DEFLATED for member in members):
                raise ValueError("it is not packed the usual way")
            return [archive.open(member).read(member.file_size) for member in members]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise MatineeError(f"cannot unpack the upload: {error}") from error
