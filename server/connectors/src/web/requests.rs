//! Turns a query's filters into the URLs to ask.

use std::collections::BTreeMap;

use keyway_protocol::key::Comparison;
use keyway_protocol::{Column, Result, SqlState, Value};
use url::Url;

use super::columns::Columns;
use super::urls::{first_url, set_parameter};
use crate::cells::{Builder, Notation};
use crate::select::Term;

const MAX_REQUESTS: usize = 10_000;
/// A filter that need not be sent is not, if it would take more requests than this.
const MAX_OPTIONAL_REQUESTS: usize = 100;
const MAX_URL: usize = 32 << 10;

pub struct Request {
    pub url: Url,
    /// The places of the columns that were sent, each with its value.
    pub values: Vec<(usize, Value<'static>)>,
}

/// The slots of which a column must equal one, for a term to hold.
pub fn equated(term: &Term, column: usize) -> Option<Vec<usize>> {
    let is_column = |term: &Term| *term.unwidened() == Term::Column(column);
    let slot = |term: &Term| if let Term::Slot(slot, _) = term.unwidened() { Some(*slot) } else { None };
    match term {
        Term::Compare(left, Comparison::Equal, right) if is_column(left) => Some(vec![slot(right)?]),
        Term::Compare(left, Comparison::Equal, right) if is_column(right) => Some(vec![slot(left)?]),
        Term::In(value, list) if is_column(value) => list.iter().map(slot).collect(),
        Term::And(terms) => terms.iter().filter_map(|term| equated(term, column)).min_by_key(Vec::len),
        Term::Or(terms) => Some(terms.iter().map(|term| equated(term, column)).collect::<Option<Vec<_>>>()?.concat()),
        _ => None,
    }
}

/// One for each combination of values. `slots` has the result of [`equated`] for each column that can be sent.
pub fn requests(columns: &Columns, slots: &[Option<Vec<usize>>], values: &[Value]) -> Result<Vec<Request>> {
    let mut combinations = vec![Vec::new()];
    for ((place, parameter), slots) in columns.sent.iter().zip(slots) {
        let column = &columns.all[*place].0;
        let Some(slots) = slots else {
            if parameter.is_some() {
                continue;
            }
            let ways = format!("with = or IN, as an argument, or by a join with up to {MAX_REQUESTS} keys");
            return Err(SqlState::INVALID_PARAMETER
                .error(format!("the service needs a value for {:?}; give it {ways}", column.name)));
        };
        let distinct = slots.iter().filter_map(|slot| as_held(&values[*slot], column)).map(|it| (written(&it), it));
        let distinct = BTreeMap::from_iter(distinct);
        match (distinct.len() * combinations.len(), parameter) {
            (count, Some(_)) if count > MAX_OPTIONAL_REQUESTS.max(combinations.len()) => continue,
            (count, None) if count > MAX_REQUESTS => {
                let message = format!("the query needs {count} requests, and {MAX_REQUESTS} is the limit");
                return Err(SqlState::LIMIT_EXCEEDED.error(message));
            }
            _ => {}
        }
        let extended = |known: &Vec<_>| {
            Vec::from_iter(distinct.values().map(|value| [&known[..], &[(*place, value.clone())]].concat()))
        };
        combinations = combinations.iter().flat_map(extended).collect();
    }
    let request = |values: Vec<(usize, Value<'static>)>| {
        let named = values.iter().map(|(place, value)| (&*columns.all[*place].0.name, written(value)));
        let mut url = first_url(&columns.layout, &Vec::from_iter(named))?;
        for (place, value) in &values {
            let parameter = columns.sent.iter().find(|(sent, _)| sent == place).and_then(|(_, name)| name.as_ref());
            parameter.into_iter().for_each(|name| set_parameter(&mut url, name, &written(value)));
        }
        match url.as_str().len() {
            ..=MAX_URL => Ok(Request { url, values }),
            _ => Err(SqlState::LIMIT_EXCEEDED.error(format!("the values make a URL of over {} KB", MAX_URL >> 10))),
        }
    };
    combinations.into_iter().map(request).collect()
}

/// A value as a column holds it. `None` if the column has none that equals it.
fn as_held(value: &Value, column: &Column) -> Option<Value<'static>> {
    let notation = Notation::plain(false);
    let mut builder = Builder::new(column, &notation, 1);
    builder.push_value(value).ok()?;
    Value::from_arrow(&builder.finish(), 0).map(Value::into_owned).filter(|value| *value != Value::Null)
}

fn written(value: &Value) -> String {
    match value {
        Value::Timestamp(_) => value.to_string().replace(' ', "T"),
        Value::TimestampTz(micros) => written(&Value::Timestamp(*micros)) + "Z",
        Value::Boolean(truth) => truth.to_string(),
        _ => value.to_string(),
    }
}
