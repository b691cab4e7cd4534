"""Times what reads or writes whole tables: TPC-H, deploys, Arrow batches, a start. Words pick parts by their names."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import calls
import duckdb
import psycopg
from figures import agree, heading, line, medians, met, milliseconds, rounded
from systems import KEYWAY, POSTGRES, WORK, next_line, psql, serving

# Beside the keys, the indexes without which PostgreSQL takes minutes.
INDEXES = """customer (c_custkey), orders (o_orderkey), orders (o_custkey), lineitem (l_orderkey),
    lineitem (l_partkey, l_suppkey), part (p_partkey), partsupp (ps_partkey, ps_suppkey), supplier (s_suppkey)"""
DEFINITIONS = {sql.split()[2]: sql for sql in (WORK / "tables.sql").read_text().splitlines()}


def copy(table: str, name: str) -> str:
    return f"""BEGIN; {DEFINITIONS[table].replace(table, name, 1)}
        COPY {name} FROM '{WORK / table}.csv' (FORMAT csv, HEADER, FREEZE); COMMIT;"""


def tpch() -> None:
    duck = duckdb.connect()
    for table, definition in DEFINITIONS.items():
        duck.execute(f"{definition} COPY {table} FROM '{WORK / table}.csv' (HEADER)")
    if not psql("SELECT to_regclass('lineitem')").strip():
        indexes = (f"CREATE INDEX ON {index.strip(' )')});" for index in INDEXES.split("),"))
        psql("".join([*(copy(table, table) for table in DEFINITIONS), *indexes, "ANALYZE; CHECKPOINT;"]))
    postgres = psycopg.connect(f"{POSTGRES}/postgres", autocommit=True)
    heading("TPC-H query", "Keyway", "PostgreSQL", "DuckDB", "× PostgreSQL", "Time ÷ DuckDB's")
    times = []
    for number in range(1, 23):
        sql = (WORK / f"query{number}.sql").read_text()
        peer = min(milliseconds(partial(postgres.execute, sql)) for _ in range(2))
        works = [partial(KEYWAY.rows, "tpch", sql), partial(lambda sql: duck.execute(sql).fetchall(), sql)]
        agree([sorted(rounded(rows)) for rows in (works[0](), postgres.execute(sql).fetchall())])
        own, embedded = medians(works, len)
        times.append((own, peer, embedded))
        line(number, *(f"{it:,.0f} ms" for it in times[-1]), f"{peer / own:.1f}", f"{own / embedded:.2f}")
    own, peer, embedded = map(statistics.geometric_mean, zip(*times, strict=True))
    goals = f"{peer / own:.1f} (5: {met(peer >= 5 * own)})", f"{own / embedded:.2f} (1.5: {met(own <= 1.5 * embedded)})"
    line("Geometric mean (goal: met)", *(f"{it:,.0f} ms" for it in (own, peer, embedded)), *goals)


def alone(table: str, key: str, file: Path) -> Path:
    columns = DEFINITIONS[table].split("(", 1)[1].removesuffix(");")
    toml = WORK / "alone.toml"
    toml.write_text(f"name = 'alone'\n[tables.t]\nkey = ['{key}']\ncolumns = '{columns}'\nfrom = '{file}'")
    return toml


def deploys() -> None:
    heading("Deploy from CSV", "Keyway", "`COPY` and index", "× PostgreSQL", "3×", "Peak memory", "Under 1 GB")
    for table, key in [("customer", "c_custkey"), ("orders", "o_custkey"), ("lineitem", "l_orderkey")]:
        file, times, memory = WORK / f"{table}.csv", [], []
        for _ in range(3):
            with tempfile.TemporaryDirectory(dir=WORK) as data, serving(data) as node:
                start = time.perf_counter()
                memory.append(node.deploy(alone(table, key, file)) + node.megabytes("VmHWM"))
                own = 1000 * (time.perf_counter() - start)
            start = time.perf_counter()
            psql(f"{copy(table, 'copied')} CREATE INDEX ON copied ({key}); CHECKPOINT;")
            # Its rows are made durable too, since PostgreSQL runs without fsync here.
            os.sync()
            times.append((own, 1000 * (time.perf_counter() - start)))
            psql("DROP TABLE copied")
        own, peer = map(statistics.median, zip(*times, strict=True))
        title = f"`{table}`, {file.stat().st_size >> 20} MB"
        cells = f"{own:,.0f} ms", f"{peer:,.0f} ms", f"{peer / own:.2f}", met(peer >= 3 * own)
        line(title, *cells, f"{max(memory)} MB", met(max(memory) < 1024))


def arrow() -> None:
    heading("Arrow batches", "Keyway's Rust client", "Arrow Flight", "× Flight", "2×")
    for table in ("customer", "orders"):
        serve = [sys.executable, "bench/bulk/flight.py", table]
        with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as flight:
            file, owns, peers = calls.write([[f"SELECT * FROM {table}"]]), [], []
            for _ in range(5):
                owns.append(calls.rust("arrow", KEYWAY.url("tpch"), file, 1, 300))
                print(file=flight.stdin, flush=True)
                peers.append(calls.Outcome.of(next_line(flight)))
        agree([it.rows for it in owns + peers])
        own, peer = (statistics.median(it.median for it in outcomes) / 1000 for outcomes in (owns, peers))
        line(f"All of `{table}`", f"{own:.1f} ms", f"{peer:.1f} ms", f"{peer / own:.2f}", met(peer >= 2 * own))


def start() -> None:
    heading("Start", "To the first answer", "Under 200 ms", "Idle memory", "Under 60 MB", "Without mapped files")
    with tempfile.TemporaryDirectory(dir=WORK) as data:
        text = alone("supplier", "s_suppkey", WORK / "supplier.csv").read_text()
        files = [WORK / f"space{number}.toml" for number in range(100)]
        for file in files:
            file.write_text(text.replace("alone", file.stem))
        with serving(data) as node:
            node.deploy(*files)
        times = []
        for _ in range(5):
            began = time.perf_counter()
            with serving(data) as node:
                agree([node.rows("space77", "SELECT s_suppkey FROM t WHERE s_suppkey = 7"), [(7,)]])
                times.append(1000 * (time.perf_counter() - began))
                time.sleep(2)
                idle, own = node.megabytes("VmRSS"), node.megabytes("RssAnon")
    took = statistics.median(times)
    line("100 tablespaces", f"{took:.0f} ms", met(took < 200), f"{idle} MB", met(idle < 60), f"{own} MB")


for part in (tpch, deploys, arrow, start):
    if part.__name__ in (sys.argv[1:] or [part.__name__]):
        part()
