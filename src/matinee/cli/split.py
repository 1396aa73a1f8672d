"""The command that cuts a log in two, so that another system can be trained on one side and tested on the other."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import matinee
from matinee.cli.declaring import Option
from matinee.cli.output import say
from matinee.cli.reading_options import Source
from matinee.errors import MatineeError
from matinee.words import counted

if TYPE_CHECKING:
    import polars as pl

    from matinee.data.log import Log

SPLITS = "time (the default with times), random, leave-one-out, leave-last-out, new-users or new-items."


def split(
    source: Source,
    train: Annotated[Path, Option(metavar="FILE", help="Where the training rows go: a .csv or .parquet file.")],
    test: Annotated[Path, Option(metavar="FILE", help="Where the test rows go.")],
    split: Annotated[str | None, Option(metavar="NAME", help=SPLITS)] = None,
    holdout: Annotated[float | None, Option(metavar="SHARE", help="Held out: 0.2 by time, otherwise 0.1.")] = None,
    cut: Annotated[str | None, Option(metavar="DATE", help="Test on what happened from this date on.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The seed of a random split.")] = 0,
) -> None:
    """Cut a log into a training file and a test file."""
    from matinee.export.frames import WRITERS, write_frames

    for path in (train, test):
        source.protect(path)
        if path.suffix.lower() not in WRITERS:
            raise MatineeError(f"cannot write {path}: end its name in .csv or .parquet")
    if train.resolve() == test.resolve():
        raise MatineeError("the two sides would be the same file; give them different names")
    sides = matinee.split(source.read(), split, holdout=holdout, cut=cut, seed=seed)
    for path, side in zip((train, test), sides, strict=True):
        write_frames([rows := _rows(side.log)], path, private=True)
        say(f"Wrote {counted(len(rows), 'row')} to {path}.")
    if weights := [f"--weight {one}" for one in source.weight or []]:
        say(f"The files name their events, so read them with {' '.join(weights)} too.")


def _rows(log: "Log") -> "pl.DataFrame":
    """Under names that say what each column means."""
    import numpy as np
    import polars as pl

    from matinee.data.feedback import Event

    scale, amounts = log.feedback, log.amounts
    if amounts is not None:  # An amount is written only where the row's event or rating does not imply it.
        weights = [scale.interpret(Event("", event=name))[1] for name in scale.names]
        implied = np.array([*weights, 0 if scale.is_rated else np.nan], np.float32)[
            -1 if log.names is None else log.names
        ]
        unit = 1 if scale.watch_length else np.where(abs(implied) > 0, implied, 1)
        amounts = None if (amounts == implied).all() else np.where(amounts == implied, np.nan, amounts / unit)
    columns = {
        "user": log.users.ids.gather(log.user),
        "item": log.items.ids.gather(log.item),
        "liked" if scale.kind == "thumbs" else "rating": log.ratings if scale.is_rated else None,
        "watch_ratio" if scale.watch_length else "count": amounts,
        "event": None if log.names is None else pl.Series([*scale.names, None]).gather(log.names),
        "timestamp": log.times,
        "basket_id": None if log.baskets is None else pl.Series(log.baskets).replace(-1, None),
    }
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None}, nan_to_null=True)
