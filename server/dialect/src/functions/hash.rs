//! The hashes by which applications choose shards. Each gives its 32 bits in a BIGINT, where `abs` cannot overflow.

use keyway_protocol::Type::{BigInt, Binary, Boolean, Int, Text, Uuid};
use keyway_protocol::Value;

use super::{Call, functions};
use crate::error::{Result, fail};

functions! {
    "crc32"(Text) -> BigInt = |c| Ok(crc32fast::hash(c.bytes(0)).into()),
    "crc32"(Binary) -> BigInt = |c| Ok(crc32fast::hash(c.bytes(0)).into()),
    "murmur3"(Text, BigInt; 1) -> BigInt = |c| murmur3(c, c.bytes(0)),
    "murmur3"(Binary, BigInt; 1) -> BigInt = |c| murmur3(c, c.bytes(0)),
    "murmur3"(Int, BigInt; 1) -> BigInt = |c| murmur3(c, &(c.int(0) as i32).to_le_bytes()),
    "murmur3"(BigInt, BigInt; 1) -> BigInt = |c| murmur3(c, &c.int(0).to_le_bytes()),
    "hashcode"(Text) -> BigInt = |c| {
        Ok(signed(c.text(0).encode_utf16().fold(0, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))))
    },
    "hashcode"(Int) -> BigInt = |c| Ok(c.int(0).into()),
    "hashcode"(BigInt) -> BigInt = |c| Ok(folded(&c.int(0).to_be_bytes())),
    "hashcode"(Uuid) -> BigInt = |c| Ok(if let Value::Uuid(bytes) = c.args[0] { folded(&bytes) } else { Value::Null }),
    "hashcode"(Boolean) -> BigInt = |c| Ok(signed(if c.args[0] == Value::Boolean(true) { 1231 } else { 1237 })),
}

fn signed(hash: u32) -> Value<'static> {
    Value::BigInt(hash.cast_signed().into())
}

/// Java's hash of a wide number: the exclusive or of its 32-bit words.
fn folded(bytes: &[u8]) -> Value<'static> {
    signed(bytes.as_chunks().0.iter().fold(0, |hash, word| hash ^ u32::from_be_bytes(*word)))
}

fn murmur3(call: Call<'_>, bytes: &[u8]) -> Result<Value<'static>> {
    let seed = if call.args.len() > 1 { call.int(1) } else { 0 };
    // Java writes a seed signed, and C unsigned.
    if !(i32::MIN.into()..=u32::MAX.into()).contains(&seed) {
        fail!(OUT_OF_RANGE, "the seed {seed} of murmur3 has more than 32 bits");
    }
    Ok(signed(murmur3::murmur3_32_of_slice(bytes, seed as u32)))
}
