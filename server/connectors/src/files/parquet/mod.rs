//! Reads Parquet, a row group at a time.

mod input;
mod statistics;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, RecordBatch, make_array, new_null_array};
use arrow::datatypes::{
    DataType, FieldRef, IntervalDayTimeType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
    IntervalYearMonthType, Schema, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use keyway_protocol::{Column, Error, Result, Type, Value};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::ColumnDescPtr;

use super::file::InputFile;
use super::{CHUNK_BYTES, Reader, Rows, Run, Runs, position, positions, repeated};
use crate::arrays::{Refusal, conform};
use crate::cells::Guess;
use input::Input;
pub use statistics::{Bounds, may_hold};

const BATCH_ROWS: usize = 16_384;

pub struct ParquetFile {
    file: Arc<InputFile>,
    fields: Vec<Field>,
    /// No Arrow type that the library offers holds all of an INT96 or an INTERVAL, so they are read twice: for their
    /// microseconds or days, then for their nanoseconds or months.
    readings: [ArrowReaderMetadata; 2],
}

#[derive(Clone, Copy)]
enum Reading {
    First,
    Second,
}

struct Field {
    name: String,
    /// `None` for a column that can only be NULL.
    ty: Option<Type>,
    read_twice: bool,
}

impl ParquetFile {
    pub fn open(file: Arc<InputFile>) -> Result<Self> {
        let input = Input::footer(&file)?;
        let stored = input.guarded(|| ArrowReaderMetadata::load(&input, ArrowReaderOptions::new()))?;
        let mut leaves = stored.parquet_schema().columns().iter();
        let (mut fields, mut first, mut second) = (Vec::new(), Vec::new(), Vec::new());
        for field in stored.schema().fields() {
            let unreadable = || file.error(format!("column {:?} has a type that cannot be read", field.name()));
            let leaf = leaves.clone().next().filter(|_| !field.data_type().is_nested());
            let other = hint(field, &mut leaves.clone(), Reading::Second, false).ok_or_else(unreadable)?;
            let hinted = hint(field, &mut leaves, Reading::First, false).ok_or_else(unreadable)?;
            let logical = leaf.and_then(|leaf| leaf.logical_type_ref());
            let ty = match (Type::from_arrow(hinted.data_type()).ok_or_else(unreadable)?, field.extension_type_name()) {
                (Type::Text, name) if name == Some("arrow.json") || logical == Some(&LogicalType::Json) => Type::Json,
                (Type::Uuid, name) if name != Some("arrow.uuid") && logical != Some(&LogicalType::Uuid) => Type::Binary,
                (ty, _) => ty,
            };
            let ty = (!field.data_type().is_null()).then_some(ty);
            fields.push(Field { name: field.name().clone(), ty, read_twice: other != hinted });
            second.push(other);
            first.push(hinted);
        }
        if let Some(name) = repeated(fields.iter().map(|field| &field.name)) {
            return Err(file.error(format!("two columns are named {name:?}; names match without regard to case")));
        }
        let reading = |fields| {
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
            input.guarded(|| ArrowReaderMetadata::try_new(stored.metadata().clone(), options))
        };
        Ok(ParquetFile { readings: [reading(first)?, reading(second)?], fields, file })
    }

    fn batches(
        &self,
        reading: Reading,
        group: usize,
        roots: &[usize],
        rows: usize,
    ) -> Result<(Input, ParquetRecordBatchReader)> {
        let metadata = &self.readings[reading as usize];
        let is_wanted = |leaf: &usize| roots.contains(&metadata.parquet_schema().get_column_root_idx(*leaf));
        let chunks = metadata.metadata().row_group(group).columns().iter().enumerate();
        let input = Input::columns(&self.file, chunks.filter(|(leaf, _)| is_wanted(leaf)).map(|(_, chunk)| chunk))?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(input.clone(), metadata.clone())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), roots.iter().copied()))
            .with_row_groups(vec![group])
            .with_batch_size(rows);
        input.guarded(|| builder.build()).map(|reader| (input, reader))
    }

    /// One batch from the two readings of some rows.
    fn rejoined(&self, first: RecordBatch, second: &RecordBatch) -> Result<RecordBatch, Refusal> {
        let columns = first.schema_ref().fields().iter().zip(first.columns()).map(|(field, array)| {
            let array = match second.column_by_name(field.name()) {
                Some(second) => rejoin(array, second, self.file.options.round),
                None => Ok(array.clone()),
            };
            array.map(|array| (field.name(), array)).map_err(|refusal| refusal.in_column(field.name()))
        });
        if second.num_columns() == 0 {
            return Ok(first);
        }
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        Ok(RecordBatch::try_from_iter(columns).expect("the columns are of one length"))
    }

    fn convert(&self, batch: &RecordBatch, field: Option<&Field>, column: &Column) -> Result<ArrayRef, Refusal> {
        let array = field.and_then(|field| batch.column_by_name(&field.name)).cloned();
        let array = array.unwrap_or_else(|| new_null_array(&DataType::Null, batch.num_rows()));
        conform(&array, field.and_then(|field| field.ty).unwrap_or(column.ty), column, self.file.options.round)
    }

    fn rows_before(&self, group: usize) -> u64 {
        self.readings[0].metadata().row_groups().iter().take(group).map(|group| group.num_rows() as u64).sum()
    }

    fn row(&self, before: u64) -> String {
        format!("{}, row {}", self.file.path.display(), before + 1)
    }

    /// The error for a batch that has some rows of the file before it.
    fn refused(&self, refusal: Refusal, before: u64) -> Error {
        match refusal.row {
            Some(row) => refusal.error.context(self.row(before + row as u64)),
            None => refusal.error.context(self.file.path.display()),
        }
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
        let guess = |field: &Field| field.ty.map(|ty| Guess::of(ty, || self.file.column(&field.name)));
        Ok(self.fields.iter().map(|field| (field.name.clone(), guess(field).unwrap_or_default())).collect())
    }

    fn place(&self, group: usize, row: u64) -> Result<String> {
        Ok(self.row(self.rows_before(group) + row))
    }

    fn rows(&self) -> Option<u64> {
        Some(self.rows_before(self.pieces()))
    }

    fn bounds(&self, group: usize, column: &Column) -> Bounds {
        let field = position(&self.names(), &column.name).map(|place| &self.fields[place]);
        let bounds = |field: &Field| Bounds::of_group(&self.readings[0], group, &field.name, field.ty?, column.ty);
        field.filter(|field| !field.read_twice).and_then(bounds).unwrap_or_default()
    }

    fn read(self: Arc<Self>, group: usize, columns: Arc<[Column]>, limit: usize) -> Result<Runs> {
        Ok(Box::new(std::iter::once_with(move || self.run(group, columns, limit))))
    }
}

