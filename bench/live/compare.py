"""Times full fetches into Arrow and TPC-H queries over live tables, and measures the node's memory."""

import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import connectorx
import pyarrow
import pyarrow.compute
from figures import medians, rounded
from systems import KEYWAY, POSTGRES, WORK, psql, serving

SHARDS = [f"{POSTGRES}/shard{number}" for number in range(4)]
ORDERS = "SELECT * FROM orders"


def fetches() -> None:
    def read(url: str, column: str | None = None, parts: int | None = None) -> pyarrow.Table:
        return connectorx.read_sql(url, ORDERS, return_type="arrow", partition_on=column, partition_num=parts)

    def shards(threads: int) -> pyarrow.Table:
        with ThreadPoolExecutor(threads) as pool:
            return pyarrow.concat_tables(pool.map(read, SHARDS))

    def split(parts: int) -> pyarrow.Table:
        return read(f"{POSTGRES}/whole", "o_orderkey", parts)

    def digest(table: pyarrow.Table) -> object:
        return table.shape, pyarrow.compute.sum(table["o_orderkey"]).as_py()

    print("| Fetch all of `orders` into Arrow | Keyway | connector-x | × connector-x | Goal | Met |")
    print("| --- | ---: | ---: | ---: | --- | --- |")
    for title, table, peer in [("Four shards", "orders", shards), ("One table, split", "whole_orders", split)]:
        works = [partial(lambda sql: KEYWAY.query("live", sql).read_all(), f"SELECT * FROM {table}")]
        own, *others = medians(works + [partial(peer, n) for n in (1, 2, 4)], digest)
        met = "yes" if own <= min(others) else "**no**"
        print(f"| {title} | {own:,.0f} ms | {min(others):,.0f} ms | {min(others) / own:.2f} | 1× | {met} |")


def tpch() -> None:
    def whole(sql: str) -> list[list[str]]:
        return [line.split("|") for line in psql(sql, "whole").splitlines()]

    def split(sql: str) -> list[tuple[object, ...]]:
        return KEYWAY.rows("live", re.sub(r"\b(customer|orders|lineitem)\b", r"split_\1", sql))

    print("\n| TPC-H | Keyway over PostgreSQL and MariaDB | One PostgreSQL | × PostgreSQL |")
    print("| --- | ---: | ---: | ---: |")
    for number in (1, 3, 6, 12):
        sql = (WORK / f"query{number}.sql").read_text()
        own, peer = medians([lambda sql=sql: split(sql), lambda sql=sql: whole(sql)], rounded)
        print(f"| Query {number} | {own:,.0f} ms | {peer:,.0f} ms | {peer / own:.2f} |")


def peak_memory(rows: int) -> int:
    """In MB, of a new node that streams so many rows of PostgreSQL's."""
    with tempfile.TemporaryDirectory() as folder:
        query = f"SELECT a.* FROM orders a, generate_series(1, 7) LIMIT {rows}"
        file = Path(folder, "live.toml")
        file.write_text(
            f"name = 'live'\n[connections.pg]\nurl = '{POSTGRES}/whole'\n"
            f"[tables.t]\nsources = [{{ connection = 'pg', query = '{query}' }}]"
        )
        with serving(f"{folder}/data") as node:
            node.deploy(file)
            if sum(batch.num_rows for batch in node.query("live", "SELECT * FROM t")) != rows:
                sys.exit("rows are missing")
            return node.megabytes("VmHWM")


fetches()
tpch()
print("\n| Rows streamed | The node's peak memory |\n| ---: | ---: |")
for count in (1_000_000, 10_000_000):
    print(f"| {count:,} | {peak_memory(count)} MB |")
