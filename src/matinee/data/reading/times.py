"""Times as seconds since 1970. One without a zone is taken as UTC."""

import polars as pl

from matinee.data.reading.coded import Coded, per_distinct
from matinee.data.reading.numbers import checked_numbers, trimmed
from matinee.data.reading.options import Options
from matinee.data.reading.tables import Table
from matinee.data.times import DAY, LATEST
from matinee.errors import MatineeError
from matinee.words import first_line

UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
ORDERS = {"day-first": "%d %m", "month-first": "%m %d"}
NAMED_FORMATS = (*UNITS, *ORDERS, "spreadsheet")
SPREADSHEET_EPOCH = 25_569  # The day number of 1 January 1970.
# Polars reads these several times faster than those with a fraction.
ISO = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d")
ISO_FRACTIONS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z")
WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+"
BEFORE_CLOCK = r"(?i)(?:[T\s,_]+|\s+at\s+)"
CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d)(?:[.,]\d+)?)?\s*(?P<half>[AP]M)?"
    r"\s*(?:Z|UTC|GMT)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?:\s+UTC)?"
)
FIX = "is not a time that Matinee knows; correct it, or pass --time-format PATTERN or --time-column none"


def parse_times(table: Table, values: pl.Series, options: Options) -> pl.Series:
    """Whole seconds, with null for an empty cell."""
    form = options.time_format
    if form is not None and "%" not in form and form not in NAMED_FORMATS:
        raise MatineeError(
            f'--time-format takes a pattern such as %d/%m/%Y, or {", ".join(NAMED_FORMATS)}; not "{form}"'
        )
    if values.dtype in (pl.Datetime, pl.Date):
        return values.dt.epoch("s")
    if values.dtype.is_nested() or values.dtype.is_temporal():
        raise MatineeError(f'{table.name}: "{values.name}" holds no dates; name another column with --time-column')
    if form and "%" in form:
        text = trimmed(values).str.strip_suffix(".0") if values.dtype.is_float() else trimmed(values)
        if not (values.dtype.is_numeric() and _seconds(table, text.drop_nulls().head(1), form).has_nulls()):
            return _checked(table, text, _seconds(table, text, form), f"does not fit --time-format {form}")
    if not values.dtype.is_numeric():
        values = trimmed(values)
        first = values.drop_nulls().head(100)
        if 2 * first.str.contains(r"^[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?$|^\d{1,3}(\D\d{3})+$").sum() < len(first):
            return _checked(table, values, _from_text(table, values, form), FIX)
    return _from_numbers(table, values, options)


def _checked(table: Table, values: pl.Series, seconds: pl.Series, complaint: str) -> pl.Series:
    if seconds.null_count() > values.null_count():
        table.refuse(seconds.is_null() & values.is_not_null(), values, "time", complaint)
    return seconds


def _seconds(table: Table, text: pl.Series, pattern: str) -> pl.Series:
    try:
        return text.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False).dt.epoch("s")
    except pl.exceptions.PolarsError as error:
        raise MatineeError(f"{table.name}: --time-format {pattern} cannot be used: {first_line(error)}") from error


