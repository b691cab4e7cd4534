//! Which members hold a partition, and which should.

use std::sync::Arc;

use keyway_catalog::Version;
use keyway_catalog::manifest::Manifest;
use keyway_protocol::fold;

use crate::placement::{Claims, Placement, Share, partitions};
use crate::{Cluster, Member, Members, State};

/// How many placements are remembered.
const PLACEMENTS: usize = 1024;

impl Cluster {
    /// The members that hold a partition, best first, and so those that are down last. This node may be among them.
    /// Copies move, so ask when the read begins. `table` is a place among the manifest's tables.
    pub fn holders(&self, version: &Version, table: usize, partition: u32) -> Vec<Arc<Member>> {
        let (members, claims) = (self.members(), Claims::of(&version.id));
        let own = members.own();
        let is_keyed = !version.manifest.tables[table].key.is_empty();
        let share = if is_keyed { Share::Partition(partition) } else { Share::Unkeyed };
        let holds = |member: &&Arc<Member>| match Arc::ptr_eq(member, own) {
            true => version.has(table, partition),
            false => claims.is_held_by(member, share),
        };
        let mut holders: Vec<_> = members.all.iter().filter(holds).cloned().collect();
        if holders.len() > 1 {
            let placement = self.placement(&members, &version.manifest);
            // Each partition starts at another of its targets, so that reads spread evenly.
            let rank = |member: &Member| match share {
                Share::Unkeyed => usize::from(member.name != own.name),
                Share::Partition(number) => {
                    let count = placement.targets(number).count();
                    let place = placement.targets(number).position(|target| target == member.name);
                    place.map_or(usize::MAX, |place| (place + number as usize) % count)
                }
            };
            holders.sort_by_key(|member| (member.state.max(State::Draining), rank(member)));
        }
        holders
    }

    /// Over the members that take copies: those that are neither draining nor lost.
    pub(crate) fn placement(&self, members: &Members, manifest: &Manifest) -> Arc<Placement> {
        let takers = members.all.iter().filter(|member| !member.draining && !member.lost).map(|member| &member.name);
        let key = (fold(&manifest.tablespace), partitions(manifest), manifest.replicas);
        let mut placements = self.placements.lock();
        if let Some(placement) = placements.get(&key).filter(|known| known.nodes().iter().eq(takers.clone())) {
            return placement.clone();
        }
        if placements.len() >= PLACEMENTS {
            placements.clear();
        }
        let placement = Arc::new(Placement::new(&key.0, key.1, key.2, takers.cloned().collect()));
        placements.insert(key, placement.clone());
        placement
    }
}
