//! Walks a query's scopes, numbering the columns of each table that it mentions and noting what holds for them.

use std::ops::{ControlFlow, Range};

use keyway_protocol::fold;
use keyway_protocol::key::{Condition, TablespaceMap};
use sqlparser::ast::*;

use super::{KeySources, KeyedTable, Operand, facts, shallow_query};

/// Each use of a CTE is walked again, so a few lines can mention a great many tables.
const MAX_QUERIES: usize = 256;
/// Views within views. Each may be as deep as a statement, on the same stack.
const MAX_VIEWS: usize = 3;
/// A longer view costs more to read than hops do.
const LONGEST_VIEW: usize = 16 << 10;

/// A column that a name can reach.
#[derive(Clone)]
struct Visible {
    qualifier: String,
    name: String,
    /// The table column behind it, if a filter here may as well be a filter there.
    source: Option<usize>,
    /// On the side of an outer join that is filled with NULL.
    padded: bool,
}

/// Facts and equalities each come with the columns whose rows they may discard.
struct Walk<'a> {
    map: &'a TablespaceMap,
    /// Each mention's table, and the number of its first column.
    mentions: Vec<(usize, usize)>,
    columns: usize,
    facts: Vec<(Condition<Operand>, Range<usize>)>,
    equalities: Vec<((usize, usize), Range<usize>)>,
    ctes: Vec<Cte>,
    queries: usize,
    /// How many views the walk is in.
    views: usize,
    /// Whether anything is read or called that the map does not have.
    strays: bool,
}

pub(super) fn sources(query: &Query, map: &TablespaceMap) -> Option<KeySources> {
    let (mentions, facts, equalities, ctes) = Default::default();
    let mut walk = Walk { map, mentions, columns: 0, facts, equalities, ctes, queries: 0, views: 0, strays: false };
    walk.calls(query);
    walk.query(query, &[]);
    if walk.queries > MAX_QUERIES {
        return None;
    }
    let keyed = map.tables.iter().enumerate().filter(|(_, table)| !table.key.is_empty()).map(|(place, table)| {
        let mentions = walk.mentions.iter().filter(|(table, _)| *table == place);
        let conditions = mentions.map(|&(_, first)| walk.condition(place, first)).collect();
        KeyedTable { place, types: table.key.iter().map(|column| column.ty).collect(), conditions }
    });
    let tables = keyed.filter(|table| !table.conditions.is_empty()).collect();
    Some(KeySources { tables, mapped: !walk.strays && !walk.mentions.is_empty() })
}

