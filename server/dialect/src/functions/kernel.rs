//! The one DataFusion function through which all of the dialect's own code runs.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::physical_expr::create_physical_expr;
use keyway_protocol::{Decimal, Interval, Type, Value};

use super::arithmetic::Arithmetic;
use super::ledger::Tally;
use super::watch::{Pace, Site, Watch};
use super::{Routine, Zone};
use crate::error::{Result, fail};
use crate::value::{ArrayWriter, Room, text_bytes};

/// DataFusion names every part of an expression whenever it wants its type. Names that spelled out all of a long
/// chain of operators, be it written or merged from many queries by the optimizer, would take minutes.
const SPELLED_TERMS: usize = 8;

/// The longest text that a function makes out of shorter ones.
const MAX_TEXT: usize = 64 << 20;

/// How much longer than its longest argument a constant may be and still be put into a plan.
const FOLDED_BYTES: usize = 1 << 10;

/// A `LIKE` pattern up to this length is matched about as fast as its text is read.
const SHORT_PATTERN: usize = 100;

pub type RowFunction = for<'a> fn(Call<'a>) -> Result<Value<'a>>;

#[derive(Clone, Copy, Debug)]
pub enum Body {
    /// Called for each row that has no NULL argument.
    Rows(RowFunction),
    /// Called for each row.
    RowsWithNulls(RowFunction),
    /// Called with whole arrays and the result's type. A constant argument is an array of one value.
    Arrays(fn(&[ArrayRef], Type) -> Result<ArrayRef>),
    /// Like `Arrays`, for one that goes through the rows itself and may take long over each.
    #[cfg_attr(not(any(feature = "search", feature = "spatial")), expect(dead_code))]
    Paced(fn(&[ArrayRef], Type, Pace) -> Result<ArrayRef>),
    /// Arrow's cast. DataFusion leaves its own casts out of an expression's name, so that `sum(x)` and
    /// `sum(CAST(x AS …))` would clash.
    Widening,
    /// DataFusion's own function, where it means the same as PostgreSQL's.
    Library(fn() -> Arc<ScalarUDF>),
}

/// The arguments for one row. The accessors rely on the declared parameter types.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub args: &'a [Value<'a>],
    pub returns: Type,
    pub zone: Zone,
    pub room: Room,
}

impl<'a> Call<'a> {
    /// To be asked before a text is built that may be far longer than the arguments.
    pub fn fits(self, bytes: usize) -> Result<()> {
        if bytes > MAX_TEXT {
            fail!(LIMIT_EXCEEDED, "a function's result would be longer than {} MB", MAX_TEXT >> 20);
        }
        self.room.holds(bytes)
    }

