"""pyodbc: values, connections, transactions, cancelling, threads and forks."""

import os
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal

import pyodbc
import pytest
from node import LIBRARY, SLOW, Node, cases

PYTHON_VALUES = {
    "boolean": lambda text: text == "true",
    "tinyint": int,
    "smallint": int,
    "integer": int,
    "bigint": int,
    "double precision": float,
    "numeric": Decimal,
    "character varying": str,
    "bytea": lambda text: bytes.fromhex(text[2:]),
    "date": date.fromisoformat,
    "time without time zone": time.fromisoformat,
    "timestamp without time zone": datetime.fromisoformat,
    "timestamp with time zone": lambda text: datetime.fromisoformat(text).replace(tzinfo=None),
    "interval": str,
    "uuid": uuid.UUID,
    "json": str,
}


@contextmanager
def fails(state, cause=""):
    with pytest.raises(pyodbc.Error) as caught:
        yield
    assert caught.value.args[0] == state and cause in caught.value.args[1], caught.value


def test_the_shared_values_read_and_bind_as_python_values(connection, monkeypatch):
    monkeypatch.setattr(pyodbc, "native_uuid", True)
    for case in cases("values.jsonl"):
        kind, text = case["type"].split("(")[0], case["text"]
        # Python has no single-precision float. The tests in C read these, as they do all the others.
        if kind == "real":
            continue
        value, right = connection.execute(f"SELECT {case['sql']}").fetchval(), text and PYTHON_VALUES[kind](text)
        assert repr(value) == repr(right), case
        # pyodbc binds a time in a struct that has no fraction.
        sent = text if kind == "time without time zone" else value
        if kind != "json":
            assert connection.execute(f"SELECT {case['sql']} IS NOT DISTINCT FROM ?", sent).fetchval(), case


def test_long_values_cross_in_pieces_that_split_surrogate_pairs(connection):
    for value in ("😀" * 300_000, "a" + "😀" * 300_000, bytes(range(256)) * 4000):
        assert connection.execute("SELECT ?", value).fetchval() == value


def test_prefixes_escapes_and_parameters_reach_the_server(connection):
    assert connection.execute("key=?; SELECT DISTINCT country_code FROM city", "AFG").fetchall()[0][0] == "AFG"
    row = connection.execute("SELECT {fn UCASE(?)} AS \"é😀\", {d '2024-02-29'}, '?' LIMIT ?", "é", 1).fetchone()
    assert (tuple(row), row.cursor_description[0][0]) == (("É", date(2024, 2, 29), "?"), "é😀")


def test_fast_executemany_binds_arrays_and_reports_a_set_that_fails(connection):
    cursor = connection.cursor()
    cursor.fast_executemany = True
    cursor.executemany("SELECT count(*) FROM city WHERE id = ? AND name <> ?", [(1, "a"), (2, None), (3, "c")])
    with fails("22012"):
        cursor.executemany("SELECT 1 / ?", [(0,), (1,)])


def test_fast_executemany_is_not_bound_by_the_columns_scale_or_width(node):
    cursor = node.connect("sample").cursor()
    cursor.fast_executemany = True
    # Its results cannot be read, so a wrong count divides by zero.
    sql = "SELECT 1 / count(*) FROM kinds WHERE amount > ? AND CAST(id AS SMALLINT) < ?"
    cursor.executemany(sql, [(Decimal("59.999"), 40000)])
    with fails("22012"):
        cursor.executemany(sql, [(Decimal("60.001"), 40000)])


def test_an_instant_that_is_fetched_and_bound_back_finds_its_row_in_any_zone(node):
    # In Paris, both are at 02:30.
    rows = "(VALUES (1, TIMESTAMPTZ '2024-10-27 00:30Z'), (2, TIMESTAMPTZ '2024-10-27 01:30Z')) v (id, at)"
    for zone in ("", "zone=Europe/Paris"):
        connection = node.connect("sample", zone)
        for number, *forms in connection.execute(f"SELECT id, at, CAST(at AS VARCHAR) FROM {rows}").fetchall():
            for at in forms:
                assert connection.execute(f"SELECT id FROM {rows} WHERE at = ?", at).fetchval() == number
        plain = connection.execute("SELECT at FROM kinds WHERE id = 1").fetchval()
        assert connection.execute("SELECT id FROM kinds WHERE at = ?", plain).fetchval() == 1
        assert connection.execute("SELECT extract(hour FROM ?), ? - ?", plain, plain, plain).fetchval() == 2


