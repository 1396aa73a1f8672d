"""Logs in the shapes that shops, analytics tools and players export."""

import numpy as np
import polars as pl
import pytest

import matinee
from matinee import MatineeError, MatineeWarning
from matinee.data.feedback import Event
from matinee.data.reading import describe, names


def strengths(data):
    return {(user, item): round(value, 2) for user, item, value in data.to_frame()["user", "item", "strength"].rows()}


def columns(data):
    return data.origin["sources"][0]["columns"]


def baskets(data):
    log = data.log
    frame = pl.DataFrame({"user": log.user, "basket": log.baskets, "item": data.items.ids.gather(log.item)})
    return sorted(frame.group_by("user", "basket").agg(pl.col("item").sort())["item"].to_list())


@pytest.mark.parametrize(
    ("name", "cell"), [("placed", "1970-01-02"), ("checkout_ts", "1700000000"), ("boughtOn", "2 Jan 1970")]
)
def test_the_only_column_of_times_is_taken(read, name, cell):
    data = read(f"user,item,release_date,order_id,{name}\na,x,1999-01-01,1700000001,{cell}\n")
    assert (columns(data)["time"], data.histories.times[0]) == (name, int(cell) if cell.isdigit() else 86_400)


def test_of_two_columns_of_times_one_is_asked_for(read):
    content = "user,item,packed,shipped\na,x,2020-01-01,2020-01-02\n"
    with pytest.raises(MatineeError, match="packed, shipped could each be the time column; name one"):
        read(content)
    assert read(content, time_column="none").histories.times is None


def test_dates_go_before_a_column_that_is_only_called_time(read):
    assert columns(read("user,item,time,day,seen_on\na,x,95,Mon,2020-01-01\n"))["time"] == "seen_on"


def test_watch_time_is_known_by_the_words_of_its_name():
    times = ["watch_time_in_seconds", "total_minutes_watched", "engagement_time_msec", "Time on page", "play_time_s"]
    assert names.matching([*times, "review_time", "times_watched", "play_start_time"], names.WATCHED) == times
    shares = ["% Watched", "percentage_of_video_watched", "completion_pct"]
    assert names.matching([*shares, "discount_percent"], names.SHARES) == shares


def test_watch_time_is_judged_against_what_others_watched(read):
    rows = [f"u{at},film,{5000 + at}\nu{at},clip,{200 + at}\n" for at in range(9)]
    data = read("user,item,seconds_watched\n" + "".join(rows) + "a,film,190\na,clip,190\nb,new,5\nb,film,0\n")
    found = strengths(data)
    assert [found[pair] for pair in [("a", "film"), ("b", "new"), ("b", "film"), ("u4", "film")]] == [-1, -1, -1, 1]
    assert found["a", "clip"] > 0
    assert "as watch time" in describe(data)[1]
    film = data.items.position("film")
    for seconds, expected in ((5, -1), (4900, 1)):
        assert data.history(None, [data.feedback.entry(film, Event("film", seconds))]).strength.tolist() == [expected]


def test_watch_time_is_judged_against_the_items_length_in_any_unit(read, write):
    log = "user,item,watch_time\na,x,600\nb,x,500\na,y,600\nb,y,0:04:00\nb,y,240\n"
    expected = {("a", "x"): -1, ("b", "x"): -1, ("a", "y"): 1, ("b", "y"): 1}
    assert strengths(read(log, write("id,runtime\nx,100\ny,10\n"))) == expected
    inline = log.replace("time", "time,duration_ms").replace("0\n", "0,600000\n")
    assert strengths(read(inline.replace("x,600,", "x,60,").replace("x,500,", "x,50,"))) == expected


@pytest.mark.parametrize(("name", "cells"), [("percent_watched", ["3%", "95%"]), ("watch_ratio", [0.03, 0.95])])
def test_a_share_watched(read, name, cells):
    for more, event in (("", ""), (",event", ",play")):
        data = read(f"user,item,{name}{more}\na,x,{cells[0]}{event}\nb,x,{cells[1]}{event}\n")
        assert strengths(data) == {("a", "x"): -1, ("b", "x"): 1}
    assert read(f"user,item,{name}\na,x,3\n", feedback="counts").to_frame()["amount"].item() == 3


@pytest.mark.parametrize("options", [{}, {"weight": ["rating=2"]}, {"rating_column": "EVENT_VALUE"}])
def test_a_value_belongs_to_its_event(read, options):
    content = "USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE\na,x,RATING,1\nb,x,RATING,10\nc,x,Purchase,59.9\nd,x,Click,\n"
    data = read(content + "e,x,Watch,2\nf,x,Watch,90\n", **options)
    assert list(dict(sorted(strengths(data).items())).values()) == [-2.5, 2, 1.9, 1.3, -1, 1]