impl ParquetFile {
    fn run(self: Arc<Self>, group: usize, columns: Arc<[Column]>, limit: usize) -> Result<Run> {
        let groups = self.readings[0].metadata().row_groups();
        let (mut done, total) = (self.rows_before(group), self.rows_before(groups.len()));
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
        let mut readers =
            [self.batches(Reading::First, group, &roots, rows)?, self.batches(Reading::Second, group, &twice, rows)?];
        let mut waiting: Option<RecordBatch> = None;
        let bytes = self.file.bytes;
        let progress = move |rows: u64| (u128::from(bytes) * u128::from(rows) / u128::from(total)) as u64;
        let end = done + groups[group].num_rows() as u64;

        let mut next = move || -> Result<Option<Rows>> {
            let whole = match waiting.take() {
                Some(batch) => batch,
                None => match readers.each_mut().map(|(input, reader)| input.guarded(|| reader.next().transpose())) {
                    [Ok(Some(first)), Ok(Some(second))] if first.num_rows() == second.num_rows() => {
                        self.rejoined(first, &second).map_err(|refusal| self.refused(refusal, done))?
                    }
                    [Err(error), _] | [_, Err(error)] => return Err(error),
                    [Ok(None), _] if done == end => return Ok(None),
                    _ => return Err(self.file.error("the file is damaged: it does not hold the rows that it lists")),
                },
            };
            let (count, all) = (rows_in_chunk(&whole), whole.num_rows());
            waiting = (count < all).then(|| whole.slice(count, all - count));
            let batch = whole.slice(0, count);
            let arrays = places.iter().zip(&*columns).map(|(place, column)| {
                let field = place.map(|place| &self.fields[place]);
                self.convert(&batch, field, column).map_err(|refusal| self.refused(refusal, done))
            });
            let arrays = arrays.collect::<Result<_>>()?;
            done += count as u64;
            Ok(Some(Rows { arrays, count, bytes_read: progress(done) - progress(done - count as u64) }))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

/// The type to read a field as. Views keep a long value that a dictionary repeats from being copied for a whole
/// batch, and microseconds hold the years that overflow an INT96's nanoseconds.
fn hint<'a>(
    field: &FieldRef,
    leaves: &mut impl Iterator<Item = &'a ColumnDescPtr>,
    reading: Reading,
    inner: bool,
) -> Option<FieldRef> {
    use DataType::*;
    let ty = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|field| hint(field, leaves, reading, true)).collect::<Option<_>>()?),
        List(item) => List(hint(item, leaves, reading, true)?),
        LargeList(item) => LargeList(hint(item, leaves, reading, true)?),
        ListView(item) => ListView(hint(item, leaves, reading, true)?),
        LargeListView(item) => LargeListView(hint(item, leaves, reading, true)?),
        FixedSizeList(item, size) => FixedSizeList(hint(item, leaves, reading, true)?, *size),
        Map(entry, sorted) => Map(hint(entry, leaves, reading, true)?, *sorted),
        stored => {
            let leaf = leaves.next()?;
            let (time_unit, interval_unit) = match reading {
                Reading::First => (TimeUnit::Microsecond, IntervalUnit::DayTime),
                Reading::Second => (TimeUnit::Nanosecond, IntervalUnit::YearMonth),
            };
            match (if let Dictionary(_, values) = stored { values } else { stored }, leaf.physical_type()) {
                (Timestamp(_, zone), Physical::INT96) => Timestamp(time_unit, zone.clone()),
                _ if leaf.converted_type() == ConvertedType::INTERVAL && inner => return None,
                _ if leaf.converted_type() == ConvertedType::INTERVAL => Interval(interval_unit),
                (Utf8 | LargeUtf8, _) if !inner => Utf8View,
                (Binary | LargeBinary, Physical::BYTE_ARRAY) if !inner => BinaryView,
                _ => stored.clone(),
            }
        }
    };
    Some(Arc::new(field.as_ref().clone().with_data_type(ty)))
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
    if first.data_type() == second.data_type() {
        return Ok(first.clone());
    }
    if first.data_type().is_nested() {
        let (data, other) = (first.to_data(), second.to_data());
        let children = data.child_data().iter().zip(other.child_data()).map(|(child, other)| {
            let child = rejoin(&make_array(child.clone()), &make_array(other.clone()), round);
            child.map(|child| child.to_data()).map_err(|refusal| refusal.within(first))
        });
        let children = children.collect::<Result<_, _>>()?;
        return Ok(make_array(data.into_builder().child_data(children).build().expect("only values have changed")));
    }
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
