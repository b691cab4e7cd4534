//! One `SELECT`.

use std::rc::Rc;

use datafusion::common::tree_node::TreeNode;
use datafusion::functions_aggregate::count::count;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, lit};
use keyway_protocol::Type;
use sqlparser::ast::{self, SelectItem};

use super::clauses::{Clauses, misplaced_grouping, ungrouped};
use super::query::{directed, distinct_keys};
use super::scope::{Field, Rows, parts, projection};
use super::{Binder, Block, Clause, refuse, start};
use crate::error::{Result, fail, failure};
use crate::steps::{self, Slice};
use crate::subquery;
use crate::typing::{Typed, groupable, sortable};

/// PostgreSQL's own limit.
const MAX_COLUMNS: usize = 1664;

/// The select list, followed by what is computed only to sort by.
pub struct Items<'q> {
    pub fields: Vec<Field>,
    pub visible: usize,
    /// The text of each item that holds a subquery. Binding the same text again would give another subquery.
    pub subqueries: Vec<(&'q ast::Expr, usize)>,
}

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &ast::Select, order: &[ast::OrderByExpr]) -> Result<Rows> {
        refuse_foreign(select)?;
        let outer = std::mem::take(&mut self.block);
        let rows = self.from(&select.from).and_then(|source| {
            self.block = Block { windows: select.named_window.clone(), source_order: source.order, ..Block::default() };
            self.in_scope(Rc::new(source.scope), |binder| binder.clauses(select, order, source.plan))
        });
        self.block = outer;
        rows.and_then(|rows| super::size::check(&rows.plan).map(|()| rows))
    }

    fn clauses(&mut self, select: &ast::Select, order: &[ast::OrderByExpr], mut source: LogicalPlan) -> Result<Rows> {
        let ast::GroupByExpr::Expressions(group_by, _) = &select.group_by else {
            fail!(NOT_SUPPORTED, "GROUP BY ALL is not supported")
        };
        self.block.grouped = !group_by.is_empty() || select.having.is_some();
        let filter =
            select.selection.as_ref().map(|filter| self.condition(filter, Clause::plain("WHERE"))).transpose()?;
        let mut items = self.items(select, &mut source)?;
        let groups = self.groups(group_by, &items)?;
        let having = select
            .having
            .as_ref()
            .map(|having| self.condition(having, Clause { name: "HAVING", windows: false, ..Clause::SELECT }));
        let mut having = having.transpose()?;
        let keys = order.iter().map(|item| Ok((self.sort_item(&item.expr, &mut items, "ORDER BY")?, item)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let distinct_on = self.distinct_on(select, &keys, &mut items)?;
        if self.block.grouped && groups.is_empty() && !self.block.has_aggregates {
            // The planner makes the one group only for an aggregate.
            having = having.into_iter().chain([count(lit(1i64)).gt_eq(lit(0i64))]).reduce(Expr::and);
        }
        let is_grouping =
            |expr: &Expr| Ok(matches!(expr, Expr::AggregateFunction(call) if call.func.name() == "grouping"));
        if groups.is_empty()
            && items
                .fields
                .iter()
                .map(|field| &field.value.expr)
                .chain(&having)
                .any(|expr| expr.exists(is_grouping).unwrap_or(true))
        {
            return Err(misplaced_grouping());
        }

        let distinct = select.distinct == Some(ast::Distinct::Distinct);
        let reordered = distinct || self.block.grouped || self.block.has_aggregates || self.block.has_windows;
        let inherited = if order.is_empty() && !reordered { self.block.source_order.clone() } else { vec![] };
        let count = items.fields.len();
        items.fields.extend(inherited.iter().map(|key| Field::new("order", Typed::new(key.expr.clone(), Type::Text))));
        let schema = source.schema().clone();
        let clauses = Clauses { source, filter, groups, having, items: projection(&items.fields, &self.namer) };
        let mut plan = clauses.plan(self.options)?;
        if self.block.has_subqueries {
            plan = subquery::flatten(plan, &self.namer)?;
            subquery::references(&plan, &schema)?.iter().try_for_each(|column| Err(ungrouped(&column.flat_name())))?;
        }

        let columns = steps::columns(&plan);
        let key = |index: usize| sortable(Typed::new(columns[index].clone(), items.fields[index].value.ty));
        let mut order: Vec<Sort> =
            keys.iter().map(|&(index, item)| Ok(directed(key(index)?, item))).collect::<Result<_>>()?;
        order.extend(inherited.iter().zip(&columns[count..]).map(|(key, column)| key.with_expr(column.clone())));
        let order = distinct_keys(order);
        if distinct {
            items.fields.iter().try_for_each(|field| groupable(&field.value))?;
            plan = steps::distinct(plan)?;
        } else if !distinct_on.is_empty() {
            let partition = distinct_on.into_iter().map(key).collect::<Result<Vec<_>>>()?;
            plan = Slice::first(1).of(plan, &partition, &order, &self.namer)?;
        }
        let fields = items.fields.into_iter().zip(columns).take(items.visible);
        let fields = fields.map(|(field, column)| if field.value.untyped { field } else { field.with_expr(column) });
        Ok(Rows { plan, fields: fields.collect(), order })
    }

    fn items<'q>(&mut self, select: &'q ast::Select, source: &mut LogicalPlan) -> Result<Items<'q>> {
        let (mut fields, mut subqueries, mut has_series) = (Vec::new(), Vec::new(), false);
        for item in &select.projection {
            let (expr, alias) = match item {
                SelectItem::UnnamedExpr(expr) => (expr, None),
                SelectItem::ExprWithAlias { expr, alias } if is_alias(alias) => (expr, Some(&alias.value)),
                SelectItem::Wildcard(_) if select.from.is_empty() => fail!(SYNTAX, "SELECT * needs FROM"),
                SelectItem::Wildcard(options) if *options == Default::default() => {
                    fields.extend(self.wildcard(&[])?);
                    continue;
                }
                SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(name), options)
                    if *options == Default::default() =>
                {
                    fields.extend(self.wildcard(&parts(name)?)?);
                    continue;
                }
                _ => return Err(failure!(SYNTAX, "this is not a valid item of SELECT").at(ast::Spanned::span(item))),
            };
            let (before, had_subqueries) = (self.typing.spend(0)?, std::mem::take(&mut self.block.has_subqueries));
            let deepest = std::mem::replace(&mut self.deepest, self.depth + 1);
            let value = match self.series_item(expr)? {
                Some(_) if std::mem::replace(&mut has_series, true) => {
                    fail!(NOT_SUPPORTED, "a SELECT may list one series")
                }
                Some(mut series) => {
                    *source = subquery::join(std::mem::take(source), series.plan, JoinType::Inner, None, &self.namer)?;
                    self.block.source_order = series.order;
                    series.fields.remove(0).value
                }
                None => self.within(Clause::SELECT, |binder| binder.expr(expr))?,
            };
            subqueries.extend(self.block.has_subqueries.then_some((expr, fields.len())));
            let weight = if self.block.has_subqueries { 1 } else { (self.typing.spend(0)? - before).max(1) };
            let height = self.deepest - self.depth - 1;
            self.deepest = self.deepest.max(deepest);
            self.block.has_subqueries |= had_subqueries;
            fields.push(Field {
                weight,
                height,
                ..Field::new(&alias.cloned().unwrap_or_else(|| self.label(expr)), value)
            });
        }
        let summarised = self.block.grouped || self.block.has_aggregates || self.block.has_windows;
        refuse(&[
            (fields.is_empty(), "a SELECT of no columns"),
            (has_series && summarised, "a series beside an aggregate"),
        ])?;
        if fields.len() > MAX_COLUMNS {
            fail!(TOO_MANY_COLUMNS, "a SELECT may have {MAX_COLUMNS} columns at most");
        }
        Ok(Items { visible: fields.len(), fields, subqueries })
    }

    /// The item to sort by, which is added if it is new.
    fn sort_item(&mut self, expr: &ast::Expr, items: &mut Items, clause: &'static str) -> Result<usize> {
        let same_text = items.subqueries.iter().find(|(text, _)| *text == expr).map(|(_, index)| *index);
        if let Some(index) = self.output(expr, &items.fields[..items.visible], clause)?.or(same_text) {
            return Ok(index);
        }
        let value = self.within(Clause { name: clause, ..Clause::SELECT }, |binder| binder.expr(expr))?;
        if items.fields.len() > 2 * MAX_COLUMNS {
            fail!(TOO_MANY_COLUMNS, "{clause} has too many items");
        }
        Ok(items.fields.iter().position(|field| field.value.expr == value.expr).unwrap_or_else(|| {
            items.fields.push(Field::new("order", value));
            items.fields.len() - 1
        }))
    }

    /// The items of `DISTINCT ON`. Also checks that the order is one that distinct rows can have.
    fn distinct_on(
        &mut self,
        select: &ast::Select,
        keys: &[(usize, &ast::OrderByExpr)],
        items: &mut Items,
    ) -> Result<Vec<usize>> {
        let (on, misfit, rule) = match &select.distinct {
            None | Some(ast::Distinct::All) => return Ok(vec![]),
            Some(ast::Distinct::Distinct) => (
                vec![],
                keys.iter().find(|key| key.0 >= items.visible),
                "DISTINCT can be ordered only by what it selects",
            ),
            Some(ast::Distinct::On(exprs)) => {
                let on =
                    exprs.iter().map(|expr| self.sort_item(expr, items, "DISTINCT ON")).collect::<Result<Vec<_>>>()?;
                let leading = keys.iter().take_while(|key| on.contains(&key.0)).count();
                let covered = on.iter().all(|index| keys[..leading].iter().any(|key| key.0 == *index));
                (on, keys.get(leading).filter(|_| !covered), "ORDER BY must begin with the expressions of DISTINCT ON")
            }
        };
        misfit.map_or(Ok(on), |key| Err(failure!(INVALID_REFERENCE, "{rule}").at(start(&key.1.expr))))
    }
}

