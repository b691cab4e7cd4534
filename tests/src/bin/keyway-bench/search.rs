//! The benchmark of text search, beside PostgreSQL's GIN index on a stored `tsvector`, with `ts_rank`.

use keyway::{Result, Value};
use keyway_tests::dice::{Dice, word};

use crate::beside::{Case, Sides, report};

const ROWS_PER_KEY: usize = 100;
const VOCABULARY: usize = 50_000;

const TABLE: &str = "columns = 'k INT, id INT, body TEXT'\nkey = 'k'\nsearch = 'body'";
const CREATE: &str = "CREATE TABLE t (k int, id int, body text,
    words tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED)";
const INDEX: &str = "CREATE INDEX ON t (k); CREATE INDEX ON t USING gin (words)";

const KEYED: Case = Case {
    name: "A word within one key",
    own: "SELECT id FROM t WHERE search(body, $1) AND k = $2 ORDER BY id",
    peer: "SELECT id FROM t WHERE words @@ websearch_to_tsquery('english', $1) AND k = $2 ORDER BY id",
    goal: 2.0,
    has_one_answer: true,
};
const COUNT: Case = Case {
    name: "Count a phrase",
    own: "SELECT count(*) FROM t WHERE search(body, $1)",
    peer: "SELECT count(*) FROM t WHERE words @@ websearch_to_tsquery('english', $1)",
    ..KEYED
};
const BEST: Case = Case {
    name: "Top 10 for a common word",
    own: "SELECT id, body FROM t WHERE search(body, $1) ORDER BY search_rank(body, $1) DESC LIMIT 10",
    peer: "SELECT id, body FROM t WHERE words @@ websearch_to_tsquery('english', $1)
        ORDER BY ts_rank(words, websearch_to_tsquery('english', $1), 1) DESC LIMIT 10",
    has_one_answer: false,
    ..KEYED
};

pub fn run(is_small: bool) -> Result<()> {
    let (sides, mut dice) = (Sides::start(), Dice::new());
    let (sizes, runs) = if is_small { ([200, 2000], 5) } else { ([10_000, 300_000], 60) };
    Sides::heading("Text search", "PostgreSQL");
    for rows in sizes {
        let row = |id| {
            let length = 10 + dice.below(40);
            format!("{},{id},{}\n", id / ROWS_PER_KEY, dice.prose(length, VOCABULARY))
        };
        let csv = format!("k,id,body\n{}", String::from_iter((0..rows).map(row)));
        let (client, loading) = sides.load(&csv, TABLE, CREATE, INDEX);
        report("Load and index", rows, loading, 2.0);
        // The word of number n is in about 2.7 / n of the rows.
        let common = |n: usize| word(20 + n % 40);
        let keyed = (0..20 * runs).map(|n| vec![common(n).into(), Value::Int(dice.below(rows / ROWS_PER_KEY) as i32)]);
        sides.time(&client, rows, &KEYED, &Vec::from_iter(keyed))?;
        let each = |make: &dyn Fn(usize) -> String| Vec::from_iter((0..runs).map(|n| vec![make(n).into()]));
        sides.time(&client, rows, &BEST, &each(&common))?;
        sides.time(&client, rows, &Case { name: "Top 10 for a rare word", ..BEST }, &each(&|n| word(5000 + n)))?;
        sides.time(&client, rows, &COUNT, &each(&|n| format!("\"{} {}\"", common(n), common(n + 1))))?;
    }
    println!();
    Ok(())
}
