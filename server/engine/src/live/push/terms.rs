//! Turns expressions into the terms that a source may be sent.

use std::sync::Arc;

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, Like, Operator, cast, lit};
use datafusion::physical_plan::PhysicalExpr;
use keyway_connectors::select::{Arithmetic, Term, is_ordinary};
use keyway_dialect::{Computation, computation};
use keyway_protocol::key::Comparison;
use keyway_protocol::{Column, Type, Value};

use crate::expression::{Kept, compile, constant_value, is_constant, is_given, scale};
use crate::live::fit::Fit;
use crate::planner::unwatched;

/// A value that is fetched from the source, if anything on the node needs it.
pub struct Fetched {
    pub term: Term,
    /// The type that the source has for it.
    pub own: Type,
    /// What it is read into.
    pub column: Column,
    /// The source's name for its type, if it cannot be read.
    pub unreadable: Option<String>,
}

/// The values that pass between a source and the node.
#[derive(Default)]
pub struct Terms {
    /// An expression names one by its place here.
    pub fetched: Vec<Fetched>,
    pub slots: Vec<Arc<dyn PhysicalExpr>>,
    /// Whether a term was held back for the value that it has in this execution.
    pub is_particular: bool,
    /// Whether the source needs a constant in the type of the integer column that it is compared with.
    pub narrows: bool,
    /// Where the fetched values of the latest table begin.
    table: usize,
    computed: Kept,
}

/// A slot's value in this execution, unless it fails or is one that some database would refuse or misread.
pub fn slot_value(slot: &Arc<dyn PhysicalExpr>) -> Option<Value<'static>> {
    let array = constant_value(slot).ok()?.to_array().ok()?;
    Some(Value::from_arrow(&array, 0)?.into_owned()).filter(is_ordinary)
}

/// The places of the fetched values that some expressions name.
pub fn named<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<usize> {
    let mut places =
        Vec::from_iter(exprs.into_iter().flat_map(Expr::column_refs).filter_map(|column| column.name.parse().ok()));
    places.sort_unstable();
    places.dedup();
    places
}

/// A value as another type that holds it exactly. Only numbers, and dates as timestamps, compare the same afterwards.
fn as_type((term, own): (Term, Type), ty: Type) -> Option<(Term, Type)> {
    let widens = scale(own).and(scale(ty)).is_some() || (own, ty) == (Type::Date, Type::Timestamp);
    if own == ty { Some((term, ty)) } else { widens.then(|| (Term::Widen(term.into(), ty), ty)) }
}

impl Terms {
    /// Each table's terms count its own columns, until it is joined.
    pub fn begin_table(&mut self) {
        self.table = self.fetched.len();
    }

    /// The expression that names a fetched value.
    pub fn fetch(&mut self, fetched: Fetched) -> Expr {
        let is_same = |known: &Fetched| known.term == fetched.term && known.column == fetched.column;
        let known = (self.table..self.fetched.len()).find(|place| is_same(&self.fetched[*place]));
        let place = known.unwrap_or_else(|| {
            self.fetched.push(fetched);
            self.fetched.len() - 1
        });
        Expr::Column(datafusion::common::Column::new_unqualified(place.to_string()))
    }

    /// Forgets the slots of an attempt that comes to nothing.
    pub fn attempt<T>(&mut self, translate: impl FnOnce(&mut Terms) -> Option<T>) -> Option<T> {
        let slots = self.slots.len();
        translate(self).or_else(|| {
            self.slots.truncate(slots);
            None
        })
    }

    fn slot(&mut self, expr: &Expr) -> Option<(Term, Type)> {
        let ty = Type::from_arrow(&expr.get_type(&DFSchema::empty()).ok()?)?;
        let slot = compile(expr, &DFSchema::empty()).ok()?;
        if slot_value(&slot).is_none_or(|value| !is_given(expr) && !self.computed.admits(value.text_bytes())) {
            self.is_particular = true;
            return None;
        }
        self.slots.push(slot);
        Some((Term::Slot(self.slots.len() - 1, ty), ty))
    }

    pub fn literal(&mut self, value: ScalarValue) -> Option<Term> {
        Some(self.slot(&lit(value))?.0)
    }

