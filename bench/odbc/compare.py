"""Runs each workload on each driver in turn, checks that all read the same, and prints a table."""

import gc
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Number

import pyodbc

LIBRARY, CLIENT = sys.argv[1:]
KEYWAY = (
    f"Driver={LIBRARY};Server={os.environ['KEYWAY_ADDRESS']};Tablespace=tpch;"
    f"UID=admin;PWD={os.environ['KEYWAY_PASSWORD']}"
)
POSTGRES = (
    f"Driver=psqlodbca.so;Server=127.0.0.1;Port={os.environ['POSTGRES_PORT']};Database=postgres;UID=postgres;"
    "SSLmode=disable;UseServerSidePrepare=1;UseDeclareFetch=0;Protocol=7.4-0;UpdatableCursors=0;LFConversion=0"
)
MARIADB = (
    f"Driver=libmaodbc.so;Server=127.0.0.1;Port={os.environ['MARIADB_PORT']};Database=tpch;UID=bench;PWD=bench;"
    "Charset=utf8mb4;FORWARDONLY=1;NO_CACHE=1"
)
DRIVERS = {"Keyway": KEYWAY, "psqlODBC": POSTGRES, "MariaDB Connector/ODBC": MARIADB}


def client(*arguments: str, figure: int = 0) -> Callable[[str], tuple[float, object]]:
    def measure(connection: str) -> tuple[float, object]:
        output = subprocess.run([CLIENT, connection, *arguments], check=True, stdout=subprocess.PIPE, text=True)
        fields = output.stdout.split()
        return float(fields[figure]), fields[-1]

    return measure


def through_pyodbc(connection_string: str) -> tuple[float, object]:
    connection = pyodbc.connect(connection_string, autocommit=True)
    # The peers keep text in UTF-8, and are faster when asked for it so. Keyway runs on pyodbc's defaults.
    if connection_string != KEYWAY:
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

    def row(self) -> str:
        figures, checksums = {name: [] for name in DRIVERS}, set()
        for _ in range(self.rounds):
            for name, connection in DRIVERS.items():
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
    Workload("All of `orders`, block fetch", client("bulk"), 3, "{:.3f} s", 6),
    Workload("All of `orders`, pyodbc", through_pyodbc, 2, "{:.2f} s", 1.5),
    Workload("A customer's orders, 8 threads", client("orders", "8", "0.4"), 5, "{:,.0f}/s", 2, higher_is_better=True),
    Workload("The same, 1 thread, median", client("orders", "1", "0.2", figure=1), 5, "{:.1f} µs", None),
    Workload("One row by key, 1 thread, median", client("row", "1", "0.2", figure=1), 5, "{:.1f} µs", 1),
]

# The collector would only add the same pauses to every driver.
gc.disable()
print(f"| Work | {' | '.join(DRIVERS)} | Against the faster | Goal |")
print("| --- " * (len(DRIVERS) + 3) + "|")
for workload in WORKLOADS:
    print(workload.row(), flush=True)
