//! `INSERT`, `UPDATE`, `DELETE` and `TRUNCATE`, in the forms that Keyway has. The parser knows many more.

use std::ops::ControlFlow;

use keyway_protocol::{Result, SqlState};
use sqlparser::ast::{self, Expr, Ident, ObjectName, Query, SelectItem, SetExpr, TableFactor, TableWithJoins};

#[derive(Clone, Debug)]
pub struct Write {
    pub table: ObjectName,
    pub alias: Option<Ident>,
    pub verb: Verb,
    pub returning: Vec<SelectItem>,
}

#[derive(Clone, Debug)]
pub enum Verb {
    /// Without columns, the values are for the table's first ones.
    Insert { columns: Vec<Ident>, input: Input, conflict: Option<Conflict> },
    /// Without assignments, a `DELETE`.
    Revise(Revision),
    /// With the tables after the first.
    Truncate(Vec<ObjectName>),
}

#[derive(Clone, Debug)]
pub enum Input {
    /// `None` is `DEFAULT`. They hold no subquery.
    Values(Vec<Vec<Option<Expr>>>),
    Query(Box<Query>),
}

#[derive(Clone, Debug, Default)]
pub struct Revision {
    /// `None` is `DEFAULT`.
    pub set: Vec<(Ident, Option<Expr>)>,
    /// The tables of `FROM` or `USING`.
    pub from: Vec<TableWithJoins>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Conflict {
    pub key: Vec<Ident>,
    pub update: Option<Revision>,
}

impl Write {
    pub(crate) fn read(statement: ast::Statement) -> Result<Write> {
        match statement {
            ast::Statement::Insert(insert) => read_insert(insert),
            ast::Statement::Update(update) => {
                let is_foreign = update.or.is_some() || update.output.is_some();
                refuse(is_foreign || update.limit.is_some() || !update.order_by.is_empty(), "this form of UPDATE")?;
                let from = match update.from {
                    Some(ast::UpdateTableFromKind::AfterSet(from) | ast::UpdateTableFromKind::BeforeSet(from)) => from,
                    None => Vec::new(),
                };
                let revision = Revision { set: assignments(update.assignments)?, from, filter: update.selection };
                revise(update.table, revision, update.returning)
            }
            ast::Statement::Delete(delete) => {
                let (ast::FromTable::WithFromKeyword(mut from) | ast::FromTable::WithoutKeyword(mut from)) =
                    delete.from;
                let is_foreign = from.len() != 1 || !delete.tables.is_empty() || delete.output.is_some();
                refuse(is_foreign || delete.limit.is_some() || !delete.order_by.is_empty(), "this form of DELETE")?;
                let revision =
                    Revision { set: Vec::new(), from: delete.using.unwrap_or_default(), filter: delete.selection };
                revise(from.remove(0), revision, delete.returning)
            }
            ast::Statement::Truncate(truncate) => {
                refuse(truncate.identity == Some(ast::TruncateIdentityOption::Restart), "RESTART IDENTITY")?;
                refuse(truncate.cascade == Some(ast::CascadeOption::Cascade), "CASCADE")?;
                let is_foreign = truncate.partitions.is_some() || truncate.on_cluster.is_some() || truncate.if_exists;
                refuse(is_foreign || truncate.table_names.iter().any(|table| table.only), "this form of TRUNCATE")?;
                let mut tables = Vec::from_iter(truncate.table_names.into_iter().map(|table| table.name));
                Ok(Write { table: tables.remove(0), alias: None, verb: Verb::Truncate(tables), returning: Vec::new() })
            }
            _ => Err(unsupported("this statement")),
        }
    }

    /// By which its expressions know its table.
    pub fn name(&self) -> Ident {
        let own = || self.table.0.last()?.as_ident();
        self.alias.as_ref().or_else(own).cloned().unwrap_or_else(|| Ident::new(""))
    }

