"""One log in many forms is one dataset, and a broken file is one line that says where."""

import gzip
import io
import json
import sys
import zipfile
from datetime import UTC, datetime
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import matinee
from matinee import MatineeError, MatineeWarning
from matinee.data.feedback import Feedback
from matinee.data.reading import archives, delimited, describe, read_history, read_pairs, texts
from matinee.data.reading.archives import File
from matinee.data.reading.formats import open_file
from matinee.data.reading.options import Options

CLEAN = "user,item,rating\nann,x,4.5\nann,y,2\nbob,x,5\n"
ROWS = [("ann", "x", 4.5), ("ann", "y", 2), ("bob", "x", 5)]


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def written(frame, method):
    getattr(frame, method)(content := io.BytesIO())
    return content.getvalue()


def contents(data):
    return data.users.ids.to_list(), data.items.ids.to_list(), data.to_frame().rows(), data.feedback


IDS = ["1", "7", "007", "0", "4294967297", "Zoë", "#1", "a-b", "85123A", "O'Neil"]
ids = st.sampled_from(IDS)
logs = st.lists(st.tuples(ids, ids, st.integers(3, 10).map(lambda n: n / 2), st.integers(10**9, 10**9 + 5)), min_size=2)
HEADERS = [
    None,
    ["userId", "movieId", "rating", "timestamp"],
    ["Customer ID", "StockCode", "Stars", "InvoiceDate"],
    ["REVIEWER_ID", "asin", "overall", "unixReviewTime"],
]
TIMES = [str, lambda time: f"{time}000", lambda time: datetime.fromtimestamp(time, UTC).isoformat()]


