//! `GRANT` and `REVOKE`.

use keyway_tests::{Node, lines, query};

use super::{ALLOWED, REFUSED, add_users, connect, is_routed, refuses, run, shop, sign_in, state, warnings};

#[test]
fn a_revoke_holds_at_once_in_open_sessions_transactions_and_cached_plans() {
    let node = Node::start();
    node.deploy(&shop(&node, "shop", ""));
    let admin = node.connect("shop");
    add_users(&admin, &["ann"]);
    run(&admin, "CREATE TABLE note (id INT); CREATE ROLE staff; CREATE ROLE desk; GRANT staff TO desk");
    assert_eq!(sign_in(&node, "ann", "ann", "shop").err().unwrap().state().as_str(), REFUSED);
    assert_eq!(sign_in(&node, "ann", "ann", "missing").err().unwrap().state().as_str(), REFUSED);
    run(&admin, "GRANT READ ON other TO ann");
    let (plain, within) = (connect(&node, "ann", "shop"), connect(&node, "ann", "shop"));
    run(&within, "BEGIN; SELECT * FROM other");
    // The transaction now holds an earlier version than the one that is served.
    node.deploy(&shop(&node, "shop", "keep = 4"));
    let outcomes = || {
        let statements = ["SELECT label FROM item WHERE id = ?", "INSERT INTO note VALUES (?)"];
        let tried = |client, sql| query(client, sql, &[1.into()]).map_err(|error| error.state().to_string()).map(drop);
        let [read, write] = statements.map(|sql| [tried(&plain, sql), tried(&plain, sql)]);
        assert_eq!((&read[0], &write[0], &read[0]), (&read[1], &write[1], &tried(&within, statements[0])));
        assert_eq!(plain.describe(statements[0]).is_ok(), read[0].is_ok());
        [&read[0], &write[0]].map(|outcome| outcome.clone().err().unwrap_or(ALLOWED.into()))
    };
    for (change, wanted) in [
        ("SELECT 1", [REFUSED, REFUSED]),
        ("GRANT SELECT ON TABLE shop.item TO ann", [ALLOWED, REFUSED]),
        ("GRANT WRITE ON note TO ann", [ALLOWED, ALLOWED]),
        ("REVOKE READ ON note, item FROM ann", [REFUSED, REFUSED]),
        ("GRANT WRITE ON TABLESPACE shop TO staff; ALTER ROLE desk ADD USER ann", [ALLOWED, ALLOWED]),
        ("REVOKE desk FROM ann", [REFUSED, REFUSED]),
        ("GRANT desk TO ann; DROP ROLE staff", [REFUSED, REFUSED]),
        ("CREATE ROLE staff; GRANT ALL ON SCHEMA shop TO staff", [REFUSED, REFUSED]),
        ("GRANT READ, WRITE ON item, note TO ann; REVOKE WRITE ON TABLESPACE shop FROM ann", [ALLOWED, REFUSED]),
        ("GRANT admin TO ann", [ALLOWED, ALLOWED]),
        ("REVOKE admin FROM ann; REVOKE ALL ON TABLESPACE shop FROM ann", [REFUSED, REFUSED]),
    ] {
        run(&admin, change);
        assert_eq!(outcomes(), wanted, "after {change}");
    }
    run(&admin, "GRANT staff TO ann");
    assert!(warnings(&admin, "REVOKE READ ON item FROM ann").contains("still has READ ON TABLE shop.item"));
}

