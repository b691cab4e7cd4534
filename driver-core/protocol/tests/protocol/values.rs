//! Values as text, and decimals.

use keyway_protocol::{Decimal, Interval, SqlState, Type, Value};
use proptest::prelude::*;

use crate::generate::{exactly, present, seeded, ty};

const CENTS: Type = Type::Decimal { precision: 4, scale: 2 };

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn a_value_reads_back_from_its_text((ty, value) in ty().prop_flat_map(|ty| (Just(ty), present(ty)))) {
        let text = value.to_string();
        match Value::parse(&text, ty) {
            Ok(read) => prop_assert_eq!(exactly(&read), exactly(&value), "{}", text),
            Err(error) => prop_assert_eq!(ty, Type::Interval, "{}", error),
        }
    }

    #[test]
    fn any_text_is_refused_or_reads_as_a_value_that_reads_back(ty in ty(), text in TEXT) {
        if let Ok(value) = Value::parse(&text, ty) {
            let printed = value.to_string();
            prop_assert_eq!(exactly(&Value::parse(&printed, ty)), exactly(&Ok::<_, ()>(value)));
        }
    }

    #[test]
    fn a_decimal_of_any_length_is_written_and_read_whole(bits: i128, digits in 0..=38u32, scale in 0..=38usize) {
        let number = Decimal { unscaled: bits % 10i128.pow(digits), scale: scale as u8 };
        let mut text = format!("{:01$}", number.unscaled.abs(), scale + 1);
        text.insert_str(text.len() - scale, if scale > 0 { "." } else { "" });
        text.insert_str(0, if number.unscaled < 0 { "-" } else { "" });
        prop_assert_eq!(number.to_string(), text.clone());
        prop_assert_eq!((text.parse(), format!("{text}e0").parse()), (Ok(number), Ok(number)));
    }

    #[test]
    fn rescaling_a_decimal_fails_only_on_overflow(unscaled in -999..999i128, from: u8, to in 0..=30u8) {
        let number = Decimal { unscaled, scale: from };
        let scaled = unscaled as f64 * 10f64.powi(i32::from(to) - i32::from(from));
        let ((floor, exact), rounded) = (number.floor(to).unwrap(), number.round(to).unwrap().unscaled);
        let slack = scaled.abs() * 1e-12;
        prop_assert!(floor as f64 <= scaled + slack && scaled - slack <= floor as f64 + 1.0);
        prop_assert_eq!(exact, (scaled - floor as f64).abs() <= slack);
        prop_assert!((rounded as f64 - scaled).abs() <= 0.5 + slack);
    }
}

const TEXT: &str = r"[-+]?[0-9]{0,40}(\.[0-9]{0,40})?(e-?[0-9]{1,11})?|[0-9]{4,5}-[01]?[0-9]-[0-3][0-9]([ T][0-2][0-9]:[0-6][0-9](:[0-9]{2}(\.[0-9]{1,12})?)?([-+][0-9:]{1,8})?)?( BC)?|\\x[0-9a-gé]{0,5}|\PC{0,6}";

#[test]
fn text_is_read_and_written_as_postgresql_does() {
    let cases = [
        (Type::Boolean, " YES ", "true"),
        (Type::Int, "+007", "7"),
        (Type::Double, "1e15", "1e+15"),
        (Type::Double, "0.00001", "1e-05"),
        (Type::Double, "-inf", "-Infinity"),
        (Type::Real, "1000000", "1e+06"),
        (CENTS, "60", "60.00"),
        (CENTS, "-.045", "-0.05"),
        (CENTS, "1e1", "10.00"),
        (Type::Binary, "ab", "\\x6162"),
        (Type::Date, "1582-10-5", "1582-10-05"),
        (Type::Date, "0001-12-31 BC", "0001-12-31 BC"),
        (Type::Time, "24:00", "24:00:00"),
        (Type::Time, "1:02:03.1234567891", "01:02:03.123457"),
        (Type::Timestamp, "2020-03-08T02:30:00.50-05", "2020-03-08 02:30:00.5"),
        (Type::TimestampTz, "2020-01-01 00:00 +05:30", "2019-12-31 18:30:00+00"),
    ];
    for (ty, text, printed) in cases {
        assert_eq!(Value::parse(text, ty).map(|value| value.to_string()).as_deref(), Ok(printed));
    }
    let interval = Interval { months: -14, days: 1, nanos: -3_600_500_000_000 };
    assert_eq!(interval.to_string(), "-1 years -2 mons +1 day -01:00:00.5");
}

#[test]
fn bad_text_has_the_state_of_its_fault() {
    let cases = [
        (Type::Int, "7.0", SqlState::INVALID_TEXT),
        (Type::SmallInt, "32768", SqlState::OUT_OF_RANGE),
        (Type::Real, "1e39", SqlState::OUT_OF_RANGE),
        (Type::Double, "1e-400", SqlState::OUT_OF_RANGE),
        (CENTS, "99.995", SqlState::OUT_OF_RANGE),
        (CENTS, ".", SqlState::INVALID_TEXT),
        (Type::Date, "2021-02-29", SqlState::DATETIME_OVERFLOW),
        (Type::Time, "24:00:01", SqlState::DATETIME_OVERFLOW),
        (Type::Date, "29/02/2020", SqlState::INVALID_DATETIME),
        (Type::Binary, "\\x1", SqlState::INVALID_TEXT),
    ];
    for (ty, text, state) in cases {
        assert_eq!(Value::parse(text, ty).map_err(|error| error.state()), Err(state), "{text}");
    }
}
