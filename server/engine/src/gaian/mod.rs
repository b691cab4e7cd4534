//! GaianDB's views of a table, and its two table functions.

mod arguments;
mod route;

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::catalog::TableProvider;
use datafusion::datasource::ViewTable;
use datafusion::datasource::empty::EmptyTable;
use datafusion::functions_aggregate::count::count;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use futures::{FutureExt, TryStreamExt, future};
use keyway_catalog::Level;
use keyway_catalog::definition::nearest;
use keyway_dialect::{Call, Relation, Supplied, error};
use keyway_protocol::{Result, SqlState, fold};

use self::arguments::Arguments;
use self::route::{Counted, Explained};
use crate::bindings::{Bindings, Restriction};
use crate::epoch::Tablespace;
use crate::everywhere::{Everywhere, Target};
use crate::live::{LiveProvider, LiveTable, by_leaf, provenance};
use crate::planning;
use crate::scan::Provider;
use crate::scope::{Scope, Union};
use crate::supply::scan;

/// The leaf of a deployed table's rows.
pub(crate) const DEPLOYED: &str = "deployed";

/// `T_0`, `T_P`, `T_X` or `T_XF`, if `T` is a table.
pub(crate) fn suffixed(
    scope: &Scope,
    found: &Tablespace,
    name: &str,
    bindings: Arc<Bindings>,
) -> Result<Option<Relation>> {
    let (Some((base, suffix)), mut arguments) = (name.rsplit_once('_'), Arguments::default()) else { return Ok(None) };
    match &*fold(suffix) {
        "0" => arguments.reach.max_depth = Some(0),
        "p" => arguments.reach.with_provenance = true,
        "x" => arguments.explain = Some(Explained::Rows),
        "xf" => arguments.explain = Some(Explained::Dot),
        _ => return Ok(None),
    }
    // The refusal is then of the whole name, as it is where there is no `T`.
    if !scope.user.may(Level::Read, found.manifest(), Some(base)) {
        return Ok(None);
    }
    let (tablespace, name) = (found.name().into(), name.into());
    let supplied = table(scope, found, base, arguments, bindings)?;
    Ok(supplied.map(|Supplied { columns, provider }| Relation::Table { tablespace, name, columns, provider }))
}

/// A call of `GaianTable` or `GaianQuery`.
pub(crate) fn function(scope: &Scope, call: Call, bindings: Arc<Bindings>) -> Result<Supplied> {
    if call.in_view {
        return Err(call.refused_in_view());
    } else if call.name == "gaianquery" {
        return query(scope, Arguments::read(&call, "GaianQuery")?, bindings);
    }
    let arguments = Arguments::read(&call, "GaianTable")?;
    if arguments.reach.source_list.is_some() || arguments.reach.nodes.is_some() {
        let message = "SOURCELIST and nodes are options of GaianQuery; for a table, filter on GDB_NODE";
        return Err(SqlState::INVALID_PARAMETER.error(message));
    }
    let given = arguments.reach.sql.trim().to_owned();
    let (tablespace, name) = match (given.split_once('.'), &scope.tablespace) {
        (Some((tablespace, name)), own) if own.is_none() || scope.epoch.knows(tablespace) => (tablespace, name),
        (_, Some(own)) => (own.as_str(), given.as_str()),
        _ => return Err(SqlState::UNKNOWN_TABLESPACE.error("the URL names no tablespace; write 'tablespace.table'")),
    };
    let found = scope.epoch.tablespace(&scope.user, tablespace)?;
    let (manifest, user) = (found.manifest(), &scope.user);
    user.check(Level::Read, manifest, Some(name))?;
    table(scope, found, name, arguments, bindings)?.ok_or_else(|| {
        let names = manifest.outlines().map(|table| table.name);
        let hint = nearest(name, names.filter(|name| user.may(Level::Read, manifest, Some(name))));
        let hint = hint.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
        SqlState::UNKNOWN_TABLE.error(format!("there is no table {name:?} in the tablespace {:?}{hint}", found.name()))
    })
}

fn query(scope: &Scope, Arguments { reach, explain }: Arguments, bindings: Arc<Bindings>) -> Result<Supplied> {
    if bindings.with(|_, restriction| *restriction != Restriction::None) {
        return Err(SqlState::NOT_SUPPORTED.error("a prefix does not reach into GaianQuery; put it in the sub-query"));
    }
    let described = reach.describe(scope)?;
    let Some(explain) = explain else { return Ok(described.supplied(bindings)) };
    if described.has_effects {
        return Err(SqlState::NOT_SUPPORTED.error("explain runs its sub-query, and takes none that may change data"));
    }
    Ok(explain.table(scope.epoch.site.node.clone(), &described.columns(), false, move || {
        let counted = |target: &Target| {
            let add = |sum, batch: RecordBatch| future::ok(sum + batch.num_rows() as i64);
            let ways = if target.is_here { Vec::new() } else { target.asker.ways() };
            (ways, described.rows_of(target, &bindings).try_fold(0, add).boxed())
        };
        Ok(described.targets.iter().map(counted).collect())
    }))
}