@settings(max_examples=80)
@given(logs, st.data())
def test_a_log_in_any_text_form_is_one_dataset(log, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    separator, header, time = pick(",", ";", "\t", "|", "::", " "), pick(*HEADERS), pick(*TIMES)
    quote = pick("", '"') if separator != "::" else ""
    point = pick(".", ",") if separator in (";", "\t") else "."
    gap = pick("", " ")
    lines = [[user, item, f"{stars:g}".replace(".", point), time(at)] for user, item, stars, at in log]
    if header:
        order = data.draw(st.permutations(range(4)))
        header = [name.replace(" ", "_") for name in header] if separator == " " else header
        lines = [[line[at] for at in order] for line in [header, *lines]]
    lines = [(separator + gap).join(quote + cell + quote for cell in line) for line in lines]
    lines.insert(data.draw(st.integers(0, len(lines))), "")
    lines[:0] = pick([], ["Export", ""]) if header else []
    content = (pick("\n", "\r\n", "\r").join(lines) + pick("", "\n")).encode(
        pick("utf-8", "utf-8-sig", "utf-16", "cp1252")
    )
    content = pick(bytes, gzip.compress, lambda raw: zipped({"export.txt": raw}))(content)

    frame = pl.DataFrame(log, ["user", "item", "rating", "timestamp"], orient="row")
    assert contents(matinee.read(content)) == contents(matinee.read(frame))


@settings(max_examples=4)
@given(logs)
def test_a_log_in_any_typed_form_is_one_dataset(log):
    frame = pl.DataFrame(log, ["user", "item", "rating", "timestamp"], orient="row")
    dated = frame.with_columns(pl.from_epoch("timestamp"))
    forms = [written(frame, f"write_{form}") for form in ("parquet", "ndjson", "json", "ipc", "csv")]
    forms += [dated.to_pandas(), dated.lazy(), frame.to_arrow(), frame.to_dicts(), log]
    forms += [[frame[:1], written(frame[1:], "write_csv")], frame.cast({"user": pl.Categorical})]
    expected = contents(matinee.read(frame))
    for form in forms:
        assert contents(matinee.read(form)) == expected
    latest = {(user, item): stars for user, item, stars, _ in sorted(log, key=lambda row: row[3])}
    assert {(row[0], row[1]): row[2] for row in matinee.read(frame).to_frame().rows()} == latest


def test_a_log_in_a_spreadsheet_is_the_same_dataset():
    """Each spreadsheet costs a process, so one holds every awkward id."""
    log = [(user, item, 1.5 + at % 8 / 2, 10**9 + at % 6) for at, (user, item) in enumerate(product(IDS, IDS))]
    frame = pl.DataFrame(log, ["user", "item", "rating", "timestamp"], orient="row")
    sheet = written(frame.with_columns(pl.from_epoch("timestamp")), "write_excel")
    assert contents(matinee.read(sheet)) == contents(matinee.read(frame))


@pytest.mark.parametrize(
    "content",
    [
        "Ratings, by user\n\n" + CLEAN,
        "Created,2024-01-31,\nBy,Ann,\n,,\n" + CLEAN,
        "sep=,\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN + "  \n,,\n",
        CLEAN + "Total,,11.5\n",
        CLEAN + CLEAN,
        " user , item , rating \n ann , x , 4.5 \nann,y,2\nbob,x,5\n",
        ",user,item,rating\n0,ann,x,4.5\n1,ann,y,2\n2,bob,x,5\n",
        'user,item,rating,note\nann,x,4.5,a 12" single\nann,y,2,"two\nlines"\nbob,x,5,\n',
        'user\titem\trating\tnote\nann\tx\t4.5\t"Great" stuff\nann\ty\t2\t"so\nbob\tx\t5\t\n',
        "user   item rating\n  ann  x   4.5\n  ann  y   2  \n  bob  x   5\n",
        "user_id:token\titem_id:token\trating:float\nann\tx\t4.5\nann\ty\t2\nbob\tx\t5\n",
        'user,item,rating\nann,x,"4,5"\nann,y,2\nbob,x,5\n',
    ],
)
def test_untidy_files(rows, content):
    assert rows(content) == ROWS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,007\na,7\n", [("a", "007"), ("a", "7")]),
        ("1,x\n4294967297,x\n", [("1", "x"), ("4294967297", "x")]),
        ("17850.0,x\n17850,y\n", [("17850", "x"), ("17850", "y")]),
        ("1e+05,x\n100000,y\n", [("100000", "x"), ("100000", "y")]),
        ("a,1.0\na,1.1\n", [("a", "1.0"), ("a", "1.1")]),
        ('a,"1,184"\na,7\n', [("a", "1184"), ("a", "7")]),
        ("1,x\nNULL,x\nnull,y\n2,\\N\n", [("1", "x")]),
        ("nan,x\nann,NA\n", [("ann", "NA"), ("nan", "x")]),
        ("a::1,x,1\nb::2,y,1\n", [("a::1", "x"), ("b::2", "y")]),
        ("user,item\nshop::1,shop::x\nshop::2,shop::y\n", [("shop::1", "shop::x"), ("shop::2", "shop::y")]),
        ("alice,like\nbob,book\n", [("alice", "like"), ("bob", "book")]),
    ],
)
def test_ids(rows, content, expected):
    assert rows(content) == expected


