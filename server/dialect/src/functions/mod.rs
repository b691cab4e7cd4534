//! What operators, casts and functions compute at run time. Their arguments arrive in the types they declare.

pub mod arithmetic;
mod calendar;
pub mod convert;
pub mod datetime;
mod float_sum;
mod hash;
pub mod interval;
mod json;
mod kernel;
pub mod list;
mod math;

pub mod order;
pub mod pattern;
mod routine;
mod series;
mod template;
mod text;
mod zone;

use keyway_protocol::{MAX_PRECISION, Type};

pub use float_sum::float_sum;
pub use kernel::{Body, Call, Computation, Kernel, computation, evaluate, fingerprint};
pub use routine::Routine;
pub use series::series;
pub use zone::Zone;

/// As a parameter, any decimal. As a result, one whose size the caller works out.
pub const NUMERIC: Type = Type::Decimal { precision: MAX_PRECISION, scale: 0 };

/// One form of a function or an operator.
pub struct Function {
    pub name: &'static str,
    pub parameters: &'static [Type],
    /// How many parameters at the end may be left out.
    pub optional: usize,
    pub returns: Type,
    pub body: Body,
}

/// Lists functions of single rows, as `"name"(Parameter, …; optional) -> Result = body`.
macro_rules! functions {
    ($($name:literal($($parameter:expr),* $(; $optional:literal)?) -> $returns:ident = $body:expr,)*) => {
        pub(super) static FUNCTIONS: &[super::Function] = &[$(super::Function {
            name: $name,
            parameters: &[$($parameter),*],
            optional: 0 $(+ $optional)?,
            returns: $returns,
            body: super::Body::Rows($body),
        }),*];
    };
}

use functions;

/// Every function that is found by its name and the types of its arguments.
pub fn all() -> impl Iterator<Item = &'static Function> {
    [
        text::FUNCTIONS,
        text::DIGESTS,
        hash::FUNCTIONS,
        pattern::FUNCTIONS,
        math::FUNCTIONS,
        datetime::FUNCTIONS,
        interval::FUNCTIONS,
        template::FUNCTIONS,
        json::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

/// The name under which a function is listed.
pub fn listed_name(name: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, listed)| listed)
}

/// Other names of functions, each with the listed one.
pub const ALIASES: &[(&str, &str)] = &[
    ("char_length", "length"),
    ("character_length", "length"),
    ("ceiling", "ceil"),
    ("pow", "power"),
    ("substr", "substring"),
];
