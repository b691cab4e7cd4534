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
from itertools import chain, pairwise

import calls
import windows
from figures import heading, line
from systems import BENCH, KEYWAY, PASSWORD, WORK, Node, mariadb, next_line, psql, serving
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
STOCK = replace(ITEM, name="stock")
TABLES = [ITEM, BULK, REVIEW, PLACE, STOCK]
SEEN, MASK = "amount < 90000", "'****' || right(note, 4)"


@dataclass
class Query:
    title: str
    # Several take turns, and have no parameters.
    sql: str | list[str]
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

        ALTER TABLE stock ADD PRIMARY KEY (n); {foreign("stock", STOCK.definition())}
        -- A deleted row comes back, so that each call finds the same.
        CREATE FUNCTION restock() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO public.stock SELECT * FROM gone; RETURN NULL; END';
        CREATE TRIGGER restock AFTER DELETE ON stock REFERENCING OLD TABLE AS gone EXECUTE FUNCTION restock();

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
    typed = f"SELECT * REPLACE (amount::DECIMAL(12,2) AS amount) FROM '{WORK}/item.csv'"
    DUCKDB.execute(f"COPY ({typed}) TO '{WORK}/item.parquet'; COPY ({typed}) TO '{WORK}/item.jsonl' (FORMAT json)")
    text = f"""{ITEM.toml()}{BULK.toml()}{PLACE.toml()}{REVIEW.toml()}search = 'body'
        {replace(ITEM, name="guarded").toml("item")}rows.public = '{SEEN}'\nmasks.note = "{MASK}"
        [tables.pg_visit]\nsources = [{{ connection = 'pg', table = 'visit' }}]
        [tables.pg_stock]\nsources = [{{ connection = 'pg', table = 'stock' }}]\n"""
    for name, url in {
        "pg": calls.postgres_url(),
        "mariadb": f"mysql://bench:bench@127.0.0.1:{calls.MARIADB_PORT}/tpch",
        "sqlite": "sqlite:item.db",
        "odbc": f"odbc:{calls.psqlodbc(Driver='psqlodbcw.so')}",
    }.items():
        text += f"[connections.{name}]\nurl = '{url}'\n"
        text += f"[tables.{name}_item]\nsources = [{{ connection = '{name}', table = 'item' }}]\n"
    for name in ("csv", "parquet", "jsonl"):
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


def revising(verb: str, sql: str) -> list[Query]:
    one, many = f"{sql} WHERE n = ? RETURNING n", f"{sql} WHERE n < 1000 RETURNING n"
    return [Query(f"{verb} 1", one, [[key] for key in KEYS]), Query(f"{verb} 1,000", many)]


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
    for name in ("MariaDB", "SQLite", "ODBC", "CSV", "Parquet", "JSONL"):
        yield Feature(f"Live {name}", url, reading(f"{name.lower()}_item"))
    own, peer = "SELECT * FROM dblink('pg', '{}')", f"SELECT * FROM dblink('source', '{{}}') t ({ITEM.definition()})"
    one, whole = "SELECT * FROM item WHERE n = 7", "SELECT * FROM item"
    passed = [Query("One row", own.format(one), peer_sql=peer.format(one))]
    yield Feature("dblink", url, [*passed, everything(own.format(whole), ROWS, peer.format(whole))], "dblink")
    yield Feature("Writes", url, [inserting("pg_visit", 1)], "postgres_fdw")
    # postgres_fdw would send these one by one.
    yield Feature("Writes", url, [inserting("visit", 1000)], "The source itself")
    yield Feature("Writes", url, revising("Update", "UPDATE pg_stock SET amount = amount + 1"), "postgres_fdw")
    yield Feature("Writes", url, revising("Delete", "DELETE FROM pg_stock"), "postgres_fdw")
    yield Feature("Text search", url, searching(), "`tsvector` with GIN")
    yield Feature("Spatial", url, spatial(), "PostGIS")
    yield Feature(
        "TLS", f"{url}&tls_ca={CERTIFICATE}", reading("item"), "PostgreSQL", calls.postgres(sslmode="require")
    )
    reader = url.replace("user=admin", "user=reader")
    yield Feature("Row filter and mask", reader, reading("guarded"), "Row security, a view", calls.postgres("reader"))
    fetches = [everything("SELECT * FROM bulk WHERE n < 1000", 1000), everything("SELECT * FROM bulk", BULK.rows)]
    yield Feature("Bulk fetch", url, fetches, "PostgreSQL")


