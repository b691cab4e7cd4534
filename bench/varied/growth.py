"""Times work at ten times the size, beyond the node's memory, and from a cold cache."""

import os
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path

import psycopg
import tables
from figures import heading, line, medians, milliseconds, rounded
from systems import POSTGRES, WORK, psql, serving

QUERIES = {
    "Filter and sum": "SELECT count(*), sum(amount) FROM {} WHERE day < DATE '2021-01-01'",
    "Group by a column that is not the key": "SELECT count(*) FROM (SELECT n / 3 FROM {} GROUP BY 1) g",
    "Sort": "SELECT sum(n) FROM (SELECT n FROM {} ORDER BY amount, n OFFSET 1000) s",
}
DATA = WORK / "growth"


def deploys() -> None:
    cells = []
    for table in tables.TABLES[-2:]:
        with serving(DATA) as node:
            began = time.perf_counter()
            memory = node.deploy(tables.tablespace(table.name, 16, table.toml())) + node.megabytes("VmHWM")
            cells += [f"{1000 * (time.perf_counter() - began):,.0f} ms", f"{memory} MB"]
    line("Deploy", *cells, "", "")


def queries() -> None:
    postgres = psycopg.connect(f"{POSTGRES}/postgres", autocommit=True)
    postgres.execute("SET work_mem = '64MB'")
    for title, sql in QUERIES.items():
        cells = []
        for name in ("event", "event10"):
            with serving(DATA, "--memory", "128MB") as node:
                works = [partial(node.rows, name, sql.format(name))]
                works += [lambda sql=sql: postgres.execute(sql.format("event10")).fetchall()] * (name == "event10")
                own, *peer = medians(works, rounded, rounds=1)
                cells += [f"{own:,.0f} ms", f"{node.megabytes('RssAnon')} MB"]
        line(title, *cells, f"{peer[0]:,.0f} ms", f"{peer[0] / own:.1f}")


def evict(folder: Path) -> None:
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cold() -> None:
    """Each server starts anew, after its files have been dropped from the system's cache."""
    heading("From a cold cache, in 15 million rows", "Keyway", "PostgreSQL", "× PostgreSQL")
    lookups = [f"SELECT * FROM event10 WHERE owner = {key * 7919 % 1_500_000}" for key in range(1, 2001)]
    for title, statements in [
        ("The first 20 keys", lookups[:20]),
        ("The first 2,000 keys", lookups),
        ("Filter and sum", [QUERIES["Filter and sum"].format("event10")]),
    ]:
        subprocess.check_call(["tests/postgres.sh", "stop", WORK / "postgres"])
        evict(WORK / "postgres")
        evict(DATA)
        subprocess.check_output(
            ["tests/postgres.sh", "start", WORK / "postgres", *os.environ["POSTGRES_OPTIONS"].split()]
        )
        script = ";\n".join(statements)
        with serving(DATA) as node:
            own, peer = milliseconds(partial(node.shell, "event10", script)), milliseconds(partial(psql, script))
        line(title, f"{own:,.0f} ms", f"{peer:,.0f} ms", f"{peer / own:.2f}")


for table in tables.TABLES[-2:]:
    table.write()
psql(tables.TABLES[-1].postgres())
heading("With `--memory 128MB`", "1.5 million rows", "Memory", "15 million rows", "Memory", "PostgreSQL", "×")
deploys()
queries()
cold()
shutil.rmtree(DATA)
