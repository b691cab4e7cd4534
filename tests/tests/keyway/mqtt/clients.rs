//! HTTP and the shell pass each window on as it closes. No later message comes that could push it out.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use keyway_tests::PASSWORD;

use super::{NUMBERS, Site};

const SQL: &str = "SELECT sum(n) AS total FROM m WITH WINDOW 2 ROWS";
const RUNNING: &str = "SELECT count(*) FROM information_schema.queries WHERE query_text LIKE 'SELECT sum%'";

/// Publishes two windows, and waits for a whole line with each one's sum before the next.
fn follow(site: &Site, output: impl std::io::Read) {
    let mut lines = BufReader::new(output).lines().map(Result::unwrap);
    site.await_rows(RUNNING, &["1"]);
    for (numbers, sum) in [([1000, 234], "1234"), ([5000, 678], "5678")] {
        site.broker.publish_all("m/a", numbers);
        assert!(lines.any(|line| line.contains(sum)));
    }
}

#[test]
fn http_sends_each_window_as_it_closes_and_stops_when_the_client_leaves() {
    let site = Site::new(NUMBERS);
    for format in ["application/json", "text/csv"] {
        let url = format!("http://admin:{PASSWORD}@{}/v1/query", site.node.address);
        let request = ureq::post(url).config().proxy(None).build().header("accept", format);
        let reply = request.send_json(serde_json::json!({ "sql": SQL, "tablespace": "s" })).unwrap();
        assert!(reply.headers()["content-type"].to_str().unwrap().starts_with(format));
        follow(&site, reply.into_body().into_reader());
        site.await_rows(RUNNING, &["0"]);
    }
}

#[test]
fn the_shell_prints_each_window_as_it_closes() {
    let site = Site::new(NUMBERS);
    for format in ["table", "csv", "json"] {
        let mut command = site.node.command();
        command.args(["sql", &site.node.url("s"), "--format", format, "-c", SQL]).stdout(Stdio::piped());
        let mut shell = command.spawn().unwrap();
        follow(&site, shell.stdout.as_mut().unwrap());
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(shell.id() as i32), nix::sys::signal::SIGINT).unwrap();
        assert!(!shell.wait().unwrap().success());
        site.await_rows(RUNNING, &["0"]);
    }
}
