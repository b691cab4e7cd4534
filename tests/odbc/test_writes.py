"""pyodbc creates a table and writes to it."""

import datetime
import uuid
from contextlib import closing
from decimal import Decimal

import pyodbc
import pytest

# Each column, and a value for it.
KINDS = {
    "yes BOOLEAN": True,
    "half REAL": 0.5,
    "small SMALLINT": -32768,
    "big BIGINT": -(2**63),
    "ratio DOUBLE PRECISION": 0.30000000000000004,
    "amount DECIMAL(28,4)": Decimal("-123456789012345678901234.5678"),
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
def shop(node, monkeypatch):
    monkeypatch.setattr(pyodbc, "native_uuid", True)
    with closing(node.connect()) as connection:
        connection.execute("CREATE SCHEMA shop")
    with closing(node.connect("shop")) as connection:
        connection.execute(f"CREATE TABLE ware ({COLUMNS})")
        yield connection
        connection.rollback()
        connection.execute("DROP SCHEMA shop CASCADE")


@pytest.mark.parametrize("fast", [False, True])
def test_every_type_is_read_back_exactly(shop, fast):
    rows = [(1, *KINDS.values()), (2, *[None] * len(KINDS)), (3, *KINDS.values())]
    cursor = shop.cursor()
    cursor.fast_executemany = fast
    cursor.executemany(f"INSERT INTO ware VALUES (?{', ?' * len(KINDS)})", rows)
    shop.commit()
    assert [tuple(row) for row in cursor.execute("SELECT * FROM ware ORDER BY id")] == rows


def test_an_array_is_whole_or_nothing_and_a_rollback_undoes_it(shop):
    cursor = shop.cursor()
    cursor.fast_executemany = True
    cursor.executemany("INSERT INTO ware (id) VALUES (?)", [(1,), (2,)])
    assert cursor.execute("UPDATE ware SET yes = ?", True).rowcount == 2
    shop.rollback()
    shop.autocommit = True
    with pytest.raises(pyodbc.IntegrityError, match="23505"):
        cursor.executemany("INSERT INTO ware (id) VALUES (?)", [(1,), (2,), (1,)])
    assert cursor.execute("SELECT count(*) FROM ware").fetchval() == 0


def test_a_read_only_connection_refuses_writes(node, shop):
    assert not shop.getinfo(pyodbc.SQL_DATA_SOURCE_READ_ONLY)
    with closing(node.connect("shop", readonly=True)) as connection, pytest.raises(pyodbc.Error, match="25006"):
        connection.execute("DELETE FROM ware")
