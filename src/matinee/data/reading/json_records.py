"""JSON Lines and JSON arrays of objects."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl
from pydantic_core import from_json, to_json

from matinee.data.reading.delimited import check_line_lengths
from matinee.data.reading.layout import first_lines
from matinee.data.reading.tables import Table
from matinee.errors import MatineeError
from matinee.words import first_line

MAX_FIELDS = 1000
SMALL = 32 << 20  # Python reads this much in about a second.


def open_json(name: str, text: bytes, *, is_array: bool) -> Table:
    """Polars would make a column of each key of each nested object, so those are emptied first."""
    if not is_array:
        check_line_lengths(name, text)
    sample = first_lines(text)
    if is_array or len(text) < SMALL or sample.count(b"{") > sample.count(b"\n") + 1:
        text = _flattened(name, text, is_array)
    try:
        return Table(name, _parsed(text).lazy())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        _flattened(name, text, is_array=False)  # It names the line, if one is at fault.
        raise MatineeError(f"cannot read {name}: {first_line(error)}; give a field one type in every record") from error


def _parsed(text: bytes) -> pl.DataFrame:
    """To infer types from every line takes longer than to read them. The first lines do, if no value is left over."""
    with suppress(pl.exceptions.PolarsError):
        if not any(dtype.is_nested() for dtype in pl.scan_ndjson(text).collect_schema().dtypes()):
            n_values = text.count(b'":') - text.count(b'":null') - text.count(b'": null')
            frame = pl.read_ndjson(text)
            if sum(column.count() for column in frame) == n_values:
                return frame
    return pl.read_ndjson(text, infer_schema_length=None)


def _flattened(name: str, text: bytes, is_array: bool) -> bytes:
    fields: set[str] = set()
    lines = []
    for record in _records(name, text, is_array):
        fields.update(record)
        if len(fields) > MAX_FIELDS:
            raise MatineeError(f"{name} has more than {MAX_FIELDS:,} different fields; write one row in each object")
        record.update({key: _flat(value) for key, value in record.items() if type(value) in (dict, list)})
        lines.append(to_json(record))
    return b"\n".join(lines)


def _flat(value: Any) -> Any:
    """Of an object only its name can be used, as in TMDB's lists of genres."""
    if type(value) is dict:
        return {"name": name if type(name := value.get("name")) is str else None}
    return [None if type(one) is list else _flat(one) for one in value] if type(value) is list else value


def _records(name: str, text: bytes, is_array: bool) -> Iterator[dict[str, Any]]:
    for above, line in enumerate([text] if is_array else text.split(b"\n")):
        if not line or line.isspace():
            continue
        try:
            value = from_json(line, allow_inf_nan=False, cache_strings="keys")
            for record in value if is_array else [value]:
                if type(record) is not dict:
                    raise ValueError("no object")
                yield record
        except ValueError as error:
            within = re.search(r"at line (\d+)", str(error))
            place = f"{name}, line {above + int(within[1] if within else 1)}"
            raise MatineeError(f"{place} is not valid JSON; write one whole object on each line") from error
