//! Calls of functions, aggregates and window functions.

use datafusion::functions::{math, string};
use keyway_protocol::{Type, fold};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments, Ident};

use super::query::distinct_keys;
use super::scope::parts;
use super::{Binder, Clause, refuse};
use crate::Parameter;
use crate::error::{Result, fail, nearest};
use crate::functions;
use crate::typing::{
    AGGREGATES, Aggregation, ORDERED_SET_AGGREGATES, SPECIAL_FUNCTIONS, Target, Typed, WINDOW_FUNCTIONS,
};

pub const SERIES: &str = "generate_series";

/// The functions that tell of the session or the time, or that are random.
const SESSION_FUNCTIONS: &[&str] = &[
    "now",
    "current_timestamp",
    "transaction_timestamp",
    "statement_timestamp",
    "localtimestamp",
    "current_date",
    "localtime",
    "current_user",
    "session_user",
    "user",
    "current_role",
    "current_schema",
    "current_catalog",
    "current_database",
    "version",
    "random",
    "gen_random_uuid",
];

/// Every name that can be called.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    let listed = functions::all().map(|function| function.name).filter(|name| name.starts_with(char::is_alphabetic));
    let lists = [SESSION_FUNCTIONS, SPECIAL_FUNCTIONS, AGGREGATES, ORDERED_SET_AGGREGATES, WINDOW_FUNCTIONS, &[SERIES]];
    lists.into_iter().flatten().copied().chain(listed)
}

pub fn is_built_in(name: &str) -> bool {
    let name = fold(name);
    function_names().any(|known| known == functions::listed_name(&name))
}

/// Whether no tablespace can have a function so named. It may take the name of a Cargo feature's, so that its meaning
/// is the same in every build.
pub fn is_reserved(name: &str) -> bool {
    is_built_in(name) && !functions::is_of_feature(name)
}

pub fn function_name(name: &[Ident]) -> Result<String> {
    match name {
        [name] => Ok(fold(&name.value)),
        [schema, name] if fold(&schema.value) == "pg_catalog" => Ok(fold(&name.value)),
        _ => {
            let dotted = Vec::from_iter(name.iter().map(|part| part.value.as_str())).join(".");
            fail!(UNKNOWN_FUNCTION, "there is no function {dotted}")
        }
    }
}

pub fn arguments(args: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let positional = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        _ => fail!(NOT_SUPPORTED, "arguments must be expressions, given by position"),
    });
    positional.collect()
}

