//! Random types and values.

use keyway_protocol::{Decimal, Interval, Type, Value};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// From 4713 BC to the year 200,000.
const DAYS: std::ops::Range<i32> = -2_440_000..72_000_000;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn ty() -> impl Strategy<Value = Type> {
    use Type::*;
    let plain =
        [Boolean, TinyInt, SmallInt, Int, BigInt, Real, Double, Text, Binary, Date, Time, Timestamp, TimestampTz];
    let decimal =
        (1..=38u8).prop_flat_map(|precision| (0..=precision).prop_map(move |scale| Decimal { precision, scale }));
    prop_oneof![8 => select([&plain[..], &[Interval, Uuid, Json]].concat()), 1 => decimal]
}

/// Never NULL. Text and bytes come from few letters, so that values often begin alike.
pub fn present(ty: Type) -> BoxedStrategy<Value<'static>> {
    let micros = i64::from(DAYS.start) * Value::MICROS_PER_DAY..i64::from(DAYS.end) * Value::MICROS_PER_DAY;
    let floats = select(vec![0.0, -0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN, 1e15, 1e-5]);
    match ty {
        Type::Boolean => any::<bool>().prop_map_into().boxed(),
        Type::TinyInt => any::<i8>().prop_map_into().boxed(),
        Type::SmallInt => any::<i16>().prop_map_into().boxed(),
        Type::Int => prop_oneof![any::<i32>(), -2..2].prop_map_into().boxed(),
        Type::BigInt => prop_oneof![any::<i64>(), -2..2i64, Just(i64::MIN), Just(i64::MAX)].prop_map_into().boxed(),
        Type::Real => prop_oneof![any::<f32>(), floats.prop_map(|x| x as f32)].prop_map_into().boxed(),
        Type::Double => prop_oneof![any::<f64>(), floats].prop_map_into().boxed(),
        Type::Decimal { precision, scale } => {
            let most = 10i128.pow(precision.into()) - 1;
            prop_oneof![-most..=most, -9..=9i128].prop_map(move |unscaled| Decimal { unscaled, scale }.into()).boxed()
        }
        Type::Text | Type::Json => "[\0\u{1}a é😀]{0,5}".prop_map_into().boxed(),
        Type::Binary => prop::collection::vec(select(vec![0u8, 1, 2, 254, 255]), 0..5).prop_map_into().boxed(),
        Type::Date => prop_oneof![DAYS, -720_000..-718_000].prop_map(Value::Date).boxed(),
        Type::Time => (0..=Value::MICROS_PER_DAY).prop_map(Value::Time).boxed(),
        Type::Timestamp => prop_oneof![micros, -9..9i64].prop_map(Value::Timestamp).boxed(),
        Type::TimestampTz => micros.prop_map(Value::TimestampTz).boxed(),
        Type::Interval => {
            any::<(i32, i32, i64)>().prop_map(|(months, days, nanos)| Interval { months, days, nanos }.into()).boxed()
        }
        Type::Uuid => any::<[u8; 16]>().prop_map(Value::Uuid).boxed(),
    }
}

pub fn value(ty: Type) -> BoxedStrategy<Value<'static>> {
    prop_oneof![1 => Just(Value::Null), 4 => present(ty)].boxed()
}

/// A form by which NaN equals itself and the two zeroes differ.
pub fn exactly(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}")
}
