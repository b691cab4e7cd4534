"""One node for all tests, registered with `keyway odbc install`."""

import pytest
from node import LIBRARY, PROGRAM, REPOSITORY, Node, run

SAMPLE = """
name = "sample"
public = true
[tables.kinds]
columns = '''id INT NOT NULL, code VARCHAR(10), label VARCHAR, amount DECIMAL(6,2), day DATE, at TIMESTAMP, yes BOOLEAN,
    ratio DOUBLE, bytes BYTEA'''
key = ["id"]
indexes = ["code"]
from = "kinds.csv"
[views]
shouted = "SELECT upper(label) AS label FROM kinds"
"""
KINDS = """id,code,label,amount,day,at,yes,ratio,bytes
1,a,Golestān,60.00,1582-10-05,2024-03-10 02:30:00.000001,true,0.5,\\x00ff
2,b,😀😀😀😀😀😀😀😀😀,-0.05,2024-02-29,1969-12-31 23:59:59,false,-1e300,\\x10
3,,,,,,,,
"""


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("node"))
    try:
        node.deploy(REPOSITORY / "examples/world/world.toml")
        node.deploy_text(SAMPLE, kinds=KINDS)
        for name in ("world", "sample"):
            url = f"keyway://{node.address}/{name}"
            run(PROGRAM, "odbc", "install", "--system", "--library", LIBRARY, "--dsn", name, "--url", url)
        yield node
    finally:
        node.kill()


@pytest.fixture
def connection(node):
    connection = node.connect()
    yield connection
    connection.close()
