//! Short statements that stand for huge plans or values.

use keyway_protocol::SqlState;

use crate::shop::Shop;

/// On a stack as large as the one that the server plans on.
fn state(shop: Shop, sql: String) -> Option<SqlState> {
    let run = move || shop.lines(&sql).err().map(|error| error.state());
    std::thread::Builder::new().stack_size(64 << 20).spawn(run).unwrap().join().unwrap()
}

fn nest(shape: &str, innermost: &str) -> String {
    (0..40).fold(innermost.into(), |inner: String, _| shape.replace('@', &inner))
}

fn chain(step: &str) -> String {
    let ctes: String = (1..40).map(|n| format!(", c{n} AS ({})", step.replace('@', &format!("c{}", n - 1)))).collect();
    format!("WITH c0 AS (SELECT orderid AS n FROM orders){ctes} SELECT * FROM c39 WHERE n > 0")
}

fn list(item: &str, separator: &str, count: u32) -> String {
    (0..count).map(|n| item.replace('@', &n.to_string())).collect::<Vec<_>>().join(separator)
}

#[test]
fn statements_that_would_take_long_to_plan_are_refused() {
    let ctes = |count: u32, first: &str, step: &str| {
        let ctes: String = (1..=count).map(|n| format!(", c{n} AS (SELECT {step} FROM c{})", n - 1)).collect();
        format!("WITH c0 AS (SELECT {first} FROM orders){ctes} SELECT * FROM c{count}")
    };
    for sql in [
        ctes(500, "orderid AS n", "n + 1 AS n"),
        ctes(40, "orderid AS n", &format!("n{} AS n", " + 1".repeat(500))),
        ctes(200, &list("orderid AS n@", ", ", 200), "*"),
        format!("SELECT 1 FROM {}", list("orders t@", ", ", 65)),
        format!("SELECT {} FROM orders", list("rank() OVER (ORDER BY orderid + @)", ", ", 101)),
        format!("SELECT {} FROM orders a", list("(SELECT 1 FROM orders WHERE orderid = a.orderid + @)", ", ", 101)),
    ] {
        assert_eq!(state(Shop::default(), sql.clone()), Some(SqlState::TOO_COMPLEX), "{sql:.200}");
    }
}

#[test]
fn statements_that_double_at_each_step_are_refused() {
    for sql in [
        chain("SELECT l.n FROM @ l, @ r"),
        chain("SELECT * FROM @ UNION ALL SELECT * FROM @"),
        chain("SELECT n + n AS n FROM @"),
        format!("SELECT {} FROM orders", nest("coalesce(@, 1)", "customer")),
        format!("SELECT {} FROM orders", nest("((@) BETWEEN false AND true)", "customer > 1")),
        format!("SELECT {}'{}'{}", "coalesce(".repeat(10), "x".repeat(1 << 20), ", status)".repeat(10))
            + " FROM orders",
        nest("SELECT customer FROM orders WHERE customer NOT IN (@)", "SELECT customer FROM orders"),
        format!("SELECT {} FROM orders", nest("CASE WHEN @ > 1 THEN customer ELSE 0 END", "customer")),
        format!("SELECT 1 FROM orders GROUP BY CUBE ({})", ["customer"; 30].join(", ")),
    ] {
        assert_eq!(state(Shop::default(), sql.clone()), Some(SqlState::TOO_COMPLEX), "{sql:.200}");
    }
}

#[test]
fn views_that_double_or_name_themselves_are_refused() {
    let doubling = (0..40).map(|n| ("shop", format!("v{n}"), format!("SELECT l.* FROM v{0} l, v{0} r", n + 1)));
    let views = doubling.chain([("shop", "v40".into(), "SELECT 1".into())]).collect();
    let circular = Shop::with_views(&[("shop", "v0", "SELECT * FROM v1"), ("shop", "v1", "SELECT * FROM v0")]);
    for shop in [Shop { views, ..Shop::default() }, circular] {
        assert_eq!(state(shop, "SELECT * FROM v0".into()), Some(SqlState::TOO_COMPLEX));
    }
}

#[test]
fn long_lists_and_chains_are_answered() {
    for sql in [
        format!("SELECT 1 FROM orders WHERE customer IN ({})", list("@", ", ", 10_000)),
        format!("SELECT 1 FROM orders WHERE {}", list("customer = @", " OR ", 3000)),
        format!("SELECT 1 FROM orders WHERE {}", list("customer <> @", " AND ", 3000)),
        format!("SELECT 1 FROM orders WHERE (orderid, status) IN ({})", list("(@, 'a')", ", ", 2000)),
        format!("SELECT * FROM (VALUES {}) z", list("(@, -@.5, DATE '2024-01-01')", ", ", 5000)),
        chain("SELECT n + 1 AS n FROM @"),
        list("SELECT @", " UNION ", 300),
        format!("SELECT orderid{} FROM orders", " + customer".repeat(900)),
        format!("SELECT n FROM {}orders z (n){}", "(SELECT n + 1 AS n FROM ".repeat(90), ") z".repeat(90)),
    ] {
        assert_eq!(state(Shop::default(), sql.clone()), None, "{sql:.80}");
    }
}

#[test]
fn huge_values_are_refused() {
    for sql in [
        "SELECT repeat('ab', 2000000000)",
        "SELECT lpad('', 2000000000)",
        "SELECT replace(repeat('a', 99999), 'a', repeat('b', 99999))",
        "SELECT max(length(repeat(n::text, 200000))) FROM generate_series(1, 9999) n",
        "SELECT n, repeat('x', 10000000) FROM generate_series(1, 9999) n",
    ] {
        assert_eq!(state(Shop::default(), sql.into()), Some(SqlState::LIMIT_EXCEEDED), "{sql}");
    }
}

#[test]
fn long_texts_are_built_for_a_whole_batch() {
    let ten_kilobytes = "repeat(n::text, 2500)";
    let sql = format!(
        "SELECT min(octet_length(upper({ten_kilobytes} || {ten_kilobytes}) || '.')) FROM generate_series(1000, 9191) n"
    );
    assert_eq!(Shop::default().lines(&sql).unwrap(), ["20001"]);
    assert_eq!(Shop::default().lines("SELECT octet_length(repeat('x', 10000000))").unwrap(), ["10000000"]);
}
