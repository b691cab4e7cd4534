//! Every kind of statement and every HTTP path, as each kind of user.

use std::collections::BTreeSet;
use std::path::Path;

use keyway::blocking::Client;
use keyway::routing::Statement;
use keyway_tests::mosquitto::Mosquitto;
use keyway_tests::web::{Service, ok};
use keyway_tests::{Node, PASSWORD, lines, repository};

use self::Who::*;
use super::{ALLOWED, add_users, connect, request, run, shop, state};

/// Each may do what those before it may. `Owner` administers the tablespace `shop`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Who {
    Nobody,
    Stranger,
    Reader,
    Writer,
    Owner,
    Administrator,
}

const ALL: [Who; 6] = [Nobody, Stranger, Reader, Writer, Owner, Administrator];

/// Each with the least user who may. `#` stands for a name of the user's own, and `FILE` for a file of the node's.
const STATEMENTS: &[(Who, &str)] = &[
    (Nobody, "SELECT * FROM open.item"),
    (Nobody, "BEGIN"),
    (Nobody, "COMMIT"),
    (Nobody, "ROLLBACK"),
    (Nobody, "BEGIN READ ONLY"),
    (Nobody, "ROLLBACK"),
    (Nobody, "SELECT search('a', 'a'), ST_X('POINT(1 2)')"),
    (Nobody, "SELECT * FROM information_schema.tables"),
    (Nobody, "CALL listspfs()"),
    (Nobody, "CALL listapi()"),
    (Nobody, "CALL listlts()"),
    (Nobody, "CALL listflood()"),
    (Stranger, "ALTER USER CURRENT_USER PASSWORD 'OWN'"),
    (Stranger, "CREATE TOKEN #"),
    (Stranger, "DROP TOKEN #"),
    (Reader, "SELECT * FROM shop.item"),
    (Reader, "key=1; SELECT * FROM shop.item"),
    (Reader, "partition=0; SELECT * FROM shop.item"),
    (Reader, "SELECT * FROM shop.note"),
    (Reader, "SELECT * FROM shop.labels"),
    (Reader, "SELECT * FROM open.peek"),
    (Reader, "SELECT shop.twice(1)"),
    (Reader, "SELECT * FROM shop.note_P, shop.item_0, shop.item_X"),
    (Reader, "SELECT * FROM GaianTable('shop.item')"),
    (Reader, "SELECT * FROM GaianQuery('SELECT * FROM shop.item')"),
    (Reader, "EXPLAIN SELECT * FROM shop.item"),
    (Reader, "EXPLAIN ANALYZE SELECT * FROM shop.note"),
    (Reader, "EXPLAIN ROUTE SELECT * FROM shop.item"),
    (Reader, "CALL nestexec('SELECT * FROM shop.item WHERE id IN (?)', 'SELECT 1')"),
    (Reader, "CALL listexplain('shop.item')"),
    (Reader, "SELECT * FROM shop.page WHERE id = 1"),
    (Reader, "SELECT * FROM shop.page(1)"),
    (Reader, "SELECT * FROM shop.message"),
    (Reader, "SELECT count(*) FROM shop.message WITH WINDOW 1 MILLISECOND"),
    (Writer, "INSERT INTO shop.note VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET n = 2"),
    (Writer, "UPDATE shop.note SET n = 3 RETURNING *"),
    (Writer, "DELETE FROM shop.note"),
    (Writer, "TRUNCATE shop.note"),
    (Owner, "CREATE TABLE shop.# (id INT)"),
    (Owner, "ALTER TABLE shop.# ADD COLUMN n INT"),
    (Owner, "ALTER TABLE shop.# ADD COLUMN m INT"),
    (Owner, "ALTER TABLE shop.# ALTER COLUMN m SET DEFAULT 1"),
    (Owner, "ALTER TABLE shop.# RENAME COLUMN m TO k"),
    (Owner, "ALTER TABLE shop.# ADD CONSTRAINT u# UNIQUE (k)"),
    (Owner, "ALTER TABLE shop.# DROP CONSTRAINT u#"),
    (Owner, "ALTER TABLE shop.# DROP COLUMN k"),
    (Owner, "CREATE INDEX i# ON shop.# (n)"),
    (Owner, "DROP INDEX shop.i#"),
    (Owner, "ALTER TABLE shop.# RENAME TO t#"),
    (Owner, "DROP TABLE shop.t#"),
    (Owner, "CREATE VIEW shop.# AS SELECT 1"),
    (Owner, "DROP VIEW shop.#"),
    (Owner, "CREATE FUNCTION shop.#() RETURNS INT RETURN 1"),
    (Owner, "DROP FUNCTION shop.#"),
    (Owner, "GRANT READ ON shop.item TO spare"),
    (Owner, "REVOKE READ ON TABLESPACE shop FROM spare"),
    (Administrator, "CREATE TABLE open.# (id INT)"),
    (Administrator, "GRANT READ ON open.item TO spare"),
    (Administrator, "CREATE SCHEMA #"),
    (Administrator, "DROP SCHEMA #"),
    (Administrator, "CREATE CONNECTION shop.# URL 'postgres://me@127.0.0.1:1/none'"),
    (Administrator, "GRANT USAGE ON CONNECTION shop.# TO spare"),
    (Administrator, "DROP CONNECTION shop.#"),
    (Administrator, "CREATE USER #"),
    (Administrator, "CREATE ROLE r#"),
    (Administrator, "ALTER USER # PASSWORD NULL"),
    (Administrator, "CREATE TOKEN t FOR #"),
    (Administrator, "DROP TOKEN t FOR #"),
    (Administrator, "GRANT r# TO spare"),
    (Administrator, "ALTER ROLE r# DROP USER spare"),
    (Administrator, "DROP ROLE r#"),
    (Administrator, "DROP USER #"),
    (Administrator, "SELECT * FROM dblink('db', 'SELECT 1')"),
    (Administrator, "SELECT * FROM dblink('sqlite:FILE', 'SELECT 1')"),
    (Administrator, "SELECT * FROM GaianQuery('SELECT 1', '', 'SOURCELIST=all')"),
    (Administrator, "ALTER SESSION SET UDPARAMETER FOR ldblink dblink_secret = 'db'"),
    (Administrator, "CALL getfilestats('FILE')"),
    (Administrator, "CALL setconfigproperty('ALLOW_PROPAGATED_WRITES', 'TRUE')"),
    (Administrator, "CALL setmsgbrokerdetails('127.0.0.1', BROKER, 'news')"),
    (Administrator, "SELECT * FROM GaianQuery('DELETE FROM shop.note_0')"),
];

