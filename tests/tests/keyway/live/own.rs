//! The node's own catalog.

use keyway_tests::{Node, lines, query};

use super::{deploy, fails, sorted, wait_until};

fn write(node: &Node, text: &str) {
    std::fs::write(node.data_dir().join("catalog/t.toml"), format!("name = 't'\n{text}")).unwrap();
}

#[test]
fn an_edit_takes_effect_and_a_broken_one_leaves_the_last_good_catalog() {
    let mut node = Node::start();
    let file = node.file("a.csv", "n\n1\n");
    let (table, client) = (format!("[tables.a]\nsources = ['{}']\n", file.display()), node.connect(""));
    write(&node, &table);
    wait_until("the table", || query(&client, "SELECT * FROM t.a", &[]).is_ok());
    write(&node, &format!("{table}[views]\nv = 'SELECT n + 1 FROM a'"));
    wait_until("the view", || query(&client, "SELECT * FROM t.v", &[]).is_ok());

    write(&node, "[tables.a]\nsorces = []");
    let problems = "SELECT problem FROM information_schema.catalog_problems";
    wait_until("the report", || lines(&client, problems).concat().contains("line 3"));
    assert_eq!(lines(&client, "SELECT * FROM t.v"), ["2"]);
    node.restart();
    let client = node.connect("");
    assert_eq!(lines(&client, "SELECT * FROM t.v"), ["2"]);

    std::fs::remove_file(node.data_dir().join("catalog/t.toml")).unwrap();
    wait_until("the removal", || query(&client, "SELECT * FROM t.a", &[]).is_err());
    assert!(lines(&client, problems).is_empty());
}

#[test]
fn a_nodes_own_sources_join_the_deployed_table_of_that_name() {
    let node = Node::start();
    node.file("shared.csv", "n,name\n1,x\n");
    let own = node.file("own.csv", "a,b\ny,2\n");
    let client = deploy(&node, "[tables.a]\ncolumns = 'n INT, name TEXT'\nsources = ['shared.csv']");
    write(
        &node,
        &format!(
            "[tables.a]\ncolumns = 'more TEXT, n INT'\nsources = [{{ path = '{}', match = 'position' }}]",
            own.display()
        ),
    );
    wait_until("the source", || sorted(&client, "SELECT * FROM a") == ["1|x", "2|NULL"]);
    deploy(&node, "[tables.a]\ncolumns = 'n TEXT'\nsources = ['shared.csv']");
    fails(&client, "SELECT * FROM a", "F0000", &["\"n\" is integer, and the deployed one is character varying"]);
}
