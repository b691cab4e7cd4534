//! GaianDB's views and table functions.

use keyway_tests::databases::Database;
use keyway_tests::{Cluster, lines, query};

use super::{awaits, define, fails, sorted, table};

/// `n1` has two sources.
fn two_nodes() -> Cluster {
    let cluster = Cluster::start(2);
    define(&cluster[0], "t", &table(&cluster[0], "a", "n INT, x TEXT", "n,x\n1,c\n2,b\n3,a\n", ""));
    let source = |(name, rows)| {
        format!("{{ name = '{name}', path = '{}' }}", cluster[1].file(&format!("{name}.csv"), rows).display())
    };
    let sources = [("one", "n,x\n4,z\n5,y\n"), ("two", "n,x\n7,\n6,w\n")].map(source).join(", ");
    define(
        &cluster[1],
        "t",
        &format!("[tables.a]\ncolumns = 'n INT, x TEXT'\nsources = [{sources}]\n[views]\nv = 'SELECT 8 AS n'"),
    );
    cluster.iter().for_each(|node| awaits(node, "SELECT count(*) FROM t.a", &["7"]));
    cluster
}

#[test]
fn a_tables_views_and_options_choose_its_nodes_rows_and_columns() {
    let cluster = two_nodes();
    let client = cluster[0].connect("t");
    let keys = |options: &str| {
        sorted(&client, &format!("SELECT n FROM new com.ibm.db2j.GaianTable('A', '{options}') T")).concat()
    };
    assert_eq!(keys(""), "1234567");
    assert_eq!(keys("maxDepth=0"), "123");
    assert_eq!(keys("MAXDEPTH = -1, maxSourceRows=-1"), "1234567");
    assert_eq!(keys("maxSourceRows=1"), "147");
    assert_eq!(keys("maxSourceRows=0, ORDER BY n"), "");
    assert_eq!(keys("ORDER BY x, n DESC, maxSourceRows=1"), "356");
    assert_eq!(keys("maxSourceRows=1, order by x desc"), "147");
    assert_eq!(lines(&client, "SELECT count(*) FROM GaianTable('t.a', 'maxSourceRows=1') WHERE n > 1"), ["2"]);
    assert_eq!(sorted(&client, "SELECT n FROM a_0"), ["1", "2", "3"]);
    let provenance = "SELECT gdb_node, count(DISTINCT gdb_leaf), count(*) FROM";
    for from in ["a_p", "GaianTable('a', 'with_provenance')"] {
        assert_eq!(sorted(&client, &format!("{provenance} {from} GROUP BY 1")), ["n0|1|3", "n1|2|4"]);
    }

    assert_eq!(lines(&client, "SELECT * FROM a_x"), ["NULL|NULL|<SQL QUERY>|n0|F|0|7", "NULL|NULL|n0|n1|F|1|4"]);
    assert_eq!(lines(&client, "SELECT gdbx_count FROM GaianTable('a', 'explain, maxSourceRows=1')"), ["3", "2"]);
    let dot = "digraph route {\n  \"<SQL QUERY>\" -> \"n0\" [label=\"7\"];\n  \"n0\" -> \"n1\" [label=\"4\"];\n}\n";
    assert_eq!(lines(&client, "SELECT * FROM a_xf"), [dot]);
    let file = cluster[0].data_dir().join("graph.dot");
    assert_eq!(lines(&client, &format!("SELECT * FROM GaianTable('a', 'explain in {}')", file.display())), [dot]);
    assert!(!file.exists());

    fails(&client, "SELECT * FROM GaianTable('b')", "42P01", &["\"b\""]);
    fails(&client, "SELECT * FROM GaianTable('a', 'maxDeep=1')", "22023", &["maxDeep", "maxDepth"]);
    fails(&client, "SELECT * FROM GaianTable('a', 'maxDepth=far')", "22023", &["far"]);
    fails(&client, "SELECT * FROM GaianTable('a', 'ORDER BY y')", "42703", &["\"y\""]);
    fails(&client, "SELECT * FROM GaianTable('a', 'ORDER BY n + 1')", "22023", &["columns"]);
    fails(&client, "SELECT * FROM GaianTable()", "22023", &["arguments"]);
}

