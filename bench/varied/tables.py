"""Tables of many kinds, made from hashes of their rows' numbers, and loaded into all three systems."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
from systems import KEYWAY, WORK, mariadb, psql


@dataclass
class Table:
    name: str
    rows: int
    key: str
    # Each column's definition, and its value in row `n`. `h(n, salt, limit)` is spread evenly below its limit.
    columns: dict[str, str]
    index: str | None = None

    def definition(self) -> str:
        return ", ".join(["n BIGINT", *self.columns])

    def toml(self, file: str | None = None) -> str:
        index = f"indexes = ['{self.index}']" if self.index else ""
        source = f"from = '{file or self.name}.csv'\ncolumns = '{self.definition()}'"
        return f"[tables.{self.name}]\nkey = {self.key.split(', ')}\n{source}\n{index}\n"

    def write(self) -> None:
        """In the order of the key, in which the peers then store the rows."""
        values = ", ".join(f"{value} AS {column.split()[0]}" for column, value in self.columns.items())
        rows = f"SELECT n, {values} FROM range({self.rows}) t(n) ORDER BY {self.key}, n"
        DUCKDB.execute(f"COPY ({rows}) TO '{WORK / self.name}.csv'")

    def postgres(self, file: str | None = None) -> str:
        indexes = [f"CREATE INDEX ON {self.name} ({columns});" for columns in (self.key, self.index) if columns]
        return f"""BEGIN; CREATE TABLE {self.name} ({self.definition()});
            \\copy {self.name} FROM '{WORK / (file or self.name)}.csv' (FORMAT csv, HEADER, FREEZE)
            COMMIT; {" ".join(indexes)} ANALYZE {self.name};\n"""

    def mariadb(self, file: str | None = None) -> str:
        # InnoDB stores rows in the order of the primary key.
        primary = self.key if self.key == "n" else f"{self.key}, n"
        names = [column.split()[0] for column in self.columns]
        index = f"CREATE INDEX other ON {self.name} ({self.index});" if self.index else ""
        return f"""CREATE TABLE {self.name} ({self.definition()}, PRIMARY KEY ({primary}));
            LOAD DATA LOCAL INFILE '{WORK / (file or self.name)}.csv' INTO TABLE {self.name} FIELDS TERMINATED BY ','
            IGNORE 1 LINES (n, @{", @".join(names)}) SET {", ".join(f"{it} = nullif(@{it}, '')" for it in names)};
            {index} ANALYZE TABLE {self.name};\n"""


DUCKDB = duckdb.connect()
DUCKDB.execute("CREATE MACRO h(n, salt, top) AS (hash(n * 1000 + salt) % top)::BIGINT")
AMOUNT = {"amount DECIMAL(12,2)": "(h(n, 1, 10000000) * 0.01)::DECIMAL(12,2)"}
DAY = {"day DATE": "DATE '2020-01-01' + h(n, 2, 2000)::INT"}
NOTE = {"note VARCHAR(32)": "left(md5(n::TEXT), 8 + h(n, 3, 24))"}
PLAIN = AMOUNT | DAY | NOTE
MIXED = [("INT", "h(n, {}, 1000000)"), ("VARCHAR(12)", "'v' || h(n, {}, 100000000)"), ("BIGINT", "h(n, {}, 1e15)")]


def mixed(count: int, template: str = "{}") -> dict[str, str]:
    kinds = [(number, *MIXED[number % 3]) for number in range(count)]
    return {f"c{at} {kind}": template.format(value.format(at), at=500 + at) for at, kind, value in kinds}


def events(name: str, rows: int) -> Table:
    return Table(name, rows, "owner", {"owner BIGINT": f"h(n, 4, {rows // 10})"} | AMOUNT | DAY)


ACCOUNT = Table("account", 500_000, "n", {"serial BIGINT": "h(n, 5, 1e12)"} | PLAIN, index="serial")
TABLES = [
    ACCOUNT,
    Table("login", 500_000, "email", {"email VARCHAR(60)": "'user.' || h(n, 6, 1e12) || '@example.org'"} | PLAIN),
    Table(
        "reading",
        500_000,
        "tenant, device",
        {"tenant INT": "h(n, 7, 500)", "device VARCHAR(20)": "'sensor-' || h(n, 8, 200)"} | PLAIN,
    ),
    # A key's share of the rows is inverse to its rank.
    Table("click", 500_000, "page", {"page BIGINT": "floor(pow(100000, h(n, 9, 1e6) / 1e6))::BIGINT"} | PLAIN),
    Table("wide", 10_000, "n", mixed(200)),
    Table(
        "document", 4_000, "n", {"body TEXT": "list_aggr([md5(n || '/' || i) FOR i IN range(500)], 'string_agg', ' ')"}
    ),
    Table("sparse", 100_000, "n", mixed(40, "CASE WHEN h(n, {at}, 10) = 0 THEN {} END")),
    Table(
        "payment", 500_000, "payer", {"payer BIGINT": "h(n, 10, 100000)", "payee BIGINT": "h(n, 11, 500000)"} | AMOUNT
    ),
    events("event", 1_500_000),
    events("event10", 15_000_000),
]
MANY = [Table(f"part{number}", 1_000, "n", PLAIN) for number in range(400)]


def tablespace(name: str, partitions: int, tables: str) -> Path:
    file = WORK / f"{name}.toml"
    file.write_text(f"name = '{name}'\npartitions = {partitions}\n{tables}")
    return file


def load() -> None:
    for table in [*TABLES, MANY[0]]:
        table.write()
    KEYWAY.deploy(
        tablespace("varied", 16, "".join([*(it.toml() for it in TABLES), *(it.toml("part0") for it in MANY)])),
        tablespace("one", 1, ACCOUNT.toml()),
        tablespace("thousand", 1000, ACCOUNT.toml()),
    )
    psql("".join([*(it.postgres() for it in TABLES), *(it.postgres("part0") for it in MANY), "CHECKPOINT;"]))
    mariadb("".join([*(it.mariadb() for it in TABLES), *(it.mariadb("part0") for it in MANY)]))
