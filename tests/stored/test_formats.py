"""Files written by earlier releases open whole. Never rewrite one: add a file for each new format.

`python tests/stored/test_formats.py` writes the file of the current format, if there is none.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import matinee
from matinee.model_file import VERSION
from matinee.models.registry import MODELS

HERE = Path(__file__).parent
ARCHIVES = sorted(HERE.glob("format-*.zip"))


def answers(rec):
    return {
        "known": rec.recommend(3, n=4).to_dicts(),
        "new": rec.recommend(history={1: 5, 5: 4, 2: 1}, n=4).to_dicts(),
        "similar": rec.similar(1, n=3).to_dicts(),
        "predicted": rec.predict_for([7, 8], user=3).to_dicts(),
    }


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_a_released_file_gives_the_answers_that_it_gave(archive, tmp_path):
    zipfile.ZipFile(archive).extractall(tmp_path)
    expected = json.loads((tmp_path / "answers.json").read_text())
    assert expected
    for name, given in expected.items():
        for question, rows in answers(matinee.load(tmp_path / name)).items():
            if (archive.stem, name, question) == ("format-1", "blend", "similar"):  # Its formula has changed since.
                assert {int(row["item"]) % 4 for row in rows} == {1}
                continue
            assert_frame_equal(pl.DataFrame(rows), pl.DataFrame(given[question]), rel_tol=1e-3, abs_tol=1e-3)


def test_the_current_format_has_a_file_of_every_model():
    assert set(zipfile.ZipFile(HERE / f"format-{VERSION}.zip").namelist()) >= {*MODELS, "answers.json"}


if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parent))
    from support import films, ratings

    data, recorded = matinee.read(ratings(n_users=60, n_items=24), items=films(26)), {}
    bought = pl.concat([ratings(n_users=60, n_items=24, seed=seed) for seed in range(3)]).drop("rating")
    orders = bought.with_columns(pl.col("timestamp") // 300_000 * 300_000).with_columns(order_id="timestamp")
    shop = matinee.read(orders, items=films(26).with_columns(series=pl.format("Saga {}", pl.col("movieId") // 2)))
    with (
        zipfile.ZipFile(HERE / f"format-{VERSION}.zip", "x", zipfile.ZIP_LZMA) as out,
        tempfile.TemporaryDirectory() as at,
    ):
        for name, fitted in [*((model, matinee.fit(data, model)) for model in MODELS), ("shop", matinee.fit(shop))]:
            fitted.save(Path(at, name))
            out.write(Path(at, name), name)
            recorded[name] = answers(matinee.load(Path(at, name)))
        out.writestr("answers.json", json.dumps(recorded))
