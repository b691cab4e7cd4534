//! Reads Parquet, a row group at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, RecordBatch, new_null_array};
use arrow::datatypes::{
    DataType, FieldRef, IntervalDayTimeType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
    IntervalYearMonthType, Schema, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use keyway_protocol::{Column, Result, Type, Value};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::ColumnDescPtr;

use super::listing::InputFile;
use super::{CHUNK_BYTES, Reader, RowStream, Rows, positions, repeated};
use crate::arrays::{Refusal, conform};
use crate::cells::Guess;

const BATCH_ROWS: usize = 16_384;

pub struct ParquetFile {
    file: Arc<InputFile>,
    fields: Vec<Field>,
    /// No Arrow type that the library offers holds all of an INT96 or an INTERVAL, so they are read twice: for their
    /// microseconds or days, then for their nanoseconds or months.
    readings: [ArrowReaderMetadata; 2],
}

struct Field {
    name: String,
    /// `None` for a column that can only be NULL.
    ty: Option<Type>,
    read_twice: bool,
}

impl ParquetFile {
    pub fn open(file: Arc<InputFile>) -> Result<Self> {
        let input = file.open()?;
        let stored = guarded(&file, || ArrowReaderMetadata::load(&input, ArrowReaderOptions::new()))?;
        let mut leaves = stored.parquet_schema().columns().iter();
        let (mut fields, mut first, mut second) = (Vec::new(), Vec::new(), Vec::new());
        for field in stored.schema().fields() {
            let unreadable = || file.error(format!("column {:?} has a type that cannot be read", field.name()));
            let leaf = leaves.clone().next().filter(|_| !field.data_type().is_nested());
            let hinted = hint(field, &mut leaves, false).ok_or_else(unreadable)?;
            let other = match (leaf.map(|leaf| leaf.physical_type()), hinted.data_type()) {
                (Some(Physical::INT96), _) => Some(DataType::Timestamp(TimeUnit::Nanosecond, None)),
                (_, DataType::Interval(_)) => Some(DataType::Interval(IntervalUnit::YearMonth)),
                _ => None,
            };
            let logical = leaf.and_then(|leaf| leaf.logical_type_ref());
            let ty = match (Type::from_arrow(hinted.data_type()).ok_or_else(unreadable)?, field.extension_type_name()) {
                (Type::Text, name) if name == Some("arrow.json") || logical == Some(&LogicalType::Json) => Type::Json,
                (Type::Uuid, name) if name != Some("arrow.uuid") && logical != Some(&LogicalType::Uuid) => Type::Binary,
                (ty, _) => ty,
            };
            let ty = (!field.data_type().is_null()).then_some(ty);
            fields.push(Field { name: field.name().clone(), ty, read_twice: other.is_some() });
            second.push(other.map_or(hinted.clone(), |other| retyped(field, other)));
            first.push(hinted);
        }
        if let Some(name) = repeated(fields.iter().map(|field| &field.name)) {
            return Err(file.error(format!("two columns are named {name:?}; names match without regard to case")));
        }
        let reading = |fields| {
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
            guarded(&file, || ArrowReaderMetadata::try_new(stored.metadata().clone(), options))
        };
        Ok(ParquetFile { readings: [reading(first)?, reading(second)?], fields, file })
    }

    fn batches(&self, reading: usize, group: usize, roots: &[usize], rows: usize) -> Result<ParquetRecordBatchReader> {
        let metadata = &self.readings[reading];
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.open()?, metadata.clone())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), roots.iter().copied()))
            .with_row_groups(Vec::from_iter((group < metadata.metadata().num_row_groups()).then_some(group)))
            .with_batch_size(rows);
        guarded(&self.file, || builder.build())
    }

    fn convert(&self, batches: &[RecordBatch; 2], field: Option<&Field>, column: &Column) -> Result<ArrayRef, Refusal> {
        let round = self.file.options.round;
        let [first, second] = batches.each_ref().map(|batch| batch.column_by_name(&field?.name));
        let array = match (first, second) {
            (Some(first), Some(second)) => rejoin(first, second, round).map_err(|it| it.in_column(&column.name))?,
            (Some(array), None) => array.clone(),
            (None, _) => new_null_array(&DataType::Null, batches[0].num_rows()),
        };
        conform(&array, field.and_then(|field| field.ty).unwrap_or(column.ty), column, round)
    }
}