/// The parser also takes for an alias the rest of a string after a line break, and PostgreSQL's `x ISNULL`.
fn is_alias(word: &ast::Ident) -> bool {
    let is_test = ["isnull", "notnull"].iter().any(|test| word.value.eq_ignore_ascii_case(test));
    word.quote_style.map_or(!is_test, |quote| quote == '"')
}

/// The parser takes the clauses of many other databases.
fn refuse_foreign(select: &ast::Select) -> Result<()> {
    let modified = matches!(&select.group_by, ast::GroupByExpr::Expressions(_, modifiers) if !modifiers.is_empty());
    let spread = !select.cluster_by.is_empty() || !select.distribute_by.is_empty() || !select.sort_by.is_empty();
    let rare = select.select_modifiers.is_some() || select.exclude.is_some() || select.value_table_mode.is_some();
    refuse(&[
        (select.into.is_some(), "SELECT INTO"),
        (select.top.is_some(), "TOP"),
        (select.qualify.is_some(), "QUALIFY"),
        (select.prewhere.is_some(), "PREWHERE"),
        (!select.connect_by.is_empty(), "CONNECT BY"),
        (!select.lateral_views.is_empty(), "LATERAL VIEW"),
        (modified || spread || rare || select.flavor != ast::SelectFlavor::Standard, "this form of SELECT"),
    ])
}
