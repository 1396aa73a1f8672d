"""Opening a file or a frame as a `Table`. A file's first bytes tell its format; its name plays no part."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import polars as pl

from matinee import progress
from matinee.data.reading import workbook
from matinee.data.reading.archives import MAX_UNPACKED, File
from matinee.data.reading.delimited import open_delimited
from matinee.data.reading.options import Options
from matinee.data.reading.ragged import open_lists, refuse_blocks
from matinee.data.reading.tables import Table, numbered
from matinee.data.reading.texts import Text, mapped
from matinee.errors import MatineeError
from matinee.words import first_line, listed

PARQUET, ARROW = b"PAR1", b"ARROW1"
SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_file(file: File, options: Options, names: list[str], *, is_log: bool) -> Table:
    """`names` help to recognize a header. A table that is no log has titles, which hold spaces and commas."""
    file = file.unpacked()
    magic = file.magic()
    if magic.startswith(PARQUET):
        return Table(file.name, pl.scan_parquet(file.path or file.read(), glob=False))
    if magic.startswith(ARROW):
        return Table(file.name, pl.scan_ipc(file.read()))
    text = _largest_sheet(file) if magic.startswith(SPREADSHEETS) else _text(file, options.encoding)
    if not re.search(rb"\S", text):
        raise MatineeError(f"{file.name} is empty; export it again")
    if start := re.match(rb'((?:\s*(?:#|//).*\n)*+)\s*(\[\s*)?\{\s*"', text):
        from matinee.data.reading.json_records import open_json

        above = start[1].count(b"\n")  # Comments become empty lines, so that errors count lines as the file does.
        text = b"\n" * above + text[start.end(1) :] if above else text[:]
        return replace(open_json(file.name, text, is_array=bool(start[2])), above=above)
    if is_log and not (options.pivot or options.user_column or options.item_column):
        if (table := open_lists(file.name, text)) is not None:
            return table
        refuse_blocks(file.name, text)
    return open_delimited(file.name, text, names, is_pivot=is_log and options.pivot, is_log=is_log)


def _text(file: File, encoding: str | None) -> Text:
    if file.path and not file.allowance and (plain := mapped(file.path)) and not _is_binary(plain):
        return plain
    text = file.read()
    if not text.isascii() or _is_binary(text):
        text = _decoded(file.name, text, encoding)
    if _is_binary(text):
        raise MatineeError(f"{file.name} is not a table that Matinee reads; save it as CSV in UTF-8, or as Parquet")
    text = text.removeprefix(b"\xef\xbb\xbf")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _is_binary(raw: Text) -> bool:
    """As is UTF-16, too."""
    return raw[:256].count(0) > 1


def _decoded(name: str, raw: bytes, encoding: str | None) -> bytes:
    """`encoding` is for the files that are not UTF-8, so that one option serves a log and its catalogs."""
    from charset_normalizer import from_bytes

    try:
        raw.decode()
        if not _is_binary(raw):
            return raw
        line = 1
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
    place = f"{name}, line {line} is not UTF-8"
    if encoding:
        if "\ufffd" in (text := raw.decode(encoding, "replace")):
            line = text.count("\n", 0, text.index("\ufffd")) + 1
            progress.warn(f"{name}, line {line} is the first with a byte that is not {encoding}, which becomes \ufffd")
        return text.encode()
    # With so little to sample, this takes the first encoding that fits the whole file, and does not guess at languages.
    match = from_bytes(raw, steps=1, chunk_size=1, cp_isolation=["utf_16", "cp1252"], preemptive_behaviour=False).best()
    if _is_binary(raw):
        return raw if match is None else str(match).encode()
    fix = "pass --encoding utf-8 if only some bytes are wrong, or another such as --encoding windows-1251"
    if match is None:
        raise MatineeError(f"{place}, nor is the file Windows-1252; {fix}")
    if re.search("[^\0-\x7f]{3}|[ÂÃ][^\0-\x7fÀ-ÿ]", text := str(match)):  # Western words have few such runs.
        progress.warn(f"{place}, so the file is read as Windows-1252, and its letters look wrong; {fix}")
    else:
        progress.note(f"{place}, so the file is read as Windows-1252; --encoding names another.")
    return text.encode()


def _largest_sheet(file: File) -> bytes:
    """A spreadsheet as CSV with a line for each row, so that titles and headers are found as in any text."""
    if not find_spec("fastexcel"):
        raise MatineeError(f"{file.name} is a spreadsheet; run pip install fastexcel, or save it as CSV")
    most = MAX_UNPACKED if file.allowance is None else file.allowance.size
    command = [sys.executable, "-P", workbook.__file__, str(most)]
    run = subprocess.run(command, input=file.read(), capture_output=True, check=False)
    if run.returncode or len(run.stdout) > most:
        fix = "delete any cells that lie far from the table, or save it as CSV"
        raise MatineeError(f"{file.name} is damaged, or would take far more memory than its size warrants; {fix}")
    head, _, cells = run.stdout.partition(b"\n")
    if fault := (found := json.loads(head)).get("fault"):
        raise MatineeError(f"cannot read {file.name}: {first_line(ValueError(fault))}; save it as CSV")
    if others := found["sheets"][1:]:
        progress.warn(f'only the longest sheet of {file.name} was read, "{found["sheets"][0]}"; not {listed(others)}')
    return cells


def is_matrix(source: Any) -> bool:
    return (sparse := sys.modules.get("scipy.sparse")) is not None and bool(sparse.issparse(source))


def open_frame(source: Any) -> Table:
    """A Polars or pandas frame, an Arrow table, a SciPy matrix, a dict of columns, or a list of rows."""
    if is_matrix(source):
        cells = source.tocsr().tocoo()  # By way of CSR, which adds up repeats as SciPy means them.
        values = cells.data.astype("int8") if cells.dtype == bool else cells.data  # Else True would be a thumb.
        return Table("the matrix", pl.LazyFrame({"user": cells.row, "item": cells.col, "value": values}))
    try:
        if (pandas := sys.modules.get("pandas")) and isinstance(source, pandas.DataFrame | pandas.Series):
            source = _from_pandas(source if source.ndim == 2 else source.to_frame(source.name or "value"))
        elif isinstance(source, list | tuple):
            source = pl.DataFrame(source, orient="row", infer_schema_length=None, strict=False)
        elif isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__"):
            source = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source, strict=False)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise MatineeError(f"cannot read the frame: {first_line(error)}; give each column one type") from error
    if not isinstance(source, pl.DataFrame | pl.LazyFrame):
        raise MatineeError(
            f"cannot read {type(source).__name__} objects; give a path, a frame, a list of rows or a sparse matrix"
        )
    columns = source.collect_schema().names()
    plain = [name.removeprefix("column_") for name in columns]
    if plain in (numbered(len(columns)), [str(at) for at in range(len(columns))]):  # What both libraries call no name.
        return Table("the frame", source.lazy().rename(dict(zip(columns, numbered(len(columns)), strict=True))), False)
    return Table("the frame", source.lazy())


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, since `pl.from_pandas` needs PyArrow and refuses a column of both 1 and "1"."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = []
    for name, column in (frame.reset_index(named) if named else frame).items():
        if column.dtype.kind == "M":
            column = column if column.dt.tz is None else column.dt.tz_convert(None)
            columns.append(pl.Series(str(name), column.to_numpy("datetime64[us]")))
        elif column.dtype.kind in "biuf" and column.to_numpy().dtype == column.dtype:
            columns.append(pl.Series(str(name), column.to_numpy()))
        else:
            values = pl.Series(str(name), cells := column.to_numpy(object, na_value=None).tolist(), strict=False)
            if values.dtype == pl.Object:  # Such as periods, intervals and UUIDs.
                values = pl.Series(str(name), [None if cell is None else str(cell) for cell in cells])
            columns.append(values)
    return pl.DataFrame(columns)
