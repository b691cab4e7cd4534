//! The work that a table's part is sent: a scan of columns by their names, and the steps above it.
//!
//! It can name nothing but that one table, so a node may take it from beyond a link.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{self, DFSchema, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{
    Aggregate, Expr, FetchType, Filter, LogicalPlan, LogicalPlanBuilder, Projection, Sort, TableScanBuilder,
    Volatility, lit,
};
use keyway_dialect::{error, read_aggregate, read_expression, write_expression};
use keyway_protocol::wire::{Reader, Writer};
use keyway_protocol::{Column, Error, Result, SqlState, fold};

use super::outline::conflict;
use crate::expression::worked_out;

/// The aggregates whose values for parts of the rows give the value for all of them.
pub(crate) const MERGEABLE: [&str; 4] = ["count", "sum", "min", "max"];

const FILTER: u8 = 0;
const PROJECT: u8 = 1;
const GROUP: u8 = 2;
const SORT: u8 = 3;
const LIMIT: u8 = 4;

/// Each step is a level of recursion for whatever walks the plan.
const MAX_STEPS: usize = 2000;

/// A step's columns are known by their places.
fn placed(place: usize) -> Expr {
    Expr::Column(common::Column::new_unqualified(format!("c{place}")))
}

fn named(exprs: Vec<Expr>, from: usize) -> Vec<Expr> {
    exprs.into_iter().zip(from..).map(|(expr, place)| expr.alias(format!("c{place}"))).collect()
}

fn unsendable() -> Error {
    SqlState::INTERNAL.error("a part of the plan cannot pass between nodes")
}

/// The table that steps are written for.
#[derive(Clone, Copy)]
pub(crate) struct Scanned<'a> {
    pub schema: &'a Schema,
    /// So many are its `own`, and those of provenance follow.
    pub columns: &'a [Column],
    pub own: usize,
}

/// With the values of the present execution.
pub(super) fn write_steps(plan: &LogicalPlan, table: Scanned, out: &mut Vec<u8>) -> Result<()> {
    let LogicalPlan::TableScan(scan) = plan else {
        let input = *plan.inputs().first().ok_or_else(unsendable)?;
        write_steps(input, table, out)?;
        return write_step(plan, input.schema(), out);
    };
    let outputs = scan.projection.clone().unwrap_or_else(|| (0..scan.projected_schema.fields().len()).collect());
    let place = |column: &common::Column| table.schema.index_of(&column.name).ok();
    let filtered = scan.filters.iter().flat_map(Expr::column_refs).filter_map(place);
    let mut wanted = Vec::from_iter(outputs.iter().copied().chain(filtered));
    wanted.sort_unstable();
    wanted.dedup();
    out.list(&wanted, |out, place| {
        // 1 and 2 are the columns of provenance.
        out.u8((place + 1).saturating_sub(table.own) as u8);
        out.column(&table.columns[*place]);
    });
    let place = |column: &common::Column| wanted.binary_search(&place(column)?).ok();
    write_all(&scan.filters, &place, out)?;
    out.list(&outputs, |out, output| out.u32(wanted.partition_point(|place| place < output) as u32));
    Ok(())
}

fn write_step(step: &LogicalPlan, input: &DFSchema, out: &mut Vec<u8>) -> Result<()> {
    let place = |column: &common::Column| input.index_of_column(column).ok();
    let mut begin = |kind, exprs: &[Expr]| {
        out.u8(kind);
        write_all(exprs, &place, out)
    };
    match step {
        LogicalPlan::SubqueryAlias(_) => {}
        LogicalPlan::Filter(filter) => begin(FILTER, std::slice::from_ref(&filter.predicate))?,
        LogicalPlan::Projection(projection) => begin(PROJECT, &projection.expr)?,
        LogicalPlan::Aggregate(aggregate) => {
            begin(GROUP, &aggregate.group_expr)?;
            out.u32(aggregate.aggr_expr.len() as u32);
            for call in &aggregate.aggr_expr {
                let Expr::AggregateFunction(call) = call.clone().unalias() else { return Err(unsendable()) };
                out.text(call.func.name());
                write_all(&call.params.args, &place, out)?;
                write_all(call.params.filter.map(|filter| *filter).as_slice(), &place, out)?;
            }
        }
        LogicalPlan::Sort(Sort { expr: keys, fetch, .. }) => {
            begin(SORT, &Vec::from_iter(keys.iter().map(|key| key.expr.clone())))?;
            keys.iter().for_each(|key| out.raw(&[key.asc.into(), key.nulls_first.into()]));
            out.list(fetch.as_slice(), |out, rows| out.u64(*rows as u64));
        }
        LogicalPlan::Limit(limit) if let Ok(FetchType::Literal(Some(rows))) = limit.get_fetch_type() => {
            begin(LIMIT, &[])?;
            out.u64(rows as u64);
        }
        _ => return Err(unsendable()),
    }
    Ok(())
}