def test_the_advice_on_an_unknown_event_keeps_its_values(read):
    content = "user,item,event,value\na,x,judged,1\nb,x,judged,5\nc,x,purchase,80\n"
    with pytest.raises(MatineeError, match='"judged" has values in "value"; pass --rating-column'):
        read(content)
    assert strengths(read(content, rating_column="value")) == {("a", "x"): -2, ("b", "x"): 2, ("c", "x"): 1.9}
    with pytest.raises(MatineeError, match='"points" may hold ratings'):
        read("user,item,event,points\na,x,rate,1\nb,x,rate,5\n")
    with pytest.raises(MatineeError, match="holds their ratings with --rating-column"):
        read("a,x,view,\na,y,view,\nb,y,view,\nb,x,rate,5\n")


@pytest.mark.parametrize("words", [("positive", "negative"), ("Loved it", "hated it")])
def test_an_opinion_is_not_passed_over(read, words):
    assert strengths(read("user,item,opinion\na,x,{}\nb,x,{}\n".format(*words))) == {("a", "x"): 1, ("b", "x"): -1}


def test_a_shopify_export(read):
    data = read(
        "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Cancelled at\n"
        "#1,a@x.org,paid,2026-03-01 10:00:00 +0100,1,Mug,M,\n#1,a@x.org,,2026-03-01 10:00:00 +0100,2,Cap,C,\n"
        "#2,b@x.org,refunded,2026-03-02 10:00:00 +0100,1,Mug,M,\n#2,b@x.org,,2026-03-02 10:00:00 +0100,1,Cap,C,\n"
        "#3,b@x.org,pending,2026-03-03 10:00:00 +0100,1,Tee,T,2026-03-04 10:00:00 +0100\n"
        "#4,a@x.org,partially_refunded,2026-03-04 10:00:00 +0100,1,Mug,M,\n"
    )
    assert baskets(data) == [["C", "M"], ["M"]]
    assert sorted(data.items.titles) == ["Cap", "Mug"]
    assert "skipped 3 rows of refunded, cancelled or void orders" in describe(data)[1]


def test_a_refund_on_a_row_of_its_own_undoes_the_purchase(rows):
    kept = [("a", "y", 1)]
    assert rows("user,item,qty,status\na,x,1,paid\na,y,1,paid\na,x,-1,Refunded\nb,x,1,void\n") == kept
    assert rows("user,item,qty,status,order\na,x,1,paid,7\na,y,1,paid,7\na,x,1,refunded,7\n") == kept
    assert rows("user,item,rating,status\na,y,2,refunded\n") == [("a", "y", 2)]


@pytest.mark.parametrize(
    ("name", "word", "is_void"),
    [
        ("item-status", "Cancelled", True),
        ("displayFinancialStatus", "Refunded - full", True),
        ("outcome", "refund_issued", True),
        ("shipment_status", "Shipped - Returned to Seller", True),
        ("was_refunded", "true", True),
        ("status", "refund requested", False),
        ("status", "refund_failed", False),
        ("subscription_status", "cancelled", False),
    ],
)
def test_other_words_for_a_void_order(rows, name, word, is_void):
    assert len(rows(f"user,item,{name}\na,x,no\na,y,no\na,z,{word}\n")) == 3 - is_void


def test_a_cancelled_show_is_no_cancelled_order(rows):
    assert rows("user,item,status\na,x,Canceled\na,y,Ended\n") == [("a", "x"), ("a", "y")]


def test_analytics_events_have_their_usual_weights(read):
    data = read(
        "event_timestamp,event_name,user_id,user_pseudo_id,item_id\n"
        "1780000000000000,view_item,,1.15,x\n1780000001000000,add_to_cart,,1.15,x\n"
        "1780000002000000,session_start,,1.25,(not set)\n1780000003000000,view_item_list,,1.25,x\n"
    )
    assert strengths(data) == {("1.15", "x"): 1.6, ("1.25", "x"): -0.1}
    assert sorted(np.array(data.feedback.names)[data.log.names]) == ["add_to_cart", "impression", "view_item"]


def test_an_id_is_never_a_rating(read):
    assert read("customer_id,article_id,sales_channel_id\na,x,1\nb,x,2\n").feedback.kind == "pairs"


def test_baskets_by_column_and_over_files(write):
    files = [write(f"user,item,InvoiceNo,trip\na,{item},7,1\na,z,{at},1\n") for at, item in enumerate("xy")]
    assert baskets(matinee.read(files)) == [["x", "y"], ["z"], ["z"]]
    assert baskets(matinee.read(files, basket_column="trip")) == [["x", "y", "z", "z"]]
    assert matinee.read(files, basket_column="none").log.baskets is None


