//! The bytes that rows and index entries are sorted by. All numbers are big-endian.

use arrow::array::{Array, ArrayRef, BinaryArray, BinaryBuilder, RecordBatch};
use keyway_protocol::Result;
use keyway_protocol::key::{Scheme, encode_row};
use keyway_store::Place;

use super::Layout;

/// Where a row is in the input.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub part: u32,
    pub row: u64,
}

/// For each row: its partition under `scheme` (2 bytes), its key, its `order_by` values, its origin (12 bytes) and
/// the length of its key (4 bytes).
pub(super) fn of_rows(
    layout: &Layout,
    scheme: &Scheme,
    batch: &RecordBatch,
    key: &[ArrayRef],
    first: Origin,
) -> Result<BinaryArray> {
    each_row(batch.num_rows(), |row, out| {
        out.extend([0, 0]);
        encode_row(key, row, out)?;
        let (partition, key_length) = (scheme.partition(&out[2..]) as u16, out.len() as u32 - 2);
        out[..2].copy_from_slice(&partition.to_be_bytes());
        for order in &layout.order {
            let (start, column) = (out.len(), &batch.columns()[order.column..=order.column]);
            // As in SQL, NULL is the greatest.
            out.push(column[0].is_null(row).into());
            encode_row(column, row, out)?;
            if order.descending {
                out[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
        }
        out.extend(first.part.to_be_bytes());
        out.extend((first.row + row as u64).to_be_bytes());
        out.extend(key_length.to_be_bytes());
        Ok(())
    })
}

/// The table's own key, within the sort key of a row.
pub(super) fn key(sort_key: &[u8]) -> &[u8] {
    let length = u32::from_be_bytes(*sort_key.last_chunk().expect("a sort key ends with a length"));
    &sort_key[2..2 + length as usize]
}

/// Where each partition after the first begins. Rows for a range scheme were sorted as one partition.
pub(super) fn partition_bounds(scheme: &Scheme) -> Vec<Vec<u8>> {
    match scheme {
        Scheme::Hash { partitions } => (1..*partitions as u16).map(|number| number.to_be_bytes().into()).collect(),
        Scheme::Range { bounds } => bounds.iter().map(|bound| [&[0, 0], bound.as_slice()].concat()).collect(),
    }
}

/// For each row of a stored batch: the number of an index file (4 bytes), the row's values and its place (8 bytes).
pub(super) fn of_entries(file: usize, values: &[ArrayRef], batch: u32) -> Result<BinaryArray> {
    each_row(values[0].len(), |row, out| {
        out.extend((file as u32).to_be_bytes());
        encode_row(values, row, out)?;
        out.extend(Place::new(batch, row as u16).0.to_be_bytes());
        Ok(())
    })
}

/// The values and the place, within the sort key of an index entry.
pub(super) fn entry(sort_key: &[u8]) -> (&[u8], Place) {
    let (values, place) = sort_key[4..].split_last_chunk().expect("a sort key ends with a place");
    (values, Place(u64::from_be_bytes(*place)))
}

/// Where each index file after the first begins.
pub(super) fn file_bounds(files: usize) -> Vec<Vec<u8>> {
    (1..files as u32).map(|number| number.to_be_bytes().into()).collect()
}

fn each_row(rows: usize, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>) -> Result<BinaryArray> {
    let (mut keys, mut key) = (BinaryBuilder::with_capacity(rows, rows * 28), Vec::new());
    for row in 0..rows {
        key.clear();
        write(row, &mut key)?;
        keys.append_value(&key);
    }
    Ok(keys.finish())
}
