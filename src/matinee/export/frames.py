"""Writing a stream of frames to one CSV or Parquet file."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from matinee.errors import MatineeError
from matinee.files import replacing

FORMULA = r"^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"
NUMBER = r"^[+-][0-9]+(?:\.[0-9]+)?$"  # A plain signed number is no formula.


def write_frames(frames: Iterable[pl.DataFrame], path: str | os.PathLike[str], *, private: bool = False) -> None:
    """Write frames with the same columns, holding one at a time. The file is replaced whole or not at all."""
    if not (write := WRITERS.get(Path(path).suffix.lower())):
        raise MatineeError(f"cannot write {path}: end its name in .csv or .parquet")
    with replacing(path, private=private) as draft:
        try:
            write(frames, draft)
        except pl.exceptions.ComputeError as error:  # Also how Polars reports a full disk.
            raise MatineeError(f"cannot write {path}: {str(error).splitlines()[0]}") from error


def column_names(path: Path) -> list[str]:
    """Those of a file from `write_frames`, or none where it is no such file."""
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".parquet":
                return list(pl.read_parquet_schema(file))
            return file.readline(4096).decode(errors="replace").strip().split(",")
    except (OSError, pl.exceptions.PolarsError):
        return []


def _defused(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would run."""
    return pl.when(text.str.contains(FORMULA) & ~text.str.contains(NUMBER)).then("'" + text).otherwise(text)


def _write_csv(frames: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for at, frame in enumerate(frames):
            texts = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
            safe = frame.with_columns(_defused(texts.cast(pl.String)).name.keep())
            safe.columns = pl.DataFrame({"name": frame.columns}).select(_defused(pl.first())).to_series().to_list()
            safe.write_csv(file, include_header=at == 0)


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    # Polars cannot append to a Parquet file, but it streams many files into one.
    with TemporaryDirectory(prefix=path.name, dir=path.parent) as folder:
        parts = []
        for at, frame in enumerate(frames):
            parts.append(Path(folder, f"{at}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4", statistics=False)
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(path)


WRITERS = {".csv": _write_csv, ".parquet": _write_parquet}
