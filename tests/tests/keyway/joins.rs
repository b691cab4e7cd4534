//! Joins of large tables are reordered, sieved and looked up, and still answer as SQLite does.

use keyway_tests::dice::Dice;
use keyway_tests::{Node, lines, normalized, query};
use rusqlite::Connection;

/// More than a table may have to count as small.
const ROWS: usize = 21_000;
const COLUMNS: &str = "k BIGINT, other INT, far BIGINT, name TEXT, few INT";
/// Each with its key and its indexes.
const TABLES: [(&str, &str); 3] =
    [("a", "key = ['k']"), ("b", "key = ['name']\nindexes = ['k']"), ("c", "key = ['few', 'k']")];

/// `#` is a key, `%` a small number and `~` a kind of join.
const QUERIES: &[&str] = &[
    "SELECT x.k, y.name FROM a x ~ a y ON y.k = x.other WHERE x.k = #",
    "SELECT x.k, y.name FROM a y ~ a x ON y.k = x.other WHERE x.k IN (#, #, #)",
    "SELECT x.k, y.far FROM a x ~ b y ON y.name = x.name AND y.few > % WHERE x.k IN (#, #)",
    "SELECT x.k, y.far FROM a x ~ b y ON y.k = x.other AND y.few = x.few WHERE x.k IN (#, #, #, #)",
    "SELECT x.k, y.far FROM a x ~ c y ON y.k = x.other AND y.few = % WHERE x.k IN (#, #, #, #)",
    "SELECT x.k, z.far FROM c z JOIN b y ON z.k = y.other AND z.few = y.few ~ a x ON y.k = x.other WHERE x.k IN (#, #, #)",
    "SELECT k FROM a x WHERE k IN (#, #, #) AND NOT EXISTS (SELECT 1 FROM a y WHERE y.k = x.other AND y.few > %)",
    "SELECT k, far FROM a WHERE k IN (SELECT other FROM b WHERE k IN (#, #))",
    "SELECT k FROM a WHERE k IN (#, #) AND other NOT IN (SELECT k FROM b WHERE few = %)",
    "SELECT k, (SELECT count(*) FROM b y WHERE y.k = x.other) FROM a x WHERE k IN (#, #)",
    "SELECT x.k, y.k FROM a x ~ (SELECT * FROM a WHERE k IS NOT NULL ORDER BY k, far LIMIT 9000) y ON y.k = x.other WHERE x.k IN (#, #)",
    // A key of `few` has too many rows to be looked up one by one.
    "SELECT count(*), sum(y.few) FROM a x JOIN c y ON y.few = x.few AND y.k IN (#, #) JOIN a z ON z.k = y.other WHERE x.k = #",
    "SELECT count(*), sum(y.few) FROM a x ~ b y ON y.far = x.far WHERE x.few = %",
    "SELECT count(*), count(x.k), sum(y.few) FROM (SELECT * FROM a WHERE k < %) x ~ a y ON y.k = x.other",
    "SELECT z.few, count(*) FROM b y, c z, a x WHERE y.k = z.other AND x.other = z.k AND x.few = % AND x.far < y.far GROUP BY 1",
    "SELECT count(*) FROM a x WHERE few = % AND EXISTS (SELECT 1 FROM b y WHERE y.other = x.k AND y.few <> x.few)",
];

fn row(dice: &mut Dice) -> String {
    let mut key = || dice.below(ROWS / 2) as i64 - 100;
    let cells = [key().to_string(), key().to_string(), (key() << 40).to_string(), format!("n{}", key())];
    let cells = cells.map(|cell| if dice.below(30) == 0 { String::new() } else { cell });
    format!("{},{}", cells.join(","), dice.below(6))
}

fn load(node: &Node, dice: &mut Dice) -> Connection {
    let (sqlite, mut tablespace) = (Connection::open_in_memory().unwrap(), String::from("name = 'large'\n"));
    for (name, layout) in TABLES {
        let rows = Vec::from_iter((0..ROWS).map(|_| row(dice)));
        node.file(&format!("{name}.csv"), format!("k,other,far,name,few\n{}\n", rows.join("\n")));
        tablespace += &format!("[tables.{name}]\nfrom = '{name}.csv'\ncolumns = '{COLUMNS}'\n{layout}\n");
        sqlite.execute_batch(&format!("BEGIN; CREATE TABLE {name} ({COLUMNS})")).unwrap();
        let mut insert = sqlite.prepare(&format!("INSERT INTO {name} VALUES (?, ?, ?, ?, ?)")).unwrap();
        for row in &rows {
            insert
                .execute(rusqlite::params_from_iter(row.split(',').map(|it| (!it.is_empty()).then_some(it))))
                .unwrap();
        }
        let indexes = ["k", "other", "far"].map(|column| format!("CREATE INDEX {name}{column} ON {name} ({column});"));
        sqlite.execute_batch(&format!("{} COMMIT", indexes.concat())).unwrap();
    }
    node.deploy(&node.file("large.toml", tablespace));
    sqlite
}

fn expected(sqlite: &Connection, sql: &str) -> keyway_tests::Table {
    let cell = |row: &rusqlite::Row, at| row.get(at).or_else(|_| row.get(at).map(|n: i64| Some(n.to_string())));
    let mut statement = sqlite.prepare(sql).unwrap();
    let columns = statement.column_count();
    let rows = statement.query_map([], |row| (0..columns).map(|at| cell(row, at)).collect()).unwrap();
    normalized(rows.map(Result::unwrap).collect(), false)
}

#[test]
fn joins_of_large_tables_answer_as_sqlite_does() {
    let (node, dice) = (Node::start(), &mut Dice::new());
    let (sqlite, client) = (load(&node, dice), node.connect("large"));
    for template in QUERIES {
        let kinds = if template.contains('~') { &["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"][..] } else { &[""] };
        for kind in kinds.iter().flat_map(|kind| [kind; 2]) {
            let sql = String::from_iter(template.chars().map(|mark| match mark {
                '#' => dice.below(ROWS / 2).to_string(),
                '%' => dice.below(6).to_string(),
                '~' => kind.to_string(),
                other => other.into(),
            }));
            assert_eq!(normalized(query(&client, &sql, &[]).unwrap(), false), expected(&sqlite, &sql), "{sql}");
        }
    }

    // One key, and then each key that its rows name.
    let key = lines(&client, "SELECT min(k) FROM (SELECT k FROM a GROUP BY k HAVING count(*) = 1) ones").remove(0);
    let sql = format!("SELECT y.name FROM a y JOIN a x ON y.k = x.other WHERE x.k = {key}");
    for client in [client, node.connect("large")] {
        let mut rows = client.query(&sql, &[]).unwrap();
        while rows.next_row().unwrap().is_some() {}
        assert!((1..=2).contains(&rows.summary().unwrap().partitions.len()), "{:?}", rows.summary());
    }
}
