//! The arguments of `GaianTable` and `GaianQuery`: texts that list options between commas.

use datafusion::sql::sqlparser::ast::{Expr, OrderByKind};
use keyway_dialect::Call;
use keyway_protocol::{Error, Result, SqlState, Value, fold};

use super::route::Explained;
use crate::everywhere::Everywhere;

const OPTIONS: &str = "with_provenance, explain, maxDepth=N, maxSourceRows=N, ORDER BY columns, nodes=NAME NAME…";

#[derive(Default)]
pub(super) struct Arguments {
    /// Its `sql` is the table's name, for `GaianTable`.
    pub reach: Everywhere,
    pub explain: Option<Explained>,
}

fn mistake(message: String) -> Error {
    SqlState::INVALID_PARAMETER.error(message)
}

impl Arguments {
    pub fn read(call: &Call, function: &str) -> Result<Arguments> {
        let texts = call.arguments.iter().map(|argument| match (&argument.name, &argument.value) {
            (None, Value::Text(text)) => Ok(&**text),
            _ => Err(mistake(format!("the arguments of {function} are texts, without names"))),
        });
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let ([subject, options @ ..], ..=3) = (&texts[..], texts.len()) else {
            return Err(mistake(format!("{function} takes one to three arguments")));
        };
        let mut arguments = Arguments::default();
        arguments.reach.sql = subject.to_string();
        for options in options {
            let mut order = None::<String>;
            for option in options.split(',').map(str::trim).filter(|option| !option.is_empty()) {
                let words = Vec::from_iter(option.split_whitespace().take(2).map(fold));
                match &mut order {
                    _ if arguments.set(option)? => {}
                    None if words == ["order", "by"] => order = Some(option.into()),
                    Some(order) => *order += &format!(", {option}"),
                    None => return Err(mistake(format!("{function} has no option {option:?}; it has {OPTIONS}"))),
                }
            }
            if let Some(order) = order {
                arguments.reach.ranking.order = keys(&order)
                    .ok_or_else(|| mistake(format!("{order:?} must list columns, each perhaps with ASC or DESC")))?;
            }
        }
        Ok(arguments)
    }

    /// False if it is no option.
    fn set(&mut self, option: &str) -> Result<bool> {
        let reach = &mut self.reach;
        let Some((name, value)) = option.split_once('=').map(|(name, value)| (name.trim(), value.trim())) else {
            match Vec::from_iter(fold(option).split_whitespace())[..] {
                ["with_provenance"] => reach.with_provenance = true,
                ["explain"] => self.explain = Some(Explained::Rows),
                ["explain", "in", _, ..] => self.explain = Some(Explained::Dot),
                _ => return Ok(false),
            }
            return Ok(true);
        };
        // As in GaianDB, a negative number is no limit.
        let limit = || value.parse::<i64>().map_err(|_| mistake(format!("{name} takes a whole number, not {value:?}")));
        match &*fold(name) {
            "maxdepth" => reach.max_depth = Some(u32::try_from(limit()?).unwrap_or(u32::MAX)),
            "maxsourcerows" => reach.ranking.limit = usize::try_from(limit()?).ok(),
            "sourcelist" => reach.source_list = Some(value.into()),
            "nodes" if value.is_empty() => return Err(mistake("nodes= takes names, with spaces between them".into())),
            "nodes" => reach.nodes = Some(value.split_whitespace().map(str::to_owned).collect()),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn keys(order: &str) -> Option<Vec<(String, bool, bool)>> {
    let query = keyway_routing::parse_query(&format!("SELECT 1 {order}")).ok()?;
    let is_bare = query.limit_clause.is_none() && query.fetch.is_none();
    let OrderByKind::Expressions(keys) = query.order_by.filter(|_| is_bare)?.kind else { return None };
    let keys = keys.into_iter().map(|key| {
        let (Expr::Identifier(name), ascends) = (key.expr, key.options.asc.unwrap_or(true)) else { return None };
        Some((name.value, ascends, key.options.nulls_first.unwrap_or(!ascends)))
    });
    keys.collect()
}
