//! `UPDATE`, `DELETE` and `TRUNCATE`. Sources are changed in their order, so that no two statements deadlock.

use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, ObjectName};
use futures::future::try_join_all;
use keyway_connectors::change::{Action, Given};
use keyway_connectors::select::Term;
use keyway_dialect::{Assigned, error, watched_filter};
use keyway_protocol::{Error, Result, SqlState, Value};
use keyway_routing::write::{Revision, has_subquery};

use super::guarded::check_truncate;
use super::held::Held;
use super::prepared::owners;
use super::setting::{Assignments, Setting};
use super::{Set, Writer};
use crate::bindings::Restriction;
use crate::expression::{is_constant, scale, worked_out};
use crate::live::{Accepted, Owners, Target};
use crate::policy::Guard;

/// A change, with the values of its slots.
type Sent = (Accepted, Vec<Value<'static>>);

/// A statement's expressions over the table alone.
struct Bound {
    filters: Vec<Expr>,
    /// The conditions that a query must yet check.
    rest: Vec<ast::Expr>,
    /// For each column that is given a value, unless one of them needs a query.
    values: Option<Vec<Assigned>>,
}

fn conjuncts<'a>(condition: &'a ast::Expr, all: &mut Vec<&'a ast::Expr>) {
    match condition {
        ast::Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            [left, right].into_iter().for_each(|side| conjuncts(side, all))
        }
        ast::Expr::Nested(inner) => conjuncts(inner, all),
        other => all.push(other),
    }
}

async fn open_all(owners: &Owners, sources: Vec<usize>) -> Result<Vec<Target>> {
    sources.iter().find_map(|source| owners.obstacle(*source)).map_or(Ok(()), Err)?;
    try_join_all(sources.into_iter().map(|source| Target::open(owners, source))).await
}

