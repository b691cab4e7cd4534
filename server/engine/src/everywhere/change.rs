//! Sees a change through on each of its nodes, and tells what came of it.

use futures::future::join_all;
use futures::{StreamExt, stream};
use keyway_protocol::{Error, Result, SqlState};

use crate::peers::Batches;

/// With these, a node may have made the change all the same.
const IN_DOUBT: [SqlState; 3] = [SqlState::NODE_UNAVAILABLE, SqlState::CANCELLED, SqlState::OUTCOME_UNKNOWN];

/// A node has committed when it gives its first row. Waiting for all of those keeps one node's failure, or a reader
/// that wants only one row, from stopping the others half way.
pub(super) async fn finish(nodes: Vec<(String, Batches)>) -> Result<Batches> {
    let (names, rows): (Vec<_>, Vec<_>) = nodes.into_iter().map(|(name, rows)| (name, rows.into_future())).unzip();
    let (mut done, mut failures, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for (name, (first, rest)) in names.into_iter().zip(join_all(rows).await) {
        match first.transpose() {
            Err(failure) => failures.push(failure),
            Ok(None) => done.push(name),
            Ok(Some(first)) => {
                done.push(name);
                results.push(stream::iter([Ok(first)]).chain(rest));
            }
        }
    }
    let Some(first) = failures.first() else { return Ok(stream::select_all(results).boxed()) };
    let causes = Vec::from_iter(failures.iter().map(Error::message)).join("; ");
    let known = match done.is_empty() {
        true => causes,
        false => format!("the change was made on node {}, but failed on {causes}", done.join(", ")),
    };
    let has = |states: &[SqlState]| failures.iter().any(|failure| states.contains(&failure.state()));
    Err(if has(&IN_DOUBT) {
        SqlState::OUTCOME_UNKNOWN.error(format!("the sub-query may have taken effect: {known}"))
    } else if !done.is_empty() || has(&[SqlState::PARTLY_COMMITTED]) {
        SqlState::PARTLY_COMMITTED.error(known)
    } else {
        first.state().error(known)
    })
}
