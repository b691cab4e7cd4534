//! Which nodes should hold each partition.

mod shares;

use std::cmp::Reverse;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub(crate) use self::shares::{Claims, Holding, Share, VERSION_FACT, partitions};

/// Rendezvous hashing with bounded loads. It depends only on its arguments, so all nodes arrive at the same.
#[derive(Debug)]
pub struct Placement {
    nodes: Vec<String>,
    seeds: Vec<u64>,
    /// For each partition, places among `nodes`.
    targets: Vec<Vec<usize>>,
}

impl Placement {
    pub fn new(tablespace: &str, partitions: u32, replicas: u32, nodes: Vec<String>) -> Placement {
        let of_tablespace = xxh3_64(tablespace.as_bytes());
        let seeds = nodes.iter().map(|node| xxh3_64_with_seed(node.as_bytes(), of_tablespace)).collect();
        let mut placement = Placement { nodes, seeds, targets: vec![Vec::new(); partitions as usize] };
        let count = placement.nodes.len();
        let replicas = count.min(replicas as usize);

        let mut pairs: Vec<_> = (0..partitions).flat_map(|it| (0..count).map(move |node| (it, node))).collect();
        pairs.sort_by_cached_key(|(partition, node)| Reverse(placement.score(*partition, *node)));
        let (share, mut loads) = (partitions as usize * replicas / count.max(1), vec![0; count]);
        // The strongest attractions go first, as far as a node has room, and the room grows until all is placed.
        for room in share.. {
            pairs.retain(|(partition, node)| {
                let targets = &mut placement.targets[*partition as usize];
                let fits = targets.len() < replicas && loads[*node] < room;
                if fits {
                    targets.push(*node);
                    loads[*node] += 1;
                }
                !fits && targets.len() < replicas
            });
            if pairs.is_empty() {
                break;
            }
        }
        placement.level(&mut loads);
        placement
    }

    /// The last room may have been on a node that had the partition already. Then a few copies must move over.
    fn level(&mut self, loads: &mut [usize]) {
        while let Some(heavy) = (0..loads.len()).max_by_key(|node| loads[*node])
            && let Some(light) = (0..loads.len()).min_by_key(|node| loads[*node])
            && loads[heavy] > loads[light] + 1
        {
            let can_move = |at: &usize| self.targets[*at].contains(&heavy) && !self.targets[*at].contains(&light);
            let moved = (0..self.targets.len()).filter(can_move).max_by_key(|at| self.score(*at as u32, light));
            let targets = &mut self.targets[moved.expect("the heavier node has one that the lighter lacks")];
            targets.iter_mut().filter(|node| **node == heavy).for_each(|node| *node = light);
            (loads[heavy], loads[light]) = (loads[heavy] - 1, loads[light] + 1);
        }
    }

    pub fn nodes(&self) -> &[String] {
        &self.nodes
    }

    /// The nodes that should hold a partition.
    pub fn targets(&self, partition: u32) -> impl Iterator<Item = &str> {
        self.targets[partition as usize].iter().map(|node| self.nodes[*node].as_str())
    }

    /// All nodes: the targets, and then those that stand in for them.
    pub fn ranked(&self, partition: u32) -> impl Iterator<Item = &str> {
        let targets = &self.targets[partition as usize];
        let mut rest: Vec<_> = (0..self.nodes.len()).filter(|node| !targets.contains(node)).collect();
        rest.sort_by_cached_key(|node| Reverse(self.score(partition, *node)));
        self.targets(partition).chain(rest.into_iter().map(|node| self.nodes[node].as_str()))
    }

    fn score(&self, partition: u32, node: usize) -> u64 {
        xxh3_64_with_seed(&partition.to_le_bytes(), self.seeds[node])
    }
}
