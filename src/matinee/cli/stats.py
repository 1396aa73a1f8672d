"""The command that says how served lists did."""

from contextlib import closing
from typing import Annotated

from matinee.cli.declaring import Argument
from matinee.cli.options import Json, Report, check_output
from matinee.cli.output import say, show_json, show_parts


def stats(
    store: Annotated[str, Argument(help="An event store: its file, or a postgresql:// URL.")],
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Show the click-through and conversion of logged lists, and which model of a split is ahead."""
    from matinee.evaluation.layout import Grid, Part
    from matinee.events import open_store
    from matinee.files import replacing
    from matinee.online import wording
    from matinee.online.stats import GROUPS, online_stats
    from matinee.reports.stats import stats_page

    check_output(report, store)
    with closing(open_store(store, write=False)) as opened:
        found = online_stats(opened)
    if as_json:
        show_json(found)
    else:
        parts: list[Part] = [wording.summary(found)]
        parts += [Grid(*wording.table(found[name], *by)) for name, by in GROUPS.items() if found[name]]
        for test in found["splits"]:
            parts += [f"Split: {test['split']}.", Grid(*wording.table(test["models"], "model")), test["verdict"]]
        show_parts(parts)
    if report:
        with replacing(report) as draft:
            draft.write_text(stats_page(found), encoding="utf-8")
        say(f"Wrote {report}.")