def _from_numbers(table: Table, values: pl.Series, options: Options) -> pl.Series:
    if values.dtype.is_float():
        values = values.fill_nan(None)
    numbers = values if values.dtype.is_integer() else checked_numbers(table, values, "time", options.decimal)
    low, high, form = numbers.min(), numbers.max(), options.time_format
    if not (isinstance(low, int | float) and isinstance(high, int | float)):
        return numbers.cast(pl.Int64)
    if form == "spreadsheet" or (form not in UNITS and SPREADSHEET_EPOCH <= low <= high < 60_000):  # 1970 to 2064.
        numbers = ((numbers.cast(pl.Float64) - SPREADSHEET_EPOCH) * DAY).round()
    elif form in UNITS:
        numbers = numbers // UNITS[form] if UNITS[form] > 1 else numbers
    elif (dates := _from_digits(table, numbers, low, high)) is not None:
        return dates
    elif max(high, -low) >= LATEST:  # Each value tells its unit, since merged exports mix them.
        for _ in range(3):
            numbers = (numbers // 1000).zip_with(numbers.abs() >= LATEST, numbers)
    else:
        return numbers.cast(pl.Int64)
    table.refuse(numbers.abs() >= LATEST, values, "time", FIX)
    return numbers.cast(pl.Int64)


def _from_digits(table: Table, numbers: pl.Series, low: float, high: float) -> pl.Series | None:
    """Dates without separators, such as 20240131."""
    for pattern, year in (("%Y%m%d", 10**4), ("%Y%m%d%H%M", 10**8), ("%Y%m%d%H%M%S", 10**10)):
        if 1900 * year <= low <= high < 2100 * year:
            seconds = _seconds(table, numbers.cast(pl.Int64).cast(pl.String), pattern)
            return seconds if seconds.null_count() == numbers.null_count() else None
    return None


def _from_text(table: Table, text: pl.Series, form: str | None) -> pl.Series:
    first = text.drop_nulls().head(100)
    for pattern in ISO + ISO_FRACTIONS if first.str.contains(r"^\d{4}-").all() else ():
        if not _seconds(table, first, pattern).has_nulls():
            seconds = _seconds(table, text, pattern)
            if seconds.null_count() == text.null_count():
                return seconds
    dates = text.str.replace(rf"{BEFORE_CLOCK}\d\d?:[0-5]\d.*", "")
    return _midnights(table, dates, form) + per_distinct(text.str.strip_prefix(dates), _since_midnight)


def _since_midnight(clocks: pl.Series) -> pl.Series:
    """Seconds in UTC, for what follows each date: 0 for nothing, and null for what is no time of day."""
    parts = clocks.str.extract_groups(f"^{BEFORE_CLOCK}{CLOCK}$").struct.unnest()
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM"))
    zone = pl.when(pl.col("sign") == "-").then(-1).otherwise(1) * (3600 * hours + 60 * minutes)
    is_time = (pl.col("hour").is_not_null() | (clocks == "")) & (hour <= 24)
    return parts.select(pl.when(is_time).then(3600 * hour + 60 * minute + second - zone)).to_series()


def _midnights(table: Table, dates: pl.Series, form: str | None) -> pl.Series:
    """The start of each date. A single 31/01 settles the order of day and month for the whole column."""
    written = (coded := Coded.of(dates)).ids
    words = written.str.replace(WEEKDAY, "").str.replace_all(r"(\d)(st|nd|rd|th)\b", "$1")
    words = words.str.replace_all(r"[-/.,\s]+", " ").str.strip_chars()

    def read(shape: str, pattern: str, skip: pl.Series | None = None) -> pl.Series:
        fits = words.str.contains(shape) if skip is None else words.str.contains(shape) & ~skip
        return _seconds(table, words.set(~fits, None), pattern)

    long, short = r" \d{4}$", r"^\w{1,9} \w{1,9} \d\d$"
    plain = [read(r"^\d{4} ", "%Y %m %d"), read(r"^\d{4} ", "%Y %B %d"), read(r"^\d{8}$", "%Y%m%d")]
    plain += [read(long, "%d %B %Y"), read(long, "%B %d %Y"), read(short, "%d %B %y"), read(short, "%B %d %y")]
    year_may_lead = written.str.contains("-", literal=True) & (form is None)  # As in 24-01-31.
    readings = {
        order: pl.select(
            pl.coalesce(*plain, read(long, f"{start} %Y"), read(short, f"{start} %y", year_may_lead))
        ).to_series()
        for order, start in ORDERS.items()
    }
    if form not in ORDERS:
        form = min(readings, key=lambda order: readings[order].null_count())
        day_first, month_first = readings.values()
        if not day_first.has_nulls() and not month_first.has_nulls():
            # Nobody writes the month first with dots.
            is_doubtful = (day_first != month_first) & ~written.str.contains(".", literal=True)
            fix = "may be day-first or month-first; pass --time-format day-first or --time-format month-first"
            table.refuse(coded.spread(is_doubtful), dates, "the date", fix)
    return coded.spread(readings[form])
