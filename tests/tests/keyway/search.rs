//! Text search: an index changes no answer, and lives as a version's other files do.

use keyway::Value;
use keyway::blocking::Client;
use keyway_tests::dice::{Dice, word};
use keyway_tests::manual::run_examples;
use keyway_tests::{Node, PASSWORD, eventually, lines, query};
use serde_json::{Value as Json, json};

use crate::deploy::{fails, files, succeeds};
use crate::distributed::three_nodes;

const INDEXED: &str =
    "key = 'k'\nindexes = ['id']\nsearch = ['title', 'body', { column = 'body', language = 'simple' }]";

fn write_rows(node: &Node, rows: usize, padding: usize) {
    let mut dice = Dice::new();
    let row = |id: usize| {
        let length = dice.below(12);
        let (title, body) = (dice.prose(2, 30), dice.prose(length, 200));
        format!("{},{id},{title},{body},{}\n", id % 40, "x".repeat(padding))
    };
    node.file("t.csv", format!("k,id,title,body,padding\n{}", String::from_iter((0..rows).map(row))));
}

fn definition(node: &Node, name: &str, settings: &str, table: &str) -> String {
    let view = "[views]\nv = 'SELECT k, id, body AS words FROM t'";
    let text = format!("name = '{name}'\n{settings}\n[tables.t]\nfrom = 't.csv'\n{table}\n{view}");
    node.file("t.toml", text).to_string_lossy().into()
}

fn deploy(node: &Node, name: &str, settings: &str, table: &str) -> Client {
    node.deploy(definition(node, name, settings, table).as_ref());
    node.connect(name)
}

/// `?` stands for the query.
const STATEMENTS: [&str; 14] = [
    "SELECT id FROM t WHERE search(body, ?) ORDER BY id",
    "SELECT id, search_rank(body, ?) FROM t WHERE k = 7 AND search(body, ?) ORDER BY id",
    "SELECT count(*), sum(id) FROM t WHERE k BETWEEN 3 AND 20 AND search(body, ?, 'simple')",
    "SELECT id FROM t WHERE id IN (900, 5, 77, 78, 400) AND search(body, ?) ORDER BY id",
    "SELECT count(*), sum(id) FROM t WHERE search(title, ?) OR search(body, ?)",
    "SELECT count(*), sum(id) FROM t WHERE NOT search(body, ?)",
    "SELECT id, search_rank(body, ?) AS r FROM t WHERE search(body, ?) ORDER BY r DESC, id LIMIT 5 OFFSET 2",
    "SELECT id FROM v WHERE k IN (1, 2, 30) AND search(words, ?) ORDER BY search_rank(words, ?) DESC, id DESC LIMIT 3",
    "SELECT id FROM t WHERE search(body, ?) AND search(title, 'cak') ORDER BY search_rank(body, ?) DESC, id LIMIT 3",
    // The index must not choose the best of these.
    "SELECT id FROM t WHERE search(body, ?) AND id % 7 = 0 ORDER BY search_rank(body, ?) DESC, id LIMIT 3",
    "SELECT id FROM t WHERE search(body, ?) ORDER BY search_rank(body, 'fak') DESC, id LIMIT 3",
    "SELECT id FROM t WHERE search(body, ?) ORDER BY search_rank(body, ?), id LIMIT 3",
    "SELECT a.id FROM t a JOIN t b ON b.id = a.id * 9 WHERE search(a.body, ?) ORDER BY search_rank(a.body, ?) DESC, 1 LIMIT 3",
    "SELECT count(*) FROM t WHERE NOT search(title, ?) AND ST_DWithin(ST_Point(id % 90, k)::geography, 'POINT(5 5)', 2e6)",
];

/// Holds the clients to the answers of the first, with each query as a literal and as a parameter.
fn compare(clients: &[Client], statements: &[&str]) {
    let [a, b, c, rare] = [1, 2, 3, 90].map(word);
    let queries = [a.clone(), format!("\"{a} {b}\" OR {rare}"), format!("-{a} -({b} OR {c}"), format!("{b} {c}s")];
    for statement in statements {
        let mut rows = 0;
        for sought in &queries {
            let literal = statement.replace('?', &format!("'{sought}'"));
            let values = vec![Value::from(sought.as_str()); statement.matches('?').count()];
            let right = query(&clients[0], &literal, &[]).unwrap();
            for client in &clients[1..] {
                assert_eq!(query(client, &literal, &[]).unwrap(), right, "{literal}");
                assert_eq!(query(client, statement, &values).unwrap(), right, "{statement} with {sought}");
            }
            rows += right.len();
        }
        assert!(rows > 0, "{statement} tests nothing");
    }
}

