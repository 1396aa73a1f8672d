"""Timing Matinee beside its peers. Each contestant runs in a process of its own, so that its memory is its own."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(os.environ.get("MATINEE_SHARED", Path(__file__).parents[2] / "shared"))
INPUTS = Path(os.environ.get("MATINEE_BENCH_INPUTS", Path(__file__).parent / "inputs"))


def generated(shape: str, suffix: str = ".parquet") -> Path:
    """A synthetic log such as "movies-20m", written on first use."""
    path = INPUTS / f"{shape}{suffix}"
    if not path.exists():
        INPUTS.mkdir(exist_ok=True)
        command = [SHARED / "tools/make_ratings.py", shape, path, "--items", INPUTS / f"{shape}-items.csv"]
        subprocess.run([sys.executable, *command], check=True, stdout=sys.stderr)
    return path


def catalog(shape: str) -> Path:
    generated(shape)
    return INPUTS / f"{shape}-items.csv"


def peer_matrix(shape: str):
    """The log as the users-by-items CSR matrix of ratings that peers take."""
    import polars as pl
    import scipy.sparse as sp

    log = pl.read_parquet(generated(shape), columns=["userId", "movieId", "rating"])
    users, items = (log[name].rank("dense").to_numpy().astype("int32") - 1 for name in ("userId", "movieId"))
    return sp.csr_matrix((log["rating"].to_numpy(), (users, items)))


class Clock:
    """`with clock:` marks the timed part; if entered several times, the fastest counts.

    Memory is the process's peak resident size within that part, its input included. Set `per` to divide the time
    (by epochs, calls or requests), `seconds` to report a time taken elsewhere, and `remark` for the loss reached.
    """

    seconds, gib, per, remark = float("inf"), 0.0, 1, ""

    def __enter__(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")  # Reset the peak.
        self.start = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds = min(self.seconds, time.perf_counter() - self.start)
        self.gib = max(self.gib, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20)


Contestant = Callable[[Clock], None]  # A module-level function, or a `functools.partial` of one.


@dataclass(frozen=True)
class Job:
    key: str
    title: str
    matinee: Contestant
    peers: dict[str, Contestant]


def _run(contestant: Contestant) -> Clock:
    sys.stdout = sys.stderr  # Standard output is for the table.
    contestant(clock := Clock())
    clock.seconds /= clock.per
    return clock


def measure(contestant: Contestant) -> Clock:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run, contestant).result()
