//! Functions and expressions as bytes, for another node to run.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result, TableReference, internal_datafusion_err, not_impl_err};
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::functions::{core, crypto, math, string};
use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::functions_nested::sort::array_sort_udf;
use datafusion::functions_window::all_default_window_functions;
use datafusion::logical_expr::{AggregateUDF, Expr, Extension, LogicalPlan, ScalarUDF, WindowUDF, placeholder};
use datafusion_proto::logical_plan::{LogicalExtensionCodec, from_proto, to_proto};
use datafusion_proto::protobuf::LogicalExprNode;
use keyway_protocol::wire::{Reader, Writer};
use prost::Message;

use crate::error;
use crate::functions::{Kernel, float_sum};

/// Far more than the deepest statement gives.
const MAX_DEPTH: usize = 20_000;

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

/// What [`read_function`] needs besides the name. `None` if the function is not the dialect's, or cannot be sent.
pub fn write_function(function: &ScalarUDF) -> Option<Vec<u8>> {
    let is_library = || LIBRARY.iter().any(|known| *known() == *function);
    function.inner().downcast_ref::<Kernel>().map(Kernel::to_bytes).or_else(|| is_library().then(Vec::new))
}

pub fn read_function(name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
    let found = match bytes {
        [] => LIBRARY.iter().map(|function| function()).find(|function| function.name() == name),
        _ => Kernel::from_bytes(name, bytes).map(|kernel| ScalarUDF::from(kernel).into()),
    };
    found.ok_or_else(|| unknown(name))
}

pub fn read_aggregate(name: &str) -> Result<Arc<AggregateUDF>> {
    let mut all = all_default_aggregate_functions().into_iter().chain([float_sum()]);
    all.find(|function| function.name() == name).ok_or_else(|| unknown(name))
}

pub fn read_window_function(name: &str) -> Result<Arc<WindowUDF>> {
    all_default_window_functions().into_iter().find(|function| function.name() == name).ok_or_else(|| unknown(name))
}

fn unknown(function: &str) -> DataFusionError {
    internal_datafusion_err!("this node has no function {function}")
}

/// An expression of a plan whose values are all known, such as a scan's filter.
///
/// Protocol Buffers are read only to a depth of 100, so each operator is a message of its own. It follows its
/// operands, and has placeholders for those that are more than a column or a literal.
pub fn write_expression(expr: &Expr) -> keyway_protocol::Result<Vec<u8>> {
    fn write(expr: Expr, out: &mut Vec<u8>) -> Result<()> {
        let operator = expr.map_children(|operand| match operand {
            Expr::Column(_) | Expr::Literal(..) => Ok(Transformed::no(operand)),
            _ => write(operand, out).map(|()| Transformed::yes(placeholder("$1"))),
        })?;
        out.bytes(&to_proto::serialize_expr(&operator.data, &Codec)?.encode_to_vec());
        Ok(())
    }
    let mut out = Vec::new();
    write(expr.clone(), &mut out).map_err(error)?;
    Ok(out)
}

/// The bytes may come from a node that is not trusted. They can hold no query, and no tree too deep to walk.
pub fn read_expression(bytes: &[u8]) -> keyway_protocol::Result<Expr> {
    // The library reads a subquery's plan before it can be refused, and would look for the files that it names.
    static CONTEXT: LazyLock<TaskContext> = LazyLock::new(|| {
        let context = TaskContext::default();
        _ = context.runtime_env().deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref());
        context
    });
    let missing = || internal_datafusion_err!("an expression lacks an operand");
    // Each operand has its depth.
    let read = |message: &[u8], operands: &mut Vec<(Expr, usize)>| -> Result<(Expr, usize)> {
        let node = LogicalExprNode::decode(message).map_err(|cause| DataFusionError::External(cause.into()))?;
        let (operator, mut places, mut depth) = (from_proto::parse_expr(&node, &CONTEXT, &Codec)?, 0, 0);
        if matches!(operator, Expr::ScalarSubquery(_)) {
            return holds_a_plan();
        }
        operator.apply_children(|operand| match operand {
            Expr::Column(_) | Expr::Literal(..) | Expr::Placeholder(_) => {
                places += usize::from(matches!(operand, Expr::Placeholder(_)));
                Ok(TreeNodeRecursion::Continue)
            }
            _ => Err(missing()),
        })?;
        let mut own = operands.drain(operands.len().checked_sub(places).ok_or_else(missing)?..);
        let whole = operator.map_children(|operand| match operand {
            Expr::Placeholder(_) => {
                let (operand, below) = own.next().ok_or_else(missing)?;
                depth = depth.max(below);
                Ok(Transformed::yes(operand))
            }
            _ => Ok(Transformed::no(operand)),
        });
        let whole = whole?.data;
        if depth < MAX_DEPTH { Ok((whole, depth + 1)) } else { not_impl_err!("an expression is too deep to be sent") }
    };
    let (mut reader, mut operands) = (Reader(bytes), Vec::new());
    while !reader.0.is_empty() {
        let expr = read(reader.bytes()?, &mut operands).map_err(error)?;
        operands.push(expr);
    }
    operands.pop().map(|(expr, _)| expr).ok_or_else(|| error(missing()))
}

#[derive(Debug)]
struct Codec;

impl LogicalExtensionCodec for Codec {
    fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
        out.extend(write_function(function).ok_or_else(|| unknown(function.name()))?);
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        read_function(name, bytes)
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
