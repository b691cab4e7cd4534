//! Puts constants and computed values into a table's columns, without losing or changing one.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use keyway_connectors::conform;
use keyway_dialect::{error, external};
use keyway_protocol::{Column, Result, Type};

pub(super) fn constant(text: Option<&str>, column: &Column) -> Result<ScalarValue> {
    let written: ArrayRef = Arc::new(StringArray::from(vec![text]));
    let value = conform(&written, Type::Text, column, false).map_err(|refusal| refusal.error)?;
    ScalarValue::try_from_array(&value, 0).map_err(error)
}

/// A mapping's value, as its column holds it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Fit {
    source: String,
    own: Type,
    column: Column,
    signature: Signature,
}

impl Fit {
    pub fn expr(value: Expr, own: Type, column: &Column, source: &str) -> Expr {
        if own == column.ty && column.nullable && column.width.is_none() {
            return value;
        }
        let signature = Signature::any(1, Volatility::Immutable);
        ScalarUDF::from(Fit { source: source.into(), own, column: column.clone(), signature }).call(vec![value])
    }

    /// The value that an expression fits, and the type that it is given.
    pub fn of(expr: &Expr) -> Option<(&Expr, Type)> {
        let Expr::ScalarFunction(call) = expr else { return None };
        Some((call.args.first()?, call.func.inner().downcast_ref::<Fit>()?.column.ty))
    }
}

impl ScalarUDFImpl for Fit {
    fn name(&self) -> &str {
        "fit"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::common::Result<DataType> {
        Ok(self.column.ty.to_arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::common::Result<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        let fitted = conform(&values, self.own, &self.column, false);
        fitted
            .map(ColumnarValue::Array)
            .map_err(|refusal| external(refusal.error.context(format_args!("source {:?}", self.source))))
    }
}
