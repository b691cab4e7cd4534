//! Values reach a source exactly, or not at all.

use super::*;

fn table(engine: Engine, own: &str, declared: &str) -> Shop {
    let more = format!("[tables.v]\n{declared}\nsources = [{{ connection = 'a', table = 'v' }}]");
    Shop::with([engine, Engine::Sqlite], &format!("CREATE TABLE v ({own})"), &more)
}

#[test]
fn every_type_is_read_back_as_it_was_written_alone_or_in_a_batch() {
    let columns = [
        ("boolean", "bit(1)", "true"),
        ("smallint", "smallint", "-32768"),
        ("bigint", "bigint", "-9223372036854775808"),
        ("float8", "double", "0.30000000000000004"),
        ("decimal(15,4)", "decimal(15,4)", "-12345678901.2345"),
        ("text", "text", " NULL \\\"{😀}, "),
        ("bytea", "blob", "\\x005c22ff"),
        ("date", "date", "1582-10-05"),
        ("time", "time(6)", "23:59:59.999999"),
        ("timestamp", "datetime(6)", "1969-12-31 23:59:59.000001"),
        ("timestamptz", "timestamp(6) NULL", "2024-03-10 02:30:00.5+00"),
        ("uuid", "uuid", "550e8400-e29b-41d4-a716-446655440000"),
        ("json", "json", "{\"a\": [1, \"\\\\\"]}"),
    ];
    on_each(|engine| {
        let list = |name: &dyn Fn(&str, &str) -> String| {
            Vec::from_iter((0..).zip(columns).map(|(n, (usual, mysql, _))| format!("c{n} {}", name(usual, mysql))))
                .join(", ")
        };
        let own = list(&|usual, mysql| match engine {
            Engine::MariaDb => mysql.into(),
            Engine::Sqlite => usual.replace("bytea", "blob"),
            _ => usual.into(),
        });
        let declared =
            format!("columns = '{}'\nsources = [{{ connection = 'a', table = 'v' }}]", list(&|usual, _| usual.into()));
        let node = Node::start();
        let store = Store::new(engine, &node, "a");
        store.run(&format!("CREATE TABLE v ({own})"));
        let client = deploy(&node, &format!("{}[tables.v]\n{declared}", store.connection("a")));
        let (row, nulls) = (columns.map(|(.., text)| Value::from(text)), columns.map(|_| Value::Null));
        let insert = format!("INSERT INTO v VALUES ({})", columns.map(|_| "?").join(", "));
        count_with(&client, &insert, &row);
        client.batch(&insert, &[row.clone(), nulls, row]).unwrap();
        let expected = columns.map(|(.., text)| text).join("|");
        assert_eq!(lines(&client, "SELECT * FROM v WHERE c1 < 0"), [&*expected; 3]);
        assert_eq!(lines(&client, "SELECT count(*), count(c5), count(c12) FROM v"), ["4|3|3"]);
    });
}

#[test]
fn a_value_that_a_source_would_round_or_cut_is_refused() {
    let declared = "columns = 'price DECIMAL(30,4), word VARCHAR, at TIMESTAMP, n BIGINT'";
    for (engine, at) in
        [(Engine::Postgres, "timestamp(0)"), (Engine::MariaDb, "datetime"), (Engine::Odbc, "timestamp(0)")]
    {
        let shop = table(engine, &format!("price decimal(8,2), word varchar(3), at {at}, n smallint"), declared);
        for (column, value) in
            [("price", "1.005"), ("word", "'abcd'"), ("at", "'2020-01-01 00:00:00.5'"), ("n", "40000")]
        {
            let error = shop.client.query(&format!("INSERT INTO v ({column}) VALUES ({value})"), &[]).err();
            assert!(
                error.as_ref().is_some_and(|error| error.state().as_str().starts_with("22")),
                "{engine:?} {value}: {error:?}"
            );
        }
        assert_eq!(count(&shop.client, "INSERT INTO v VALUES (1.0500, 'abc', '2020-01-01 00:00:01', 2.5)"), 1);
        assert_eq!(lines(&shop.client, "SELECT * FROM v"), ["1.0500|abc|2020-01-01 00:00:01|3"]);
    }
}

#[test]
fn sqlite_is_not_left_to_make_numbers_of_values() {
    let declared = "columns = 'price DECIMAL(30,4), word VARCHAR(3), n INT NOT NULL'";
    let shop = table(Engine::Sqlite, "price decimal(30,4), word string, n int DEFAULT NULL", declared);
    fails(&shop.client, "INSERT INTO v VALUES (1234567890123.4567, 'a', 1)", "22003", &["price"]);
    fails(&shop.client, "INSERT INTO v VALUES (1, '007', 1)", "22003", &["word"]);
    fails(&shop.client, "INSERT INTO v VALUES (1, 'long', 1)", "22001", &["word"]);
    fails(&shop.client, "INSERT INTO v VALUES (1, 'a', 3000000000)", "22003", &[]);
    fails(&shop.client, "INSERT INTO v VALUES (1, 'a', NULL)", "23502", &["n"]);
    assert!(shop.client.query("INSERT INTO v (price) VALUES (1)", &[]).is_err());
    count(&shop.client, "INSERT INTO v VALUES (12345678901.2345, 'a', 2147483647)");
    fails(&shop.client, "UPDATE v SET n = n + 1", "22003", &[]);
    assert_eq!(lines(&shop.client, "SELECT * FROM v"), ["12345678901.2345|a|2147483647"]);
}

#[test]
fn a_table_that_cannot_roll_back_is_not_written() {
    let node = Node::start();
    let store = Store::new(Engine::MariaDb, &node, "a");
    store.run("CREATE TABLE v (n int) ENGINE = MyISAM");
    let client =
        deploy(&node, &format!("{}[tables.v]\nsources = [{{ connection = 'a', table = 'v' }}]", store.connection("a")));
    fails(&client, "INSERT INTO v VALUES (1)", "0AK00", &["MyISAM"]);
}
