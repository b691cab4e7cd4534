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
mod ledger;
pub mod list;
mod math;
pub mod order;
pub mod pattern;
mod routine;
#[cfg(feature = "search")]
mod search;
mod series;
#[cfg(feature = "spatial")]
mod spatial;
mod template;
mod text;
mod watch;
mod zone;

use keyway_protocol::{MAX_PRECISION, Type};

pub use float_sum::float_sum;
pub use kernel::{
    Body, Call, Computation, Kernel, computation, copy, evaluate, fingerprint, is_costly, value_of, watched,
    watched_below, watched_function,
};
pub use routine::Routine;
#[cfg(feature = "search")]
pub use search::{Asks, SearchCall};
pub use series::series;
pub use watch::Watch;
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

impl Function {
    /// Whether an argument is given to a parameter of another type as it is, as a geometry's bytes are.
    pub fn takes_as_it_is(&self, argument: Type, parameter: Type) -> bool {
        let is_spatial = self.name.starts_with("st_") || matches!(self.name, "geometry" | "geography");
        is_spatial && parameter == Type::Text && matches!(argument, Type::Binary | Type::Json)
    }
}

/// Lists functions of single rows, as `"name"(Parameter, …; optional) -> Result = body`. After `by caller:`, that
/// function is given whole arrays and the body.
macro_rules! functions {
    (@body [] $body:expr) => { super::Body::Rows($body) };
    (@body [$caller:ident] $body:expr) => { super::Body::Paced(|arrays, returns, pace| $caller(arrays, returns, pace, $body)) };
    (by $caller:ident: $($list:tt)*) => { functions!(@list [$caller] $($list)*); };
    (@list $by:tt $($name:literal($($parameter:expr),* $(; $optional:literal)?) -> $returns:ident = $body:expr,)*) => {
        pub(super) static FUNCTIONS: &[super::Function] = &[$(super::Function {
            name: $name,
            parameters: &[$($parameter),*],
            optional: 0 $(+ $optional)?,
            returns: $returns,
            body: functions!(@body $by $body),
        }),*];
    };
    ($($list:tt)*) => { functions!(@list [] $($list)*); };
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
    .chain(OF_FEATURES.iter().copied())
    .flatten()
}

static OF_FEATURES: &[&[Function]] = &[
    #[cfg(feature = "search")]
    search::FUNCTIONS,
    #[cfg(feature = "spatial")]
    spatial::FUNCTIONS,
];

/// Whether only a program with some Cargo feature has a function.
pub fn is_of_feature(name: &str) -> bool {
    OF_FEATURES.iter().copied().flatten().any(|function| function.name.eq_ignore_ascii_case(name))
}

/// Whether a function of single rows takes time that grows faster than its arguments.
fn is_listed_as_costly(name: &str, parameters: &[Type]) -> bool {
    let is_of_sets = parameters.len() > 1 && matches!(name, "translate" | "btrim" | "ltrim" | "rtrim");
    let is_of_patterns = pattern::FUNCTIONS.iter().any(|it| it.name == name && it.parameters == parameters);
    is_of_sets || is_of_patterns || matches!(name, "repeat" | "lpad" | "rpad" | "replace")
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
