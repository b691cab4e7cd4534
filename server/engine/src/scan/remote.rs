//! Fetches the partitions that this node lacks, each from the first of its replicas that answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use keyway_protocol::{Error, Result, SqlState};

use super::Scan;
use crate::peers::{Batches, read_ahead};

/// The failures that another replica may not have.
const OF_ONE_NODE: [SqlState; 3] = [SqlState::NODE_UNAVAILABLE, SqlState::DAMAGED, SqlState::IO];

/// The nodes that have failed to give some partitions, and how.
type Failures = Vec<(String, Error)>;

/// The requests are under way on return, so that the scans of a join wait together.
pub(super) fn fetch(scan: &Arc<Scan>, partitions: Vec<u32>) -> Batches {
    let mut rows = Box::pin(from_replicas(scan, partitions, &Failures::new()).peekable());
    // A deadline must not run while nobody waits.
    if scan.bindings.deadline().is_none() {
        _ = rows.as_mut().peek().now_or_never();
    }
    rows
}

fn from_replicas(scan: &Arc<Scan>, partitions: Vec<u32>, failures: &Failures) -> Batches {
    let mut by_node = BTreeMap::<_, Vec<u32>>::new();
    for partition in partitions {
        let untried = |holder: &String| failures.iter().all(|(failed, _)| failed != holder);
        by_node.entry(scan.holders(partition).into_iter().find(untried)).or_default().push(partition);
    }
    let streams = by_node.into_iter().map(|(node, partitions)| match node {
        Some(node) => from_node(scan.clone(), node, partitions, failures.clone()).flatten_stream().boxed(),
        None => {
            let causes = Vec::from_iter(failures.iter().map(|(_, cause)| cause.message())).join("; ");
            lack(
                scan,
                &partitions,
                match failures.last() {
                    Some((_, last)) => last.state().error(causes),
                    None => SqlState::NODE_UNAVAILABLE.error("no node holds a copy"),
                },
            )
        }
    });
    stream::select_all(streams).boxed()
}

async fn from_node(scan: Arc<Scan>, node: String, partitions: Vec<u32>, mut failures: Failures) -> Batches {
    let rows = async {
        let peers = scan.peers.as_ref().expect("only peers hold partitions");
        let rows = peers.fetch(&node, scan.to_bytes(1, &partitions)?);
        read_ahead(within(scan.bindings.deadline(), rows, &node)).await
    };
    match rows.await {
        Ok(rows) => {
            partitions.iter().for_each(|partition| scan.note_read(*partition));
            let read = move |batch: Result<_>| match batch {
                Err(cause) if OF_ONE_NODE.contains(&cause.state()) => lack(&scan, &partitions, cause),
                other => stream::once(future::ready(other)).boxed(),
            };
            rows.flat_map(read).boxed()
        }
        Err(cause) if OF_ONE_NODE.contains(&cause.state()) => {
            let named = if cause.state() == SqlState::NODE_UNAVAILABLE { cause } else { cause.context(&node) };
            failures.push((node, named));
            from_replicas(&scan, partitions, &failures)
        }
        Err(other) => stream::once(future::err(other)).boxed(),
    }
}

/// Fails once a node has sent nothing for so long.
fn within(deadline: Option<Duration>, rows: Batches, node: &str) -> Batches {
    let Some(deadline) = deadline else { return rows };
    let late = SqlState::NODE_UNAVAILABLE.error(format!("node {node} sent nothing for {deadline:?}"));
    let timed = stream::try_unfold((rows, late), move |(mut rows, late)| async move {
        let next = tokio::time::timeout(deadline, rows.try_next()).await.map_err(|_| late.clone())??;
        Ok(next.map(|batch| (batch, (rows, late))))
    });
    timed.boxed()
}

/// The error for partitions that cannot be had, or no rows if the result may be partial.
fn lack(scan: &Scan, partitions: &[u32], cause: Error) -> Batches {
    let of = |partitions: String| format!("{partitions} of {}.{}", scan.spec.tablespace, scan.spec.table);
    let tolerate = |partition| scan.bindings.tolerate(&of(format!("partition {partition}")), cause.clone());
    let failure = partitions.iter().try_for_each(tolerate).err().map(|cause| {
        let numbers = Vec::from_iter(partitions.iter().map(u32::to_string)).join(", ");
        Err(cause.context(of(format!("partition{} {numbers}", if partitions.len() == 1 { "" } else { "s" }))))
    });
    stream::iter(failure).boxed()
}
