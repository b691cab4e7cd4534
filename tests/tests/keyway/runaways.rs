//! Queries that would take all of a node's time or memory.

use keyway::blocking::Client;
use keyway::{Query, Value};
use keyway_tests::{Cluster, Node, eventually, lines, query};

use crate::live::{Engine, Store, deploy};

/// `t` has nearly all of its rows under key 1. `doc` has a few long texts.
fn node(memory: &str) -> Node {
    let node = Node::start_with(&["--memory", memory]);
    let rows: String = (0..150_000).map(|id| format!("{},{id},{id:0200}\n", if id < 10 { id } else { 1 })).collect();
    node.file("t.csv", format!("k,id,s\n{rows}"));
    node.file("doc.csv", format!("id,body\n0,{0}\n1,{0}\n", "x".repeat(300_000)));
    let tables = "[tables.t]\nkey = ['k']\nfrom = 't.csv'\n[tables.doc]\nkey = ['id']\nfrom = 'doc.csv'";
    node.deploy(&node.file("s.toml", format!("name = 's'\n{tables}")));
    node
}

/// A list of 200, each with its number in place of `@`.
fn many(shape: &str) -> String {
    Vec::from_iter((0..200).map(|at| shape.replace('@', &at.to_string()))).join(", ")
}

#[track_caller]
fn is_refused<T>(outcome: keyway::Result<T>, state: &str, sql: &str) {
    let error = outcome.err().unwrap_or_else(|| panic!("{sql:.200} is answered"));
    assert_eq!(error.state().as_str(), state, "{sql:.200}: {error}");
}

#[test]
fn a_timeout_stops_every_kind_of_long_join() {
    let mut node = node("1GB");
    let client = node.connect("s");
    for prefix in ["", "key=1;"] {
        for from in [
            "t a, t b",
            "t a JOIN t b USING (k)",
            "t a JOIN t b ON a.id + b.id < 0",
            "t a LEFT JOIN t b ON a.k = b.k AND a.id + b.id < 0",
        ] {
            let sql = &format!("{prefix} SELECT max(a.id + b.id) FROM {from}");
            let outcome = client.execute(client.ticket(), Query { sql, timeout_millis: 300, ..Query::default() });
            assert_eq!(outcome.err().unwrap().state().as_str(), "HYT00", "{sql}");
        }
    }
    // Had they gone on, they would hold more threads than a small machine has for queries.
    assert_eq!(lines(&node.connect("s"), "SELECT count(*) FROM t a JOIN t b USING (id)"), ["150000"]);
    node.signal("TERM");
    assert!(node.wait().success());
}

#[test]
fn what_can_spill_does_so_whether_or_not_its_plan_is_cached() {
    let node = node("24MB");
    let client = node.connect("s");
    for (sql, answer) in [
        ("SELECT id FROM t ORDER BY s DESC OFFSET 149999", "0"),
        ("SELECT id FROM t ORDER BY s LIMIT 1 OFFSET 140000", "140000"),
        ("SELECT count(*) FROM (SELECT s FROM t GROUP BY s) g", "150000"),
        ("SELECT count(*) FROM t a JOIN t b USING (s)", "150000"),
        (
            "key=1; SELECT count(*), count(b.id) FROM t a LEFT JOIN t b ON a.s = b.s AND a.id + b.id > 20",
            "149991|149989",
        ),
    ] {
        assert_eq!(lines(&client, sql), [answer], "{sql}");
    }
    for (sql, work) in [
        ("SELECT length(string_agg(s || id, '')) FROM t", "a grouping"),
        ("SELECT max(s || n) FROM (SELECT s, count(*) OVER () AS n FROM t) w", "a window"),
    ] {
        let error = query(&client, sql, &[]).unwrap_err();
        assert!(error.state().as_str() == "53200" && error.message().contains(work), "{sql}: {error}");
    }
}

#[test]
fn sorts_that_run_together_all_spill_and_give_their_memory_back() {
    let node = node("48MB");
    std::thread::scope(|scope| {
        for client in [(); 4].map(|()| node.connect("s")) {
            scope.spawn(move || assert_eq!(lines(&client, "SELECT id FROM t ORDER BY s DESC OFFSET 149999"), ["0"]));
        }
    });
    assert_eq!(node.metric("keyway_query_memory_bytes"), 0.0);
}