def test_port_serves_the_hosts_that_name_none(node):
    host, port = node.address.split(":")
    for rest in (f"Server={host};Port={port}", f"port={port};Server={host} , {host}", f"Server={node.address};Port=0"):
        assert pyodbc.connect(f"Driver={LIBRARY};Tablespace=world;{rest}").execute("SELECT 1").fetchval() == 1


def test_text_has_its_declared_or_measured_or_default_width(node):
    sql = "SELECT code, label, bytes, label || code FROM kinds"
    for options, default in (("", 4000), ("text_width=77", 77)):
        connection = node.connect("sample", options)
        assert [column[3] for column in connection.execute(sql).description] == [10, 9, 2, default]
        sizes = {(row.table_name, row.column_name): row.column_size for row in connection.cursor().columns()}
        assert [sizes["kinds", "code"], sizes["kinds", "label"], sizes["shouted", "label"]] == [10, 9, default]


def test_the_catalog_lists_what_is_deployed(connection):
    cursor = connection.cursor()
    tables = [(row.table_name, row.table_type) for row in cursor.tables(schema="sample")]
    assert tables == [("kinds", "TABLE"), ("shouted", "VIEW")]
    assert [row.table_name for row in cursor.tables(table="C%Y", schema="world")] == ["city", "country"]
    assert not cursor.tables(table="x' OR '1'='1").fetchall()
    columns = [row[3:9] for row in cursor.columns(table="kinds", column="a%")]
    assert [(*row[:4], row[5]) for row in columns] == [("amount", 2, "numeric", 6, 2), ("at", 93, "timestamp", 26, 6)]
    assert [(row.type, row.column_name) for row in cursor.statistics("kinds")] == [(1, "id"), (3, "code")]
    assert cursor.getTypeInfo(pyodbc.SQL_TYPE_TIMESTAMP).fetchone().column_size == 26
    for listing, width in [
        (lambda: cursor.primaryKeys("city"), 6),
        (lambda: cursor.foreignKeys("city"), 14),
        (lambda: cursor.rowIdColumns("city"), 8),
        (lambda: cursor.procedures("?"), 8),
        (lambda: cursor.procedureColumns("?"), 19),
    ]:
        assert (listing().fetchall(), len(cursor.description)) == ([], width)


def test_procedures_are_called_and_listed(tmp_path):
    node = Node(tmp_path)
    try:
        cursor = node.connect("gaiandb", autocommit=True).cursor()
        (tmp_path / "t.dat").write_text("1,é\n", encoding="utf-8")
        cursor.execute("{call setltforfile(?, ?)}", "lt0", str(tmp_path / "t.dat"))
        assert [tuple(row) for row in cursor.execute("select * from lt0")] == [("1", "é")]
        assert [row.DSID for row in cursor.execute("{call listds}")] == ["LT0_DS0"]
        assert len(cursor.execute("{call listqueries(?)}", 0).description) == 10
        assert [row[2:6] for row in cursor.procedures("listq%")] == [("listqueries", 1, 0, 1)]
        assert [row[3:6] for row in cursor.procedureColumns("listqueries")] == [("depth", 1, pyodbc.SQL_INTEGER)]
    finally:
        node.kill()


def test_a_failed_statement_has_odbcs_state_and_leaves_the_connection_usable(connection):
    for sql, state, cause in [
        ("SELECT * FROM citty", "42S02", "city"),
        ("SELECT nam FROM city", "42S22", "name"),
        ("SELECT FROM WHERE", "42000", "line 1"),
        ("SELECT CAST('x' AS INT)", "22018", "x"),
        ("DELETE FROM city", "25006", "read-only"),
    ]:
        with fails(state, cause):
            connection.execute(sql)
        assert connection.execute("SELECT 1").fetchval() == 1


def test_a_connection_string_comes_before_its_dsn_and_the_first_keyword_counts(node):
    for string, tablespace in [
        ("DSN=world", "world"),
        ("dsn=world; TABLESPACE = {sample} ;Tablespace=world", "sample"),
        (f"Driver={{Keyway}};Server={node.address};Tablespace=world;key=code;key=country_code", "world"),
    ]:
        assert pyodbc.connect(string).execute("SELECT current_schema()").fetchval() == tablespace
    zoned = node.connect(more="zone=Asia/Kolkata").execute("SELECT CAST(TIMESTAMPTZ '2024-01-01 00:00Z' AS TIMESTAMP)")
    assert zoned.fetchval() == datetime(2024, 1, 1, 5, 30)