/// DataFusion's own statements, which reach files and settings.
const FOR_NO_ONE: &[&str] = &[
    "COPY (SELECT 1) TO 'FILE.csv'",
    "COPY shop.note FROM 'FILE'",
    "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'FILE'",
    "SET datafusion.execution.batch_size = 1",
    "SHOW ALL",
    "EXPLAIN ANALYZE COPY (SELECT 1) TO 'FILE.csv'",
    "SELECT * FROM 'FILE'",
    "SELECT * FROM read_csv('FILE')",
    "SELECT 1 INTO shop.t",
];

const PATHS: &[(Who, &str, &str, &str)] = &[
    (Nobody, "GET", "/", ""),
    (Nobody, "GET", "/dashboard/main.js", ""),
    (Nobody, "GET", "/health", ""),
    (Stranger, "GET", "/metrics", ""),
    (Administrator, "GET", "/v1/metrics/recent", ""),
    (Nobody, "GET", "/v1/node", ""),
    (Nobody, "GET", "/v1/session", ""),
    (Nobody, "POST", "/v1/cancel", ""),
    (Nobody, "POST", "/v1/query", r#"{"tablespace": "open", "sql": "SELECT * FROM item"}"#),
    (Reader, "POST", "/v1/query", r#"{"tablespace": "shop", "sql": "SELECT * FROM item"}"#),
    (Writer, "POST", "/v1/query", r#"{"tablespace": "open", "sql": "DELETE FROM shop.note"}"#),
    (Nobody, "GET", "/api/query/open?sql=SELECT+1", ""),
    (Reader, "GET", "/api/query/shop?sql=SELECT+1", ""),
    (Reader, "POST", "/api/query/shop", r#"{"sql": "SELECT 1"}"#),
    (Nobody, "GET", "/api/tablespaces", ""),
    (Nobody, "GET", "/api/overview", ""),
    (Nobody, "GET", "/api/dnodelist", ""),
    (Reader, "GET", "/api/tablespace/shop", ""),
    (Reader, "GET", "/api/tablespace/shop/versions", ""),
    (Owner, "POST", "/api/rollback", r#"[{"tablespace": "shop", "version": 1}]"#),
    (Administrator, "POST", "/api/rollback", r#"[{"tablespace": "open", "version": 1}]"#),
    (Owner, "GET", "/v1/admin/versions?tablespace=shop", ""),
    (Administrator, "GET", "/v1/admin/versions?tablespace=open", ""),
    (Owner, "POST", "/v1/admin/rollback", r#"{"tablespace": "shop", "to": 1}"#),
    (Administrator, "POST", "/v1/admin/rollback", r#"{"tablespace": "open", "to": 1}"#),
    (Owner, "POST", "/v1/admin/lacking", "[]"),
    (Owner, "POST", "/v1/admin/deploy", ""),
    (Administrator, "GET", "/v1/admin/status", ""),
    (Administrator, "POST", "/v1/admin/define", "{}"),
    (Administrator, "POST", "/v1/admin/check", "{}"),
    (Administrator, "POST", "/v1/admin/retire", "{}"),
    (Administrator, "POST", "/v1/admin/links", "\"List\""),
];

impl Who {
    /// Its name and its password.
    fn credentials(self) -> Option<(String, String)> {
        let name = format!("{self:?}").to_lowercase();
        (self != Nobody)
            .then(|| if self == Administrator { ("admin".into(), PASSWORD.into()) } else { (name.clone(), name) })
    }
}

/// With the closed tablespace `shop`, which has `more`, the public one `open`, and a file.
fn start(more: &str) -> (Node, String) {
    let node = Node::start();
    let file = node.file("any.db", "").display().to_string();
    node.deploy(&shop(&node, "shop", &format!("{more}\n[functions]\ntwice = '(n INT) RETURNS INT RETURN 2 * n'")));
    node.deploy(&shop(
        &node,
        "open",
        &format!("public = true\n[connections.db]\nurl = 'sqlite:{file}'\nsource_lists = ['all']"),
    ));
    let admin = node.connect("shop");
    add_users(&admin, &["stranger", "reader", "writer", "owner"]);
    run(
        &admin,
        "CREATE USER spare; CREATE TABLE note (id INT PRIMARY KEY, n INT); CREATE VIEW open.peek AS SELECT * FROM shop.item",
    );
    run(&admin, "GRANT READ ON TABLESPACE shop TO reader; GRANT WRITE ON TABLESPACE shop TO writer");
    run(&admin, "GRANT ADMIN ON TABLESPACE shop TO owner");
    (node, file)
}

/// Like [`state`], for a result that may never end.
fn begins(client: &Client, sql: &str) -> String {
    let rows = |mut rows: keyway::blocking::Rows| (0..10).try_for_each(|_| rows.next_row().map(drop));
    client.query(sql, &[]).and_then(rows).map_or_else(|error| error.state().to_string(), |()| ALLOWED.into())
}

#[test]
fn each_statement_is_for_its_users_and_no_others() {
    let (service, broker) = (Service::start(|_| ok(r#"{"n": 1}"#)), Mosquitto::start());
    let sources = format!(
        "connections = {{ api.url = '{}', broker.url = '{}' }}
         [tables.page]\ncolumns = 'id INT, n INT'\nsources = [{{ connection = 'api', endpoint = '{{id}}' }}]
         [tables.message]\nsources = [{{ connection = 'broker', topic = 'm' }}]",
        service.url,
        broker.url()
    );
    let ((node, file), mut wrong) = (start(&sources), Vec::new());
    let restricted = "SELECT procedure_name, parameter_count FROM information_schema.procedures \
                      WHERE for_administrators AND meaning NOT LIKE 'Not supported%'";
    let calls = Vec::from_iter(lines(&node.connect(""), restricted).into_iter().map(|line| {
        let (name, count) = line.split_once('|').unwrap();
        format!("CALL {name}({})", vec!["'1'"; count.parse().unwrap()].join(", "))
    }));
    assert!(calls.len() > 30);
    for who in ALL {
        let (client, password) = match who.credentials() {
            None => (Client::connect(&node.url("open")).unwrap(), String::new()),
            Some((_, password)) if who == Administrator => (node.connect("open"), password),
            Some((name, password)) => (connect(&node, &name, "open"), password),
        };
        let spelled = |sql: &str| {
            let sql = sql.replace('#', &format!("x{who:?}")).replace("BROKER", &broker.port.to_string());
            sql.replace("OWN", &password).replace("FILE", &file)
        };
        let calls = calls.iter().filter(|_| who != Administrator).map(|call| (Administrator, call.as_str()));
        for (least, sql) in STATEMENTS.iter().copied().chain(calls) {
            let state = begins(&client, &spelled(sql));
            // To one who may not read it, a table that takes arguments is no function.
            let is_refused =
                state == if sql.contains("page(") { "42883" } else { "42501" } || state == "28000" && who == Nobody;
            wrong.extend(
                (if who >= least { state != ALLOWED } else { !is_refused }).then(|| format!("{who:?}: {state} {sql}")),
            );
        }
        for sql in FOR_NO_ONE {
            let state = state(&client, &spelled(sql));
            wrong.extend((!["0A", "42"].contains(&&state[..2])).then(|| format!("{who:?}: {state} {sql}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    let open = "SELECT procedure_name FROM information_schema.procedures WHERE NOT for_administrators";
    for name in lines(&node.connect(""), open) {
        assert!(STATEMENTS.iter().any(|(_, sql)| sql.starts_with(&format!("CALL {name}("))), "{name} has no row");
    }
    assert!(!Path::new(&format!("{file}.csv")).exists());
}

#[test]
fn each_http_path_is_for_its_users_and_no_others() {
    let ((node, _), mut wrong) = (start(""), Vec::new());
    for who in ALL {
        let credentials = who.credentials();
        for (least, method, path, body) in PATHS {
            let credentials = credentials.as_ref().map(|(name, password)| (&**name, &**password));
            let (status, reply) = request(&node, credentials, method, path, body);
            // Splout's paths hide a closed tablespace, and give a failed query as a reply.
            let is_refused = match path.split('/').nth(2) {
                Some("tablespace") => status == 404,
                Some("query") if path.starts_with("/api") => !reply.contains("\"error\":null"),
                _ => status == if who == Nobody { 401 } else { 403 },
            };
            let is_served = !is_refused && ![401, 403, 404, 405, 500].contains(&status);
            let names_shop = who < Reader && *least == Nobody && path.starts_with("/api") && reply.contains("shop");
            let is_right = if who >= *least { is_served && !names_shop } else { is_refused };
            wrong.extend((!is_right).then(|| format!("{who:?}: {method} {path}: {status} {reply}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    let between_nodes = paths(&["server/cluster/src"]);
    assert!(between_nodes.contains("/v1/scan"));
    for path in between_nodes.iter().filter(|path| !is_tried(path)) {
        assert_eq!(request(&node, Some(("admin", PASSWORD)), "POST", path, "").0, 404, "{path} is only for nodes");
    }
}

#[test]
fn no_system_table_tells_of_what_is_not_granted() {
    let (node, file) = start("[connections.hidden]\nurl = 'postgres://me@127.0.0.1:1/none'");
    let (admin, code) = (node.connect("shop"), source("server/engine/src"));
    run(&admin, "CREATE ROLE hidden; GRANT hidden TO reader; CREATE TOKEN hidden FOR reader");
    let _running = admin.query("SELECT 1 AS hidden FROM generate_series(1, 1000000000000)", &[]).unwrap();
    // Each is declared with its name, and then that of its catalog's column.
    let declarations = code.split("catalog: \"").filter_map(|before| before.trim_end().strip_suffix("\","));
    let names = Vec::from_iter(declarations.filter_map(|before| before.rsplit('"').next()));
    assert!(["tables", "queries", "roles"].iter().all(|name| names.contains(name)), "{names:?}");
    for client in [Client::connect(&node.url("open")).unwrap(), connect(&node, "stranger", "open")] {
        for name in &names {
            for row in lines(&client, &format!("SELECT * FROM information_schema.{name}")) {
                let tells = |word: &&str| row.split(['|', ' ', '.']).any(|part| part == *word);
                let is_built_in = ["procedures", "routines", "connectors"].contains(name);
                assert!(!["shop", "hidden"].iter().any(tells) && !row.contains(&file), "{name}: {row}");
                assert!(is_built_in || !["reader", "admin", "note"].iter().any(tells), "{name}: {row}");
            }
        }
    }
}

/// The text of a file of the repository, or of all in a folder.
fn source(path: impl AsRef<Path>) -> String {
    let path = repository("").join(path);
    match std::fs::read_dir(&path) {
        Ok(entries) => entries.map(|entry| source(entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

/// The literals of some code that are paths, each up to its first variable part.
fn paths(places: &[&str]) -> BTreeSet<String> {
    let code = String::from_iter(places.iter().map(source));
    let literals = code.split("\"/").skip(1).filter_map(|rest| rest.split(['"', '{', '?']).next());
    literals.filter(|rest| !rest.contains(char::is_whitespace)).map(|rest| format!("/{rest}")).collect()
}

fn is_tried(path: &str) -> bool {
    let mut tried = PATHS.iter().map(|(_, _, tried, _)| tried.split('?').next().unwrap());
    tried.any(|tried| tried == path || path.ends_with('/') && tried.starts_with(path))
}

#[test]
fn every_path_has_a_row() {
    let served = paths(&["server/node/src/http", "server/deploy/src/api.rs", "driver-core/protocol/src/frame.rs"]);
    assert!(served.len() > 20, "{served:?}");
    assert_eq!(Vec::from_iter(served.iter().filter(|path| !is_tried(path))), [""; 0]);
}

#[test]
fn every_kind_of_statement_has_a_row() {
    let parsed = |sql: &str| Statement::scan(&sql.replace('#', "x").replace("BROKER", "1"))?.parse();
    let tried = String::from_iter(STATEMENTS.iter().map(|(_, sql)| format!("{:?} ", parsed(sql).unwrap().command)));
    let (tried, code) =
        (BTreeSet::from_iter(tried.split(|it: char| !it.is_alphabetic())), source("driver-core/routing/src"));
    for kinds in ["Command", "Verb", "Definition", "Object", "Alteration", "Access", "Privilege"] {
        let body = code.split_once(&format!("pub enum {kinds} {{")).unwrap().1.split_once("\n}").unwrap().0;
        let names = body.split("\n    ").filter(|line| line.starts_with(char::is_uppercase));
        for name in names.filter_map(|line| line.split(|it: char| !it.is_alphabetic()).next()) {
            assert!(tried.contains(name), "{kinds}::{name} has no row");
        }
    }
}
