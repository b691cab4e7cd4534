"""connector.py serve SMALL LARGE: the example connector with tables of so many rows.
connector.py read PORT: for each line `TABLE TIMES`, reads it so often, and prints seconds and a sum."""

import json
import os
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from planets import Connector
from pyarrow import flight


def table(rows: int) -> pa.Table:
    ids = np.arange(rows)
    return pa.table({"id": ids, "amount": ids * 0.5, "label": pa.array(ids * 7919).cast(pa.string())})


def read(port: str) -> None:
    client = flight.connect(f"grpc://127.0.0.1:{port}")
    options = flight.FlightCallOptions(headers=[(b"authorization", f"Bearer {os.environ['CONNECTOR_TOKEN']}".encode())])
    for name, times in map(str.split, sys.stdin):
        columns = ["id", "amount", "label"]
        request: object = {
            "properties": {},
            "schema": None,
            "table": name,
            "columns": columns,
            "filters": [],
            "limit": None,
        }
        ticket, began, total = flight.Ticket(json.dumps(request)), time.perf_counter(), 0
        for _ in range(int(times)):
            total = sum(pc.sum(chunk.data["id"]).as_py() for chunk in client.do_get(ticket, options))
        print(time.perf_counter() - began, total, flush=True)


if sys.argv[1] == "serve":
    Connector({"small": table(int(sys.argv[2])), "large": table(int(sys.argv[3]))}, "0").run()
else:
    read(sys.argv[2])
