//! `/metrics` and the recent samples.

use keyway_tests::{Node, eventually, lines, query, repository};
use serde_json::Value;

use super::{ENDLESS, LOOKUP, guest, heard, node, sent};

fn samples(node: &Node, after: u64) -> Vec<Value> {
    let (_, text) = node.request(&format!("/v1/metrics/recent?after={after}"), None);
    serde_json::from_value(serde_json::from_str::<Value>(&text).unwrap()["samples"].take()).unwrap()
}

#[test]
fn every_statement_is_counted_once_though_few_lookups_are_timed() {
    let node = node(&[]);
    let client = guest(&node).unwrap();
    (0..500).for_each(|_| assert_eq!(lines(&client, LOOKUP), ["one"]));
    for sql in ["SELECT nothing", "SELECT 'open", "SELECT 1 / (n - 9) FROM generate_series(1, 9) n"] {
        query(&client, sql, &[]).unwrap_err();
    }
    assert_eq!(node.request("/v1/query?tablespace=open", Some(LOOKUP)).0, 200);
    (0..100).for_each(|_| assert_eq!(lines(&client, LOOKUP), ["one"]));
    eventually("all are counted", || node.metric("keyway_queries_total") >= 604.0);
    let _open = client.query(ENDLESS, &[]).unwrap();
    eventually("the HTTP query has left", || node.metric("keyway_connections") == 1.0);
    for (name, value) in [
        ("keyway_queries_total", 604.0),
        ("keyway_query_duration_seconds_count", 604.0),
        (r#"keyway_query_duration_seconds_bucket{le="+Inf"}"#, 604.0),
        (r#"keyway_query_errors_total{class="42"}"#, 2.0),
        (r#"keyway_query_errors_total{class="22"}"#, 1.0),
        ("keyway_running_queries", 1.0),
        ("keyway_members", 1.0),
        ("keyway_max_query_memory_bytes", (2u64 << 30) as f64),
    ] {
        assert_eq!(node.metric(name), value, "{name}");
    }
    assert!(
        node.metric("process_resident_memory_bytes") > 1e6 && node.request("/metrics", None).1.ends_with("# EOF\n")
    );

    eventually("a sample has the open result", || samples(&node, 0).iter().any(|sample| sample["running"] == 1));
    let all = samples(&node, 0);
    let figure = |sample: &Value, name: &str| sample[name].as_f64().unwrap();
    assert!(all.iter().any(|sample| figure(sample, "errors") > 0.0));
    for sample in &all {
        assert_eq!(sample["p50"].is_null(), figure(sample, "queries") == 0.0, "{sample}");
        assert!(sample["p50"].as_f64() <= sample["p99"].as_f64() && figure(sample, "memory") > 1e6, "{sample}");
    }
    let last = all.last().unwrap()["time"].as_u64().unwrap();
    eventually("there is a later one", || !samples(&node, last).is_empty());
    assert!(samples(&node, last)[0]["time"].as_u64().unwrap() > last);
}

#[test]
fn the_documented_scraper_reads_metrics_that_are_all_documented() {
    let (node, page) = (node(&[]), std::fs::read_to_string(repository("docs/operations.md")).unwrap());
    let (admin, script) = (node.connect(""), page.split("```").find_map(|block| block.strip_prefix("sql\n")).unwrap());
    let token = script.lines().flat_map(|sql| query(&admin, sql, &[]).unwrap()).next().unwrap().remove(0).unwrap();
    let get = |path: &str| {
        let headers = format!("Host: localhost\r\nConnection: close\r\nAuthorization: Bearer {token}");
        heard(sent(&node, format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n")))
    };
    let reply = get("/metrics");
    let names = Vec::from_iter(reply.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()));
    assert!(names.len() > 20 && names.iter().all(|name| page.contains(&format!("`{name}"))), "{reply}");
    assert!(get("/v1/metrics/recent").starts_with("HTTP/1.1 403"));
}

#[test]
fn nobody_reads_the_metrics_without_a_password() {
    let node = node(&[]);
    for path in ["/metrics", "/v1/metrics/recent"] {
        let reply = heard(sent(&node, format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")));
        assert!(reply.starts_with("HTTP/1.1 401") && !reply.contains("keyway_"), "{reply}");
    }
}
