"""`WITH WINDOW`, on the messages of a real Mosquitto. No later message comes that could push a window out."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait

import arrow_odbc
import pyodbc
import pytest
from node import run

SQL = "SELECT message FROM m WHERE message > 0 WITH WINDOW 2 ROWS"


@pytest.fixture(scope="module")
def publish(node):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    # Without a configuration it listens on loopback alone.
    with subprocess.Popen(["/usr/sbin/mosquitto", "-p", port], stderr=subprocess.PIPE, text=True) as broker:
        try:
            assert any(line.endswith("running\n") for line in broker.stderr)
            node.deploy_text(f"""
                name = 'messages'
                connections.b.url = 'mqtt://127.0.0.1:{port}'
                tables.m.columns = 'message INT, msg_received TIMESTAMPTZ'
                tables.m.sources = [{{ connection = 'b', topic = 'm' }}]
            """)
            command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", port, "-q", "1", "-t", "m", "-l"]
            yield lambda *numbers: run(*command, input="".join(f"{number}\n" for number in numbers))
        finally:
            broker.kill()


def cancelled_fetch(cursor):
    with ThreadPoolExecutor() as pool:
        fetch = pool.submit(cursor.fetchone)
        while not wait([fetch], timeout=0.1).done:
            cursor.cancel()
    assert isinstance(fetch.exception(), pyodbc.Error)
    return str(fetch.exception())


@pytest.mark.parametrize("options", ["", "partial=true"])
def test_each_window_arrives_as_it_closes_until_the_statement_is_cancelled(node, publish, options):
    connection = node.connect("messages", options)
    cursor = connection.cursor().execute(SQL)
    for first in (1, 3):
        publish(0, 0, first, first + 1)
        assert [row[0] for row in cursor.fetchmany(2)] == [first, first + 1]
    # A cancel that overtakes its fetch closes the cursor in the driver manager, and tests nothing.
    while "HY010" in (error := cancelled_fetch(cursor)):
        cursor.execute(SQL)
    assert "cancel" in error
    connection.close()


def test_a_block_of_rows_ends_with_its_window(node, publish):
    reader = arrow_odbc.connect(node.string("messages")).read_arrow_batches(SQL, fetch_concurrently=False)
    blocks = iter(reader)
    for first in (1, 3):
        publish(0, 0, first, first + 1)
        assert next(blocks).column(0).to_pylist() == [first, first + 1]
