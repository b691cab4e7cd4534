//! Gathers a result's values in Arrow's buffers, and gives them out in bounded batches.

use std::fmt::Display;
use std::mem::replace;
use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryArray, BooleanArray, NullBufferBuilder, RecordBatch, RecordBatchOptions, StringArray,
    make_array,
};
use arrow::buffer::{BooleanBuffer, MutableBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowNativeType, SchemaRef};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use keyway_protocol::{Column, Error, Result, SqlState, Type, schema};

use crate::{conform, shown};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 2 << 20;

/// A result that is arriving.
pub trait Cursor: Send {
    /// What each column is decoded as.
    fn types(&self) -> Vec<Type>;

    /// Adds rows until the batch is full, or gives false at the result's end.
    fn read(&mut self, batch: &mut Batch) -> impl Future<Output = Result<bool>> + Send;
}

pub fn batches<'a>(
    start: impl Future<Output = Result<impl Cursor + 'a>> + Send + 'a,
    columns: &'a [Column],
    rowset: Option<u32>,
) -> BoxStream<'a, Result<RecordBatch>> {
    let all = move |cursor| {
        let batch = Batch::new(Cursor::types(&cursor), columns, rowset);
        stream::try_unfold((cursor, batch, true), |(mut cursor, mut batch, more)| async move {
            let more = more && Cursor::read(&mut cursor, &mut batch).await?;
            Ok(batch.finish()?.map(|rows| (rows, (cursor, batch, more))))
        })
    };
    stream::once(start).map_ok(all).try_flatten().boxed()
}

pub struct Batch<'a> {
    pub sinks: Vec<Sink<'a>>,
    schema: SchemaRef,
    rows: usize,
    max_rows: usize,
    bytes: usize,
    /// What a row takes even if its values are NULL.
    least_row: usize,
}

impl<'a> Batch<'a> {
    pub fn new(types: Vec<Type>, columns: &'a [Column], rowset: Option<u32>) -> Batch<'a> {
        let sinks = types.into_iter().zip(columns).map(|(ty, column)| Sink::new(ty, column, 0, 0)).collect();
        let max_rows = rowset.map_or(BATCH_ROWS, |rows| rows.max(1) as usize);
        let least_row = columns.iter().map(|column| column.ty.size().unwrap_or(4)).sum();
        Batch { sinks, schema: schema(columns), rows: 0, max_rows, bytes: 0, least_row }
    }

    /// Refuses a result that has other columns than are wanted of it.
    pub fn check_count(found: usize, columns: &[Column]) -> Result<()> {
        let message = || format!("the statement gives {found} columns, and {} are expected", columns.len());
        if columns.is_empty() || found == columns.len() {
            Ok(())
        } else {
            Err(SqlState::SOURCE_FAILED.error(message()))
        }
    }

    /// Counts a row that took `bytes` on the wire. True if the batch is full.
    #[inline]
    pub fn end_row(&mut self, bytes: usize) -> bool {
        self.rows += 1;
        self.bytes += bytes.max(self.least_row);
        self.rows == self.max_rows || self.bytes >= BATCH_BYTES
    }

    pub fn finish(&mut self) -> Result<Option<RecordBatch>> {
        let is_full = self.rows == self.max_rows || self.bytes >= BATCH_BYTES;
        let (rows @ 1.., _) = (replace(&mut self.rows, 0), replace(&mut self.bytes, 0)) else { return Ok(None) };
        let array = |sink: &mut Sink| {
            // A full batch is likely to be followed by one of its size.
            let bytes = (sink.values.len() + sink.values.len() / 16).min(BATCH_BYTES);
            let (next_rows, bytes) = if is_full { (rows, bytes) } else { (0, 0) };
            replace(sink, Sink::new(sink.ty, sink.column, next_rows, bytes)).finish(rows)
        };
        let arrays = self.sinks.iter_mut().map(array).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(Some(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).expect("they conform")))
    }
}

