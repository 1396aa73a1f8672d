import pytest
from servers import local, recommender


@pytest.fixture(autouse=True)
def _own_surroundings(tmp_path, monkeypatch):
    monkeypatch.delenv("MATINEE_TOKEN", raising=False)
    monkeypatch.delenv("MATINEE_EVENTS", raising=False)
    monkeypatch.setattr("matinee.server.served.TRENDS_SECONDS", 3600)  # Or lists would change in the middle of a test.
    monkeypatch.setattr("matinee.server.following.gettempdir", lambda: tmp_path)


@pytest.fixture
def rec():
    return recommender()


@pytest.fixture
def model(rec, tmp_path):
    rec.save(path := tmp_path / "movies.matinee")
    return path


@pytest.fixture
def events(tmp_path):
    return tmp_path / "events.sqlite"


@pytest.fixture
def client(model, events):
    return local(model, events=events)