    pub fn value(&mut self, expr: &Expr) -> Option<(Term, Type)> {
        if is_constant(expr) {
            return self.slot(expr);
        } else if let Some((value, ty)) = Fit::of(expr) {
            // The source has the value in its own type, whatever it is read into.
            let fetched = value.try_as_col().and_then(|column| self.fetched.get(column.name.parse::<usize>().ok()?));
            let own = fetched.map(|fetched| (fetched.term.clone(), fetched.own));
            return as_type(own.or_else(|| self.value(value))?, ty);
        }
        match (expr, computation(expr)) {
            (Expr::Alias(alias), _) => self.value(&alias.expr),
            (Expr::Column(column), _) => {
                let fetched = &self.fetched[column.name.parse::<usize>().ok()?];
                as_type((fetched.term.clone(), fetched.own), fetched.column.ty)
            }
            (Expr::Cast(cast), _) => as_type(self.value(&cast.expr)?, Type::from_arrow(cast.field.data_type())?),
            (Expr::Case(Case { expr: None, when_then_expr, else_expr }), _) => {
                let branch = |(when, then): &(Box<Expr>, Box<Expr>)| Some((self.condition(when)?, self.value(then)?));
                let branches = when_then_expr.iter().map(branch).collect::<Option<Vec<_>>>()?;
                let otherwise = match else_expr {
                    Some(otherwise) => Some(self.value(otherwise)?.0.into()),
                    None => None,
                };
                let ty = branches.first()?.1.1;
                Some((Term::Case(branches.into_iter().map(|(when, (then, _))| (when, then)).collect(), otherwise), ty))
            }
            (_, Some((Computation::Widening, [value], ty))) => as_type(self.value(value)?, ty),
            (_, Some((Computation::SortKey | Computation::Copy, [value], _))) => self.value(value),
            (_, Some((operator, [left, right], ty))) => {
                let ((left, first), (right, second)) = (self.value(left)?, self.value(right)?);
                let (first, second) = (scale(first)?, scale(second)?);
                let (operator, exact_scale) = match operator {
                    Computation::Add => (Arithmetic::Add, first.max(second)),
                    Computation::Subtract => (Arithmetic::Subtract, first.max(second)),
                    Computation::Multiply => (Arithmetic::Multiply, first + second),
                    Computation::Widening | Computation::SortKey | Computation::Copy => return None,
                };
                (scale(ty)? == exact_scale).then(|| (Term::Arithmetic(left.into(), operator, right.into(), ty), ty))
            }
            _ => None,
        }
    }

    /// A value that is compared with `other`.
    fn against(&mut self, value: &Expr, other: &Expr) -> Option<Term> {
        let own = || named([other]).first().map(|place| self.fetched[*place].own).filter(|own| own.is_integer());
        match (self.narrows && is_constant(value) && value.get_type(&DFSchema::empty()).ok()?.is_integer())
            .then(own)
            .flatten()
        {
            Some(own) => Some(self.slot(&cast(value.clone(), own.to_arrow()))?.0),
            None => Some(self.value(value)?.0),
        }
    }

    fn boxed(&mut self, expr: &Expr) -> Option<Box<Term>> {
        Some(self.value(expr)?.0.into())
    }

    pub fn condition(&mut self, expr: &Expr) -> Option<Term> {
        let negated_if = |negated: bool, term: Term| if negated { Term::Not(term.into()) } else { term };
        Some(match unwatched(expr) {
            Expr::Alias(alias) => self.condition(&alias.expr)?,
            both @ Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                let terms =
                    split_binary(both, *op).into_iter().map(|term| self.condition(term)).collect::<Option<_>>()?;
                if *op == Operator::And { Term::And(terms) } else { Term::Or(terms) }
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                let comparison =
                    if *op == Operator::NotEq { Comparison::Equal } else { crate::prune::comparison(*op)? };
                negated_if(
                    *op == Operator::NotEq,
                    Term::Compare(self.against(left, right)?.into(), comparison, self.against(right, left)?.into()),
                )
            }
            Expr::InList(list) => {
                let items = list.list.iter().map(|item| self.against(item, &list.expr)).collect::<Option<_>>()?;
                negated_if(list.negated, Term::In(self.boxed(&list.expr)?, items))
            }
            Expr::Like(Like { negated, expr, pattern, escape_char: None, case_insensitive: false }) => {
                negated_if(*negated, Term::Like(self.boxed(expr)?, self.boxed(pattern)?))
            }
            Expr::IsNull(value) => Term::IsNull(self.boxed(value)?),
            Expr::IsNotNull(value) => negated_if(true, Term::IsNull(self.boxed(value)?)),
            Expr::Not(negated) => negated_if(true, self.condition(negated)?),
            truth @ Expr::Column(_) => {
                Term::Compare(self.boxed(truth)?, Comparison::Equal, self.literal(true.into())?.into())
            }
            _ => return None,
        })
    }

    /// A term that holds at least wherever the condition does.
    pub fn hint(&mut self, expr: &Expr) -> Option<Term> {
        match expr {
            Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) => {
                let terms = split_binary(expr, Operator::And).into_iter().filter_map(|term| self.hint(term));
                Some(Vec::from_iter(terms)).filter(|terms| !terms.is_empty()).map(Term::And)
            }
            Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) => self.attempt(|terms| {
                split_binary(expr, Operator::Or)
                    .into_iter()
                    .map(|term| terms.hint(term))
                    .collect::<Option<_>>()
                    .map(Term::Or)
            }),
            _ => self.attempt(|terms| terms.condition(expr)),
        }
    }
}
