"""Times work at ten times the size, beyond the node's memory, and from a cold cache."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import calls
import psycopg
import tables
from figures import agree, heading, line, milliseconds, rounded
from systems import POSTGRES, WORK, Node, psql, serving

QUERIES = {
    "Filter and sum": "SELECT count(*), sum(amount) FROM {} WHERE day < DATE '2021-01-01'",
    "Group by a column that is not the key": "SELECT count(*) FROM (SELECT n / 3 FROM {} GROUP BY 1) g",
    "Sort": "SELECT sum(n) FROM (SELECT n FROM {} ORDER BY amount, n OFFSET 1000) s",
}
# Enough to hold both sizes, only the smaller, and neither.
MEMORIES = ("4GB", "128MB", "16MB")
DATA = WORK / "growth"
COLD_MILLIS = 50


def deploys() -> None:
    heading("Rows", "Deploy", "Peak memory")
    for table in tables.TABLES[-2:]:
        with serving(DATA) as node:
            began = time.perf_counter()
            memory = node.deploy(tables.tablespace(table.name, 16, table.toml())) + node.megabytes("VmHWM")
            line(f"{table.rows:,}", f"{1000 * (time.perf_counter() - began):,.0f} ms", f"{memory} MB")


def queries() -> None:
    postgres = psycopg.connect(f"{POSTGRES}/postgres", autocommit=True)
    postgres.execute("SET work_mem = '64MB'")
    heading("Query", "`--memory`", "1.5 million rows", "Memory", "15 million", "Memory", "Growth", "PostgreSQL", "×")
    for title, sql in QUERIES.items():
        began = time.perf_counter()
        expected = postgres.execute(sql.format("event10")).fetchall()
        peer = 1000 * (time.perf_counter() - began)
        for memory in MEMORIES:
            times, cells = [], []
            for name in ("event", "event10"):
                with serving(DATA, "--memory", memory) as node:
                    rows = node.rows(name, sql.format(name))
                    times.append(milliseconds(partial(node.rows, name, sql.format(name))))
                    cells += [f"{times[-1]:,.0f} ms", f"{node.megabytes('RssAnon')} MB"]
            agree([rounded(rows), rounded(expected)])
            line(title, memory, *cells, f"{times[1] / times[0]:.1f}", f"{peer:,.0f} ms", f"{peer / times[1]:.1f}")


def evict(folder: Path) -> None:
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def restart_postgres() -> None:
    subprocess.check_call(["tests/postgres.sh", "stop", WORK / "postgres"])
    evict(WORK / "postgres")
    subprocess.check_output(["tests/postgres.sh", "start", WORK / "postgres", *os.environ["POSTGRES_OPTIONS"].split()])


@contextmanager
def cold_servers() -> Iterator[Node]:
    """Each starts anew, after its files have been dropped from the system's cache."""
    restart_postgres()
    evict(DATA)
    with serving(DATA) as node:
        yield node


def cold_keys() -> None:
    heading("Milliseconds a call, from a cold cache", *calls.TITLES)
    file = calls.write(["SELECT * FROM event10 WHERE owner = ?", key * 7919 % 1_500_000] for key in range(1, 20_001))
    with serving(DATA) as node:
        for system in (calls.keyway(node.url("event10")), calls.postgres()):
            system["JDBC"](file, 1, 2000)
    rates: list[dict[str, float]] = [{}, {}]
    for interface in calls.INTERFACES:
        with cold_servers() as node:
            for system, own in zip((calls.keyway(node.url("event10")), calls.postgres()), rates, strict=True):
                own |= {interface: system[interface](file, 1, COLD_MILLIS).rate} if interface in system else {}
    line(f"Keys of 15 million rows, for {COLD_MILLIS} ms", *calls.cells(rates, lambda rate: f"{1000 / rate:.2f}"))


def cold_scripts() -> None:
    heading("From a cold cache, in 15 million rows", "Keyway", "PostgreSQL", "× PostgreSQL")
    lookups = [f"SELECT * FROM event10 WHERE owner = {key * 7919 % 1_500_000}" for key in range(1, 2001)]
    scan = QUERIES["Filter and sum"].format("event10")
    for title, script in [("The first 2,000 keys", ";\n".join(lookups)), ("Filter and sum", scan)]:
        with cold_servers() as node:
            own, peer = milliseconds(partial(node.shell, "event10", script)), milliseconds(partial(psql, script))
        line(title, f"{own:,.0f} ms", f"{peer:,.0f} ms", f"{peer / own:.2f}")


for table in tables.TABLES[-2:]:
    table.write()
psql(tables.TABLES[-1].postgres())
deploys()
queries()
cold_keys()
cold_scripts()
shutil.rmtree(DATA)
