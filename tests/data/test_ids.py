from unicodedata import normalize

import polars as pl
import pytest

import matinee
from matinee.data.catalog import Catalog
from matinee.data.ids import as_id, as_ids, checked_id
from matinee.data.text import fold, fold_all, words_of

SPELLINGS = {"42.0": "42", " 42\xa0": "42", "42,00": "42", "-3.0": "-3", "1e+05": "100000", "007": "007", "1.5": "1.5"}
SPELLINGS |= {"17.000": "17.000", "a b": "a b", normalize("NFD", "José"): "José", "\ufeffx": "x", "1e5": "1e5"}


def test_a_value_and_a_column_are_spelled_alike():
    assert {given: as_id(given) for given in SPELLINGS} == SPELLINGS
    assert as_ids(pl.Series([*SPELLINGS, None])).to_list() == [*SPELLINGS.values(), None]
    numbers = [1270.0, 1.5, 1e16, -2.0]
    assert as_ids(pl.Series(numbers)).to_list() == list(map(as_id, numbers)) == ["1270", "1.5", f"{10**16}", "-2"]


def test_an_id_is_found_whatever_the_other_ids_are():
    catalog = Catalog.of(["5", "1.5", "2.0", "3", "3.0", "José"])
    asked = {"5.0": 0, "5": 0, "1.5": 1, "2": 2, "2.0": 2, "3": 3, "3.0": 4, normalize("NFD", "José"): 5, "9": None}
    assert {given: catalog.position(given) for given in asked} == asked
    assert catalog.positions(pl.Series(list(asked))).tolist() == [-1 if at is None else at for at in asked.values()]
    assert catalog.positions(pl.Series([5.0, 2.0, 3.0])).tolist() == [0, 2, 3]


@pytest.mark.parametrize("order", [1, -1])
def test_two_files_spell_one_user_differently(order):
    logs = [pl.DataFrame({"user": users, "item": ["a", "b"]}) for users in (["5.0", "1.5"], ["6", "5"])]
    data = matinee.read(logs[::order])
    assert len(data.users) == 3
    assert data.histories.lengths[data.users.position(5)] == 2


def test_a_rounded_id_is_not_stored():
    with pytest.raises(matinee.MatineeError, match="rounded by a spreadsheet"):
        checked_id("1.2E+10", "user")


def test_a_text_and_a_column_are_folded_alike():
    folded = {"Paweł": "pawel", "STRAßE": "strasse", "Amélie": "amelie", "ΟΔΟΣ": "οδοσ", "C++": "c++", "İz": "iz"}
    assert list(map(fold, folded)) == fold_all(pl.Series(list(folded))).to_list() == list(folded.values())
    assert words_of("Schindler’s List & 8½") == ["schindlers", "list", "and", "81", "2"]
    assert words_of("किम") != words_of("काम")