    /// `SELECT items FROM table, from… WHERE filter`.
    pub fn selection(&self, items: Vec<Expr>, from: &[TableWithJoins], filter: Option<Expr>) -> Result<Box<Query>> {
        let mut query = select("SELECT 1 FROM t AS t", items)?;
        if let SetExpr::Select(select) = &mut *query.body
            && let TableFactor::Table { name, alias, .. } = &mut select.from[0].relation
        {
            *name = self.table.clone();
            *alias = alias.take().zip(self.alias.clone()).map(|(alias, name)| ast::TableAlias { name, ..alias });
            select.from.extend_from_slice(from);
            select.selection = filter;
        }
        Ok(query)
    }
}

pub fn has_subquery(expr: &Expr) -> bool {
    let find = |expr: &Expr| match expr {
        Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => ControlFlow::Break(()),
        Expr::Function(ast::Function { args: ast::FunctionArguments::Subquery(_), .. }) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    ast::visit_expressions(expr, find).is_break()
}

fn select(template: &str, items: Vec<Expr>) -> Result<Box<Query>> {
    let mut query = crate::parse_query(template)?;
    if let SetExpr::Select(select) = &mut *query.body {
        select.projection = items.into_iter().map(SelectItem::UnnamedExpr).collect();
    }
    Ok(query)
}

fn read_insert(insert: ast::Insert) -> Result<Write> {
    let replaces = insert.or.is_some() || insert.ignore || insert.overwrite || insert.replace_into;
    let is_foreign = insert.partitioned.is_some() || insert.output.is_some() || insert.insert_alias.is_some();
    let is_rare = !insert.assignments.is_empty() || !insert.after_columns.is_empty() || insert.priority.is_some();
    refuse(replaces || is_foreign || is_rare || insert.multi_table_insert_type.is_some(), "this form of INSERT")?;
    let ast::TableObject::TableName(table) = insert.table else { return Err(unsupported("this form of INSERT")) };
    let conflict = match insert.on {
        None => None,
        Some(ast::OnInsert::OnConflict(conflict)) => Some(read_conflict(conflict)?),
        Some(_) => {
            return Err(SqlState::SYNTAX.error("write ON CONFLICT (columns) DO UPDATE for ON DUPLICATE KEY UPDATE"));
        }
    };
    let columns = insert.columns.iter().map(column).collect::<Result<_>>()?;
    let input = insert.source.map_or(Ok(Input::Values(vec![Vec::new()])), read_input)?;
    let (alias, returning) = (insert.table_alias.map(|it| it.alias), insert.returning.unwrap_or_default());
    Ok(Write { table, alias, verb: Verb::Insert { columns, input, conflict }, returning })
}

fn read_input(mut query: Box<Query>) -> Result<Input> {
    let is_bare =
        query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
    let SetExpr::Values(ast::Values { rows, .. }) = &mut *query.body else { return Ok(Input::Query(query)) };
    Ok(match (is_bare, rows.iter().flat_map(|row| &row.content).any(has_subquery), rows.len()) {
        (true, false, _) => {
            Input::Values(rows.drain(..).map(|row| row.content.into_iter().map(given).collect()).collect())
        }
        // As items of a select, quoted values still take their columns' types.
        (true, true, 1) => Input::Query(select("SELECT 1", rows.remove(0).content)?),
        _ => Input::Query(query),
    })
}

fn read_conflict(conflict: ast::OnConflict) -> Result<Conflict> {
    let key = match conflict.conflict_target {
        None => Vec::new(),
        Some(ast::ConflictTarget::Columns(columns)) => columns,
        Some(ast::ConflictTarget::OnConstraint(_)) => return Err(unsupported("ON CONFLICT ON CONSTRAINT")),
    };
    let ast::OnConflictAction::DoUpdate(update) = conflict.action else { return Ok(Conflict { key, update: None }) };
    if key.is_empty() {
        return Err(SqlState::SYNTAX.error("ON CONFLICT DO UPDATE needs the columns of a key"));
    }
    let update = Revision { set: assignments(update.assignments)?, from: Vec::new(), filter: update.selection };
    let mut exprs = update.set.iter().filter_map(|(_, value)| value.as_ref()).chain(&update.filter);
    refuse(exprs.any(has_subquery), "a subquery in ON CONFLICT")?;
    Ok(Conflict { key, update: Some(update) })
}

fn revise(table: TableWithJoins, revision: Revision, returning: Option<Vec<SelectItem>>) -> Result<Write> {
    let TableFactor::Table { name, alias, args: None, sample: None, version: None, .. } = table.relation else {
        return Err(SqlState::SYNTAX.error("only a table can be changed"));
    };
    refuse(!table.joins.is_empty(), "a join with the changed table, other than by FROM or USING,")?;
    refuse(alias.as_ref().is_some_and(|alias| !alias.columns.is_empty()), "such an alias")?;
    let (alias, returning) = (alias.map(|alias| alias.name), returning.unwrap_or_default());
    Ok(Write { table: name, alias, verb: Verb::Revise(revision), returning })
}

fn assignments(list: Vec<ast::Assignment>) -> Result<Vec<(Ident, Option<Expr>)>> {
    let mut set = Vec::new();
    for assignment in list {
        match (assignment.target, assignment.value) {
            (ast::AssignmentTarget::ColumnName(name), value) => set.push((column(&name)?, given(value))),
            (ast::AssignmentTarget::Tuple(names), Expr::Tuple(values)) if names.len() == values.len() => {
                for (name, value) in names.iter().zip(values) {
                    set.push((column(name)?, given(value)));
                }
            }
            _ => return Err(unsupported("setting a list of columns to anything but a list of as many values")),
        }
    }
    Ok(set)
}

/// The parser takes `DEFAULT` for a name.
fn given(value: Expr) -> Option<Expr> {
    let is_default = |name: &Ident| name.quote_style.is_none() && name.value.eq_ignore_ascii_case("default");
    (!matches!(&value, Expr::Identifier(name) if is_default(name))).then_some(value)
}

fn column(name: &ObjectName) -> Result<Ident> {
    match &name.0[..] {
        [ast::ObjectNamePart::Identifier(name)] => Ok(name.clone()),
        _ => Err(SqlState::SYNTAX.error(format!("a column that is written has no qualifier: {name}"))),
    }
}

fn refuse(is_present: bool, what: &str) -> Result<()> {
    if is_present { Err(unsupported(what)) } else { Ok(()) }
}

fn unsupported(what: &str) -> keyway_protocol::Error {
    SqlState::NOT_SUPPORTED.error(format!("{what} is not supported"))
}
