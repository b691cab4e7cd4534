"""The real `keyway` program, and ways to reach it."""

import json
import os
import subprocess
from pathlib import Path

import pyodbc

PROGRAM, LIBRARY = os.environ["KEYWAY_PROGRAM"], os.environ["KEYWAY_LIBRARY"]
REPOSITORY = Path(__file__).parents[2]
# Every character that a connection string must escape.
PASSWORD = "p;w}={d é"
BRACED_PASSWORD = "{p;w}}={d é}"
SECRET = "the secret of a test's cluster"
# Takes hours unless it is stopped.
SLOW = "SELECT count(*) FROM generate_series(1, 1000000000000) s(n) WHERE n % 7 = 9"

pyodbc.pooling = False


def run(*command, check=True, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=150, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def cases(file):
    return [json.loads(line) for line in (REPOSITORY / "tests/cases" / file).read_text().splitlines()]


class Node:
    def __init__(self, folder, *options):
        self.folder = folder
        self.process = subprocess.Popen(
            [PROGRAM, "serve", "--listen", "127.0.0.1:0", "--data-dir", folder / "data", *options],
            env=os.environ | {"KEYWAY_ADMIN_PASSWORD": PASSWORD, "KEYWAY_CLUSTER_SECRET": SECRET},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.address = self.process.stdout.readline().split()[-1]

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def deploy(self, file):
        credentials = {"KEYWAY_USER": "admin", "KEYWAY_PASSWORD": PASSWORD}
        run(PROGRAM, "deploy", file, "--url", f"keyway://{self.address}", env=os.environ | credentials)

    def deploy_text(self, definition, **files):
        """Each keyword is the name of a CSV file, and its text."""
        for name, text in files.items():
            (self.folder / f"{name}.csv").write_text(text)
        (self.folder / "tablespace.toml").write_text(definition)
        self.deploy(self.folder / "tablespace.toml")

    def string(self, tablespace="world", more=""):
        return f"Driver={LIBRARY};Server={self.address};Tablespace={tablespace};UID=admin;PWD={BRACED_PASSWORD};{more}"

    def connect(self, tablespace="world", more="", **options):
        return pyodbc.connect(self.string(tablespace, more), **options)
