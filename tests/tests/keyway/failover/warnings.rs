//! The warning at the end of a partial result reaches the user of each interface.

use std::io::Read;

use super::*;

const ALL: &str = "SELECT n FROM t";

/// A node with the public tablespace `split`, whose table has lost one of its two files.
fn split() -> Node {
    let node = Node::start();
    let [kept, lost] = ["kept.csv", "lost é.csv"].map(|name| node.file(name, "n\n1\n2\n"));
    let sources = format!("sources = [{{ path = '{}' }}, {{ path = '{}' }}]", kept.display(), lost.display());
    node.deploy(&node.file("split.toml", format!("name = 'split'\npublic = true\n[tables.t]\n{sources}")));
    std::fs::remove_file(lost).unwrap();
    node
}

#[test]
fn the_rust_client_and_the_shell_tell_of_missing_rows() {
    let node = split();
    assert!(keyway_tests::query(&node.connect("split"), ALL, &[]).is_err());
    let url = node.url("split?partial=true");
    for (sql, count) in [(ALL, 2), ("SELECT n FROM t WHERE n > 2", 0)] {
        let mut rows = Client::connect(&url).unwrap().query(sql, &[]).unwrap();
        assert_eq!(std::iter::from_fn(|| rows.next_batch().unwrap()).map(|batch| batch.rows()).sum::<usize>(), count);
        assert!(matches!(rows.warnings(), [it] if it.state().as_str() == "01K01" && it.message().contains("lost é")));

        let shell = node.command().args(["sql", &url, "--format", "csv", "-c", sql]).output().unwrap();
        let warning = String::from_utf8(shell.stderr).unwrap();
        assert!(shell.status.success() && warning.contains("01K01") && warning.contains("lost é"), "{warning}");
        assert_eq!(String::from_utf8(shell.stdout).unwrap().lines().count(), count + 1);
    }
}

#[test]
fn each_format_over_http_tells_of_missing_rows() {
    let node = split();
    let post = |format: &str, sql: &str| {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let url = format!("http://{}/v1/query?tablespace=split&partial=true&format={format}", node.address);
        let (mut reply, mut body) = (agent.post(url).send(sql).unwrap(), Vec::new());
        let whole = reply.body_mut().as_reader().read_to_end(&mut body).is_ok();
        (reply.headers().get("keyway-warning").map(|it| it.to_str().unwrap().to_owned()), body, whole)
    };
    let long = |rows: u32| format!("SELECT repeat('x', 1000), s.n FROM t, generate_series(1, {rows}) s(n)");
    for sql in [ALL, &long(1000)] {
        let json: serde_json::Value = serde_json::from_slice(&post("json", sql).1).unwrap();
        assert_eq!(json["warnings"][0]["sqlstate"], "01K01");
        assert!(json["warnings"][0]["message"].as_str().unwrap().contains("lost é"));
        for format in ["csv", "arrow"] {
            let (Some(warning), _, true) = post(format, sql) else { panic!("{format} has no warning") };
            assert!(warning.starts_with("01K01 ") && warning.contains("lost %C3%A9"), "{warning}");
        }
    }
    let (warning, body, whole) = post("csv", &long(9000));
    assert!(warning.is_none() && !whole && body.len() > 16 << 20);
    let (warning, body, _) = post("json", "SELECT 1");
    assert!(warning.is_none() && !String::from_utf8(body).unwrap().contains("warnings"));
}
