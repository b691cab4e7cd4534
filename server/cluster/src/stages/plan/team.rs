//! Chooses the nodes that run a query, and which of them reads each partition.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::ExecutionPlan;
use keyway_dialect::external;
use keyway_engine::ScanExec;

use super::is_opaque;
use crate::stages::{Operator, Stages};

/// A node that has all the rows of a query reads up to this many sooner than it could ask others to.
const ROWS_FOR_ONE_NODE: usize = 1_000_000;

pub(in crate::stages) struct Team {
    /// The coordinator comes first.
    pub nodes: Vec<String>,
    /// About how many they read.
    pub rows: usize,
    /// For the tables of one tablespace with this many partitions, the node that reads each.
    readers: HashMap<(String, usize), Arc<[String]>>,
}

impl Team {
    /// `None` if the query is better run by the coordinator alone.
    pub fn choose(root: &Operator, stages: &Stages, partial: bool) -> Result<Option<Team>> {
        let mut team = Team { nodes: vec![stages.name().into()], rows: 0, readers: HashMap::new() };
        let (mut all_here, mut lacks_a_holder) = (true, false);
        root.apply(|operator| {
            if let Some(scan) = operator.downcast_ref().filter(|scan| is_spread(scan)) {
                let readers = team.readers.entry(layout(scan)).or_insert_with(|| deal(scan, stages));
                for partition in scan.partitions().map_err(external)? {
                    let (reader, is_here) = (&readers[partition as usize], scan.is_here(partition));
                    all_here &= is_here;
                    lacks_a_holder |= !is_here && reader == stages.name();
                    team.rows += scan.table().partitions[partition as usize].rows as usize;
                    team.nodes.extend((!team.nodes.contains(reader)).then(|| reader.clone()));
                }
            }
            Ok(if is_opaque(operator) { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue })
        })?;
        // A query that is likely to fail does so soonest in the coordinator's own scan, which names what is missing.
        let alone = (all_here && team.rows <= ROWS_FOR_ONE_NODE) || (lacks_a_holder && !partial);
        Ok((team.nodes.len() > 1 && !alone).then_some(team))
    }

    /// `None` for a scan that is not shared out.
    pub fn readers(&self, scan: &ScanExec) -> Option<&Arc<[String]>> {
        self.readers.get(&layout(scan)).filter(|_| is_spread(scan))
    }
}

/// A scan with one stream reads few rows, which it fetches.
fn is_spread(scan: &ScanExec) -> bool {
    !scan.table().key.is_empty() && scan.properties().partitioning.partition_count() > 1
}

/// Partitions are placed by their number, so these tables lie together.
fn layout(scan: &ScanExec) -> (String, usize) {
    (scan.spec().tablespace.clone(), scan.table().partitions.len())
}

/// Gives each partition to the holder that has the fewest so far, or to the coordinator if no holder answers.
fn deal(scan: &ScanExec, stages: &Stages) -> Arc<[String]> {
    let mut dealt = HashMap::<String, usize>::new();
    let reader = |partition| {
        let holders = stages.answering_holders(scan, partition as u32).into_iter();
        let reader = holders.min_by_key(|holder| dealt.get(holder).copied()).unwrap_or_else(|| stages.name().into());
        *dealt.entry(reader.clone()).or_default() += 1;
        reader
    };
    (0..scan.table().partitions.len()).map(reader).collect()
}
