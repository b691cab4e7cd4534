"""Times keyed queries on tables of many kinds, through every interface. Words pick workloads by their titles."""

import random
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import calls
import tables
from figures import agree, heading, line, medians, met
from systems import KEYWAY, POSTGRES, PROGRAMS, WORK, psql

THREADS, ROUNDS, MILLIS = 8, 3, 300
KEYS = random.Random(1)


@dataclass
class Workload:
    title: str
    make: Callable[[], list[list[object]]]
    tablespace: str = "varied"
    psqlodbc: str = calls.PSQLODBC


def sampled(sql: str, table: str, columns: str = "n") -> Callable[[], list[list[object]]]:
    """With the values of random rows, so a key that has more rows is asked for more often."""
    rows = f"SELECT {columns} FROM '{WORK / table}.csv' USING SAMPLE reservoir(10000 ROWS) REPEATABLE (1)"
    return lambda: KEYS.sample([[sql, *row] for row in tables.DUCKDB.execute(rows).fetchall()], 4000)


def by(table: str, columns: str = "n") -> Callable[[], list[list[object]]]:
    return sampled(f"SELECT * FROM {table} WHERE {columns.replace(', ', ' = ? AND ')} = ?", table, columns)


def listed(keys: int) -> Workload:
    sql = f"SELECT * FROM account WHERE n IN ({','.join('?' * keys)})"
    lists = range(min(4000, 200_000 // keys))
    # psqlODBC loses its connection when the server describes so many parameters.
    psqlodbc = calls.PSQLODBC.replace("Prepare=1", "Prepare=0") if keys > 7000 else calls.PSQLODBC
    numbers = range(tables.ACCOUNT.rows)
    return Workload(f"`IN` of {keys:,}", lambda: [[sql, *KEYS.sample(numbers, keys)] for _ in lists], psqlodbc=psqlodbc)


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


def rates(clients: list[Callable[..., calls.Outcome]], *job: object) -> list[float]:
    """The first three clients are of one interface and the next three of another, so their checksums agree."""
    rounds = [[client(*job) for client in clients] for _ in range(ROUNDS)]
    agree([outcome.rows for outcome in rounds[0]])
    if len(clients) >= 6:
        agree([outcome.checksum for outcome in rounds[0][:3]])
        agree([outcome.checksum for outcome in rounds[0][3:6]])
    return [statistics.median(outcome.rate for outcome in own) for own in zip(*rounds, strict=True)]


def keyed(workloads: list[Workload]) -> None:
    machines = [calls.Java(system) for system in ("KEYWAY", "POSTGRESQL", "MARIADB")]
    heading("Calls a second, 8 threads", "JDBC", "×", "ODBC", "×", "Rust", "×", "HTTP", "×")
    for workload in workloads:
        file, url = calls.write(workload.make()), KEYWAY.url(workload.tablespace)
        jdbc = [partial(machine.run, workload.tablespace) for machine in machines]
        strings = [
            calls.keyway_odbc(workload.tablespace),
            f"Driver=psqlodbca.so;{workload.psqlodbc}",
            calls.MARIADB_ODBC,
        ]
        odbc = [partial(calls.odbc, string) for string in strings]
        others = [
            partial(calls.rust, "rows", url),
            partial(calls.rust_postgres, "rows"),
            partial(calls.rust, "http", url),
        ]
        for client in jdbc:
            client(file, 1, 4000 if workload is workloads[0] else 2 * MILLIS)
        rate = rates(jdbc + odbc + others, file, THREADS, MILLIS)
        peers = [max(rate[1:3]), max(rate[4:6]), rate[7]]
        pairs = zip([rate[0], rate[3], rate[6], rate[8]], [*peers, max(peers)], strict=True)
        line(workload.title, *(cell for own, peer in pairs for cell in (f"{own:,.0f}", f"{own / peer:.2f}")))


def pipelined() -> None:
    heading("One Rust client", "Keyway", "tokio-postgres", "×", "Goal", "Met")
    clients = [partial(calls.rust, "pipelined", KEYWAY.url("varied")), partial(calls.rust_postgres, "pipelined")]
    own, peer = rates(clients, calls.write(by("account")()), 1, 1000)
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
    commands = [
        [PROGRAMS / "keyway", "sql", KEYWAY.url("varied"), "--format", "csv", "-c"],
        ["psql", "-X", "--csv", f"{POSTGRES}/postgres", "-c"],
        ["mariadb", "--no-defaults", f"--socket={WORK}/mariadb/socket", "--user=root", "--quick", "tpch", "-e"],
    ]
    for title, sql in [("One row", "SELECT * FROM account WHERE n = 7"), ("1.5 million rows", "SELECT * FROM event")]:
        works = [partial(subprocess.check_output, [*command, sql]) for command in commands]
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
