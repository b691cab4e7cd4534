"""Writes this folder's invented data. Needs: pip install openpyxl"""

import random
import sqlite3
from pathlib import Path

import openpyxl

FOLDER = Path(__file__).parent
CITIES = ["Lagos", "Lima", "Oslo", "Pune"]
CUSTOMERS = 12


def main() -> None:
    chance = random.Random(1)
    for shard in (0, 1):
        path = FOLDER / f"shard{shard}.db"
        path.unlink(missing_ok=True)
        database = sqlite3.connect(path)
        database.executescript(
            "PRAGMA page_size = 1024;"
            "CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT, city TEXT) STRICT;"
            "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, cents INTEGER) STRICT;"
        )
        for customer in range(shard, CUSTOMERS, 2):
            city = CITIES[customer % len(CITIES)]
            database.execute("INSERT INTO customer VALUES (?, ?, ?)", (customer, f"Customer {customer}", city))
            orders = [(1000 + 10 * customer + number, customer, chance.randrange(500, 20000)) for number in range(3)]
            database.executemany("INSERT INTO orders VALUES (?, ?, ?)", orders)
        database.commit()
    for year in (2024, 2025):
        rows = [
            f"{year % 100 * 10 + n},{chance.randrange(CUSTOMERS)},{chance.randrange(500, 20000) / 100}"
            for n in range(6)
        ]
        (FOLDER / "archive" / f"orders-{year}.csv").write_text("\n".join(["Order,Customer,Total", *rows, ""]))
    book = openpyxl.Workbook()
    for row in [("City", "Target"), *zip(CITIES, (900, 1200, 700, 1000), strict=True)]:
        book.worksheets[0].append(row)
    book.save(FOLDER / "targets.xlsx")


if __name__ == "__main__":
    main()