#[test]
fn the_manuals_examples_run() {
    assert_eq!(run_examples("docs/search.md", "shop"), 4);
}

#[test]
fn an_index_and_the_partitioning_change_no_match_and_no_rank() {
    let node = Node::start();
    write_rows(&node, 1000, 1);
    let clients = [
        deploy(&node, "plain", "", ""),
        deploy(&node, "hashed", "partitions = 64", INDEXED),
        deploy(&node, "ranged", "partitions = 3\nscheme = 'range'", INDEXED),
    ];
    compare(&clients, &STATEMENTS);

    let client = &clients[1];
    let route = |filter| lines(client, &format!("EXPLAIN ROUTE SELECT id FROM t WHERE k = 7 AND {filter}"));
    assert!(matches!(&route("search(body, 'x')")[..], [one] if one.ends_with("one key (k); text index on body")));
    assert!(matches!(&route("search(body, 'x', 'german')")[..], [one] if one.ends_with("one key (k)")));
    for statement in &STATEMENTS[6..9] {
        let plan = lines(client, &format!("EXPLAIN {}", statement.replace('?', "'x'"))).join("\n");
        assert!(plan.contains("@leaders"), "{plan}");
    }
    assert_eq!(query(client, STATEMENTS[0], &[Value::Null]).unwrap().len(), 0);
    for (filter, state) in [("search(body, repeat('a ', 1001))", "54000"), ("search(body, 'a', 'elvish')", "22023")] {
        let error = query(client, &format!("SELECT 1 FROM t WHERE {filter}"), &[]).unwrap_err();
        assert_eq!(error.state().as_str(), state, "{error}");
    }
}

#[test]
fn a_partition_of_several_segments_gives_the_same_answers() {
    let node = Node::start();
    write_rows(&node, 1000, 20_000);
    let clients = [deploy(&node, "plain", "", ""), deploy(&node, "one", "partitions = 1", INDEXED)];
    compare(&clients, &[0, 1, 2, 6, 7].map(|number| STATEMENTS[number]));
}

#[test]
fn a_joins_keys_narrow_a_search_but_not_the_choice_of_its_best_rows() {
    let node = Node::start();
    // The odd rows match. The best are 20001, 19001 and so on down to 1.
    let foxes = |id: usize| if id % 1000 == 1 { 2 + id / 1000 } else { id % 2 };
    let row = |id: usize| format!("{},{id},{id},,{}\n", id % 40, "fox ".repeat(foxes(id)));
    node.file("t.csv", format!("k,id,unindexed,title,body\n{}", String::from_iter((0..21_000).map(row))));
    let client = deploy(&node, "s", "partitions = 4", "key = 'k'\nindexes = ['id']\nsearch = 'body'");
    let few = "(SELECT id FROM t WHERE unindexed + 0 IN (3001, 5002, 19001)) few";
    let (found, best) = ("search(body, 'fox')", "ORDER BY search_rank(body, 'fox') DESC LIMIT");
    for column in ["id", "unindexed"] {
        let on = format!("ON t.{column} = few.id");
        for (from, right, takes_keys) in [
            (format!("{few} JOIN t {on} WHERE {found} ORDER BY 1"), "3001 19001", true),
            (format!("{few} JOIN t {on} WHERE {found} {best} 2"), "19001 3001", true),
            (format!("{few} JOIN (SELECT * FROM t WHERE {found} {best} 15) t {on}"), "19001", false),
            (format!("t LEFT JOIN {few} {on} WHERE {found} {best} 2"), "20001 19001", false),
        ] {
            assert_eq!(lines(&client, &format!("SELECT t.id FROM {from}")).join(" "), right, "{from}");
            let plan = lines(&client, &format!("EXPLAIN SELECT t.id FROM {from}")).join("\n");
            let is_narrowed = |line: &str| line.contains("search(") && line.contains("takes a join's keys");
            assert_eq!(plan.lines().any(is_narrowed), takes_keys, "{plan}");
        }
    }
}

