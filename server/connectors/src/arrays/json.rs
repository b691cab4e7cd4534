//! Writes lists, structs and maps as JSON text. Arrow's own writer turns NaN into null, and refuses most maps.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeListArray, MapArray, StringBuilder};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use keyway_protocol::{SqlState, Type, Value};

use super::{Refusal, cast, normalise};

pub fn to_text(array: &ArrayRef, round: bool) -> Result<ArrayRef, Refusal> {
    let node = Node::new(array, round)?;
    let (mut texts, mut text) = (StringBuilder::new(), String::new());
    for row in 0..array.len() {
        text.clear();
        node.write(row, &mut text);
        texts.append_option(array.is_valid(row).then_some(&text));
    }
    Ok(Arc::new(texts.finish()))
}

struct Node {
    nulls: Option<NullBuffer>,
    shape: Shape,
}

enum Shape {
    Scalar(ArrayRef),
    List(LargeListArray, Box<Node>),
    /// Each field's name is in JSON already.
    Struct(Vec<(String, Node)>),
    Map(MapArray, Box<[Node; 2]>),
}

impl Node {
    fn new(array: &ArrayRef, round: bool) -> Result<Node, Refusal> {
        use DataType::*;
        let shape = match array.data_type() {
            List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
                let lists = cast(array, &LargeList(item.clone()))?;
                let list = lists.as_list::<i64>().clone();
                let items = Node::new(list.values(), round).map_err(|refusal| refusal.within(&lists))?;
                Shape::List(list, Box::new(items))
            }
            Struct(fields) => Shape::Struct(
                (fields.iter().zip(array.as_struct().columns()))
                    .map(|(field, values)| Ok((quoted(field.name()), Node::new(values, round)?)))
                    .collect::<Result<_, Refusal>>()?,
            ),
            Map(..) => {
                let map = array.as_map();
                let node = |items| Node::new(items, round).map_err(|refusal| refusal.within(array));
                Shape::Map(map.clone(), Box::new([node(map.keys())?, node(map.values())?]))
            }
            other => {
                let unknown = || SqlState::NOT_SUPPORTED.error(format!("values of type {other} cannot be read"));
                Shape::Scalar(normalise(array, Type::from_arrow(other).ok_or_else(unknown)?, round)?)
            }
        };
        Ok(Node { nulls: array.logical_nulls(), shape })
    }

    fn write(&self, row: usize, out: &mut String) {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return out.push_str("null");
        }
        match &self.shape {
            Shape::Scalar(array) => {
                out.push_str(&match Value::from_arrow(array, row).expect("the array is normalised") {
                    Value::Real(real) if !real.is_finite() => quoted(Value::Real(real)),
                    Value::Double(double) if !double.is_finite() => quoted(Value::Double(double)),
                    value if value.ty().is_some_and(|ty| ty.is_number() || ty == Type::Boolean) => value.to_string(),
                    value => quoted(value),
                })
            }
            Shape::List(list, items) => {
                let offsets = list.value_offsets();
                joined(out, ['[', ']'], offsets[row]..offsets[row + 1], |item, out| items.write(item as usize, out));
            }
            Shape::Struct(fields) => joined(out, ['{', '}'], fields, |(name, values), out| {
                out.extend([name, ":"]);
                values.write(row, out);
            }),
            Shape::Map(map, entries) => {
                let ([keys, values], offsets) = (&**entries, map.value_offsets());
                joined(out, ['{', '}'], offsets[row]..offsets[row + 1], |entry, out| {
                    let mut key = String::new();
                    keys.write(entry as usize, &mut key);
                    out.extend([&if key.starts_with('"') { key } else { quoted(key) }, ":"]);
                    values.write(entry as usize, out);
                });
            }
        }
    }
}

fn quoted(text: impl ToString) -> String {
    serde_json::Value::String(text.to_string()).to_string()
}

fn joined<T>(out: &mut String, ends: [char; 2], items: impl IntoIterator<Item = T>, write: impl Fn(T, &mut String)) {
    out.push(ends[0]);
    for (index, item) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        write(item, out);
    }
    out.push(ends[1]);
}