def catalog_features(node: Node) -> Iterator[Feature]:
    """On a node of their own, whose catalog grows from one to the next."""
    replacing = [f"CREATE OR REPLACE VIEW v AS SELECT {number} AS n" for number in range(20)]
    node.shell("", "CREATE SCHEMA own")
    for known, tables in pairwise([0, 1, 400]):
        node.shell("own", "".join(f"CREATE TABLE t{number} (n BIGINT);" for number in range(known, tables)))
        psql("".join(f"CREATE TABLE t{number} (n BIGINT);" for number in range(known, tables)))
        view = Query(f"Replace a view, beside {tables} table(s)", replacing)
        yield Feature("Definitions", node.url("own"), [view], "PostgreSQL, without `fsync`")
        yield Feature("Procedures", node.url("own"), [Query(f"List {tables} table(s)", "CALL listlts()")])


def spilling(node: Node) -> Iterator[Feature]:
    node.deploy(tablespace("spilled", 16, BULK.toml()))
    sort = Query(f"Sort {BULK.rows:,} rows", "SELECT * FROM bulk ORDER BY note, n")
    group = Query("Group them by a text", "SELECT count(*) AS notes FROM (SELECT note FROM bulk GROUP BY 1) g")
    yield Feature("Beyond `--memory 16MB`", node.url("spilled"), [sort, group], "PostgreSQL, in memory")


def served_features(urls: dict[str, str]) -> Iterator[Feature]:
    """Those of `keyway-bench sources`, without floats and booleans, which each interface spells in its own way."""
    for title, name, columns in [("Web service", "web", "n, label"), ("Outside connector", "connector", "id, label")]:
        sql = f"SELECT {columns} FROM {{}}".format
        yield Feature(title, urls[name], [everything(sql("small"), 100), everything(sql("large"))])
    yield Feature("Live spreadsheet", urls["files"], reading("sheet"))
    yield Feature("Live CSV in S3", urls["files"], reading("s3"))
    yield Feature("MongoDB", urls["mongodb"], reading("t", "n, label"))
    messages = [Query("The first 10", "SELECT n FROM m LIMIT 10"), everything("SELECT n FROM m")]
    yield Feature("Stored MQTT messages", urls["mqtt"], messages)
    keyed = Query("A key's 10 rows", "SELECT * FROM t WHERE customer = ?", [[key // 10] for key in KEYS])
    grouped = Query(f"{ROWS:,} rows into 1,000 groups", "SELECT amount, count(*), sum(n) FROM t GROUP BY amount")
    yield Feature("Cluster of three", urls["cluster"], [keyed, grouped, everything("SELECT * FROM t")])
    on_each = "SELECT * FROM GaianQuery('SELECT {} FROM t_0')".format
    counted = Query("A count from each node", on_each("count(*) AS n"))
    yield Feature("`GaianQuery` on three", urls["cluster"], [counted, everything(on_each("*"))])
    yield Feature("Across a link", urls["link"], [keyed, everything("SELECT * FROM t")])


def millis(rate: float) -> str:
    """With three digits at least."""
    return f"{1000 / rate:,.{sum(rate > limit for limit in (10, 100, 1000))}f}"


def measure(feature: Feature, query: Query, warming: int) -> None:
    systems, sqls = [calls.keyway(feature.url)], [query.sql]
    if feature.peer_name:
        systems, sqls = [*systems, feature.peer], [*sqls, query.peer_sql or query.sql]
    texts = [[sql] if isinstance(sql, str) else sql for sql in sqls]
    lines = [[[sql, *values] for sql in own for values in query.values] for own in texts]
    files = [calls.write(own, f"calls{at}") for at, own in enumerate(lines)]
    for system, file in zip(systems, files, strict=True):
        system["JDBC"](file, 1, warming)
    cells = calls.cells(calls.rates(systems, files, 1, MILLIS), millis)
    line(feature.title, query.title, *cells, feature.peer_name)


def is_chosen(title: str) -> bool:
    words = WORDS - {"small"}
    return not words or any(word in title for word in words)


# It stops its servers when its input ends.
serve, pipe = [BENCH, "sources", str(ROWS)], subprocess.PIPE
with (
    (WORK / "sources.log").open("w") as log,
    subprocess.Popen(serve, stdin=pipe, stdout=pipe, stderr=log, text=True) as sources,
    serving(WORK / "defined") as defined,
    serving(WORK / "spilled", "--memory", "16MB") as small,
):
    load()
    urls = json.loads(next_line(sources) or sys.exit((WORK / "sources.log").read_text()))
    heading("Milliseconds a call, one client", "Query", *calls.TITLES, "Beside")
    features = chain(own_features(), served_features(urls), catalog_features(defined), spilling(small))
    for place, feature in enumerate(it for it in features if is_chosen(it.title)):
        for query in feature.queries:
            # A JVM is slow at first, and again when it first encrypts.
            measure(feature, query, (20 if place == 0 or feature.title == "TLS" else 2) * MILLIS)
    if is_chosen("Windows"):
        windows.measure(urls["mqtt"], urls["broker"], ROWS)
