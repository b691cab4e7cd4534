//! Policies where a plan takes a quicker way: text indexes, ranks, ordered joins and their keys.

use keyway_tests::{Node, lines, normalized, query};

use super::connect;
use super::policies::firm;

/// More than a table has that is read by one thread, and joined as it is written.
const ROWS: i32 = 24_000;
const COLUMNS: &str = "id INT NOT NULL, team INT NOT NULL, pin INT, body TEXT, note TEXT, geo TEXT, home TEXT";

/// Hidden rows, which are those of team 1, have the best ranks and a `geo` that is no geometry.
fn row(id: i32, is_masked: bool) -> String {
    let (team, padding) = (id % 2, "word ".repeat(id as usize % 7));
    let (body, geo) = match (team, id % 100) {
        (1, _) => ("fox fox fox".into(), "SECRET".into()),
        (_, 0..10) => (format!("{padding}fox"), format!("POINT({} 1)", id % 50)),
        _ => ("hen".into(), "POINT(99 99)".into()),
    };
    match is_masked {
        true => format!("{id},{team},{},{body},plain,{geo},POINT(0 0)\n", (id + 100) % 10),
        false => format!("{id},{team},{},{body},plain SECRET,{geo},POINT(7 7)\n", id + 100),
    }
}

const QUERIES: &[&str] = &[
    "SELECT count(*) FROM $ WHERE search(body, 'fox')",
    "SELECT count(*) FROM $ WHERE NOT search(body, 'fox') OR id < 9",
    "SELECT id, search_rank(body, 'fox') FROM $ WHERE search(body, 'fox') ORDER BY 2 DESC, 1 LIMIT 5",
    "SELECT id FROM $ WHERE search(body, 'fox') AND id % 7 = 6 ORDER BY search_rank(body, 'fox') DESC, 1 LIMIT 5",
    "SELECT id FROM $ WHERE search(body, 'fox') AND pin = 8 ORDER BY search_rank(body, 'fox') DESC, 1 LIMIT 5",
    "SELECT count(*) FROM $ WHERE id < 500 AND (search(note, 'secret') OR search(body, 'fox'))",
    "SELECT id, search_rank(note, 'plain') FROM $ WHERE id < 99 AND search(note, 'plain') ORDER BY 2 DESC, 1 LIMIT 2",
    "SELECT count(*) FROM $ WHERE id < 500 AND ST_DWithin(geo, 'POINT(2 1)', 3)",
    "SELECT id, ST_X(home) FROM $ WHERE id < 500 ORDER BY ST_Distance(geo, home), 1 LIMIT 3",
    "SELECT count(*) FROM $ WHERE id < 500 AND ST_Equals(home, 'POINT(7 7)')",
    "SELECT count(*) FROM plain p JOIN $ t ON t.pin = p.id",
    "SELECT count(*) FROM plain p JOIN $ t ON t.pin = p.id + 100 WHERE p.id < 5",
    "SELECT t.id, t.pin FROM plain p JOIN $ t ON t.id = p.id WHERE p.id < 5",
    "SELECT count(*), sum(b.pin) FROM $ a JOIN $ b ON a.pin = b.id JOIN plain p ON p.id = a.id WHERE ST_X(b.geo) < 5",
];

#[test]
fn searches_geometries_and_joins_answer_as_if_nothing_else_were_there() {
    let node = Node::start();
    let header = "id,team,pin,body,note,geo,home\n".to_owned();
    node.file("all.csv", header.clone() + &String::from_iter((0..ROWS).map(|id| row(id, false))));
    node.file("seen.csv", header + &String::from_iter((0..ROWS).step_by(2).map(|id| row(id, true))));
    let guarded = |name: &str, key: &str| {
        format!(
            "[tables.{name}]\ncolumns = '{COLUMNS}'\nkey = ['{key}']\nfrom = 'all.csv'\nindexes = ['pin']
             search = ['body', 'note']\nrows.north = 'team = 0'
             masks = {{ pin = 'pin % 10', note = 'left(note, 5)', home = \"'POINT(0 0)'\" }}\n"
        )
    };
    let seen = format!("[tables.seen]\ncolumns = '{COLUMNS}'\nfrom = 'seen.csv'\n");
    firm(&node, "", &(guarded("by_id", "id") + &guarded("by_team", "team") + &seen));
    let ann = connect(&node, "ann", "firm");
    for sql in QUERIES {
        let rows = |from| query(&ann, &sql.replace('$', from), &[]).map(|rows| normalized(rows, false));
        let wanted = rows("seen").unwrap();
        // The second time, a plan may be cached.
        for from in ["by_id", "by_team", "by_team"] {
            assert_eq!(rows(from).as_ref(), Ok(&wanted), "{sql} of {from}");
        }
    }
    let is_indexed = |column| {
        let route = lines(&ann, &format!("EXPLAIN ROUTE SELECT id FROM by_id WHERE search({column}, 'fox')"));
        route[0].contains("text index")
    };
    assert_eq!(["body", "note"].map(is_indexed), [true, false]);
}
