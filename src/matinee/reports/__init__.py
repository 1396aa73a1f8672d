"""Reports with pictures: one HTML file each, which opens offline."""

import os
from collections.abc import Sequence

from matinee.data.summary import Summary
from matinee.errors import MatineeError
from matinee.evaluation import Evaluation, Tuning
from matinee.files import replacing
from matinee.reports.comparison import comparison_page
from matinee.reports.summary import summary_page
from matinee.reports.tuning import tuning_page

__all__ = ["write_report"]


def write_report(
    result: Evaluation | Tuning | Summary,
    path: str | os.PathLike[str],
    *,
    by: Sequence[str] = (),
    reading: Sequence[str] = (),
) -> None:
    """Write the result of `evaluate`, `tune` or `inspect`.

    `by` adds slices to an evaluation's. `reading` is the arguments that read the data, for the command in a tuning's.
    """
    if isinstance(result, Evaluation):
        page = comparison_page(result, [by] if isinstance(by, str) else by)
    elif isinstance(result, Tuning):
        page = tuning_page(result, reading)
    elif isinstance(result, Summary):
        page = summary_page(result)
    else:
        raise MatineeError(f"a report shows the result of evaluate, tune or inspect, not a {type(result).__name__}")
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")
