//! Calls a spatial function for each row of a batch, and reads no geometry twice in a row.

use std::cell::RefCell;
use std::rc::Rc;

use datafusion::arrow::array::ArrayRef;
use keyway_protocol::{Type, Value};

use super::shape::{Frame, Shape};
use super::{Answer, read};
use crate::error::{Result, fail};
use crate::functions::watch::Pace;
use crate::value::{ArrayWriter, Room};

/// The arguments for one row, of which none is NULL. The accessors rely on the declared parameter types.
#[derive(Clone, Copy)]
pub struct Call<'a>(&'a [Argument<'a>]);

struct Argument<'a> {
    value: Value<'a>,
    /// What the value is, if it is a geometry.
    shape: Option<Rc<Shape>>,
}

impl<'a> Call<'a> {
    pub fn shape(self, index: usize) -> &'a Shape {
        self.0[index].shape.as_ref().expect("the parameter is a geometry")
    }

    pub fn pair(self) -> (&'a Shape, &'a Shape) {
        (self.shape(0), self.shape(1))
    }

    pub fn planar(self, index: usize) -> Result<&'a Shape> {
        match self.shape(index) {
            Shape { frame: Frame::Globe, .. } => {
                fail!(
                    NOT_SUPPORTED,
                    "this function takes no geography; for an answer in the plane, cast it to geometry"
                )
            }
            shape => Ok(shape),
        }
    }

    pub fn float(self, index: usize) -> f64 {
        if let Value::Double(number) = self.0[index].value { number } else { f64::NAN }
    }

    pub fn int(self, index: usize) -> Option<i32> {
        if let Value::Int(number) = self.0.get(index)?.value { Some(number) } else { None }
    }

    pub fn flag(self, index: usize) -> Option<bool> {
        if let Value::Boolean(flag) = self.0.get(index)?.value { Some(flag) } else { None }
    }
}

pub fn each_row(arrays: &[ArrayRef], returns: Type, pace: Pace, function: fn(Call) -> Answer) -> Result<ArrayRef> {
    let rows = arrays.iter().map(|array| array.len()).max().unwrap_or(1);
    let mut result = ArrayWriter::new(returns, rows, Room::beyond(arrays, Room::SPARE));
    let mut args = Vec::from_iter(arrays.iter().map(|_| Argument { value: Value::Null, shape: None }));
    for row in 0..rows {
        pace.check()?;
        for (arg, array) in args.iter_mut().zip(arrays).filter(|(_, array)| row < array.len()) {
            let Some(value) = Value::from_arrow(array, row) else {
                fail!(INTERNAL, "a spatial function was given {}", array.data_type());
            };
            // A join repeats one side's geometry for each row of the other.
            if matches!(value, Value::Text(_) | Value::Binary(_)) && value != arg.value {
                let is_constant = array.len() < rows;
                arg.shape = Some(if is_constant { constant(&value)? } else { read::shape(&value)?.into() });
            }
            arg.value = value;
        }
        match args.iter().any(|arg| matches!(arg.value, Value::Null)) {
            true => result.push(&Value::Null)?,
            false => result.push(&function(Call(&args))?)?,
        }
    }
    result.finish()
}

/// A constant stays read, with its index, from one batch to the next.
fn constant(value: &Value) -> Result<Rc<Shape>> {
    thread_local!(static RECENT: RefCell<Vec<(Value<'static>, Rc<Shape>)>> = const { RefCell::new(Vec::new()) });
    const KEPT: usize = 8;
    /// Of all but the latest.
    const KEPT_POINTS: usize = 200_000;
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, shape)) = recent.iter().find(|(kept, _)| kept.borrowed() == value.borrowed()) {
            return Ok(shape.clone());
        }
        let (shape, mut points) = (Rc::new(read::shape(value)?), 0);
        recent.truncate(KEPT - 1);
        recent.retain(|(_, kept)| {
            points += kept.points;
            points <= KEPT_POINTS
        });
        recent.insert(0, (value.borrowed().into_owned(), shape.clone()));
        Ok(shape)
    })
}