#[test]
fn a_table_that_is_not_granted_is_out_of_sight() {
    let node = Node::start();
    node.deploy(&shop(&node, "shop", "[functions]\nbonus = '(n INT) RETURNS INT RETURN n * 42'"));
    let admin = node.connect("shop");
    add_users(&admin, &["ann"]);
    run(&admin, "CREATE TABLE odd_P (id INT); CREATE TABLE odd_0 (id INT)");
    run(
        &admin,
        "CREATE TABLE note (id INT PRIMARY KEY); CREATE TABLE mine (id INT); GRANT READ ON other, labels TO ann",
    );
    run(&admin, "GRANT WRITE ON mine TO ann");
    let ann = connect(&node, "ann", "shop");
    let refuses_alike = |sql: &str| {
        let [missing, there @ ..] = ["missing", "item", "note", "odd"].map(|table| {
            let sql = sql.replace('$', table);
            refuses(&ann, &sql);
            query(&ann, &sql, &[]).unwrap_err().message().replace(table, "$")
        });
        assert_eq!(there.each_ref(), [&missing; 3], "{sql}");
    };
    for from in ["$", "$_0", "$_P", "$_X", "$_XF", "GaianTable('$') t", "GaianQuery('SELECT * FROM $') t"] {
        refuses_alike(&format!("SELECT * FROM {from}"));
    }
    for sql in ["EXPLAIN SELECT * FROM $", "INSERT INTO mine SELECT id FROM $", "DELETE FROM $_0", "TRUNCATE mine, $"] {
        refuses_alike(sql);
    }
    refuses(&ann, "SELECT * FROM labels");
    for listing in ["tables", "columns", "indexes", "sources", "logical_tables", "views"] {
        let names = lines(&ann, &format!("SELECT DISTINCT table_name FROM information_schema.{listing}"));
        assert!(names.iter().all(|name| ["other", "labels", "mine"].contains(&&**name)), "{listing}: {names:?}");
    }
    assert_eq!(lines(&ann, "SELECT user_name FROM information_schema.users"), ["ann"]);
    assert_eq!(lines(&ann, "SELECT count(*) FROM other_P"), ["2"]);
    assert_eq!(["other", "item"].map(|it| is_routed(&ann, &format!("SELECT * FROM {it} WHERE id = 1"))), [true, false]);

    let functions = "SELECT function_name, function_definition LIKE '%42%' FROM information_schema.functions";
    assert_eq!(lines(&ann, functions), ["bonus|NULL"]);
    run(&admin, "GRANT READ ON TABLESPACE shop TO ann");
    assert_eq!(lines(&ann, functions), ["bonus|true"]);
}

#[test]
fn a_granted_connection_takes_sql_and_tables_and_opens_nothing_else() {
    let node = Node::start();
    let (admin, file) = (node.connect(""), node.file("a.db", "").display().to_string());
    add_users(&admin, &["ann"]);
    run(&admin, &format!("CREATE SCHEMA shop; CREATE CONNECTION shop.a URL 'sqlite:{file}'"));
    run(&admin, "CREATE CONNECTION shop.b URL 'postgres://me@127.0.0.1:1/none'; GRANT ADMIN ON TABLESPACE shop TO ann");
    let ann = connect(&node, "ann", "shop");
    let (pass, create) = ("SELECT * FROM dblink('a', 'SELECT 7')", "CREATE TABLE t (id INT) WITH (connection = 'a')");
    [pass, create, "GRANT USAGE ON CONNECTION a TO ann"].iter().for_each(|sql| refuses(&ann, sql));
    run(&admin, "GRANT USAGE ON CONNECTION shop.a TO ann");
    assert_eq!((lines(&ann, pass), &*state(&ann, create)), (vec!["7".into()], ALLOWED));
    let script = node.file("script.sql", "SELECT 8").display().to_string();
    for (connection, sql) in [
        ("b", "SELECT 1"),
        ("unknown", "SELECT 1"),
        (&format!("sqlite:{file}"), "SELECT 1"),
        ("a", &format!("@{script}")),
        ("a", &format!("/**/attach ''{file}2'' AS b")),
        ("a", &format!("VACUUM INTO ''{file}3''")),
    ] {
        refuses(&ann, &format!("SELECT * FROM dblink('{connection}', '{sql}')"));
    }
    run(&admin, "REVOKE USAGE ON CONNECTION shop.a FROM ann");
    refuses(&ann, pass);
}
