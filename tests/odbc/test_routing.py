"""The routing cases, in every layout."""

import re
from decimal import Decimal

import pyodbc
import pytest
from node import REPOSITORY, cases

FOLDER = REPOSITORY / "tests/cases/routing"
ODBC_STATES = {"22P02": "22018", "42601": "42000", "42703": "42S22", "42P01": "42S02"}


def comparable(rows, ordered):
    def cell(value):
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if isinstance(value, Decimal):
            text = f"{value:f}"
        return None if value is None else text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", text) else text

    table = [[cell(value) for value in row] for row in rows]
    return table if ordered else sorted(table, key=repr)


def most_partitions(connection, sql):
    at = sql.index("SELECT") if sql.lstrip().lower().startswith("key") else 0
    tables = [row.table_name for row in connection.execute(f"{sql[:at]} EXPLAIN ROUTE {sql[at:]}")]
    return max(tables.count(table) for table in ("customer", "orders", "page"))


@pytest.mark.parametrize("partitions", [1, 8])
@pytest.mark.parametrize("scheme", ["hash", "range"])
def test_every_case_gives_its_answer_within_its_bound(node, scheme, partitions):
    definition = (FOLDER / "routing.toml").read_text().replace('from = "', f'from = "{FOLDER}/')
    node.deploy_text(definition.replace("partitions = 8", f'partitions = {partitions}\nscheme = "{scheme}"'))
    connection = node.connect("routing")
    for case in cases("routing/cases.jsonl") + cases("routing/meaning.jsonl"):
        sql, state, bound = case["sql"], case.get("sqlstate"), case.get("partitions_at_most")
        try:
            rows = connection.execute(sql).fetchall()
        except pyodbc.Error as error:
            refused = case.get("may_refuse") and error.args[0] == "HYC00"
            assert refused or error.args[0] == ODBC_STATES.get(state, state), (sql, error)
            continue
        assert state is None and comparable(rows, case["ordered"]) == comparable(case["rows"], case["ordered"]), sql
        assert bound is None or most_partitions(connection, sql) <= bound, sql
