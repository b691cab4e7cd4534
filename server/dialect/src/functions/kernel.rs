//! The one DataFusion function through which all of the dialect's own code runs.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::physical_expr::create_physical_expr;
use keyway_protocol::{Decimal, Interval, Type, Value};

use super::{Routine, Zone};
use crate::error::{Result, fail};
use crate::value::ArrayWriter;

/// DataFusion names every part of an expression whenever it wants its type. Names that spelled out all of a long
/// chain of operators would take minutes.
const SPELLED_DEPTH: usize = 4;

pub type RowFunction = for<'a> fn(Call<'a>) -> Result<Value<'a>>;

#[derive(Clone, Copy, Debug)]
pub enum Body {
    /// Called for each row that has no NULL argument.
    Rows(RowFunction),
    /// Called for each row.
    RowsWithNulls(RowFunction),
    /// Called with whole arrays and the result's type. A constant argument is an array of one value.
    Arrays(fn(&[ArrayRef], Type) -> Result<ArrayRef>),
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
}

impl<'a> Call<'a> {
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

#[derive(Debug)]
pub struct Kernel {
    name: String,
    returns: Type,
    routine: Routine,
    body: Body,
    zone: Zone,
    signature: Signature,
    /// How many calls deep its arguments went when it was made, itself included.
    depth: usize,
    /// For a deep call, a hash of those arguments.
    fingerprint: Option<u64>,
}

impl Kernel {
    /// Kernels of the same name must compute the same from the same arguments: DataFusion takes them as equal.
    pub fn new(name: impl Into<String>, returns: Type, routine: Routine) -> Self {
        let body = routine.body(returns).expect("the binder names only routines that exist");
        let signature = Signature::variadic_any(Volatility::Immutable);
        Kernel { name: name.into(), returns, routine, body, zone: Zone::UTC, signature, depth: 1, fingerprint: None }
    }

    /// All but the name.
    pub fn to_bytes(&self) -> Vec<u8> {
        let parts = (&self.routine, self.returns, self.zone.name(), self.depth, self.fingerprint);
        serde_json::to_vec(&parts).expect("the parts are plain data")
    }

    pub fn from_bytes(name: &str, bytes: &[u8]) -> Option<Self> {
        let (routine, returns, zone, depth, fingerprint): (Routine, _, String, _, _) =
            serde_json::from_slice(bytes).ok()?;
        let zone = routine.body(returns).and(Zone::of_session(&zone).ok())?;
        Some(Kernel { zone, depth, fingerprint, ..Kernel::new(name, returns, routine) })
    }

    pub fn in_zone(self, zone: Zone) -> Self {
        Kernel { zone, ..self }
    }

    /// The call, or its value if that can be had now. One that fails is left to fail only if it is reached.
    pub fn call(mut self, args: Vec<Expr>) -> Expr {
        let literal = |arg: &Expr| arg.as_literal().cloned().map(ColumnarValue::Scalar);
        if let Body::Library(function) = self.body {
            return datafusion::logical_expr::cast(function().call(args), self.returns.to_arrow());
        }
        match args.iter().map(literal).collect::<Option<Vec<_>>>().map(|constants| self.run(&constants, 1)) {
            Some(Ok(ColumnarValue::Scalar(value))) => lit(value),
            _ => {
                self.depth += args.iter().map(depth).max().unwrap_or(0);
                self.fingerprint = (self.depth > SPELLED_DEPTH).then(|| fingerprint(&args));
                ScalarUDF::new_from_impl(self).call(args)
            }
        }
    }

    /// The kernel that an expression calls, with its arguments.
    pub fn of(expr: &Expr) -> Option<(&Kernel, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else { return None };
        Some((call.func.inner().downcast_ref()?, &call.args))
    }

    /// The type that the kernel casts to, if all it does is widen.
    pub fn widens_to(&self) -> Option<Type> {
        matches!(self.body, Body::Widening).then_some(self.returns)
    }

    fn run(&self, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
        if rows == 0 {
            return Ok(ColumnarValue::Array(ArrayWriter::new(self.returns, 0).finish()?));
        }
        let constant = args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let arrays = args.iter().map(|arg| arg.to_array(1)).collect::<Result<Vec<_>, _>>()?;
        let result = match self.body {
            Body::Rows(function) => self.each_row(&arrays, function, false)?,
            Body::RowsWithNulls(function) => self.each_row(&arrays, function, true)?,
            Body::Arrays(function) => function(&arrays, self.returns)?,
            Body::Widening => datafusion::arrow::compute::cast(&arrays[0], &self.returns.to_arrow())?,
            Body::Library(_) => fail!(INTERNAL, "{} is DataFusion's to run", self.name),
        };
        Ok(match constant {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?),
            false => ColumnarValue::Array(result),
        })
    }

    fn each_row(&self, arrays: &[ArrayRef], function: RowFunction, with_nulls: bool) -> Result<ArrayRef> {
        let rows = arrays.iter().map(|array| array.len()).max().unwrap_or(1);
        let mut result = ArrayWriter::new(self.returns, rows);
        let mut args = vec![Value::Null; arrays.len()];
        for row in 0..rows {
            for (arg, array) in args.iter_mut().zip(arrays).filter(|(_, array)| row < array.len()) {
                let Some(value) = Value::from_arrow(array, row) else {
                    fail!(INTERNAL, "{} was given {}", self.name, array.data_type());
                };
                *arg = value;
            }
            match with_nulls || !args.iter().any(|arg| matches!(arg, Value::Null)) {
                true => result.push(&function(Call { args: &args, returns: self.returns, zone: self.zone })?)?,
                false => result.push(&Value::Null)?,
            }
        }
        result.finish()
    }
}

fn depth(expr: &Expr) -> usize {
    match expr {
        Expr::Cast(cast) => depth(&cast.expr),
        _ => Kernel::of(expr).map_or(0, |(kernel, _)| kernel.depth),
    }
}

/// The same for equal expressions, for use in their names.
pub fn fingerprint(exprs: &[Expr]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(exprs)
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.returns) == (&other.name, other.returns) && self.zone.is_utc() == other.zone.is_utc()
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
        let args = match self.fingerprint {
            Some(fingerprint) => format!("#{fingerprint:x}"),
            None => args.iter().map(|arg| arg.schema_name().to_string()).collect::<Vec<_>>().join(","),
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
        Ok(self.run(&call.args, call.number_rows)?)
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
