//! The specification's conversions between SQL values and C types, in both directions.

mod datetime;
mod interval;
mod number;
pub mod to_c;
pub mod to_sql;
mod types;

pub use datetime::Date;
pub use types::{C_DEFAULT, CType, Form, SqlType};

use keyway::{Error, SqlState, Value};

use crate::diagnostics::State;

/// `SQLGUID`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Guid(u32, u16, u16, [u8; 8]);

impl Guid {
    fn new(bytes: [u8; 16]) -> Guid {
        let all = u128::from_be_bytes(bytes);
        Guid((all >> 96) as u32, (all >> 80) as u16, (all >> 64) as u16, (all as u64).to_be_bytes())
    }

    fn value(self) -> Value<'static> {
        let high = u64::from(self.0) << 32 | u64::from(self.1) << 16 | u64::from(self.2);
        Value::Uuid((u128::from(high) << 64 | u128::from(u64::from_be_bytes(self.3))).to_be_bytes())
    }
}

/// The table has no conversion between the two types.
fn restricted(value: &Value, target: &str) -> Error {
    let source = value.ty().map_or("NULL", |ty| ty.name());
    SqlState::RESTRICTED_CONVERSION.error(format!("{source} cannot be converted to {target}"))
}

fn invalid_text(text: &str, target: &str) -> Error {
    let shown = &text[..text.floor_char_boundary(60)];
    State::INVALID_CAST.error(format!("{shown:?}{} is not {target}", if shown.len() < text.len() { "…" } else { "" }))
}