    pub fn text(self, index: usize) -> &'a str {
        self.text_or(index, "")
    }

    pub fn text_or(self, index: usize, default: &'a str) -> &'a str {
        match self.args.get(index) {
            Some(Value::Text(text)) => text,
            _ => default,
        }
    }

    pub fn bytes(self, index: usize) -> &'a [u8] {
        match &self.args[index] {
            Value::Binary(bytes) => bytes,
            _ => self.text(index).as_bytes(),
        }
    }

    /// An integer, or the days or microseconds of a date or time. Zero if the argument was left out.
    pub fn int(self, index: usize) -> i64 {
        match self.args.get(index) {
            Some(Value::Int(n) | Value::Date(n)) => (*n).into(),
            Some(Value::BigInt(n) | Value::Time(n) | Value::Timestamp(n) | Value::TimestampTz(n)) => *n,
            _ => 0,
        }
    }

    pub fn float(self, index: usize) -> f64 {
        match self.args.get(index) {
            Some(Value::Double(n)) => *n,
            Some(Value::Real(n)) => (*n).into(),
            _ => 0.0,
        }
    }

    pub fn decimal(self, index: usize) -> Decimal {
        self.args[index].exact_number().unwrap_or(Decimal { unscaled: 0, scale: 0 })
    }

    pub fn interval(self, index: usize) -> Interval {
        match self.args[index] {
            Value::Interval(interval) => interval,
            _ => Interval::default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Kernel {
    name: String,
    returns: Type,
    routine: Routine,
    body: Body,
    zone: Zone,
    signature: Signature,
    /// A hash of the arguments that it was first given, which names it once they are too many to spell out.
    fingerprint: u64,
    site: Option<Arc<Site>>,
    /// Whether it lay below a join on the node that sent it.
    was_joined: bool,
}

impl Kernel {
    /// Kernels of the same name must compute the same from the same arguments: DataFusion takes them as equal.
    pub fn new(name: impl Into<String>, returns: Type, routine: Routine) -> Self {
        let body = routine.body(returns).expect("the binder names only routines that exist");
        let signature = Signature::variadic_any(Volatility::Immutable);
        let (name, zone) = (name.into(), Zone::UTC);
        Kernel { name, returns, routine, body, zone, signature, fingerprint: 0, site: None, was_joined: false }
    }

    /// All but the name.
    pub fn to_bytes(&self) -> Vec<u8> {
        let is_joined = self.site.as_ref().is_some_and(|site| site.is_joined());
        let parts = (&self.routine, self.returns, self.zone.name(), self.fingerprint, is_joined);
        serde_json::to_vec(&parts).expect("the parts are plain data")
    }

    pub fn from_bytes(name: &str, bytes: &[u8]) -> Option<Self> {
        let (routine, returns, zone, fingerprint, was_joined): (Routine, _, String, _, _) =
            serde_json::from_slice(bytes).ok()?;
        let zone = routine.body(returns).and(Zone::of_session(&zone).ok())?;
        Some(Kernel { zone, fingerprint, was_joined, ..Kernel::new(name, returns, routine) })
    }

    pub fn in_zone(self, zone: Zone) -> Self {
        Kernel { zone, ..self }
    }

    /// The call, or its value if that can be had now.
    pub fn call(self, args: Vec<Expr>) -> Expr {
        if let Body::Library(function) = self.body {
            return datafusion::logical_expr::cast(function().call(args), self.returns.to_arrow());
        }
        match self.folded(&args) {
            Some(value) => lit(value),
            None => ScalarUDF::new_from_impl(Kernel { fingerprint: fingerprint(&args), ..self }).call(args),
        }
    }

    /// The value for literal arguments. A call that fails or builds a long text is left until it is reached.
    pub fn folded(&self, args: &[Expr]) -> Option<ScalarValue> {
        let literal = |arg: &Expr| arg.as_literal().cloned().map(ColumnarValue::Scalar);
        match self.run(&args.iter().map(literal).collect::<Option<Vec<_>>>()?, 1, FOLDED_BYTES) {
            Ok(ColumnarValue::Scalar(value)) => Some(value),
            _ => None,
        }
    }

    /// The kernel that an expression calls, with its arguments.
    pub fn of(expr: &Expr) -> Option<(&Kernel, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else { return None };
        Some((call.func.inner().downcast_ref()?, &call.args))
    }

    /// The name of the listed function that it runs.
    #[cfg(feature = "search")]
    pub fn listed(&self) -> Option<&str> {
        if let Routine::Listed(name, _) = &self.routine { Some(name) } else { None }
    }

    /// The type that the kernel casts to, if all it does is widen.
    pub fn widens_to(&self) -> Option<Type> {
        matches!(self.body, Body::Widening).then_some(self.returns)
    }

    /// Whether the result is NULL only where an argument is.
    pub fn makes_no_null(&self) -> bool {
        matches!(self.routine, Routine::CastFrom(_) | Routine::Widening | Routine::Arithmetic(_))
    }

    fn is_copy(&self) -> bool {
        matches!((&self.routine, self.returns), (Routine::CastFrom(from), Type::Text | Type::Binary) if *from == self.returns)
    }

    fn is_costly(&self) -> bool {
        matches!(self.body, Body::Paced(_))
            || matches!(&self.routine, Routine::Listed(name, parameters) if super::is_listed_as_costly(name, parameters))
    }

    /// The results may take `spare` bytes more than the longest argument does.
    fn run(&self, args: &[ColumnarValue], rows: usize, spare: usize) -> Result<ColumnarValue> {
        if rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(&self.returns.to_arrow())));
        }
        let constant = args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let arrays = args.iter().map(|arg| arg.to_array(1)).collect::<Result<Vec<_>, _>>()?;
        // DataFusion may copy a constant into every row.
        let spare = if constant { spare / rows } else { spare };
        let (pace, mut tally) = Site::begin(self.site.as_deref());
        let result = match self.body {
            _ if self.is_copy() => arrays[0].clone(),
            Body::Rows(function) | Body::RowsWithNulls(function) => {
                self.each_row(&arrays, function, Room::beyond(&arrays, spare), pace, &mut tally)?
            }
            Body::Arrays(function) => function(&arrays, self.returns)?,
            Body::Paced(function) => function(&arrays, self.returns, pace)?,
            Body::Widening => datafusion::arrow::compute::cast(&arrays[0], &self.returns.to_arrow())?,
            Body::Library(_) => fail!(INTERNAL, "{} is DataFusion's to run", self.name),
        };
        self.site.iter().try_for_each(|site| site.check_width(&result))?;
        if !constant {
            return Ok(ColumnarValue::Array(tally.settle(result)?));
        }
        let (value, bytes) = (|| ScalarValue::try_from_array(&result, 0), text_bytes(&result).saturating_mul(rows));
        if !tally.minds(bytes) {
            return Ok(ColumnarValue::Scalar(value()?));
        }
        // Only an array can be followed until it is dropped.
        tally.count(bytes)?;
        Room::ALL.holds(bytes)?;
        Ok(ColumnarValue::Array(tally.settle(if rows == 1 { result } else { value()?.to_array_of_size(rows)? })?))
    }

    fn each_row(
        &self,
        arrays: &[ArrayRef],
        function: RowFunction,
        room: Room,
        pace: Pace,
        tally: &mut Tally,
    ) -> Result<ArrayRef> {
        let rows = arrays.iter().map(|array| array.len()).max().unwrap_or(1);
        let with_nulls = matches!(self.body, Body::RowsWithNulls(_));
        let mut result = ArrayWriter::new(self.returns, rows, room);
        let mut args = vec![Value::Null; arrays.len()];
        for row in 0..rows {
            pace.check()?;
            for (arg, array) in args.iter_mut().zip(arrays).filter(|(_, array)| row < array.len()) {
                let Some(value) = Value::from_arrow(array, row) else {
                    fail!(INTERNAL, "{} was given {}", self.name, array.data_type());
                };
                *arg = value;
            }
            match with_nulls || !args.iter().any(|arg| matches!(arg, Value::Null)) {
                true => result.push(&function(Call { args: &args, returns: self.returns, zone: self.zone, room })?)?,
                false => result.push(&Value::Null)?,
            }
            tally.follow(result.text_bytes())?;
        }
        result.finish()
    }
}

