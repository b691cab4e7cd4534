//! Procedures across nodes, and changes within sub-queries.

use keyway::blocking::Client;
use keyway_tests::databases::Database;
use keyway_tests::{Cluster, eventually, lines, query};

use super::{Site, fails};

fn member(name: &str) -> Site {
    let site = Site::start(Cluster::command(), &["--name", name]);
    site.file("datafile.dat", format!("{name},1\n"));
    site.call("setlt('LT0', 'LOCATION VARCHAR(20), MISC INT', '')");
    site.call("setdsfile('LT0', '0', 'datafile.dat', 'MAP_COLUMNS_BY_POSITION', '')");
    site
}

fn awaits(site: &Site, sql: &str, rows: &[&str]) {
    eventually(&format!("{sql} gives {rows:?}"), || query(&site.client, sql, &[]).is_ok() && site.rows(sql) == rows);
}

fn pair() -> [Site; 2] {
    let [a, b] = ["a", "b"].map(member);
    b.call(&format!("addgateway('{}')", a.node.address));
    [&a, &b].iter().for_each(|site| awaits(site, "select location from lt0", &["a", "b"]));
    [a, b]
}

#[test]
fn gateways_join_nodes_whose_tables_and_listings_are_then_one() {
    let ([a, b], mut c) = (pair(), member("c"));
    c.call(&format!("gconnect('conn1', '{}')", a.node.address));
    [&a, &b, &c].iter().for_each(|site| awaits(site, "select location, gdb_node from LT0_P", &["a|a", "b|b", "c|c"]));
    assert_eq!(a.call("listnodes()")[1], format!("b|{}|up|NULL", b.node.address));
    assert_eq!(
        a.call("listlts()"),
        ["a", "b", "c"].map(|node| format!("{node}|LT0|LOCATION VARCHAR(20), MISC INTEGER"))
    );
    assert_eq!(a.call("listds()").len(), 3);
    assert_eq!(a.call("listexplain('LT0')"), ["<SQL QUERY>|a|F|0|3", "a|b|F|1|1", "a|c|F|1|1"]);
    assert_eq!(a.call("listflood()"), ["<SQL QUERY>|a|F|0|0", "a|b|F|1|0", "a|c|F|1|0"]);
    assert_eq!(a.rows("select gdb_node from new com.ibm.db2j.GaianQuery('call listlts()') Q"), ["a", "b", "c"]);
    let stamped = "select location, gdb_node from new com.ibm.db2j.GaianQuery(\
                   'select CURRENT_TIMESTAMP TS, LOCATION, MISC from LT0_0', 'with_provenance') Q \
                   where ts > {fn TIMESTAMPADD(SQL_TSI_MINUTE, -10, current_timestamp)}";
    assert_eq!(b.rows(stamped), ["a|a", "b|b", "c|c"]);

    b.call("setltforfile('only_b', 'datafile.dat')");
    c.call("setltfornode('only_b', 'b')");
    assert!(c.call("listlts()").contains(&"c|ONLY_B|column1 VARCHAR, column2 VARCHAR".into()));
    assert_eq!(c.rows("select * from only_b"), ["b|1"]);

    a.call("setmaxpropagation(0)");
    assert_eq!(a.rows("select location from lt0"), ["a"]);
    assert_eq!(a.rows("select count(*) from new com.ibm.db2j.GaianTable('LT0', 'maxDepth=-1') T"), ["3"]);
    a.fails("delete from lt0", "0AK00", "may hold some of the rows");
    a.call("setmaxpropagation(-1)");

    b.call(&format!("removegateway('{}')", a.node.address));
    c.call("gdisconnect('conn1')");
    assert!(!b.read("settings.toml").contains(&a.node.address) && !c.read("settings.toml").contains(&a.node.address));
    c.node.kill();
    a.fails("call listds()", "58K02", "c");
    assert!(a.call("listwarnings()").iter().any(|row| row.starts_with("a|")));
}

#[test]
fn a_node_joins_only_those_whose_hosts_and_cluster_names_it_accepts() {
    let [a, b] = ["a", "b"].map(member);
    let refused = |part: &str| {
        eventually(part, || b.rows("select warning from information_schema.warnings").concat().contains(part))
    };
    a.call("setaccessclusters('red, blue')");
    b.call("setdiscoveryhosts('192.0.2.0/24')");
    b.call(&format!("addgateway('{}')", a.node.address));
    refused("excludes its host");
    b.call("setdiscoveryhosts('127.0.0.1')");
    refused("access cluster");
    assert_eq!(b.rows("select location from lt0"), ["b"]);
    b.call("setaccessclusters('blue')");
    awaits(&b, "select location from lt0", &["a", "b"]);

    a.call("setdiscoveryhosts('')");
    eventually("b is turned away", || query(&b.client, "select * from lt0", &[]).is_err());
    a.call("setdiscoveryhosts(NULL)");
    a.call("setdiscoveryip('')");
    a.call("setminconnections(2)");
    awaits(&b, "select location from lt0", &["a", "b"]);
}

