//! Users, roles and tokens.

use keyway_tests::{Node, PASSWORD, eventually, lines, query};

use super::{ALLOWED, add_users, connect, refuses, run, sign_in, state};

#[test]
fn a_user_changes_only_its_own_password_and_a_drop_ends_its_sessions() {
    let mut node = Node::start();
    let admin = node.connect("");
    add_users(&admin, &["ann", "bob"]);
    let (ann, bob) = (connect(&node, "ann", ""), connect(&node, "bob", ""));
    assert_eq!(lines(&ann, "SELECT current_user"), ["ann"]);
    query(&ann, "ALTER USER CURRENT_USER WITH PASSWORD ?", &["n3w-secret".into()]).unwrap();
    refuses(&ann, "ALTER USER bob PASSWORD 'x'");
    refuses(&ann, "ALTER USER admin PASSWORD 'x'");
    assert_eq!(sign_in(&node, "ann", "ann", "").err().unwrap().state().as_str(), "28P01");

    run(&bob, "BEGIN; SELECT 1");
    run(&admin, "DROP USER bob; CREATE USER bob PASSWORD 'another'; GRANT admin TO bob");
    assert_eq!(state(&bob, "SELECT 1"), "28000", "it is not the bob that there is now");
    assert_eq!(bob.describe("SELECT 1").err().unwrap().state().as_str(), "28000");

    node.restart();
    assert_eq!(lines(&sign_in(&node, "ANN", "n3w-secret", "").unwrap(), "SELECT current_user"), ["ann"]);
    run(&sign_in(&node, "bob", "another", "").unwrap(), "CREATE SCHEMA made_by_bob");
    assert!(!std::fs::read_to_string(node.data_dir().join("users.json")).unwrap().contains("n3w-secret"));
}

#[test]
fn a_mistake_names_its_cause_changes_nothing_and_quotes_no_password() {
    let node = Node::start();
    let admin = node.connect("");
    run(&admin, "CREATE USER ann; CREATE ROLE staff; CREATE ROLE inner_circle; GRANT staff TO inner_circle");
    run(&admin, "CREATE USER IF NOT EXISTS ann; DROP ROLE IF EXISTS nobody; DROP TOKEN IF EXISTS t FOR ann");
    for (sql, wanted, words) in [
        ("CREATE ROLE Ann", "42710", "already"),
        ("CREATE USER \"link hub\"", "42602", "letters"),
        ("CREATE ROLE public", "42602", "reserved"),
        ("CREATE USER eve PASSWORD ''", "22023", "bytes"),
        ("CREATE USER eve PASSWORD hunter2", "42601", "single quotes"),
        ("CREATE USER eve IDENTIFIED BY 'hunter2'", "42601", "PASSWORD"),
        ("ALTER USER ann PASSWORD 'a' 'hunter2'", "42601", "syntax"),
        ("CREATE ROLE r PASSWORD 'hunter2'", "0AK00", "create a user"),
        ("DROP USER ann, admin", "42501", "cannot be dropped"),
        ("ALTER USER admin PASSWORD NULL", "42501", "must have"),
        ("DROP USER staff", "42704", "no user"),
        ("GRANT inner_circle TO staff", "22023", "itself"),
        ("GRANT ann TO staff", "42704", "no role"),
        ("GRANT staff TO ann, nobody", "42704", "nobody"),
        ("GRANT READ ON TABLESPACE missing TO ann", "3F000", "missing"),
        ("GRANT INSERT ON a.b TO ann", "0AK00", "READ, WRITE and ADMIN"),
        ("GRANT READ ON a.b TO PUBLIC", "0AK00", "role"),
        ("CREATE TOKEN t FOR ann VALID UNTIL '2001-01-01'", "22023", "expired"),
        ("CREATE TOKEN t FOR staff", "42704", "no user"),
    ] {
        let error = query(&admin, sql, &[]).unwrap_err();
        let text = error.to_string();
        assert!(error.state().as_str() == wanted && text.contains(words) && !text.contains("hunter2"), "{sql}: {text}");
    }
    let listed = |table: &str| lines(&admin, &format!("SELECT * FROM information_schema.{table}"));
    assert_eq!(listed("users"), ["NULL|admin|true|true", "NULL|ann|false|false"]);
    assert_eq!(listed("grants"), ["NULL|inner_circle|MEMBER|ROLE|NULL|staff|admin"]);
    assert!(sign_in(&node, "ann", "", "").is_err() && sign_in(&node, "staff", PASSWORD, "").is_err());
}

