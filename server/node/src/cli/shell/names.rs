//! The names of tables and columns, as the node lists them.

use keyway_protocol::Result;

use super::connection::Connection;

const NAMES: &str = "SELECT table_schema, table_name, column_name FROM information_schema.columns ORDER BY 1, 2";

/// The tables that the user may read.
pub struct Names {
    tablespace: String,
    pub tables: Vec<TableNames>,
}

pub struct TableNames {
    pub tablespace: String,
    pub name: String,
    pub columns: Vec<String>,
}

impl Names {
    pub fn load(connection: &Connection) -> Result<Names> {
        let (mut result, mut tables) = (connection.query(NAMES, &[])?, Vec::<TableNames>::new());
        while let Some(batch) = result.next()? {
            let columns = batch.columns(result.rows.columns())?;
            for row in 0..batch.rows() {
                let text = |place: usize| columns[place].value(row).map(|value| value.to_string());
                let (tablespace, name, column) = (text(0)?, text(1)?, text(2)?);
                match tables.last_mut().filter(|last| last.tablespace == tablespace && last.name == name) {
                    Some(table) => table.columns.push(column),
                    None => tables.push(TableNames { tablespace, name, columns: vec![column] }),
                }
            }
        }
        Ok(Names { tablespace: connection.tablespace.clone(), tables })
    }

    /// Whether a table is named without its tablespace.
    pub fn is_near(&self, table: &TableNames) -> bool {
        table.tablespace == self.tablespace
    }
}
