//! The arguments of one call. No error quotes a value.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use keyway_catalog::definition::{Fetch, nearest};
use keyway_dialect::Argument;
use keyway_protocol::{Error, Result, SqlState, Value};

/// The first two may also be given by position.
const NAMES: [&str; 11] = [
    "cid",
    "query",
    "connect_secret",
    "rowset",
    "num_threads",
    "split_column",
    "split_min",
    "split_max",
    "max_buffer_mb",
    "max_total_buffer_mb",
    "query_timeout",
];

pub struct Arguments {
    /// Without one, the session's secret.
    pub connection: Option<String>,
    pub query: String,
    pub fetch: Fetch,
}

struct Given(HashMap<&'static str, Value<'static>>);

fn invalid(message: impl Into<String>) -> Error {
    SqlState::INVALID_PARAMETER.error(message).context("dblink")
}

impl Arguments {
    pub fn read(arguments: Vec<Argument>) -> Result<Arguments> {
        let given = Given::new(arguments)?;
        let connection = match (given.text("cid")?, given.text("connect_secret")?) {
            (Some(_), Some(_)) => return Err(invalid("give either cid or connect_secret, not both")),
            (cid, secret) => cid.or(secret),
        };
        let query =
            given.text("query")?.ok_or_else(|| invalid("it needs a query, as in dblink('name', 'SELECT 1')"))?;
        let defaults = Fetch::default();
        let fetch = Fetch {
            split_column: given.text("split_column")?,
            split_min: given.number("split_min", i64::MIN..=i64::MAX)?,
            split_max: given.number("split_max", i64::MIN..=i64::MAX)?,
            num_threads: given.number("num_threads", Fetch::THREADS)?.unwrap_or(defaults.num_threads),
            rowset: given.number("rowset", Fetch::ROWSET)?,
            max_buffer_mb: given.number("max_buffer_mb", Fetch::BUFFER_MB)?.unwrap_or(defaults.max_buffer_mb),
            max_total_buffer_mb: (given.number("max_total_buffer_mb", Fetch::TOTAL_BUFFER_MB)?)
                .unwrap_or(defaults.max_total_buffer_mb),
            query_timeout: given.number("query_timeout", Fetch::TIMEOUT)?.unwrap_or(defaults.query_timeout),
        };
        fetch.flaw().map_or(Ok(Arguments { connection, query, fetch }), |flaw| Err(invalid(flaw)))
    }
}

impl Given {
    fn new(arguments: Vec<Argument>) -> Result<Given> {
        let mut given = HashMap::new();
        for (place, Argument { name, value }) in arguments.into_iter().enumerate() {
            let name = match name {
                None if place < 2 => NAMES[place],
                None => return Err(invalid("arguments after the connection and the query are given as name => value")),
                Some(name) => NAMES.into_iter().find(|known| *known == name).ok_or_else(|| {
                    let hint = nearest(&name, NAMES).map(|near| format!("did you mean {near}?"));
                    let hint = hint.unwrap_or_else(|| format!("there are {}", NAMES.join(", ")));
                    invalid(format!("argument {} has an unknown name; {hint}", place + 1))
                })?,
            };
            if given.insert(name, value).is_some() {
                return Err(invalid(format!("{name} is given twice")));
            }
        }
        Ok(Given(given))
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        match self.0.get(name) {
            None => Ok(None),
            Some(Value::Text(text)) => Ok(Some(text.to_string())),
            Some(Value::Null) => Err(invalid(format!("{name} is NULL, or a parameter that has no value yet"))),
            Some(_) => Err(invalid(format!("{name} must be text"))),
        }
    }

    /// NULL counts as not given.
    fn number<T: FromStr + PartialOrd + Display>(&self, name: &str, range: RangeInclusive<T>) -> Result<Option<T>> {
        let number = |value: &Value| {
            let wrong = || invalid(format!("{name} must be a whole number from {} to {}", range.start(), range.end()));
            value.to_string().parse().ok().filter(|number| range.contains(number)).ok_or_else(wrong)
        };
        self.0.get(name).filter(|value| **value != Value::Null).map(number).transpose()
    }
}
