//! Has a source compute its share of an aggregation.

use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{self as logical, Expr, ExprSchemable, cast, lit};
use keyway_catalog::definition::{Holds, Literal};
use keyway_connectors::manifest::Operation;
use keyway_connectors::select::{Aggregate, Term};
use keyway_dialect::scalar;
use keyway_protocol::key::Comparison;
use keyway_protocol::{Column, Type};

use super::terms::{Fetched, Terms, named};
use super::{Check, Divided, Divider, Guard, over};
use crate::expression::{is_constant, scale};
use crate::live::source::declared;

impl Divider<'_> {
    /// The source groups by the values that the groups are computed from. That may give a group in several rows,
    /// which the node merges with those of the other sources.
    pub(super) fn group(&mut self, divided: &mut Divided, aggregate: &logical::Aggregate) -> Option<()> {
        self.does(Operation::Group).then_some(())?;
        let over = |expr: &Expr| over(expr, aggregate.input.schema(), &divided.outputs);
        let mut outputs = aggregate.group_expr.iter().map(over).collect::<Option<Vec<_>>>()?;
        let calls = aggregate.aggr_expr.iter().map(over).collect::<Option<Vec<_>>>()?;
        let rows = self.terms.aggregate(Aggregate::Count, None, "count", Type::BigInt);
        for guard in &mut divided.guards {
            let inside = |terms: &mut Terms| {
                let inside = Term::Case(vec![(terms.inside(guard)?, terms.literal(1.into())?)], None);
                let count = Term::Aggregate(Aggregate::Count, Some(inside.clone().into()));
                let trial = keyway_connectors::select::Select {
                    outputs: vec![(count, Column::new("", Type::BigInt))],
                    group: Some(Vec::new()),
                    ..divided.select.clone()
                };
                self.scans[0].fragment.prepare(&trial).map(|_| inside)
            };
            // Where the source cannot tell its declared keys, the key's values join the groups.
            if let Some(inside) = self.terms.attempt(inside) {
                guard.check = Check::Group(
                    self.terms.aggregate(Aggregate::Count, Some(inside), "count", Type::BigInt).eq(rows.clone()),
                );
            }
        }
        let keys = divided.guards.iter().filter(|guard| matches!(guard.check, Check::Key { .. }));
        let grouped = named(outputs.iter().chain(keys.flat_map(|guard| guard.check.exprs())));
        if grouped.is_empty() && !outputs.is_empty() {
            // Without rows there is no group, though there is a total.
            divided.filters.push(rows.gt(lit(0i64)));
        }
        divided.select.group = Some(grouped.iter().map(|place| self.terms.fetched[*place].term.clone()).collect());
        for (call, original) in calls.iter().zip(&aggregate.aggr_expr) {
            let returns = original.get_type(aggregate.input.schema()).ok()?;
            let value = self.terms.call(call, Type::from_arrow(&returns)?)?;
            outputs.push(if Type::from_arrow(&returns)?.to_arrow() == returns { value } else { cast(value, returns) });
        }
        divided.outputs = outputs;
        Some(())
    }
}

impl Terms {
    fn aggregate(&mut self, function: Aggregate, value: Option<Term>, name: &str, ty: Type) -> Expr {
        let term = Term::Aggregate(function, value.map(Box::new));
        self.fetch(Fetched { term, own: ty, column: Column::new(name, ty), unreadable: None })
    }

    fn call(&mut self, call: &Expr, ty: Type) -> Option<Expr> {
        let Expr::AggregateFunction(AggregateFunction { func, params }) = call else { return None };
        let function = match func.name() {
            "count" => Aggregate::Count,
            "sum" => Aggregate::Sum,
            "min" => Aggregate::Min,
            "max" => Aggregate::Max,
            _ => return None,
        };
        let [argument] = &params.args[..] else { return None };
        let counts_rows = function == Aggregate::Count && argument.as_literal().is_some_and(|value| !value.is_null());
        // A sum could hide fractions that a column is declared without, and that reading it would refuse.
        let may_not_fit = |place: &usize| scale(self.fetched[*place].own) > scale(self.fetched[*place].column.ty);
        if function == Aggregate::Sum && named([argument]).iter().any(may_not_fit) {
            return None;
        }
        let value = match &params.filter {
            None if counts_rows => None,
            None if is_constant(argument) => return None,
            None => Some(self.value(argument)?.0),
            Some(filter) => Some(Term::Case(vec![(self.condition(filter)?, self.value(argument)?.0)], None)),
        };
        let argument = named([argument]).first().map_or("", |place| &self.fetched[*place].column.name);
        Some(self.aggregate(function, value, &format!("{}({argument})", func.name()), ty))
    }

    /// Whether a row has a key that its source declares.
    fn inside(&mut self, guard: &Guard) -> Option<Term> {
        let Check::Key { parts, may_be_absent } = &guard.check else { return None };
        let (source, first) = (&guard.scan.source.definition, Box::new(self.value(&parts[0])?.0));
        let mut value = |written: &Vec<Literal>| match &declared(written, &guard.scan.table.shape).ok()?[..] {
            [value] => self.literal(scalar(value)),
            _ => None,
        };
        let inside = match &**source.holds.as_ref()? {
            Holds::Keys(keys) => Term::In(first.clone(), keys.iter().map(value).collect::<Option<_>>()?),
            Holds::Range { from, to } => {
                let bounds = [(from, Comparison::GreaterOrEqual), (to, Comparison::Less)].into_iter();
                let bound = |(bound, comparison)| Some(Term::Compare(first.clone(), comparison, value(bound)?.into()));
                Term::And(bounds.filter(|(bound, _)| !bound.is_empty()).map(bound).collect::<Option<_>>()?)
            }
            Holds::Shard { modulus, remainder } => {
                let remainder = self.literal(i64::from(*remainder).into())?;
                Term::Compare(Term::Shard(first.clone(), *modulus).into(), Comparison::Equal, remainder.into())
            }
        };
        Some(if source.null_key || *may_be_absent { Term::Or(vec![inside, Term::IsNull(first)]) } else { inside })
    }
}
