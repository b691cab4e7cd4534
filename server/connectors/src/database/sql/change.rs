//! Writes a change as SQL, or declines where the database might change other rows, or otherwise, than Keyway would.

use keyway_catalog::definition::{Origin, Relation};
use keyway_protocol::{Error, Result, SqlState, Type};

use super::Dialect::{self, MySql, Odbc, Postgres, Sqlite};
use super::operand::{Operand, is_exact_number};
use super::terms::{Terms, symbol};
use super::text::{Statement, Text, text};
use super::{LOCKING, Writer, clause};
use crate::change::Change;
use crate::select::{Table, Term};
use crate::{Comparing, SourceColumn};

pub fn relation(table: &Table) -> Result<&Relation> {
    match &*table.leaf.origin {
        Origin::Database { relation, .. } => Ok(relation),
        _ => Err(SqlState::READ_ONLY.error("only a database's table is written")),
    }
}

/// The statements of one change. Slots count a given row's values, unless the change has terms.
pub struct Changer<'a> {
    pub dialect: Dialect,
    change: &'a Change,
    columns: &'a [SourceColumn],
    table: String,
}

impl<'a> Changer<'a> {
    pub fn new(change: &'a Change) -> Result<Changer<'a>> {
        let description = &change.table.description;
        let dialect = description.dialect.ok_or_else(|| SqlState::INTERNAL.error("the table is no database's"))?;
        Ok(Changer {
            dialect,
            change,
            columns: &description.columns,
            table: dialect.relation(relation(&change.table)?),
        })
    }

    /// Whether its statements give back the returned columns, and pass over conflicts, by themselves.
    pub fn is_modern(&self) -> bool {
        matches!(self.dialect, Postgres | Sqlite)
    }

    fn name(&self, place: usize) -> String {
        self.dialect.name(&self.columns[place].column.name)
    }

    fn names(&self, places: &[usize]) -> String {
        Vec::from_iter(places.iter().map(|place| self.name(*place))).join(", ")
    }

    fn returned(&self) -> String {
        let read = |(place, _): &(usize, _)| {
            let (before, after) = self.columns[*place].read_as.unwrap_or_default();
            format!("{before}{}{after}", self.name(*place))
        };
        let list = Vec::from_iter(self.change.returning.iter().map(read));
        if list.is_empty() { "1".into() } else { list.join(", ") }
    }

    /// Whether its statements give a row for each that they change.
    pub fn gives_rows(&self) -> bool {
        self.is_modern() && (!self.change.returning.is_empty() || self.change.storage.is_uncounted)
    }

    /// What ends each of those statements.
    pub fn returning(&self) -> String {
        format!(" RETURNING {}", self.returned())
    }

    fn finish(&self, mut sql: Text) -> Statement {
        if self.gives_rows() {
            sql.push(self.returning());
        }
        sql.finish(self.dialect)
    }

    fn insert_from(&self, columns: &[usize], rows: Text, conflict: Option<&[usize]>) -> Statement {
        let mut sql = match (columns, self.dialect) {
            ([], MySql) => text!("INSERT INTO ", &*self.table, " () VALUES ()"),
            ([], _) => text!("INSERT INTO ", &*self.table, " DEFAULT VALUES"),
            _ => text!(format!("INSERT INTO {} ({}) ", self.table, self.names(columns)), rows),
        };
        match conflict.filter(|_| self.is_modern()) {
            Some([]) => sql.push(" ON CONFLICT DO NOTHING"),
            Some(key) => sql.push(format!(" ON CONFLICT ({}) DO NOTHING", self.names(key))),
            None => {}
        }
        self.finish(sql)
    }

    /// Binds the values of so many rows, one row after the other.
    pub fn insert(&self, columns: &[usize], rows: usize, conflict: Option<&[usize]>) -> Statement {
        let width = columns.len();
        let row = |row| text!("(", Text::join((0..width).map(|at| Text::slot(row * width + at)), ", "), ")");
        self.insert_from(columns, text!("VALUES ", Text::join((0..rows).map(row), ", ")), conflict)
    }

    /// Binds an array for each column, so that one prepared statement takes any number of rows.
    pub fn insert_arrays(&self, columns: &[usize], conflict: Option<&[usize]>) -> Option<Statement> {
        let array = |(slot, place): (usize, &usize)| {
            let own = &self.columns[*place];
            let item = match (own.column.ty, &*own.native) {
                (Type::Json, json @ ("json" | "jsonb")) => json,
                (Type::Text, native) if native == "text" || native.starts_with("character") => "text",
                // Such as enums, which no text is assigned to.
                (Type::Text | Type::Json, _) => return None,
                (Type::Decimal { .. }, _) => "numeric",
                (ty, _) => ty.name(),
            };
            Some(text!(Text::slot(slot), "::", item, "[]"))
        };
        let arrays = columns.iter().enumerate().map(array).collect::<Option<Vec<_>>>()?;
        (self.dialect == Postgres && !columns.is_empty())
            .then(|| self.insert_from(columns, text!("SELECT * FROM unnest(", Text::join(arrays, ", "), ")"), conflict))
    }

    fn default(&self, place: usize) -> Text {
        match self.change.storage.defaults.iter().find(|(own, _)| *own == place) {
            Some((_, default)) => text!("(", &**default, "\n)"),
            None => text!(if self.dialect == Sqlite { "NULL" } else { "DEFAULT" }),
        }
    }

    fn operands(&self) -> Vec<Operand> {
        self.columns.iter().map(|column| Operand::column(self.dialect, &self.table, column)).collect()
    }

    fn filtered(&self, mut sql: Text, filters: &[Term]) -> Result<Statement> {
        let columns = self.operands();
        let filters = filters.iter().map(|filter| Terms::new(self.dialect, &columns).condition(filter));
        let filters =
            filters.collect::<Option<_>>().ok_or_else(|| declined("it would read the condition differently"))?;
        clause(&mut sql, " WHERE ", filters, " AND ");
        if !self.is_modern() && !self.change.returning.is_empty() {
            return Err(declined("it cannot return the rows that it changes"));
        } else if sql.slots() > (Writer { dialect: self.dialect, aliases: 0 }).max_slots() {
            return Err(declined("the statement has too many values for it"));
        }
        Ok(self.finish(sql))
    }

    /// A new value that is exact, or else an error there. SQLite does not check that a number fits its column.
    fn number(&self, columns: &[Operand], term: &Term) -> Option<Text> {
        let is_sure = |it: &Operand| is_exact_number(it.ty) && it.comparing == Comparing::Alike && !it.impure;
        let value = |term| Terms::new(self.dialect, columns).value(term).filter(is_sure);
        match term {
            // Its integers overflow elsewhere than Keyway's, but the column then refuses the same results.
            Term::Arithmetic(left, operator, right, ty) if ty.is_integer() && !self.is_modern() => {
                Some(text!("(", value(left)?.sql, symbol(*operator), value(right)?.sql, ")"))
            }
            _ => Some(value(term)?.sql),
        }
    }

    pub fn update(&self, set: &[(usize, Option<Term>)], filters: &[Term]) -> Result<Statement> {
        let (mut columns, mut assignments) = (self.operands(), Vec::new());
        for (place, value) in set {
            let value = match value {
                None => self.default(*place),
                Some(Term::Slot(slot, _)) => Text::slot(*slot),
                Some(term) => {
                    self.number(&columns, term).ok_or_else(|| declined("it would compute a new value differently"))?
                }
            };
            assignments.push(text!(self.name(*place), " = ", value));
            // To MySQL, a column that has been assigned has its new value.
            if matches!(self.dialect, MySql | Odbc { .. }) {
                columns[*place].comparing = Comparing::Unknown;
            }
        }
        self.filtered(text!("UPDATE ", &*self.table, " SET ", Text::join(assignments, ", ")), filters)
    }

    pub fn delete(&self, filters: &[Term]) -> Result<Statement> {
        self.filtered(text!("DELETE FROM ", &*self.table), filters)
    }

    /// Elsewhere than in PostgreSQL, `TRUNCATE` is unknown or cannot be undone.
    pub fn truncate(&self) -> Statement {
        text!(if self.dialect == Postgres { "TRUNCATE " } else { "DELETE FROM " }, &*self.table).finish(self.dialect)
    }

    /// The key's values are in the slots from `first` on.
    fn keyed(&self, key: &[usize], first: usize) -> Text {
        let equal = |(place, slot): (&usize, usize)| text!(self.name(*place), " = ", Text::slot(slot));
        text!(" WHERE ", Text::join(key.iter().zip(first..).map(equal), " AND "))
    }

    pub fn update_by_key(&self, set: &[usize], defaults: &[usize], key: &[usize]) -> Statement {
        let given = set.iter().zip(0..).map(|(place, slot)| (*place, Text::slot(slot)));
        let values = given.chain(defaults.iter().map(|place| (*place, self.default(*place))));
        let assignments = Text::join(values.map(|(place, value)| text!(self.name(place), " = ", value)), ", ");
        self.finish(text!("UPDATE ", &*self.table, " SET ", assignments, self.keyed(key, set.len())))
    }

    pub fn delete_by_key(&self, key: &[usize]) -> Statement {
        self.finish(text!("DELETE FROM ", &*self.table, self.keyed(key, 0)))
    }

    /// Selects the returned columns.
    pub fn find(&self, key: &[usize], locking: bool) -> Statement {
        let lock = if locking && self.dialect != Sqlite { LOCKING } else { "" };
        text!("SELECT ", self.returned(), " FROM ", &*self.table, self.keyed(key, 0), lock).finish(self.dialect)
    }
}

fn declined(why: &str) -> Error {
    SqlState::NOT_SUPPORTED.error(why)
}
