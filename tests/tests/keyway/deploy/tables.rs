//! What a deploy makes of a table.

use keyway_tests::{Node, lines, query};

use super::{csv, fails, files, limited, succeeds, tablespace, worded};

/// The partitions that a statement would read.
fn fragments(node: &Node, name: &str, sql: &str) -> usize {
    lines(&node.connect(name), &format!("EXPLAIN ROUTE {sql}")).len()
}

fn partition_sizes(node: &Node, name: &str, partitions: u32) -> Vec<u32> {
    let client = node.connect(name);
    (0..partitions)
        .map(|n| lines(&client, &format!("partition={n}; SELECT count(*) FROM t"))[0].parse().unwrap())
        .collect()
}

#[test]
fn keys_are_columns_in_any_case_or_expressions() {
    let node = Node::start();
    let rows = csv("Area,Order No,n", (0..200).map(|n| format!("{},{},{n}", ["EU", "eu", "Us", ""][n % 4], n % 10)));
    let cases = [
        (r#"["AREA"]"#, "key=eu;", "50"),
        (r#"["order no", '"Area"']"#, "key=(1, 'eu');", "10"),
        (r#"["lower(area)"]"#, "key=eu;", "100"),
        (r#"["lower(area)", "n % 20"]"#, "key=('us', 2);", "10"),
    ];
    for (scheme, (key, prefix, count)) in
        ["hash", "range"].into_iter().flat_map(|scheme| cases.map(|case| (scheme, case)))
    {
        let file = tablespace(&node, "s", &format!("scheme = {scheme:?}"), &format!("key = {key}"), &rows);
        succeeds(node.administer(&["deploy", &file]));
        let (client, sql) = (node.connect("s"), format!("{prefix} SELECT count(*) FROM t"));
        assert_eq!(lines(&client, &sql), [count], "{key}");
        assert_eq!(lines(&client, "SELECT count(*), count(area), sum(n) FROM t"), ["200|150|19900"]);
        assert_eq!(lines(&client, "SELECT count(*) FROM t WHERE area IS NULL"), ["50"]);
        assert_eq!(lines(&client, "SELECT * FROM t WHERE n = 2"), ["Us|2|2"]);
    }
}

#[test]
fn a_keys_rows_are_stored_by_order_by_and_then_as_they_came() {
    let node = Node::start();
    let rows = "k,a,b,n\n1,x,1,0\n1,,5,1\n1,x,2,2\n2,a,0,3\n1,x,,4\n1,xy,9,5\n1,x,2,6\n1,w,0,7\n";
    for (order, expected) in
        [("[]", "0 1 2 4 5 6 7"), (r#"["a", "B desc"]"#, "7 4 2 6 0 5 1"), (r#"["a DESC"]"#, "1 5 0 2 4 6 7")]
    {
        succeeds(
            node.administer(&[
                "deploy",
                &tablespace(&node, "s", "", &format!("key = [\"k\"]\norder_by = {order}"), rows),
            ]),
        );
        assert_eq!(lines(&node.connect("s"), "SELECT n FROM t WHERE k = 1").join(" "), expected);
    }
}

#[test]
fn range_partitions_are_even_for_sorted_input_and_beside_a_heavy_key() {
    let node = Node::start();
    let deploy = |keys: &mut dyn Iterator<Item = u32>| {
        let file = tablespace(&node, "s", "scheme = \"range\"", "key = [\"k\"]", &csv("k", keys));
        succeeds(node.administer(&["deploy", &file]));
        partition_sizes(&node, "s", 8)
    };
    let sizes = deploy(&mut (0..40_000));
    assert!(sizes.iter().all(|size| (4000..6000).contains(size)), "{sizes:?}");
    assert_eq!(fragments(&node, "s", "SELECT * FROM t WHERE k BETWEEN 100 AND 200"), 1);

    let mut sizes = deploy(&mut (0..14_000).chain([0; 26_000]));
    assert!(sizes.remove(0) >= 26_000 && sizes.iter().all(|size| (1400..2600).contains(size)), "{sizes:?}");
    assert_eq!(deploy(&mut [5, 1, 5, 3].into_iter()), [1, 1, 2, 0, 0, 0, 0, 0]);
}

#[test]
fn range_keys_that_begin_alike_for_long_are_all_found() {
    let node = Node::start();
    let key = |n: usize| format!("{}{}{n}", n % 3, "x".repeat(300));
    let file = tablespace(
        &node,
        "s",
        "scheme = \"range\"",
        "key = [\"k\"]",
        &csv("k,n", (0..30).map(|n| format!("{},{n}", key(n)))),
    );
    succeeds(node.administer(&["deploy", &file]));
    let client = node.connect("s");
    (0..30)
        .for_each(|n| assert_eq!(lines(&client, &format!("SELECT n FROM t WHERE k = '{}'", key(n))), [n.to_string()]));
}

#[test]
fn tables_without_a_key_or_without_rows_deploy() {
    let node = Node::start();
    let keyless = tablespace(&node, "keyless", "", "indexes = [\"n\"]", "n\n3\n1\n2\n");
    let table = "columns = \"k INT, v TEXT\"\nkey = [\"k\"]\nindexes = [\"v\"]";
    let empty = tablespace(&node, "empty", "scheme = \"range\"", table, "k,v\n");
    succeeds(node.administer(&["deploy", &keyless, &empty]));
    assert_eq!(lines(&node.connect("keyless"), "SELECT n FROM t"), ["3", "1", "2"]);
    assert_eq!(lines(&node.connect("keyless"), "SELECT n FROM t WHERE n = 1"), ["1"]);
    for filter in ["true", "k = 1", "k > 1", "v = 'a'"] {
        assert_eq!(lines(&node.connect("empty"), &format!("SELECT count(*) FROM t WHERE {filter}")), ["0"]);
    }
}

#[test]
fn widths_are_measured_in_characters_unless_declared() {
    let node = Node::start();
    let table = "columns = \"a TEXT, b VARCHAR(40), c TEXT, d INT\"";
    succeeds(node.administer(&["deploy", &tablespace(&node, "s", "", table, "a,b,c,d\n😀😀😀,x,,1\nabcd,y,,2\n")]));
    let rows = node.connect("s").query("SELECT * FROM t", &[]).unwrap();
    assert_eq!(Vec::from_iter(rows.columns().iter().map(|column| column.width)), [Some(4), Some(40), Some(1), None]);
}

#[test]
fn input_larger_than_the_memory_gives_the_same_files_and_right_answers() {
    let row = |n: u64| {
        format!(
            "{},{n},{},{}",
            n * 7919 % 1009,
            n % 7,
            if n.is_multiple_of(5) { String::new() } else { "é".repeat(n as usize % 60) }
        )
    };
    for settings in ["partitions = 1", "partitions = 5\nscheme = \"range\"", "partitions = 20"] {
        let nodes = [Node::start(), Node::start()];
        for (node, memory) in nodes.iter().zip(["64KB", "1GB"]) {
            (0..30).for_each(|part| {
                _ = node
                    .file(&format!("{part:02}.csv"), csv("k,id,day,note", (part * 1000..part * 1000 + 1000).map(row)))
            });
            let table = "[tables.t]\nfrom = \"*.csv\"\nkey = [\"k\"]\norder_by = [\"day\"]\nindexes = [\"id\", [\"day\", \"note\"]]";
            let file = node.file("s.toml", format!("name = \"s\"\n{settings}\n{table}"));
            succeeds(node.administer(&["deploy", file.to_str().unwrap(), "--memory", memory]));
        }
        let [spilled, held] = nodes
            .each_ref()
            .map(|node| Vec::from_iter(files(node).iter().map(|path| path.file_name().unwrap().to_owned())));
        assert_eq!(spilled, held, "{settings}");

        let client = nodes[0].connect("s");
        let text = |sql: &str| {
            Vec::from_iter(lines(&client, sql).iter().map(|line| line.replace('|', ",").replace("NULL", "")))
        };
        assert_eq!(text("SELECT * FROM t ORDER BY id"), Vec::from_iter((0..30_000).map(row)));
        for n in [0, 1234, 29_999] {
            assert_eq!(text(&format!("SELECT * FROM t WHERE id = {n}")), [row(n)]);
            let mut same_key = Vec::from_iter((n % 1009..30_000).step_by(1009));
            same_key.sort_by_key(|n| n % 7);
            assert_eq!(
                text(&format!("SELECT * FROM t WHERE k = {}", n * 7919 % 1009)),
                Vec::from_iter(same_key.into_iter().map(row))
            );
        }
        let expected = (0..30_000).filter(|n| n % 7 == 3 && n % 60 == 2).count();
        assert_eq!(text("SELECT count(*) FROM t WHERE day = 3 AND note = 'éé'"), [expected.to_string()]);
    }
}

#[test]
fn a_thousand_partitions_need_few_descriptors() {
    let mut node = Node::start();
    node.restart_as(limited("-n 128"));
    let file = worded(&node, "s", "partitions = 1000", "a", 3000);
    succeeds(limited("-n 256").args(["deploy", &file, "--memory", "16MB", "--url", &node.url("")]).output().unwrap());
    assert_eq!(lines(&node.connect("s"), "SELECT count(*), sum(k) FROM t"), ["3000|4498500"]);
    assert_eq!(lines(&node.connect("s"), "SELECT word FROM t WHERE k = 2999"), ["a"]);
}

#[test]
fn views_may_use_each_other_and_other_tablespaces() {
    let node = Node::start();
    succeeds(node.administer(&["deploy", &worded(&node, "served", "", "a", 3)]));
    let views = "[views]\nouter_one = \"SELECT max(n) AS n FROM Inner_One\"\n\
                 inner_one = \"SELECT count(*) AS n FROM t, served.t a, beside.t b\"";
    let files = [tablespace(&node, "s", "", views, "n\n1\n2\n"), worded(&node, "beside", "", "b", 5)];
    fails(node.administer(&["deploy", &files[0]]), &["s.toml, line", "views.", "beside"]);
    succeeds(node.administer(&["deploy", &files[0], &files[1]]));
    assert_eq!(lines(&node.connect("s"), "SELECT n FROM outer_one"), ["30"]);
}

#[test]
fn a_mistake_names_its_file_line_and_key_and_changes_nothing() {
    let node = Node::start();
    let mistakes: [(&str, &[&str]); 11] = [
        ("key = [\"custmer\"]", &["s.toml, line 6", "tables.t.key", "did you mean \"customer\""]),
        ("key = [\"zzz\"]", &["line 6", "the columns are \"customer\", \"n\", \"tags\""]),
        ("key = [\"n\", \"N\"]", &["line 6", "twice"]),
        ("key = [\"tags\"]", &["line 6", "json"]),
        ("key = [\"lower(custmer)\"]", &["line 6", "tables.t.key", "custmer"]),
        ("key = [\"10 / n\"]", &["22012", "line 6", "10 / n"]),
        ("key = [\"n + random()\"]", &["line 6", "tables.t.key"]),
        ("order_by = [\"custoner DESC\"]", &["line 6", "tables.t.order_by", "did you mean \"customer\""]),
        ("indexes = [[\"n\", \"tag\"]]", &["line 6", "tables.t.indexes", "did you mean \"tags\""]),
        ("[views]\nv = \"SELECT custmer FROM t\"", &["line 7", "views.v", "customer"]),
        ("[views]\nv = \"SELECT * FROM v\"", &["line 7", "views.v"]),
    ];
    for (mistake, expected) in mistakes {
        let table = format!("columns = \"customer TEXT, n INT, tags JSON\"\n{mistake}");
        fails(node.administer(&["deploy", &tablespace(&node, "s", "", &table, "customer,n,tags\na,0,[]\n")]), expected);
    }
    assert!(files(&node).is_empty());
    let refusal = keyway::blocking::Client::connect(&node.admin_url(""))
        .and_then(|client| query(&client, "SELECT * FROM s.t", &[]));
    assert_eq!(refusal.unwrap_err().state(), keyway::SqlState::UNKNOWN_TABLESPACE);
}

#[test]
fn a_key_that_fails_on_a_row_names_its_file_line_and_values() {
    let node = Node::start();
    let rows = csv("note,a,b", (0..300_000).map(|n| format!("\"x\ny\",{},{n}", i32::from(n != 299_000))));
    let file = tablespace(&node, "s", "", "key = [\"note\", \"b / a\"]", &rows);
    let row = "s.csv, line 598002: column \"a\" is \"0\", column \"b\" is \"299000\": division by zero";
    fails(node.administer(&["deploy", &file]), &["22012", row, "\"b / a\"", "s.toml, line 5"]);
}
