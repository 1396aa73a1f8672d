import mmap
import os
from dataclasses import replace

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support import dataset

import matinee
from matinee import MatineeError, model_file

ROWS = [("a", "x", 5), ("a", "y", 4), ("b", "x", 4), ("b", "z", 5), ("c", "y", 3)]


@pytest.fixture
def rec():
    return matinee.fit(dataset(ROWS), "item-knn")


@pytest.fixture
def path(rec, tmp_path):
    rec.save(tmp_path / "model")
    return tmp_path / "model"


def test_arrays_can_be_mapped_not_copied(path):
    owner = model_file.read(path, mapped=True).data.histories.items
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner.obj, mmap.mmap)


def test_a_shared_value_is_one_object_again(rec, path):
    replace(rec, scorer=rec.popularity).save(path)
    loaded = matinee.load(path)
    assert loaded.scorer is loaded.popularity
    assert np.array_equal(loaded.scorer.scores, rec.popularity.scores)


def test_any_cut_or_changed_byte_is_refused(path):
    whole = path.read_bytes()
    for at in [*range(70), *range(70, len(whole), 37)]:
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.unlink()
            path.write_bytes(damaged)
            with pytest.raises(MatineeError, match=r"damaged|not a model file|upgrade"):
                matinee.load(path)


def test_a_newer_format_asks_for_an_upgrade(rec, path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(model_file, "VERSION", model_file.VERSION + 1)
        rec.save(path)
    with pytest.raises(MatineeError, match="upgrade Matinee"):
        matinee.load(path)


def test_positions_out_of_range_are_refused_even_under_a_good_checksum(rec, path):
    histories = replace(rec.data.histories, items=rec.data.histories.items + 1)
    replace(rec, data=replace(rec.data, histories=histories)).save(path)
    with pytest.raises(MatineeError, match="do not fit together"):
        matinee.load(path)


@pytest.mark.parametrize(("array", "value"), [("indices", 3), ("indices", -1), ("indptr", -1), ("indptr", 9)])
@pytest.mark.parametrize("at", [1, -1])
def test_links_that_point_outside_are_refused(rec, path, array, value, at):
    getattr(rec.scorer.weights.sparse, array)[at] = value
    rec.save(path)
    with pytest.raises(MatineeError, match="is damaged"):
        matinee.load(path)


def test_a_reader_survives_a_save_over_its_file(rec, path):
    loaded = matinee.load(path)
    matinee.fit(dataset([("q", "r")]), "popular").save(path)
    assert_frame_equal(loaded.recommend_all(), rec.recommend_all())


def test_a_failed_save_leaves_the_old_file_and_nothing_else(rec, path):
    before = path.read_bytes()
    with pytest.raises(TypeError):
        replace(rec, baseline=object()).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_reader_survives_a_copy_over_its_file(rec, path):
    loaded = matinee.load(path)
    path.write_bytes(b"")
    assert_frame_equal(loaded.recommend_all(), rec.recommend_all())


def test_a_new_file_is_private_and_stays_shared_with_its_group(rec, path):
    assert path.stat().st_mode & 0o777 == 0o600
    owner, group = (54321, 54321) if os.geteuid() == 0 else (os.geteuid(), max([*os.getgroups(), os.getegid()]))
    os.chown(path, owner, group)
    path.chmod(0o640)
    rec.save(path)
    assert (path.stat().st_mode & 0o777, path.stat().st_uid, path.stat().st_gid) == (0o640, owner, group)


def test_a_file_that_all_could_read_is_replaced_by_a_private_one(rec, path):
    path.chmod(0o644)
    with pytest.warns(matinee.MatineeWarning, match="for its owner alone"):
        rec.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_paths_that_cannot_work_are_named(rec, tmp_path):
    with pytest.raises(MatineeError, match=r"cannot write .*nowhere"):
        rec.save(tmp_path / "nowhere" / "model")
    with pytest.raises(MatineeError, match=r"cannot read .*absent"):
        matinee.load(tmp_path / "absent")
