//! `CREATE`, `ALTER` and `DROP`.

mod crashes;
mod init;
mod rows;
mod stored;
mod tables;
mod types;

use keyway::blocking::Client;
use keyway_tests::Node;
use keyway_tests::databases::Database;
use keyway_tests::{lines, query};

/// A node with an empty tablespace `s` of its own.
struct Site {
    node: Node,
    client: Client,
}

impl Site {
    fn new() -> Site {
        Site::of(Node::start())
    }

    fn of(node: Node) -> Site {
        lines(&node.connect(""), "CREATE SCHEMA IF NOT EXISTS s");
        Site { client: node.connect("s"), node }
    }

    /// Whose new tables go to a database, through the connection `db`.
    fn on(database: &Database) -> Site {
        let site = Site::new();
        let file = format!("name = 's'\ndefault_connection = 'db'\n[connections.db]\nurl = '{}'", database.url());
        std::fs::write(site.path(), file).unwrap();
        site.run("CREATE VIEW one AS SELECT 1 AS n; DROP VIEW one");
        site
    }

    /// One for each kind of database that holds tables.
    fn everywhere() -> impl Iterator<Item = Site> {
        let sites: [fn() -> Site; 3] =
            [Site::new, || Site::on(&Database::postgres()), || Site::on(&Database::mariadb())];
        sites.into_iter().map(|site| site())
    }

    fn path(&self) -> std::path::PathBuf {
        self.node.data_dir().join("catalog/s.toml")
    }

    /// After `kill -9`.
    fn restart(&mut self) {
        self.node.restart();
        self.client = self.node.connect("s");
    }

    /// Gives the lines of a script's last statement.
    #[track_caller]
    fn run(&self, script: &str) -> Vec<String> {
        let (statements, rest) = keyway::routing::split(script);
        let mut last = Vec::new();
        for sql in statements.into_iter().chain(Some(rest).filter(|rest| !rest.is_empty())) {
            last = lines(&self.client, sql);
        }
        last
    }

    #[track_caller]
    fn refuses(&self, sql: &str, state: &str, words: &str) {
        let error = query(&self.client, sql, &[]).expect_err(sql);
        assert!(error.state().as_str() == state && error.message().contains(words), "{sql}: {} {error}", error.state());
    }

    fn tables(&self) -> Vec<String> {
        self.run("SELECT table_name FROM information_schema.tables WHERE table_schema = 's' ORDER BY 1")
    }
}