#[test]
fn a_sub_query_runs_on_every_node_or_on_those_that_it_is_aimed_at() {
    let mut cluster = two_nodes();
    let client = cluster[0].connect("t");
    let ask = |sql: &str, options: &str| {
        sorted(
            &client,
            &format!("SELECT * FROM new com.ibm.db2j.GaianQuery('{}', '{options}') Q", sql.replace('\'', "''")),
        )
    };
    assert_eq!(ask("SELECT count(*), count(x) FROM a_0", "with_provenance"), ["3|3|n0|sub-query", "4|3|n1|sub-query"]);
    assert_eq!(ask("SELECT count(*) FROM new com.ibm.db2j.GaianTable('a', 'maxDepth=1') T", ""), ["7", "7"]);
    assert_eq!(ask("SELECT n FROM a_0", "maxSourceRows=2, ORDER BY n DESC"), ["2", "3", "6", "7"]);
    assert_eq!(ask("SELECT max(n) FROM a_0", "maxDepth=0"), ["3"]);
    assert_eq!(ask("SELECT * FROM v", "nodes=n1"), ["8"]);
    assert_eq!(ask("SELECT 1 FROM sysibm.sysdummy1", ""), ["1", "1"]);
    assert_eq!(ask("SELECT n FROM a_0", "explain"), ["NULL|<SQL QUERY>|n0|F|0|7", "NULL|n0|n1|F|1|4"]);
    assert_eq!(ask("SELECT * FROM GaianQuery('SELECT current_user')", ""), ["admin"; 4]);
    assert_eq!(
        lines(&client, "SELECT n FROM GaianQuery('SELECT * FROM v', 'with_provenance') WHERE gdb_node = 'n1'"),
        ["8"]
    );
    let given = query(&client, "WITH q AS (SELECT * FROM GaianQuery(?)) SELECT 1 FROM q, q r", &["SELECT 1".into()]);
    assert_eq!(given.unwrap().len(), 4);

    fails(&client, "SELECT * FROM GaianQuery('SELECT * FROM v')", "42P01", &["node n0", "\"v\""]);
    fails(&client, "SELECT * FROM GaianQuery('SELECT 1 / (n - 6) FROM a_0')", "22012", &["node n1"]);
    fails(&client, "SELECT * FROM GaianQuery('SELECT 1', 'nodes=n1 n7')", "42704", &["\"n7\""]);
    fails(&client, "key=1; SELECT * FROM GaianQuery('SELECT * FROM a_0')", "0AK00", &["prefix"]);
    let nested =
        (0..4).fold("SELECT 1".to_owned(), |sql, _| format!("SELECT * FROM GaianQuery('{}')", sql.replace('\'', "''")));
    fails(&client, &nested, "54001", &["nested"]);
    define(&cluster[0], "t", "[views]\nv = \"SELECT 'eight' AS n\"");
    awaits(&cluster[0], "SELECT * FROM t.v", &["eight"]);
    fails(
        &client,
        "SELECT * FROM GaianQuery('SELECT * FROM v')",
        "42804",
        &["varying on node n0", "integer on node n1"],
    );

    cluster.kill(1);
    assert_eq!(ask("SELECT 1", "nodes=n0"), ["1"]);
}

#[test]
fn a_deployed_table_is_one_source_of_whichever_node_reads_it() {
    let cluster = Cluster::start(2);
    cluster[0].file("d.csv", "n\n1\n2\n3\n");
    cluster[0].deploy(&cluster[0].file("t.toml", "name = 't'\nreplicas = 1\n[tables.d]\nkey = ['n']\nfrom = 'd.csv'"));
    let client = cluster[1].connect("t");
    assert_eq!(sorted(&client, "SELECT * FROM d_0"), ["1", "2", "3"]);
    assert_eq!(sorted(&client, "SELECT * FROM GaianQuery('SELECT * FROM d_0')"), ["1", "2", "3"]);
    assert_eq!(lines(&client, "SELECT * FROM GaianQuery('SELECT count(*) FROM d')"), ["3", "3"]);
    assert_eq!(lines(&client, "SELECT * FROM d_p WHERE n = 2"), ["2|n1|deployed"]);
    assert_eq!(lines(&client, "key=3; SELECT gdb_node FROM d_p"), ["n1"]);
    assert_eq!(lines(&client, "SELECT * FROM d_x"), ["NULL|<SQL QUERY>|n1|F|0|3"]);
    assert_eq!(
        lines(
            &client,
            "SELECT n FROM GaianTable('d', 'with_provenance, maxSourceRows=2, ORDER BY n DESC') WHERE n < 3"
        ),
        ["2"]
    );
}

#[test]
fn a_source_list_passes_the_text_once_to_each_of_its_connections() {
    let (cluster, databases) = (Cluster::start(3), [(); 3].map(|()| Database::postgres()));
    let connection = |place: usize, list: &str| {
        databases[place]
            .run(&format!("CREATE TABLE toys AS SELECT n + {} AS price FROM generate_series(1, 3) n", 10 * place));
        format!("[connections.c{place}]\nurl = '{}'\nsource_lists = [{list}]\n", databases[place].url())
    };
    cluster[0].file("d.csv", "n\n1\n");
    let deployed = format!("name = 't'\n[tables.d]\nfrom = 'd.csv'\n{}", connection(0, "'toys'"));
    cluster[0].deploy(&cluster[0].file("t.toml", deployed));
    define(&cluster[1], "t", &(connection(1, "'Toys', 'far'") + &connection(2, "'toys'")));
    awaits(&cluster[1], "SELECT count(*) FROM information_schema.catalog_problems", &["0"]);
    let client = cluster[2].connect("t");
    let ask = |sql: &str, options: &str, list: &str| {
        format!("SELECT * FROM GaianQuery('{sql}', '{options}', 'SOURCELIST={list}')")
    };
    keyway_tests::eventually("the list is known", || query(&client, &ask("SELECT 1", "", "far"), &[]).is_ok());
    let dearest = ask("TABLE toys", "with_provenance, maxSourceRows=1, ORDER BY price DESC", "TOYS");
    assert_eq!(sorted(&client, &dearest), ["13|n1|c1", "23|n1|c2", "3|n2|c0"]);
    assert_eq!(lines(&client, &ask("DELETE FROM toys WHERE price < 13", "", "far")), ["2"]);
    assert_eq!(databases[1].run("TABLE toys").trim(), "13");
    fails(&client, &ask("SELECT 1", "", "games"), "42704", &["\"games\""]);
    fails(&client, &ask("TABLE games", "", "far"), "58K03", &["node n1", "\"c1\""]);
}
