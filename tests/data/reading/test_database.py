import traceback

import psycopg
import pytest
from databases import postgres  # noqa: F401

import matinee
from matinee import MatineeError


def test_a_log_by_query(postgres):  # noqa: F811
    url = postgres.url()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE orders (who text, sku text, quantity int, placed timestamptz)")
        connection.execute("INSERT INTO orders VALUES ('José', '007', 2, '1970-01-02 01:00+01'), (NULL, '7', 1, now())")
    data = matinee.read(url, query="SELECT who AS user, * FROM orders WHERE sku LIKE '%7' -- all")
    assert data.to_frame().drop("strength").rows() == [("José", "007", 2, 86_400)]
    with pytest.raises(MatineeError, match="read-only"):
        matinee.read(url, query="DELETE FROM orders RETURNING *")
    with pytest.raises(MatineeError, match='"nothing" does not exist; check the address and --query'):
        matinee.read(url, query="SELECT * FROM nothing;")


def test_a_password_is_never_shown(tmp_path):
    secret = "hunter" + "2"
    url = f"postgresql://ann:{secret}@/shop?host={tmp_path}"  # A folder where no server listens.
    for arguments in ({"ratings": url, "query": "SELECT 1"}, {"ratings": [("a", "x")], "items": url}):
        with pytest.raises(MatineeError) as caught:
            matinee.read(**arguments)
        assert secret not in "".join(traceback.format_exception(caught.value))
    with pytest.raises(MatineeError, match="--query needs a database"):
        matinee.read([("a", "x")], query="SELECT 1")
