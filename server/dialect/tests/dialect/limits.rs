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

#[test]
fn statements_that_double_at_each_step_are_refused() {
    for sql in [
        chain("SELECT l.n FROM @ l, @ r"),
        chain("SELECT * FROM @ UNION ALL SELECT * FROM @"),
        chain("SELECT n + n AS n FROM @"),
        format!("SELECT {} FROM orders", nest("coalesce(@, 1)", "customer")),
        format!("SELECT {} FROM orders", nest("((@) BETWEEN false AND true)", "customer > 1")),
        nest("SELECT customer FROM orders WHERE customer NOT IN (@)", "SELECT customer FROM orders"),
        format!("SELECT {} FROM orders", nest("CASE WHEN @ > 1 THEN customer ELSE 0 END", "customer")),
        format!("SELECT 1 FROM orders GROUP BY CUBE ({})", ["customer"; 30].join(", ")),
    ] {
        assert_eq!(state(Shop::default(), sql.clone()), Some(SqlState::TOO_COMPLEX), "{sql}");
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
    let list = |item: &str, separator: &str, count| {
        (0..count).map(|n: u32| item.replace('@', &n.to_string())).collect::<Vec<_>>().join(separator)
    };
    for sql in [
        format!("SELECT 1 FROM orders WHERE customer IN ({})", list("@", ", ", 10_000)),
        format!("SELECT 1 FROM orders WHERE {}", list("customer = @", " OR ", 3000)),
        format!("SELECT 1 FROM orders WHERE {}", list("customer <> @", " AND ", 3000)),
        format!("SELECT 1 FROM orders WHERE (orderid, status) IN ({})", list("(@, 'a')", ", ", 2000)),
        format!("SELECT * FROM (VALUES {}) z", list("(@, -@.5, DATE '2024-01-01')", ", ", 5000)),
        chain("SELECT n + 1 AS n FROM @"),
        list("SELECT @", " UNION ", 300),
        format!("SELECT orderid{} FROM orders", " + customer".repeat(500)),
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
    ] {
        assert_eq!(state(Shop::default(), sql.into()), Some(SqlState::LIMIT_EXCEEDED), "{sql}");
    }
}
