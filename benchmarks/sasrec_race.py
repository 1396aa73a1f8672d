"""How long SASRec and RecTools' SASRec take to reach an NDCG@10, on each user's last item.

    python benchmarks/sasrec_race.py LOG.parquet --peer VENV/bin/python --minutes 60

The log has `user`, `item` and `step`. RecTools pins older libraries, so it runs from an environment of its own, which
needs `rectools[torch]` and `pyarrow<21`. It is scored on the test after every few epochs, off the clock, and its best
figure counts, which flatters it. Matinee is then fitted afresh with twice the epochs each time until it reaches that.
"""

import argparse
import json
import os
import subprocess
import time

import numpy as np
import pandas as pd

# A full softmax, in small batches, which suit a CPU. `--settings` changes these, to give it what suits the log.
PEER = {"n_factors": 64, "n_heads": 2, "session_max_len": 50, "loss": "softmax", "lr": 0.003, "batch_size": 32}
KEEP_MEMORY = dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(1 << 30))  # Quicker for PyTorch.


class Clock:
    """Adds up the wall and processor seconds of its `with` blocks."""

    def __init__(self):
        self.seconds = np.zeros(2)

    def __enter__(self):
        self.seconds -= time.perf_counter(), time.process_time()

    def __exit__(self, *_):
        self.seconds += time.perf_counter(), time.process_time()

    def row(self, model, epochs, ndcg):
        wall, processor = self.seconds.round(1).tolist()
        return {"model": model, "epochs": epochs, "ndcg@10": round(ndcg, 4), "wall": wall, "processor": processor}


def split(path):
    """As in the papers, the last item but one is not trained on, but ends the history."""
    log = pd.read_parquet(path).astype({"user": str, "item": str}).sort_values(["user", "step"])
    left = log.groupby("user")["step"].transform("max") - log["step"]
    log["timestamp"] = pd.to_datetime(1_600_000_000 - 86_400 * left.astype(int), unit="s")
    log = log[["user", "item", "timestamp"]]
    train = log[left >= 2]
    return train, log[(left >= 1) & log["item"].isin(train["item"])], log[left == 0].set_index("user")["item"]


def ndcg(lists, answers):
    places = [lists[user].index(item) for user, item in answers.items() if item in lists.get(user, ())]
    return float((1 / np.log2(2 + np.array(places))).sum() / len(answers))


def run_peer(args):
    from pytorch_lightning import Trainer
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    def dataset(log):
        return Dataset.construct(log.set_axis(["user_id", "item_id", "datetime"], axis=1).assign(weight=1.0))

    def trainer():
        return Trainer(logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False)

    (train, asked, answers), clock, epochs = split(args.log), Clock(), 0
    model = SASRecModel(get_trainer_func=trainer, **PEER | json.loads(args.settings))
    train, users, asked = dataset(train), asked["user"].unique(), dataset(asked)
    best, best_epochs = -1.0, 0
    while clock.seconds[0] < 60 * args.minutes and epochs <= 1.5 * best_epochs + 3 * args.every:
        with clock:
            model.fit_partial(train, args.every, args.every)
        listed, epochs = model.recommend(users, asked, 10, filter_viewed=True), epochs + args.every
        score = ndcg(listed.groupby("user_id")["item_id"].agg(list).to_dict(), answers)
        best, best_epochs = max((best, best_epochs), (score, epochs))
        print(json.dumps(clock.row("rectools", epochs, score)), flush=True)


def run_matinee(args, goal):
    import matinee

    train, asked, answers = split(args.log)
    data, histories = matinee.read(train), asked.groupby("user")["item"].agg(list)
    for epochs in (1, 2, 4, 8, 16, 32, 64, 128):
        clock = Clock()
        with clock:
            rec = matinee.fit(data, matinee.SASRec(epochs=epochs, minutes=args.minutes))
        lists = {user: rec.recommend(history=items)["item"].to_list() for user, items in histories.items()}
        print(json.dumps(clock.row("matinee", epochs, score := ndcg(lists, answers))), flush=True)
        if score >= goal or rec.scorer.facts()["stopped by"] != "epochs":
            break


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log")
    parser.add_argument("--peer", help="the Python that has RecTools; without it, this one runs RecTools alone")
    parser.add_argument("--minutes", type=float, default=60, help="the most that either may train for")
    parser.add_argument("--every", type=int, default=5, help="RecTools' epochs between two scorings")
    parser.add_argument("--settings", default="{}", help="JSON: RecTools' settings to change")
    arguments = parser.parse_args()
    if arguments.peer is None:
        run_peer(arguments)
    else:
        options = [f"--{name}={getattr(arguments, name)}" for name in ("minutes", "every", "settings")]
        command = [arguments.peer, __file__, arguments.log, *options]
        printed = subprocess.check_output(command, text=True, env=os.environ | KEEP_MEMORY)
        print(printed, end="", flush=True)
        run_matinee(arguments, max(json.loads(line)["ndcg@10"] for line in printed.splitlines()))
