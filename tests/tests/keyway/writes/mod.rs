//! Writes to live tables, over real databases.

mod faults;
mod passed;
mod routing;
mod shared;
mod statements;
mod transactions;
mod values;

use keyway::blocking::Client;
use keyway::{Query, Value};
use keyway_tests::{Node, lines};

use crate::live::{Engine, Store, deploy, fails, sorted};

const ENGINES: [Engine; 4] = [Engine::Postgres, Engine::MariaDb, Engine::Sqlite, Engine::Odbc];

/// A table `item` in two databases, which have the ids below 100 and the rest. `low` and `high` read one each.
struct Shop {
    node: Node,
    client: Client,
    stores: [Store; 2],
}

impl Shop {
    fn new(engines: [Engine; 2]) -> Shop {
        Shop::with(engines, "", "")
    }

    /// With more SQL for both databases, and more of the tablespace file.
    fn with(engines: [Engine; 2], script: &str, more: &str) -> Shop {
        let node = Node::start();
        let stores = [Store::new(engines[0], &node, "a"), Store::new(engines[1], &node, "b")];
        let table = "CREATE TABLE item (id BIGINT PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE, \
            stock BIGINT DEFAULT 7 CHECK (stock >= 0), price DECIMAL(8,2), due DATE)";
        stores.iter().for_each(|store| store.run(&format!("{table}; {script}")));
        let tables = "[tables.item]
            columns = 'id BIGINT NOT NULL, name VARCHAR(20), stock BIGINT, price DECIMAL(8,2), due DATE'
            key = 'id'
            sources = [{ name = 'low', connection = 'a', table = 'item', range = [0, 100] },
                { name = 'high', connection = 'b', table = 'item', range = { from = 100 } }]
            [tables.low]
            sources = [{ connection = 'a', table = 'item' }]
            [tables.high]
            sources = [{ connection = 'b', table = 'item' }]";
        let client =
            deploy(&node, &format!("{}{}{tables}\n{more}", stores[0].connection("a"), stores[1].connection("b")));
        Shop { node, client, stores }
    }
}

/// Runs a test on each engine, all at once.
fn on_each(test: impl Fn(Engine) + Sync) {
    std::thread::scope(|scope| {
        for engine in ENGINES {
            let (thread, test) = (std::thread::Builder::new().name(format!("{engine:?}")), &test);
            thread.spawn_scoped(scope, move || test(engine)).unwrap();
        }
    });
}

#[track_caller]
fn count_with(client: &Client, sql: &str, parameters: &[Value]) -> u64 {
    client.query(sql, parameters).unwrap_or_else(|error| panic!("{sql}: {error:?}")).update_count().unwrap()
}

#[track_caller]
fn count(client: &Client, sql: &str) -> u64 {
    count_with(client, sql, &[])
}

#[track_caller]
fn ids(client: &Client, table: &str) -> String {
    lines(client, &format!("SELECT id FROM {table} ORDER BY id")).join(" ")
}

fn execute(client: &Client, query: Query) -> keyway::Result<keyway::blocking::Rows> {
    client.execute(client.ticket(), query)
}
