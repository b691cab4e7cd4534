//! Runs a node whose users see the rows that the program says: `cargo run --example policy`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use keyway::blocking::Client;
use keyway::{Result, SqlState};
use keyway_node::{Policy, Reading, Server, ServerOptions, Sight};

/// Each user's clearance, which may change at any time.
#[derive(Default)]
struct Clearances(Mutex<HashMap<String, u8>>);

impl Policy for Clearances {
    fn governs(&self, tablespace: &str, table: &str) -> bool {
        (tablespace, table) == ("lab", "report")
    }

    fn sight(&self, reading: &Reading) -> Result<Sight> {
        let clearance = self.0.lock().unwrap().get(reading.user).copied();
        let clearance = clearance.ok_or_else(|| SqlState::NOT_ALLOWED.error("you have no clearance"))?;
        Ok(Sight { rows: Some(format!("secrecy <= {clearance}")), masks: Vec::new() })
    }
}

pub fn main() -> Result<()> {
    let (folder, clearances) = (tempfile::tempdir().expect("a temporary folder"), Arc::new(Clearances::default()));
    let server = Server::start(ServerOptions {
        listen: "127.0.0.1:0".into(),
        admin_password: Some("secret".into()),
        policy: Some(clearances.clone()),
        ..ServerOptions::new(folder.path())
    })?;
    let connect = |user| Client::connect(&format!("keyway://{}/?user={user}&password=secret", server.address()));
    let admin = connect("admin")?;
    admin.query("CREATE SCHEMA lab", &[])?;
    admin.query("CREATE TABLE lab.report AS SELECT * FROM generate_series(1, 5) AS secrecy", &[])?;
    admin.query("CREATE USER ann PASSWORD 'secret'", &[])?;
    admin.query("GRANT READ ON lab.report TO ann", &[])?;

    let ann = connect("ann")?;
    let count = || -> Result<i64> {
        ann.query("SELECT count(*) FROM lab.report", &[])?.next_row()?.expect("a count has a row").get(0)
    };
    assert_eq!(count().map_err(|error| error.state()), Err(SqlState::NOT_ALLOWED));
    for clearance in [9, 4, 2] {
        clearances.0.lock().unwrap().insert("ann".into(), clearance);
        assert_eq!(count()?, i64::from(clearance.min(5)));
    }
    server.stop()
}
