//! A real PostgreSQL, whose answers say what a statement means.

use keyway::blocking::Client;
use keyway::{Column, Type, Value};

use crate::databases::{Kind, Server};
use crate::{Table, collect};

/// A private server, with the C collation.
pub struct Postgres(Server);

/// What PostgreSQL made of a query.
pub struct Answer {
    /// The label and the type of each column.
    pub columns: Vec<(String, String)>,
    /// The rows, or the SQLSTATE.
    pub rows: Result<Table, String>,
}

impl Postgres {
    /// With options of the `postgres` program.
    pub fn start(options: &[&str]) -> Postgres {
        Postgres(Server::start(Kind::Postgres, options))
    }

    /// For Keyway.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.0.port)
    }

    /// Runs a psql script, which must succeed, and gives its output.
    pub fn run(&self, script: &str) -> String {
        self.0.own_database().run(script)
    }

    /// The answers to some queries, in a time zone.
    pub fn answers(&self, zone: &str, queries: &[String]) -> Vec<Answer> {
        const MARK: &str = "@@@@";
        let ask = |sql| {
            // psql does not keep the state of an error within COPY.
            format!(
                "{sql} \\gdesc\n\\echo {MARK}\nCOPY ({sql}) TO STDOUT;\n\
                 {sql} \\g /dev/null\n\\echo {MARK} :SQLSTATE {MARK}\n"
            )
        };
        let asked: String = queries.iter().map(ask).collect();
        let output = self.run(&format!("SET timezone = '{zone}'; SET jit = off;\n\\set ON_ERROR_STOP 0\n{asked}"));
        let parts: Vec<_> = output.split(MARK).map(|part| part.strip_prefix('\n').unwrap_or(part)).collect();
        assert_eq!(parts.len() / 3, queries.len(), "psql lost its place");
        let answer = |parts: &[&str]| Answer {
            columns: parts[0]
                .lines()
                .filter_map(|line| line.split_once('\t'))
                .map(|(a, b)| (a.into(), b.into()))
                .collect(),
            rows: match parts[2].trim() {
                "00000" => Ok(parts[1].lines().map(|line| line.split('\t').map(cell).collect()).collect()),
                state => Err(state.into()),
            },
        };
        parts.chunks_exact(3).map(answer).collect()
    }
}

/// A cell in the text format of `COPY`.
fn cell(text: &str) -> Option<String> {
    let unescaped = text.split("\\\\").map(|part| part.replace("\\n", "\n").replace("\\t", "\t"));
    (text != "\\N").then(|| unescaped.collect::<Vec<_>>().join("\\"))
}

impl Answer {
    /// How Keyway's answer differs in its labels, types, rows or SQLSTATE, if it does.
    pub fn difference(&self, client: &Client, sql: &str, parameters: &[Value]) -> Option<String> {
        let own = client.query(sql, parameters).and_then(|rows| Ok((rows.columns().to_vec(), collect(rows)?)));
        let (columns, own, right) = match (own, &self.rows) {
            (Ok((columns, own)), Ok(right)) => (columns, own, right),
            (Err(error), Err(state)) if error.state().as_str() == state => return None,
            (Err(error), right) => {
                return Some(format!("{} {error}, not {:.300}", error.state(), format!("{right:?}")));
            }
            (Ok((_, own)), Err(state)) => return Some(format!("{:.300}, not error {state}", format!("{own:?}"))),
        };
        let plain = |ty: &str| {
            (if ty.starts_with("interval") { "interval" } else { ty })
                .replace("text", Type::Text.name())
                .replace(|c: char| !c.is_ascii_lowercase(), "")
        };
        let heading: Vec<_> = columns.iter().map(|column| (column.name.clone(), plain(column.ty.name()))).collect();
        let right_heading: Vec<_> = self.columns.iter().map(|(label, ty)| (label.clone(), plain(ty))).collect();
        if heading != right_heading {
            return Some(format!("the columns {heading:?}, not {right_heading:?}"));
        }
        if own.iter().any(|row| row.iter().zip(&columns).any(|(cell, column)| cell.is_none() && !column.nullable)) {
            return Some("NULL in a column that is said to have none".into());
        }
        let [own, right] = [&own, right].map(|table| comparable(table, &columns, is_ordered(sql)));
        let same = |a: &Vec<Cell>, b: &Vec<Cell>| a.iter().zip(b).all(|(a, b)| a.matches(b));
        match own.iter().zip(&right).find(|(a, b)| !same(a, b)) {
            _ if own.len() != right.len() => Some(format!("{} rows, not {}", own.len(), right.len())),
            Some((a, b)) => Some(format!("the row\n    {a:?}, not\n    {b:?}")),
            None => None,
        }
    }
}

/// Whether the query has an `ORDER BY` outside all parentheses.
fn is_ordered(sql: &str) -> bool {
    let sql = sql.to_lowercase();
    sql.match_indices("order by").any(|(at, _)| sql[..at].matches('(').count() == sql[..at].matches(')').count())
}

#[derive(Debug, PartialEq, PartialOrd)]
enum Cell {
    Null,
    Exact(String),
    /// A float, or a decimal with the places of a quotient: the last digits depend on how it was computed.
    Near(f64),
}

impl Cell {
    fn of(text: Option<&str>, ty: Type) -> Cell {
        let Some(text) = text else { return Cell::Null };
        match (ty, text.parse::<f64>()) {
            (Type::Real | Type::Double | Type::Decimal { scale: 16.., .. }, Ok(number)) if number.is_finite() => {
                Cell::Near(number)
            }
            (Type::Decimal { .. }, _) if text.contains('.') => {
                Cell::Exact(text.trim_end_matches('0').trim_end_matches('.').into())
            }
            (Type::Json, _) => Cell::Exact(text.split_whitespace().collect()),
            (Type::Boolean | Type::TimestampTz, _) => {
                Cell::Exact(Value::parse(text, ty).map_or(text.into(), |value| value.to_string()))
            }
            _ => Cell::Exact(text.into()),
        }
    }

    fn matches(&self, other: &Cell) -> bool {
        match (self, other) {
            (Cell::Near(a), Cell::Near(b)) => (a - b).abs() <= a.abs() * 1e-13 + 1e-19,
            _ => self == other,
        }
    }
}

fn comparable(table: &Table, columns: &[Column], ordered: bool) -> Vec<Vec<Cell>> {
    let row = |row: &Vec<Option<String>>| {
        row.iter().zip(columns).map(|(cell, column)| Cell::of(cell.as_deref(), column.ty)).collect()
    };
    let mut rows: Vec<Vec<Cell>> = table.iter().map(row).collect();
    if !ordered {
        let rough =
            |cell: &Cell| if let Cell::Near(n) = cell { format!("{:.9e}", n + 0.0) } else { format!("{cell:?}") };
        rows.sort_by_cached_key(|row| row.iter().map(rough).collect::<Vec<_>>());
    }
    rows
}
