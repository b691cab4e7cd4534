"""Serves a table from memory with pyarrow's Flight server, and fetches it once for each line of input."""

import statistics
import sys
from functools import partial

import pyarrow
from figures import milliseconds
from pyarrow import flight
from systems import KEYWAY

TABLE = KEYWAY.query("tpch", f"SELECT * FROM {sys.argv[1]}").read_all().combine_chunks()


class Server(flight.FlightServerBase):  # type: ignore[misc]
    def do_get(self, context: object, ticket: flight.Ticket) -> flight.RecordBatchStream:
        return flight.RecordBatchStream(pyarrow.Table.from_batches(TABLE.to_batches(int(ticket.ticket))))


def fetch(batch_rows: int) -> int:
    return sum(chunk.data.num_rows for chunk in client.do_get(flight.Ticket(str(batch_rows))))


with Server("grpc://127.0.0.1:0") as server:
    client = flight.connect(f"grpc://127.0.0.1:{server.port}")
    for _ in sys.stdin:
        sizes = (2048, 8192, 65536)
        best = min(statistics.median(milliseconds(partial(fetch, n)) for _ in range(3)) for n in sizes)
        print(1000 / best, 1000 * best, fetch(sizes[0]), 0, flush=True)