fn table(
    scope: &Scope,
    found: &Tablespace,
    name: &str,
    Arguments { reach, explain }: Arguments,
    bindings: Arc<Bindings>,
) -> Result<Option<Supplied>> {
    found.check(name)?;
    let union = Union { max_depth: reach.max_depth, by_leaf: !reach.ranking.is_plain() };
    // What is counted for an explain: each other node's part, and then the rest.
    let mut pieces = Vec::new();
    let rest = if let Some(table) = found.table(name) {
        deployed(scope, scope.stored_table(found, table, bindings.clone())?, &reach)?
    } else if let Some(mut table) = union.table(scope, found, name)? {
        if explain.is_some() {
            for part in std::mem::take(&mut Arc::make_mut(&mut table).elsewhere) {
                let only = LiveTable { here: Vec::new(), elsewhere: vec![part.clone()], ..LiveTable::clone(&table) };
                pieces.push((Some(part), live(scope, only.into(), &reach, &bindings)?.provider));
            }
        }
        live(scope, table, &reach, &bindings)?
    } else {
        return Ok(None);
    };
    let Some(explain) = explain else { return Ok(Some(rest)) };
    pieces.push((None, rest.provider));
    let scope = scope.clone();
    Ok(Some(explain.table(scope.epoch.site.node.clone(), &rest.columns, true, move || {
        let counted = pieces.iter().map(|(part, rows)| {
            let ways = part.as_ref().map(|part| part.reader.asker.ways()).unwrap_or_default();
            counted(&scope, ways, rows.clone(), &bindings)
        });
        counted.collect()
    })))
}

fn counted(
    scope: &Scope,
    ways: Vec<Vec<String>>,
    rows: Arc<dyn TableProvider>,
    bindings: &Arc<Bindings>,
) -> Result<Counted> {
    let plan = LogicalPlanBuilder::from(scan(rows)?).aggregate(None::<Expr>, [count(lit(1i64))]);
    let plan = plan.and_then(|plan| scope.planner.optimize(plan.build()?)).map_err(error)?;
    let add = |sum, batch: RecordBatch| {
        future::ok(batch.column(0).as_primitive::<Int64Type>().iter().flatten().fold(sum, i64::saturating_add))
    };
    Ok((ways, planning::run(scope, plan, bindings)?.try_fold(0, add).boxed()))
}

fn live(scope: &Scope, table: Arc<LiveTable>, reach: &Everywhere, bindings: &Arc<Bindings>) -> Result<Supplied> {
    let columns = table.columns(reach.with_provenance).to_vec();
    let mut provider: Arc<dyn TableProvider> = Arc::new(LiveProvider::new(table, reach.with_provenance));
    if !reach.ranking.is_plain() {
        provider = by_leaf(reach.ranking.plan(provider, &columns)?, &scope.execution(bindings)).map_err(error)?;
    }
    Ok(Supplied { columns, provider })
}

/// Any node can read all of a deployed table, so it is one source of the node that does.
fn deployed(scope: &Scope, table: Provider, reach: &Everywhere) -> Result<Supplied> {
    let mut columns = table.columns();
    let mut provider: Arc<dyn TableProvider> = Arc::new(table);
    let view = |plan: datafusion::common::Result<LogicalPlanBuilder>| {
        let plan: LogicalPlan = plan.and_then(LogicalPlanBuilder::build).map_err(error)?;
        Result::<Arc<dyn TableProvider>>::Ok(Arc::new(ViewTable::new(plan, None)))
    };
    if reach.max_depth == Some(0) && !scope.nesting.leads {
        provider = Arc::new(EmptyTable::new(provider.schema()));
    }
    if reach.with_provenance {
        let (all, [node, leaf]) = (scan(provider)?, provenance(&columns));
        let added = [lit(&scope.epoch.site.node).alias(fold(&node.name)), lit(DEPLOYED).alias(fold(&leaf.name))];
        let outputs = Vec::from_iter(all.schema().iter().map(Expr::from).chain(added));
        provider = view(LogicalPlanBuilder::from(all).project(outputs))?;
        columns.extend([node, leaf]);
    }
    if !reach.ranking.is_plain() {
        provider = view(Ok(reach.ranking.plan(provider, &columns)?.into()))?;
    }
    Ok(Supplied { columns, provider })
}
