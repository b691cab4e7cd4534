//! Answers a scan's `search` filters from its table's text indexes, so that their texts need not be read.

mod leaders;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{Expr, Operator};
use keyway_dialect::{Asks, SearchCall};
use keyway_protocol::Result;
use keyway_search::{FORMAT, Language, Query};
use keyway_store::{Run, Table};

use self::leaders::Leaders;
pub(crate) use self::leaders::ask_for_leaders;
use super::{Scan, StoredTable};
use crate::prune::Operand;

/// The filters that indexes answer, with their values left open.
pub(super) struct Searches {
    /// A row must match one search of each list.
    required: Vec<Vec<Search>>,
    leaders: Option<(Search, usize)>,
}

struct Search {
    /// Among the table's text indexes.
    index: usize,
    language: Language,
    query: Operand,
}

impl Search {
    fn of(call: &SearchCall, table: &StoredTable) -> Option<Search> {
        let column = table.schema.index_of(&call.text.try_as_col()?.name).ok()?;
        let mut indexes = table.manifest().text_indexes.iter();
        let wanted = (column, call.language.name(), FORMAT);
        let index = indexes.position(|index| (index.column, index.language.as_str(), index.format) == wanted)?;
        Some(Search { index, language: call.language, query: Operand::of(call.query)? })
    }

    /// `None` for NULL.
    fn text<'a>(&'a self, values: &'a [ScalarValue]) -> Option<(usize, &'a str)> {
        Some((self.index, self.query.scalar(values)?.try_as_str()??))
    }
}

impl Searches {
    /// Also gives the filters that are left. There are no searches unless an index answers one.
    pub fn take(table: &StoredTable, filters: &[Expr]) -> (Option<Searches>, Vec<Expr>) {
        let (mut searches, mut left) = (Searches { required: Vec::new(), leaders: None }, Vec::new());
        let indexed = |term| Search::of(&SearchCall::of(term).filter(|call| call.asks == Asks::Matches)?, table);
        for filter in filters {
            if let Some(call @ SearchCall { asks: Asks::Leaders(count), .. }) = SearchCall::of(filter) {
                searches.leaders = Search::of(&call, table).map(|search| (search, count));
            } else if let Some(any) = split_binary(filter, Operator::Or).into_iter().map(indexed).collect() {
                searches.required.push(any);
            } else {
                left.push(filter.clone());
            }
        }
        (Some(searches).filter(|searches| !searches.required.is_empty()), left)
    }

    /// As a route shows them.
    pub fn reason(&self, table: &StoredTable) -> String {
        let column = |search: &Search| table.columns[table.manifest().text_indexes[search.index].column].name.as_str();
        format!("text index on {}", Vec::from_iter(self.required.iter().flatten().map(column)).join(", "))
    }

    /// For one execution. Rows can be chosen by rank only if no other filter may reject the chosen.
    pub fn bind(&self, values: &[ScalarValue], is_last_filter: bool) -> Result<Sieve> {
        let parse = |search: &Search| {
            search.text(values).map(|(index, text)| Ok((index, Query::parse(text, search.language)?)))
        };
        let required = self.required.iter().map(|any| any.iter().filter_map(parse).collect::<Result<_>>());
        let mut sieve = Sieve { required: required.collect::<Result<_>>()?, leaders: None };
        let is_just = |any: &[Search], ranked: &Search| matches!(any, [one] if one.text(values) == ranked.text(values));
        if let Some((ranked, count)) = self.leaders.as_ref().filter(|_| is_last_filter)
            && let Some(place) = self.required.iter().position(|any| is_just(any, ranked))
        {
            sieve.required.swap(place, self.required.len() - 1);
            sieve.leaders = Some(Leaders::new(*count));
        }
        Ok(sieve)
    }
}

impl Scan {
    /// Of some runs in the order of their partitions, the rows that the indexes find.
    pub(super) fn matching(&self, runs: &[Run]) -> Result<Vec<Run>> {
        let Some(searches) = &self.searches else { return Ok(runs.into()) };
        let (mut sieve, mut found) = (self.bindings.with(|values, _| searches.bind(values, false))?, Vec::new());
        for runs in runs.chunk_by(|a, b| a.partition == b.partition) {
            let first = found.len();
            found.extend_from_slice(runs);
            sieve.sift(&self.table.store, runs[0].partition, &mut found, first)?;
        }
        Ok(found)
    }
}

/// Keeps the rows that match.
pub(super) struct Sieve {
    required: Vec<Vec<(usize, Query)>>,
    /// By the rank in the last search.
    leaders: Option<Leaders>,
}

impl Sieve {
    /// Replaces the runs from `first` on, which are of one partition, by their matches.
    pub fn sift(&mut self, table: &Table, partition: u32, runs: &mut Vec<Run>, first: usize) -> Result<()> {
        runs[first..].sort_unstable_by_key(|run| (run.batch, run.rows.start));
        for (number, any) in self.required.iter().enumerate() {
            let mut leaders = self.leaders.as_mut().filter(|_| number + 1 == self.required.len());
            let mut found = Vec::new();
            for (index, query) in any {
                table.search(partition, *index, query, &runs[first..], |batch, row, rank| {
                    if leaders.as_mut().is_none_or(|leaders| leaders.admit(rank)) {
                        found.push((batch, row, rank));
                    }
                })?;
            }
            if let Some(leaders) = leaders {
                found.retain(|(.., rank)| leaders.includes(*rank));
            } else if any.len() > 1 {
                found.sort_by_key(|&(batch, row, _)| (batch, row));
            }
            runs.truncate(first);
            for (batch, row, _) in found {
                match runs[first..].last_mut() {
                    Some(last) if last.batch == batch && row <= last.rows.end => last.rows.end = row + 1,
                    _ => runs.push(Run { partition, batch, rows: row..row + 1 }),
                }
            }
        }
        Ok(())
    }
}
