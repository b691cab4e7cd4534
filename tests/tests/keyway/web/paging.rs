//! Pages, how far they are read ahead, and their cache.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use keyway_tests::web::{Service, ok, reply};
use keyway_tests::{eventually, lines};

use super::{deploy, numbers, table};
use crate::live::fails;

const STYLES: [(&str, &str, usize); 6] = [
    ("page", "{ page = 'page' }", 4),
    ("counted", "{ page = 'page', total = '$.total' }", 3),
    ("offsets", "{ offset = 'at' }", 4),
    ("cursors", "{ cursor = 'at', from = '$.cursor' }", 3),
    ("links", "{ next = '$.next' }", 3),
    ("header", "'link'", 3),
];

fn tables() -> [String; 6] {
    STYLES.map(|(name, paging, _)| {
        table(name, "n INT", &format!("endpoint = 'r?size=10', rows = '$.rows', paging = {paging}"))
    })
}

/// Of 25 rows, in every style at once.
fn page(at: usize, next: Option<usize>) -> Vec<u8> {
    let link =
        next.map(|at| format!("Link: <r?a=1,2>; title=\"a, <b>; rel=next\", <r?at={at}>; REL=\"last next\"\r\n"));
    let onward =
        next.map_or(r#""cursor": null, "next": """#.into(), |at| format!(r#""cursor": {at}, "next": "?at={at}""#));
    reply(
        200,
        &link.unwrap_or_default(),
        format!(r#"{{"rows": {}, "total": 25, {onward}}}"#, numbers(at..25.min(at + 10))),
    )
}

fn start(request: &keyway_tests::web::Request) -> usize {
    request.number("at") + request.number("page").saturating_sub(1) * 10
}

#[test]
fn every_style_reads_each_page_once() {
    let service = Service::start(|request| page(start(request), Some(start(request) + 10).filter(|next| *next < 25)));
    let (_node, client) = deploy(&service, "", &tables());
    for (name, _, requests) in STYLES {
        assert_eq!(lines(&client, &format!("SELECT n FROM {name}")), Vec::from_iter((0..25).map(|n| n.to_string())));
        assert_eq!(service.targets().len(), requests, "{name}");
        assert_eq!(lines(&client, &format!("SELECT n FROM {name} LIMIT 11")).len(), 11);
        assert_eq!(service.targets().len(), 2, "{name}");
    }
}

#[test]
fn a_loop_a_failed_page_and_an_early_end_are_errors() {
    static FAULT: AtomicUsize = AtomicUsize::new(0);
    let service = Service::start(|request| match (FAULT.load(SeqCst), start(request)) {
        (0, _) => page(0, Some(10)),
        (1, at) => page(at % 20, Some((at + 10) % 20)),
        (_, 0) => page(0, Some(10)),
        (2, _) => reply(404, "", ""),
        (3, _) => reply(503, "", ""),
        (4, _) => page(25, None),
        (5, _) => reply(204, "", ""),
        _ => ok(r#"{"rows": []}"#),
    });
    let endless = table("endless", "n INT", "endpoint = 'r', rows = '$.rows', max_pages = 1");
    let (_node, client) = deploy(&service, "retries = 0", &[tables().concat(), endless]);
    fails(&client, "SELECT n FROM endless", "54000", &["max_pages"]);
    for (fault, state, words) in [(0, "58K03", "loop"), (1, "58K03", "loop"), (2, "58K03", "404"), (3, "58K01", "503")]
    {
        FAULT.store(fault, SeqCst);
        for (name, ..) in STYLES {
            fails(
                &client,
                &format!("SELECT sum(n) FROM {name}"),
                state,
                &[words, if fault == 1 { "page 3" } else { "page 2" }],
            );
        }
    }
    for fault in 4..=6 {
        FAULT.store(fault, SeqCst);
        fails(&client, "SELECT sum(n) FROM counted", "58K03", &["after 10 of 25 rows"]);
    }
}

#[test]
fn a_slow_reader_holds_back_the_requests() {
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    let service = Service::start(|request| {
        ASKED.fetch_max(request.number("page"), SeqCst);
        ok(format!(r#"[{{"n": {}, "text": "{}"}}]"#, request.number("page"), " ".repeat(1_000_000)))
    });
    let tables = [table("t", "n INT, text TEXT", "endpoint = 'r', paging = { page = 'page' }, read_ahead = 3")];
    let (_node, client) = deploy(&service, "", &tables);
    let mut rows = client.query("SELECT * FROM t", &[]).unwrap();
    for read in 1..=40 {
        assert_eq!(rows.next_row().unwrap().unwrap().get::<i64>(0).unwrap(), read as i64);
        eventually("it reads ahead", || ASKED.load(SeqCst) >= read + 3);
        // The session's own buffers hold a few more.
        assert!(ASKED.load(SeqCst) <= read + 12, "{ASKED:?} after {read}");
    }
}

#[test]
fn a_cache_keeps_whole_answers_until_they_expire() {
    let service = Service::start(|request| match (request.number("page"), request.parameter("k")) {
        (2, Some("broken")) if request.repeats == 0 => reply(503, "", ""),
        (1, Some("large")) => ok(format!("{}{}", numbers(0..1), " ".repeat(1_100_000))),
        (1, _) => ok(numbers([request.repeats].into_iter())),
        _ => ok("[]"),
    });
    let cached = |name, seconds| {
        table(
            name,
            "k TEXT, n INT",
            &format!("endpoint = '{name}?k={{k}}', paging = {{ page = 'page' }}, cache = {seconds}"),
        )
    };
    let (_node, client) = deploy(&service, "retries = 0\ncache_mb = 1", &[cached("long", 3600), cached("short", 1)]);
    let n = |call: &str| lines(&client, &format!("SELECT n FROM {call}")).concat();
    fails(&client, "SELECT sum(n) FROM long('broken')", "58K01", &["503"]);
    assert_eq!([n("long('broken')"), n("long('broken')"), n("long('a')"), n("long('a')")], ["1", "1", "0", "0"]);
    assert_eq!(service.targets().len(), 6);
    assert_eq!([n("long('large')"), n("long('large')"), n("long('a')")], ["0"; 3]);
    assert_eq!(service.targets().len(), 4);
    let began = Instant::now();
    eventually("it expires", || n("short('a')") == "1");
    assert!(began.elapsed().as_secs() >= 1);
}