impl Reader for ParquetFile {
    fn names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }

    fn pieces(&self) -> usize {
        self.readings[0].metadata().num_row_groups().max(1)
    }

    fn survey(&self, _: usize) -> Result<Vec<(String, Guess)>> {
        Ok(self.fields.iter().map(|field| (field.name.clone(), field.ty.map(Guess::of).unwrap_or_default())).collect())
    }

    fn read(&self, group: usize, columns: Vec<Column>, limit: usize) -> Result<RowStream<'_>> {
        let groups = self.readings[0].metadata().row_groups();
        let mut done = groups.iter().take(group).map(|group| group.num_rows() as u64).sum::<u64>();
        let total = groups.iter().map(|group| group.num_rows() as u64).sum::<u64>();
        if total == 0 {
            let arrays = columns.iter().map(|column| new_null_array(&column.ty.to_arrow(), 0)).collect();
            let bytes_read = if group == 0 { self.file.bytes } else { 0 };
            return Ok(Box::new([Ok(Rows { arrays, count: 0, bytes_read })].into_iter()));
        }
        let row_bytes = (groups[group].total_byte_size() / groups[group].num_rows().max(1)).max(1) as usize;
        let rows = (CHUNK_BYTES / 2 / row_bytes).clamp(1, limit.min(BATCH_ROWS));
        let places = positions(&self.names(), &columns);
        let roots = Vec::from_iter(places.iter().flatten().copied());
        let twice = Vec::from_iter(roots.iter().copied().filter(|root| self.fields[*root].read_twice));
        let mut readers = [self.batches(0, group, &roots, rows)?, self.batches(1, group, &twice, rows)?];
        let mut waiting: Option<[RecordBatch; 2]> = None;
        let progress = move |rows: u64| (u128::from(self.file.bytes) * u128::from(rows) / u128::from(total)) as u64;
        let end = done + groups[group].num_rows() as u64;

        let mut next = move || -> Result<Option<Rows>> {
            let whole = match waiting.take() {
                Some(batches) => batches,
                None => match readers.each_mut().map(|reader| guarded(&self.file, || reader.next().transpose())) {
                    [Ok(Some(first)), Ok(Some(second))] if first.num_rows() == second.num_rows() => [first, second],
                    [Err(error), _] | [_, Err(error)] => return Err(error),
                    [Ok(None), _] if done == end => return Ok(None),
                    _ => return Err(self.file.error("the file is damaged: it does not hold the rows that it lists")),
                },
            };
            let (count, all) = (rows_in_chunk(&whole[0]), whole[0].num_rows());
            waiting = (count < all).then(|| whole.each_ref().map(|batch| batch.slice(count, all - count)));
            let batches = whole.map(|batch| batch.slice(0, count));
            let arrays = places.iter().zip(&columns).map(|(place, column)| {
                self.convert(&batches, place.map(|place| &self.fields[place]), column).map_err(|refusal| {
                    let row = refusal.row.map(|row| format!(", row {}", done + row as u64 + 1)).unwrap_or_default();
                    refusal.error.context(format_args!("{}{row}", self.file.path.display()))
                })
            });
            let arrays = arrays.collect::<Result<_>>()?;
            done += count as u64;
            Ok(Some(Rows { arrays, count, bytes_read: progress(done) - progress(done - count as u64) }))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

/// The library panics on some damaged files.
fn guarded<T, E: std::fmt::Display>(file: &InputFile, read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let damaged = |cause: &dyn std::fmt::Display| file.error(format!("the file is damaged or is not Parquet: {cause}"));
    catch_unwind(AssertUnwindSafe(read)).map_err(|_| damaged(&"it cannot be decoded"))?.map_err(|error| damaged(&error))
}

fn retyped(field: &FieldRef, ty: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(ty))
}