def test_a_bad_connection_string_names_its_fault_and_never_the_password(node):
    for rest, state, cause in [
        ("PWD=secret", "08001", "Server="),
        (f"Server={node.address};PWD={{secret", "08001", "braces"),
        (f"Server={node.address};PWD=a;secret", "08001", "KEYWORD=VALUE"),
        (f"Server={node.address};UID=admin;PWD=secret", "28000", "password"),
        (f"Server={node.address};Port=65536", "08001", "Port"),
        (f"Server={node.address};text_width=0", "08001", "text_width"),
        (f"Server={node.address};connect_timeout=soon", "08001", "seconds"),
        (f"Server={node.address};Tablespace=world;key=code;key=none", "08001", "none"),
    ]:
        with pytest.raises(pyodbc.Error) as caught:
            pyodbc.connect(f"Driver={LIBRARY};{rest}")
        found, message = caught.value.args
        assert found == state and cause in message and "secret" not in message, caught.value


def test_a_transaction_reads_one_version(node):
    def deploy(number):
        node.deploy_text('name = "versions"\n[tables.t]\nfrom = "t.csv"', t=f"n\n{number}\n")

    def read():
        return connection.execute("SELECT n FROM t").fetchval()

    deploy(1)
    connection = node.connect("versions")
    for number, end in enumerate([connection.commit, connection.rollback, lambda: None], start=1):
        assert read() == number
        deploy(number + 1)
        assert read() == number
        end()
    connection.autocommit = True
    assert read() == 4


def test_several_results_stay_open_across_a_commit(connection):
    first, second = (connection.execute("SELECT a.id FROM city a, country") for _ in range(2))
    counts = [len(first.fetchmany(10)), len(second.fetchmany(10))]
    connection.commit()
    assert (counts, first.fetchone() is not None, len(second.fetchmany(500_000))) == ([10, 10], True, 500_000)


def test_a_timeout_ends_each_execution(connection):
    connection.timeout = 1
    with fails("HYT00"):
        connection.execute(SLOW)
    assert connection.execute("SELECT 1").fetchval() == 1


def test_another_thread_cancels_a_running_statement(connection):
    cursor, ended = connection.cursor(), threading.Event()

    def cancel():
        # A cancel before the execution has no effect, so it is repeated until one lands.
        while not ended.wait(0.1):
            cursor.cancel()

    thread = threading.Thread(target=cancel)
    thread.start()
    try:
        with fails("HY008"):
            cursor.execute(SLOW)
    finally:
        ended.set()
        thread.join()
    assert cursor.execute("SELECT 1").fetchval() == 1


def test_threads_share_a_connection(connection):
    def add(number):
        return connection.execute("SELECT ? + 1", number).fetchval()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(add, range(400))) == list(range(1, 401))


def test_a_lost_server_is_an_error_and_never_the_end_of_the_rows(tmp_path):
    node = Node(tmp_path)
    try:
        node.deploy_text('name = "lost"\n[tables.t]\nfrom = "t.csv"', t="n\n" + "1\n" * 5000)
        connection = node.connect("lost", autocommit=True)
        cursor = connection.execute("SELECT a.n FROM t a, t b")
    finally:
        node.kill()
    for call in (cursor.fetchall, cursor.fetchone, lambda: connection.execute("SELECT 1")):
        with fails("08S01", node.address):
            call()
    with fails("08001", node.address):
        node.connect("lost")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_works_and_leaves_its_parents_sessions_alone(node):
    shared, in_transaction = node.connect(autocommit=True), node.connect()
    streaming = shared.execute("SELECT a.id FROM city a, country")
    in_transaction.execute("SELECT 1").close()
    if (child := os.fork()) == 0:
        status = 1
        try:
            with fails("24000", "parent"):
                streaming.fetchall()
            streaming.close()
            with fails("55000", "parent"):
                in_transaction.execute("SELECT 1")
            in_transaction.rollback()
            for connection in (shared, in_transaction, node.connect()):
                assert connection.execute("SELECT 2").fetchval() == 2
                connection.close()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert len(streaming.fetchall()) == in_transaction.execute("SELECT count(*) FROM city, country").fetchval()
