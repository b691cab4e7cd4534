"""Times a small and a large query of each feature through every interface. Words pick features by their titles."""

import csv
import json
import random
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import calls
from figures import heading, line
from systems import BENCH, KEYWAY, PASSWORD, WORK, mariadb, next_line, psql
from tables import DUCKDB, PLAIN, Table, tablespace

WORDS = set(sys.argv[1:])
ROWS, MILLIS = (2_000, 10) if "small" in WORDS else (100_000, 100)
KEYS = random.Random(1).sample(range(ROWS), 1000)
CERTIFICATE = WORK / "keyway/tls-certificate.pem"

ITEM = Table("item", ROWS, "n", PLAIN)
BULK = Table("bulk", 5 * ROWS, "n", PLAIN)
# A word's share of the texts is inverse to its number.
PROSE = "list_aggr(['w' || floor(pow(50000, h(n, i, 1e6) / 1e6))::INT FOR i IN range(20)], 'string_agg', ' ')"
REVIEW = Table("review", ROWS, "k", {"k BIGINT": "n // 100", "body TEXT": PROSE})
DEGREES = {"lon DOUBLE PRECISION": "h(n, 1, 4e7) / 1e6", "lat DOUBLE PRECISION": "35 + h(n, 2, 25e6) / 1e6"}
PLACE = Table("place", ROWS, "k", {"k BIGINT": "n // 100"} | DEGREES)
TABLES = [ITEM, BULK, REVIEW, PLACE]
SEEN, MASK = "amount < 90000", "'****' || right(note, 4)"


@dataclass
class Query:
    title: str
    sql: str
    # The parameters of each call.
    values: Sequence[Sequence[object]] = field(default_factory=lambda: [[]])
    # Where PostgreSQL's differs.
    peer_sql: str | None = None


@dataclass
class Feature:
    title: str
    url: str
    queries: list[Query]
    peer_name: str = ""
    peer: calls.System = field(default_factory=calls.postgres)


def load_postgres() -> None:
    for name, file in [("server.crt", CERTIFICATE), ("server.key", CERTIFICATE.with_name("tls-key.pem"))]:
        shutil.chown(shutil.copy(file, WORK / "postgres/data" / name), (WORK / "postgres").owner())
    foreign = "CREATE FOREIGN TABLE pg_{0} ({1}) SERVER source OPTIONS (table_name '{0}');".format
    psql(f"""{"".join(table.postgres() for table in TABLES)}
        CREATE EXTENSION postgres_fdw; CREATE EXTENSION dblink; CREATE EXTENSION postgis;
        CREATE SERVER source FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '127.0.0.1', port '{calls.POSTGRES_PORT}', sslmode 'disable', fetch_size '10000');
        CREATE USER MAPPING FOR postgres SERVER source OPTIONS (user 'postgres');
        CREATE TABLE visit (n bigint, page text);
        {foreign("item", ITEM.definition())} {foreign("visit", "n bigint, page text")}

        ALTER TABLE review ADD words tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED;
        CREATE INDEX ON review USING gin (words);
        ALTER TABLE place ADD round geography GENERATED ALWAYS AS (ST_Point(lon, lat, 4326)::geography) STORED;

        CREATE USER reader PASSWORD '{PASSWORD}';
        ALTER TABLE item ENABLE ROW LEVEL SECURITY;
        CREATE POLICY seen ON item USING ({SEEN});
        CREATE VIEW guarded WITH (security_invoker) AS SELECT n, amount, day, {MASK} AS note FROM item;
        GRANT SELECT ON item, guarded TO reader;

        VACUUM (FREEZE, ANALYZE); ALTER SYSTEM SET ssl = on; SELECT pg_reload_conf();""")


def load_sqlite() -> None:
    with closing(sqlite3.connect(WORK / "item.db")) as database, database, (WORK / "item.csv").open() as file:
        database.execute(f"CREATE TABLE item ({ITEM.definition()}, PRIMARY KEY (n))")
        database.executemany("INSERT INTO item VALUES (:n, :amount, :day, :note)", csv.DictReader(file))