#[test]
fn a_cluster_searches_its_replicas_which_catch_up_and_roll_back_with_their_indexes() {
    let (alone, mut cluster) = (Node::start(), three_nodes());
    [&alone, &cluster[0]].iter().for_each(|node| write_rows(node, 400, 1));
    let plain = deploy(&alone, "plain", "", "");
    cluster.kill(2);
    deploy(&cluster[0], "s", "partitions = 4\nreplicas = 3", INDEXED);
    cluster.restart(2);
    eventually("it has every file", || files(&cluster[2]).len() == files(&cluster[0]).len());
    deploy(&cluster[0], "spread", "partitions = 6\nreplicas = 2", INDEXED);
    let mut clients = [plain, cluster[1].connect("spread")];
    compare(&clients, &[1, 4, 6, 12, 13].map(|number| STATEMENTS[number]));

    write_rows(&cluster[0], 40, 1);
    deploy(&cluster[0], "s", "partitions = 4\nreplicas = 3", INDEXED);
    succeeds(cluster[1].administer(&["rollback", "s"]));
    cluster.kill(0);
    compare(&clients, &[STATEMENTS[6]]);
    clients[1] = cluster[2].connect("s");
    cluster.kill(1);
    compare(&clients, &[STATEMENTS[6]]);
}

#[test]
fn an_index_of_another_format_is_not_used() {
    let node = Node::start();
    node.file("t.csv", "k,id,body\n1,1,red foxes\n1,2,a hen\n");
    let client = deploy(&node, "s", "", "search = 'body'");
    let sql = "SELECT id FROM t WHERE search(body, 'fox')";
    let is_indexed = || lines(&client, &format!("EXPLAIN ROUTE {sql}"))[0].contains("text index");
    assert!(is_indexed());
    let versions: Json = serde_json::from_str(&node.request("/v1/admin/versions?tablespace=s", None).1).unwrap();
    let mut manifest = versions[0]["manifest"]["Ok"].clone();
    manifest["tables"][0]["text_indexes"][0]["format"] = 2.into();
    let sent = json!({ "manifests": [manifest], "files": [] }).to_string() + "\n";
    let url = format!("http://admin:{PASSWORD}@{}/v1/admin/deploy", node.address);
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    agent.post(url).content_type("application/vnd.keyway.deploy").send(sent).unwrap();
    assert_eq!((is_indexed(), lines(&client, sql)), (false, vec!["1".into()]));
}

#[test]
fn a_tablespaces_own_function_comes_before_those_of_search_and_spatial_data() {
    let node = Node::start();
    node.file("t.csv", "k,id,body\n1,1,foxes\n");
    let client = deploy(&node, "s", "", "");
    for function in ["search(a TEXT, b TEXT) RETURNS BOOLEAN RETURN a = b", "ST_X(a INT) RETURNS INT RETURN -a"] {
        query(&client, &format!("CREATE FUNCTION {function}"), &[]).unwrap();
    }
    let sql = "SELECT search(body, 'fox'), pg_catalog.search(body, 'fox'), st_x(id::int), st_y('POINT(1 2)') FROM t";
    assert_eq!(lines(&client, sql), ["false|true|-1|2"]);
}

#[test]
fn an_index_is_kept_checked_and_rolled_back_with_its_version() {
    let mut node = Node::start();
    let found = |node: &Node| query(&node.connect("s"), "SELECT id FROM t WHERE search(body, 'fox')", &[]);
    let one = |id: &str| vec![vec![Some(id.to_owned())]];
    node.file("t.csv", "k,id,body\n1,1,red foxes\n1,2,a hen\n");
    deploy(&node, "s", "", "");
    let rows = files(&node);
    deploy(&node, "s", "", "search = 'body'");
    let index = files(&node).difference(&rows).next().expect("the index is a file").clone();
    node.file("t.csv", "k,id,body\n1,1,a hen\n1,2,one grey fox\n");
    deploy(&node, "s", "", "search = 'body'");
    assert_eq!(found(&node).unwrap(), one("2"));
    succeeds(node.administer(&["rollback", "s"]));
    assert_eq!(found(&node).unwrap(), one("1"));

    let mut bytes = std::fs::read(&index).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    node.kill();
    std::fs::remove_file(&index).and_then(|()| std::fs::write(&index, bytes)).unwrap();
    node.restart();
    assert_eq!(found(&node).unwrap_err().state().as_str(), "XX001");
    node.file("t.csv", "k,id,body\n1,1,red foxes\n1,2,a hen\n");
    deploy(&node, "s", "", "search = 'body'");
    assert_eq!(found(&node).unwrap(), one("1"));

    for (table, cause) in [
        ("search = 'bdy'", "did you mean \"body\""),
        ("search = 'id'", "not text"),
        ("search = ['body', { column = 'body', language = 'English' }]", "listed twice"),
        ("search = { column = 'body', language = 'elvish' }", "there is no language"),
    ] {
        fails(node.administer(&["deploy", &definition(&node, "s", "", table)]), &["line 5", "tables.t.search", cause]);
    }
}
