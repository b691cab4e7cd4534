//! A link between a hub and an edge: its credential, its terms and its faults.

use keyway::blocking::Client;
use keyway_tests::proxy::Proxy;
use keyway_tests::{Cluster, Node, eventually, lines, query};

use super::{administer, awaits, define, fails, link, partial, port, site, sorted, table};

const SHARE: &[&str] = &["--share", "t"];

#[test]
fn a_link_carries_queries_both_ways_and_its_far_end_is_missed_by_name_until_it_is_removed() {
    let (mut hub, mut edge) = (site("hub", 1), site("edge", 2));
    let proxy = link("l", (&hub, SHARE), (&edge, SHARE));
    let is_whole = |node: &Node| awaits(node, "SELECT n, gdb_node FROM t.a_p", &["1|hub", "2|edge"]);
    for node in [&hub, &edge] {
        assert_eq!(sorted(&node.connect("t"), "SELECT n FROM a"), ["1", "2"]);
        is_whole(node);
    }
    let listed = administer(&hub, &["link", "list"]).unwrap();
    assert_eq!(Vec::from_iter(listed.lines().nth(1).unwrap().split_whitespace()), ["l", "-", "t", "edge", "up"]);

    proxy.refuse();
    for is_restarted in [false, true] {
        if is_restarted {
            [&mut hub, &mut edge].into_iter().for_each(Node::restart);
        }
        fails(&hub.connect("t"), "SELECT n FROM a", "58K02", &["node edge", "link l"]);
        fails(&edge.connect("t"), "SELECT count(*) FROM a", "58K02", &["node hub", "link l"]);
        let (cells, warning) = partial(&hub, "", "SELECT n FROM a");
        assert!(cells == [1] && warning.contains("a on node edge"), "{warning}");
    }
    proxy.retarget(port(&hub));
    proxy.heal();
    [&hub, &edge].into_iter().for_each(is_whole);

    proxy.hang();
    fails(&hub.connect("t"), "SELECT n FROM a", "58K02", &["node edge"]);
    proxy.heal();
    [&hub, &edge].into_iter().for_each(is_whole);

    administer(&hub, &["link", "revoke", "l"]).unwrap();
    assert_eq!(lines(&hub.connect("t"), "SELECT n FROM a"), ["1"]);
    fails(&edge.connect("t"), "SELECT n FROM a", "58K02", &["node hub"]);
    eventually("the edge knows why", || administer(&edge, &["link", "list"]).unwrap().contains("revoked"));
    administer(&edge, &["link", "remove", "l"]).unwrap();
    edge.restart();
    assert_eq!(lines(&edge.connect("t"), "SELECT n FROM a"), ["2"]);
}

#[test]
fn a_token_opens_one_link_to_one_hub_for_one_node() {
    let [hub, other, edge] = ["hub", "other", "edge"].map(|name| Node::start_with(&["--name", name]));
    let grant = |node: &Node, name| administer(node, &["link", "grant", name, "--share", "t"]);
    let add = |node: &Node, to: &str, token: &str| {
        administer(node, &["link", "add", "up", to, "--share", "t", "--token", token])
    };
    let (token, _) = (grant(&hub, "l").unwrap(), grant(&other, "l").unwrap());
    let secret = token.split('.').nth(1).unwrap();
    assert!(grant(&hub, "L").unwrap_err().contains("already"));
    assert!(administer(&hub, &["link", "grant", "m"]).unwrap_err().contains("must name a tablespace"));
    assert!(administer(&hub, &["link", "revoke", "m"]).unwrap_err().contains("no link \"m\""));
    assert!(add(&edge, &hub.address, &token[..token.len() / 2]).unwrap_err().contains("not a whole token"));
    assert!(add(&edge, &hub.address, &token.replace(secret, "guess")).unwrap_err().contains("not valid"));
    assert!(add(&edge, &other.address, &token).unwrap_err().contains("not the node that granted"));

    let proxy = Proxy::to(port(&hub));
    proxy.refuse();
    assert!(add(&edge, &proxy.address(), &token).unwrap().contains("keeps dialling"));
    proxy.heal();
    eventually("the link is up", || administer(&hub, &["link", "list"]).unwrap().ends_with(" up"));
    assert!(add(&other, &hub.address, &token).unwrap_err().contains("another node"));

    let file = |node: &Node| node.data_dir().join("links.json");
    assert!(!std::fs::read_to_string(file(&hub)).unwrap().contains(secret));
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file(&edge).metadata().unwrap()) & 0o077, 0);
    let unsigned = hub.command().env("KEYWAY_PASSWORD", "wrong").args(["link", "list", "--url", &hub.url("")]).output();
    assert!(!unsigned.unwrap().status.success());
}

