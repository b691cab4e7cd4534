//! What the connector of every database does: its pool, parallel fetch, pass-through and transactions.

use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use keyway_catalog::definition::{Fetch, Origin, Relation};
use keyway_connectors::change::{Action, Change, Given};
use keyway_connectors::select::{Input, Select, Table, Term};
use keyway_connectors::{Connector, Leaf, Passed, Rows, Transaction};
use keyway_protocol::key::Comparison;
use keyway_protocol::{Result, SqlState, Type, Value};
use keyway_tests::databases::Database;
use keyway_tests::proxy::Proxy;

use crate::{CONNECTION, Folder, printed};

const PID: &str = "SELECT pg_backend_pid()";
const ENDLESS: &str = "SELECT generate_series(1, 2000000000) n";
const ACTIVE: &str = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usename = 'keyway' AND state <> 'idle'";

struct Source(Arc<dyn Connector>);

impl Source {
    fn at(url: &str, keys: &str) -> Source {
        let folder = Folder::new().with(CONNECTION, format!("url = '{url}'\n{keys}"));
        let tablespace = folder.tablespace("{ connection = 'c', table = 't' }", "").unwrap();
        Source(keyway_connectors::connect(&tablespace.live.connections[0]).unwrap())
    }

    async fn select(&self, query: &str, fetch: Fetch) -> Select {
        let leaf = Leaf::whole(&Origin::Database { relation: Relation::Query(query.into()), fetch });
        let description = self.0.describe(&leaf, &[], false).await.unwrap();
        let outputs =
            description.columns.iter().enumerate().map(|(place, own)| (Term::Column(place), own.column.clone()));
        let outputs = outputs.collect();
        Select::of(Input::Table(Table { leaf, description }.into()), outputs)
    }