#[test]
fn a_query_that_others_crowd_out_waits_for_their_memory() {
    let node = Node::start_with(&["--memory", "32MB", "--query-memory", "32MB"]);
    // A window holds all of its rows, here 24 MB, for as long as they are not read.
    let sql = "SELECT n, count(*) OVER () FROM generate_series(1, 2000000) n";
    let (unread, waiter) = (node.connect("").query(sql, &[]).unwrap(), node.connect(""));
    assert!(node.metric("keyway_query_memory_bytes") > 20e6);
    std::thread::scope(|scope| {
        let counted = scope.spawn(|| lines(&waiter, &format!("SELECT max(n + count) FROM ({sql}) w")));
        let (admin, waited) = (node.connect(""), "SELECT 1 FROM information_schema.queries WHERE elapsed_ms > 1000");
        eventually("it has waited", || counted.is_finished() || lines(&admin, waited).len() == 2);
        drop(unread);
        assert_eq!(counted.join().unwrap(), ["4000000"]);
    });
}

#[test]
fn one_query_cannot_take_the_memory_of_the_others() {
    let node = Node::start_with(&["--query-memory", "8MB"]);
    let client = node.connect("");
    let joined = |rows: u32| {
        format!("SELECT length(string_agg(repeat('x', 100) || n, '')) > 0 FROM generate_series(1, {rows}) n")
    };
    let error = query(&client, &joined(200_000), &[]).unwrap_err();
    assert!(error.state().as_str() == "53200" && error.message().contains("8 MB for one query"), "{error}");
    assert_eq!(lines(&client, &joined(10_000)), ["true"]);
}

#[test]
fn a_join_of_wide_rows_streams() {
    let node = node("256MB");
    let sql = "SELECT body FROM doc JOIN generate_series(1, 9000) g ON id = g % 2";
    let mut rows = node.connect("s").query(sql, &[]).unwrap();
    assert_eq!(rows.next_row().unwrap().unwrap().get::<&str>(0).unwrap().len(), 300_000);
}

#[test]
fn a_refused_spill_frees_its_files_for_the_next_query() {
    let node = Node::start_with(&["--memory", "16MB", "--max-spill", "40MB"]);
    assert_eq!(node.metric("keyway_max_spill_bytes"), f64::from(40 << 20));
    let client = node.connect("");
    let last = |rows: u32| {
        format!("SELECT n, repeat('x', 200) || n FROM generate_series(1, {rows}) n ORDER BY -n OFFSET {rows} - 1")
    };
    let folder = std::fs::read_dir(node.data_dir().join("spill")).unwrap().next().unwrap().unwrap().path();
    for _ in 0..2 {
        let error = query(&client, &last(100_000_000), &[]).unwrap_err();
        assert!(error.state().as_str() == "53100" && error.message().contains("--max-spill"), "{error}");
        eventually("its files are gone", || {
            node.metric("keyway_spill_bytes") == 0.0 && std::fs::read_dir(&folder).unwrap().next().is_none()
        });
        // These rows are larger than the memory.
        assert_eq!(lines(&client, &last(90_000)), [format!("1|{}1", "x".repeat(200))]);
    }
}

