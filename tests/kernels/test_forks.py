import multiprocessing

import pytest
from support import films, ratings

import matinee


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_answers_or_refuses_at_once(tmp_path):
    data = matinee.read(ratings(), items=films())
    (rec := matinee.fit(data, "item-knn")).save(tmp_path / "model")
    expected = rec.recommend(3)["item"].to_list()

    def child():
        assert rec.recommend(3)["item"].to_list() == expected
        for call in (
            lambda: rec.recommend(3, where="genres=Comedy"),
            lambda: matinee.load(tmp_path / "model"),
            lambda: matinee.read(tmp_path / "ratings.csv"),
        ):
            with pytest.raises(matinee.MatineeError, match=r"forked .*spawn"):
                call()

    (process := multiprocessing.get_context("fork").Process(target=child, daemon=True)).start()
    process.join(60)
    assert process.exitcode == 0
