"""Times keyed queries on tables of many kinds, through every interface. Words pick workloads by their titles."""

import random
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import calls
import tables
from figures import heading, line, medians, met
from systems import KEYWAY, POSTGRES, WORK, psql

THREADS, MILLIS = 8, 300
KEYS = random.Random(1)


@dataclass
class Workload:
    title: str
    make: Callable[[], list[list[object]]]
    tablespace: str = "varied"
    # psqlODBC loses its connection when the server describes thousands of parameters.
    is_described: bool = True


def sampled(sql: str, table: str, columns: str = "n") -> Callable[[], list[list[object]]]:
    """With the values of random rows, so a key that has more rows is asked for more often."""
    rows = f"SELECT {columns} FROM '{WORK / table}.csv' USING SAMPLE reservoir(10000 ROWS) REPEATABLE (1)"
    return lambda: KEYS.sample([[sql, *row] for row in tables.DUCKDB.execute(rows).fetchall()], 4000)


def by(table: str, columns: str = "n") -> Callable[[], list[list[object]]]:
    return sampled(f"SELECT * FROM {table} WHERE {columns.replace(', ', ' = ? AND ')} = ?", table, columns)


def listed(keys: int) -> Workload:
    sql = f"SELECT * FROM account WHERE n IN ({','.join('?' * keys)})"
    lists = range(min(4000, 200_000 // keys))
    numbers = range(tables.ACCOUNT.rows)
    return Workload(
        f"`IN` of {keys:,}", lambda: [[sql, *KEYS.sample(numbers, keys)] for _ in lists], is_described=keys < 7000
    )


SUMS = "SELECT count(*) AS clicks, sum(amount) AS total FROM click WHERE page = ?"
SECOND_KEY = "SELECT p.amount, a.note FROM payment p JOIN account a ON a.n = p.payee WHERE p.payer = ?"
WORKLOADS = [
    Workload("Integer key", by("account")),
    Workload("The same in 1 partition", by("account"), "one"),
    Workload("The same in 1,000 partitions", by("account"), "thousand"),
    Workload("Text key", by("login", "email")),
    Workload("Composite key", by("reading", "tenant, device")),
    Workload("Sums of skewed keys", sampled(SUMS, "click", "page")),
    Workload("200 columns", by("wide")),
    Workload("16 kB of text", by("document")),
    Workload("40 columns, 90% NULL", by("sparse")),
    Workload("Secondary index", by("account", "serial")),
    Workload("Join through a second key", sampled(SECOND_KEY, "payment", "payer")),
    Workload("400 tables", lambda: [[f"SELECT * FROM part{n % 400} WHERE n = ?", n % 997] for n in range(4000)]),
    Workload("A key's 10 rows of 1.5 million", by("event", "owner")),
    Workload("The same of 15 million", by("event10", "owner")),
    *map(listed, [1, 10, 100, 1000, 10_000]),
]


def keyed(workloads: list[Workload]) -> None:
    heading("Calls a second, 8 threads or one shell", *calls.TITLES)
    for workload in workloads:
        file, postgres = calls.write(workload.make()), calls.postgres(UseServerSidePrepare=int(workload.is_described))
        systems = [calls.keyway(KEYWAY.url(workload.tablespace)), postgres, calls.mariadb()]
        for system in systems:
            system["JDBC"](file, 1, 4000 if workload is workloads[0] else 2 * MILLIS)
        line(workload.title, *calls.cells(calls.rates(systems, [file] * 3, THREADS, MILLIS), "{:,.0f}".format))


def pipelined() -> None:
    heading("One Rust client", "Keyway", "tokio-postgres", "×", "Goal", "Met")
    systems: list[calls.System] = [
        {"Rust": partial(calls.rust, "pipelined", url)} for url in (KEYWAY.url("varied"), f"{POSTGRES}/postgres")
    ]
    own, peer = (rates["Rust"] for rates in calls.rates(systems, [calls.write(by("account")())] * 2, 1, 1000))
    line(
        "1,000 keys, pipelined",
        f"{1e6 / own:.2f} ms",
        f"{1e6 / peer:.2f} ms",
        f"{own / peer:.2f}",
        "3×",
        met(own >= 3 * peer),
    )


def shell() -> None:
    heading("A shell, from start to end", "Keyway", "psql", "mariadb", "× the faster")
    commands = [calls.keyway_shell(KEYWAY.url("varied")), calls.psql(), calls.MARIADB_SHELL]
    for title, sql in [("One row", "SELECT * FROM account WHERE n = 7"), ("1.5 million rows", "SELECT * FROM event")]:
        works = [partial(subprocess.check_output, command, input=sql.encode()) for command in commands]
        own, *peers = medians(works, lambda output: output.count(b"\n"))
        line(title, *(f"{time:,.1f} ms" for time in (own, *peers)), f"{min(peers) / own:.2f}")


if psql("SELECT to_regclass('account')").strip() == "":
    tables.load()
words = sys.argv[1:]
if chosen := [it for it in WORKLOADS if not words or any(word in it.title for word in words)]:
    keyed(chosen)
for part in (pipelined, shell):
    if not words or part.__name__ in words:
        part()
