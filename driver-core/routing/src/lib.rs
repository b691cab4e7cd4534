//! SQL text to prefix, parameters, shape and key sets. No I/O.

mod call;
mod dblink;
pub mod definition;
mod detect;
mod effect;
mod escape;
mod gaian;
mod grammar;
mod hints;
mod lift;
mod limits;
mod parse;
mod prefix;
mod scan;
mod tokens;
mod window;
pub mod write;

pub use call::{Argument, Call, nest};
pub use definition::{Function, parse_function};
pub use detect::{KeySources, TableRoute};
pub use effect::Effect;
pub use escape::{ESCAPE_FUNCTIONS, EscapeFunction, FunctionGroup, native_sql};
pub use hints::Hints;
pub use limits::{MAX_DEPTH, MAX_NESTING, MAX_STATEMENT};
pub use parse::{Command, Parsed, parse_expression, parse_query};
pub use prefix::Prefix;
pub use scan::{Slot, Statement};
pub use tokens::split;
pub use window::{Unit, Window};