/// Puts the calls of an expression that are costly or build text under a watch.
pub fn watched(expr: Expr, watch: &Arc<Watch>) -> datafusion::common::Result<Transformed<Expr>> {
    watched_below(expr, watch, false)
}

/// `is_joined` if it lies below a join.
pub fn watched_below(expr: Expr, watch: &Arc<Watch>, is_joined: bool) -> datafusion::common::Result<Transformed<Expr>> {
    expr.transform_up(|mut part| {
        if let Expr::ScalarFunction(call) = &mut part
            && let Some(function) = with_site(&call.func, watch, is_joined)
        {
            call.func = function;
            return Ok(Transformed::yes(part));
        }
        Ok(Transformed::no(part))
    })
}

/// For one place that calls it, in a plan that another node has sent. `None` if it needs no watch.
pub fn watched_function(function: &ScalarUDF, watch: &Arc<Watch>) -> Option<Arc<ScalarUDF>> {
    with_site(function, watch, function.inner().downcast_ref::<Kernel>()?.was_joined)
}

fn with_site(function: &ScalarUDF, watch: &Arc<Watch>, is_joined: bool) -> Option<Arc<ScalarUDF>> {
    let kernel: &Kernel = function.inner().downcast_ref()?;
    let is_costly = kernel.is_costly();
    (is_costly || matches!(kernel.returns, Type::Text | Type::Json | Type::Binary)).then(|| {
        Arc::new(Kernel { site: Some(Site::new(watch, is_costly, is_joined).into()), ..kernel.clone() }.into())
    })
}

