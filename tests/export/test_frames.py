import csv

import polars as pl
import pytest

from matinee import MatineeError
from matinee.export.frames import write_frames


def test_text_cannot_become_a_formula_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1"]
    harmless = ["-3", "+4917", "-0.5", "a=b", "007", 'a,"b"']
    write_frames([pl.DataFrame({"=name": formulas + harmless, "score": -1.5})], path := tmp_path / "out.csv")
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "score"]
    assert rows == [[text, "-1.5"] for text in [f"'{one}" for one in formulas] + harmless]


@pytest.mark.parametrize(("name", "read"), [("a[1].csv", pl.read_csv), ("a[1].parquet", pl.read_parquet)])
def test_a_stream_replaces_the_file_whole_or_not_at_all(tmp_path, name, read):
    def frames(count, fails=False):
        yield from (pl.DataFrame({"at": [at]}) for at in range(count))
        if fails:
            raise KeyboardInterrupt

    write_frames(frames(12), path := tmp_path / name)
    with pytest.raises(KeyboardInterrupt):
        write_frames(frames(3, fails=True), path)
    assert read(path.read_bytes())["at"].to_list() == list(range(12))
    assert list(tmp_path.iterdir()) == [path]


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(MatineeError, match=r"\.csv or \.parquet"):
        write_frames([], tmp_path / "out.xlsx")
