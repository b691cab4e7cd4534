//! The `key=…;` prefix as filters. A source, unlike a partition, has no index that finds a key's rows by itself.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use keyway_dialect::{external, instant, scalar};
use keyway_protocol::key::cast;
use keyway_protocol::{Type, Value};

use super::Execution;
use crate::bindings::Restriction;
use crate::live::LiveTable;

impl Execution {
    /// Such a prefix needs other filters than the rest.
    pub fn has_null_in_prefix(&self) -> bool {
        self.bindings.with(|_, restriction| matches!(restriction, Restriction::Key(key) if key.contains(&Value::Null)))
    }

    /// Pruning refuses a prefix that does not fit, before these are used.
    pub(in crate::live) fn prefix_filters(&self, table: &LiveTable) -> Vec<Expr> {
        let filter = |key: &[Value], (part, expr): (usize, &Expr)| match key.get(part) {
            Some(Value::Null) => expr.clone().is_null(),
            _ => {
                let signature = Signature::nullary(Volatility::Stable);
                let value =
                    KeyValue { part, ty: table.shape.key_types[part], signature, execution: self.clone().into() };
                expr.clone().eq(ScalarUDF::from(value).call(Vec::new()))
            }
        };
        self.bindings.with(|_, restriction| match restriction {
            Restriction::Key(key) => table.key.iter().enumerate().map(|part| filter(key, part)).collect(),
            Restriction::None | Restriction::Partition(_) => Vec::new(),
        })
    }
}

/// A part of the prefix of the present execution.
struct KeyValue {
    part: usize,
    ty: Type,
    signature: Signature,
    execution: Arc<Execution>,
}

impl ScalarUDFImpl for KeyValue {
    fn name(&self) -> &str {
        "key_prefix"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.ty.to_arrow())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.execution.bindings.with(|_, restriction| {
            let given = if let Restriction::Key(key) = restriction { key.get(self.part) } else { None };
            let Some(given) = given else { return internal_err!("the prefix has no part {}", self.part) };
            let zone = &self.execution.planner.settings.zone;
            let given =
                if self.ty == Type::TimestampTz { instant(given, zone).map_err(external)? } else { given.borrowed() };
            let value = scalar(&cast(&given, self.ty).map_err(external)?);
            // No row has a key that its column cannot hold.
            let held = value
                .cast_to(&self.ty.to_arrow())
                .ok()
                .filter(|held| held.cast_to(&value.data_type()).is_ok_and(|it| it == value));
            Ok(held.map_or_else(|| self.ty.to_arrow().try_into(), Ok)?.into())
        })
    }
}

impl fmt::Debug for KeyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for KeyValue {
    fn eq(&self, other: &Self) -> bool {
        (self.part, self.ty) == (other.part, other.ty)
    }
}

impl Eq for KeyValue {}

impl Hash for KeyValue {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.part.hash(state);
    }
}