#[test]
fn a_sort_that_has_spilled_keeps_room_to_send_all_its_rows() {
    let node = Node::start_with(&["--memory", "16MB"]);
    let row = |n: u64| format!("{n},{}.25,{:032x}\n", n % 9973, n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    node.file("t.csv", format!("n,amount,note\n{}", String::from_iter((0..500_000).map(row))));
    node.deploy(&node.file("s.toml", "name = 's'\npartitions = 16\n[tables.t]\nkey = ['n']\nfrom = 't.csv'"));
    let client = node.connect("s");
    // How the partitions' merges divide the memory differs from run to run.
    for _ in 0..3 {
        let notes = lines(&client, "SELECT note, n, amount FROM t ORDER BY note, n");
        assert!(notes.len() == 500_000 && notes.is_sorted());
    }
}

#[test]
fn text_that_a_query_builds_or_copies_counts_against_its_memory() {
    let node = Node::start_with(&["--memory", "32MB"]);
    let client = node.connect("");
    let (built, long) = (many("repeat(chr(65 + CAST(n % 2 AS INT)), 15000 + @)"), "x".repeat(15_000));
    let rows = "FROM generate_series(1, 8192) n";
    let refused = |sql: &str, values: &[Value]| {
        let error = query(&client, sql, values).err().unwrap_or_else(|| panic!("{sql:.200} is answered"));
        let is_clear = error.state().as_str() == "53200" && error.message().contains("computed text");
        assert!(is_clear, "{sql:.200}: {error}");
    };
    for sql in [
        format!("SELECT {built} {rows}"),
        format!("SELECT length(concat_ws('', {built})) {rows}"),
        format!("SELECT {} {rows} GROUP BY n % 2", many("max(repeat(n::text, 15000 + @))")),
        format!("SELECT n {rows} ORDER BY {built}"),
        format!("SELECT {} {rows}", many("repeat('x', 15000 + @)")),
        format!("SELECT {}", many("repeat('x', 10000000 + @)")),
        format!("SELECT length(concat_ws('', {}))", many("repeat('x', 10000000 + @)")),
        format!("SELECT {} {rows}", many(&format!("'{long}@'"))),
        format!("SELECT {} {rows} GROUP BY n % 2", many(&format!("max('{long}@')"))),
        format!("SELECT {} {rows}", many(&format!("CASE WHEN n > 0 THEN '{long}@' END"))),
        format!("SELECT {} {rows}", many("CASE WHEN n <> @ THEN repeat(n::text, 2000) END")),
        format!("SELECT {} {rows}", many("greatest(repeat(n::text, 2000), '@')")),
    ] {
        refused(&sql, &[]);
    }
    let count = format!("SELECT 1 LIMIT length(concat_ws('', {}))", many("repeat('x', 10000000 + @)"));
    assert_eq!(query(&client, &count, &[]).unwrap_err().state().as_str(), "53200");

    // With cached plans.
    node.file("t.csv", String::from_iter((0..2000).map(|n| format!("{n}\n"))));
    let table = "[tables.t]\nkey = ['k']\ncolumns = 'k INT'\nfrom = { path = 't.csv', header = false }";
    node.deploy(&node.file("s.toml", format!("name = 's'\n{table}")));
    let constants = format!("SELECT {} FROM s.t WHERE k = 1", many("repeat('x', 10000000 + @) || ?"));
    refused(&constants, &vec!["y".into(); 200]);
    refused("SELECT k, ?::text FROM s.t", &["x".repeat(1 << 20).into()]);

    // Each of them asks for gigabytes.
    assert!(node.figure("VmHWM") < 600_000, "{} KB", node.figure("VmHWM"));
    eventually("all is given back", || node.metric("keyway_query_memory_bytes") == 0.0);
}

#[test]
fn text_that_is_dropped_as_it_is_built_needs_no_memory_to_speak_of() {
    let node = Node::start_with(&["--memory", "16MB"]);
    let lengths = Vec::from_iter((0..20).map(|at| format!("octet_length(repeat(n::text, 100 + {at}))"))).join(" + ");
    // In all, 440 MB.
    let sql = format!("SELECT sum({lengths}) FROM generate_series(10000, 49999) n");
    assert_eq!(lines(&node.connect(""), &sql), ["438000000"]);
}

#[test]
fn a_join_that_copies_long_computed_text_goes_in_small_batches() {
    let node = Node::start_with(&["--memory", "64MB"]);
    let (client, long) = (node.connect(""), "x".repeat(100_000));
    for side in [
        "SELECT repeat('x', 100000)",
        "SELECT string_agg('xxxxxxxxxx', '') FROM generate_series(1, 10000)",
        &format!("VALUES ('{long}')"),
    ] {
        let sql = format!("SELECT max(octet_length(s || n)) FROM generate_series(1, 8192) n, ({side}) a (s)");
        assert_eq!(lines(&client, &sql), ["100004"], "{side:.60}");
    }
    // One whole batch would take 800 MB.
    assert!(node.figure("VmHWM") < 500_000, "{} KB", node.figure("VmHWM"));
}

#[test]
fn long_constants_and_choices_are_copied_as_they_are() {
    let node = Node::start();
    let (client, long) = (node.connect(""), "x".repeat(2000));
    let (chosen, rows) = (format!("CASE WHEN n % 2 = 0 THEN '{long}' ELSE 'y' END"), "FROM generate_series(1, 100) n");
    for (sql, answer) in [
        (format!("SELECT {chosen}, count(*) {rows} GROUP BY 1 ORDER BY 1 LIMIT 1"), format!("{long}|50")),
        (format!("SELECT {chosen}, count(*) {rows} GROUP BY ROLLUP (1) ORDER BY 1 LIMIT 1"), format!("{long}|50")),
        (format!("SELECT string_agg(DISTINCT {chosen}, '' ORDER BY {chosen}) {rows}"), format!("{long}y")),
        (format!("SELECT max('{long}'), min(greatest(n::text, '{long}')) {rows}"), format!("{long}|{long}")),
        (format!("SELECT n, '{long}' {rows} ORDER BY {chosen}, n LIMIT 1"), format!("2|{long}")),
        (
            format!(
                "SELECT n, lag('{long}') OVER w, count(*) OVER w {rows} WINDOW w AS (PARTITION BY {chosen} ORDER BY n) ORDER BY n DESC LIMIT 1"
            ),
            format!("100|{long}|50"),
        ),
        (format!("SELECT count(*) {rows} JOIN (VALUES ('{long}')) v (s) ON s = {chosen}"), "50".into()),
    ] {
        assert_eq!(lines(&client, &sql), [answer], "{}", sql.replace(&long, "…"));
    }
}

/// A node of 32 MB with the table `t.item`, whose 8,192 rows are in SQLite. `more` is of the tablespace file.
fn with_items(more: &str) -> (Node, Store, Client) {
    let node = Node::start_with(&["--memory", "32MB"]);
    let store = Store::new(Engine::Sqlite, &node, "c");
    store.run("CREATE TABLE item (id BIGINT PRIMARY KEY, s TEXT)");
    let table = "[tables.item]\nsources = [{ connection = 'c', table = 'item' }]";
    let client = deploy(&node, &format!("{}{table}\n{more}", store.connection("c")));
    query(&client, "INSERT INTO item SELECT n, 'a' FROM generate_series(1, 8192) n", &[]).unwrap();
    (node, store, client)
}

#[test]
fn text_that_is_too_long_for_a_whole_batch_of_a_table_is_built_in_small_ones() {
    let deployed = "[tables.copy]\nfrom = { connection = 'c', table = 'item' }";
    let (node, store, _) = with_items("");
    let live = "[tables.item]\nsources = [{ connection = 'c', table = 'item' }]";
    let client = deploy(&node, &format!("{}{live}\n{deployed}", store.connection("c")));
    for table in ["copy", "item"] {
        let sql = format!("SELECT count(*), max(octet_length(repeat(s, 8000) || id)) FROM {table}");
        assert_eq!(lines(&client, &sql), ["8192|8004"], "{table}");
    }
}

#[test]
fn what_a_write_builds_or_copies_counts_against_its_memory() {
    let (node, _store, client) = with_items("");
    let (huge, rows) = (many("repeat('x', 10000000 + @)"), many("(10000 + @, repeat('x', 10000000 + @))"));
    let (length, grown) = (format!("length(concat_ws('', {huge}))"), many("repeat(item.s, 10000000 + @)"));
    for sql in [
        format!("INSERT INTO item VALUES {rows}"),
        format!("INSERT INTO item VALUES {rows} ON CONFLICT (id) DO NOTHING"),
        format!("INSERT INTO item VALUES (0, {length})"),
        format!("INSERT INTO item VALUES (0, 'a') RETURNING {grown}"),
        format!("INSERT INTO item VALUES (1, 'a') ON CONFLICT (id) DO UPDATE SET s = length(concat_ws('', {grown}))"),
        format!("INSERT INTO item VALUES (1, 'a') ON CONFLICT (id) DO UPDATE SET s = 'b' WHERE {length} > 0"),
        format!("UPDATE item SET s = {length}"),
        format!("UPDATE item SET s = 'b' WHERE length(concat_ws('', {})) > 0", many("repeat(s, 15000 + @)")),
    ] {
        is_refused(query(&client, &sql, &[]), "53200", &sql);
    }
    // These are too large to send to the source, and then to compare with a batch.
    for sql in ["DELETE", "SELECT id"].map(|verb| format!("{verb} FROM item WHERE s IN ({huge})")) {
        is_refused(query(&client, &sql, &[]), "54000", &sql);
    }
    let long = [Value::from("x".repeat(1 << 20))];
    for sql in [format!("INSERT INTO item VALUES {}", many("(10000 + @, $1)")), format!("SELECT {}", many("$1"))] {
        is_refused(query(&client, &sql, &long), "54001", &sql);
    }
    let sql = &format!("UPDATE item SET s = '{}' WHERE id = ?", "x".repeat(1 << 20));
    let batch = Query { sql, parameters: (0..2000).map(Value::Int).collect(), batch: 2000, ..Query::default() };
    is_refused(client.execute(client.ticket(), batch), "53200", sql);

    assert_eq!(lines(&client, "SELECT count(*), max(s) FROM item"), ["8192|a"]);
    // Each of them asks for gigabytes.
    assert!(node.figure("VmHWM") < 500_000, "{} KB", node.figure("VmHWM"));
    eventually("all is given back", || node.metric("keyway_query_memory_bytes") == 0.0);
}

#[test]
fn a_write_returns_more_text_than_its_memory_holds() {
    let (node, _store, client) = with_items("");
    let sql = format!("DELETE FROM item RETURNING id, repeat(s, 15000), '{}'", "y".repeat(30_000));
    let (mut rows, mut ids) = (client.query(&sql, &[]).unwrap(), 0);
    while let Some(row) = rows.next_row().unwrap() {
        assert_eq!([1, 2].map(|column| row.get::<&str>(column).unwrap().len()), [15_000, 30_000]);
        ids += row.get::<i64>(0).unwrap();
    }
    assert_eq!(ids, 8192 * 8193 / 2);
    // They are 370 MB.
    assert!(node.figure("VmHWM") < 350_000, "{} KB", node.figure("VmHWM"));
}

#[test]
fn what_a_policy_builds_counts_against_the_query() {
    let built = format!("left(concat_ws('', {}), 1)", many("repeat(s, 200000 + @)"));
    let policy = |table| format!("[tables.{table}.masks]\ns = {{ value = \"{built}\", except = 'admin' }}\n");
    let filter = |table| format!("[tables.{table}.rows]\npublic = \"{built} = 'a'\"\n");
    let live = "[tables.seen]\nsources = [{ connection = 'c', table = 'item' }]\n";
    let (node, _store, admin) = with_items(&format!("{}{live}{}", policy("item"), filter("seen")));
    node.file("d.csv", String::from_iter((0..8192).map(|id| format!("{id},a\n"))));
    let table =
        |name| format!("[tables.{name}]\ncolumns = 'id INT, s TEXT'\nfrom = {{ path = 'd.csv', header = false }}\n");
    let tables = [table("item"), policy("item"), table("seen"), filter("seen")].concat();
    node.deploy(&node.file("d.toml", format!("name = 'd'\n{tables}")));
    query(&admin, "CREATE USER ann PASSWORD 'password of ann'", &[]).unwrap();
    for name in ["t", "d"] {
        query(&admin, &format!("GRANT WRITE ON TABLESPACE {name} TO ann"), &[]).unwrap();
    }
    let ann = Client::connect(&format!("keyway://{}/t?user=ann&password=password%20of%20ann", node.address)).unwrap();
    for sql in [
        "SELECT s FROM item",
        "SELECT id FROM seen",
        "SELECT s FROM d.item",
        "SELECT id FROM d.seen",
        "DELETE FROM item RETURNING s",
        "INSERT INTO seen VALUES (0, 'a')",
    ] {
        let error = query(&ann, sql, &[]).err().unwrap_or_else(|| panic!("{sql} is answered"));
        assert!(["53200", "54000"].contains(&error.state().as_str()), "{sql}: {error}");
    }
    assert!(node.figure("VmHWM") < 500_000, "{} KB", node.figure("VmHWM"));
}

#[test]
fn a_join_on_other_nodes_copies_no_long_computed_text_into_a_whole_batch() {
    let cluster = Cluster::start_with(2, &["--heartbeat", "2s", "--memory", "64MB"]);
    let node = &cluster[0];
    node.file("t.csv", format!("k,n\n{}", String::from_iter((0..40_000).map(|n| format!("{},{n}\n", n % 4)))));
    node.file("one.csv", "k,s\n0,x\n1,x\n2,x\n3,x\n");
    let tables = "[tables.t]\nkey = ['k']\nfrom = 't.csv'\n[tables.one]\nkey = ['k']\nfrom = 'one.csv'";
    node.deploy(&node.file("s.toml", format!("name = 's'\nreplicas = 1\n{tables}")));
    let joined = |length: u32| {
        let side = format!("SELECT k, max(repeat(s, {length})) AS long FROM one GROUP BY k");
        format!("SELECT max(octet_length(long || n)) FROM t JOIN ({side}) o USING (k)")
    };
    let client = crate::distributed::through(node, "s", "");
    assert_eq!(lines(&client, &joined(10_000)), ["10005"]);
    // It is answered only if this node has seen the text, and so knows how small its batches must be.
    match query(&client, &joined(100_000), &[]) {
        Ok(rows) => assert_eq!(rows, [[Some("100005".into())]]),
        refusal => is_refused(refusal, "53200", "the join"),
    }
    // One whole batch would take 800 MB.
    cluster.iter().for_each(|node| assert!(node.figure("VmHWM") < 400_000, "{} KB", node.figure("VmHWM")));
}
