"""pyodbc writes to live tables."""

import datetime
import sqlite3
import uuid
from contextlib import closing
from decimal import Decimal

import pyodbc
import pytest

# Each column, and a value for it.
KINDS = {
    "yes BOOLEAN": True,
    "small SMALLINT": -32768,
    "big BIGINT": -(2**63),
    "ratio DOUBLE PRECISION": 0.30000000000000004,
    "amount DECIMAL(15,4)": Decimal("-12345678901.2345"),
    "label VARCHAR(20)": "Golestān 😀 '\\",
    "story VARCHAR": "long " * 5000,
    "bytes BYTEA": b"\x00\xff\\",
    "day DATE": datetime.date(1582, 10, 5),
    "opens TIME": datetime.time(23, 59, 59),
    "at TIMESTAMP": datetime.datetime(1969, 12, 31, 23, 59, 59, 1),
    "tag UUID": uuid.UUID("550e8400-e29b-41d4-a716-446655440000"),
}
COLUMNS = ", ".join(["id INT PRIMARY KEY", *KINDS])


@pytest.fixture
def shop(node, tmp_path, monkeypatch):
    monkeypatch.setattr(pyodbc, "native_uuid", True)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute(f"CREATE TABLE kinds ({COLUMNS.replace('BYTEA', 'BLOB')})")
    node.deploy_text(f"""
        name = "shop"
        connections.file.url = "sqlite:{tmp_path}/shop.db"
        tables.kinds.sources = [{{ connection = "file", table = "kinds" }}]
    """)
    with closing(node.connect("shop")) as connection:
        yield connection


@pytest.mark.parametrize("fast", [False, True])
def test_every_type_is_read_back_exactly(shop, fast):
    rows = [(1, *KINDS.values()), (2, *[None] * len(KINDS)), (3, *KINDS.values())]
    cursor = shop.cursor()
    cursor.fast_executemany = fast
    cursor.executemany(f"INSERT INTO kinds VALUES (?{', ?' * len(KINDS)})", rows)
    shop.commit()
    assert [tuple(row) for row in cursor.execute("SELECT * FROM kinds ORDER BY id")] == rows


def test_an_array_is_whole_or_nothing_and_a_rollback_undoes_it(shop):
    cursor = shop.cursor()
    cursor.fast_executemany = True
    cursor.executemany("INSERT INTO kinds (id) VALUES (?)", [(1,), (2,)])
    assert cursor.execute("UPDATE kinds SET yes = ?", True).rowcount == 2
    shop.rollback()
    shop.autocommit = True
    with pytest.raises(pyodbc.IntegrityError, match="23505"):
        cursor.executemany("INSERT INTO kinds (id) VALUES (?)", [(1,), (2,), (1,)])
    assert cursor.execute("SELECT count(*) FROM kinds").fetchval() == 0


def test_a_read_only_connection_refuses_writes(node, shop):
    assert not shop.getinfo(pyodbc.SQL_DATA_SOURCE_READ_ONLY)
    with closing(node.connect("shop", readonly=True)) as connection, pytest.raises(pyodbc.Error, match="25006"):
        connection.execute("DELETE FROM kinds")
