"""SASRec, alone and in the blend."""

import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import films, ratings

import matinee
from matinee import progress
from matinee.data.feedback import Feedback
from matinee.data.histories import Histories
from matinee.models.neural import transformer
from matinee.models.neural.batches import batches, inclusion
from matinee.models.neural.context import CONTEXTS, GAP_COLUMNS, contexts_of
from matinee.models.neural.network import Network

AHEAD = np.float32([0.7, 0.2, 0.1])


def histories(*rows, n_items=20, **columns):
    indptr = np.cumsum([0, *map(len, rows)])
    return Histories(indptr, np.concatenate(rows).astype(np.int32), n_items, Feedback(), **columns)


def walks():
    """People walk round a ring of 60 films: up after a film that they loved, and by 7 after one that they did not."""
    rng, rows = np.random.default_rng(0), []
    for user in range(400):
        item, start, seen = rng.integers(60), rng.integers(1_500_000_000, 1_600_000_000), set()
        while len(seen) < 11 and item not in seen:
            rows.append((user, int(item), stars := float(rng.choice([3, 5])), int(start) + 60 * len(seen)))
            seen.add(item)
            item = (item + (1 if stars == 5 else 7)) % 60
    return pl.DataFrame([*rows, (0, 59, 0.5, 1)], ["userId", "movieId", "rating", "timestamp"], orient="row")


@cache
def fitted(model):
    return matinee.fit(matinee.read(walks(), items=films()), model)


def plain_forward(weights, embeddings, contexts):
    """The state after one history, a position and a head at a time."""

    def normed(vector):
        return vector / np.sqrt(np.mean(vector**2) + 1e-6)

    states = [normed(one) + context @ weights["contexts"] for one, context in zip(embeddings, contexts, strict=True)]
    for (query, key, value, gate, output, up, down, up2, down2), biases in zip(
        weights["matrices"], weights["distances"], strict=True
    ):
        known = [normed(state) for state in states]
        for at, mine in enumerate(known):
            attended = []
            for head, bias in zip(np.split(np.arange(len(mine)), len(biases)), biases, strict=True):
                logits = [(mine @ query)[head] @ (other @ key)[head] / len(head) ** 0.5 for other in known[: at + 1]]
                odds = np.exp([one + bias[int(2 * np.log2(1 + at - back))] for back, one in enumerate(logits)])
                attended += list(odds @ (known[: at + 1] @ value)[:, head] / (1 + odds.sum()))
            state = states[at] + (attended * (1 + np.tanh(mine @ gate))) @ output
            states[at] = state + (normed(state) @ up).clip(0) @ down + (normed(state) @ up2).clip(0) @ down2
    return normed(states[-1]) * weights["scales"]


def random_network(rng, length):
    weights = {
        name: rng.normal(0, 0.4, shape).astype(np.float32) for name, shape in transformer.shapes(8, 2, 2).items()
    }
    return Network(weights, rng.standard_normal((15, 8), np.float32), np.zeros(15, np.float32), length)


def test_vectors_are_those_of_a_plain_transformer_on_the_latest_known_entries():
    network = random_network(np.random.default_rng(0), length=6)
    vectors = network.vectors(histories([3], [], [1, 19, 2, 5], range(10), [17]))
    for vector, known in zip(vectors[[0, 2, 3]], ([3], [1, 2, 5], list(range(10))), strict=True):
        entries = np.arange(len(known))[-6:]
        contexts = contexts_of(histories(known), entries, entries)
        assert vector == pytest.approx(
            plain_forward(network.weights, network.embeddings[known[-6:]], contexts), abs=1e-4
        )
    assert not vectors[[1, 4]].any()


def test_a_packed_entry_sees_neither_the_future_nor_another_history():
    network = random_network(rng := np.random.default_rng(1), length=7)
    embeddings, contexts = network.embeddings[:7], rng.random((7, CONTEXTS))
    states = transformer.forward(np, network.weights, embeddings[None], contexts, np.array([[4, 4, 4, 2, 2, 2, 2]]))
    for at, start in enumerate([0, 0, 0, 3, 3, 3, 3]):
        expected = plain_forward(network.weights, embeddings[start : at + 1], contexts[start : at + 1])
        assert states[0, at] == pytest.approx(expected, abs=1e-4)


def test_an_epoch_has_every_pair_and_no_negative_that_the_user_has_had():
    rows = [[0, 1, 2, 3, 4, 5, 6], [7], [8, 9], [10, 11, 12, 13, 14, 15]]
    log, asked = histories(*rows, times=np.arange(16)), []
    for batch in islice(batches(log, 2, 3, 20, AHEAD, np.random.default_rng(0)), 2):
        for at, item in enumerate(batch.items.ravel()):
            row = next(row for row in rows if item in row)
            stop = row.index(item) + 1
            assert list(batch.targets[at][batch.shares[at] > 0]) == row[stop : stop + len(AHEAD)]
            negatives = batch.negatives[batch.is_negative[at] & (batch.corrections == 0)]
            assert sorted(negatives) == sorted(set(range(16)) - set(row[: stop + len(AHEAD)]))
            asked.append(item)
        assert not batch.contexts[..., GAP_COLUMNS].any()
    assert sorted(asked) == [0, 1, 2, 3, 4, 5, 8, 10, 11, 12, 13, 14]


