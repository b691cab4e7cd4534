"""Times queries of windows through every interface. Their results never end, so each client is read as it goes."""

import os
import statistics
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from urllib.parse import parse_qsl, urlsplit

import calls
import pyodbc
from figures import agree, heading, line, milliseconds
from systems import BENCH, Node

PINGS, WINDOW = 300, 1000
# Gives the first column of a query's rows, as they come.
Follower = Callable[[str], AbstractContextManager[Iterator[int]]]


def numbers(lines: Iterable[bytes]) -> Iterator[int]:
    return (int(line) for line in lines if line.strip().isdigit())


@contextmanager
def printed(command: list[str], sql: str) -> Iterator[Iterator[int]]:
    with subprocess.Popen([*command, sql], stdout=subprocess.PIPE, env=os.environ | {"MAIN": "Follow"}) as process:
        try:
            yield numbers(process.stdout or [])
        finally:
            process.kill()


@contextmanager
def through_pyodbc(url: str, sql: str) -> Iterator[Iterator[int]]:
    with closing(pyodbc.connect(calls.keyway_odbc(url), autocommit=True)) as connection:
        yield (row[0] for row in connection.execute(sql))


@contextmanager
def through_http(url: str, sql: str) -> Iterator[Iterator[int]]:
    _, address, path, options, _ = urlsplit(url)
    with Node(address, password=dict(parse_qsl(options))["password"]).post(path[1:], sql, "csv") as reply:
        yield numbers(reply)


def followers(url: str) -> list[Follower]:
    """In the order of the interfaces."""
    return [
        partial(printed, ["bench/jdbc/run.sh", "dist/lib/keyway-jdbc.jar", url]),
        partial(through_pyodbc, url),
        partial(printed, [BENCH, "follow", url]),
        partial(through_http, url),
        partial(printed, [*calls.keyway_shell(url), "-c"]),
    ]


def replay(follow: Follower, stored: int) -> float:
    """From the end of the first window, so that the client's start does not count."""
    with follow(f"SELECT count(*) FROM m WITH WINDOW {WINDOW} ROWS SINCE '2000-01-01'") as rows:
        counts, rest = [next(rows)], stored // WINDOW - 1
        time = milliseconds(lambda: counts.extend(islice(rows, rest)))
    agree([WINDOW, *counts])
    return time / rest


def delay(follow: Follower, broker: str) -> float:
    """The median, from publishing a message until its row has come."""
    publish = ["mosquitto_pub", "-L", f"{broker}/plant/ping", "-V", "5", "-q", "1", "--nodelay", "-l"]
    with subprocess.Popen(publish, stdin=subprocess.PIPE, text=True) as publisher:
        since = datetime.now(UTC).isoformat()
        with follow(f"SELECT n FROM m WITH WINDOW 1 ROW SINCE '{since}'") as rows:

            def ping(number: int) -> None:
                print(f'{{"n":{number}}}', file=publisher.stdin, flush=True)
                agree([number, next(rows)])

            return statistics.median(milliseconds(partial(ping, number)) for number in range(PINGS))


def measure(url: str, broker: str, stored: int) -> None:
    heading("Windows, in milliseconds", *calls.INTERFACES)
    line(f"A window of {WINDOW:,} stored messages", *(f"{replay(it, stored):.2f}" for it in followers(url)))
    line("From publishing to a window's row", *(f"{delay(it, broker):.2f}" for it in followers(url)))
