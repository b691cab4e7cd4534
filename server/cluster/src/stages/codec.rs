//! A stage's operators as bytes.
//!
//! The library's own way of sending them asks no other codec for a function, and fails on plans more than a few
//! dozen deep. So only the operators that it defines go through its codec.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_expr::{ConstExpr, EquivalenceProperties, ScalarFunctionExpr};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlanProperties, PhysicalExpr};
use datafusion_distributed::{DistributedCodec, NetworkBoundaryExt};
use datafusion_proto::physical_plan::from_proto::parse_physical_sort_exprs;
use datafusion_proto::physical_plan::to_proto::{
    serialize_physical_expr_with_converter, serialize_physical_sort_exprs,
};
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{
    PhysicalExprNode, PhysicalExtensionExprNode, PhysicalExtensionNode, PhysicalPlanNode, PhysicalSortExprNode,
};
use keyway_dialect::{BarrierExec, external, read_aggregate, read_window_function, write_function};
use keyway_engine::{ReserveExec, ScanExec, Task, WHILE_RUNNING};
use prost::{Message, Oneof};

use super::Operator;
use super::edge::EdgeExec;

/// The operators that DataFusion's messages, or those below, describe in full.
const PORTABLE: &[&str] = &[
    "AggregateExec",
    BarrierExec::NAME,
    "BoundedWindowAggExec",
    "CoalescePartitionsExec",
    "CooperativeExec",
    "CrossJoinExec",
    "FilterExec",
    "HashJoinExec",
    "InterleaveExec",
    "LocalLimitExec",
    "NestedLoopJoinExec",
    "ProjectionExec",
    "RepartitionExec",
    ReserveExec::NAME,
    "SortExec",
    "SortExec(TopK)",
    "SortMergeJoinExec",
    "SortPreservingMergeExec",
    "UnionExec",
    "UnnestExec",
    "WindowAggExec",
];

/// Whether an operator, leaving aside its inputs, would do the same on another node.
pub(super) fn is_portable(operator: &Operator) -> bool {
    let windows = (operator.downcast_ref::<BoundedWindowAggExec>().map(BoundedWindowAggExec::window_expr))
        .or_else(|| operator.downcast_ref::<WindowAggExec>().map(WindowAggExec::window_expr));
    // The messages have no place for these, which DataFusion shows in no other way.
    let loses = |window: String| window.contains("is_reversed: true") || window.contains("filter: Some(");
    PORTABLE.contains(&operator.name())
        && operator.fetch().is_none_or(|rows| u32::try_from(rows).is_ok())
        && !windows.into_iter().flatten().any(|window| loses(format!("{window:?}")))
        && !calls(operator, is_foreign)
}

