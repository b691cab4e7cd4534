//! `FROM`: tables, views, subqueries and joins.

use std::rc::Rc;

use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, Operator, TableScanBuilder};
use keyway_protocol::fold;
use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator, Spanned, TableFactor};

use super::scope::{Field, Range, Rows, Scope, find, parts, relabel, unknown_column};
use super::size::MAX_JOINED;
use super::{Binder, Clause, RELATION_COST, Surroundings, refuse};
use crate::error::{Failure, Result, fail, failure, nearest};
use crate::steps::{self, balanced};
use crate::typing::Target;
use crate::{Relation, subquery};

pub struct Source {
    pub plan: LogicalPlan,
    pub scope: Scope,
    pub order: Vec<Sort>,
}

impl Binder<'_> {
    pub(super) fn from(&mut self, items: &[ast::TableWithJoins]) -> Result<Source> {
        let Some((first, rest)) = items.split_first() else {
            return Ok(Source { plan: steps::one_row()?, scope: Scope::default(), order: vec![] });
        };
        let mut source = self.joins(first, &Scope::default())?;
        for item in rest {
            let right = self.joins(item, &source.scope)?;
            source = self
                .join(source, right, JoinType::Inner, &JoinConstraint::None)
                .map_err(|failure| failure.at(item.span()))?;
        }
        Ok(source)
    }

    /// `earlier` is what a lateral item may refer to.
    fn joins(&mut self, item: &ast::TableWithJoins, earlier: &Scope) -> Result<Source> {
        let mut source = self.factor(&item.relation, earlier)?;
        for join in &item.joins {
            let blame = |failure: Failure| failure.at(join.relation.span());
            let (kind, constraint) = join_kind(join).map_err(blame)?;
            let right = self.factor(&join.relation, &earlier.beside(&source.scope).map_err(blame)?)?;
            source = self.join(source, right, kind, constraint).map_err(blame)?;
        }
        Ok(source)
    }

    fn join(&mut self, left: Source, right: Source, kind: JoinType, constraint: &JoinConstraint) -> Result<Source> {
        let mut scope = left.scope.beside(&right.scope)?;
        if scope.ranges.len() > MAX_JOINED {
            fail!(TOO_COMPLEX, "a query may join {MAX_JOINED} tables at most");
        }
        let on = match constraint {
            JoinConstraint::None => None,
            JoinConstraint::On(on) => {
                Some(self.in_scope(Rc::new(scope.clone()), |binder| binder.condition(on, Clause::plain("ON")))?)
            }
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| match <[_; 1]>::try_from(parts(name)?) {
                    Ok([name]) => Ok(name),
                    Err(_) => fail!(SYNTAX, "USING takes bare column names"),
                });
                self.merge(&names.collect::<Result<Vec<_>>>()?, [&left.scope, &right.scope], kind, &mut scope)?
            }
            JoinConstraint::Natural => {
                let shared = left.scope.fields.iter().filter(|a| right.scope.fields.iter().any(|b| a.name == b.name));
                let names: Vec<_> = shared.map(|field| Ident::new(&field.label)).collect();
                self.merge(&names, [&left.scope, &right.scope], kind, &mut scope)?
            }
        };
        Ok(Source { plan: subquery::join(left.plan, right.plan, kind, on, &self.namer)?, scope, order: vec![] })
    }

    /// Puts one column for each name of `USING` at the front of the scope, and gives the join's condition.
    fn merge(&self, names: &[Ident], sides: [&Scope; 2], kind: JoinType, scope: &mut Scope) -> Result<Option<Expr>> {
        let (mut merged, mut conditions) = (Vec::<Rc<Field>>::new(), Vec::new());
        for name in names {
            let [left, right] =
                sides.map(|side| find(&side.fields, name)?.ok_or_else(|| unknown_column(name, &side.fields)));
            let (left, right) = (left?, right?);
            if merged.iter().any(|field| field.name == left.name) {
                fail!(DUPLICATE_COLUMN, "USING names \"{}\" twice", name.value);
            }
            let mut values = [self.typing.copy(&left.value)?, self.typing.copy(&right.value)?];
            let ty = self.typing.common_type(&mut values, "USING")?;
            conditions.push(self.typing.compare(left.value.clone(), Operator::Eq, right.value.clone())?);
            let value = match (kind, values) {
                (JoinType::Full, values) => self.typing.function("coalesce", values.into())?,
                (JoinType::Right, [_, value]) | (_, [value, _]) => self.typing.cast(value, Target::Plain(ty))?,
            };
            merged.push(Rc::new(Field { value, weight: left.weight + right.weight, ..Field::clone(left) }));
            scope.fields.retain(|field| !Rc::ptr_eq(field, left) && !Rc::ptr_eq(field, right));
        }
        scope.fields.splice(..0, merged);
        Ok((!conditions.is_empty()).then(|| balanced(conditions, Operator::And)))
    }

    fn factor(&mut self, factor: &TableFactor, earlier: &Scope) -> Result<Source> {
        self.typing.spend(RELATION_COST)?;
        self.nested(|binder| binder.unblamed_factor(factor, earlier)).map_err(|failure| failure.at(factor.span()))
    }

    fn unblamed_factor(&mut self, factor: &TableFactor, earlier: &Scope) -> Result<Source> {
        let (mut tablespace, mut own_name) = (None, None);
        let (rows, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_hints,
            } => {
                let foreign =
                    version.is_some() || json_path.is_some() || !with_hints.is_empty() || !partitions.is_empty();
                refuse(&[
                    (sample.is_some(), "TABLESAMPLE"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (foreign || !index_hints.is_empty(), "a hint after a table's name"),
                ])?;
                let name = parts(name)?;
                own_name = name.last().map(|name| name.value.clone());
                match args {
                    Some(args) => (self.table_function(&name, &args.args, alias.as_ref(), earlier)?, alias),
                    None => (self.named(&name, &mut tablespace)?, alias),
                }
            }
            TableFactor::Function { name, args, with_ordinality: false, alias, lateral: _ } => {
                let name = parts(name)?;
                own_name = name.last().map(|name| name.value.clone());
                (self.table_function(&name, args, alias.as_ref(), earlier)?, alias)
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let visible = if *lateral { earlier.clone() } else { Scope::default() };
                (self.in_scope(Rc::new(visible), |binder| binder.query(subquery))?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let mut source = self.joins(table_with_joins, earlier)?;
                if let Some(alias) = alias {
                    let mut fields: Vec<_> = source.scope.fields.iter().map(|field| Field::clone(field)).collect();
                    relabel(&mut fields, alias)?;
                    let hidden = std::mem::replace(&mut source.scope, Scope::of(None, Some(&alias.name.value), fields));
                    source
                        .scope
                        .ranges
                        .extend(hidden.ranges.iter().map(|range| Rc::new(Range { name: None, ..Range::clone(range) })));
                }
                return Ok(source);
            }
            _ => fail!(NOT_SUPPORTED, "this kind of FROM item is not supported"),
        };
        let Rows { plan, mut fields, order } = rows.settled(&self.namer)?;
        if let Some(alias) = alias {
            relabel(&mut fields, alias)?;
            (tablespace, own_name) = (None, Some(alias.name.value.clone()));
        }
        Ok(Source { plan, scope: Scope::of(tablespace.as_deref(), own_name.as_deref(), fields), order })
    }

    /// A CTE, a table or a view. Sets the tablespace that the last two are in.
    pub(super) fn named(&mut self, name: &[Ident], found_in: &mut Option<String>) -> Result<Rows> {
        let (tablespace, name) = match name {
            [tablespace, name] => (tablespace.value.clone(), &name.value),
            [name] => {
                if let Some(rows) = self.cte(&name.value)? {
                    return Ok(rows);
                }
                match self.around.views.last().map(|view| view.0.as_str()).or(self.names.default_tablespace()) {
                    Some(tablespace) => (tablespace.to_owned(), &name.value),
                    None => fail!(
                        UNKNOWN_TABLESPACE,
                        "no tablespace is chosen; name the table as tablespace.{}",
                        name.value
                    ),
                }
            }
            _ => fail!(NOT_SUPPORTED, "a table is named as table or tablespace.table"),
        };
        let is_target = self.target.is_some();
        let rows = match self.target.take().map_or_else(|| self.names.relation(&tablespace, name), |it| Ok(Some(it)))? {
            None => {
                let hint = nearest(name, self.names.relation_names(&tablespace));
                fail!(UNKNOWN_TABLE, "there is no table \"{name}\" in the tablespace \"{tablespace}\"{hint}");
            }
            Some(Relation::View { tablespace, name, sql }) => self.view(tablespace, name, &sql)?,
            Some(Relation::Table { name, columns, provider, .. }) => {
                let name = fold(&name);
                let qualifier = TableReference::bare(if self.qualifiers.insert(name.clone()) {
                    name
                } else {
                    self.namer.fresh(&name)
                });
                self.typing.spend(columns.len())?;
                let mut fields =
                    Vec::from_iter(columns.iter().map(|column| Field::of_table(Some(qualifier.clone()), column)));
                fields.last_mut().into_iter().for_each(|last| last.is_hidden = is_target);
                Rows::new(
                    LogicalPlan::TableScan(TableScanBuilder::new(qualifier, provider_as_source(provider)).build()?),
                    fields,
                )
            }
        };
        *found_in = Some(tablespace);
        Ok(rows)
    }

    fn view(&mut self, tablespace: String, name: String, sql: &str) -> Result<Rows> {
        const MAX_NESTED: usize = 64;
        let mut views = self.around.views.clone();
        if views.contains(&(tablespace.clone(), name.clone())) {
            fail!(TOO_COMPLEX, "the view \"{name}\" is defined in terms of itself");
        } else if views.len() == MAX_NESTED {
            fail!(TOO_COMPLEX, "views are nested more than {MAX_NESTED} deep");
        }
        views.push((tablespace, name.clone()));
        self.typing.spend(sql.len() / 8)?;
        let around = std::mem::replace(&mut self.around, Surroundings { views, ..Surroundings::default() });
        let rows = keyway_routing::parse_query(sql).map_err(Failure).and_then(|query| self.query(&query));
        self.around = around;
        // A position in the view's text would mislead: the caller puts the view's own in its place.
        rows.map_err(|failure| match self.around.views.is_empty() {
            true => Failure(failure.0.at(0, 0).context(format_args!("in the view \"{name}\""))),
            false => failure,
        })
    }
}

fn join_kind(join: &ast::Join) -> Result<(JoinType, &JoinConstraint)> {
    let (kind, constraint) = match &join.join_operator {
        JoinOperator::CrossJoin(none @ JoinConstraint::None) => return Ok((JoinType::Inner, none)),
        JoinOperator::Join(constraint) | JoinOperator::Inner(constraint) => (JoinType::Inner, constraint),
        JoinOperator::Left(constraint) | JoinOperator::LeftOuter(constraint) => (JoinType::Left, constraint),
        JoinOperator::Right(constraint) | JoinOperator::RightOuter(constraint) => (JoinType::Right, constraint),
        JoinOperator::FullOuter(constraint) => (JoinType::Full, constraint),
        _ => fail!(NOT_SUPPORTED, "this kind of join is not supported"),
    };
    match constraint {
        JoinConstraint::None => Err(failure!(SYNTAX, "JOIN needs ON or USING")),
        _ => Ok((kind, constraint)),
    }
}
