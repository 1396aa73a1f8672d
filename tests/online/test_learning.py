import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulations import foothold
from matinee.online.exploration import POOL, Bandit, interleaved
from matinee.online.fatigue import HALF_LIFE_HOURS, REMEMBERED, Impressions, sunk

HOUR = 3600


def test_ignored_items_sink_by_the_square_of_their_excess():
    assert sunk(np.arange(9), {0: 3, 1: 4, 2: 5}).tolist() == [0, 1, 3, 4, 5, 6, 7, 2, 8]
    assert sunk(np.arange(4), {0: 4}).tolist() == [1, 0, 2, 3]


@given(st.dictionaries(st.integers(0, 40), st.floats(3, 30)), st.integers(1, 10))
def test_one_spare_place_for_each_ignored_item_is_enough(ignored, n):
    assert (sunk(np.arange(n + len(ignored)), ignored)[:n] == sunk(np.arange(2000), ignored)[:n]).all()


def test_impressions_count_once_the_user_moves_on_and_then_fade():
    state = Impressions()
    for _ in range(9):
        state.add(["a", "b"], 0, is_first_page=True)
        state = Impressions.loads(state.dumps())
    state.add(["c"], 0, is_first_page=False)
    assert (state.counts, state.open) == ({"a": 8, "b": 8}, ["a", "b", "c"])
    state.close()
    state.fade(2 * HALF_LIFE_HOURS * HOUR)
    assert state.counts == {"a": 2.25, "b": 2.25, "c": 0.25}
    for item in range(3 * REMEMBERED):
        state.add([str(item)], 0, is_first_page=True)
    assert len(state.counts) == REMEMBERED


@given(st.floats(0, 1), st.integers(0, 2**63), st.integers(1, 30))
def test_a_longer_list_with_picks_begins_with_the_shorter_and_repeats_nothing(share, seed, n):
    def listed(depth):
        ranked, picks = np.arange(depth), np.array([50, 3, 51, 20, 52])
        return np.concatenate([ranked, picks])[interleaved(ranked, picks, share, seed, depth)].tolist()

    assert listed(n) == listed(40)[:n]
    assert len(set(listed(40))) == len(listed(40)) == 40


def test_even_short_lists_give_up_their_share():
    slots = [(interleaved(np.arange(3), np.arange(3, 9), 0.1, seed, 3) >= 3).mean() for seed in range(1024)]
    assert abs(np.mean(slots) - 0.1) < 0.002


def test_only_little_known_allowed_items_with_a_chance_are_tried_the_newest_first():
    users, shown, clicked = np.zeros((3, 100))
    users[:10], shown[97:], clicked[97:] = 50, [1000, 200, 200], [90, 0, 30]
    bandit, allowed = Bandit(users, shown, clicked), np.arange(100) != 96
    assert sorted(bandit.picks(allowed, 0)) == [*range(97 - POOL, 96), 99]
    assert not len(bandit.picks(np.arange(100) < 10, 0))


def test_items_added_since_the_fit_go_first_and_then_the_latest_years():
    newness = np.r_[2000.0 - np.arange(98), np.inf, np.inf]
    picks = Bandit(*np.zeros((3, 100)), newness).picks(np.ones(100, np.bool_), 0).tolist()
    assert (set(picks[:2]), set(picks[2:])) == ({98, 99}, set(range(POOL - 2)))


def test_a_good_new_item_is_found_and_then_shown_most():
    found = foothold(seed=0, lists=2000)
    assert found.lists_to_find < 1500
    assert found.good_share > 5 / 20  # By chance it would get 1 in 20 of the slots.
