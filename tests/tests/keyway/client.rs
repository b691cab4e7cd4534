//! The Rust client's own interface.

use arrow::array::AsArray;
use chrono::{NaiveDate, NaiveTime};
use futures::future::{join_all, poll_immediate};
use keyway::blocking::Client;
use keyway::{Config, Decimal, Interval, Query, SqlState, Type, Value};
use keyway_tests::{Node, cases, collect, lines, repository};

#[test]
fn urls_are_read_in_both_spellings_and_never_show_their_password() {
    let modern = Config::parse("keyway://ann:p%40ss@one,[::1]:9/shop?zone=Asia/Kolkata&network_timeout=0").unwrap();
    assert_eq!(modern.hosts, ["one:4412", "[::1]:9"]);
    assert_eq!(
        (modern.user.as_deref(), modern.password.as_deref(), modern.network_timeout),
        (Some("ann"), Some("p@ss"), None)
    );
    assert_eq!(Config::parse(&modern.to_string()).unwrap(), Config { password: None, ..modern.clone() });
    assert!(!format!("{modern:?}").contains("ss@"));

    let splout = Config::parse("jdbc:splout://localhost:4412?key='a'&key=b&tablespace='city'").unwrap();
    assert!(splout.splout && splout.key == ["a", "b"] && splout.tablespace.as_deref() == Some("city"));
    for url in [
        "postgres://h/secret",
        "keyway://h:secret/x",
        "keyway://h/x?pasword=secret",
        "keyway:///x",
        "keyway://h/x?secret",
    ] {
        let error = Config::parse(url).unwrap_err();
        assert!(error.state() == SqlState::CANNOT_CONNECT && !error.message().contains("secret"), "{url}: {error}");
    }
}

