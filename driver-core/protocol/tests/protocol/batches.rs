//! Batches read back as they were written.

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use keyway_protocol::batch::{self, Batch, Slice};
use keyway_protocol::wire::Writer;
use keyway_protocol::{Column, Type, Value, schema};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::generate::{exactly, present, seeded, ty, value};

/// Arrays, and the rows of them to send.
#[derive(Clone, Debug)]
struct Piece {
    columns: Vec<Vec<Value<'static>>>,
    rows: std::ops::Range<usize>,
}

/// An array that begins a few rows into its buffers.
fn array(ty: Type, values: &[Value]) -> ArrayRef {
    const SKIPPED: usize = 3;
    let values = [&vec![Value::Null; SKIPPED], values].concat();
    let content = |value: &Value| -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.value(value);
        match (value, ty.size()) {
            (Value::Null, size) => vec![0; size.unwrap_or(0)],
            (Value::Decimal(_), _) => bytes[2..].into(),
            (_, Some(size)) => bytes[1..=size].into(),
            _ => bytes[5..].into(),
        }
    };
    let buffers = if ty == Type::Boolean {
        vec![BooleanBuffer::from_iter(values.iter().map(|value| *value == true.into())).into_inner()]
    } else {
        let cells: Vec<_> = values.iter().map(content).collect();
        let offsets = arrow_buffer::OffsetBuffer::<i32>::from_lengths(cells.iter().map(Vec::len));
        let offsets = ty.size().is_none().then(|| offsets.into_inner().into_inner());
        offsets.into_iter().chain([Buffer::from_vec(cells.concat())]).collect()
    };
    let nulls = NullBuffer::from_iter(values.iter().map(|value| *value != Value::Null));
    let data = ArrayData::builder(ty.to_arrow()).len(values.len()).buffers(buffers).nulls(Some(nulls));
    make_array(data.align_buffers(true).build().unwrap()).slice(SKIPPED, values.len() - SKIPPED)
}

fn pieces() -> impl Strategy<Value = (Vec<Type>, Vec<Piece>)> {
    prop::collection::vec(ty(), 0..4).prop_flat_map(|types| {
        let own = types.clone();
        let piece = (0..20usize, any::<[Index; 2]>()).prop_flat_map(move |(length, ends)| {
            let [a, b] = ends.map(|end| end.index(length + 1));
            let cells = |cell| prop::collection::vec(cell, length);
            let columns: Vec<_> = own.iter().map(|ty| prop_oneof![cells(value(*ty)), cells(present(*ty))]).collect();
            columns.prop_map(move |columns| Piece { columns, rows: a.min(b)..a.max(b) })
        });
        (Just(types), prop::collection::vec(piece, 1..4))
    })
}

/// Sends the columns last to first, after other bytes in the same buffer.
fn written(types: &[Type], pieces: &[Piece]) -> (Vec<Column>, Vec<u8>) {
    let arrays = |piece: &Piece| types.iter().zip(&piece.columns).map(|(ty, cells)| array(*ty, cells)).collect();
    let arrays: Vec<Vec<_>> = pieces.iter().map(arrays).collect();
    let slices = arrays.iter().zip(pieces).map(|(arrays, piece)| Slice { arrays, rows: piece.rows.clone() });
    let mut out = vec![7; 5];
    batch::write(&Vec::from_iter(slices), &Vec::from_iter((0..types.len()).rev()), &mut out);
    (types.iter().rev().map(|ty| Column::new("c", *ty)).collect(), out.split_off(5))
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_batch_holds_its_slices_as_cells_and_as_arrow((types, pieces) in pieces()) {
        let (columns, bytes) = written(&types, &pieces);
        let batch = Batch::new(bytes).unwrap();
        let arrow = batch.clone().into_arrow(&columns, schema(&columns)).unwrap();
        prop_assert_eq!(batch.rows(), pieces.iter().map(|piece| piece.rows.len()).sum::<usize>());
        for (index, column) in columns.iter().enumerate() {
            let cells = batch.column(index, column.ty).unwrap();
            let sent = pieces.iter().flat_map(|piece| &piece.columns[types.len() - 1 - index][piece.rows.clone()]);
            for (row, sent) in sent.enumerate() {
                prop_assert_eq!(exactly(&cells.value(row).unwrap()), exactly(sent));
                prop_assert_eq!(exactly(&Value::from_arrow(arrow.column(index), row).unwrap()), exactly(sent));
            }
        }
    }

    #[test]
    fn a_garbled_batch_is_refused_or_read_within_its_bounds((types, pieces) in pieces(), at: Index, byte: u8) {
        let (columns, mut bytes) = written(&types, &pieces);
        let at = at.index(bytes.len());
        if byte % 4 == 0 { bytes.truncate(at) } else { bytes[at] = byte }
        let Ok(batch) = Batch::new(bytes) else { return Ok(()) };
        let arrow = batch.clone().into_arrow(&columns, schema(&columns));
        for (index, column) in columns.iter().enumerate() {
            let cells = batch.column(index, column.ty);
            let read = cells.and_then(|cells| (0..batch.rows()).try_for_each(|row| cells.value(row).map(drop)));
            prop_assert!(read.is_ok() || arrow.is_err(), "Arrow accepts what the cells refuse: {:?}", read);
        }
    }
}
