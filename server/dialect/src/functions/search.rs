//! `search` and `search_rank`, computed by reading each text, and how a scan recognises them.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::logical_expr::{Expr, lit};
use keyway_protocol::Type::{self, BigInt, Boolean, Double, Text};
use keyway_protocol::Value;
use keyway_search::{Language, Matcher, Query};

use super::watch::Pace;
use super::{Body, Function, Kernel, Routine};
use crate::error::Result;
use crate::value::{ArrayWriter, Room};

const MATCHES: Function =
    Function { name: "search", parameters: &[Text; 3], optional: 1, returns: Boolean, body: Body::Paced(judge) };
const RANK: Function = Function { name: "search_rank", returns: Double, ..MATCHES };
/// True of every row, so it changes no answer. No statement can name it.
const LEADERS: Function = Function {
    name: "@leaders",
    parameters: &[Text, Text, Text, BigInt],
    optional: 0,
    returns: Boolean,
    body: Body::RowsWithNulls(|_| Ok(true.into())),
};

pub(super) static FUNCTIONS: &[Function] = &[MATCHES, RANK, LEADERS];

fn judge(args: &[ArrayRef], returns: Type, pace: Pace) -> Result<ArrayRef> {
    let rows = args.iter().map(|arg| arg.len()).max().unwrap_or(1);
    let mut result = ArrayWriter::new(returns, rows, Room::beyond(&[], 0));
    let texts = Vec::from_iter(args.iter().map(|arg| arg.as_string::<i32>()));
    let mut last: Option<((&str, Option<&str>), Matcher)> = None;
    for row in 0..rows {
        pace.check()?;
        if texts.iter().any(|texts| texts.is_null(row.min(texts.len() - 1))) {
            result.push(&Value::Null)?;
            continue;
        }
        let arg = |index: usize| texts.get(index).map(|texts| texts.value(row.min(texts.len() - 1)));
        let sought = (arg(1).unwrap_or_default(), arg(2));
        let (_, matcher) = match &mut last {
            Some(last) if last.0 == sought => last,
            last => last.insert((sought, Matcher::new(Query::parse(sought.0, Language::named(sought.1)?)?))),
        };
        let rank = matcher.rank(arg(0).unwrap_or_default());
        result.push(&if returns == Boolean { rank.is_some().into() } else { rank.unwrap_or(0.0).into() })?;
    }
    result.finish()
}

/// A call whose language is known.
pub struct SearchCall<'a> {
    pub asks: Asks,
    pub text: &'a Expr,
    pub query: &'a Expr,
    pub language: Language,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Asks {
    Matches,
    Rank,
    /// Among a scan's filters: that only so many rows of the highest rank are used, with their equals.
    Leaders(usize),
}

impl<'a> SearchCall<'a> {
    pub fn of(expr: &'a Expr) -> Option<SearchCall<'a>> {
        let (kernel, args) = Kernel::of(expr)?;
        let asks = match kernel.listed()? {
            name if name == MATCHES.name => Asks::Matches,
            name if name == RANK.name => Asks::Rank,
            name if name == LEADERS.name => {
                Asks::Leaders(i64::try_from(args.get(3)?.as_literal()?.clone()).ok()? as usize)
            }
            _ => return None,
        };
        let language = match args.get(2) {
            Some(name) => Some(name.as_literal()?.try_as_str()??),
            None => None,
        };
        Some(SearchCall { asks, text: args.first()?, query: args.get(1)?, language: Language::named(language).ok()? })
    }

    /// The filter that asks for so many leaders by this call's rank.
    pub fn leaders(&self, count: usize) -> Expr {
        let args = vec![self.text.clone(), self.query.clone(), lit(self.language.name()), lit(count as i64)];
        Kernel::new(LEADERS.name, Boolean, Routine::listed(&LEADERS)).call(args)
    }
}
