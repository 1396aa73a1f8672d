"""A comparison in plain words and small tables, the same in a terminal, a notebook and a report."""

from collections.abc import Sequence

from matinee.evaluation.estimates import Estimate
from matinee.evaluation.layout import Grid, Headline, Part
from matinee.evaluation.results import Results
from matinee.evaluation.wording.methods import method, notes
from matinee.evaluation.wording.terms import BASELINES, change, data_named, digits, duration, pair, subject
from matinee.evaluation.wording.verdicts import verdict

__all__ = ["BASELINES", "change", "data_named", "digits", "duration", "method", "notes", "pair", "verdict"]


def evaluation_parts(result: Results, by: Sequence[str] = (), *, brief: bool = False) -> list[Part]:
    details = [] if brief or len(result.estimates) == 1 else [all_metrics(result)]
    cuts = [sliced(result, way) for way in by]
    return [method(result), standings(result), *details, *cuts, *notes(result, brief=brief), Headline(verdict(result))]


def standings(result: Results) -> Grid:
    def against(name: str, other: str) -> str:
        lead = None if name == other else result.difference(name, other)
        return "" if lead is None else "~ " * (not lead.is_clear) + change(result, lead)

    rows = []
    for name, figure in zip(result.ranking, _figures(result, result.deciding), strict=True):
        times = map(duration, (result.answers[name].fit_seconds, result.answers[name].scoring_seconds or None))
        rows.append([name, figure, against(name, result.ranking[0]), against(name, result.plan.baseline), *times])
    header = ["Model", result.title(result.metric), "Against best", f"Against {result.plan.baseline}", "Fit", "Scoring"]
    return Grid(header, rows)


def all_metrics(result: Results) -> Grid:
    rows = [
        [result.title(result.metrics[metric]), *_figures(result, found)] for metric, found in result.estimates.items()
    ]
    return Grid(["Metric", *result.ranking], rows)


def sliced(result: Results, by: str) -> Grid:
    rows = [
        [group, f"{next(iter(found.values())).users:,}", *_figures(result, found, result.deciding)]
        for group, found in result.sliced(by).items()
    ]
    return Grid([f"By {by}", f"{subject(result).title()}s", *result.ranking], rows)


def _figures(result: Results, found: dict[str, Estimate], scale: dict[str, Estimate] | None = None) -> list[str]:
    places = digits((scale or found).values())
    return [found[name].text(places) if name in found else "–" for name in result.ranking]