impl Binder<'_> {
    /// The value of a word that the parser takes for a column, though SQL reserves it.
    pub(super) fn keyword(&mut self, word: &Ident) -> Option<Result<Typed>> {
        let name = ["current_schema", "current_role"].into_iter().find(|name| word.value.eq_ignore_ascii_case(name))?;
        word.quote_style.is_none().then(|| self.session_function(name, vec![]))
    }

    pub(super) fn call(&mut self, call: &ast::Function) -> Result<Typed> {
        let parts = parts(&call.name)?;
        let defined = self.defined(&parts)?;
        let name = function_name(if defined.is_some() { &parts[parts.len() - 1..] } else { &parts })?;
        let name = name.as_str();
        let (args, distinct, order) = match &call.args {
            FunctionArguments::None => (&[][..], false, &[][..]),
            FunctionArguments::List(list) => match &list.clauses[..] {
                [] => (&list.args[..], list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct), &[][..]),
                [FunctionArgumentClause::OrderBy(order)] => {
                    (&list.args[..], list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct), &order[..])
                }
                _ => fail!(NOT_SUPPORTED, "this clause is not supported among a function's arguments"),
            },
            FunctionArguments::Subquery(_) => fail!(NOT_SUPPORTED, "{name}(SELECT …) is not supported"),
        };
        refuse(&[
            (call.null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (call.parameters != FunctionArguments::None || call.uses_odbc_syntax, "this form of call"),
            (name == SERIES, "a series inside an expression"),
            (matches!(name, "row" | "rollup" | "cube"), "a row or a grouping set here"),
        ])?;
        if defined.is_none() && !is_built_in(name) {
            fail!(UNKNOWN_FUNCTION, "there is no function {name}{}", nearest(name, function_names()));
        }
        let is_aggregate = AGGREGATES.contains(&name) || ORDERED_SET_AGGREGATES.contains(&name);
        let is_window = WINDOW_FUNCTIONS.contains(&name);
        if ORDERED_SET_AGGREGATES.contains(&name) != (call.within_group.len() == 1) {
            fail!(
                WRONG_OBJECT_TYPE,
                "WITHIN GROUP, with one sort key, goes with {}",
                ORDERED_SET_AGGREGATES.join(", ")
            );
        } else if !is_aggregate && (distinct || !order.is_empty() || call.filter.is_some()) {
            fail!(WRONG_OBJECT_TYPE, "{name} is not an aggregate");
        } else if !is_aggregate && is_window != call.over.is_some() {
            fail!(WRONG_OBJECT_TYPE, "{name} {}", if is_window { "needs OVER" } else { "is not a window function" });
        } else if is_aggregate || is_window {
            return self.summary(name, call, args, distinct, order);
        } else if let Some((tablespace, sql)) = defined {
            return self.inline((&tablespace, name), &sql, arguments(args)?);
        }
        let mut args = self.exprs(arguments(args)?)?;
        if SESSION_FUNCTIONS.contains(&name) {
            return self.session_function(name, args);
        } else if name == "age" && args.len() == 1 {
            let today = self.session_function("current_date", vec![])?;
            args.insert(0, today);
        }
        self.typing.function(name, args)
    }

    /// An aggregate or a window function.
    fn summary(
        &mut self,
        name: &str,
        call: &ast::Function,
        args: &[FunctionArg],
        distinct: bool,
        order: &[ast::OrderByExpr],
    ) -> Result<Typed> {
        let inside = match (&call.over, self.clause) {
            (Some(_), Clause { windows: false, name: clause, .. }) => {
                fail!(WINDOWING, "a window function is not allowed in {clause}")
            }
            (None, Clause { aggregates: false, name: clause, .. }) => {
                fail!(GROUPING, "an aggregate is not allowed in {clause}")
            }
            (Some(_), _) => Clause { name: "another window function", aggregates: true, windows: false },
            (None, _) => Clause::plain("an aggregate"),
        };
        let ordered = distinct || !order.is_empty() || !call.within_group.is_empty();
        refuse(&[(call.over.is_some() && ordered, "DISTINCT or ORDER BY in a window function's arguments")])?;
        let first_named = self.named_depths.len();
        let (args, mut over) = self.within(inside, |binder| {
            let args = match (name, args) {
                ("count", [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]) => vec![],
                ("count", []) => fail!(WRONG_OBJECT_TYPE, "count needs * or an argument"),
                _ => binder.exprs(call.within_group.iter().map(|key| &key.expr).chain(arguments(args)?))?,
            };
            let filter =
                call.filter.as_ref().map(|filter| binder.condition(filter, Clause::plain("FILTER"))).transpose()?;
            let order = distinct_keys(binder.sort_keys(if call.within_group.is_empty() {
                order
            } else {
                &call.within_group
            })?);
            let window = call.over.as_ref().map(|over| binder.window(over, name)).transpose()?;
            Ok((args, Aggregation { distinct, filter, order, window }))
        })?;
        if !call.within_group.is_empty() && !args[1..].iter().all(Typed::is_constant) {
            fail!(NOT_SUPPORTED, "the argument of {name} must be a constant");
        }
        if let (Some(window), true) = (&over.window, WINDOW_FUNCTIONS.contains(&name)) {
            self.block.has_windows = true;
            return self.typing.window_function(name, args, window);
        } else if over.window.is_some() {
            self.block.has_windows = true;
        } else {
            let own = self.around.scopes.len() - 1;
            let innermost = self.named_depths[first_named..].iter().filter(|depth| **depth <= own).max();
            refuse(&[(innermost.is_some_and(|depth| *depth < own), "an aggregate of an outer query's columns alone")])?;
            self.block.has_aggregates = true;
            if !ordered {
                over.order = self.block.source_order.clone();
            }
        }
        self.typing.aggregate(name, args, &over)
    }

    fn session_function(&mut self, name: &str, args: Vec<Typed>) -> Result<Typed> {
        let text = |text: Option<&str>| Ok(Typed { untyped: false, ..Typed::literal(&text.into()) });
        let ty = match (name, args.len()) {
            ("current_timestamp", 0 | 1) | ("now" | "transaction_timestamp" | "statement_timestamp", 0) => {
                Type::TimestampTz
            }
            ("localtimestamp", 0 | 1) => Type::Timestamp,
            ("localtime", 0 | 1) => Type::Time,
            (_, 1..) => fail!(UNKNOWN_FUNCTION, "{name} takes no arguments"),
            ("current_date", _) => Type::Date,
            ("version", _) => return text(Some(concat!("Keyway ", env!("CARGO_PKG_VERSION")))),
            ("current_schema", _) => return text(self.names.default_tablespace()),
            ("current_catalog" | "current_database", _) => return text(Some("keyway")),
            ("random", _) => {
                self.random_calls += 1;
                return Ok(Typed::new(math::random().call(vec![]), Type::Double));
            }
            ("gen_random_uuid", _) => {
                self.random_calls += 1;
                return self.typing.convert(Typed::new(string::uuid().call(vec![]), Type::Text), Type::Uuid);
            }
            _ => return text(Some(&self.settings.user)),
        };
        let open = self.parameters.iter().any(|parameter| matches!(parameter, Parameter::Open(Some(_))));
        let clock = || match open {
            true => Typed::placeholder(self.parameters.len() + 1, Some(Type::TimestampTz)),
            false => Typed::literal(&crate::now()),
        };
        let now = self.now.get_or_insert_with(clock).clone();
        let places =
            args.into_iter().next().map(|places| self.typing.count(places, "a precision")).transpose()?.flatten();
        self.typing.cast(now, places.map_or(Target::Plain(ty), |places| Target::Rounded(ty, places.clamp(0, 6) as u8)))
    }
}
