//! A join of a few rows, by comparing each pair.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, DynComparator, RecordBatch, UInt32Array, make_comparator};
use datafusion::arrow::compute::{SortOptions, take};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::{JoinSide, JoinType, NullEquality, Result};
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter, build_join_schema};

use super::MAX_PAIRS;
use crate::expression::{batch_of, evaluate};

pub(super) struct Join {
    kind: JoinType,
    keys: [Vec<Arc<dyn PhysicalExpr>>; 2],
    filter: Option<JoinFilter>,
    columns: Vec<ColumnIndex>,
}

/// Whether two values are equal just when their order says so. Floats have two zeroes and many NaNs.
pub(super) fn is_plain(ty: &DataType) -> bool {
    !ty.is_floating() && !ty.is_nested() && !ty.is_null()
}

/// For each pair of arrays, a function that orders a value of the first against one of the second.
pub(super) fn comparators(left: &[ArrayRef], right: &[ArrayRef]) -> Result<Vec<DynComparator>> {
    left.iter().zip(right).map(|(left, right)| Ok(make_comparator(left, right, SortOptions::default())?)).collect()
}

impl Join {
    pub fn of(exec: &HashJoinExec) -> Option<Join> {
        let (kind, left) = (*exec.join_type(), exec.left().schema());
        let (_, all) = build_join_schema(&left, &exec.right().schema(), &kind);
        let columns =
            exec.projection.as_ref().map_or(all.clone(), |kept| kept.iter().map(|at| all[*at].clone()).collect());
        let keys: (Vec<_>, Vec<_>) = exec.on().iter().cloned().unzip();
        let supported = !matches!(kind, JoinType::LeftMark | JoinType::RightMark)
            && !exec.null_aware
            && exec.null_equality() == NullEquality::NullEqualsNothing
            && keys.0.iter().all(|key| key.data_type(&left).is_ok_and(|ty| is_plain(&ty)));
        supported.then(|| Join { kind, keys: keys.into(), filter: exec.filter().cloned(), columns })
    }

    /// The rows keep the order of the right side, on which the rest of the plan may rely.
    pub fn run(&self, left: &RecordBatch, right: &RecordBatch, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        use JoinType::*;
        if left.num_rows() * right.num_rows() > MAX_PAIRS {
            return Ok(None);
        }
        let matches = self.matches(left, right)?;
        let (lefts, rights) = (0..left.num_rows() as u32, 0..right.num_rows() as u32);
        let has_left = |row: &u32| matches.iter().any(|(left, _)| left == row);
        let of_right = |row: u32| {
            let first = matches.partition_point(|(_, right)| *right < row);
            matches[first..].iter().take_while(move |(_, right)| *right == row).map(|(left, _)| *left)
        };
        let mut pairs = Vec::with_capacity(matches.len());
        for row in rights {
            let matched = of_right(row).next().is_some();
            match (self.kind, matched) {
                (Inner | Left | Right | Full, true) => pairs.extend(of_right(row).map(|left| (Some(left), Some(row)))),
                (RightSemi, true) | (Right | Full | RightAnti, false) => pairs.push((None, Some(row))),
                _ => {}
            }
        }
        if matches!(self.kind, Left | Full | LeftSemi | LeftAnti) {
            pairs.extend(lefts.filter(|row| has_left(row) == (self.kind == LeftSemi)).map(|row| (Some(row), None)));
        }
        let places = [pairs.iter().map(|pair| pair.0).collect(), pairs.iter().map(|pair| pair.1).collect()];
        combine([left, right], places, &self.columns, schema).map(Some)
    }

    /// The pairs of rows that meet the join's condition, in order of their right row.
    fn matches(&self, left: &RecordBatch, right: &RecordBatch) -> Result<Vec<(u32, u32)>> {
        let (left_keys, right_keys) = (evaluate(&self.keys[0], left)?, evaluate(&self.keys[1], right)?);
        let comparators = comparators(&left_keys, &right_keys)?;
        let mut pairs = Vec::with_capacity(right.num_rows());
        for row in (0..right.num_rows()).filter(|row| right_keys.iter().all(|key| key.is_valid(*row))) {
            let equal = |other: &usize| comparators.iter().all(|compare| compare(*other, row).is_eq());
            pairs.extend((0..left.num_rows()).filter(equal).map(|other| (other as u32, row as u32)));
        }
        if let Some(filter) = self.filter.as_ref().filter(|_| !pairs.is_empty()) {
            let places = [pairs.iter().map(|pair| pair.0).collect(), pairs.iter().map(|pair| pair.1).collect()];
            let rows = combine([left, right], places, filter.column_indices(), filter.schema())?;
            let passed = filter.expression().evaluate(&rows)?.into_array(pairs.len())?;
            let mut passed = passed.as_boolean().iter();
            pairs.retain(|_| passed.next() == Some(Some(true)));
        }
        Ok(pairs)
    }
}

/// Rows made of a row of each side; a NULL place gives NULLs.
fn combine(
    sides: [&RecordBatch; 2],
    places: [UInt32Array; 2],
    columns: &[ColumnIndex],
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let unchanged = |side: usize| {
        places[side].null_count() == 0 && places[side].values().iter().copied().eq(0..sides[side].num_rows() as u32)
    };
    let arrays = columns.iter().map(|column| {
        let side = usize::from(column.side == JoinSide::Right);
        let array = sides[side].column(column.index);
        match array.is_empty() {
            _ if unchanged(side) => Ok(array.clone()),
            true => Ok(datafusion::arrow::array::new_null_array(array.data_type(), places[side].len())),
            false => Ok(take(array, &places[side], None)?),
        }
    });
    batch_of(schema, arrays.collect::<Result<_>>()?, places[0].len())
}
