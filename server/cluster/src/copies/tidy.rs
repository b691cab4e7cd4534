//! Tells the others which versions this node holds and reads, and removes those that no node reads.

use std::sync::Arc;

use keyway_catalog::{Checksum, Histories, Inventory, Version};
use keyway_protocol::Result;

use crate::placement::{Claims, Holding, Share, VERSION_FACT};
use crate::{Cluster, Member};

/// The key of the fact that is equal on nodes that have nothing to tell each other.
pub(crate) const RECORDS_FACT: &str = "records";

impl Cluster {
    pub(crate) async fn keep_tidy(self: Arc<Self>) {
        loop {
            tokio::time::sleep(self.heartbeat()).await;
            if let Err(error) = self.aside(|cluster| cluster.tidy().and(cluster.roster.store())).await {
                self.warn_once(format!("cannot clean up: {error}"));
            }
        }
    }

    /// This waits for the disk.
    pub(crate) fn tidy(&self) -> Result<()> {
        let Inventory { versions, has_leftovers, .. } = self.take_inventory();
        if has_leftovers || versions.iter().any(|(id, in_use, _)| !in_use && !self.is_spared(id)) {
            self.catalog.clean(&|id| self.is_spared(id))?;
            self.announce();
        }
        Ok(())
    }

    /// Brings this node's card up to date with its catalog. This may wait for the disk.
    pub(crate) fn announce(&self) {
        self.take_inventory();
    }

    fn take_inventory(&self) -> Inventory<Vec<Holding>> {
        let leaving = self.leaving.lock();
        let inventory = self.catalog.inventory(|version: &Version| {
            let holding = |share: Share| match share.is_here(version) {
                false => Holding::Absent,
                true if leaving.contains_key(&(version.id, share)) => Holding::Leaving,
                true => Holding::Staying,
            };
            Share::all(&version.manifest).map(holding).collect::<Vec<_>>()
        });
        let digest = self.digest(&inventory.histories);
        self.roster.edit_own(|card| {
            card.facts.retain(|key, _| !key.starts_with(VERSION_FACT));
            card.facts.extend(inventory.versions.iter().map(|(id, in_use, held)| Claims::of(id).fact(*in_use, held)));
            card.facts.insert(RECORDS_FACT.into(), digest);
        });
        inventory
    }

    /// The value of [`RECORDS_FACT`].
    fn digest(&self, histories: &Histories) -> String {
        let records = (self.members().roll(), self.roster.orders(), self.users.accounts(), histories);
        Checksum::of(&serde_json::to_vec(&records).expect("records are plain data")).to_string()
    }

    /// A card that shows this node's records lists all that its node can still be reading. Any other card may be older
    /// than the version. A lost node reads nothing, but it may return with a switch to one that it had staged.
    fn is_spared(&self, id: &Checksum) -> bool {
        let (members, claims) = (self.members(), Claims::of(id));
        let is_unsure = |it: &Member| !it.lost && it.facts.get(RECORDS_FACT) != members.own().facts.get(RECORDS_FACT);
        members.others().any(|member| claims.is_used_by(member) || is_unsure(member))
    }
}
