"""A SQLAlchemy dialect for Keyway over pyodbc. Importing this module registers it.

create_engine("keyway://USER:PASSWORD@HOST:PORT/TABLESPACE?option=value")
"""

from typing import Any

from sqlalchemy import types
from sqlalchemy.dialects import registry
from sqlalchemy.engine import URL, Connection
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.engine.interfaces import (
    ConnectArgsType,
    ReflectedColumn,
    ReflectedForeignKeyConstraint,
    ReflectedIndex,
    ReflectedPrimaryKeyConstraint,
)
from sqlalchemy.exc import NoSuchTableError
from sqlalchemy.sql.compiler import IdentifierPreparer, SQLCompiler

TYPES: dict[str, types.TypeEngine[Any]] = {
    "boolean": types.BOOLEAN(),
    "tinyint": types.SMALLINT(),
    "smallint": types.SMALLINT(),
    "integer": types.INTEGER(),
    "bigint": types.BIGINT(),
    "real": types.REAL(),
    "double precision": types.DOUBLE_PRECISION(),
    "bytea": types.LargeBinary(),
    "date": types.DATE(),
    "time": types.TIME(),
    "timestamp": types.TIMESTAMP(),
    "timestamptz": types.TIMESTAMP(timezone=True),
    "uuid": types.Uuid(as_uuid=False),
}


class Compiler(SQLCompiler):
    def limit_clause(self, select: Any, **options: Any) -> str:
        clauses = {"LIMIT": select._limit_clause, "OFFSET": select._offset_clause}
        return "".join(f" {word} {self.process(n, **options)}" for word, n in clauses.items() if n is not None)


class Preparer(IdentifierPreparer):
    """Quotes every name. That changes no meaning, since quoted names too match without regard to case."""

    def _requires_quotes(self, value: str) -> bool:
        return True


class KeywayDialect(DefaultDialect):
    name = "keyway"
    driver = "pyodbc"
    default_paramstyle = "qmark"
    statement_compiler = Compiler
    preparer = Preparer
    supports_statement_cache = True
    supports_native_boolean = True
    supports_native_decimal = True
    supports_native_uuid = True

    @classmethod
    def import_dbapi(cls) -> Any:
        import pyodbc  # type: ignore[import-not-found]

        return pyodbc

    def create_connect_args(self, url: URL) -> ConnectArgsType:
        host = f"[{url.host}]" if url.host and ":" in url.host else url.host
        given = {
            "driver": None if "dsn" in url.query else "Keyway",
            "server": f"{host}:{url.port}" if url.port else host,
            "tablespace": url.database,
            "uid": url.username,
            "pwd": url.password,
        }
        given |= {keyword.lower(): values[0] for keyword, values in url.normalized_query.items()}
        braced = (f"{keyword}={{{value.replace('}', '}}')}}}" for keyword, value in given.items() if value)
        return [";".join(braced)], {}

    def is_disconnect(self, e: Exception, connection: Any, cursor: Any) -> bool:
        return bool(e.args) and str(e.args[0]).startswith("08")

    def _get_default_schema_name(self, connection: Connection) -> str:
        return str(connection.exec_driver_sql("SELECT current_schema()").scalar() or "")

    def _catalog(self, connection: Connection, function: str, schema: str | None, **arguments: str) -> list[Any]:
        """Calls a catalog function of ODBC. Its names are patterns, so they are escaped."""
        arguments["schema"] = schema or self.default_schema_name or ""
        escapes = str.maketrans({special: f"\\{special}" for special in "\\%_"})
        cursor = connection.connection.cursor()
        try:
            return list(getattr(cursor, function)(**{key: name.translate(escapes) for key, name in arguments.items()}))
        finally:
            cursor.close()

    def get_schema_names(self, connection: Connection, **_: Any) -> list[str]:
        return list(connection.exec_driver_sql("SELECT schema_name FROM information_schema.schemata").scalars())

    def get_table_names(self, connection: Connection, schema: str | None = None, **_: Any) -> list[str]:
        return [row.table_name for row in self._catalog(connection, "tables", schema, tableType="TABLE")]

    def get_view_names(self, connection: Connection, schema: str | None = None, **_: Any) -> list[str]:
        return [row.table_name for row in self._catalog(connection, "tables", schema, tableType="VIEW")]

    def has_table(self, connection: Connection, table_name: str, schema: str | None = None, **_: Any) -> bool:
        # pandas asks this of every query's text, so the name is compared here and not sent.
        return any(row.table_name.lower() == table_name.lower() for row in self._catalog(connection, "tables", schema))

    def get_columns(
        self, connection: Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> list[ReflectedColumn]:
        rows = self._catalog(connection, "columns", schema, table=table_name)
        if not rows:
            raise NoSuchTableError(table_name)
        return [
            {"name": row.column_name, "type": column_type(row), "nullable": bool(row.nullable), "default": None}
            for row in rows
        ]

    # A table's key is not unique, and Keyway has no constraints.
    def get_pk_constraint(self, *_: Any, **__: Any) -> ReflectedPrimaryKeyConstraint:
        return {"name": None, "constrained_columns": []}

    def get_foreign_keys(self, *_: Any, **__: Any) -> list[ReflectedForeignKeyConstraint]:
        return []

    def get_indexes(self, *_: Any, **__: Any) -> list[ReflectedIndex]:
        return []


def column_type(row: Any) -> types.TypeEngine[Any]:
    if row.type_name == "numeric":
        return types.NUMERIC(row.column_size, row.decimal_digits)
    return TYPES.get(row.type_name, types.VARCHAR(row.column_size))


registry.register("keyway", __name__, KeywayDialect.__name__)