    fn run(&self, select: &Select, values: &[Value<'static>]) -> Rows {
        self.0.clone().prepare(select).unwrap().run(values.into())
    }

    async fn lines(&self, select: &Select, values: &[Value<'static>]) -> Result<Vec<String>> {
        let mut lines = self.run(select, values).map_ok(|batch| printed(&batch)).try_concat().await?;
        lines.sort();
        Ok(lines)
    }

    async fn query(&self, query: &str) -> Vec<String> {
        self.lines(&self.select(query, Fetch::default()).await, &[]).await.unwrap()
    }
}

fn split(num_threads: u32) -> Fetch {
    Fetch { split_column: Some("n".into()), num_threads, ..Fetch::default() }
}

/// How many sessions gave rows that end in their process's id.
fn sessions(lines: &[String]) -> usize {
    std::collections::HashSet::<_>::from_iter(lines.iter().map(|line| line.rsplit('|').next())).len()
}

#[tokio::test(flavor = "multi_thread")]
async fn many_queries_share_few_clients() {
    let database = Database::postgres();
    let source = Source::at(&database.url(), "pool_size = 3");
    let select = source.select(PID, Fetch::default()).await;
    let lines = join_all((0..200).map(async |_| source.lines(&select, &[]).await.unwrap())).await.concat();
    // A fourth may stand in for one whose rows are being read.
    assert!(lines.len() == 200 && (3..=6).contains(&sessions(&lines)), "{}", sessions(&lines));
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_that_hold_a_client_and_want_another_all_finish() {
    let database = Database::postgres();
    let source = Source::at(&database.url(), "pool_size = 2");
    let long = source.select(ENDLESS, Fetch { rowset: Some(10), ..Fetch::default() }).await;
    let join = async |_| {
        let mut open = [source.run(&long, &[]), source.run(&long, &[]), source.run(&long, &[])];
        for rows in &mut open {
            rows.next().await.unwrap().unwrap();
        }
        open
    };
    let open = join_all((0..3).map(join)).await;
    assert_eq!(source.query("SELECT 1").await, ["1"]);
    std::thread::spawn(|| drop(open)).join().unwrap();
    database.wait_for(ACTIVE, "0");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_source_that_returns_works_again() {
    let database = Database::postgres();
    let proxy = Proxy::to(database.port);
    let source = Source::at(&database.url_through(proxy.port), "pool_size = 2\nconnect_timeout = 2");
    let (one, long) =
        (source.select("SELECT 1", Fetch::default()).await, source.select(ENDLESS, Fetch::default()).await);
    let failure = async |select| source.lines(select, &[]).await.unwrap_err().state();

    // The loss shows only once the statement has been sent.
    proxy.cut_after(1);
    assert_eq!(source.lines(&one, &[]).await.unwrap(), ["1"]);
    proxy.cut_after(1 << 20);
    assert_eq!(failure(&long).await, SqlState::SOURCE_UNAVAILABLE);
    for fault in [Proxy::refuse, Proxy::hang] {
        assert_eq!(source.lines(&one, &[]).await.unwrap(), ["1"]);
        fault(&proxy);
        let before = proxy.traffic().connections;
        assert_eq!(join_all((0..40).map(|_| failure(&one))).await, [SqlState::SOURCE_UNAVAILABLE; 40]);
        let traffic = proxy.traffic();
        assert!(traffic.held == 0 || traffic.connections - before < 10, "the queue waits for one silence only");
        proxy.heal();
    }
    assert_eq!(source.query("SELECT 2 FROM pg_sleep(2.5)").await, ["2"], "a slow source is not a frozen one");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_result_that_is_dropped_at_its_limit_keeps_its_client() {
    let source = Source::at(&Database::postgres().url(), "pool_size = 1");
    let select =
        source.select("SELECT generate_series(1, 9), pg_backend_pid()", Fetch { rowset: Some(3), ..Fetch::default() });
    let (select, mut lines) = (Select { limit: Some(3), ..select.await }, Vec::new());
    for _ in 0..20 {
        lines.extend(printed(&source.run(&select, &[]).next().await.unwrap().unwrap()));
    }
    assert!(sessions(&lines) < 4, "{lines:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn ranges_hold_every_row_once() {
    let folder = Folder::new();
    let sqlite = format!("sqlite:{}", folder.0.path().join("t.db").display());
    let (least, most) = (i64::MIN, i64::MAX);
    let values = [least, least + 1, -7, 0, 0, 1, 2, 3, 1000, most - 1, most];
    for (url, keys) in [(Database::postgres().url(), ""), (Database::mariadb().url(), ""), (sqlite, "create = true")] {
        let source = Source::at(&url, keys);
        let rows = Vec::from_iter(values.iter().map(|n| format!("({n})"))).join(", ");
        for sql in ["CREATE TABLE t (n bigint)".into(), format!("INSERT INTO t VALUES (NULL), {rows}")] {
            source.0.clone().pass(&sql, &Fetch::default()).await.unwrap();
        }
        let bounds = [None, Some(least), Some(0), Some(2), Some(most)];
        for query in ["SELECT n FROM t", "SELECT n FROM t WHERE n IS NULL", "SELECT n FROM t WHERE n = 0"] {
            let all = source.query(query).await;
            for ((split_min, split_max), threads) in
                bounds.iter().flat_map(|min| bounds.map(|max| (*min, max))).zip([2, 3, 7].into_iter().cycle())
            {
                let select = source.select(query, Fetch { split_min, split_max, ..split(threads) }).await;
                assert!(source.0.clone().prepare(&select).unwrap().to_string().ends_with("ranges of n)"), "{url}");
                assert_eq!(source.lines(&select, &[]).await.unwrap(), all, "{url} {split_min:?} {split_max:?}");
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_split_keeps_to_its_filters_limit_and_budget_and_fails_as_a_whole() {
    let database = Database::postgres();
    database.run("CREATE TABLE t AS SELECT generate_series(1, 30000) n");
    let (source, query) = (Source::at(&database.url(), "pool_size = 5"), "SELECT n, pg_backend_pid() FROM t");
    let all = source.select(query, split(4)).await;
    let filtered = |how| Select {
        filters: vec![Term::Compare(Term::Column(0).into(), how, Term::Slot(0, Type::Int).into())],
        ..all.clone()
    };
    let shape = async |select: &Select| {
        let lines = source.lines(select, &[Value::Int(101)]).await.unwrap();
        (lines.len(), sessions(&lines))
    };
    assert_eq!(shape(&all).await, (30_000, 4));
    assert_eq!(shape(&filtered(Comparison::Less)).await, (100, 4));
    assert!(!source.0.clone().prepare(&filtered(Comparison::Equal)).unwrap().to_string().contains("ranges"));
    assert_eq!(shape(&source.select(query, Fetch { max_buffer_mb: 16, ..split(4) }).await).await, (30_000, 2));
    assert_eq!(shape(&source.select(query, split(16)).await).await, (30_000, 5));
    assert_eq!(shape(&Select { limit: Some(12_345), ..all.clone() }).await.0, 12_345);

    let bounded = Fetch { split_min: Some(1), split_max: Some(30_000), ..split(4) };
    let failing = "SELECT n FROM t WHERE CASE WHEN n = 1 THEN pg_sleep(600 + n) IS NULL ELSE 1 / (30000 - n) >= 0 END";
    let error = source.lines(&source.select(failing, bounded.clone()).await, &[]).await.unwrap_err();
    assert!(error.message().contains("division by zero"), "{error}");
    database.wait_for(ACTIVE, "0");

    // Another fetch holds all of this one's ceiling.
    let other = Source::at(&database.url(), "");
    let hog = other
        .select("SELECT n, generate_series(1, 1000000) m FROM t", Fetch { num_threads: 8, rowset: Some(10), ..bounded })
        .await;
    let mut hog = other.run(&hog, &[]);
    hog.next().await.unwrap().unwrap();
    assert_eq!(shape(&source.select(query, Fetch { max_total_buffer_mb: 64, ..split(4) }).await).await, (30_000, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_passed_statement_leaves_nothing_behind_and_is_never_repeated() {
    let database = Database::postgres();
    database.run("CREATE TABLE t (n int); CREATE SEQUENCE s");
    let source = Source::at(&database.url(), "pool_size = 1");
    let pass = async |sql| match source.0.clone().pass(sql, &Fetch::default()).await? {
        Passed::Rows(_, rows) => rows.count().await.try_into().map_err(|_| SqlState::INTERNAL.error("too many")),
        Passed::Count(count) => Ok(count),
    };
    for sql in
        ["SET search_path = none", "SELECT set_config('search_path', 'none', false)", "BEGIN; INSERT INTO t VALUES (1)"]
    {
        pass(sql).await.unwrap();
        assert_eq!(source.query("SELECT count(*) FROM t").await, ["0"], "{sql}");
    }
    _ = pass("SELECT nextval('s'), pg_terminate_backend(pg_backend_pid())").await;
    assert!(pass("DO $$BEGIN PERFORM nextval('s'), pg_terminate_backend(pg_backend_pid()); END$$").await.is_err());
    assert_eq!(source.query("SELECT last_value FROM s").await, ["2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn inserts_take_effect_together_or_not_at_all() {
    let folder = Folder::new();
    let sqlite = format!("sqlite:{}", folder.0.path().join("t.db").display());
    let row = |id: i32| vec![(id % 2 == 0).then_some("it's ?").into(), Value::from(id)];
    for (url, keys) in [(Database::postgres().url(), ""), (Database::mariadb().url(), ""), (sqlite, "create = true")] {
        let source = Source::at(&url, keys);
        source.0.clone().pass("CREATE TABLE t (id int PRIMARY KEY, word text)", &Fetch::default()).await.unwrap();
        let begin = async || source.0.clone().begin().await.unwrap();

        let leaf = Leaf::whole(&Origin::Database {
            relation: Relation::Table { schema: None, name: "t".into() },
            fetch: Fetch::default(),
        });
        let table = Table { description: source.0.describe(&leaf, &[], false).await.unwrap(), leaf }.into();
        let action = Action::Insert { columns: vec![1, 0], conflict: None };
        let change = Change { table, storage: Arc::default(), action, returning: Vec::new() };
        let insert = async |transaction: &mut Box<dyn Transaction>, ids: std::ops::Range<i32>| {
            transaction
                .apply(&change, Given { rows: &Vec::from_iter(ids.map(row)), slots: &[] })
                .await
                .map(|it| it.count)
        };

        assert_eq!(insert(&mut begin().await, 0..10).await.unwrap(), 10);
        let mut broken = begin().await;
        insert(&mut broken, 2400..2401).await.unwrap();
        insert(&mut broken, 0..2500).await.unwrap_err();
        broken.rollback().await;
        let mut whole = begin().await;
        assert_eq!(insert(&mut whole, 0..2500).await.unwrap(), 2500);
        whole.commit().await.unwrap();
        assert_eq!(source.query("SELECT id FROM t").await.len(), 2500, "{url}");
        assert_eq!(source.query("SELECT * FROM t WHERE id > 2497").await, ["2498|it's ?", "2499|∅"], "{url}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_passed_query_that_calls_nothing_leaves_its_session_to_the_next() {
    let database = Database::postgres();
    let source = Source::at(&database.url(), "pool_size = 1");
    for (sql, is_kept) in [
        ("SELECT count(*), MAX (oid) FROM (SELECT * FROM pg_class) c WHERE (relname IN ('a', 'b'))", true),
        ("SELECT pg_try_advisory_lock (1)", false),
        ("SELECT \"pg_try_advisory_lock\"(1)", false),
        ("SELECT pg_try_advisory_lock -- in\n(1)", false),
        ("SELECT pg_try_advisory_lock/**/(1)", false),
        ("SELECT (1::int8) .pg_try_advisory_lock", false),
        ("SELECT a[1].pg_try_advisory_lock FROM (SELECT '{1}'::int8[] a) t", false),
    ] {
        let before = source.query(PID).await;
        let Passed::Rows(_, rows) = source.0.clone().pass(sql, &Fetch::default()).await.unwrap() else { panic!() };
        assert_eq!(rows.map_ok(|batch| printed(&batch)).try_concat().await.unwrap().len(), 1);
        assert_eq!(source.query(PID).await == before, is_kept, "{sql}");
    }
}
