//! What a browser sends for another site's page.

use super::*;

const COUNT: &str = "SELECT count(*) FROM t";

#[test]
fn another_sites_page_reads_and_changes_nothing() {
    let node = Node::start_with(&["--host-name", "keyway.test"]);
    deploy_shop(&node);
    let (own, login) = (format!("http://{}", node.address), format!("admin:{PASSWORD}"));
    let send = |path: &str, headers: &[&str], more: &[&str]| {
        let (url, headers) = (format!("{own}{path}"), headers.iter().flat_map(|header| ["-H", header]));
        let reply = curl(&Vec::from_iter(headers.chain(more.iter().copied()).chain([&*url])));
        for header in ["x-frame-options: DENY", "x-content-type-options: nosniff", "resource-policy: same-origin"] {
            assert!(reply.contains(header), "{reply}");
        }
        assert!(!reply.contains("access-control") && !reply.contains("www-authenticate"), "{reply}");
        status(&reply).to_owned()
    };
    let (query, splout) = ("/v1/query?tablespace=shop", "/api/query/shop?sql=SELECT+1");

    let own_origin = format!("Origin: {own}");
    for headers in [
        &[][..],
        &[&*own_origin],
        &["Sec-Fetch-Site: none"],
        // Behind a proxy.
        &["Sec-Fetch-Site: same-origin", "Origin: https://keyway.test"],
        &["Host: localhost:1"],
        &["Host: [::1]"],
        &["Host: KEYWAY.test:4412"],
    ] {
        assert_eq!(send(query, headers, &["-d", COUNT]), "200", "{headers:?}");
    }
    for headers in [
        &["Origin: http://other.test"][..],
        &["Origin: http://127.0.0.1:1"],
        &["Origin: null"],
        &["Sec-Fetch-Site: cross-site"],
        &["Sec-Fetch-Site: same-site"],
        &["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"],
    ] {
        assert_eq!(send(splout, headers, &[]), "403", "{headers:?}");
        assert_eq!(send(query, headers, &["-X", "OPTIONS"]), "403", "{headers:?}");
        assert_eq!(send(query, headers, &["-u", &login, "-d", "CREATE SCHEMA made"]), "403", "{headers:?}");
    }
    assert_ne!(send("/", &["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"], &[]), "403");
    assert_eq!(send("/", &["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe"], &[]), "403");

    // A site whose name has come to mean this machine.
    for host in ["Host: other.test:4412", "Host: localhost.other.test", "Host: 127.0.0.1.other.test"] {
        for version in ["--http1.1", "--http2-prior-knowledge"] {
            assert_eq!(send(splout, &[host], &[version]), "403");
        }
        assert_eq!(send("/api/overview", &[host], &[]), "403");
        assert_eq!(send(query, &[host], &["-d", COUNT]), "403");
        assert_eq!(send(splout, &[host, "Authorization: Bearer guess"], &[]), "401");
        assert_eq!(send(query, &[host], &["-u", &login, "-d", COUNT]), "200");
        assert_eq!(send("/health", &[host], &[]), "200");
    }
    assert_eq!(
        lines(&node.connect(""), "SELECT schema_name FROM information_schema.schemata WHERE schema_name = 'made'"),
        [""; 0]
    );
}

#[test]
fn get_never_writes() {
    let node = Node::start();
    deploy_shop(&node);
    deploy_shop(&node);
    let client = node.connect("");
    for sql in ["CREATE SCHEMA own", "CREATE TABLE own.t (id INT)", "INSERT INTO own.t VALUES (1)"] {
        lines(&client, sql);
    }
    let database = node.file("other.db", "");
    let state = || {
        let listing = "SELECT table_schema, table_name, version FROM information_schema.tables
            JOIN information_schema.schemata ON schema_name = table_schema ORDER BY 1, 2";
        (lines(&client, listing), lines(&client, "SELECT id FROM own.t"), database.metadata().unwrap().len())
    };
    let (before, login) = (state(), format!("admin:{PASSWORD}"));
    let get = |path: &str, sql: &str| {
        let (url, sql) = (format!("http://{}{path}", node.address), format!("sql={sql}"));
        curl(&["-u", &login, "--get", "--data-urlencode", &sql, &url])
    };
    let passed_on = format!("dblink('sqlite:{}', 'CREATE TABLE made (n INT)')", database.display());
    for sql in [
        "INSERT INTO t VALUES (2)",
        "UPDATE t SET id = 2",
        "TRUNCATE t",
        "DROP TABLE t",
        "SELECT * INTO made FROM t",
        "WITH gone AS (DELETE FROM t RETURNING id) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM t",
        "SELECT 1; DELETE FROM t",
        "SELECT * FROM GaianQuery('DELETE FROM own.t', '') q",
        "CALL removelt('t')",
        &format!("SELECT * FROM {passed_on}"),
        &format!("SELECT * FROM GaianQuery('SELECT * FROM {}', '') q", passed_on.replace('\'', "''")),
    ] {
        assert_eq!(status(&get("/v1/query", sql)), "405");
        let reply = get("/api/query/own", sql);
        assert!(reply.contains("\"result\":null"), "{sql}: {reply}");
    }
    for path in ["/api/rollback", "/v1/admin/rollback", "/v1/admin/deploy", "/v1/admin/links", "/v1/cancel"] {
        assert_eq!(status(&get(path, "")), "405", "{path}");
    }
    assert_eq!(state(), before);
}