/// The type to read a field as. Views keep a long value that a dictionary repeats from being copied for a whole
/// batch, and microseconds hold the years that overflow an INT96's nanoseconds.
fn hint<'a>(field: &FieldRef, leaves: &mut impl Iterator<Item = &'a ColumnDescPtr>, inner: bool) -> Option<FieldRef> {
    use DataType::*;
    let ty = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|field| hint(field, leaves, true)).collect::<Option<_>>()?),
        List(item) => List(hint(item, leaves, true)?),
        LargeList(item) => LargeList(hint(item, leaves, true)?),
        ListView(item) => ListView(hint(item, leaves, true)?),
        LargeListView(item) => LargeListView(hint(item, leaves, true)?),
        FixedSizeList(item, size) => FixedSizeList(hint(item, leaves, true)?, *size),
        Map(entry, sorted) => Map(hint(entry, leaves, true)?, *sorted),
        stored => {
            let leaf = leaves.next()?;
            match (if let Dictionary(_, values) = stored { values } else { stored }, leaf.physical_type()) {
                (Timestamp(_, zone), Physical::INT96) => Timestamp(TimeUnit::Microsecond, zone.clone()),
                _ if leaf.converted_type() == ConvertedType::INTERVAL && inner => return None,
                _ if leaf.converted_type() == ConvertedType::INTERVAL => Interval(IntervalUnit::DayTime),
                (Utf8 | LargeUtf8, _) if !inner => Utf8View,
                (Binary | LargeBinary, Physical::BYTE_ARRAY) if !inner => BinaryView,
                _ => stored.clone(),
            }
        }
    };
    Some(retyped(field, ty))
}

/// How many of a batch's rows fill a chunk with their text and bytes.
fn rows_in_chunk(batch: &RecordBatch) -> usize {
    let views = Vec::from_iter(batch.columns().iter().filter_map(|array| {
        array.as_string_view_opt().map(|texts| texts.views()).or(array.as_binary_view_opt().map(|bytes| bytes.views()))
    }));
    let mut bytes = 0;
    let fills = |row: &usize| {
        // A view's low 32 bits are its value's length.
        bytes += views.iter().map(|views| views[*row] as u32 as usize).sum::<usize>();
        bytes >= CHUNK_BYTES / 2
    };
    (0..batch.num_rows()).find(fills).map_or(batch.num_rows(), |row| row + 1)
}

/// One array from the two readings of a column.
fn rejoin(first: &ArrayRef, second: &ArrayRef, round: bool) -> Result<ArrayRef, Refusal> {
    if let Some(days) = first.as_primitive_opt::<IntervalDayTimeType>() {
        let months = second.as_primitive::<IntervalYearMonthType>().values().iter();
        let intervals = (days.values().iter().zip(months)).map(|(time, months)| {
            IntervalMonthDayNano::new(*months, time.days, i64::from(time.milliseconds) * 1_000_000)
        });
        return Ok(Arc::new(PrimitiveArray::<IntervalMonthDayNanoType>::new(
            intervals.collect(),
            days.nulls().cloned(),
        )));
    }
    let (micros, nanos) =
        (first.as_primitive::<TimestampMicrosecondType>(), second.as_primitive::<TimestampNanosecondType>());
    // Nanoseconds wrap outside 1677 to 2262, which leaves this difference right.
    let rest = |row: usize| nanos.value(row).wrapping_sub(micros.value(row).wrapping_mul(1000));
    if !round && let Some(row) = (0..micros.len()).find(|row| micros.is_valid(*row) && rest(*row) != 0) {
        return Err(Refusal::finer_than_micros(row, Value::Timestamp(micros.value(row)), rest(row)));
    }
    let rounded = (0..micros.len()).map(|row| micros.value(row).saturating_add(rest(row) / 500)).collect();
    let rounded = PrimitiveArray::<TimestampMicrosecondType>::new(rounded, micros.nulls().cloned());
    Ok(Arc::new(rounded.with_data_type(first.data_type().clone())))
}
