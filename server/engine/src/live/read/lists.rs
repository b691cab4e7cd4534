//! Long `IN` lists over many fragments. Copying a list into the work of each would cost their product.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, ident, lit,
};
use datafusion::physical_plan::PhysicalExpr;
use keyway_catalog::definition::Origin;
use keyway_dialect::{Computation, computation};

use crate::expression::{Kept, compile};
use crate::live::LiveTable;
use crate::live::plan::{Lifted, scans};
use crate::live::push::Opened;

const LONG: usize = 256;
/// A file with fewer rows than this for each value is sooner read than searched.
const ROWS_PER_VALUE: u64 = 16;

/// A plan whose long lists are shared. It holds the values of one execution.
pub(super) struct Lists(LogicalPlan);

/// Tests a value against a list.
struct Listed {
    values: Vec<ScalarValue>,
    negated: bool,
    test: Arc<dyn PhysicalExpr>,
    /// If the values alone give the table's key: they as their column holds them, and the parts of their keys.
    keys: Option<(ArrayRef, Vec<ArrayRef>)>,
}

impl Lists {
    pub fn of(lifted: &Lifted) -> Option<Lists> {
        let has_many = |table: &LiveTable| {
            table.sources.len() > 1 || table.sources.iter().any(|it| matches!(it.definition.origin, Origin::Files(_)))
        };
        let long = |part: &Expr| Ok(matches!(part, Expr::InList(list) if list.list.len() > LONG));
        let mut filters = scans(&lifted.plan).into_iter().flat_map(|scan| &scan.filters);
        filters.any(|filter| filter.exists(long).unwrap_or(false)).then_some(())?;
        let shared = rewrite(&lifted.plan, |scan, part| match (part, &lifted.tables[scan].0) {
            (Expr::InList(list), table) if list.list.len() > LONG && has_many(table) => {
                Some(ScalarUDF::from(Listed::new(list, table)?).call(vec![Expr::clone(&list.expr)]))
            }
            _ => None,
        });
        shared.ok().filter(|shared| shared.transformed).map(|shared| Lists(shared.data))
    }

    /// The plan for some fragments: those that gain by a list get the values that they may hold.
    pub fn plan(&self, opened: &[Opened]) -> Result<LogicalPlan> {
        let spelled = rewrite(&self.0, |scan, part| {
            let Expr::ScalarFunction(call) = part else { return None };
            let listed = call.func.inner().downcast_ref::<Listed>()?;
            Some(call.args[0].clone().in_list(listed.values_for(&opened[scan])?, listed.negated))
        });
        Ok(spelled?.data)
    }
}

/// Replaces parts of the filters of each scan, which is given by its place.
fn rewrite(plan: &LogicalPlan, change: impl Fn(usize, &Expr) -> Option<Expr>) -> Result<Transformed<LogicalPlan>> {
    let mut passed = 0;
    plan.clone().transform_down(|step| {
        if !matches!(step, LogicalPlan::TableScan(_)) {
            return Ok(Transformed::no(step));
        }
        passed += 1;
        let part = |part| Ok(change(passed - 1, &part).map_or(Transformed::no(part), Transformed::yes));
        step.map_expressions(|filter| filter.transform_down(part))
    })
}

fn one_column(name: &str, values: ArrayRef) -> Result<RecordBatch> {
    let schema = Schema::new(vec![Field::new(name, values.data_type().clone(), true)]);
    Ok(RecordBatch::try_new(schema.into(), vec![values])?)
}

impl Listed {
    fn new(InList { expr, list, negated }: &InList, table: &LiveTable) -> Option<Listed> {
        let mut kept = Kept::default();
        let value = |item: &Expr| match item.as_literal() {
            Some(value) => Some(value.clone()),
            None if item.is_volatile() => None,
            None => kept.worked_out(item),
        };
        let values = list.iter().map(value).collect::<Option<Vec<_>>>()?;
        let (array, tested) = (ScalarValue::iter_to_array(values.clone()).ok()?, unnormalize_col(Expr::clone(expr)));
        let ty = tested.get_type(&DFSchema::try_from(table.shape.schema.clone()).ok()?).ok()?;
        (ty == *array.data_type()).then_some(())?;
        let test = ident("value").in_list(values.iter().cloned().map(lit).collect(), *negated);
        let test = compile(&test, &one_column("value", array.clone()).ok()?.schema().try_into().ok()?).ok()?;
        Some(Listed { values, negated: *negated, test, keys: keys(&tested, &array, table) })
    }

    /// `None` if the node had better test every row.
    fn values_for(&self, Opened { source, fragment, .. }: &Opened) -> Option<Vec<Expr>> {
        let mut wanted = match self.keys.as_ref().filter(|_| source.holding.is_some()) {
            Some((values, key)) => {
                let mut strays = source.strays(key).peekable();
                // A NULL shapes the answer for every row.
                Vec::from_iter((0..values.len()).filter(|row| strays.next_if_eq(row).is_none() || values.is_null(*row)))
            }
            None => Vec::from_iter(0..self.values.len()),
        };
        let description = &fragment.table.description;
        let is_small = description.rows.is_some_and(|rows| rows < wanted.len() as u64 * ROWS_PER_VALUE);
        if !source.definition.pushdown || description.dialect.is_none() && is_small {
            return None;
        }
        // With few lengths of list, a database has few statements to prepare.
        let length = wanted.len().next_power_of_two().min(wanted.len().max(1).next_multiple_of(500));
        wanted.resize(length.min(self.values.len()), wanted.last().copied().unwrap_or(0));
        Some(wanted.into_iter().map(|place| lit(self.values[place].clone())).collect())
    }
}

fn keys(tested: &Expr, values: &ArrayRef, table: &LiveTable) -> Option<(ArrayRef, Vec<ArrayRef>)> {
    let column = match (tested, computation(tested)) {
        (Expr::Cast(cast), _) => cast.expr.try_as_col(),
        (_, Some((Computation::Widening, [value], _))) => value.try_as_col(),
        _ => tested.try_as_col(),
    };
    let field = table.shape.schema.field_with_name(&column?.name).ok()?;
    let (own, given) = (field.data_type(), values.data_type());
    (own == given || own.is_integer() && given.is_integer()).then_some(())?;
    let batch = one_column(field.name(), cast(values, own).ok()?).ok()?;
    let columns = DFSchema::try_from(batch.schema()).ok()?;
    let part = |part| compile(part, &columns)?.evaluate(&batch)?.into_array(batch.num_rows());
    Some((batch.column(0).clone(), table.key.iter().map(part).collect::<Result<_>>().ok()?))
}

impl ScalarUDFImpl for Listed {
    fn name(&self) -> &str {
        "listed"
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> = LazyLock::new(|| Signature::any(1, Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.test.evaluate(&one_column("value", call.args[0].to_array(call.number_rows)?)?)
    }
}

impl fmt::Debug for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for Listed {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Listed {}

impl Hash for Listed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.values.len().hash(state);
    }
}