def test_corrected_negatives_stand_for_each_item_once():
    log = histories(*([0, 1 + row % 3, 4 + row % 12] for row in range(120)), times=np.arange(360))
    chances, totals = inclusion(np.bincount(log.items, minlength=20), 8), np.zeros(20)
    assert (chances[0], chances.sum()) == (1, pytest.approx(8))
    for batch in islice(batches(log, 1, 8, 8, AHEAD, np.random.default_rng(0)), 1000):
        assert len(set(batch.negatives)) == 8
        totals[batch.negatives] += np.exp(batch.corrections) / 1000
    assert totals == pytest.approx([1] * 16 + [0] * 4, abs=0.15)


def test_a_gap_counts_only_within_a_history_and_beyond_a_second():
    log = histories([0, 1, 2], [3], times=np.array([0, 1, 101, 10**6]))
    gaps = contexts_of(log, np.arange(4), np.array([0, 1, 2, 0]))[:, GAP_COLUMNS]
    assert gaps.sum(axis=1) == pytest.approx([0, 0, 2, 0])


def share_foreseen(rec):
    """Of histories that end in either rating, how many get the film that follows at the top."""
    asked = [
        ({(item - 2) % 60: 5, (item - 1) % 60: 5, item: stars}, (item + step) % 60)
        for item in range(0, 60, 3)
        for stars, step in ((5, 1), (3, 7))
    ]
    return np.mean([rec.recommend(history=history, n=1)["item"].item() == str(answer) for history, answer in asked])


def test_it_learns_from_order_and_ratings():
    assert share_foreseen(fitted("sasrec")) >= 0.9


def test_the_blend_takes_up_a_transformer_that_helps():
    rec, plain = fitted("blend:neural=true"), fitted("blend")
    assert share_foreseen(rec) >= max(0.9, share_foreseen(plain))
    assert rec.scorer.facts()["weight of transformer"][1] > 0.2
    assert not rec.recommend(3)["score"].equals(plain.recommend(3)["score"])


def test_a_history_without_an_order_is_not_read_as_a_sequence():
    def listed(model, items):
        return fitted(model).recommend(history=items, ordered=False)

    assert_frame_equal(listed("sasrec", [1, 20, 41]), listed("sasrec", [41, 1, 20]))
    assert_frame_equal(listed("blend:neural=true", [1, 20, 41]), listed("blend", [1, 20, 41]))


def test_a_dislike_lifts_nothing_and_lowers_the_items_like_it():
    rec = fitted("sasrec")
    before, after = (
        rec.recommend(history=history, exclude=[30], n=60).sort("item") for history in ({1: 5}, {1: 5, 30: 0.5})
    )
    drops = before["score"] - after["score"]
    assert drops.min() >= 0
    assert before["item"][drops.arg_max()] in rec.similar(30, 2)["item"]


def test_without_the_extra_a_saved_model_answers_and_a_fit_says_what_to_install(tmp_path):
    (rec := fitted("blend:neural=true")).save(tmp_path / "model")
    script = (
        "import sys; sys.modules['jax'] = None; import matinee; rec = matinee.load(sys.argv[1]);"
        "print(*rec.recommend(3)['item']); matinee.fit(rec.data, 'sasrec')"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "model"], capture_output=True, text=True)
    assert done.stdout.split() == rec.recommend(3)["item"].to_list()
    assert "pip install 'matinee[neural]'" in done.stderr


def test_without_the_extra_a_blend_refuses_before_it_fits_its_other_signals(monkeypatch):
    monkeypatch.setitem(sys.modules, "matinee.models.neural.step", None)
    monkeypatch.delattr("matinee.models.neural.step", raising=False)
    monkeypatch.delattr("matinee.models.blend.replay.rounds")
    with pytest.raises(matinee.MatineeError, match="neural extra"):
        matinee.fit(matinee.read(ratings()), "blend:neural=true")


def test_ctrl_c_keeps_the_best_state():
    class Impatient(progress.Collector):
        def track(self, steps, label, total):
            for step in steps:
                if "transformer" in label and step == 50:
                    raise KeyboardInterrupt
                yield step

    with progress.listening(listener := Impatient()):
        rec = matinee.fit(fitted("sasrec").data, "sasrec")
    assert rec.scorer.facts()["stopped by"] == "Ctrl-C"
    assert "interrupted" in listener.warnings[0]
    assert share_foreseen(rec) > 0.4


def test_it_stops_by_validation_or_when_time_is_up():
    data, endless = matinee.read(ratings(), items=films()), matinee.SASRec(epochs=10**6)
    assert endless.fit(data).facts()["stopped by"] == "validation"
    assert replace(endless, minutes=0.001).fit(fitted("sasrec").data).facts()["stopped by"] == "minutes"


def test_the_blend_says_when_it_leaves_the_transformer_out():
    with pytest.warns(matinee.MatineeWarning, match="no times"):
        rec = matinee.fit(matinee.read(ratings().drop("timestamp")), matinee.Blend(neural=True))
    assert rec.scorer.neural is None


def test_shapes_that_do_not_fit_are_refused():
    network = random_network(np.random.default_rng(0), length=6)
    assert network.is_sound()
    assert not replace(network, biases=network.biases[1:]).is_sound()
    assert not replace(network, embeddings=network.embeddings * np.nan).is_sound()
    with pytest.raises(matinee.MatineeError, match="multiple of heads"):
        matinee.SASRec(width=10, heads=4)
