//! Reads a batch: cell by cell, column by column, or as Arrow.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, OffsetBuffer, ScalarBuffer};
use arrow_data::ArrayData;
use arrow_schema::SchemaRef;

use super::{DIRECTORY, ENTRY};
use crate::wire::{Reader, malformed};
use crate::{Column, Result, Type, Value};

/// The body of a `Batch` frame. Every read is checked against its bounds.
#[derive(Clone, Debug)]
pub struct Batch {
    bytes: Vec<u8>,
    rows: usize,
}

/// The buffers of one column of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Cells<'a> {
    pub ty: Type,
    /// Empty if the column has no NULL.
    pub validity: &'a [u8],
    /// Bits, values of a fixed size, or offsets into `data`.
    pub values: &'a [u8],
    pub data: &'a [u8],
}

impl Batch {
    pub fn new(bytes: Vec<u8>) -> Result<Batch> {
        let rows = Reader(&bytes).u32()? as usize;
        Ok(Batch { bytes, rows })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Where a column's validity, values and data lie.
    #[inline(always)]
    fn buffers(&self, column: usize, ty: Type) -> Result<[Range<usize>; 3]> {
        let outside = || malformed("a column lies outside its batch");
        let number = |at: usize| {
            let bytes = self.bytes.get(at..).and_then(<[u8]>::first_chunk);
            bytes.map(|bytes| u32::from_le_bytes(*bytes) as usize).ok_or_else(outside)
        };
        let entry = DIRECTORY + ENTRY * column;
        let (validity, values, data) = (number(entry)?, number(entry + 4)?, number(entry + 8)?);
        let bits = self.rows.div_ceil(8);
        let (values_length, data_length) = match ty.size() {
            Some(size) => (size * self.rows, 0),
            None if ty == Type::Boolean => (bits, 0),
            None => (4 * (self.rows + 1), number(values + 4 * self.rows)?),
        };
        let validity = if validity == 0 { 0..0 } else { validity..validity + bits };
        let buffers = [validity, values..values + values_length, data..data + data_length];
        match buffers.iter().all(|buffer| buffer.end <= self.bytes.len()) {
            true => Ok(buffers),
            false => Err(outside()),
        }
    }

    #[inline(always)]
    pub fn column(&self, column: usize, ty: Type) -> Result<Cells<'_>> {
        let [validity, values, data] = self.buffers(column, ty)?;
        Ok(Cells { ty, validity: &self.bytes[validity], values: &self.bytes[values], data: &self.bytes[data] })
    }

    pub fn columns(&self, columns: &[Column]) -> Result<Vec<Cells<'_>>> {
        columns.iter().enumerate().map(|(index, column)| self.column(index, column.ty)).collect()
    }

    /// The same memory as Arrow arrays. `schema` is that of `columns`.
    pub fn into_arrow(self, columns: &[Column], schema: SchemaRef) -> Result<RecordBatch> {
        let invalid = |error: arrow_schema::ArrowError| malformed(&error.to_string());
        let places = columns.iter().enumerate().map(|(index, column)| self.buffers(index, column.ty));
        let places = places.collect::<Result<Vec<_>>>()?;
        let whole = Buffer::from_vec(self.bytes);
        let arrays = places.into_iter().zip(columns).map(|(buffers, column)| {
            let [validity, values, data] = buffers.map(|buffer| whole.slice_with_length(buffer.start, buffer.len()));
            let validity = Some(validity).filter(|bits| !bits.is_empty());
            if matches!(column.ty, Type::Text | Type::Json)
                && let Some(offsets) = offsets(&values)
            {
                // This checks the same as the builder below, in a third of the time.
                let nulls = validity.map(|bits| BooleanBuffer::new(bits, 0, self.rows).into());
                return StringArray::try_new(offsets, data, nulls).map(|texts| Arc::new(texts) as ArrayRef);
            }
            let variable = matches!(column.ty, Type::Text | Type::Json | Type::Binary);
            ArrayData::builder(column.ty.to_arrow())
                .len(self.rows)
                .null_bit_buffer(validity)
                .buffers(if variable { vec![values, data] } else { vec![values] })
                .align_buffers(true)
                .build()
                .map(make_array)
        });
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        RecordBatch::try_new_with_options(schema, arrays.collect::<Result<_, _>>().map_err(invalid)?, &options)
            .map_err(invalid)
    }
}

/// Each method takes a row below the batch's row count.
impl<'a> Cells<'a> {
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        !self.validity.is_empty() && !bit(self.validity, row)
    }

    /// The bytes of a text or binary cell.
    #[inline]
    pub fn bytes(&self, row: usize) -> Result<&'a [u8]> {
        let (offsets, _) = self.values.as_chunks();
        let [start, end] = [row, row + 1].map(|index| u32::from_le_bytes(offsets[index]) as usize);
        self.data.get(start..end).ok_or_else(|| malformed("a cell lies outside its column"))
    }

    #[inline]
    pub fn value(&self, row: usize) -> Result<Value<'a>> {
        match (self.ty, self.ty.size()) {
            _ if self.is_null(row) => Ok(Value::Null),
            (ty, Some(size)) => Reader(&self.values[size * row..]).value_of(ty),
            (Type::Boolean, _) => Ok(bit(self.values, row).into()),
            (Type::Binary, _) => self.bytes(row).map(Value::from),
            _ => std::str::from_utf8(self.bytes(row)?).map(Value::from).map_err(|_| malformed("text is not UTF-8")),
        }
    }
}

/// `None` for those that Arrow would panic at.
fn offsets(values: &Buffer) -> Option<OffsetBuffer<i32>> {
    let offsets = values.as_ptr().cast::<i32>().is_aligned().then(|| ScalarBuffer::<i32>::from(values.clone()))?;
    let ascend = offsets.iter().zip(&offsets[1..]).fold(offsets[0] >= 0, |ascend, (one, next)| ascend & (one <= next));
    ascend.then(|| OffsetBuffer::new(offsets))
}

fn bit(bits: &[u8], index: usize) -> bool {
    bits[index / 8] & (1 << (index % 8)) != 0
}