#[test]
fn the_far_end_reads_what_is_shared_and_nothing_else() {
    let (hub, edge, beyond) = (Cluster::start(2), site("edge", 2), site("beyond", 3));
    let secret =
        |node: &Node| define(node, "closed", &format!("public = true\n{}", table(node, "s", "n INT", "n\n7\n", "")));
    [&hub[0], &hub[1], &beyond].into_iter().for_each(secret);
    let part = table(&hub[1], "a", "n INT", "n\n1\n", "");
    define(
        &hub[1],
        "t",
        &format!(
            "{part}[views]\nv = 'SELECT * FROM closed.s'\n[connections.c]\nurl = 'sqlite::memory:'\nsource_lists = ['all']"
        ),
    );
    define(&edge, "closed", &table(&edge, "s", "n INT", "n\n666\n", ""));
    define(&beyond, "r", &table(&beyond, "b", "n INT", "n\n8\n", ""));
    let greedy = &["--share", "t,closed,r"];
    let _links = [
        link("e", (&hub[0], SHARE), (&edge, greedy)),
        link("b", (&hub[1], &["--share", "t,closed", "--read", "r"]), (&beyond, greedy)),
    ];
    awaits(&edge, "SELECT n FROM t.a", &["1", "2", "3"]);
    awaits(&hub[0], "SELECT n FROM r.b", &["8"]);
    awaits(&hub[0], "SELECT n FROM closed.s", &["7", "7", "7"]);
    awaits(&edge, "SELECT n FROM closed.s", &["666"]);

    let client = edge.connect("t");
    fails(&client, "SELECT * FROM r.b", "3F000", &[]);
    let on = |node: &str, sql: &str| format!("SELECT * FROM GaianQuery('{}', 'nodes={node}')", sql.replace('\'', "''"));
    for node in ["n0", "n1", "beyond"] {
        assert_eq!(lines(&client, &on(node, "SELECT schema_name FROM information_schema.schemata")), ["t"]);
        assert_eq!(lines(&client, &on(node, "SELECT count(*) FROM a")), ["3"]);
        fails(&client, &on(node, "SELECT * FROM closed.s"), "3F000", &[node]);
        fails(&client, &on(node, "SELECT * FROM GaianTable('closed.s')"), "3F000", &[node]);
        fails(&client, &on(node, &on("n1", "SELECT * FROM closed.s_0")), "3F000", &["n1"]);
        fails(&client, &on(node, "SELECT * FROM dblink('sqlite::memory:', 'SELECT 1')"), "42501", &[node]);
        fails(&client, &on(node, "SELECT * FROM GaianQuery('SELECT 1', '', 'SOURCELIST=all')"), "42501", &[node]);
    }
    fails(&client, &on("n1", "SELECT * FROM v"), "3F000", &["closed"]);
    fails(&client, "SELECT * FROM GaianQuery('SELECT 1', '', 'SOURCELIST=all')", "42704", &["all"]);
    assert_eq!(lines(&client, &on("n1", "SELECT current_user")), ["link e"]);
    assert!(!std::fs::read_to_string(edge.data_dir().join("federation.json")).unwrap().contains("closed"));

    // What is only read is not offered, and no link makes a tablespace public.
    define(&hub[0], "r", &table(&hub[0], "b", "n INT", "n\n9\n", ""));
    awaits(&hub[1], "SELECT n FROM r.b", &["8", "9"]);
    assert_eq!(lines(&beyond.connect("r"), "SELECT n FROM b"), ["8"]);
    define(&edge, "t", &format!("public = true\n{}", table(&edge, "a", "n INT", "n\n2\n", "")));
    let nobody = || Client::connect(&edge.url("t"));
    eventually("the edge is public", || nobody().is_ok());
    assert_eq!(query(&nobody().unwrap(), "SELECT n FROM a", &[]).unwrap_err().state().as_str(), "28000");
}

#[test]
fn what_a_cluster_has_deployed_comes_once_over_any_of_its_links() {
    let (mut hub, edge) = (Cluster::start(2), site("edge", 9));
    [("d.csv", "n\n1\n2\n3\n"), ("any.csv", "n\n4\n"), ("pinned.csv", "n\n5\n")]
        .iter()
        .for_each(|(name, rows)| _ = hub[0].file(name, rows));
    let proxies = [0, 1].map(|node| link(&format!("l{node}"), (&hub[node], SHARE), (&edge, SHARE)));
    let live = "[tables.a]\ncolumns = 'n INT'\nsources = ['any.csv', { path = 'pinned.csv', node = 'n1' }]";
    hub[0].deploy(
        &hub[0].file("t.toml", format!("name = 't'\nreplicas = 1\n[tables.d]\nkey = ['n']\nfrom = 'd.csv'\n{live}")),
    );
    let client = edge.connect("t");
    assert_eq!(sorted(&client, "SELECT n FROM d"), ["1", "2", "3"]);
    define(&hub[1], "t", &table(&hub[1], "a", "n INT", "n\n6\n", ""));
    awaits(&edge, "SELECT n FROM t.a", &["4", "5", "6", "9"]);
    for down in &proxies {
        down.refuse();
        assert_eq!(sorted(&client, "SELECT n FROM a"), ["4", "5", "6", "9"]);
        assert_eq!(lines(&client, "SELECT count(*), sum(n), min(gdb_leaf) FROM d_p WHERE n > 1"), ["2|5|deployed"]);
        let all = "SELECT * FROM GaianQuery('SELECT n FROM a_0 UNION ALL SELECT n FROM d_0')";
        assert_eq!(sorted(&client, all).concat(), "1234569");
        down.heal();
        eventually("both links are up", || !administer(&edge, &["link", "list"]).unwrap().contains("down"));
    }
    hub.kill(1);
    fails(&client, "SELECT n FROM a WHERE n = 5", "58K02", &["node n1"]);
}
