"""What only a store over a network has to get right."""

import traceback
from contextlib import suppress
from pathlib import Path

import pytest
from databases import PASSWORD, postgres  # noqa: F401
from servers import recommender, wait_for

from matinee import MatineeError
from matinee.errors import StorageError
from matinee.events import open_store, without_password
from matinee.events.records import Record
from matinee.live import LiveModel


def history(live, user):
    return live.read([user])[1][0].history.items.tolist()


def test_an_outage_refuses_writes_hides_histories_and_ends_by_itself(postgres):  # noqa: F811
    def is_back():
        with suppress(StorageError):
            return one.add_feedback([Record("ada", "2")])

    url = postgres.url()
    with open_store(url) as first, open_store(url) as second:
        one, other = LiveModel(recommender(), first), LiveModel(recommender(), second)
        one.add_feedback([Record("ada", "1")])
        assert history(other, "5")
        one.erase("5")
        postgres.stop()
        try:
            assert history(other, "5") == history(other, "6") == []
            with pytest.raises(StorageError, match="127.0.0.1") as caught:  # noqa: RUF043
                one.add_feedback([Record("ada", "2")])
            assert PASSWORD not in "".join(traceback.format_exception(caught.value))
        finally:
            postgres.start()
        wait_for(is_back)
        wait_for(lambda: history(other, "6"))
        assert (len(history(other, "ada")), history(other, "5"), other.is_degraded) == (2, [], False)


def test_a_database_that_hangs_is_an_outage(postgres, monkeypatch):  # noqa: F811
    with open_store(url := postgres.url()) as store:
        monkeypatch.setattr(store.database._idle[0], "patience", 0.1)
        postgres.freeze(url)
        try:
            with pytest.raises(StorageError, match="does not answer"):
                store.versions([])
        finally:
            postgres.freeze(url, False)


@pytest.mark.parametrize("secret", ["tell-tale", "tell%zztale", "tell%40tale", "tell tale"])
def test_no_error_shows_a_password(postgres, secret):  # noqa: F811
    place = f"127.0.0.1:{postgres.port}/postgres"
    for url in (f"postgresql://matinee:{secret}@{place}", f"postgres://{place}?user=matinee&password={secret}"):
        for given in (url, Path(url)):
            with pytest.raises(MatineeError) as caught:
                open_store(given)
            assert "tale" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("secret", ["tell@tale", "tell/tale", "tell?tale", "tell:tale"])
def test_no_part_of_a_password_that_was_not_encoded_is_shown(secret):
    url = f"postgresql://matinee:{secret}@127.0.0.1/shop"
    message = without_password(f'no host "tale@127.0.0.1"\nor port "tell" in {url}', url)
    assert message == 'no host "***@127.0.0.1" or port "***" in postgresql://127.0.0.1/shop'
