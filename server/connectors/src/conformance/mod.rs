//! The suite that any connector can be run against. It reads a table whole, and holds every other answer to that.
//! It changes nothing, so the table may be a real one.

mod sample;
mod selects;

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::try_join_all;
use keyway_catalog::definition::{Origin, Relation};
use keyway_protocol::{Column, SqlState};

use self::sample::{Sample, patiently};
use crate::manifest::Operation;
use crate::select::Table;
use crate::{Connector, Leaf};

/// More than a pool has sessions, so that one which is not given back is missed.
const ABANDONED_READS: usize = 20;
const READS_AT_ONCE: usize = 4;

#[derive(Debug)]
pub struct Outcome {
    pub check: &'static str,
    pub verdict: Verdict,
}

/// How many cases passed, which is 0 if the connector offers none of them, or else the first fault.
pub type Verdict = Result<usize, String>;

/// `expected` and `by_position` are as for [`Connector::describe`]. The leaf must not change meanwhile.
pub async fn run(connector: &Arc<dyn Connector>, leaf: &Leaf, expected: &[Column], by_position: bool) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    let mut note = |check, verdict| outcomes.push(Outcome { check, verdict });
    note("tables", tables(connector, leaf).await);
    note("missing table", missing(connector, leaf, expected, by_position).await);
    let table = describe(connector, leaf, expected, by_position).await;
    note("describe", table.as_ref().map(|_| 2).map_err(Clone::clone));
    let Ok(table) = table else { return outcomes };
    let sample = Sample::take(connector, table).await;
    note("scan", sample.as_ref().map(|_| 2).map_err(Clone::clone));
    let Ok(sample) = sample else { return outcomes };
    note("columns", selects::columns(&sample).await);
    note("limit", selects::limits(&sample).await);
    note("filters", selects::filters(&sample).await);
    note("hints", selects::hints(&sample).await);
    note("order", selects::orders(&sample).await);
    note("groups", selects::groups(&sample).await);
    note("concurrent reads", try_join_all((0..READS_AT_ONCE).map(|_| sample.read_again())).await.map(|all| all.len()));
    note("abandoned reads", abandoned(&sample).await);
    outcomes
}

async fn tables(connector: &Arc<dyn Connector>, leaf: &Leaf) -> Verdict {
    let Origin::Database { relation: Relation::Table { schema, name }, .. } = &*leaf.origin else { return Ok(0) };
    let listed = patiently(connector.tables(schema.as_deref())).await?;
    let is_offered = connector.manifest().can(Operation::ListTables)
        && connector.offered().is_none_or(|offer| offer.can(Operation::ListTables));
    match listed {
        Err(error) if !is_offered && error.state() == SqlState::NOT_SUPPORTED => Ok(0),
        Err(error) => Err(error.to_string()),
        Ok(_) if !is_offered => Err("it lists tables, and its manifest lacks LIST_TABLES".into()),
        Ok(names) if names.iter().any(|listed| listed.eq_ignore_ascii_case(name)) => Ok(1),
        Ok(_) => Err(format!("{name:?} is not listed")),
    }
}

/// A misspelt name must not pass for an empty table.
async fn missing(connector: &Arc<dyn Connector>, leaf: &Leaf, expected: &[Column], by_position: bool) -> Verdict {
    let Origin::Database { relation: Relation::Table { schema, .. }, fetch } = &*leaf.origin else { return Ok(0) };
    let relation = Relation::Table { schema: schema.clone(), name: "keyway_no_such_table".into() };
    let origin = Origin::Database { relation, fetch: fetch.clone() };
    let described = async { connector.describe(&connector.leaves(&origin).await?[0], expected, by_position).await };
    match patiently(described).await? {
        Ok(_) => Err("it describes a table that does not exist".into()),
        Err(error) if error.state() == SqlState::SOURCE_UNAVAILABLE => Err(error.to_string()),
        Err(_) => Ok(1),
    }
}

async fn describe(
    connector: &Arc<dyn Connector>,
    leaf: &Leaf,
    expected: &[Column],
    by_position: bool,
) -> Result<Table, String> {
    let describe =
        async || patiently(connector.describe(leaf, expected, by_position)).await?.map_err(|it| it.to_string());
    let (description, again) = (describe().await?, describe().await?);
    let (mut names, mut readable) = (HashSet::new(), description.columns.iter().filter(|own| own.readable));
    if description.columns != again.columns {
        Err("the columns differ from one call to the next".into())
    } else if !readable.all(|own| names.insert(own.column.name.clone())) || names.is_empty() {
        Err("no column can be read, or two have one name".into())
    } else {
        Ok(Table { leaf: leaf.clone(), description })
    }
}

async fn abandoned(sample: &Sample) -> Verdict {
    let prepared = sample.plain(&sample.select(&sample.every_column()))?;
    for _ in 0..ABANDONED_READS {
        patiently(prepared.clone().run(Vec::new()).next()).await?.transpose().map_err(|error| error.to_string())?;
    }
    sample.read_again().await.map(|()| ABANDONED_READS)
}