/// Whether a row may take far longer than to read it.
pub fn is_costly(expr: &Expr) -> bool {
    let is_costly = |part: &Expr| match part {
        // Arrow matches it, a batch at a time.
        Expr::Like(like) => !is_short_text(&like.pattern),
        _ => Kernel::of(part).is_some_and(|(kernel, _)| kernel.is_costly()),
    };
    expr.exists(|part| Ok(is_costly(part))).unwrap_or(true)
}

/// A text or bytes as they are, from a call that a watch can see. It is never folded.
pub fn copy(value: Expr, ty: Type) -> Expr {
    let kernel = Kernel::new("copy", ty, Routine::CastFrom(ty));
    let args = vec![value];
    ScalarUDF::from(Kernel { fingerprint: fingerprint(&args), ..kernel }).call(args)
}

fn is_short_text(expr: &Expr) -> bool {
    expr.as_literal().and_then(ScalarValue::try_as_str).flatten().is_some_and(|text| text.len() <= SHORT_PATTERN)
}

/// What a kernel does that another database may be able to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Computation {
    Widening,
    /// Stands for its argument in a sort.
    SortKey,
    /// Gives its argument.
    Copy,
    Add,
    Subtract,
    Multiply,
}

/// What an expression computes, of which arguments, and as which type.
pub fn computation(expr: &Expr) -> Option<(Computation, &[Expr], Type)> {
    let (kernel, args) = Kernel::of(expr)?;
    let computation = match kernel.routine {
        Routine::Widening => Computation::Widening,
        Routine::UnsignedZero => Computation::SortKey,
        _ if kernel.is_copy() => Computation::Copy,
        Routine::Arithmetic(Arithmetic::Add) => Computation::Add,
        Routine::Arithmetic(Arithmetic::Subtract) => Computation::Subtract,
        Routine::Arithmetic(Arithmetic::Multiply) => Computation::Multiply,
        _ => return None,
    };
    Some((computation, args, kernel.returns))
}

fn is_short(exprs: &[Expr]) -> bool {
    let mut terms = 0;
    let mut count = |_: &Expr| {
        terms += 1;
        Ok(terms > SPELLED_TERMS)
    };
    !exprs.iter().any(|expr| expr.exists(&mut count).unwrap_or(true))
}

/// The same for equal expressions, for use in their names.
pub fn fingerprint(exprs: &[Expr]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(exprs)
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.returns) == (&other.name, other.returns)
            && (self.zone.is_utc() == other.zone.is_utc() || !self.routine.may_mind_zone(self.returns))
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema_name(&self, args: &[Expr]) -> datafusion::common::Result<String> {
        let args = match is_short(args) {
            false => format!("#{:x}", self.fingerprint),
            true => args.iter().map(|arg| arg.schema_name().to_string()).collect::<Vec<_>>().join(","),
        };
        Ok(format!("{}({args})", self.name))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::common::Result<DataType> {
        Ok(self.returns.to_arrow())
    }

    fn is_strict(&self) -> bool {
        matches!(self.body, Body::Rows(_) | Body::Widening)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::common::Result<ColumnarValue> {
        Ok(self.run(&call.args, call.number_rows, Room::SPARE)?)
    }
}

/// The value of an expression that holds no columns, placeholders or subqueries.
pub fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    if let Some(value) = expr.as_literal() {
        return Ok(value.clone());
    }
    let physical = create_physical_expr(expr, &DFSchema::empty(), &ExecutionProps::new(), &Default::default())?;
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    Ok(match physical.evaluate(&RecordBatch::try_new_with_options(Arc::new(Schema::empty()), vec![], &one_row)?)? {
        ColumnarValue::Scalar(value) => value,
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0)?,
    })
}

/// Like [`evaluate`], for one that may build long texts.
pub fn value_of(constant: Expr, watch: &Arc<Watch>) -> Result<Value<'static>> {
    let array = evaluate(&watched(constant, watch)?.data)?.to_array()?;
    Ok(Value::from_arrow(&array, 0).map_or(Value::Null, Value::into_owned))
}
