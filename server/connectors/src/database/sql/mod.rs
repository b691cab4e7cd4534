//! Writes a select as SQL, or declines where the database might answer otherwise than Keyway. Values are always
//! bound, and names always quoted.

mod change;
mod operand;
mod terms;
mod text;

pub use self::change::{Changer, relation};
use self::operand::Operand;
use self::terms::Terms;
pub use self::text::Statement;
use self::text::{Text, text};
use crate::dialect::Dialect;
use crate::select::{Input, JoinKind, Order, Select, Term};

/// Ends a select whose rows are to stay as they are until its transaction ends.
pub const LOCKING: &str = " FOR UPDATE";

pub fn write(select: &Select) -> Option<Statement> {
    let mut writer = Writer { dialect: dialect(&select.from)?, aliases: 0 };
    let sql = writer.select(select)?;
    (sql.slots() <= writer.max_slots()).then(|| sql.finish(writer.dialect))
}

fn dialect(input: &Input) -> Option<Dialect> {
    match input {
        Input::Table(table) => table.description.dialect,
        Input::Join { left, .. } => dialect(left),
    }
}

struct Writer {
    dialect: Dialect,
    aliases: usize,
}

impl Writer {
    /// Below what any database of the dialect binds in one statement.
    fn max_slots(&self) -> usize {
        if self.is_odbc() { 1000 } else { 30_000 }
    }

    /// Of a database behind ODBC, little is known but the oldest SQL.
    fn is_odbc(&self) -> bool {
        matches!(self.dialect, Dialect::Odbc { .. })
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("t{}", self.aliases)
    }

    /// What follows `FROM`, and its columns.
    fn input(&mut self, input: &Input) -> Option<(Text, Vec<Operand>)> {
        match input {
            Input::Table(table) => {
                let keyway_catalog::definition::Origin::Database { relation, .. } = &*table.leaf.origin else {
                    return None;
                };
                let alias = self.alias();
                if table.description.is_numbered {
                    let mut columns = table.description.columns.clone();
                    columns.iter_mut().zip(1..).for_each(|(own, number)| own.column.name = format!("c{number}"));
                    let names = Vec::from_iter(columns.iter().map(|own| own.column.name.as_str()));
                    let operands = columns.iter().map(|column| Operand::column(self.dialect, &alias, column));
                    return Some((text!(self.dialect.renamed(relation, &alias, &names)), operands.collect()));
                }
                let columns =
                    table.description.columns.iter().map(|column| Operand::column(self.dialect, &alias, column));
                Some((text!(self.dialect.relation(relation), " ", &*alias), columns.collect()))
            }
            _ if self.is_odbc() => None,
            Input::Join { kind, left, right, on } => {
                let ((left_sql, mut columns), (right_sql, others)) = (self.input(left)?, self.input(right)?);
                let outer = *kind == JoinKind::Left;
                columns.extend(others.into_iter().map(|other| Operand { nullable: other.nullable || outer, ..other }));
                let on = Terms::new(self.dialect, &columns).condition(&Term::And(on.clone()))?;
                let is_nested = matches!(**right, Input::Join { .. });
                let right_sql = if is_nested { text!("(", right_sql, ")") } else { right_sql };
                Some((text!(left_sql, if outer { " LEFT JOIN " } else { " JOIN " }, right_sql, " ON ", on), columns))
            }
        }
    }

    fn select(&mut self, select: &Select) -> Option<Text> {
        let (dialect, (from, columns)) = (self.dialect, self.input(&select.from)?);
        let terms = Terms::new(dialect, &columns);
        let group = select.group.as_deref().unwrap_or_default();
        let value = |term: &Term| {
            let value = terms.value(term)?;
            // Rows that are grouped by another form of a value all have the same value.
            let is_hidden = group.contains(term) && value.identity(dialect)? != value.sql;
            Some(if is_hidden { Operand { sql: text!("MIN(", &value.sql, ")"), ..value } } else { value })
        };
        let outputs = select.outputs.iter().map(|(term, _)| value(term)).collect::<Option<Vec<_>>>()?;
        let list = outputs.iter().map(|output| match output.read_as {
            Some((before, after)) => text!(before, &output.sql, after),
            None => output.sql.clone(),
        });
        let list = match (&*outputs, &select.group) {
            ([], None) => text!("1"),
            ([], Some(_)) => return None,
            _ => Text::join(list, ", "),
        };
        let mut sql = text!("SELECT ", list, " FROM ", from);

        let mut filters = Vec::new();
        if !select.filters.is_empty() {
            filters.push(terms.condition(&Term::And(select.filters.clone()))?);
        }
        for hint in select.hints.iter().take(100).filter_map(|hint| terms.hint(hint)) {
            let slots = sql.slots() + hint.slots() + filters.iter().map(Text::slots).sum::<usize>();
            filters.extend((slots <= self.max_slots()).then_some(hint));
        }
        clause(&mut sql, " WHERE ", filters, " AND ");

        let sortable = |value: Option<Operand>| value.filter(|value| value.is_sortable(dialect) && !self.is_odbc());
        let keys = group.iter().map(|term| sortable(terms.value(term))?.identity(dialect));
        clause(&mut sql, " GROUP BY ", keys.collect::<Option<_>>()?, ", ");
        let order = select.order.iter().map(|order| self.order(&sortable(value(&order.term))?, order));
        clause(&mut sql, " ORDER BY ", order.collect::<Option<_>>()?, ", ");
        match select.limit {
            Some(_) if self.is_odbc() => return None,
            Some(rows) => sql.push(format!(" LIMIT {}", rows.min(i64::MAX as u64))),
            None => {}
        }
        Some(sql)
    }

    fn order(&self, value: &Operand, order: &Order) -> Option<Text> {
        let key = text!(value.rank(self.dialect)?, if order.descending { " DESC" } else { "" });
        // Where NULLs come anyway, the plain form lets an index serve.
        let nulls_first_anyway = order.descending == (self.dialect == Dialect::Postgres);
        Some(match self.dialect {
            _ if order.nulls_first == nulls_first_anyway || !value.nullable => key,
            Dialect::MySql => text!(&value.sql, if order.nulls_first { " IS NULL DESC, " } else { " IS NULL, " }, key),
            _ => text!(key, if order.nulls_first { " NULLS FIRST" } else { " NULLS LAST" }),
        })
    }
}

fn clause(sql: &mut Text, words: &str, items: Vec<Text>, separator: &str) {
    if !items.is_empty() {
        sql.push(text!(words, Text::join(items, separator)));
    }
}

/// Whether `EXPLAIN` withholds SQL that a user wrote.
pub fn may_hold_secret(sql: &str) -> bool {
    let lower = sql.to_lowercase();
    ["password", "passwd", "pwd", "secret", "identified"].iter().any(|word| lower.contains(word))
}
