import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import matinee
from matinee.cli.options import Json, ModelName, Settings, chosen_model
from matinee.cli.output import say, show_json
from matinee.cli.reading_options import Source, with_source
from matinee.models.registry import DEFAULT

if TYPE_CHECKING:
    from matinee.models.base import Model
    from matinee.recommender import Recommender


@with_source
def fit(
    source: Source,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="Where to write the model.")],
    model: ModelName = DEFAULT,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Fit a model on a log, and save it as one file."""
    fitted = fit_and_save(source, chosen_model(model, settings), output)
    if as_json:
        show_json(fitted.info())


def fit_and_save(source: Source, model: "Model", output: Path) -> "Recommender":
    source.protect(output)
    data, start = source.read(), time.perf_counter()
    fitted = matinee.fit(data, model)
    seconds = time.perf_counter() - start
    fitted.save(output)
    say(f"Fitted {model.name} in {seconds:.1f} s and saved {output} ({output.stat().st_size / 1e6:,.1f} MB).")
    return fitted
