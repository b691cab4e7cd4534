//! Rows with their sort keys.

use std::io::{self, Read, Write};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch};
use arrow::compute::interleave;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use keyway_protocol::{Result, SqlState};

pub(crate) struct Rows {
    pub columns: Vec<ArrayRef>,
    pub keys: BinaryArray,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// The bytes that each row adds to a batch.
    pub fn sizes(&self) -> Vec<u32> {
        let fixed = |column: &ArrayRef| match column.data_type() {
            DataType::Utf8 | DataType::Binary => size_of::<i32>(),
            DataType::FixedSizeBinary(width) => *width as usize,
            other => other.primitive_width().unwrap_or_default(),
        };
        let mut sizes = vec![self.columns.iter().map(fixed).sum::<usize>() as u32; self.len()];
        for column in &self.columns {
            let offsets = match column.data_type() {
                DataType::Utf8 => column.as_string::<i32>().offsets(),
                DataType::Binary => column.as_binary::<i32>().offsets(),
                _ => continue,
            };
            sizes.iter_mut().zip(offsets.lengths()).for_each(|(size, more)| *size = size.saturating_add(more as u32));
        }
        sizes
    }

    /// What each row counts towards the size of a block or batch: its size, or more if its key dwarfs it.
    pub(super) fn weights(&self) -> Vec<u32> {
        let mut weights = self.sizes();
        let keys = self.keys.offsets().lengths();
        weights.iter_mut().zip(keys).for_each(|(weight, key)| *weight = (*weight).max(key as u32 / 4));
        weights
    }

    pub(super) fn memory(&self) -> usize {
        self.keys.get_array_memory_size() + self.columns.iter().map(Array::get_array_memory_size).sum::<usize>()
    }

    /// The first 16 bytes of a row's key, which settle most comparisons.
    #[inline]
    pub(super) fn head(&self, row: usize) -> u128 {
        let key = self.keys.value(row);
        u128::from_be_bytes(key.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..key.len()].copy_from_slice(key);
            padded
        }))
    }

    /// Copies the rows that `picks` name as (source, row).
    pub(super) fn gather(sources: &[&Rows], picks: &[(usize, usize)]) -> Result<Rows> {
        let gather = |arrays: Vec<&dyn Array>| {
            interleave(&arrays, picks).map_err(|cause| SqlState::LIMIT_EXCEEDED.error(format!("sorting rows: {cause}")))
        };
        let column = |index: usize| gather(sources.iter().map(|rows| rows.columns[index].as_ref()).collect());
        let keys = gather(sources.iter().map(|rows| &rows.keys as &dyn Array).collect())?.as_binary().clone();
        Ok(Rows { columns: (0..sources[0].columns.len()).map(column).collect::<Result<_>>()?, keys })
    }

    pub(super) fn write(self, out: impl Write) -> io::Result<()> {
        let arrays = self.columns.into_iter().chain([Arc::new(self.keys) as ArrayRef]);
        let write = || {
            let batch = RecordBatch::try_from_iter(arrays.map(|array| ("", array)))?;
            StreamWriter::try_new(out, batch.schema_ref())?.write(&batch)
        };
        write().map_err(keyway_store::io_error)
    }

    pub(super) fn read(content: impl Read) -> io::Result<Rows> {
        let missing = || ArrowError::IpcError("a block is empty".into());
        let read = || StreamReader::try_new(content, None)?.next().ok_or_else(missing)?;
        let (_, mut columns, _) = read().map_err(keyway_store::io_error)?.into_parts();
        let keys = columns.pop().ok_or(io::ErrorKind::InvalidData)?.as_binary().clone();
        Ok(Rows { columns, keys })
    }
}
