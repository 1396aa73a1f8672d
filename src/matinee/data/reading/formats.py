"""Opening a file or a frame as a `Table`. A file's first bytes tell its format; its name plays no part."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from matinee import progress
from matinee.data.reading.archives import File
from matinee.data.reading.delimited import check_line_lengths, open_delimited
from matinee.data.reading.tables import Table, numbered
from matinee.errors import MatineeError
from matinee.words import first_line, listed

PARQUET, ARROW = b"PAR1", b"ARROW1"
SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_file(file: File, names: list[str], *, headed: bool = False, spaces: bool = True) -> Table:
    """`names` help to recognize a header; `headed` insists on one; `spaces` lets spaces separate fields."""
    file = file.unpacked()
    magic = file.magic()
    if magic.startswith(PARQUET):
        return Table(file.name, pl.scan_parquet(file.path or file.read(), glob=False))
    if magic.startswith(ARROW):
        return Table(file.name, pl.scan_ipc(file.read()))
    text = _largest_sheet(file) if magic.startswith(SPREADSHEETS) else _text(file)
    if not text or text.isspace():
        raise MatineeError(f"{file.name} is empty; export it again")
    if start := re.match(rb'((?:\s*(?:#|//).*\n)*+)\s*(\[\s*)?\{\s*"', text):
        above = start[1].count(b"\n")  # Comments become empty lines, so that errors count lines as the file does.
        text = b"\n" * above + text[start.end(1) :] if above else text
        return replace(_json(file.name, text, is_array=bool(start[2])), above=above)
    return open_delimited(file.name, text, names, headed=headed, spaces=spaces)


def _text(file: File) -> bytes:
    """The file as UTF-8, with line feeds for line ends."""
    from charset_normalizer import from_bytes

    # With so little to sample, this takes the first encoding that fits the whole file, and does not guess at languages.
    match = from_bytes(
        file.read(), steps=1, chunk_size=1, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    text = b"\0\0" if match is None else match.raw if match.encoding == "utf_8" else match.output()
    if text[:256].count(0) > 1:
        raise MatineeError(f"{file.name} is not a table that Matinee reads; save it as CSV in UTF-8, or as Parquet")
    text = bytes(text).removeprefix(b"\xef\xbb\xbf")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _json(name: str, text: bytes, *, is_array: bool) -> Table:
    if not is_array:
        check_line_lengths(name, text)
    try:
        return Table(name, (pl.read_json if is_array else pl.read_ndjson)(text, infer_schema_length=None).lazy())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        for number, line in enumerate([text] if is_array else text.split(b"\n")):
            try:
                json.loads(line if line.strip() else b"{}", parse_constant=_refuse_constant)
            except (ValueError, RecursionError) as fault:
                place = f"{name}, line {number + getattr(fault, 'lineno', 1)}"
                raise MatineeError(f"{place} is not valid JSON; write one whole object on each line") from fault
        raise MatineeError(f"cannot read {name}: {first_line(error)}; give a field one type in every record") from error


def _refuse_constant(name: str) -> None:
    raise ValueError(name)  # NaN and Infinity are Python's own additions to JSON.


def _largest_sheet(file: File) -> bytes:
    """A spreadsheet as CSV with a line for each row, so that titles and headers are found as in any text."""
    try:
        import fastexcel
    except ImportError as error:
        raise MatineeError(f"{file.name} is a spreadsheet; run pip install fastexcel, or save it as CSV") from error
    try:
        book = fastexcel.read_excel(file.read())
        sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names]
        sheets = sorted((sheet for sheet in sheets if sheet.height), key=lambda sheet: -sheet.height)
        cells = pl.DataFrame(sheets[0] if sheets else None)
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        raise MatineeError(f"cannot read {file.name}: {first_line(error)}; save it as CSV") from error
    if others := [sheet.name for sheet in sheets[1:]]:
        progress.warn(f'only the longest sheet of {file.name} was read, "{sheets[0].name}"; not {listed(others)}')
    return cells.write_csv(include_header=False).encode() if cells.width else b""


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
