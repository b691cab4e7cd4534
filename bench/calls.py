"""Runs files of calls through each interface.

A call is a line: a statement and its parameters, parted by tabs. A parameter of digits is an integer. Each client
takes a file, a number of threads and of milliseconds, and gives its calls a second, the median microseconds of a
call, and the rows and the checksum of the file's first calls. The checksum adds up the CRC-32 of each row, as text
with commas between its cells and nothing for NULL. It is `-` from a client that does not decode the cells.
"""

import csv
import math
import os
import statistics
import subprocess
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlsplit
from zlib import crc32

from figures import agree, milliseconds
from systems import BENCH, PASSWORD, PROGRAM, WORK, next_line

CHECKED, ROUNDS = 20, 3
INTERFACES = ["JDBC", "ODBC", "Rust", "HTTP", "Shell"]
TITLES = [title for interface in INTERFACES for title in (interface, "×")]
POSTGRES_PORT, MARIADB_PORT = os.environ["POSTGRES_PORT"], os.environ["MARIADB_PORT"]
MARIADB_ODBC = (
    f"Driver=libmaodbc.so;Server=127.0.0.1;Port={MARIADB_PORT};Database=tpch;UID=bench;PWD=bench;Charset=utf8mb4"
)
MARIADB_SHELL = f"mariadb --no-defaults -h127.0.0.1 -P{MARIADB_PORT} -ubench -pbench --quick tpch".split()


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


# A client for each of its interfaces.
System = dict[str, Callable[..., Outcome]]


def write(calls: Iterable[Iterable[object]], name: str = "calls") -> Path:
    file = WORK / f"{name}.tsv"
    file.write_text("".join("\t".join(map(str, call)) + "\n" for call in calls))
    return file


def run(*command: object) -> Outcome:
    return Outcome.of(subprocess.check_output([*map(str, command)], text=True))


def odbc(connection: str, *job: object) -> Outcome:
    return run(os.environ["ODBC_CLIENT"], connection, *job)


def rust(way: str, url: str, *job: object) -> Outcome:
    return run(BENCH, "calls", way, url, *job)