impl Walk<'_> {
    fn condition(&self, table: usize, first: usize) -> Condition<Operand> {
        let table = &self.map.tables[table];
        let place = |key: &keyway_protocol::Column| table.columns.iter().position(|column| column.name == key.name);
        let equals: Vec<_> = table.key.iter().map(|key| self.equal_to(place(key).map(|at| first + at))).collect();
        let terms = self.facts.iter().map(|(fact, discards)| {
            facts::renamed(fact, &|column| {
                let applies = discards.contains(&column) || discards.contains(&first);
                equals.iter().position(|equal| applies && equal.contains(&column))
            })
        });
        // Without its idle terms, a condition that names one key is known as such and needs no search.
        let mut kept = Vec::new();
        terms.for_each(|term| facts::flatten(term, &mut kept));
        Condition::And(kept)
    }

    /// The columns whose value a row must share in `column` in order to matter.
    fn equal_to(&self, column: Option<usize>) -> Vec<usize> {
        let (mut found, mut done): (Vec<_>, _) = (column.into_iter().collect(), 0);
        while let Some(&column) = found.get(done) {
            for &((a, b), _) in self.equalities.iter().filter(|(_, discards)| discards.contains(&column)) {
                let other = [(a, b), (b, a)].into_iter().find(|(this, _)| *this == column).map(|(_, other)| other);
                found.extend(other.filter(|other| !found.contains(other)));
            }
            done += 1;
        }
        found
    }

    /// A node may have functions of its own.
    fn calls(&mut self, query: &Query) {
        let places = [String::new(), "pg_catalog".into(), fold(&self.map.name)];
        let is_mapped =
            |name: &ObjectName| places.contains(&part(name, 1)) && self.map.functions.contains(&part(name, 0));
        let stray = |expr: &Expr| match expr {
            Expr::Function(call) if !is_mapped(&call.name) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        self.strays |= visit_expressions(query, stray).is_break();
    }

    fn query(&mut self, query: &Query, outer: &[Visible]) -> Vec<Visible> {
        self.queries += 1;
        if self.queries > MAX_QUERIES {
            return Vec::new();
        }
        let known = self.ctes.len();
        self.ctes.extend(query.with.iter().flat_map(|with| with.cte_tables.iter().cloned()));
        let limited = query.limit_clause.is_some() || query.fetch.is_some();
        let columns = self.body(&query.body, if limited { &[] } else { outer });
        self.subqueries(&query.order_by, &[]);
        self.ctes.truncate(known);
        if limited { opaque(columns) } else { columns }
    }

    fn body(&mut self, body: &SetExpr, outer: &[Visible]) -> Vec<Visible> {
        match body {
            SetExpr::Select(select) => self.select(select, outer),
            SetExpr::Query(query) => self.query(query, outer),
            SetExpr::SetOperation { left, right, .. } => {
                self.body(right, outer);
                opaque(self.body(left, outer))
            }
            other => {
                self.subqueries(other, outer);
                Vec::new()
            }
        }
    }

    fn select(&mut self, select: &Select, outer: &[Visible]) -> Vec<Visible> {
        let first = self.columns;
        let own: Vec<_> = select.from.iter().flat_map(|from| self.joins(from)).collect();
        let (mine, scope) = (first..self.columns, [&own, outer].concat());
        select.selection.iter().for_each(|filter| self.filter(filter, &scope, mine.clone()));
        self.subqueries(&select.projection, &opaque(scope.clone()));
        self.subqueries(&select.having, &[]);

        let mut columns = Vec::new();
        for item in &select.projection {
            let (expr, name) = match item {
                SelectItem::UnnamedExpr(expr) => (expr, parts(expr).and_then(<[Ident]>::last)),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                    columns.extend(own.iter().filter(|column| column.qualifier == part(table, 0)).cloned());
                    continue;
                }
                _ => {
                    columns.extend(own.iter().cloned());
                    continue;
                }
            };
            let (source, padded) = resolve(expr, &own).unzip();
            let name = name.map(|name| fold(&name.value)).unwrap_or_default();
            columns.push(Visible { qualifier: String::new(), name, source, padded: padded.unwrap_or(true) });
        }
        // A filter passes through plain grouping, but not through a window, `DISTINCT ON` or subtotals.
        let blocks = |expr: &Expr| match expr {
            Expr::Function(Function { over: Some(_), .. })
            | Expr::Rollup(_)
            | Expr::Cube(_)
            | Expr::GroupingSets(_) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        let blocked = matches!(select.distinct, Some(Distinct::On(_))) || visit_expressions(select, blocks).is_break();
        if blocked { opaque(columns) } else { columns }
    }

    fn joins(&mut self, from: &TableWithJoins) -> Vec<Visible> {
        use JoinOperator::*;
        let first = self.columns;
        let mut left = self.relation(&from.relation);
        for join in &from.joins {
            let middle = self.columns;
            let mut right = self.relation(&join.relation);
            let (constraint, discards, keeps_left, keeps_right) = match &join.join_operator {
                Join(on) | Inner(on) | CrossJoin(on) => (on, first..self.columns, false, false),
                Left(on) | LeftOuter(on) => (on, middle..self.columns, true, false),
                Right(on) | RightOuter(on) => (on, first..middle, false, true),
                FullOuter(on) => (on, 0..0, true, true),
                _ => (&JoinConstraint::None, 0..0, true, true),
            };
            let shared: Vec<String> = match constraint {
                JoinConstraint::On(filter) => {
                    self.filter(filter, &[left.as_slice(), &right].concat(), discards.clone());
                    Vec::new()
                }
                JoinConstraint::Using(names) => names.iter().map(|name| part(name, 0)).collect(),
                JoinConstraint::Natural => right.iter().map(|column| column.name.clone()).collect(),
                JoinConstraint::None => Vec::new(),
            };
            left.iter_mut().for_each(|column| column.padded |= keeps_right);
            right.iter_mut().for_each(|column| column.padded |= keeps_left);
            // A shared column comes first, with no qualifier, so that its bare name finds it.
            let mut merged = Vec::new();
            for name in shared {
                let [Some(a), Some(b)] = [&left, &right].map(|side| side.iter().find(|column| column.name == name))
                else {
                    continue;
                };
                self.equalities.extend(a.source.zip(b.source).map(|pair| (pair, discards.clone())));
                let kept = if keeps_right { b } else { a };
                let source = kept.source.filter(|_| !(keeps_left && keeps_right));
                merged.push(Visible { qualifier: String::new(), source, ..kept.clone() });
            }
            left = [merged, left, right].concat();
        }
        left
    }

    fn relation(&mut self, relation: &TableFactor) -> Vec<Visible> {
        let (columns, alias) = match relation {
            TableFactor::Table { name, alias, args: None, .. } => (self.table(name), alias),
            TableFactor::Derived { subquery, alias, .. } => (self.query(subquery, &[]), alias),
            TableFactor::NestedJoin { table_with_joins, alias } => (self.joins(table_with_joins), alias),
            other => {
                self.strays = true;
                self.subqueries(other, &[]);
                return Vec::new();
            }
        };
        aliased(columns, alias.as_ref())
    }

    fn table(&mut self, name: &ObjectName) -> Vec<Visible> {
        let (table, tablespace) = (part(name, 0), part(name, 1));
        let cte = self.ctes.iter().rposition(|cte| tablespace.is_empty() && fold(&cte.alias.name.value) == table);
        if let Some(cte) = cte {
            // A CTE sees only those before it.
            let later = self.ctes.split_off(cte);
            let columns = aliased(self.query(&later[0].query, &[]), Some(&later[0].alias));
            self.ctes.extend(later);
            return columns;
        }
        let here = tablespace.is_empty() || tablespace == fold(&self.map.name);
        let Some(index) = self.map.tables.iter().position(|known| here && fold(&known.name) == table) else {
            let columns = here.then(|| self.view(&table)).flatten();
            self.strays |= columns.is_none();
            return columns.unwrap_or_default();
        };
        let (first, columns) = (self.columns, &self.map.tables[index].columns);
        self.mentions.push((index, first));
        self.columns += columns.len();
        let visible = |(number, column): (usize, &keyway_protocol::Column)| Visible {
            qualifier: table.clone(),
            name: fold(&column.name),
            source: Some(number),
            padded: false,
        };
        (first..).zip(columns).map(visible).collect()
    }

    /// Keys pass through a view, but its own filters name none: their values are not among the statement's slots.
    fn view(&mut self, name: &str) -> Option<Vec<Visible>> {
        let (_, sql) = self.map.views.iter().find(|(view, _)| fold(view) == name)?;
        if self.views == MAX_VIEWS || self.queries > MAX_QUERIES || sql.len() > LONGEST_VIEW {
            return None;
        }
        let query = shallow_query(&crate::Statement::scan(sql).ok()?)?;
        let (ctes, facts) = (std::mem::take(&mut self.ctes), self.facts.len());
        self.views += 1;
        self.calls(&query);
        let columns = self.query(&query, &[]);
        (self.ctes, self.views) = (ctes, self.views - 1);
        self.facts.truncate(facts);
        Some(columns.into_iter().map(|column| Visible { qualifier: name.into(), ..column }).collect())
    }

    fn filter(&mut self, filter: &Expr, scope: &[Visible], discards: Range<usize>) {
        let columns = |expr: &Expr| resolve(expr, scope);
        self.facts.push((facts::condition(filter, false, &columns), discards.clone()));
        self.equalities.extend(facts::equalities(filter, &columns).into_iter().map(|pair| (pair, discards.clone())));
        self.subqueries(filter, scope);
    }

    /// Walks the outermost queries within a piece of a statement.
    fn subqueries(&mut self, piece: &impl Visit, scope: &[Visible]) {
        struct Outermost<F>(usize, F);
        impl<F: FnMut(&Query)> Visitor for Outermost<F> {
            type Break = ();

            fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
                if self.0 == 0 {
                    (self.1)(query);
                }
                self.0 += 1;
                ControlFlow::Continue(())
            }

            fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
                self.0 -= 1;
                ControlFlow::Continue(())
            }
        }
        _ = piece.visit(&mut Outermost(0, |query: &Query| _ = self.query(query, scope)));
    }
}

