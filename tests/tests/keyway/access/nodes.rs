//! Users and policies in a cluster, and across a link.

use keyway_tests::mosquitto::Mosquitto;
use keyway_tests::{Cluster, Node, eventually, lines, query};

use super::policies::{COLUMNS, csv, deployed, firm, people, policy, sees_all_as_ann};
use super::{ALLOWED, REFUSED, add_users, connect, refuses, run, shop, sign_in, state, warnings};
use crate::federation::{awaits, define, link};

#[test]
fn changes_reach_every_node_at_once_and_one_that_was_away_before_it_serves() {
    let mut cluster = Cluster::start(3);
    let first = &cluster[0];
    first.deploy(&shop(first, "shop", "replicas = 3"));
    let admin = first.connect("shop");
    add_users(&admin, &["ann", "bob"]);
    run(&admin, "GRANT READ ON item, other TO ann");
    let token = query(&admin, "CREATE TOKEN t FOR ann", &[]).unwrap().remove(0).remove(0).unwrap();
    assert!(sign_in(&cluster[2], "ann", &token, "").is_ok());
    let ann = connect(&cluster[1], "ann", "shop");
    assert_eq!(state(&ann, "SELECT * FROM item"), ALLOWED);

    cluster.kill(2);
    assert!(warnings(&admin, "REVOKE READ ON item FROM ann").contains("n2 did not answer"));
    assert_eq!(state(&ann, "SELECT * FROM item"), REFUSED);
    run(&admin, "DROP USER bob; DROP TOKEN t FOR ann");
    cluster.restart(2);
    cluster.settle();
    for node in cluster.iter() {
        let ann = connect(node, "ann", "shop");
        assert_eq!([state(&ann, "SELECT * FROM item"), state(&ann, "SELECT * FROM other")], [REFUSED, ALLOWED]);
        assert!(sign_in(node, "bob", "bob", "").is_err() && sign_in(node, "ann", &token, "").is_err());
    }
}

#[test]
fn a_policy_holds_once_whichever_member_has_the_rows() {
    let cluster = Cluster::start(2);
    let ([first, second], rows) = ([&cluster[0], &cluster[1]], people());
    first.file("near.csv", csv(&rows[..20]));
    first.file("far.csv", csv(&rows[20..]));
    let sources = "[{ path = 'near.csv', node = 'n0' }, { path = 'far.csv', node = 'n1' }]";
    let pinned = format!("[tables.pinned]\ncolumns = '{COLUMNS}'\nsources = {sources}\n{}", policy("pinned"));
    firm(first, "", &(deployed("person", "id") + &pinned));
    let own = format!(
        "[tables.own]\ncolumns = '{COLUMNS}'\nsources = ['{}']\n",
        second.file("own.csv", csv(&rows)).display()
    );
    let path = second.file("one.csv", "id\n1\n");
    let site = format!(
        "[tables.site]\ncolumns = 'id INT NOT NULL, place TEXT'\nconstants = {{ place = 'SECRET' }}\n\
         sources = ['{}']\nmasks = {{ place = \"place || '!'\", id = 'NULL' }}\n",
        path.display()
    );
    let broker = Mosquitto::start();
    let messages = format!(
        "[connections.b]\nurl = '{}'\n[tables.m]\nsources = [{{ connection = 'b', topic = 'm' }}]\nmasks.msg_received = 'NULL'\n",
        broker.url()
    );
    define(second, "firm", &(own + &policy("own") + &site + &messages));
    awaits(first, "SELECT count(*) FROM firm.own", &["40"]);

    let (ann, admin) = (connect(first, "ann", "firm"), first.connect("firm"));
    ["person", "pinned", "own"].iter().for_each(|from| sees_all_as_ann(&ann, &admin, from));
    assert_eq!(lines(&ann, "SELECT * FROM site WHERE place = 'SECRET!'"), ["NULL|SECRET!"]);
    assert_eq!(lines(&ann, "EXPLAIN ROUTE SELECT * FROM site WHERE place = 'guess'").len(), 1);
    assert_eq!(lines(&ann, "SELECT sum(n) FROM GaianQuery('SELECT count(*) AS n FROM pinned_0')"), ["20"]);
    let window = ann.query("SELECT count(*) FROM m WITH WINDOW 1 MILLISECOND", &[]);
    assert_eq!(window.and_then(|mut rows| rows.next_row().map(drop)).unwrap_err().state().as_str(), REFUSED);
}

#[test]
fn a_link_gets_round_the_policy_of_neither_end() {
    let (hub, edge, rows) = (Node::start_with(&["--name", "hub"]), Node::start_with(&["--name", "edge"]), people());
    let part = |node: &Node, rows: &[String]| {
        format!(
            "[tables.person]\ncolumns = '{COLUMNS}'\nsources = ['{}']\n",
            node.file("part.csv", csv(rows)).display()
        )
    };
    firm(&hub, "", &(part(&hub, &rows[..10]) + &policy("person")));
    let kept_back = [&rows[10..], &["99,north,ann,x,0,x".into()]].concat();
    define(&edge, "firm", &(part(&edge, &kept_back) + "rows = { 'link up' = 'id < 99' }\n"));
    awaits(&edge, "SELECT count(*) FROM firm.person", &["31"]);
    let _link = link("up", (&hub, &["--share", "firm"]), (&edge, &["--share", "firm"]));
    awaits(&hub, "SELECT count(*) FROM firm.person", &["40"]);

    let (ann, admin) = (connect(&hub, "ann", "firm"), hub.connect("firm"));
    sees_all_as_ann(&ann, &admin, "person");
    refuses(&ann, "SELECT * FROM GaianQuery('SELECT * FROM person_0')");
    assert_eq!(lines(&ann, "SELECT count(*) FROM GaianQuery('SELECT * FROM person_0', 'nodes=hub')"), ["6"]);
    let beyond = edge.connect("firm");
    eventually("the edge knows the hub's tables", || state(&beyond, "SELECT * FROM plain") == ALLOWED);
    assert_eq!(lines(&beyond, "SELECT count(*) FROM person"), ["31"], "no row of the hub's is for the link");
}