#[test]
fn a_statement_is_listed_without_its_password() {
    for (sql, masked) in [
        ("CREATE USER ann PASSWORD 'hunter2'", "CREATE USER ann PASSWORD ?"),
        ("ALTER USER ann PASSWORD $$hunter2$$", "ALTER USER ann PASSWORD ?"),
        ("ALTER USER ann PASSWORD \"hunter2\"", "ALTER USER"),
        ("CREATE USER ann IDENTIFIED BY hunter2", "CREATE USER"),
        ("CREATE USER \"Ann\" PASSWORD E'hunter2'", "CREATE USER \"Ann\" PASSWORD ?"),
        ("CALL setrdbc('c', NULL, 'url', 'me', hunter2)", "CALL setrdbc"),
        ("SELECT * FROM dblink(\"postgres://me:hunter2@db\", X'01')", "SELECT * FROM dblink(?, ?)"),
        ("SELECT * FROM dblink(connect_secret => hunter2)", "SELECT * FROM dblink(connect_secret => ?)"),
    ] {
        let statement = keyway::routing::Statement::scan(sql).unwrap();
        assert_eq!((&*statement.masked(), statement.effect()), (masked, keyway::routing::Effect::Unknown));
    }
}

#[test]
fn a_token_signs_in_until_it_expires_or_is_dropped() {
    let node = Node::start();
    let admin = node.connect("");
    add_users(&admin, &["ann", "bob"]);
    let ann = connect(&node, "ann", "");
    let create = |sql: &str| query(&ann, sql, &[]).unwrap().remove(0).remove(0).unwrap();
    let (usual, lasting) = (create("CREATE TOKEN usual"), create("CREATE TOKEN lasting VALID FOREVER"));
    refuses(&ann, "CREATE TOKEN theirs FOR bob");
    let days = "SELECT token_name, round(extract(epoch FROM expires - created) / 86400) FROM information_schema.tokens";
    assert_eq!(lines(&ann, days), ["lasting|NULL", "usual|90"]);
    assert!(lines(&connect(&node, "bob", ""), days).is_empty());

    let by_token = sign_in(&node, "ann", &usual, "").unwrap();
    assert_eq!(lines(&by_token, "SELECT current_user"), ["ann"]);
    refuses(&by_token, "CREATE TOKEN longer VALID FOREVER");
    refuses(&by_token, "ALTER USER ann PASSWORD 'mine'");
    run(&admin, "DROP TOKEN usual FOR ann");
    assert_eq!((&*state(&by_token, "SELECT 1"), &*state(&ann, "SELECT 1")), ("28000", ALLOWED));
    assert!(sign_in(&node, "ann", &usual, "").is_err() && sign_in(&node, "ann", &lasting, "").is_ok());

    let mut sessions = (1..).filter_map(|seconds| {
        let brief = create(&format!("CREATE TOKEN t{seconds} VALID UNTIL now() + INTERVAL '{seconds} seconds'"));
        Some((sign_in(&node, "ann", &brief, "").ok()?, brief))
    });
    let (session, brief) = sessions.next().unwrap();
    eventually("the session ends with its token", || state(&session, "SELECT 1") == "28000");
    assert!(sign_in(&node, "ann", &brief, "").is_err());
}
