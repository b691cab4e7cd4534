//! Running queries: their listing, their cancelling, and their hints.

use keyway::blocking::Client;
use keyway_tests::{Cluster, eventually, lines, query};

use super::{Site, fails, labels};

/// It gives no row for hours.
const SLOW: &str = "SELECT count(*) AS n FROM generate_series(1, 1000000000000) s(n) WHERE n % 7 = 9";

/// Waits until a workload has this many entries, and gives their cells.
fn listed(client: &Client, workload: &str, count: usize) -> Vec<Vec<String>> {
    let entries =
        || Vec::from_iter(lines(client, "call listqueries(-1)").into_iter().filter(|row| row.ends_with(workload)));
    eventually(&format!("{count} queries of {workload} run"), || entries().len() == count);
    entries().iter().map(|row| row.split('|').map(String::from).collect()).collect()
}

#[test]
fn a_query_is_listed_without_its_values_until_it_is_cancelled() {
    let site = Site::new();
    let columns = "GDB_NODE QUERYID DEPTH STATE LTNAME QUERYHASH START_TS QUERY_MS NBROWS GDB_WID";
    assert_eq!(labels(&site.client, "call listqueries(0)"), columns);
    let (other, texts) = (site.node.connect(""), "FROM information_schema.queries WHERE query_text LIKE '%generate%'");
    std::thread::scope(|scope| {
        scope.spawn(|| fails(&other, &format!("{SLOW} AND 's3cret' <> '' -- s3cret"), "57014", "cancelquery"));
        eventually("the query is listed", || site.rows(&format!("SELECT 1 {texts}")).len() == 1);
        let masked = "SELECT count(*) AS n FROM generate_series(?, ?) s(n) WHERE n % ? = ? AND ? <> ?";
        assert_eq!(
            site.rows(&format!("SELECT state, user_name, query_text {texts}")),
            [format!("EXECUTE|admin|{masked}")]
        );
        let id = site.rows(&format!("SELECT query_id {texts}")).concat();
        assert_eq!(site.call(&format!("cancelquery('{id}')")), ["keyway|1"]);
    });
    eventually("the query is gone", || site.rows(&format!("SELECT 1 {texts}")).is_empty());
    assert!(site.call("cancelquery('keyway:0:0')").is_empty());
    assert_eq!(lines(&other, "SELECT 1"), ["1"]);
}

#[test]
fn a_result_that_is_not_read_is_listed_with_its_rows_so_far() {
    let site = Site::new();
    let other = site.node.connect("");
    let rows = other.query("SELECT n FROM generate_series(1, 1000000000000) s(n) --GDB_WID=myuid-123", &[]).unwrap();
    eventually("rows have been sent", || listed(&site.client, "|myuid-123", 1)[0][3] == "FETCH");
    site.call(&format!("cancelquery('{}')", listed(&site.client, "|myuid-123", 1)[0][1]));
    assert_eq!(keyway_tests::collect(rows).unwrap_err().state().as_str(), "57014");
}

#[test]
fn hints_count_only_in_comments() {
    let site = Site::new();
    site.fails(&format!("{SLOW} -- GDB_TIMEOUT=50"), "HYT00", "GDB_TIMEOUT");
    site.fails(&format!("/* GDB_WID=w, GDB_TIMEOUT = 50 */ {SLOW}"), "HYT00", "50ms");
    site.fails("SELECT 1 -- GDB_TIMEOUT=1s", "42601", "milliseconds");
    assert_eq!(site.rows("SELECT '-- GDB_TIMEOUT=x' -- GDB_TIMEOUT=600000"), ["-- GDB_TIMEOUT=x"]);
    assert_eq!(query(&site.client, "SELECT ? -- GDB_WID=w", &[1.into()]).unwrap().len(), 1);
}

#[test]
fn a_workload_is_found_and_stopped_on_every_node() {
    let cluster = Cluster::start(2);
    let (asker, watcher) = (cluster[0].connect(""), cluster[1].connect(""));
    let everywhere = format!("SELECT * FROM new com.ibm.db2j.GaianQuery('{SLOW}') Q");
    std::thread::scope(|scope| {
        scope.spawn(|| fails(&asker, &format!("{everywhere} -- GDB_WID=nightly"), "57014", "cancelquery"));
        let entries = listed(&watcher, "|nightly", 3);
        let mut places = Vec::from_iter(entries.iter().map(|cells| format!("{} {} {}", cells[0], cells[2], cells[4])));
        places.sort();
        assert_eq!(places, ["n0 0 NULL", "n0 1 SUBQUERY", "n1 1 SUBQUERY"]);
        assert!(entries.iter().all(|cells| cells[1] == entries[0][1]));
        assert!(!lines(&watcher, &format!("call cancelquery('{}')", entries[0][1])).is_empty());
    });
    listed(&watcher, "|nightly", 0);
    fails(&asker, &format!("{everywhere} -- GDB_WID=late GDB_TIMEOUT=500"), "HYT00", "GDB_TIMEOUT");
    listed(&watcher, "|late", 0);
}
