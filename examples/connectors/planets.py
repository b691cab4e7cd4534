"""A connector that serves tables from memory: planets.py PORT [CERTIFICATE KEY], with its token in CONNECTOR_TOKEN."""

import hmac
import json
import operator
import os
import sys
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
from pyarrow import flight

PLANETS = pa.table(
    {
        "name": ["Mercury", "Venus", "Earth", "Mars", "Jupiter", "Saturn", "Uranus", "Neptune"],
        "place": pa.array(range(1, 9), pa.int32()),
        "radius_km": [2439.7, 6051.8, 6371.0, 3389.5, 69911.0, 58232.0, 25362.0, 24622.0],
        "rings": [False] * 4 + [True] * 4,
        "discovered": [None] * 6 + [date(1781, 3, 13), date(1846, 9, 23)],
    }
)

COMPARISONS: dict[str, Callable[[pc.Expression, pa.Scalar], pc.Expression]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

MANIFEST = {
    "protocol": 1,
    "name": "planets",
    "operations": ["LIST_TABLES", "PROJECT", "FILTER", "LIMIT"],
    "filters": [*COMPARISONS, "in"],
    "properties": [{"name": "batch_rows", "required": False, "meaning": "The most rows of one batch."}],
}


class Token(flight.ServerMiddlewareFactory):  # type: ignore[misc]
    """Refuses every call that lacks the token."""

    def __init__(self, token: str) -> None:
        self.header = f"Bearer {token}".encode()

    def start_call(self, info: flight.CallInfo, headers: dict[str, list[str]]) -> None:
        if not hmac.compare_digest("".join(headers.get("authorization", [])).encode(), self.header):
            raise flight.FlightUnauthenticatedError("the token is missing or wrong")


class Connector(flight.FlightServerBase):  # type: ignore[misc]
    def __init__(self, tables: dict[str, pa.Table], port: str, *tls: str) -> None:
        self.tables = tables
        super().__init__(
            f"{'grpc+tls' if tls else 'grpc'}://127.0.0.1:{port}",
            tls_certificates=[[Path(path).read_bytes() for path in tls]] if tls else [],
            middleware={"token": Token(os.environ["CONNECTOR_TOKEN"])},
        )

    def do_action(self, context: flight.ServerCallContext, action: flight.Action) -> list[bytes]:
        if action.type != "manifest":
            raise flight.FlightServerError("there is no such action")
        return [json.dumps(MANIFEST).encode()]

    def list_flights(self, context: flight.ServerCallContext, criteria: bytes) -> Iterator[flight.FlightInfo]:
        for name, table in self.tables.items():
            yield flight.FlightInfo(table.schema, flight.FlightDescriptor.for_path(name), [])

    def get_flight_info(self, context: flight.ServerCallContext, asked: flight.FlightDescriptor) -> flight.FlightInfo:
        table = self.table(json.loads(asked.command))
        return flight.FlightInfo(table.schema, asked, [], table.num_rows)

    def do_get(self, context: flight.ServerCallContext, ticket: flight.Ticket) -> flight.FlightDataStream:
        request = json.loads(ticket.ticket)
        table = self.rows(request)
        return flight.RecordBatchStream(table.to_reader(int(request["properties"].get("batch_rows", 65536))))

    def table(self, request: dict[str, Any]) -> pa.Table:
        if request["schema"] is not None or request["table"] not in self.tables:
            raise flight.FlightServerError(f"there is no table {request['table']!r}")
        return self.tables[request["table"]]

    def rows(self, request: dict[str, Any]) -> pa.Table:
        table = self.table(request)
        for each in request["filters"]:
            column = pc.field(each["column"])
            values = pa.array(each["values"]).cast(table.schema.field(each["column"]).type)
            test = column.isin(values) if each["test"] == "in" else COMPARISONS[each["test"]](column, values[0])
            table = table.filter(test)
        return table.select(request["columns"] or table.column_names).slice(0, request["limit"])

    def run(self) -> None:
        print(f"listening on 127.0.0.1:{self.port}", flush=True)
        self.serve()


if __name__ == "__main__":
    Connector({"planet": PLANETS}, *sys.argv[1:]).run()
