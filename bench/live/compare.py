"""Times full fetches into Arrow and TPC-H queries over live tables, and measures the node's memory."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from http.client import HTTPConnection
from json import dumps
from pathlib import Path

import connectorx
import pyarrow
import pyarrow.compute

PROGRAM, WORK = sys.argv[1], Path(sys.argv[2])
POSTGRES = f"postgres://postgres@127.0.0.1:{os.environ['POSTGRES_PORT']}"
SHARDS = [f"{POSTGRES}/shard{number}" for number in range(4)]
ORDERS = "SELECT * FROM orders"
ROUNDS = 5


def keyway(sql: str, address: str = os.environ["KEYWAY_ADDRESS"]) -> pyarrow.RecordBatchReader:
    login = b64encode(f"admin:{os.environ['KEYWAY_PASSWORD']}".encode()).decode()
    connection = HTTPConnection(address)
    body = dumps({"sql": sql, "tablespace": "live", "format": "arrow"})
    connection.request(
        "POST", "/v1/query", body, {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
    )
    reply = connection.getresponse()
    if reply.status != 200:
        sys.exit(reply.read().decode())
    return pyarrow.ipc.open_stream(reply)


def medians(works: list[Callable[[], object]], digest: Callable[..., object]) -> list[float]:
    """Of rounds in which the works take turns. Their first answers, which are not timed, must agree."""
    answers = [digest(work()) for work in works]
    if any(answer != answers[0] for answer in answers):
        sys.exit(f"the answers differ: {answers}")
    times: list[list[float]] = [[] for _ in works]
    for _ in range(ROUNDS):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(1000 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]


def fetches() -> None:
    def read(url: str, **options: object) -> pyarrow.Table:
        return connectorx.read_sql(url, ORDERS, return_type="arrow", **options)

    def shards(threads: int) -> pyarrow.Table:
        with ThreadPoolExecutor(threads) as pool:
            return pyarrow.concat_tables(pool.map(read, SHARDS))

    def split(parts: int) -> pyarrow.Table:
        return read(f"{POSTGRES}/whole", partition_on="o_orderkey", partition_num=parts)

    def digest(table: pyarrow.Table) -> object:
        return table.shape, pyarrow.compute.sum(table["o_orderkey"]).as_py()

    print("| Fetch all of `orders` into Arrow | Keyway | connector-x | × connector-x | Goal | Met |")
    print("| --- | ---: | ---: | ---: | --- | --- |")
    for title, table, peer in [("Four shards", "orders", shards), ("One table, split", "whole_orders", split)]:
        works = [lambda table=table: keyway(f"SELECT * FROM {table}").read_all()]
        own, *others = medians(works + [lambda peer=peer, n=n: peer(n) for n in (1, 2, 4)], digest)
        met = "yes" if own <= min(others) else "**no**"
        print(f"| {title} | {own:,.0f} ms | {min(others):,.0f} ms | {min(others) / own:.2f} | 1× | {met} |")


def tpch() -> None:
    def psql(sql: str) -> list[list[str]]:
        command = ["psql", "-XAt", "-v", "ON_ERROR_STOP=1", f"{POSTGRES}/whole", "-c", sql]
        return [line.split("|") for line in subprocess.check_output(command, text=True).splitlines()]

    def split(sql: str) -> list[list[str]]:
        rows = keyway(re.sub(r"\b(customer|orders|lineitem)\b", r"split_\1", sql)).read_all().to_pylist()
        return [[str(cell) for cell in row.values()] for row in rows]

    def digest(rows: list[list[str]]) -> object:
        return [[round(Decimal(cell), 6) if re.fullmatch(r"[\d.]+", cell) else cell for cell in row] for row in rows]

    print("\n| TPC-H | Keyway over PostgreSQL and MariaDB | One PostgreSQL | × PostgreSQL |")
    print("| --- | ---: | ---: | ---: |")
    for number in (1, 3, 6, 12):
        sql = (WORK / f"query{number}.sql").read_text()
        own, peer = medians([lambda sql=sql: split(sql), lambda sql=sql: psql(sql)], digest)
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
        serve = [PROGRAM, "serve", "--data-dir", f"{folder}/data", "--listen", "127.0.0.1:0"]
        environment = os.environ | {"KEYWAY_ADMIN_PASSWORD": os.environ["KEYWAY_PASSWORD"]}
        with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as node:
            try:
                address = node.stdout.readline().split()[-1].decode()
                subprocess.check_output([PROGRAM, "deploy", file, "--url", f"keyway://{address}"])
                if sum(batch.num_rows for batch in keyway("SELECT * FROM t", address)) != rows:
                    sys.exit("rows are missing")
                return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{node.pid}/status").read_text())[0]) >> 10
            finally:
                node.terminate()


fetches()
tpch()
print("\n| Rows streamed | The node's peak memory |\n| ---: | ---: |")
for count in (1_000_000, 10_000_000):
    print(f"| {count:,} | {peak_memory(count)} MB |")
