"""Runs each workload on each driver in turn, checks that all read the same, and prints a table."""

import gc
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Number

import pyodbc

LIBRARY, CLIENT = sys.argv[1:]
KEYWAY = (
    f"Driver={LIBRARY};Server={os.environ['KEYWAY_ADDRESS']};Tablespace=tpch;"
    f"UID=admin;PWD={os.environ['KEYWAY_PASSWORD']}"
)
POSTGRES = (
    f"Server=127.0.0.1;Port={os.environ['POSTGRES_PORT']};Database=postgres;UID=postgres;"
    "SSLmode=disable;UseServerSidePrepare=1;Protocol=7.4-0;UpdatableCursors=0;LFConversion=0"
)
MARIADB = (
    f"Driver=libmaodbc.so;Server=127.0.0.1;Port={os.environ['MARIADB_PORT']};Database=tpch;UID=bench;PWD=bench;"
    "Charset=utf8mb4"
)
NAMES = ["Keyway", "psqlODBC", "MariaDB Connector/ODBC"]
# psqlODBC's narrow build is the faster one. Its cursors help a block fetch, and halve the rate of small queries.
NARROW, WIDE = f"Driver=psqlodbca.so;{POSTGRES}", f"Driver=psqlodbcw.so;{POSTGRES}"
WITH_CURSOR = f"{NARROW};UseDeclareFetch=1;Fetch=10000"


def client(*arguments: str, figure: int = 0) -> Callable[[str], tuple[float, object]]:
    def measure(connection: str) -> tuple[float, object]:
        output = subprocess.run([CLIENT, connection, *arguments], check=True, stdout=subprocess.PIPE, text=True)
        fields = output.stdout.split()
        return float(fields[figure]), fields[-1]

    return measure


def through_pyodbc(connection_string: str, utf8: bool = False) -> tuple[float, object]:
    connection = pyodbc.connect(connection_string, autocommit=True)
    # pyodbc asks for UTF-16 unless told otherwise. UTF-8 is the best setting for all three drivers.
    if utf8:
        for kind in (pyodbc.SQL_CHAR, pyodbc.SQL_WCHAR):
            connection.setdecoding(kind, encoding="utf-8", ctype=pyodbc.SQL_CHAR)
    start, checksum = time.perf_counter(), 0
    cursor = connection.execute("SELECT * FROM orders")
    while rows := cursor.fetchmany(1000):
        # Adding decimals is much cheaper than hashing them.
        for cells in zip(*rows, strict=True):
            checksum += sum(cells) if isinstance(cells[0], Number) else sum(map(hash, cells))
    elapsed = time.perf_counter() - start
    connection.close()
    return elapsed, checksum


@dataclass
class Workload:
    name: str
    measure: Callable[[str], tuple[float, object]]
    rounds: int
    form: str
    goal: float | None
    higher_is_better: bool = False
    postgres: str = NARROW

    def row(self) -> str:
        figures, checksums = {name: [] for name in NAMES}, set()
        for _ in range(self.rounds):
            for name, connection in zip(NAMES, [KEYWAY, self.postgres, MARIADB], strict=True):
                figure, checksum = self.measure(connection)
                figures[name].append(figure)
                checksums.add(checksum)
        if len(checksums) != 1:
            sys.exit(f"{self.name}: the drivers read different values")
        ours, *peers = (statistics.median(each) for each in figures.values())
        ratio = ours / max(peers) if self.higher_is_better else min(peers) / ours
        verdict = f"{self.goal:g}×, {'met' if ratio >= self.goal else 'missed'}" if self.goal else ""
        cells = [self.name, *map(self.form.format, [ours, *peers]), f"{ratio:.2f}×", verdict]
        return f"| {' | '.join(cells)} |"


WORKLOADS = [
    Workload("All of `orders`, block fetch", client("bulk"), 9, "{:.3f} s", 6, postgres=WITH_CURSOR),
    Workload("All of `orders`, pyodbc with UTF-8", partial(through_pyodbc, utf8=True), 2, "{:.2f} s", 1.5),
    Workload("The same on pyodbc's defaults", through_pyodbc, 1, "{:.2f} s", 1.5, postgres=WIDE),
    Workload("A customer's orders, 8 threads", client("orders", "8", "3"), 5, "{:,.0f}/s", 2, higher_is_better=True),
    Workload("The same, 1 thread, median", client("orders", "1", "0.5", figure=1), 5, "{:.1f} µs", None),
    Workload("One row by key, 1 thread, median", client("row", "1", "0.5", figure=1), 5, "{:.1f} µs", 1),
]

# The collector would only add the same pauses to every driver.
gc.disable()
print(f"| Work | {' | '.join(NAMES)} | Against the faster | Goal |")
print("| --- " * (len(NAMES) + 3) + "|")
for workload in WORKLOADS:
    print(workload.row(), flush=True)
