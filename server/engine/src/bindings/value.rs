//! DataFusion has no placeholders in physical plans, so a function without arguments stands for each value.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::new_empty_array;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::Bindings;

pub(crate) struct BoundValue {
    index: usize,
    name: String,
    field: FieldRef,
    signature: Signature,
    bindings: Arc<Bindings>,
}

impl BoundValue {
    pub fn expr(index: usize, field: FieldRef, bindings: &Arc<Bindings>) -> Expr {
        let (name, signature) = (format!("${}", index + 1), Signature::nullary(Volatility::Stable));
        ScalarUDF::from(BoundValue { index, name, field, signature, bindings: bindings.clone() }).call(Vec::new())
    }

    /// The place among the bound values, if the expression is one.
    pub fn index(expr: &Expr) -> Option<usize> {
        let Expr::ScalarFunction(call) = expr else { return None };
        call.func.inner().downcast_ref::<BoundValue>().map(|value| value.index)
    }
}

impl ScalarUDFImpl for BoundValue {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.field.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(self.field.clone())
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match self.bindings.value(self.index) {
            Some(value) => Ok(value.into()),
            // While planning, `IN` tries its list on no rows, and keeps for good whatever is a scalar.
            None if arguments.number_rows == 0 => Ok(new_empty_array(self.field.data_type()).into()),
            None => internal_err!("{} has no value yet", self.name),
        }
    }
}

impl fmt::Debug for BoundValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for BoundValue {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Eq for BoundValue {}

impl Hash for BoundValue {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}
