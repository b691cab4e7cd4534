"""pandas through the example's SQLAlchemy dialect, and arrow-odbc. Any warning fails a test."""

import csv
from datetime import date, datetime
from decimal import Decimal

import keyway_sqlalchemy  # noqa: F401
import pandas
import pyarrow
import pytest
import sqlalchemy
from arrow_odbc import TextEncoding, connect
from node import PASSWORD, REPOSITORY


@pytest.fixture
def engine(node):
    host, port = node.address.split(":")
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("keyway", "admin", PASSWORD, host, int(port), "sample"))
    yield engine
    engine.dispose()


def test_pandas_reads_a_query_and_a_table(engine):
    frame = pandas.read_sql("SELECT label, amount FROM kinds WHERE id = ?", engine, params=(1,))
    assert frame.values.tolist() == [["Golestān", 60.0]]
    table = pandas.read_sql_table("kinds", engine, index_col="id").sort_index()
    assert table.loc[1, "at"] == datetime(2024, 3, 10, 2, 30, 0, 1)
    assert table.loc[3].isna().all()
    assert sum(map(len, pandas.read_sql("SELECT * FROM world.city", engine, chunksize=1000))) == 6204


def test_sqlalchemy_reflects_and_builds_queries(engine):
    inspector = sqlalchemy.inspect(engine)
    assert (inspector.get_table_names(), inspector.get_view_names()) == (["kinds"], ["shouted"])
    assert "world" in inspector.get_schema_names() and not inspector.has_table("kind_")
    kinds = sqlalchemy.Table("kinds", sqlalchemy.MetaData(), autoload_with=engine)
    query = sqlalchemy.select(kinds.c.amount, kinds.c.bytes).where(kinds.c.day > date(1500, 1, 1)).order_by(kinds.c.id)
    with engine.connect() as connection:
        assert connection.execute(query.offset(1)).all() == [(Decimal("-0.05"), b"\x10")]
        assert connection.execute(query.limit(1)).all() == [(Decimal("60.00"), b"\x00\xff")]


def test_sqlalchemy_connects_by_dsn(node):
    engine = sqlalchemy.create_engine("keyway://?dsn=world")
    assert "city" in sqlalchemy.inspect(engine).get_table_names()
    engine.dispose()


@pytest.mark.parametrize("encoding", [TextEncoding.UTF8, TextEncoding.UTF16])
def test_arrow_odbc_reads_whole_values_with_no_limits_set(node, encoding):
    def read(sql, **options):
        reader = connect("DSN=sample").read_arrow_batches(sql, payload_text_encoding=encoding, **options)
        return pyarrow.Table.from_batches(reader, reader.schema)

    with open(REPOSITORY / "examples/world/city.csv") as file:
        names = sorted(row["name"] for row in csv.DictReader(file))
    assert sorted(read("SELECT name FROM world.city", batch_size=777)["name"].to_pylist()) == names
    kinds = read("SELECT * FROM kinds WHERE id > ? ORDER BY id", parameters=["1"])
    second, third = (list(row.values()) for row in kinds.to_pylist())
    last_second = datetime(1969, 12, 31, 23, 59, 59)
    assert second == [2, "b", "😀" * 9, Decimal("-0.05"), date(2024, 2, 29), last_second, False, -1e300, b"\x10"]
    assert third == [3] + [None] * 8
