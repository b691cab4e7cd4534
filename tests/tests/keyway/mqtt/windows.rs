//! `WITH WINDOW`, through the Rust client.

use keyway::protocol::frame::Query;
use keyway_tests::{eventually, query};

use super::{NUMBERS, Site, next};

#[test]
fn every_message_is_in_exactly_one_window() {
    let site = Site::new(NUMBERS);
    site.broker.publish("m/early", "-1");
    site.await_rows("SELECT n FROM m", &["-1"]);
    let inside = "bool_and(msg_received >= window_start() AND msg_received < window_end())";
    let sql = format!("SELECT window_start(), window_end(), count(*), min(n), max(n), {inside} FROM m WITH WINDOW");
    let [mut timed, mut counted] =
        ["50 MILLISECONDS", "250 ROWS"].map(|it| site.node.connect("s").query(&format!("{sql} {it}"), &[]).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| (0..10).for_each(|part| site.broker.publish_all("m/a", part * 500..(part + 1) * 500)));
        for (rows, size) in [(&mut timed, None), (&mut counted, Some(250))] {
            let (mut seen, mut end) = (0, None);
            while seen < 5000 {
                let row = next(rows);
                let [from, to, count, first, last, inside] = Vec::from_iter(row.split('|'))[..] else { panic!() };
                let count: i32 = count.parse().unwrap();
                assert!(end.replace(to.to_owned()).is_none_or(|end| end == from) && size.is_none_or(|it| it == count));
                if count > 0 {
                    assert_eq!((first.parse(), last.parse(), inside), (Ok(seen), Ok(seen + count - 1), "true"));
                }
                seen += count;
            }
        }
    });
}

#[test]
fn a_window_joins_other_tables_sorts_limits_and_resumes() {
    let site = Site::new(NUMBERS);
    site.node.file("names.csv", "id,label\na,Ann\nb,Bo\n");
    site.deploy(&format!(
        "{NUMBERS}[tables.names]\nfrom = 'names.csv'\n[views]\nodd = 'SELECT * FROM m WHERE n % 2 = 1'"
    ));
    let sql = "SELECT label, n FROM odd WITH WINDOW ? ROWS JOIN names ON id = t1 WHERE n > ? ORDER BY n DESC LIMIT 1";
    let mut rows = site.client.query(sql, &[4.into(), 0.into()]).unwrap();
    let mut ends = site.client.query("SELECT DISTINCT window_end() FROM m WITH WINDOW 4 ROWS", &[]).unwrap();
    site.broker.publish_all("m/a", 1..=4);
    assert_eq!(next(&mut rows), "Ann|3");
    site.broker.publish_all("m/b", 5..=12);
    assert_eq!([next(&mut rows), next(&mut rows)], ["Bo|7", "Bo|11"]);

    let sql = "WITH window AS (SELECT n FROM m) SELECT (SELECT sum(n) FROM window) WITH WINDOW 4 ROWS SINCE ?";
    let mut resumed = site.client.query(sql, &[next(&mut ends).into()]).unwrap();
    assert_eq!([next(&mut resumed), next(&mut resumed)], ["26", "42"]);
    assert_eq!(site.client.describe("SELECT window_end(), n FROM m WITH WINDOW ? ROWS").unwrap().columns.len(), 2);
}

#[test]
fn a_window_runs_until_it_is_cancelled_closed_or_its_table_is_gone() {
    let site = Site::new(NUMBERS);
    let (sql, ticket) = ("SELECT n FROM m WITH WINDOW 1 HOUR", site.client.ticket());
    let canceller = site.client.canceller(&ticket);
    let mut rows = site.client.execute(ticket, Query { sql, ..Query::default() }).unwrap();
    let other = site.node.connect("s");
    let running = || query(&other, "CALL listqueries(0)", &[]).unwrap().len();
    let with_window = running();
    canceller.cancel().unwrap();
    assert_eq!(rows.next_row().err().unwrap().state().as_str(), "57014");

    drop(site.client.query("SELECT n FROM m WITH WINDOW 5 ROWS", &[]).unwrap());
    site.client.ping().unwrap();
    eventually("both have stopped", || running() == with_window - 1);

    let mut rows = site.client.query("SELECT n FROM m WITH WINDOW 5 ROWS", &[]).unwrap();
    site.deploy(&NUMBERS.replace("tables.m", "tables.k"));
    assert_eq!(rows.next_row().err().unwrap().state().as_str(), "42P01");
}

#[test]
fn a_reader_that_pauses_holds_its_query_back_and_then_misses_nothing() {
    let site = Site::new(NUMBERS);
    let mut rows = site.client.query("SELECT n, repeat('x', 100000) FROM m WITH WINDOW 10 ROWS", &[]).unwrap();
    site.broker.publish_all("m/a", 0..300);
    let other = site.node.connect("s");
    super::await_rows(&other, "SELECT count(*) FROM m", &["300"]);
    let sent = || {
        let listed = query(&other, "CALL listqueries(0)", &[]).unwrap();
        listed.iter().map(|query| query[8].as_ref().unwrap().parse::<u32>().unwrap()).max().unwrap_or(0)
    };
    eventually("the first windows are sent", || sent() >= 20);
    // A query that began later has been through all of the windows.
    let mut later = other.query("SELECT max(n) FROM m WITH WINDOW 300 ROWS SINCE '2000-01-01'", &[]).unwrap();
    assert_eq!(next(&mut later), "299");
    assert!(sent() < 30, "no more than its credit of 2 MB is computed");
    for n in 0..300 {
        assert_eq!(rows.next_row().unwrap().unwrap().get::<i32>(0).unwrap(), n);
    }
}

#[test]
fn what_cannot_be_a_window_is_refused() {
    let site = Site::new(NUMBERS);
    site.node.file("f.csv", "n\n1\n");
    site.deploy(&format!(
        "{NUMBERS}[tables.f]\nsources = ['f.csv']\n\
         [tables.mixed]\ncolumns = 'n INT'\nsources = ['f.csv', {{ connection = 'b', topic = 'x', fields = {{ n = 1 }} }}]\n\
         [tables.bare]\ncolumns = 'message VARCHAR'\nsources = [{{ connection = 'b', topic = 'x' }}]"
    ));
    for (sql, state, cause) in [
        ("SELECT * FROM f WITH WINDOW 1 SECOND", "42809", "needs a table"),
        ("SELECT * FROM mixed WITH WINDOW 1 SECOND", "42809", "would repeat"),
        ("SELECT * FROM bare WITH WINDOW 1 ROW", "42809", "msg_received"),
        ("SELECT * FROM m, bare WITH WINDOW 1 ROW", "0AK00", "one table"),
        ("SELECT * FROM m WITH WINDOW 0 ROWS", "22023", "whole number"),
        ("SELECT * FROM m WITH WINDOW 1.5 SECONDS", "22023", "whole number"),
        ("SELECT * FROM m WITH WINDOW 10 WEEKS", "42601", "HOURS or DAYS"),
        ("SELECT * FROM m WITH WINDOW", "42601", "takes a number"),
        ("SELECT * FROM m WITH WINDOW 1 ROW SINCE 'then'", "22007", "then"),
        ("SELECT * FROM (SELECT * FROM m WITH WINDOW 1 ROW) q", "42601", "whole query"),
        ("DELETE FROM m WITH WINDOW 1 ROW", "42601", "only a query"),
        ("SELECT window_end() FROM m", "42883", "window_end"),
    ] {
        let error = query(&site.client, sql, &[]).unwrap_err();
        assert!(error.state().as_str() == state && error.message().contains(cause), "{sql}: {} {error}", error.state());
    }
}
