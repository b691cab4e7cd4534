//! `probesources`: whether each source that this node reads can be opened now.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use keyway_catalog::definition::Source;
use keyway_protocol::{Result, SqlState, Value};

use super::{Invocation, connector, local};
use crate::epoch::Tablespace;
use crate::listing::Rows;

const AT_ONCE: usize = 32;
const PATIENCE: Duration = Duration::from_secs(5);

pub async fn sources(call: &Invocation) -> Result<Rows> {
    let (node, mut rows) = (&call.scope.epoch.site.node, Vec::new());
    for tablespace in local(&call.scope) {
        for table in &tablespace.manifest().live {
            let here = table.sources.iter().enumerate().filter(|(_, it)| it.node.as_ref().is_none_or(|it| it == node));
            rows.extend(here.map(|(place, source)| row(node, tablespace, &table.name, place, source)));
        }
    }
    Ok(stream::iter(rows).buffered(AT_ONCE).collect().await)
}

async fn row(node: &str, tablespace: &Tablespace, table: &str, place: usize, source: &Source) -> Vec<Value<'static>> {
    let probe = async {
        let table = tablespace.live_table(table)?.expect("the tablespace lists it");
        table.sources[place].probe(&table.shape).await
    };
    let silent = |_| Err(SqlState::SOURCE_UNAVAILABLE.error(format!("no answer within {PATIENCE:?}")));
    let began = Instant::now();
    let problem = tokio::time::timeout(PATIENCE, probe).await.unwrap_or_else(silent).err();
    let state = match &problem {
        None => "up",
        Some(problem) if problem.state() == SqlState::SOURCE_UNAVAILABLE => "down",
        Some(_) => "failing",
    };
    let names = [node, tablespace.name(), table, source.name.as_str()].map(|name| name.to_owned().into());
    let elapsed = began.elapsed().as_millis() as i64;
    let connector = connector(tablespace, source.connection.as_deref());
    names
        .into_iter()
        .chain([connector, state.into(), elapsed.into(), problem.map(|it| it.to_string()).into()])
        .collect()
}