def test_one_basket_or_one_user_a_line(read, rows):
    data = read("rye,jam,tea\ntea,jam,,\nrye\nfig,tea,rye,jam\n")
    assert baskets(data) == [["fig", "jam", "rye", "tea"], ["jam", "rye", "tea"], ["jam", "tea"], ["rye"]]
    lines = "".join(f"{user} {' '.join(map(str, range(10, 11 + user)))}\n" for user in range(6))
    assert rows(lines)[:3] == [("0", "10"), ("1", "10"), ("1", "11")]
    assert len(baskets(read("Item 1,Item 2,Item 3\nrye,jam,tea\ntea,jam,\nrye,,\n"))) == 3
    assert len(baskets(read("rye,jam,tea\ntea,fig,jam\njam,tea,rye\n"))) == 3
    with pytest.raises(MatineeError, match="several items in a cell"):
        read("user,item\na,rye|jam|tea\nb,tea|jam\nc,jam\n")


def test_lists_are_known_by_their_values(read, write):
    catalog = 'id,listed_in,genre,city\nx,"Comedy, Drama",Noir/War,"Paris, France"\ny,Drama,War,"Lyon, France"\n'
    items = read("user,item\na,x\n", write(catalog)).items
    assert items.table.row(0) == ("x", ["Comedy", "Drama"], ["Noir", "War"], "Paris, France")


def test_a_catalog_by_another_sites_ids_is_pointed_out(read, write):
    with pytest.warns(MatineeWarning, match="column tmdb_id .* add a file of both ids"):
        read("userId,movieId\n1,2\n", write("tmdb_id,title\n2,Ariel\n"))


@pytest.mark.parametrize("heading", ["1:", "1", "Film 1:", "1|2"])
def test_blocks_of_lines_are_refused_by_name(read, heading):
    with pytest.raises(MatineeError, match=r"line 1: .* heads a block"):
        read(f"{heading}\n70,5,2026-01-14\n62,3,2026-08-10\n{heading}\n70,1,2026-01-14\n")


def test_without_a_header_events_go_before_a_categorys_id(read):
    assert strengths(read("1,7,2520377,pv,1511544070\n1,8,2520771,buy,1511561733\n")) == {
        ("1", "7"): 1,
        ("1", "8"): 1.9,
    }


@pytest.mark.parametrize(
    ("content", "users", "items"),
    [
        ("user,p,q,r\na,-7.5,99,2\nb,99,99,9.5\nc,99,1,99\n", "abc", "pqr"),
        ("2,-7.5,99,2\n1,99,99,9.5\n1,99,1,99\n", "123", "234"),
        ("-7.5,99,2\n99,99,9.5\n99,1,99\n", "123", "123"),
        ("a,-7.5,,2\nb,,,9.5\nc,,1,\n", "abc", "234"),
    ],
)
def test_a_pivot_with_a_missing_mark_or_no_header(rows, content, users, items):
    cells = [(0, 0, -7.5), (0, 2, 2), (1, 2, 9.5), (2, 1, 1)]
    assert rows(content, pivot=True) == [(users[row], items[column], value) for row, column, value in cells]


def test_a_missing_mark_in_a_log_is_no_like(read):
    data = read("".join(f"u{at},x,{value}\n" for at, value in enumerate([-9, 99, 99, 99, 8])))
    assert (data.feedback.high, data.to_frame()["rating"].null_count()) == (10, 3)


def test_a_short_description_is_the_title(read):
    content = (
        "InvoiceNo,StockCode,Description,CustomerID,Label\n" + "1,7,TIN LANTERN,a,Tin\n" * 9 + "2,7,damaged,b,Tin\n"
    )
    assert read(content, feedback="pairs").items.titles.to_list() == ["TIN LANTERN"]
    assert read(content, feedback="pairs", title_column="label").items.titles.to_list() == ["Tin"]
    with pytest.raises(MatineeError, match='no column "name"; give --title-column'):
        read(content, title_column="name")


def test_encodings(read):
    content = "user,title\na,Amélie\n"
    with pytest.warns(
        MatineeWarning, match="line 3 is not UTF-8, so the file is read as Windows-1252.*--encoding utf-8"
    ):
        read(mixed := content.encode() + b"b,Caf\xe9\n")
    with pytest.warns(MatineeWarning, match="line 3 is the first with a byte that is not utf-8"):
        assert "Amélie" in read(mixed, encoding="utf-8").items.ids
    russian = content.replace("Amélie", "Сталкер")
    with pytest.warns(MatineeWarning, match="line 2 is not UTF-8"):
        read(russian.encode("cp1251"))
    for encoding in ("cp1251", "utf-8"):
        assert read(russian.encode(encoding), encoding="windows-1251").items.ids.to_list() == ["Сталкер"]
    assert "Amélie" in read(content + "b,x\0y\n").items.ids
    with pytest.raises(MatineeError, match="--encoding takes"):
        read(content, encoding="klingon")
