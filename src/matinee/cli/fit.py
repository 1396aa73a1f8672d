import time
from pathlib import Path
from typing import Annotated

from typer import Option

from matinee.cli.options import Json, ModelName, Settings, Source, chosen_model, with_source
from matinee.cli.output import say, show_json
from matinee.models import DEFAULT


@with_source
def fit(
    source: Source,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="Where to write the model.")],
    model: ModelName = DEFAULT,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Fit a model on a log, and save it as one file."""
    from matinee import recommender

    source.protect(output)
    chosen, data = chosen_model(model, settings), source.read()
    start = time.perf_counter()
    fitted = recommender.fit(data, chosen)
    seconds = time.perf_counter() - start
    fitted.save(output)
    say(f"Fitted {chosen.name} in {seconds:.1f} s and saved {output} ({output.stat().st_size / 1e6:,.1f} MB).")
    if as_json:
        show_json(fitted.info())
