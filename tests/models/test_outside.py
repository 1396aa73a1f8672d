"""Models that are written outside Matinee."""

import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from servers import ids, serving
from support import ratings

import matinee
from matinee import MatineeError, model_file
from matinee.cli import main
from matinee.models import registry
from matinee.models.base import Model, Scorer
from matinee.stored import Stored

RP3BETA = '''
from dataclasses import dataclass

import numpy as np

from matinee.models.base import Model, Scorer
from matinee.models.settings import setting


@dataclass(frozen=True)
class RP3beta(Model):
    """A three-step random walk that is penalized for ending on popular items (Paudel et al. 2016)."""

    beta: float = setting(0.5, help="The power of that penalty.")

    def fit(self, data):
        seen = data.welcomed.toarray()
        users, items = np.maximum(seen.sum(axis=1), 1), np.maximum(seen.sum(axis=0), 1)
        return Weights((seen / items).T @ (seen / users[:, None]) / items**self.beta)


@dataclass(frozen=True, eq=False)
class Weights(Scorer):
    walks: np.ndarray

    def score(self, histories):
        return histories.matrix(histories.welcome) @ self.walks
'''
ENTRY_POINTS = "[matinee.models]\nrp3beta = rp3:RP3beta\nbroken = absent:Model\nals = rp3:RP3beta\n"


@pytest.fixture(scope="module")
def data():
    return matinee.read(ratings())


@pytest.fixture
def forget():
    """Returns what makes this process as ignorant of the package as a new one."""
    known = dict(Stored.classes)

    def forget():
        sys.modules.pop("rp3", None)
        registry.installed.cache_clear()
        for tag in [tag for tag in Stored.classes if "." in tag and tag not in known]:
            del Stored.classes[tag]

    yield forget
    forget()


@pytest.fixture
def folder(tmp_path, monkeypatch, forget):
    """The working folder, with the module but not its entry point."""
    (tmp_path / "rp3.py").write_text(RP3BETA)
    ratings().write_csv(tmp_path / "ratings.csv")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def installed(folder, forget):
    (info := folder / "rp3-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: rp3\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    forget()


def command(*arguments):
    assert main(list(arguments)) == 0


@pytest.mark.usefixtures("installed")
def test_an_installed_model_works_in_the_commands(data, forget, capsys):
    expected = matinee.fit(data, "rp3beta:beta=0.2")
    assert expected.info()["model"] == "rp3beta"
    command("fit", "ratings.csv", "--model", "rp3beta", "--set", "beta=0.2", "-o", "rp3.matinee")
    forget()
    command("export", "rp3.matinee", "lists.parquet")
    exported = pl.read_parquet("lists.parquet").filter(list="user").select("user", "rank", "item", "score")
    assert_frame_equal(exported, expected.recommend_all(), check_row_order=False)
    forget()
    capsys.readouterr()
    command("recommend", "rp3.matinee", "--user", "3", "--why")
    assert "because you" in capsys.readouterr().out


@pytest.mark.usefixtures("installed")
def test_an_installed_model_is_served(data, folder, monkeypatch):
    (rec := matinee.fit(data, "rp3beta")).save(folder / "rp3.matinee")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    with serving(folder / "rp3.matinee") as server:
        assert ids(server.client, user="3") == rec.recommend(3)["item"].to_list()


@pytest.mark.usefixtures("installed")
def test_entry_points_cannot_break_or_replace_other_models():
    assert registry.model_class("als") is matinee.ALS
    with pytest.raises(MatineeError, match='cannot load the model "broken" from absent:Model'):
        registry.model_class("broken")
    with pytest.raises(MatineeError, match=r"choose from blend, .*, rp3beta"):
        registry.model_class("rp4")


@pytest.mark.usefixtures("folder")
def test_a_file_imports_no_module_that_it_names(data, forget):
    matinee.fit(data, __import__("rp3").RP3beta()).save("rp3.matinee")
    forget()
    with pytest.raises(MatineeError, match=r'holds a "rp3\.RP3beta"; import the module'):
        matinee.load("rp3.matinee")
    assert "rp3" not in sys.modules


@pytest.mark.usefixtures("folder")
def test_a_model_saved_by_a_script_loads_where_the_script_is_imported(data):
    script = RP3BETA + 'import matinee; matinee.fit(matinee.read("ratings.csv"), RP3beta()).save("rp3.matinee")'
    subprocess.run([sys.executable, "-c", script], check=True)
    expected = matinee.fit(data, __import__("rp3").RP3beta())
    assert_frame_equal(matinee.load("rp3.matinee").recommend_all(), expected.recommend_all())


@pytest.mark.usefixtures("folder")
def test_a_class_may_share_its_name_with_a_built_in_one(data):
    theirs, ours = __import__("rp3").Weights, matinee.fit(data, "item-knn")
    ours.save("knn.matinee")
    assert_frame_equal(matinee.load("knn.matinee").recommend_all(), ours.recommend_all())
    assert isinstance(model_file.format1.build("Weights", {"walks": np.eye(2)}), theirs)
    assert isinstance(model_file.format1.build("Weights", {"dense": None, "sparse": None}), type(ours.scorer.weights))


@dataclass(frozen=True, eq=False)
class Faulty(Scorer):
    fault: Any

    def score(self, histories):
        return self.fault(np.ones((len(histories), histories.n_items)))


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (lambda table: table[:, :3], r"shape \(1, 3\); it must be \(histories, items\)"),
        (lambda table: table[0], r"it must be \(histories, items\)"),
        (lambda table: table * np.nan, "NaN or infinity"),
        (lambda _: "best", "must return an array of numbers"),
    ],
)
def test_a_bad_score_is_named(data, fault, complaint):
    class Spoiled(Model):
        def fit(self, data):
            return Faulty(fault)

    with pytest.raises(MatineeError, match=f"Faulty.score .*{complaint}"):
        matinee.fit(data, Spoiled()).recommend(3)


def test_reasons_of_the_wrong_shape_are_named(data):
    class Talkative(Faulty):
        def remarks(self, history, items, data):
            return ["good"] * (len(items) + 1)

    class Spoiled(Model):
        def fit(self, data):
            return Talkative(lambda table: table)

    with pytest.raises(MatineeError, match=r"reasons of Talkative .* one remark for each item"):
        matinee.fit(data, Spoiled()).recommend(3, why=True)