fn write_all(exprs: &[Expr], place: &impl Fn(&common::Column) -> Option<usize>, out: &mut Vec<u8>) -> Result<()> {
    let known = |expr: Expr| match &expr {
        Expr::Column(column) => match place(column) {
            Some(place) => Ok(Transformed::yes(placed(place))),
            None => common::internal_err!("{column} has no place"),
        },
        // A bound value, or a part of the key prefix.
        Expr::ScalarFunction(call)
            if call.args.is_empty() && call.func.signature().volatility == Volatility::Stable =>
        {
            Ok(Transformed::yes(lit(worked_out(&expr)?)))
        }
        _ => Ok(Transformed::no(expr)),
    };
    out.u32(exprs.len() as u32);
    for expr in exprs {
        out.bytes(&write_expression(&expr.clone().unalias_nested().data.transform_up(known).map_err(error)?.data)?);
    }
    Ok(())
}

/// The table that steps are read for.
pub(crate) struct Base<'a> {
    pub name: &'a str,
    pub provider: Arc<dyn TableProvider>,
    pub columns: &'a [Column],
    /// A row's node and leaf, over the provider's columns.
    pub provenance: [Expr; 2],
    /// This node, and the one that asks.
    pub nodes: (&'a str, &'a str),
}

pub(crate) fn read_steps(bytes: &[u8], base: Base) -> Result<LogicalPlan> {
    let mut reader = Reader(bytes);
    let mut plan = read_scan(&mut reader, base)?;
    for _ in 0..MAX_STEPS {
        if reader.0.is_empty() {
            return Ok(plan);
        }
        plan = read_step(&mut reader, plan.into())?;
    }
    Err(SqlState::TOO_COMPLEX.error(format!("a node takes at most {MAX_STEPS} steps for a table")))
}

fn read_scan(reader: &mut Reader, base: Base) -> Result<LogicalPlan> {
    let values = reader.list(|reader| {
        let (provenance, wanted) = (reader.u8()?, reader.column()?);
        let name = fold(&wanted.name);
        match base.columns.iter().find(|own| fold(&own.name) == name) {
            _ if provenance > 0 => base.provenance.get(usize::from(provenance) - 1).cloned().ok_or_else(unsendable),
            Some(own) if own.ty == wanted.ty => Ok(Expr::Column(common::Column::new_unqualified(name))),
            Some(own) => Err(conflict(base.name, (&wanted, base.nodes.1), (own, base.nodes.0))),
            None => ScalarValue::try_new_null(&wanted.ty.to_arrow()).map(lit).map_err(error),
        }
    })?;
    let value = |expr: Expr| {
        let Expr::Column(column) = &expr else { return Ok(Transformed::no(expr)) };
        let value = column.name.get(1..).and_then(|place| values.get(place.parse::<usize>().ok()?));
        value.cloned().map(Transformed::yes).ok_or_else(|| common::internal_datafusion_err!("{column} has no value"))
    };
    let filters = read_all(reader)?.into_iter().map(|filter| Ok(filter.transform_up(value).map_err(error)?.data));
    let filters = filters.collect::<Result<_>>()?;
    let outputs = reader.list(|reader| values.get(reader.u32()? as usize).cloned().ok_or_else(unsendable))?;
    let schema = base.provider.schema();
    let places = outputs.iter().filter_map(Expr::try_as_col).filter_map(|column| schema.index_of(&column.name).ok());
    let scan = TableScanBuilder::new("part", provider_as_source(base.provider)).with_projection(Some(places.collect()));
    let scan = LogicalPlan::TableScan(scan.with_filters(filters).build().map_err(error)?);
    match outputs.is_empty() {
        true => Ok(scan),
        false => Projection::try_new(named(outputs, 0), scan.into()).map(LogicalPlan::Projection).map_err(error),
    }
}

fn read_step(reader: &mut Reader, input: Arc<LogicalPlan>) -> Result<LogicalPlan> {
    let (kind, mut exprs) = (reader.u8()?, read_all(reader)?);
    let step = match kind {
        FILTER => Filter::try_new(exprs.pop().ok_or_else(unsendable)?, input).map(LogicalPlan::Filter),
        PROJECT => Projection::try_new(named(exprs, 0), input).map(LogicalPlan::Projection),
        GROUP => {
            let calls = reader.list(|reader| {
                let name = Some(reader.text()?).filter(|name| MERGEABLE.contains(name)).ok_or_else(unsendable)?;
                let (function, args) = (read_aggregate(name).map_err(error)?, read_all(reader)?);
                let filter = read_all(reader)?.pop().map(Box::new);
                Ok(Expr::AggregateFunction(AggregateFunction::new_udf(function, args, false, filter, vec![], None)))
            })?;
            let calls = named(calls, exprs.len());
            Aggregate::try_new(input, named(exprs, 0), calls).map(LogicalPlan::Aggregate)
        }
        SORT => {
            let keys = exprs.into_iter().map(|key| Ok(key.sort(reader.u8()? != 0, reader.u8()? != 0)));
            let expr = keys.collect::<Result<_>>()?;
            Ok(LogicalPlan::Sort(Sort {
                expr,
                input,
                fetch: reader.list(Reader::u64)?.pop().map(|rows| rows as usize),
            }))
        }
        LIMIT => LogicalPlanBuilder::from(input).limit(0, Some(reader.u64()? as usize)).and_then(|it| it.build()),
        _ => return Err(unsendable()),
    };
    step.map_err(error)
}

fn read_all(reader: &mut Reader) -> Result<Vec<Expr>> {
    reader.list(|reader| read_expression(reader.bytes()?))
}
