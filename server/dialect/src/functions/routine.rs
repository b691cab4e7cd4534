//! Names for the code that kernels run, by which another node finds the same code.

use keyway_protocol::Type;
use serde::{Deserialize, Serialize};

use super::arithmetic::Arithmetic;
use super::{Body, Function, convert, interval, list, order, pattern};
use crate::error::fail;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Routine {
    /// One of [`super::all`], by its name and parameters.
    Listed(String, Vec<Type>),
    CastFrom(Type),
    Widening,
    Arithmetic(Arithmetic),
    RoundSeconds,
    LikePattern,
    SimilarPattern,
    ConcatWs,
    ToJson,
    JsonArray,
    QualifiedInterval,
    IntervalPart,
    IntervalFromParts,
    /// Of a subquery: its value, and its count of rows.
    OnlyRow,
    // What finishes an aggregate.
    NarrowSum,
    FloatSum,
    StringAgg,
    ArrayAgg,
    JsonAgg,
    Mode,
    PercentileCont,
    PercentileDisc,
    // Stand-ins for comparing.
    Identity,
    IntervalLength,
    UnsignedZero,
    DoubleRank,
    IntervalRank,
    FromRank,
}

impl Routine {
    pub fn listed(function: &Function) -> Routine {
        Routine::Listed(function.name.into(), function.parameters.into())
    }

    /// False where the result is surely the same in every zone.
    pub fn may_mind_zone(&self, returns: Type) -> bool {
        let dated = |ty: &Type| matches!(ty, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz);
        match self {
            Routine::Listed(_, parameters) => dated(&returns) || parameters.iter().any(dated),
            Routine::CastFrom(from) => dated(&returns) || dated(from),
            Routine::Widening | Routine::Arithmetic(_) => false,
            _ => true,
        }
    }

    /// `None` for a function that is not listed, or a cast that is not possible.
    pub fn body(&self, returns: Type) -> Option<Body> {
        Some(match self {
            Routine::Listed(name, parameters) => {
                super::all().find(|function| function.name == name && function.parameters == parameters)?.body
            }
            Routine::CastFrom(from) => convert::body(*from, returns)?,
            Routine::Widening => Body::Widening,
            Routine::Arithmetic(operator) => operator.body(),
            Routine::RoundSeconds => Body::Rows(convert::round_seconds),
            Routine::LikePattern => Body::Rows(pattern::like_pattern),
            Routine::SimilarPattern => Body::Rows(pattern::similar_pattern),
            Routine::ConcatWs => Body::RowsWithNulls(list::concat_ws),
            Routine::ToJson => Body::Rows(list::to_json),
            Routine::JsonArray => Body::RowsWithNulls(list::json_array),
            Routine::QualifiedInterval => Body::Rows(interval::qualified),
            Routine::IntervalPart => Body::Rows(interval::part),
            Routine::IntervalFromParts => Body::Rows(interval::from_parts),
            Routine::OnlyRow => Body::RowsWithNulls(|call| match call.int(1) {
                ..=1 => Ok(call.args[0].borrowed()),
                _ => fail!(TOO_MANY_ROWS, "a subquery that is used as a value returned more than one row"),
            }),
            Routine::NarrowSum => Body::Arrays(convert::numbers),
            Routine::FloatSum => Body::Arrays(list::sum),
            Routine::StringAgg => Body::Arrays(list::string_agg),
            Routine::ArrayAgg => Body::Arrays(list::array_agg),
            Routine::JsonAgg => Body::Arrays(list::json_agg),
            Routine::Mode => Body::Arrays(list::mode),
            Routine::PercentileCont => Body::Arrays(list::percentile_cont),
            Routine::PercentileDisc => Body::Arrays(list::percentile_disc),
            Routine::Identity => order::IDENTITY,
            Routine::IntervalLength => order::INTERVAL_LENGTH,
            Routine::UnsignedZero => order::UNSIGNED_ZERO,
            Routine::DoubleRank => order::DOUBLE_RANK,
            Routine::IntervalRank => order::INTERVAL_RANK,
            Routine::FromRank => order::FROM_RANK,
        })
    }
}
