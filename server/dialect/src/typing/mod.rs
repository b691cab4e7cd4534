//! PostgreSQL's rules for types: which operator or function is meant, what it returns, and what is cast for it.
//!
//! The expressions that come out need none of DataFusion's own coercion. A result's type never depends on the
//! value of a placeholder: where it would, planning fails until the value is known.

mod aggregate;
mod call;
mod cast;
mod compare;
mod operator;
mod window;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::{Expr, lit};
use keyway_protocol::{Type, Value};

pub use aggregate::{AGGREGATES, Aggregation, ORDERED_SET_AGGREGATES};
pub use call::SPECIAL_FUNCTIONS;
pub use cast::{Target, common};
pub use compare::{groupable, sortable};
pub use window::{WINDOW_FUNCTIONS, Window};

use crate::error::{Result, fail};
use crate::functions::{Kernel, Routine, Watch, Zone, fingerprint, value_of};
use crate::value::{literal_bytes, scalar};

/// The most that a statement may cost to plan, in terms: see [`Typing::spend`].
const MAX_TERMS: usize = 2_000_000;

/// Planning copies a literal wherever it is used, so that so many of its bytes count as a term.
const TERM_BYTES: usize = 128;

/// An expression with its type.
#[derive(Clone, Debug)]
pub struct Typed {
    pub expr: Expr,
    pub ty: Type,
    /// A quoted literal, a NULL or a text parameter, which is text unless its place calls for another type.
    pub untyped: bool,
    pub width: Option<u32>,
}

impl Typed {
    pub fn new(expr: Expr, ty: Type) -> Self {
        Typed { expr, ty, untyped: false, width: None }
    }

    pub fn boolean(expr: Expr) -> Self {
        Typed::new(expr, Type::Boolean)
    }

    pub fn literal(value: &Value) -> Self {
        match value.ty() {
            None => Typed { untyped: true, ..Typed::new(lit(ScalarValue::Utf8(None)), Type::Text) },
            Some(ty) => Typed { untyped: ty == Type::Text, ..Typed::new(lit(scalar(value)), ty) },
        }
    }

    pub fn null(ty: Type) -> Result<Self> {
        Ok(Typed::new(lit(ScalarValue::try_from(ty.to_arrow())?), ty))
    }

    /// Placeholder `$number`. One without a type is read as text until a type is inferred for it.
    pub fn placeholder(number: usize, ty: Option<Type>) -> Self {
        let ty = ty.unwrap_or(Type::Text);
        let field = Arc::new(Field::new("", ty.to_arrow(), true));
        let expr = Expr::Placeholder(Placeholder::new_with_field(format!("${number}"), Some(field)));
        Typed { untyped: ty == Type::Text, ..Typed::new(expr, ty) }
    }

    /// Whether the expression is the same for every row.
    pub fn is_constant(&self) -> bool {
        let varies = |expr: &Expr| {
            use Expr::*;
            let reads_rows =
                matches!(expr, Column(_) | OuterReferenceColumn(..) | AggregateFunction(_) | WindowFunction(_));
            Ok(reads_rows || crate::subquery::is_subquery(expr) || expr.is_volatile_node())
        };
        !self.expr.exists(varies).unwrap_or(true)
    }

    fn type_name(&self) -> &'static str {
        if self.untyped { "unknown" } else { self.ty.name() }
    }
}

/// What the rules need to know of one statement, and what they learn of it.
pub struct Typing {
    pub zone: Zone,
    /// For each placeholder, its type; `None` while nothing has implied one.
    parameters: RefCell<Vec<Option<Type>>>,
    /// Which placeholders came without a type. If any did, the plan is described and never run.
    undeclared: Vec<bool>,
    spent: Cell<usize>,
}

impl Typing {
    pub fn new(zone: Zone, parameters: &[crate::Parameter]) -> Self {
        use crate::Parameter::{Known, Open};
        let types = parameters.iter().map(|parameter| match parameter {
            Known(value) => value.ty(),
            Open(ty) => *ty,
        });
        let undeclared = parameters.iter().map(|parameter| *parameter == Open(None)).collect();
        Typing { zone, parameters: RefCell::new(types.collect()), undeclared, spent: Cell::new(0) }
    }

    pub fn parameters(&self) -> Vec<Option<Type>> {
        self.parameters.borrow().clone()
    }

    /// Counts work towards the limit on the statement's size once its views, CTEs and repeated operands are
    /// written out. Returns the total so far.
    pub fn spend(&self, terms: usize) -> Result<usize> {
        self.spent.set(self.spent.get() + terms);
        if self.spent.get() > MAX_TERMS {
            fail!(TOO_COMPLEX, "the statement is too large once its views, CTEs and expressions are written out");
        }
        Ok(self.spent.get())
    }

    /// A value that the statement gives, whose length counts towards its size.
    pub fn given(&self, value: Typed) -> Result<Typed> {
        self.spend(literal_bytes(&value.expr) / TERM_BYTES).map(|_| value)
    }

    /// A second use of an operand that the statement has once.
    pub fn copy(&self, value: &Typed) -> Result<Typed> {
        let (mut terms, mut volatile) = (0, false);
        value.expr.apply(|expr| {
            terms += if crate::subquery::is_subquery(expr) { 1000 } else { 1 + literal_bytes(expr) / TERM_BYTES };
            volatile |= expr.is_volatile_node();
            Ok(TreeNodeRecursion::Continue)
        })?;
        if volatile {
            fail!(NOT_SUPPORTED, "a random value would be drawn twice here; draw it in a subquery");
        }
        self.spend(terms).map(|_| value.clone())
    }

    /// The value of something that shapes the plan, such as a count. NULL stands in for an undeclared placeholder.
    pub fn constant(&self, value: &Typed, what: &str) -> Result<Value<'static>> {
        let open = value.expr.exists(|expr| Ok(matches!(expr, Expr::Placeholder(_))))?;
        if !value.is_constant() || (open && !self.undeclared.contains(&true)) {
            fail!(NOT_SUPPORTED, "{what} must be a constant");
        } else if open {
            return Ok(Value::Null);
        }
        value_of(value.expr.clone(), &Watch::before_a_share())
    }

    /// [`Self::constant`], cast to an integer.
    pub fn count(&self, value: Typed, what: &str) -> Result<Option<i64>> {
        if !value.untyped && !value.ty.is_number() {
            fail!(TYPE_MISMATCH, "{what} must be a number, not {}", value.ty.name());
        }
        let count = self.constant(&self.convert(value, Type::BigInt)?, what)?;
        Ok(count.exact_number().map(|count| count.unscaled as i64))
    }

    fn kernel(&self, name: impl Into<String>, args: Vec<Expr>, returns: Type, routine: Routine) -> Typed {
        Typed::new(Kernel::new(name, returns, routine).in_zone(self.zone).call(args), returns)
    }
}

/// DataFusion names an aggregate's result after its arguments, but without their casts and parentheses, and two
/// results cannot have one name.
fn well_named(argument: Expr) -> Expr {
    match argument {
        Expr::Column(_) | Expr::Literal(..) => argument,
        _ => {
            let name = format!("value#{:x}", fingerprint(std::slice::from_ref(&argument)));
            argument.alias(name)
        }
    }
}

fn exprs(values: Vec<Typed>) -> Vec<Expr> {
    values.into_iter().map(|value| value.expr).collect()
}
