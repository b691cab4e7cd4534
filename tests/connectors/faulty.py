"""The example connector with more tables, and with the fault that a table's name or the first argument names."""

import json
import os
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
from planets import MANIFEST, PLANETS, Connector
from pyarrow import flight

TYPED = pa.table(
    {
        "small": pa.array([-128, 0, 127, None], pa.int8()),
        "big": [-(2**63), 2**53 + 1, 2**63 - 1, None],
        "unsigned": pa.array([0, 1, 2**64 - 1, None], pa.uint64()),
        "price": pa.array([Decimal("-1.50"), Decimal("0.00"), Decimal("999.99"), None], pa.decimal128(5, 2)),
        "ratio": [float("nan"), -0.0, 1.5, None],
        "word": pa.array(["a'; --", "Z", "é😀", None], pa.large_string()),
        "kind": pa.array(["x", "y", "x", None]).dictionary_encode(),
        "day": [date(1, 1, 1), date(1970, 1, 1), date(9999, 12, 31), None],
        "moment": [datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(2024, 2, 29), datetime(2024, 3, 1), None],
        "instant": pa.array([datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (0, 1, 2)] + [None]),
        "tags": [[1], [], [2, None], None],
    }
)
UNINDEXED = PLANETS.cast(pa.schema(field.with_metadata({"keyway:no_filter": ""}) for field in PLANETS.schema))
WRONG = ["unfiltered", "unlimited", "inclusive", "retyped", "reordered", "failing", "endless"]


class Faulty(Connector):
    def do_action(self, context, action):
        return [json.dumps(MANIFEST | json.loads(sys.argv[1])).encode()]

    def do_get(self, context, ticket):
        print(ticket.ticket.decode(), flush=True)
        request = json.loads(ticket.ticket)
        name = request["table"]
        if name == "unfiltered":
            request["filters"] = []
        elif name == "unlimited":
            request["limit"] = None
        elif name == "inclusive":
            request["filters"] = [each | {"test": "<="} if each["test"] == "<" else each for each in request["filters"]]
        table = self.rows(request)
        if name == "retyped":
            table = table.cast(pa.schema((column, pa.string()) for column in table.column_names))
        elif name == "reordered":
            table = table.select(table.column_names[::-1])
        elif name in ("failing", "endless"):
            return flight.GeneratorStream(table.schema, getattr(self, name)(context, table))
        return flight.RecordBatchStream(table)

    def failing(self, context, table):
        yield table
        raise flight.FlightServerError("the disk broke, under " + os.environ["CONNECTOR_TOKEN"])

    def endless(self, context, table):
        try:
            while not context.is_cancelled():
                yield table
        finally:
            print("stopped", flush=True)


if __name__ == "__main__":
    Faulty(
        {"planet": PLANETS, "typed": TYPED, "unindexed": UNINDEXED} | dict.fromkeys(WRONG, PLANETS), *sys.argv[2:]
    ).run()