/// One column's values as `ty`, on their way into `column`.
pub struct Sink<'a> {
    pub ty: Type,
    column: &'a Column,
    /// Of each value; a boolean takes a byte. Zero where they vary.
    size: usize,
    values: MutableBuffer,
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl<'a> Sink<'a> {
    fn new(ty: Type, column: &'a Column, rows: usize, bytes: usize) -> Sink<'a> {
        let size = ty.size().unwrap_or((ty == Type::Boolean).into());
        let offsets = if size == 0 { Vec::with_capacity(rows) } else { Vec::new() };
        Sink { ty, column, size, values: MutableBuffer::new(bytes), offsets, nulls: NullBufferBuilder::new(rows) }
    }

    #[inline]
    pub fn null(&mut self) {
        match self.size {
            0 => self.offsets.push(self.values.len() as i32),
            size => self.values.extend_zeros(size),
        }
        self.nulls.append_null();
    }

    /// A value of the type's own size.
    #[inline]
    pub fn fixed(&mut self, value: impl ArrowNativeType) {
        self.values.push(value);
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        if self.size == 0 {
            self.offsets.push(self.values.len() as i32);
        }
        self.values.extend_from_slice(bytes);
        self.nulls.append_non_null();
    }

    /// Into any type of integer, or a decimal with no places that holds it.
    #[inline]
    pub fn integer(&mut self, value: i128) -> Result<()> {
        let pushed = match self.size {
            1 => i8::try_from(value).map(|value| self.fixed(value)),
            2 => i16::try_from(value).map(|value| self.fixed(value)),
            4 => i32::try_from(value).map(|value| self.fixed(value)),
            8 => i64::try_from(value).map(|value| self.fixed(value)),
            _ => {
                self.fixed(value);
                Ok(())
            }
        };
        pushed.map_err(|_| self.misfit(value))
    }

    /// The error for a value that the type cannot hold.
    #[cold]
    pub fn misfit(&self, value: impl Display) -> Error {
        let state = if self.ty.is_number() { SqlState::OUT_OF_RANGE } else { SqlState::DATETIME_OVERFLOW };
        let state = if self.ty == Type::Json { SqlState::INVALID_TEXT } else { state };
        let (name, value, ty) = (&self.column.name, shown(&value.to_string()), self.ty);
        state.error(format!("column {name:?}: {value} does not fit {ty}; declare a type that holds it, or VARCHAR"))
    }

    fn finish(mut self, rows: usize) -> Result<ArrayRef> {
        let (column, nulls) = (self.column, self.nulls.finish());
        let has_no_checks = column.width.is_none() && (column.nullable || nulls.is_none());
        let array: ArrayRef = match (self.ty, self.size) {
            (Type::Boolean, _) => {
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(rows, |row| self.values[row] != 0), nulls))
            }
            (_, 1..) => {
                let data = ArrayData::builder(self.ty.to_arrow()).len(rows).nulls(nulls);
                make_array(data.add_buffer(self.values.into()).build().expect("each value has its type's size"))
            }
            (_, 0) => {
                let too_long = |_| SqlState::LIMIT_EXCEEDED.error(format!("column {:?}: a value of 2 GB", column.name));
                self.offsets.push(self.values.len().try_into().map_err(too_long)?);
                let bytes = BinaryArray::new(OffsetBuffer::new(self.offsets.into()), self.values.into(), nulls);
                let not_text = |_| SqlState::INVALID_TEXT.error(format!("column {:?}: text is not UTF-8", column.name));
                match self.ty {
                    Type::Binary => Arc::new(bytes),
                    _ => Arc::new(StringArray::try_from_binary(bytes).map_err(not_text)?),
                }
            }
        };
        match self.ty == column.ty && has_no_checks {
            true => Ok(array),
            false => conform(&array, self.ty, column, false).map_err(|refusal| refusal.error),
        }
    }
}