#[test]
fn a_sub_query_changes_nothing_until_every_node_that_it_reaches_accepts_changes() {
    let [a, b] = pair();
    let define = "select * from new com.ibm.db2j.GaianQuery('call setlt(''T'', ''N INT'', '''')', 'with_provenance') Q";
    let defined = || a.call("listlts()").iter().filter(|row| row.contains("|T|")).count();
    a.fails(define, "42501", "accept_changes");
    a.call("setconfigproperty('ALLOW_PROPAGATED_WRITES', 'TRUE')");
    a.fails(define, "42501", "node b");
    assert_eq!(defined(), 0);
    assert_eq!(a.rows(&format!("{define} where gdb_node = 'a'")).len(), 1);
    assert_eq!(defined(), 1);
    b.call("setconfigproperty('ALLOW_PROPAGATED_WRITES', 'TRUE')");
    assert_eq!(a.rows(define).len(), 2);
    assert_eq!(defined(), 2);

    let everywhere = |sql: &str| format!("select count from new com.ibm.db2j.GaianQuery('{sql}') Q");
    a.rows(&everywhere("create table example (n int)"));
    let insert = everywhere("insert into example_0 values (1), (2)");
    b.rows("begin read only");
    b.fails(&insert, "25006", "read-only");
    b.fails("call removelt('t')", "25006", "read-only");
    b.rows("rollback");
    assert_eq!(b.rows(&insert), ["2", "2"]);
    assert_eq!(a.rows("select n, gdb_node from example_p"), ["1|a", "1|b", "2|a", "2|b"]);
}

#[test]
fn a_change_in_a_sub_query_ends_on_every_node_and_its_error_says_what_is_known() {
    let [a, mut b] = pair();
    for site in [&a, &b] {
        site.call("setconfigproperty('ALLOW_PROPAGATED_WRITES', 'TRUE')");
    }
    let everywhere = |sql: &str| format!("select count from GaianQuery('{sql}') q");
    a.rows(&everywhere("create table t (n int primary key)"));
    assert_eq!(a.rows(&(everywhere("insert into t_0 values (1)") + " limit 1")), ["1"]);
    assert_eq!(a.rows("select n, gdb_node from t_p"), ["1|a", "1|b"]);

    b.rows("insert into t_0 values (2)");
    a.fails(&everywhere("insert into t_0 values (1)"), "23505", "node b");
    a.fails(&everywhere("insert into t_0 values (2)"), "58K04", "made on node a, but failed on node b");
    assert_eq!(a.rows("select n from t_0"), ["1", "2"]);

    // An open transaction holds b's store, so the change waits there.
    b.rows("begin");
    b.rows("delete from t_0");
    let lenient = Client::connect(&(a.node.admin_url("gaiandb") + "&partial=true")).unwrap();
    let watcher = b.node.connect("");
    let waiting = "select query_id from information_schema.queries where query_text like 'insert%'";
    std::thread::scope(|scope| {
        scope.spawn(|| fails(&lenient, &everywhere("insert into t_0 values (2)"), "40003", "cancelquery"));
        eventually("b has the change", || !lines(&watcher, waiting).is_empty());
        a.call(&format!("cancelquery('{}')", lines(&watcher, waiting)[0]));
    });
    eventually("b has let it go", || lines(&watcher, waiting).is_empty());
    std::thread::scope(|scope| {
        scope.spawn(|| fails(&lenient, &everywhere("insert into t_0 values (3)"), "40003", "made on node a"));
        eventually("b has the change", || !lines(&watcher, waiting).is_empty());
        awaits(&a, "select n from t_0", &["1", "2", "3"]);
        b.node.kill();
    });
}

#[test]
fn a_sub_query_writes_once_to_a_source_that_all_its_nodes_reach() {
    let (sites, database) = (pair(), Database::postgres());
    database.run("CREATE TABLE c AS SELECT 0 AS n");
    let tables = "[tables.c]\nsources = [{ connection = 'db', table = 'c' }]";
    let file = format!("name = 's'\n[connections.db]\nurl = '{}'\n{tables}", database.url());
    sites[0].node.deploy(&sites[0].node.file("s.toml", file));
    for site in &sites {
        site.call("setconfigproperty('ALLOW_PROPAGATED_WRITES', 'TRUE')");
        awaits(site, "select n from s.c", &["0"]);
    }
    let add = |table| format!("select count from GaianQuery('update s.{table} set n = n + 1') q");
    sites[0].fails(&add("c"), "0AK00", "c_0");
    assert_eq!(sites[0].rows(&add("c_0")), ["0", "1"]);
    assert_eq!(database.run("SELECT n FROM c"), "1\n");
}

#[test]
fn a_link_carries_queries_and_changes_only_if_it_says_so() {
    let [a, b] = ["a", "b"].map(member);
    let link = |name: &str, more: &[&str]| {
        let granted = a.node.administer(&[&["link", "grant", name, "--share", "gaiandb"], more].concat());
        let (host, port) = a.node.address.split_once(':').unwrap();
        let token = String::from_utf8(granted.stdout).unwrap();
        b.call(&format!("gconnectx('{name}', '{host}', {port}, '', '{}')", token.trim()));
        awaits(&b, "select location from lt0", &["a", "b"]);
    };
    let remove = "select count from new com.ibm.db2j.GaianQuery('call removelt(''LT0'')', 'nodes=a') Q";
    a.call("setconfigproperty('ALLOW_PROPAGATED_WRITES', 'TRUE')");
    link("plain", &[]);
    assert_eq!(
        (a.rows("select location from lt0"), b.call("listnodes()")[0].as_str()),
        (vec!["a".into()], "a|NULL|up|plain")
    );
    assert_eq!((b.call("listlts()").len(), b.call("listds()").len()), (2, 1));
    b.fails(remove, "42501", "link");
    b.call("gdisconnect('plain')");
    assert_eq!(b.rows("select location from lt0"), ["b"]);

    link("trusted", &["--accept-changes"]);
    assert_eq!(b.rows(remove), ["0"]);
    assert!(a.call("listlts()").is_empty());
}
