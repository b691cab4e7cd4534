"""Runs files of calls through each interface.

A call is a line: a statement and its parameters, parted by tabs. A parameter of digits is an integer. Each client
takes a file, a number of threads and of milliseconds, and prints its calls a second, the median microseconds of a
call, and the rows and the checksum of the file's first calls.
"""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from systems import KEYWAY, PASSWORD, POSTGRES, PROGRAMS, WORK

PSQLODBC = (
    f"Server=127.0.0.1;Port={os.environ['POSTGRES_PORT']};Database=postgres;UID=postgres;"
    "SSLmode=disable;UseServerSidePrepare=1;Protocol=7.4-0;UpdatableCursors=0;LFConversion=0"
)
MARIADB_ODBC = (
    f"Driver=libmaodbc.so;Server=127.0.0.1;Port={os.environ['MARIADB_PORT']};Database=tpch;UID=bench;PWD=bench;"
    "Charset=utf8mb4"
)


@dataclass(order=True)
class Outcome:
    rate: float
    median: float
    rows: int
    checksum: str

    @staticmethod
    def of(printed: str) -> "Outcome":
        rate, median, rows, checksum = printed.split()
        return Outcome(float(rate), float(median), int(rows), checksum)


def write(calls: Iterable[Iterable[object]]) -> Path:
    file = WORK / "calls.tsv"
    file.write_text("".join("\t".join(map(str, call)) + "\n" for call in calls))
    return file


def run(*command: object) -> Outcome:
    return Outcome.of(subprocess.check_output([*map(str, command)], text=True))


def keyway_odbc(tablespace: str) -> str:
    return (
        f"Driver={os.environ['ODBC_DRIVER']};Server={KEYWAY.address};Tablespace={tablespace};UID=admin;PWD={PASSWORD}"
    )


def odbc(connection: str, *job: object) -> Outcome:
    return run(os.environ["ODBC_CLIENT"], connection, *job)


def rust(way: str, url: str, *job: object) -> Outcome:
    return run(PROGRAMS / "keyway-bench", "calls", way, url, *job)


def rust_postgres(way: str, *job: object) -> Outcome:
    return rust(way, f"{POSTGRES}/postgres", *job)


class Java:
    """One JVM for all of a system's work, which keeps it warm."""

    def __init__(self, system: str) -> None:
        command = ["bench/jdbc/run.sh", "dist/lib/keyway-jdbc.jar", system]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, env=os.environ | {"MAIN": "Calls"}, text=True, **pipes)
        self.process.stdout.readline()

    def run(self, tablespace: str, *job: object) -> Outcome:
        print(tablespace, *job, file=self.process.stdin, flush=True)
        return Outcome.of(self.process.stdout.readline())
