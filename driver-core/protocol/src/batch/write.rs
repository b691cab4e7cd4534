//! Lays out slices of Arrow arrays as one batch.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, downcast_primitive_array};
use arrow_buffer::{BooleanBuffer, ToByteSlice, bit_mask};
use arrow_schema::DataType;

use super::{DIRECTORY, ENTRY};
use crate::wire::Writer;

/// Some rows of some arrays, whose types are those of [`crate::Type::to_arrow`].
#[derive(Clone, Debug)]
pub struct Slice<'a> {
    pub arrays: &'a [ArrayRef],
    pub rows: Range<usize>,
}

/// Touches the start of each slice in each of these columns. Stored rows are seldom in the processor's cache, and
/// this way it waits for many lines at once rather than for each in turn.
pub fn prefetch(slices: &[Slice], columns: &[usize]) {
    let (mut places, mut count) = ([Default::default(); 24], 0);
    for Slice { arrays, rows: Range { start, end } } in slices {
        for column in columns {
            let array = arrays[*column].as_ref();
            places[count] = match (variable(array), array.data_type().primitive_width()) {
                (Some((offsets, bytes)), _) => (bytes, &offsets[*start..=*end]),
                (None, Some(size)) => (&values(array)[size * start..size * end], &[][..]),
                (None, None) => continue,
            };
            count += 1;
            if count == places.len() {
                touch(&places[..std::mem::take(&mut count)]);
            }
        }
    }
    touch(&places[..count]);
}

/// Loops this tight let the processor run ahead of the loads: first to the offsets, then to the bytes.
fn touch(places: &[(&[u8], &[i32])]) {
    const LINE: usize = 64;
    const MOST_BYTES: usize = 16 * LINE;
    let mut touched = 0;
    for (bytes, offsets) in places {
        let ends = offsets.first().zip(offsets.last());
        touched ^= ends.map_or_else(|| bytes.last().copied().unwrap_or(0), |(first, last)| (first ^ last) as u8);
    }
    for (bytes, offsets) in places {
        let ends = offsets.first().zip(offsets.last());
        let bytes = ends.map_or(*bytes, |(first, last)| &bytes[*first as usize..*last as usize]);
        let bytes = &bytes[..bytes.len().min(MOST_BYTES)];
        touched ^= bytes.iter().step_by(LINE).chain(bytes.last()).fold(0, |sum, byte| sum ^ byte);
    }
    std::hint::black_box(touched);
}

impl Slice<'_> {
    /// About how many bytes these columns of the slice take in a batch.
    pub fn size(&self, columns: &[usize]) -> usize {
        let size = |array: &ArrayRef| match variable(array) {
            Some((offsets, _)) => (offsets[self.rows.end] - offsets[self.rows.start]) as usize + 4 * self.rows.len(),
            None => array.data_type().primitive_width().unwrap_or(16) * self.rows.len(),
        };
        columns.iter().map(|column| size(&self.arrays[*column])).sum()
    }
}

/// Appends a batch with the given columns of all the slices, of which there is at least one.
pub fn write(slices: &[Slice], columns: &[usize], out: &mut Vec<u8>) {
    let base = out.len();
    let rows: usize = slices.iter().map(|slice| slice.rows.len()).sum();
    out.u32(rows as u32);
    out.resize(base + DIRECTORY + ENTRY * columns.len(), 0);
    for (index, &column) in columns.iter().enumerate() {
        let parts = || slices.iter().map(|slice| (slice.arrays[column].as_ref(), slice.rows.clone()));
        // Aligns the next buffer and enters it in the directory.
        let begin = |out: &mut Vec<u8>, buffer: usize, alignment: usize| {
            let position = (out.len() - base).next_multiple_of(alignment);
            out.resize(base + position, 0);
            let entry = base + DIRECTORY + ENTRY * index + 4 * buffer;
            out[entry..entry + 4].copy_from_slice(&(position as u32).to_le_bytes());
        };
        if parts().any(|(array, _)| array.nulls().is_some_and(|nulls| nulls.null_count() > 0)) {
            begin(out, 0, 1);
            bits(parts().map(|(array, rows)| (array.nulls().map(|nulls| nulls.inner()), rows)), rows, out);
        }
        match slices[0].arrays[column].data_type() {
            DataType::Boolean => {
                begin(out, 1, 1);
                bits(parts().map(|(array, rows)| (Some(array.as_boolean().values()), rows)), rows, out);
            }
            DataType::Utf8 | DataType::Binary => {
                let parts = || parts().filter_map(|(array, rows)| Some((variable(array)?, rows)));
                begin(out, 1, 4);
                out.u32(0);
                let mut total = 0;
                for ((offsets, _), rows) in parts() {
                    let (shift, start) = (total - offsets[rows.start], out.len());
                    out.resize(start + 4 * rows.len(), 0);
                    for (slot, end) in out[start..].as_chunks_mut().0.iter_mut().zip(&offsets[rows.start + 1..]) {
                        *slot = end.wrapping_add(shift).to_le_bytes();
                    }
                    total = offsets[rows.end].wrapping_add(shift);
                }
                begin(out, 2, 1);
                for ((offsets, bytes), rows) in parts() {
                    out.raw(&bytes[offsets[rows.start] as usize..offsets[rows.end] as usize]);
                }
            }
            fixed => {
                let size = fixed.primitive_width().unwrap_or(16);
                begin(out, 1, size);
                parts().for_each(|(array, rows)| out.raw(&values(array)[size * rows.start..size * rows.end]));
            }
        }
    }
}

/// Joins runs of bits; a missing buffer stands for set ones.
fn bits<'a>(parts: impl Iterator<Item = (Option<&'a BooleanBuffer>, Range<usize>)>, count: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + count.div_ceil(8), 0);
    let (bits, mut written) = (&mut out[start..], 0);
    for (part, rows) in parts {
        match part {
            Some(part) => _ = bit_mask::set_bits(bits, part.values(), written, part.offset() + rows.start, rows.len()),
            None => (written..written + rows.len()).for_each(|bit| bits[bit / 8] |= 1 << (bit % 8)),
        }
        written += rows.len();
    }
}

fn variable(array: &dyn Array) -> Option<(&[i32], &[u8])> {
    match array.data_type() {
        DataType::Utf8 => Some(array.as_string::<i32>()).map(|text| (text.value_offsets(), text.value_data())),
        DataType::Binary => Some(array.as_binary::<i32>()).map(|bytes| (bytes.value_offsets(), bytes.value_data())),
        _ => None,
    }
}

fn values(array: &dyn Array) -> &[u8] {
    downcast_primitive_array! {
        array => array.values().to_byte_slice(),
        _ => array.as_fixed_size_binary().value_data(),
    }
}
