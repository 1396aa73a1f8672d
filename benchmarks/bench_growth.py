"""Ten times the ratings on one machine: reading a Parquet file and fitting it."""

from functools import partial

import matinee
from benchmarks.harness import SHARED, Job, catalog, generated


def read_and_fit(model, shape, clock):
    matinee.fit(matinee.read(SHARED / "data/ml-latest-small"), model)  # Compile outside the clock.
    log, items = generated(shape), catalog(shape)
    with clock:
        matinee.fit(matinee.read(log, items=items), model)


JOBS = [
    Job(
        f"{shape.removeprefix('movies-')}-{model}",
        f"Read and fit {title}, {shape}",
        partial(read_and_fit, model, shape),
        {},
    )
    for model, title in (("als", "ALS"), ("blend", "Blend"))
    for shape in ("movies-20m", "movies-200m")
]
