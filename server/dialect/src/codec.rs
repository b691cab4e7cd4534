//! Expressions as bytes, for another node to run.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::{DataFusionError, Result, TableReference, internal_datafusion_err, not_impl_err};
use datafusion::execution::TaskContext;
use datafusion::functions::{core, crypto, math, string};
use datafusion::functions_nested::sort::array_sort_udf;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, ScalarUDF};
use datafusion_proto::logical_plan::{LogicalExtensionCodec, from_proto, to_proto};
use datafusion_proto::protobuf::LogicalExprNode;
use prost::Message;

use crate::error;
use crate::functions::Kernel;

/// DataFusion's own scalar functions that plans hold.
const LIBRARY: [fn() -> Arc<ScalarUDF>; 8] = [
    core::least,
    core::greatest,
    crypto::md5,
    crypto::sha256,
    crypto::sha512,
    math::random,
    string::uuid,
    array_sort_udf,
];

/// An expression of a plan whose values are all known, such as a scan's filter.
pub fn write_expression(expr: &Expr) -> keyway_protocol::Result<Vec<u8>> {
    Ok(to_proto::serialize_expr(expr, &Codec).map_err(|cause| error(cause.into()))?.encode_to_vec())
}

pub fn read_expression(bytes: &[u8]) -> keyway_protocol::Result<Expr> {
    let node = LogicalExprNode::decode(bytes).map_err(|cause| error(DataFusionError::External(cause.into())))?;
    from_proto::parse_expr(&node, &TaskContext::default(), &Codec).map_err(|cause| error(cause.into()))
}

#[derive(Debug)]
struct Codec;

impl LogicalExtensionCodec for Codec {
    fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
        out.extend(function.inner().downcast_ref::<Kernel>().map(Kernel::to_bytes).unwrap_or_default());
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        let found = match bytes {
            [] => LIBRARY.iter().map(|function| function()).find(|function| function.name() == name),
            _ => Kernel::from_bytes(name, bytes).map(|kernel| ScalarUDF::from(kernel).into()),
        };
        found.ok_or_else(|| internal_datafusion_err!("this node has no function {name}"))
    }

    fn try_decode(&self, _: &[u8], _: &[LogicalPlan], _: &TaskContext) -> Result<Extension> {
        holds_a_plan()
    }

    fn try_encode(&self, _: &Extension, _: &mut Vec<u8>) -> Result<()> {
        holds_a_plan()
    }

    fn try_decode_table_provider(
        &self,
        _: &[u8],
        _: &TableReference,
        _: SchemaRef,
        _: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        holds_a_plan()
    }

    fn try_encode_table_provider(&self, _: &TableReference, _: Arc<dyn TableProvider>, _: &mut Vec<u8>) -> Result<()> {
        holds_a_plan()
    }
}

fn holds_a_plan<T>() -> Result<T> {
    not_impl_err!("an expression that holds a query cannot be sent")
}