fn opaque(columns: Vec<Visible>) -> Vec<Visible> {
    columns.into_iter().map(|column| Visible { source: None, ..column }).collect()
}

fn aliased(mut columns: Vec<Visible>, alias: Option<&TableAlias>) -> Vec<Visible> {
    let Some(alias) = alias else { return columns };
    columns.iter_mut().for_each(|column| column.qualifier = fold(&alias.name.value));
    columns.iter_mut().zip(&alias.columns).for_each(|(column, renamed)| column.name = fold(&renamed.name.value));
    columns
}

/// A part of a dotted name, counted from its end; empty if there is none.
fn part(name: &ObjectName, from_end: usize) -> String {
    let part = name.0.iter().rev().nth(from_end).and_then(ObjectNamePart::as_ident);
    part.map(|ident| fold(&ident.value)).unwrap_or_default()
}

fn parts(expr: &Expr) -> Option<&[Ident]> {
    match expr {
        Expr::Identifier(name) => Some(std::slice::from_ref(name)),
        Expr::CompoundIdentifier(parts) => Some(parts),
        Expr::Nested(inner) => parts(inner),
        _ => None,
    }
}

fn resolve(expr: &Expr, scope: &[Visible]) -> Option<(usize, bool)> {
    let mut parts = parts(expr)?.iter().rev().map(|part| fold(&part.value));
    let (name, qualifier) = (parts.next()?, parts.next());
    let matches = |column: &&Visible| column.name == name && qualifier.as_ref().is_none_or(|q| *q == column.qualifier);
    scope.iter().find(matches).and_then(|column| Some((column.source?, column.padded)))
}