def load() -> None:
    for table in TABLES:
        table.write()
    load_postgres()
    load_sqlite()
    mariadb(ITEM.mariadb())
    DUCKDB.execute(
        f"COPY (SELECT * REPLACE (amount::DECIMAL(12,2) AS amount) FROM '{WORK}/item.csv') TO '{WORK}/item.parquet'"
    )
    text = f"""{ITEM.toml()}{BULK.toml()}{PLACE.toml()}{REVIEW.toml()}search = 'body'
        {replace(ITEM, name="guarded").toml("item")}rows.public = '{SEEN}'\nmasks.note = "{MASK}"
        [tables.pg_visit]\nsources = [{{ connection = 'pg', table = 'visit' }}]\n"""
    for name, url in {
        "pg": calls.postgres_url(),
        "mariadb": f"mysql://bench:bench@127.0.0.1:{calls.MARIADB_PORT}/tpch",
        "sqlite": "sqlite:item.db",
        "odbc": f"odbc:{calls.psqlodbc(Driver='psqlodbcw.so')}",
    }.items():
        text += f"[connections.{name}]\nurl = '{url}'\n"
        text += f"[tables.{name}_item]\nsources = [{{ connection = '{name}', table = 'item' }}]\n"
    for name in ("csv", "parquet"):
        text += f"[tables.{name}_item]\ncolumns = '{ITEM.definition()}'\nsources = ['item.{name}']\n"
    KEYWAY.deploy(tablespace("features", 16, text))
    KEYWAY.shell("features", f"CREATE USER reader PASSWORD '{PASSWORD}'; GRANT READ ON features.guarded TO reader")


def everything(sql: str, rows: int = ROWS, peer_sql: str | None = None) -> Query:
    return Query(f"{rows:,} rows", sql, peer_sql=peer_sql)


def reading(table: str, columns: str = "*") -> list[Query]:
    sql = f"SELECT {columns} FROM {table}"
    return [Query("One row", f"{sql} WHERE n = ?", [[key] for key in KEYS]), everything(sql)]


def inserting(table: str, rows: int) -> Query:
    """With `RETURNING`, so that there is an answer to compare."""
    sql = f"INSERT INTO {{}} VALUES {', '.join(['(?, ?)'] * rows)} RETURNING n".format
    values = [[value for key in KEYS[:rows] for value in (key, f"/page/{key}")]]
    return Query(f"Insert {rows:,}", sql("pg_visit"), values, sql(table))