impl Writer<'_> {
    pub(super) async fn revise(&self, revision: &Revision, set: &Set) -> Result<u64> {
        let (prepared, assignments) = (self.prepared, self.prepared.assignments(revision)?);
        let (setting, bound) = (Setting::new(prepared, &assignments), self.bind(revision, &assignments, set)?);
        let (sources, filters) =
            prepared.owners.concerned(bound.filters.clone(), &set.restriction, &self.scope.planner)?;
        let targets = open_all(&prepared.owners, sources).await?;
        targets.iter().try_for_each(|target| setting.check(prepared, target))?;
        if targets.len() > 1 {
            Target::check_connections(&targets, true)?;
            Target::check_updated_once(&targets, &[&setting.given[..], &setting.defaults].concat())?;
        }
        let (mut changes, mut needs_query) = (Vec::new(), bound.values.is_none() || !bound.rest.is_empty());
        let mut held = Held::default();
        for target in &targets {
            match self.direct(target, revision, &setting, &bound, &filters, &mut held)? {
                Ok(change) => changes.extend(change),
                Err(why) if target.identity().is_empty() => {
                    let message = format!(
                        "{}, and it has no primary key by which Keyway could change the rows itself",
                        why.message()
                    );
                    return Err(why.state().error(message));
                }
                Err(_) => needs_query = true,
            }
        }
        if needs_query {
            let items = setting.items(prepared, &assignments);
            let setting = (!revision.set.is_empty()).then_some(&setting);
            let query = prepared.write.selection(Vec::new(), &revision.from, all_of(bound.rest))?;
            return Box::pin(self.revise_found(&targets, &filters, query, setting, items, set)).await;
        }
        let mut count = 0;
        for (accepted, slots) in &changes {
            count += self.apply(accepted, Given { rows: &[], slots }).await?;
        }
        Ok(count)
    }

    fn bind(&self, revision: &Revision, assignments: &Assignments, set: &Set) -> Result<Bound> {
        let (names, mut conditions) = (self.scope.names(), Vec::new());
        let mut binder = self.prepared.binder(self.scope, &*names, &set.values, false)?;
        revision.filter.iter().for_each(|filter| conjuncts(filter, &mut conditions));
        let (mut filters, mut rest, is_joined) = (Vec::new(), Vec::new(), !revision.from.is_empty());
        let guard = self.prepared.guard();
        filters.extend(guard.iter().flat_map(|guard| guard.filters.clone()));
        let hides_rows = !filters.is_empty();
        let may_meet_hidden = |filter: &Expr| {
            let is_harmless = |guard: &Guard| guard.is_harmless(filter, &self.prepared.owners.table.shape);
            !hides_rows || guard.is_some_and(is_harmless)
        };
        for condition in conditions {
            // Beside other tables, the query finds whether a name is theirs, is ambiguous or is unknown.
            match (!has_subquery(condition)).then(|| binder.condition(condition)) {
                Some(Ok(filter)) if !may_meet_hidden(&filter) => rest.push(condition.clone()),
                Some(Ok(filter)) if !is_joined => filters.push(filter),
                Some(Ok(filter)) if !filter.is_volatile() => {
                    filters.push(filter);
                    rest.push(condition.clone());
                }
                Some(Err(error)) if !is_joined => return Err(error),
                _ => rest.push(condition.clone()),
            }
        }
        let given = Vec::from_iter(
            assignments.iter().filter_map(|(place, value)| Some((&self.prepared.columns()[*place], (*value)?))),
        );
        let is_plain = !is_joined && !given.iter().any(|(_, value)| has_subquery(value));
        let watch = &self.prepared.watch;
        let columns = DFSchema::try_from(self.prepared.owners.table.shape.schema.clone()).map_err(error)?;
        let own = filters.split_off(guard.map_or(0, |guard| guard.filters.len()));
        for filter in own {
            filters.push(watched_filter(filter, &columns, watch).map_err(error)?);
        }
        let values =
            is_plain.then(|| given.iter().map(|(column, value)| binder.value(value, column)?.watched(watch)).collect());
        Ok(Bound { filters, rest, values: values.transpose()? })
    }

    /// The change that a source makes by itself, if it has rows to change. The inner error says why it cannot.
    fn direct(
        &self,
        target: &Target,
        revision: &Revision,
        setting: &Setting,
        bound: &Bound,
        filters: &[Expr],
        held: &mut Held,
    ) -> Result<Result<Option<Sent>>> {
        let declined = |why: &str| -> Error { target.source().blame(SqlState::NOT_SUPPORTED.error(why)) };
        let Some(values) = bound.values.as_ref().filter(|_| bound.rest.is_empty()) else {
            return Ok(Err(declined("it cannot be sent a subquery or a join")));
        };
        if setting.sets_key && target.has_declared_keys() {
            return Ok(Err(declined("it cannot check that rows stay within its keys")));
        }
        let (mut constants, mut computed, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (&column, Assigned { expr, uncast: (uncast, ty) }) in setting.given.iter().zip(values) {
            let Some(place) = target.place(column)? else {
                return Ok(Err(declined("it cannot check that rows keep their constants")));
            };
            let is_exact =
                scale(*ty).zip(scale(self.prepared.columns()[column].ty)).is_some_and(|(own, kept)| own <= kept);
            if is_constant(expr) {
                let array = worked_out(expr).and_then(|value| value.to_array()).map_err(error)?;
                let value = Value::from_arrow(&array, 0).map_or(Value::Null, Value::into_owned);
                held.add(self.prepared, [Some(&value)])?;
                constants.extend(
                    target.stored(column, self.prepared.checked(column, value)?)?.map(|value| (place, column, value)),
                );
            } else if is_exact && target.checks_alike(column) {
                computed.push(uncast);
                places.push(place);
            } else {
                return Ok(Err(declined("it would compute a new value differently")));
            }
        }
        let Some(mut direct) = target.direct(filters, &computed) else {
            return Ok(Err(declined("it would read the condition or a new value differently")));
        };
        let Some(filters) = direct.filters else { return Ok(Ok(None)) };
        // Computed values come first, since some databases let them see the others.
        let mut set = Vec::from_iter(places.into_iter().zip(direct.values.into_iter().map(Some)));
        for (place, column, value) in constants {
            set.push((place, Some(Term::Slot(direct.slots.len(), self.prepared.columns()[column].ty))));
            direct.slots.push(value);
        }
        set.extend(target.places(setting.defaults.iter().copied())?.into_iter().map(|place| (place, None)));
        let action = match (revision.set.is_empty(), set.is_empty()) {
            (true, _) => Action::Delete(filters),
            (false, true) => return Ok(Err(declined("it keeps none of the columns that are set"))),
            (false, false) => Action::Update { set, filters },
        };
        Ok(self.accept(target, action).map(|accepted| Some((accepted, direct.slots))))
    }

    pub(super) async fn truncate(&self, others: &[ObjectName], set: &Set) -> Result<()> {
        if set.restriction != Restriction::None {
            return Err(SqlState::SYNTAX.error("TRUNCATE takes no prefix; use DELETE"));
        }
        let others = others.iter().map(|name| owners(self.scope, name)).collect::<Result<Vec<_>>>()?;
        let mut targets = Vec::new();
        for owners in [&self.prepared.owners].into_iter().chain(&others) {
            check_truncate(owners)?;
            let (sources, _) = owners.concerned(Vec::new(), &set.restriction, &self.scope.planner)?;
            targets.extend(open_all(owners, sources).await?);
        }
        Target::check_connections(&targets, true)?;
        // A table that is truncated may be locked against everything until the commit, even against describing it.
        let action = if self.alone.is_some() { Action::Truncate } else { Action::Delete(Vec::new()) };
        let changes = targets.iter().map(|target| target.accept(action.clone(), None)).collect::<Result<Vec<_>>>()?;
        for accepted in &changes {
            accepted.apply(&self.turn, Given::default()).await?;
        }
        Ok(())
    }
}

/// As a shallow tree.
fn all_of(mut conditions: Vec<ast::Expr>) -> Option<ast::Expr> {
    if conditions.len() < 2 {
        return conditions.pop();
    }
    let right = all_of(conditions.split_off(conditions.len() / 2))?.into();
    Some(ast::Expr::BinaryOp { left: all_of(conditions)?.into(), op: BinaryOperator::And, right })
}
