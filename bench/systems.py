"""The servers that servers.sh has started, and nodes that a measurement starts for itself."""

import os
import re
import subprocess
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from json import dumps
from pathlib import Path

import pyarrow

PROGRAM, BENCH = (f"{os.environ['KEYWAY_PROGRAMS']}/{name}" for name in ("keyway", "keyway-bench"))
WORK = Path(os.environ["BENCH_FOLDER"])
PASSWORD = os.environ["KEYWAY_PASSWORD"]
POSTGRES = f"postgres://postgres@127.0.0.1:{os.environ['POSTGRES_PORT']}"


@dataclass
class Node:
    address: str
    pid: int = 0
    password: str = PASSWORD

    def url(self, tablespace: str) -> str:
        return f"keyway://{self.address}/{tablespace}?user=admin&password={self.password}"

    def post(self, tablespace: str, sql: str, kind: str) -> HTTPResponse:
        login = b64encode(f"admin:{self.password}".encode()).decode()
        connection = HTTPConnection(self.address)
        body = dumps({"sql": sql, "tablespace": tablespace, "format": kind})
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        connection.request("POST", "/v1/query", body, headers)
        reply = connection.getresponse()
        if reply.status != 200:
            sys.exit(reply.read().decode())
        return reply

    def query(self, tablespace: str, sql: str) -> pyarrow.RecordBatchReader:
        return pyarrow.ipc.open_stream(self.post(tablespace, sql, "arrow"))

    def rows(self, tablespace: str, sql: str) -> list[tuple[object, ...]]:
        return list(zip(*(column.to_pylist() for column in self.query(tablespace, sql).read_all()), strict=True))

    def shell(self, tablespace: str, script: str) -> None:
        command = [PROGRAM, "sql", self.url(tablespace), "--format", "csv"]
        subprocess.run(command, input=script, check=True, stdout=subprocess.DEVNULL, text=True)

    def deploy(self, *files: Path) -> int:
        """Gives the peak memory of the deploying program, in MB."""
        command = [PROGRAM, "deploy", *map(str, files), "--url", f"keyway://{self.address}"]
        timed = subprocess.run(["time", "--format=%M", *command], capture_output=True, text=True)
        if timed.returncode:
            sys.exit(timed.stderr)
        return int(timed.stderr.split()[-1]) >> 10

    def megabytes(self, kind: str) -> int:
        """`VmHWM` is the peak, `VmRSS` the present, and `RssAnon` that without mapped files."""
        return int(re.findall(rf"{kind}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) >> 10


KEYWAY = Node(os.environ["KEYWAY_ADDRESS"])


def next_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout, "it is piped"
    return process.stdout.readline()


@contextmanager
def serving(data: Path | str, *options: str) -> Iterator[Node]:
    serve = [PROGRAM, "serve", "--data-dir", str(data), "--listen", "127.0.0.1:0", *options]
    environment = os.environ | {"KEYWAY_ADMIN_PASSWORD": PASSWORD}
    with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as node:
        try:
            yield Node(next_line(node).split()[-1], node.pid)
        finally:
            node.terminate()


def psql(script: str, database: str = "postgres") -> str:
    command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", f"{POSTGRES}/{database}"]
    return subprocess.run(command, input=script, check=True, stdout=subprocess.PIPE, text=True).stdout


def mariadb(script: str) -> str:
    command = ["mariadb", "--no-defaults", f"--socket={WORK}/mariadb/socket", "--user=root", "--local-infile", "tpch"]
    return subprocess.run(command, input=script, check=True, stdout=subprocess.PIPE, text=True).stdout
