"""Runs each workload on each driver in turn, checks that all read the same, and prints a table."""

import gc
import os
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from numbers import Number

import calls
import pyodbc
from calls import Outcome
from figures import agree, heading, line, met
from systems import KEYWAY

# psqlODBC's narrow build is the faster one. Its cursors help a block fetch, and halve the rate of small queries.
NARROW, WIDE = calls.psqlodbc(), calls.psqlodbc(Driver="psqlodbcw.so")
WITH_CURSOR = f"{NARROW};UseDeclareFetch=1;Fetch=10000"
ECHO_SHARE, MICROS_OVER_ECHO = 0.85, 10
KEYS = random.Random(1).sample(range(1, 150_001), 50_000)


def through_pyodbc(connection_string: str, utf8: bool = False) -> Outcome:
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
    return Outcome(1 / elapsed, 1e6 * elapsed, 0, str(checksum))


def measure(
    client: Callable[[str], Outcome], postgres: str, rounds: int, *more: Callable[[], Outcome]
) -> list[Outcome]:
    """The median round of Keyway, of PostgreSQL, of MariaDB, and of any more clients."""
    strings = [calls.keyway_odbc(KEYWAY.url("tpch")), postgres, calls.MARIADB_ODBC]
    outcomes = [[*map(client, strings), *(other() for other in more)] for _ in range(rounds)]
    agree([outcome.checksum for outcome in outcomes[0][:3]])
    return [statistics.median_low(own) for own in zip(*outcomes, strict=True)]


def keyed(title: str, sql: str, reply_bytes: int, threads: int, goal: int = 0) -> None:
    """Without a goal, its median is held to the echo server's."""
    job = calls.write([sql, key] for key in KEYS), threads, 1000 if goal else 400
    echo = partial(calls.rust, "echo", f"{os.environ['ECHO_PORT']}:{len(sql) + 32}:{reply_bytes}", *job)
    outcomes = measure(lambda string: calls.odbc(string, *job), NARROW, 5, echo)
    if goal:
        own, *peers, limit = rates = [outcome.rate for outcome in outcomes]
        by_echo = ECHO_SHARE * limit < goal * max(peers)
        aim = f"85% of echo ({own / limit:.0%})" if by_echo else f"{goal}×"
        is_met = own >= min(ECHO_SHARE * limit, goal * max(peers))
        line(title, *(f"{rate:,.0f}/s" for rate in rates), f"{own / max(peers):.2f}", aim, met(is_met))
    else:
        own, *peers, limit = times = [outcome.median for outcome in outcomes]
        verdict = f"echo + {MICROS_OVER_ECHO} µs", met(own <= limit + MICROS_OVER_ECHO)
        line(title, *(f"{time:.1f} µs" for time in times), f"{min(peers) / own:.2f}", *verdict)


def bulk(title: str, client: Callable[[str], Outcome], postgres: str, rounds: int, goal: int) -> None:
    own, *peers = times = [outcome.median / 1000 for outcome in measure(client, postgres, rounds)]
    ratio = min(peers) / own
    line(title, *(f"{time:,.0f} ms" for time in times), "", f"{ratio:.2f}", f"{goal}×", met(ratio >= goal))


# The collector would only add the same pauses to every driver.
gc.disable()
heading("ODBC", "Keyway", "psqlODBC", "MariaDB Connector/ODBC", "Echo", "× the faster", "Goal", "Met")
ROW = "SELECT * FROM customer WHERE c_custkey = ?"
keyed("One row by key, 8 threads", ROW, 300, 8, 2)
keyed("The same, 1 thread, median", ROW, 300, 1)
keyed("A customer's orders, 8 threads", "SELECT * FROM orders WHERE o_custkey = ?", 1400, 8, 3)
file = calls.write([["SELECT * FROM orders"]])
bulk("All of `orders`, block fetch", lambda string: calls.odbc(string, file, 1, 500, 1000), WITH_CURSOR, 3, 10)
bulk("The same through pyodbc, with UTF-8", partial(through_pyodbc, utf8=True), NARROW, 1, 2)
bulk("The same on pyodbc's defaults", through_pyodbc, WIDE, 1, 2)