#[test]
fn connecting_tries_each_host_and_checks_the_key_and_the_zone() {
    let (node, mut dead) = (Node::start(), Node::start());
    dead.kill();
    node.deploy(&repository("examples/world/world.toml"));
    let connect = |options: &str| {
        Client::connect(&format!("jdbc:splout://{},{}?tablespace='world'&{options}", dead.address, node.address))
    };
    let client = connect("key='Country_Code'&zone=Asia/Kolkata").unwrap();
    assert_eq!(lines(&client, r#"SELECT "code" FROM country WHERE name = "Afghanistan""#), ["AFG"]);
    assert_eq!(lines(&client, "SELECT TIMESTAMPTZ '2024-01-01 05:30'"), ["2024-01-01 00:00:00+00"]);
    assert!(connect("key='name'").err().unwrap().message().contains("country_code"));
    assert!(connect("zone=Mars/Olympus").err().unwrap().message().contains("Mars/Olympus"));
    assert!(Client::connect(&dead.url("world")).err().unwrap().message().contains(&dead.address));
}

#[test]
fn every_type_returns_as_it_was_sent() {
    let node = Node::start();
    let client = node.connect("");
    let (day, time) =
        (NaiveDate::from_ymd_opt(1582, 10, 5).unwrap(), NaiveTime::from_hms_micro_opt(2, 30, 0, 7).unwrap());
    macro_rules! round_trip {
        ($($ty:ty = $value:expr),* $(,)?) => {$(
            let mut rows = client.query("SELECT ? AS v", &[Value::from($value)]).unwrap();
            assert_eq!(rows.next_row().unwrap().unwrap().get::<$ty>("V").unwrap(), $value);
        )*};
    }
    round_trip!(
        bool = true,
        i8 = i8::MIN,
        i64 = i64::MIN,
        u64 = u64::MAX,
        f32 = 0.1f32,
        f64 = f64::MIN_POSITIVE,
        Decimal = "-0.050".parse::<Decimal>().unwrap(),
        &str = "a\0🍁",
        Vec<u8> = vec![0u8, 255],
        NaiveDate = day,
        NaiveTime = time,
        chrono::NaiveDateTime = day.and_time(time),
        chrono::DateTime<chrono::Utc> = day.and_time(time).and_utc(),
        Interval = Interval { months: -13, days: 2, nanos: 3000 },
        uuid::Uuid = uuid::Uuid::from_u128(u128::MAX / 7),
        Option<i32> = None::<i32>,
    );

    let mut rows = client.query("SELECT 300, 1.5, 'x', NULL", &[]).unwrap();
    let row = rows.next_row().unwrap().unwrap();
    let refusals = [row.get::<i8>(0), row.get(1), row.get(2), row.get(3), row.get(4), row.get("nope")];
    assert_eq!(
        refusals.map(|cell| cell.unwrap_err().state().to_string()),
        ["22003", "22003", "07006", "22004", "07009", "42703"]
    );
}

#[test]
fn the_shared_values_have_their_type_and_text() {
    let node = Node::start();
    let client = node.connect("");
    for line in std::fs::read_to_string(repository("tests/cases/values.jsonl")).unwrap().lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let rows = client.query(&format!("SELECT {}", case["sql"].as_str().unwrap()), &[]).unwrap();
        assert_eq!(rows.columns()[0].ty.to_string(), case["type"], "{line}");
        assert_eq!(collect(rows).unwrap()[0][0].as_deref(), case["text"].as_str(), "{line}");
    }
}

#[test]
fn a_query_can_set_its_key_limit_its_rows_and_be_described() {
    let node = Node::start();
    let client = node.connect(&cases::deploy(&node, ("hash", 8)));
    let run = |query| collect(client.execute(client.ticket(), query).unwrap()).unwrap().len();
    assert_eq!(run(Query { sql: "SELECT * FROM orders", key: vec![7.into()].into(), ..Query::default() }), 5);
    for sql in
        ["SELECT * FROM orders", "SELECT -order_id FROM orders", "SELECT * FROM generate_series(1, 1000000000000)"]
    {
        assert_eq!(run(Query { sql, max_rows: 17, ..Query::default() }), 17);
    }
    let described =
        client.describe("SELECT Amount FROM orders WHERE 1 < 2 AND placed > ? AND customer_id = ?").unwrap();
    assert_eq!(described.parameters, [Some(Type::Date), Some(Type::BigInt)]);
    assert_eq!(
        (described.columns[0].name.as_str(), described.columns[0].ty),
        ("amount", Type::Decimal { precision: 10, scale: 2 })
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn tasks_share_one_connection_and_a_slow_query_holds_up_none_of_them() {
    let node = Node::start();
    node.deploy(&repository("examples/world/world.toml"));
    let client = keyway::Client::connect(&node.url("world")).await.unwrap();
    let slow = "SELECT count(*) FROM generate_series(1, 1000000000000) s(n) WHERE n % 7 = 9";
    let mut abandoned = Box::pin(client.query(slow, &[]));
    assert!(poll_immediate(&mut abandoned).await.is_none());
    let (ticket, other) = (client.ticket(), client.clone());
    let canceller = client.canceller(&ticket);
    let cancelled =
        tokio::spawn(async move { other.execute(ticket, Query { sql: slow, ..Query::default() }).await.err() });

    // It is the socket's latest reader, and is not polled again.
    tokio::task::yield_now().await;
    assert!(poll_immediate(&mut abandoned).await.is_none());

    let mut cities = Vec::new();
    let mut rows = client.query("SELECT id, name FROM city LIMIT 600", &[]).await.unwrap();
    let first: i64 = rows.next_row().await.unwrap().unwrap().get(0).unwrap();
    while let Some(batch) = rows.next_arrow().await.unwrap() {
        let ids = arrow::compute::cast(batch.column(0), &Type::BigInt.to_arrow()).unwrap();
        let ids = ids.as_primitive::<arrow::datatypes::Int64Type>().values().iter().copied();
        cities.extend(ids.zip(batch.column(1).as_string::<i32>().iter().flatten().map(String::from)));
    }
    assert!(cities.len() == 599 && cities.iter().all(|(id, _)| *id != first));

    let lookups = cities.into_iter().map(|(id, name)| {
        let client = client.clone();
        tokio::spawn(async move {
            let mut rows = client.query("SELECT name FROM city WHERE id = ?", &[id.into()]).await.unwrap();
            assert_eq!(rows.next_row().await.unwrap().unwrap().get::<&str>(0).unwrap(), name);
        })
    });
    join_all(lookups).await.into_iter().for_each(Result::unwrap);
    drop(abandoned);
    canceller.cancel().await.unwrap();
    assert_eq!(cancelled.await.unwrap().unwrap().state(), SqlState::CANCELLED);
}
