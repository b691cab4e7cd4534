//! Every kind of statement and every HTTP path, as each kind of user.

use keyway::blocking::Client;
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
    (Nobody, "SELECT * FROM information_schema.tables"),
    (Nobody, "CALL listspfs()"),
    (Nobody, "CALL listlts()"),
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
    (Writer, "INSERT INTO shop.note VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET n = 2"),
    (Writer, "UPDATE shop.note SET n = 3 RETURNING *"),
    (Writer, "DELETE FROM shop.note"),
    (Writer, "TRUNCATE shop.note"),
    (Owner, "CREATE TABLE shop.# (id INT)"),
    (Owner, "ALTER TABLE shop.# ADD COLUMN n INT"),
    (Owner, "CREATE INDEX i# ON shop.# (n)"),
    (Owner, "DROP INDEX shop.i#"),
    (Owner, "DROP TABLE shop.#"),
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
    (Administrator, "CREATE CONNECTION shop.# URL 'memory:'"),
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
    (Nobody, "GET", "/health", ""),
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

/// With the closed tablespace `shop`, the public one `open`, and a file.
fn start() -> (Node, String) {
    let node = Node::start();
    let file = node.file("any.db", "").display().to_string();
    node.deploy(&shop(&node, "shop", "[functions]\ntwice = '(n INT) RETURNS INT RETURN 2 * n'"));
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

#[test]
fn each_statement_is_for_its_users_and_no_others() {
    let ((node, file), mut wrong) = (start(), Vec::new());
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
        let spelled =
            |sql: &str| sql.replace('#', &format!("x{who:?}")).replace("FILE", &file).replace("OWN", &password);
        let calls = calls.iter().filter(|_| who != Administrator).map(|call| (Administrator, call.as_str()));
        for (least, sql) in STATEMENTS.iter().copied().chain(calls) {
            let state = state(&client, &spelled(sql));
            let is_refused = state == "42501" || state == "28000" && who == Nobody;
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
    assert!(!std::path::Path::new(&format!("{file}.csv")).exists());
}

#[test]
fn each_http_path_is_for_its_users_and_no_others() {
    let ((node, _), mut wrong) = (start(), Vec::new());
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
}

#[test]
fn every_documented_path_is_tried() {
    let tried = Vec::from_iter(PATHS.iter().map(|(_, _, path, _)| path.split('?').next().unwrap()));
    for page in std::fs::read_dir(repository("docs")).unwrap().flatten() {
        let text = std::fs::read_to_string(page.path()).unwrap_or_default();
        for path in text.split(['`', ' ', '?']).filter(|word| word.starts_with("/v1/") && !word.ends_with(['/', '…']))
        {
            let stem = path.split(|it: char| it.is_uppercase() || "{<\n".contains(it)).next().unwrap();
            assert!(tried.iter().any(|tried| tried.starts_with(stem)), "{path} of {:?}", page.file_name());
        }
    }
}