def searching() -> list[Query]:
    # Without the subquery, PostgreSQL's prepared plan parses the word again for each row.
    own, peer = "search(body, ?)", "words @@ (SELECT websearch_to_tsquery('english', ?))"
    keyed, common = "SELECT n, body FROM review WHERE {} AND k = ?".format, "SELECT n, body FROM review WHERE {}".format
    return [
        Query("A word within one key", keyed(own), [[f"w{20 + key % 40}", key // 100] for key in KEYS], keyed(peer)),
        Query("All texts with a common word", common(own), [["w20"]], common(peer)),
    ]


def spatial() -> list[Query]:
    nearest, near = "SELECT n FROM place WHERE k = ? ORDER BY {} LIMIT 3".format, "SELECT n FROM place WHERE {}".format
    return [
        Query(
            "The 3 nearest within one key",
            nearest("ST_DistanceSpheroid(ST_Point(lon, lat), ?)"),
            [[key // 100, f"POINT({key % 40} {35 + key % 25})"] for key in KEYS],
            nearest("ST_Distance(round, CAST(? AS text)::geography)"),
        ),
        Query(
            "All within 500 km, without an index",
            near("ST_DWithin(ST_Point(lon, lat), 'POINT(20 50)', 500000, true)"),
            peer_sql=near("ST_DWithin(round, 'POINT(20 50)'::geography, 500000)"),
        ),
    ]


def own_features() -> Iterator[Feature]:
    url = KEYWAY.url("features")
    yield Feature("Live PostgreSQL", url, reading("pg_item"), "postgres_fdw")
    for name in ("MariaDB", "SQLite", "ODBC", "CSV", "Parquet"):
        yield Feature(f"Live {name}", url, reading(f"{name.lower()}_item"))
    own, peer = "SELECT * FROM dblink('pg', '{}')", f"SELECT * FROM dblink('source', '{{}}') t ({ITEM.definition()})"
    one, whole = "SELECT * FROM item WHERE n = 7", "SELECT * FROM item"
    passed = [Query("One row", own.format(one), peer_sql=peer.format(one))]
    yield Feature("dblink", url, [*passed, everything(own.format(whole), ROWS, peer.format(whole))], "dblink")
    yield Feature("Writes", url, [inserting("pg_visit", 1)], "postgres_fdw")
    # postgres_fdw would send these one by one.
    yield Feature("Writes", url, [inserting("visit", 1000)], "The source itself")
    yield Feature("Text search", url, searching(), "`tsvector` with GIN")
    yield Feature("Spatial", url, spatial(), "PostGIS")
    yield Feature(
        "TLS", f"{url}&tls_ca={CERTIFICATE}", reading("item"), "PostgreSQL", calls.postgres(sslmode="require")
    )
    reader = url.replace("user=admin", "user=reader")
    yield Feature("Row filter and mask", reader, reading("guarded"), "Row security, a view", calls.postgres("reader"))
    fetches = [everything("SELECT * FROM bulk WHERE n < 1000", 1000), everything("SELECT * FROM bulk", BULK.rows)]
    yield Feature("Bulk fetch", url, fetches, "PostgreSQL")


def served_features(urls: dict[str, str]) -> Iterator[Feature]:
    """Those of `keyway-bench sources`, without floats and booleans, which each interface spells in its own way."""
    for title, name, columns in [("Web service", "web", "n, label"), ("Outside connector", "connector", "id, label")]:
        sql = f"SELECT {columns} FROM {{}}".format
        yield Feature(title, urls[name], [everything(sql("small"), 100), everything(sql("large"))])
    yield Feature("MongoDB", urls["mongodb"], reading("t", "n, label"))
    messages = [Query("The first 10", "SELECT n FROM m LIMIT 10"), everything("SELECT n FROM m")]
    yield Feature("Stored MQTT messages", urls["mqtt"], messages)
    keyed = Query("A key's 10 rows", "SELECT * FROM t WHERE customer = ?", [[key // 10] for key in KEYS])
    grouped = Query(f"{ROWS:,} rows into 1,000 groups", "SELECT amount, count(*), sum(n) FROM t GROUP BY amount")
    yield Feature("Cluster of three", urls["cluster"], [keyed, grouped, everything("SELECT * FROM t")])
    yield Feature("Across a link", urls["link"], [keyed, everything("SELECT * FROM t")])


def millis(rate: float) -> str:
    """With three digits at least."""
    return f"{1000 / rate:,.{sum(rate > limit for limit in (10, 100, 1000))}f}"


def measure(feature: Feature, query: Query, warming: int) -> None:
    systems, sqls = [calls.keyway(feature.url)], [query.sql]
    if feature.peer_name:
        systems, sqls = [*systems, feature.peer], [*sqls, query.peer_sql or query.sql]
    files = [calls.write(([sql, *values] for values in query.values), f"calls{at}") for at, sql in enumerate(sqls)]
    for system, file in zip(systems, files, strict=True):
        system["JDBC"](file, 1, warming)
    cells = calls.cells(calls.rates(systems, files, 1, MILLIS), millis)
    line(feature.title, query.title, *cells, feature.peer_name)


# It stops its servers when its input ends.
serve, pipe = [BENCH, "sources", str(ROWS)], subprocess.PIPE
with (
    (WORK / "sources.log").open("w") as log,
    subprocess.Popen(serve, stdin=pipe, stdout=pipe, stderr=log, text=True) as sources,
):
    load()
    served = next_line(sources) or sys.exit((WORK / "sources.log").read_text())
    words, features = WORDS - {"small"}, [*own_features(), *served_features(json.loads(served))]
    chosen = [it for it in features if not words or any(word in it.title for word in words)]
    heading("Milliseconds a call, one client", "Query", *calls.TITLES, "Beside")
    for feature in chosen:
        for query in feature.queries:
            # A JVM is slow at first, and again when it first encrypts.
            measure(feature, query, (20 if feature is chosen[0] or feature.title == "TLS" else 2) * MILLIS)
