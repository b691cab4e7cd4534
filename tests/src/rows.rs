//! Results as text, for comparing.

use keyway::blocking::{Client, Rows};
use keyway::{Decimal, Result, Value};

/// Every cell as text, or `None` for NULL.
pub type Table = Vec<Vec<Option<String>>>;

pub fn collect(mut rows: Rows) -> Result<Table> {
    let mut table = Vec::new();
    while let Some(row) = rows.next_row()? {
        table.push((0..row.columns().len()).map(|column| row.get(column)).collect::<Result<_>>()?);
    }
    Ok(table)
}

pub fn query(client: &Client, sql: &str, parameters: &[Value]) -> Result<Table> {
    collect(client.query(sql, parameters)?)
}

/// The result of a statement that must succeed, as lines of cells between bars.
#[track_caller]
pub fn lines(client: &Client, sql: &str) -> Vec<String> {
    let table = query(client, sql, &[]).unwrap_or_else(|error| panic!("{sql}: {} {error}", error.state()));
    let line = |row: Vec<Option<String>>| row.into_iter().map(|cell| cell.unwrap_or("NULL".into())).collect::<Vec<_>>();
    table.into_iter().map(|row| line(row).join("|")).collect()
}

/// Makes tables comparable: numbers lose the zeroes that end their fraction, and unordered rows are sorted.
pub fn normalized(mut table: Table, ordered: bool) -> Table {
    for cell in table.iter_mut().flatten().flatten() {
        if cell.contains('.') && !cell.contains(['e', 'E']) && cell.parse::<Decimal>().is_ok() {
            *cell = cell.trim_end_matches('0').trim_end_matches('.').into();
        }
    }
    if !ordered {
        table.sort();
    }
    table
}