/// Whether an operator's own expressions call any of some functions.
pub(super) fn calls(operator: &Operator, wanted: fn(&ScalarUDF) -> bool) -> bool {
    let found = operator.apply_expressions(&mut |expr| {
        Ok(if has_call(expr, wanted) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    !matches!(found, Ok(TreeNodeRecursion::Continue))
}

fn has_call(expr: &Arc<dyn PhysicalExpr>, wanted: fn(&ScalarUDF) -> bool) -> bool {
    let is_wanted = |call: &ScalarFunctionExpr| call.name() != WHILE_RUNNING && wanted(call.fun());
    expr.exists(|part| Ok(part.downcast_ref().is_some_and(is_wanted))).unwrap_or(true)
}

fn is_foreign(function: &ScalarUDF) -> bool {
    write_function(function).is_none()
}

/// The stage as `node` is to run it.
pub(super) fn write(stage: &Operator, node: &str) -> Result<Vec<u8>> {
    let codec = Codec::For(node.into());
    Ok(codec.execution_plan_to_proto(stage, &codec)?.encode_to_vec())
}

pub(super) fn read(bytes: &[u8], task: &Arc<Task>, context: &TaskContext) -> Result<Operator> {
    let codec = Codec::Of(task.clone());
    codec.proto_to_execution_plan(&decode(bytes)?, &PhysicalPlanDecodeContext::new(context, &codec))
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|cause| DataFusionError::External(cause.into()))
}

/// An operator that DataFusion has no message for.
#[derive(Message)]
struct Extension {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6")]
    kind: Option<Kind>,
}

#[derive(Oneof)]
enum Kind {
    /// Any operator. Protocol Buffers are read only to a depth of 100, which begins again at each of these.
    #[prost(bytes, tag = 1)]
    Nested(Vec<u8>),
    #[prost(bytes, tag = 2)]
    Scan(Vec<u8>),
    #[prost(message, tag = 3)]
    Barrier(()),
    #[prost(message, tag = 4)]
    Reserve(()),
    #[prost(message, tag = 5)]
    Edge(()),
    #[prost(message, tag = 6)]
    Library(Library),
}

/// One of the library's operators, with what the operators above it count on and its codec forgets.
#[derive(Message)]
struct Library {
    #[prost(bytes, tag = 1)]
    operator: Vec<u8>,
    /// In pairs.
    #[prost(message, repeated, tag = 2)]
    equal: Vec<PhysicalExprNode>,
    #[prost(message, repeated, tag = 3)]
    constant: Vec<PhysicalExprNode>,
    #[prost(message, repeated, tag = 4)]
    orders: Vec<Order>,
}

#[derive(Message)]
struct Order {
    #[prost(message, repeated, tag = 1)]
    by: Vec<PhysicalSortExprNode>,
}

enum Codec {
    /// Writes for the node of this name.
    For(String),
    /// Reads.
    Of(Arc<Task>),
}

impl Codec {
    fn task(&self) -> Result<&Task> {
        let Codec::Of(task) = self else { return Err(internal_datafusion_err!("this codec only writes")) };
        Ok(task)
    }

    fn write_library(&self, operator: Operator) -> Result<Library> {
        let mut library = Library::default();
        DistributedCodec.try_encode(operator.clone(), &mut library.operator, self)?;
        if !operator.is_network_boundary() {
            return Ok(library);
        }
        let (known, can_send) = (operator.equivalence_properties(), |expr: &&_| !has_call(expr, is_foreign));
        for class in known.eq_group().iter() {
            let class = class.iter().filter(can_send).map(|expr| self.physical_expr_to_proto(expr, self));
            library.equal.extend(class.collect::<Result<Vec<_>>>()?.windows(2).flatten().cloned());
        }
        for constant in known.constants().iter().map(|constant| &constant.expr).filter(can_send) {
            library.constant.push(self.physical_expr_to_proto(constant, self)?);
        }
        for order in known.oeq_class().iter() {
            let order = order.iter().take_while(|term| can_send(&&term.expr)).cloned();
            library.orders.push(Order { by: serialize_physical_sort_exprs(order, self, self)? });
        }
        Ok(library)
    }

    fn read_library(&self, library: Library, inputs: &[Operator], context: &TaskContext) -> Result<Operator> {
        let operator = DistributedCodec.try_decode(&library.operator, inputs, context, self)?;
        if !operator.is_network_boundary() {
            return Ok(operator);
        }
        let (schema, context) = (operator.schema(), PhysicalPlanDecodeContext::new(context, self));
        let read = |expr| self.proto_to_physical_expr(expr, &schema, &context);
        let mut known = EquivalenceProperties::new(schema.clone());
        for [left, right] in library.equal.as_chunks().0 {
            known.add_equal_conditions(read(left)?, read(right)?)?;
        }
        for constant in &library.constant {
            known.add_constants([ConstExpr::from(read(constant)?)])?;
        }
        for order in &library.orders {
            known.add_ordering(parse_physical_sort_exprs(&order.by, &context, &schema, self)?);
        }
        Ok(EdgeExec::knowing(operator, known))
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(&self, operator: Operator, out: &mut Vec<u8>, _: &dyn PhysicalProtoConverterExtension) -> Result<()> {
        let kind = match (operator.downcast_ref::<ScanExec>(), self) {
            (Some(scan), Codec::For(node)) => Kind::Scan(scan.to_bytes(node).map_err(external)?),
            _ if operator.is::<BarrierExec>() => Kind::Barrier(()),
            _ if operator.is::<ReserveExec>() => Kind::Reserve(()),
            _ if operator.is::<EdgeExec>() => Kind::Edge(()),
            _ => Kind::Library(self.write_library(operator)?),
        };
        out.extend(Extension { kind: Some(kind) }.encode_to_vec());
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Operator],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Operator> {
        match (decode::<Extension>(bytes)?.kind, inputs) {
            (Some(Kind::Nested(operator)), []) => {
                self.proto_to_execution_plan(&decode(&operator)?, &PhysicalPlanDecodeContext::new(context, self))
            }
            (Some(Kind::Scan(scan)), []) => self.task()?.scan(&scan).map_err(external),
            (Some(Kind::Barrier(())), [input]) => Ok(BarrierExec::over(input.clone())),
            (Some(Kind::Reserve(())), [input]) => Ok(ReserveExec::over(input.clone())),
            (Some(Kind::Edge(())), [input]) => Ok(EdgeExec::over(input.clone())),
            (Some(Kind::Library(library)), _) => self.read_library(library, inputs, context),
            _ => Err(internal_datafusion_err!("this node does not know one of the stage's operators")),
        }
    }

    fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
        out.extend(write_function(function).unwrap_or_default());
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        self.task()?.function(name, bytes)
    }

    fn try_decode_udaf(&self, name: &str, _: &[u8]) -> Result<Arc<AggregateUDF>> {
        read_aggregate(name)
    }

    fn try_decode_udwf(&self, name: &str, _: &[u8]) -> Result<Arc<WindowUDF>> {
        read_window_function(name)
    }
}

/// The codec that these are given is ignored: the library passes its own, which knows none of the dialect's functions.
impl PhysicalProtoConverterExtension for Codec {
    fn execution_plan_to_proto(&self, operator: &Operator, _: &dyn PhysicalExtensionCodec) -> Result<PhysicalPlanNode> {
        let nested = PhysicalPlanNode::try_from_physical_plan_with_converter(operator.clone(), self, self)?;
        let node = Extension { kind: Some(Kind::Nested(nested.encode_to_vec())) }.encode_to_vec();
        let extension = PhysicalPlanType::Extension(PhysicalExtensionNode { node, inputs: Vec::new() });
        Ok(PhysicalPlanNode { physical_plan_type: Some(extension) })
    }

    fn proto_to_execution_plan(
        &self,
        node: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext,
    ) -> Result<Operator> {
        self.default_proto_to_execution_plan(node, context)
    }

    fn physical_expr_to_proto(
        &self,
        expr: &Arc<dyn PhysicalExpr>,
        _: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        let node = serialize_physical_expr_with_converter(expr, self, self)?;
        if expr.children().is_empty() {
            return Ok(node);
        }
        let nested = PhysicalExtensionExprNode { expr: node.encode_to_vec(), inputs: Vec::new() };
        Ok(PhysicalExprNode { expr_id: None, expr_type: Some(ExprType::Extension(nested)) })
    }

    fn proto_to_physical_expr(
        &self,
        node: &PhysicalExprNode,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        let context = PhysicalPlanDecodeContext::new(context.task_ctx(), self);
        match &node.expr_type {
            Some(ExprType::Extension(nested)) => {
                self.default_proto_to_physical_expr(&decode(&nested.expr)?, schema, &context)
            }
            _ => self.default_proto_to_physical_expr(node, schema, &context),
        }
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Codec")
    }
}