def test_what_differs_only_late_in_a_file_is_still_read(rows):
    start = "user,item,rating\n" + "".join(f"{user},7,4\n" for user in range(300))
    assert [row for row in rows(start + "0,007,4.5\n0,+7,3\n") if row[0] == "0"] == [
        ("0", "+7", 3), ("0", "007", 4.5), ("0", "7", 4)
    ]  # fmt: skip
    assert rows(start.encode() + b"\xe9,7,4\n")[-1] == ("é", "7", 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "log.csv is empty"),
        ("user,item,rating\n\n", "log.csv has no rows"),
        ("words\n", "has one column"),
        (CLEAN + "cid,x,nan\n", 'line 5: rating "nan" is not a number'),
        (CLEAN + "cid,x,inf\n", 'line 5: rating "inf" is not a number'),
        ("Title\n\n" + CLEAN + "\ncid,x,N/A?\n", r'line 8: rating "N/A\?" is not a number'),
        ('user,item,rating,note\na,x,4,"two\nlines"\nb,x,bad,\n', 'line 4: rating "bad"'),
        ("a,x,4\nb,x,4\nc,x,oops\n", 'line 3: rating "oops"'),
        (CLEAN + "cid,x,4,5\n", "line 5 has 4 fields where the table has 3"),
        ("user,item,rating,note\n" + "a,x,4,\n" * 300 + "a,y,4,so,so\n", "line 302 has 5 fields"),
        (CLEAN + 'cid,"x,4\ndee,x,4\n', "line 5 has a stray quotation mark"),
        (CLEAN + "cid,x", "line 5 is cut short"),
        ("uid2,movie\n1,2\n", "no user column among uid2, movie; name it with --user-column"),
        ("who,what,stars\n1,2,3\n", "no user column"),
        ("user,movieId,trackId\n1,2,3\n", "movieId, trackId could each be the item column"),
        ("user,item,note\na,x,1\nb,x,5\n", '"note" may hold ratings; name it with --rating-column'),
        ("user,Heat,Alien\n1,5,\n", "--pivot"),
        ("1,2,3,4,5,6\n1,2,3,4,5,6\n", "6 columns and no header"),
        ("user,item\n1.23457E+11,x\n", 'line 2: user "1.23457E\\+11" was rounded'),
        ("user,item\n,x\n", "no row with both a user and an item"),
        ('{"user": 1, "item": 2}\n{"user": 1, "it', "line 2 is not valid JSON"),
        ('{"user": [1], "item": 2}\n', "holds lists or objects"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot unpack"),
        (zipped({"a.csv": CLEAN})[:-30], "cannot unpack"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds a.csv, b.csv; name the files"),
        (written(pl.DataFrame({"user": [1]}), "write_parquet")[:-9], "cannot read"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not a table"),
        (b"SQLite format 3\0" + bytes(200), "event store"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_one_line_with_its_place(read, content, message):
    with pytest.raises(MatineeError, match=message) as caught:
        read(content)
    assert "log.csv" in str(caught.value)
    assert "\n" not in str(caught.value)


@settings(max_examples=60)
@given(
    st.sampled_from(["", "user,item,rating,time\n", "user;item;event\n", "id,title,year,tags\n", "name,rating\n"]),
    st.lists(st.sampled_from([*',,,;\t"\n\n\n |.-*[]{}0159é\0', "::", "nan", "up", "view", "1/2/2020", "1e9", "^a$"])),
)
@pytest.mark.filterwarnings("ignore::matinee.MatineeWarning")
def test_any_text_is_read_or_refused(header, pieces):
    content = (header + "".join(pieces)).encode()
    for reader in (
        matinee.read,
        lambda source: matinee.read(source, pivot=True),
        lambda source: matinee.read([("a", "1")], source),
        lambda source: read_history(source, Feedback()),
        read_pairs,
    ):
        try:
            result = reader(content)
        except MatineeError as error:
            result = error
        assert "\n" not in str(result) or isinstance(result, pl.DataFrame)


def test_missing_and_oddly_named_files(tmp_path, write):
    with pytest.raises(MatineeError, match=r"cannot read .*absent.csv: No such file"):
        matinee.read(tmp_path / "absent.csv")
    with pytest.raises(MatineeError, match="holds no data file"):
        matinee.read(tmp_path)
    frame = pl.read_csv(CLEAN.encode())
    for path in (write(CLEAN, "a[1].CSV"), write(written(frame, "write_parquet"), "a[1]*.parquet")):
        assert len(matinee.read(path).to_frame()) == 3


def test_columns_by_option(rows):
    assert rows("who,*,^a$\nann,x,4\n", user_column="WHO", item_column=2, rating_column="^a$") == [("ann", "x", 4)]
    assert rows("x,ann,4\n", user_column=2, item_column="1") == [("ann", "x", 4)]
    with pytest.raises(MatineeError, match='no column "stars"; give --rating-column one of user, item, rating'):
        rows(CLEAN, rating_column="stars")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert describe(matinee.read("-"))[0].startswith("Read standard input: user = user")


def test_a_movielens_zip_brings_its_catalog():
    files = {"ml/ratings.csv": CLEAN, "ml/movies.csv": "movieId,title\nx,Heat (1995)\n", "ml/README.txt": "Hello"}
    data = matinee.read(zipped(files | {"__MACOSX/ml/._ratings.csv": "", "ml/genome-tags.csv": "tagId,tag\n1,a\n"}))
    assert data.items.table.sort("id").rows() == [("x", "Heat (1995)", 1995), ("y", None, None)]


def test_a_folder_of_parts_with_a_column_in_their_paths(tmp_path):
    frame = pl.DataFrame({"user": ["a", "b"], "item": ["x", "x"], "event": ["view", "skip"]})
    for event, part in frame.partition_by("event", as_dict=True, include_key=False).items():
        part.write_parquet(tmp_path / f"event={event[0]}" / "part-0.parquet", mkdir=True)
    (tmp_path / "_SUCCESS").touch()
    assert contents(matinee.read(tmp_path)) == contents(matinee.read(frame))


def test_a_workbook_gives_its_longest_sheet():
    import xlsxwriter

    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        book.add_worksheet("Notes").write(0, 0, "From the shop")
        pl.read_csv(CLEAN.encode()).write_excel(book, "Data", position="B3")
    with pytest.warns(MatineeWarning, match='"Data"; not Notes'):
        assert sorted(matinee.read(content.getvalue()).to_frame().drop("strength").rows()) == ROWS


def test_limits(read, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_LINE", 1 << 20)
    monkeypatch.setattr(archives, "ALWAYS_UNPACKED", 1 << 20)
    with pytest.raises(MatineeError, match="line 5 is longer than 1 MiB"):
        read(CLEAN + "x" * (1 << 20) + ",y,1\n")
    for packed in (gzip.compress(b"1,1\n" * (1 << 20)), zipped({"a.csv": b"1,1\n" * (1 << 20)})):
        with pytest.raises(MatineeError, match="would unpack to more than"):
            read(packed)


@pytest.mark.parametrize("blank", ["", "0", "NaN"])
def test_a_pivot_table(read, blank):
    data = read(f",Heat (1995),Alien\n1,5,{blank}\n2,2,3.5\n", pivot=True)
    expected = [("1", "Heat (1995)", 5), ("2", "Alien", 3.5), ("2", "Heat (1995)", 2)]
    assert sorted(data.to_frame().drop("strength").rows()) == expected
    assert sorted(data.items.titles) == ["Alien", "Heat (1995)"]
    with pytest.raises(MatineeError, match='line 3, column "Alien": rating "oops"'):
        read(",Heat,Alien\n1,5,\n2,2,oops\n", pivot=True)


def test_pandas_frames():
    frame = pd.DataFrame({"user": [1, "1", None], "item": [17850.0, 2.0, 2.0], "rating": [4, 5, 3]})
    data = matinee.read(frame)
    assert sorted(data.to_frame().drop("strength").rows()) == [("1", "17850", 4), ("1", "2", 5)]
    assert data.origin["skipped"] == {"no_user": 1}
    pivot = frame[:2].astype({"user": int}).pivot(index="user", columns="item", values="rating")
    assert contents(matinee.read(pivot, pivot=True)) == contents(data)
    with pytest.raises(MatineeError, match='row 2: rating "nan" is not a number'):
        matinee.read(frame.assign(rating=[4, np.nan, 3]))
    with pytest.raises(MatineeError, match="lost digits"):
        matinee.read(frame.assign(item=[2.0**60, 1, 1]))


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, sp.coo_array])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
def test_a_matrix_in_any_form(form, dtype):
    data = matinee.read(form(np.array([[5, 0, 0], [3, 4, 0]], dtype)))
    assert sorted(data.to_frame().drop("strength").rows()) == [("0", "0", 5), ("1", "0", 3), ("1", "1", 4)]
    assert data.items.ids.to_list() == ["0", "1", "2"]


def test_the_last_cell_of_a_huge_matrix():
    data = matinee.read(sp.coo_array(([4.0], ([49_999], [49_999])), (50_000, 50_000)))
    assert data.to_frame().row(0)[:3] == ("49999", "49999", 4)


def test_pairs_keep_their_order_and_repeats(write):
    pairs = read_pairs(write("movieId,userId,rating,date\n7,b,oops,1970-01-02\n\n007,a,,1970-01-01\n7,b,,\n"))
    assert pairs["rating"].to_list() == ["oops", None, None]
    assert pairs["user", "item", "timestamp"].rows() == [("b", "7", 86_400), ("a", "007", 0), ("b", "7", 86_400)]
    assert read_pairs(write("1\t2\t3\t881250949\n")).rows() == [("1", "2", 881250949)]
    assert read_pairs([(1, 2.0), ("1", 3)]).rows() == [("1", "2"), ("1", "3")]
    assert read_pairs(pl.DataFrame(schema={"user": pl.Int64, "item": pl.String})).shape == (0, 2)
    with pytest.raises(MatineeError, match="line 4 lacks a user or an item"):
        read_pairs(write("user,item\na,x\n\n,y\n"))


def test_json_ids_may_be_numbers_or_text(rows):
    lines = [{"user": 1, "item": "x"}, {"user": "1", "item": "y", "more": {"a": [1]}}, {"user": 2**63 + 1, "item": 7}]
    assert rows("\n".join(map(json.dumps, lines))) == [("1", "x"), ("1", "y"), (str(2**63 + 1), "7")]


@pytest.mark.parametrize("last", [{"rating": 4.5}, {"rating": None, "time": 7}, {"time": 7}])
def test_a_field_or_a_type_may_first_turn_up_late_in_json(rows, last):
    lines = [{"user": 1, "item": item, "rating": 4} for item in range(300)] + [{"user": 2, "item": 0} | last]
    assert rows("\n".join(map(json.dumps, lines)))[-1] == ("2", "0", *({"rating": None} | last).values())


def test_comments_above_json_lines_are_passed_over(read):
    lines = '# Exported "today"\n{"user": 1, "item": "x"}\n'
    data = read(lines)
    assert data.to_frame()["user", "item"].rows() == [("1", "x")]
    assert "passed over 1 line" in describe(data)[0]
    with pytest.raises(MatineeError, match="line 3 is not valid JSON"):
        read(lines + "{oops\n")


def test_a_model_or_report_beside_the_data_is_not_read(write):
    folder = write(CLEAN, "ratings.csv").parent
    for name in ("movies.matinee", "ratings.html"):
        (folder / name).write_bytes(bytes(9))
    assert len(matinee.read(folder).to_frame()) == len(ROWS)


def test_pandas_columns_of_any_type_can_stand_beside_the_log_and_a_series_is_a_log():
    frame = pd.DataFrame({"user": [1, 1, 2], "item": [5, 5, 6], "date": pd.to_datetime([1, 2, 9e9], unit="s")})
    odd = {"age": frame.date - frame.date.min(), "month": frame.date.dt.to_period("M"), "band": pd.cut(frame.item, 2)}
    assert matinee.read(frame.assign(**odd)).to_frame().equals(matinee.read(frame).to_frame())
    watched = matinee.read(frame.assign(watch_time=pd.to_timedelta([60, 30, 5], unit="s"))).to_frame()
    assert sorted(watched["strength"] >= 1) == [False, True]
    counts = matinee.read(frame.groupby(["user", "item"]).size().rename("count")).to_frame()
    assert counts.select("user", "item", "amount").sort("user").rows() == [("1", "5", 2), ("2", "6", 1)]


@pytest.mark.parametrize(
    "rows",
    [
        "1,1,4\n1,2,3\n",
        "1,1,4\n007,2,3\n7,2,3",
        '1, "a,b",4\n1,2,3\n',
        "1,Zoë,4\n1,2,3\n",
        "1,1,4\r\n1,2,3\r\n",
        "1,1,4\n1,2,3,9\n",
        "1,1,4\n1,2,x\n2,2,3\n",
        "1,1,4\n1",
    ],
)
@pytest.mark.parametrize("separator", [",", "::"])
def test_a_mapped_file_reads_as_one_in_memory(rows, separator, tmp_path, monkeypatch):
    def outcome():
        try:
            return contents(matinee.read(path))
        except matinee.MatineeError as error:
            return str(error)

    (path := tmp_path / "log.csv").write_bytes(("user,item,rating\n" + rows).replace(",", separator).encode())
    expected = outcome()
    monkeypatch.setattr(texts, "LARGE", 1)
    monkeypatch.setattr(texts, "BLOCK", 16)
    assert (texts.mapped(path) is not None) == (rows.isascii() and "\r" not in rows)
    assert outcome() == expected


def test_a_mapped_file_that_is_replaced_meanwhile_is_read_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(texts, "LARGE", 1)
    (path := tmp_path / "log.csv").write_text("user,item\na,x\n")
    table = open_file(File.at(path), Options(), [], is_log=True)
    (newer := tmp_path / "newer.csv").write_text("item,user\ny,b\n")
    newer.replace(path)
    assert table.load_all().rows() == table.load_all().rows() == [("a", "x")]