@cache
def machine(system: str) -> subprocess.Popen[str]:
    """One JVM for all of a system's work, which keeps it warm."""
    command, environment = ["bench/jdbc/run.sh", "dist/lib/keyway-jdbc.jar", system], os.environ | {"MAIN": "Calls"}
    process = subprocess.Popen(command, env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    next_line(process)
    return process


def jdbc(system: str, url: str, *job: object) -> Outcome:
    print(url, *job, sep="\t", file=machine(system).stdin, flush=True)
    return Outcome.of(next_line(machine(system)))


def statement(call: str) -> str:
    sql, *parameters = call.split("\t")
    return sql.replace("?", "{}").format(*(it if it.isdigit() else f"'{it}'" for it in parameters)) + ";\n"


def shell(command: list[str], file: Path, _threads: int, millis: int) -> Outcome:
    """One process runs the calls as a script, with literals. The time of its start and first call is taken off."""
    calls = file.read_text().splitlines()
    statements = [*map(statement, calls)]

    def script(count: int, output: int = subprocess.DEVNULL) -> Callable[[], bytes]:
        text = "".join(islice(cycle(statements), count)).encode()

        def execute() -> bytes:
            ended = subprocess.run(command, input=text, stdout=output, stderr=subprocess.PIPE)
            if ended.returncode:
                raise SystemExit(ended.stderr.decode())
            return ended.stdout

        return execute

    count = checked = min(CHECKED, len(calls))
    start = milliseconds(script(1))
    while (spent := milliseconds(script(1 + count)) - start) < millis / 2:
        count = math.ceil(count * millis / max(spent, millis / 20))
    # mariadb parts cells by tabs, and spells NULL out.
    printed = script(checked, subprocess.PIPE)().decode().replace("\t", ",").replace("NULL", "")
    lines = [",".join(cells).encode() for cells in csv.reader(printed.splitlines())]
    rows = [line for line in lines if line != lines[0]]
    return Outcome(1000 * count / spent, 1000 * spent / count, len(rows), str(sum(map(crc32, rows))))


def keyway_odbc(url: str) -> str:
    _, hosts, path, options, _ = urlsplit(url)
    return f"Driver={os.environ['ODBC_DRIVER']};Server={hosts};Tablespace={path[1:]};{options.replace('&', ';')}"


def keyway_shell(url: str) -> list[str]:
    return [PROGRAM, "sql", url, "--format", "csv"]


def keyway(url: str) -> System:
    return {
        "JDBC": partial(jdbc, "KEYWAY", url),
        "ODBC": partial(odbc, keyway_odbc(url)),
        "Rust": partial(rust, "rows", url),
        "HTTP": partial(rust, "http", url),
        "Shell": partial(shell, keyway_shell(url)),
    }


def postgres_url(user: str = "postgres", sslmode: str = "disable") -> str:
    return f"postgres://{user}:{PASSWORD}@127.0.0.1:{POSTGRES_PORT}/postgres?sslmode={sslmode}"


def psqlodbc(user: str = "postgres", sslmode: str = "disable", **changes: object) -> str:
    place = {"Driver": "psqlodbca.so", "Server": "127.0.0.1", "Port": POSTGRES_PORT, "Database": "postgres"}
    speed = {"UseServerSidePrepare": 1, "Protocol": "7.4-0", "UpdatableCursors": 0, "LFConversion": 0}
    keywords = place | {"UID": user, "PWD": PASSWORD, "SSLmode": sslmode} | speed | changes
    return ";".join(f"{keyword}={value}" for keyword, value in keywords.items())


def psql(user: str = "postgres", sslmode: str = "disable") -> list[str]:
    return ["psql", "-Xq", "--csv", "-v", "ON_ERROR_STOP=1", postgres_url(user, sslmode)]


def postgres(user: str = "postgres", sslmode: str = "disable", **odbc_changes: object) -> System:
    """tokio-postgres is built without TLS."""
    return {
        "JDBC": partial(jdbc, "POSTGRESQL", f"&user={user}&password={PASSWORD}&sslmode={sslmode}"),
        "ODBC": partial(odbc, psqlodbc(user, sslmode, **odbc_changes)),
        "Shell": partial(shell, psql(user, sslmode)),
    } | ({"Rust": partial(rust, "rows", postgres_url(user))} if sslmode == "disable" else {})


def mariadb() -> System:
    return {
        "JDBC": partial(jdbc, "MARIADB", ""),
        "ODBC": partial(odbc, MARIADB_ODBC),
        "Shell": partial(shell, MARIADB_SHELL),
    }


def rates(systems: list[System], files: list[Path], *job: object) -> list[dict[str, float]]:
    """The medians of rounds in which all clients take turns, each with its system's file. Their answers must agree."""
    clients = {(at, name): partial(system[name], files[at]) for at, system in enumerate(systems) for name in system}
    rounds = [{key: client(*job) for key, client in clients.items()} for _ in range(ROUNDS)]
    outcomes = [outcome for each in rounds for outcome in each.values()]
    agree([outcome.rows for outcome in outcomes])
    agree([outcome.checksum for outcome in outcomes if outcome.checksum != "-"])
    return [
        {interface: statistics.median(each[at, interface].rate for each in rounds) for interface in system}
        for at, system in enumerate(systems)
    ]


def cells(measured: list[dict[str, float]], show: Callable[[float], str]) -> Iterator[str]:
    """Under TITLES: the first system's rates, each against its fastest peer. For HTTP that is of any interface."""
    own, *peers = measured
    for interface in INTERFACES:
        others = [rate for peer in peers for name, rate in peer.items() if interface in (name, "HTTP")]
        yield from (show(own[interface]), f"{own[interface] / max(others):.2f}" if others else "")
