"""JSON Lines and JSON arrays of objects."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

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
        return Table(name, pl.read_ndjson(text, infer_schema_length=None).lazy())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        _flattened(name, text, is_array=False)  # It names the line, if one is at fault.
        raise MatineeError(f"cannot read {name}: {first_line(error)}; give a field one type in every record") from error


def _flattened(name: str, text: bytes, is_array: bool) -> bytes:
    fields: set[str] = set()
    lines = []
    for record in _records(name, text, is_array):
        fields.update(record)
        if len(fields) > MAX_FIELDS:
            raise MatineeError(f"{name} has more than {MAX_FIELDS:,} different fields; write one row in each object")
        lines.append(json.dumps({key: _flat(value) for key, value in record.items()}))
    return "\n".join(lines).encode()


def _flat(value: Any) -> Any:
    """Of an object only its name can be used, as in TMDB's lists of genres."""
    if type(value) is dict:
        return {"name": name if type(name := value.get("name")) is str else None}
    return [None if type(one) is list else _flat(one) for one in value] if type(value) is list else value


def _records(name: str, text: bytes, is_array: bool) -> Iterator[dict[str, Any]]:
    decode = json.JSONDecoder(parse_constant=_refuse_constant).decode
    for number, line in enumerate([text] if is_array else text.split(b"\n")):
        if not line.strip():
            continue
        fault: Exception | None = None
        with suppress(RecursionError):
            try:
                records = decode(line.decode()) if is_array else [decode(line.decode())]
                if all(type(record) is dict for record in records):
                    yield from records
                    continue
            except ValueError as error:
                fault = error
        place = f"{name}, line {number + getattr(fault, 'lineno', 1)}"
        raise MatineeError(f"{place} is not valid JSON; write one whole object on each line") from fault


def _refuse_constant(name: str) -> None:
    raise ValueError(name)  # NaN and Infinity are Python's own additions to JSON.
