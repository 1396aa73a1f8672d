"""Print the speed table: `python -m benchmarks [KEY_PREFIX]... [--only CONTESTANT]...`."""

import argparse
import importlib
from pathlib import Path

from benchmarks.harness import Clock, measure


def cell(clock: Clock) -> str:
    time = f"{clock.seconds:.3g} s" if clock.seconds >= 0.1 else f"{clock.seconds * 1000:.3g} ms"
    details = ", ".join(filter(None, [clock.gib and f"{clock.gib:.1f} GiB", clock.remark]))
    return f"{time} ({details})" if details else time


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", nargs="*", help="such as `knn` for a file's jobs, or `knn.movies` for one")
    parser.add_argument("--only", action="append", help="`matinee` or a peer's name")
    asked = parser.parse_args()
    print("| Job | Matinee | Peers | Against the fastest |\n|---|---|---|---|")
    for path in sorted(Path(__file__).parent.glob("bench_*.py")):
        group = path.stem.removeprefix("bench_")
        if asked.keys and group not in {key.split(".")[0] for key in asked.keys}:
            continue
        for job in importlib.import_module(f"benchmarks.{path.stem}").JOBS:
            if not f"{group}.{job.key}".startswith(tuple(asked.keys) or ""):
                continue
            entered = {"matinee": job.matinee, **job.peers}
            clocks = {name: measure(run) for name, run in entered.items() if name in (asked.only or entered)}
            ours = clocks.pop("matinee", None)
            ratio = f"{min(peer.seconds for peer in clocks.values()) / ours.seconds:.1f}x" if ours and clocks else ""
            peers = "; ".join(f"{name} {cell(clock)}" for name, clock in clocks.items())
            print(f"| {job.title} | {cell(ours) if ours else ''} | {peers} | {ratio} |", flush=True)
