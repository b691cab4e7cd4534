"""Several nodes, and results that lack rows."""

import contextlib
import ctypes
import socket
import time

import pyodbc
import pytest
from node import Node

SUCCESS, WITH_INFO, NO_DATA = 0, 1, 100
NONE = "00000"
ENVIRONMENT, CONNECTION, STATEMENT = 1, 2, 3


@pytest.fixture
def start(tmp_path_factory):
    with contextlib.ExitStack() as nodes:

        def start(*options):
            node = Node(tmp_path_factory.mktemp("node"), *options)
            nodes.callback(node.kill)
            return node

        yield start


def await_serving(node):
    deadline = time.monotonic() + 120
    while True:
        try:
            return node.connect("").close()
        except pyodbc.Error:
            assert time.monotonic() < deadline
            time.sleep(0.025)


def test_a_connection_outlives_the_node_that_it_was_given(start):
    first = start("--name", "first")
    second = start("--name", "second", "--join", first.address)
    await_serving(second)
    second.deploy_text(
        "name = 'pairs'\nreplicas = 2\n[tables.t]\nkey = ['id']\nfrom = 't.csv'", t="id,twice\n1,2\n2,4\n3,6\n"
    )
    reading, holding = first.connect("pairs", autocommit=True), first.connect("pairs")
    holding.execute("SELECT 1").close()
    for query in range(12):
        if query == 6:
            first.kill()
        assert reading.execute("SELECT twice FROM t WHERE id = ?", query % 3 + 1).fetchval() == (query % 3 + 1) * 2

    with pytest.raises(pyodbc.Error, match="40000"):
        holding.execute("SELECT 1")
    holding.rollback()
    assert holding.execute("SELECT count(*) FROM t").fetchval() == 3
    holding.close()

    second.kill()
    with pytest.raises(pyodbc.Error, match="08S01"):
        reading.execute("SELECT 1")
    reading.close()


def calls(string, sql):
    """The return code and SQLSTATE of the execution and of each fetch. pyodbc shows no warning of a fetch."""
    odbc, parent, handles = ctypes.CDLL("libodbc.so.2"), None, []
    for kind in (ENVIRONMENT, CONNECTION, STATEMENT):
        handles.append(ctypes.c_void_p())
        odbc.SQLAllocHandle(kind, parent, ctypes.byref(handles[-1]))
        parent = handles[-1]
        if kind == ENVIRONMENT:
            odbc.SQLSetEnvAttr(parent, 200, ctypes.c_void_p(3), 0)
        if kind == CONNECTION:
            odbc.SQLDriverConnect(parent, None, string.encode(), -3, None, 0, None, 0)

    def outcome(code):
        state = ctypes.create_string_buffer(NONE.encode())
        odbc.SQLGetDiagRec(STATEMENT, parent, 1, state, None, None, 0, None)
        return ctypes.c_short(code).value, state.value.decode()

    outcomes = [outcome(odbc.SQLExecDirect(parent, sql.encode(), -3))]
    while outcomes[-1][0] in (SUCCESS, WITH_INFO):
        outcomes.append(outcome(odbc.SQLFetch(parent)))
    odbc.SQLDisconnect(handles[1])
    odbc.SQLFreeHandle(CONNECTION, handles[1])
    odbc.SQLFreeHandle(ENVIRONMENT, handles[0])
    return outcomes


def test_the_warning_of_a_partial_result_comes_before_the_end_of_its_rows(start):
    node = start()
    with socket.socket() as far:
        far.bind(("127.0.0.1", 0))
        connection = f"[connections.far]\nurl = 'postgres://u@127.0.0.1:{far.getsockname()[1]}/d'"
        sources = "sources = [{ path = 't.csv' }, { connection = 'far', table = 't' }]"
        node.deploy_text(f"name = 'split'\n{connection}\n[tables.t]\n{sources}", t="n\n1\n2\n")
        # It never answers, so the warning comes well after the rows.
        far.listen()
        string = node.string("split", "partial=true;partial_deadline=2")
        *before, end = calls(string, "SELECT n FROM t")
        assert sorted(before) == [(SUCCESS, NONE), (SUCCESS, NONE), (WITH_INFO, "01K01")] and end == (NO_DATA, NONE)
        assert calls(string, "SELECT n FROM t WHERE n > 2") == [(WITH_INFO, "01K01"), (NO_DATA, NONE)]
