//! Makes the copies that this node should hold, and drops those that enough others hold.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use keyway_catalog::manifest::StoredFile;
use keyway_catalog::{Checksum, Version, history};
use keyway_protocol::Result;

use crate::placement::{Claims, Share};
use crate::{Cluster, Member, Members, State};

/// In heartbeats: how long a surplus copy stays, for readers that have not heard of the new one yet.
const LINGER: u32 = 10;
/// In heartbeats: how long until copies are tried again, as some may have failed.
const RETRY: u32 = 10;

/// Partitions of a served version that have too few copies on nodes that answer.
#[derive(Debug)]
pub struct Shortage {
    pub tablespace: String,
    pub partitions: Vec<u32>,
    pub copies: u32,
    pub replicas: u32,
}

impl Cluster {
    pub(crate) async fn keep_copies(self: Arc<Self>) {
        let (mut seen, mut retry) = (0, None);
        loop {
            tokio::time::sleep(self.heartbeat()).await;
            let members = self.members();
            if members.is_alone() || !members.own().caught_up {
                continue;
            }
            let suspects = self.catalog.take_suspects();
            if members.number != seen || !suspects.is_empty() || retry.is_some_and(|time| time < Instant::now()) {
                _ = self.verify(suspects.into_iter().collect()).await;
                (seen, retry) =
                    (members.number, self.replenish().await.then(|| Instant::now() + self.heartbeat() * RETRY));
            } else if self.leaving.lock().is_empty() {
                continue;
            }
            if let Err(error) = self.shed().await {
                self.warn_once(format!("cannot drop surplus copies: {error}"));
            }
        }
    }

    /// The partitions of served versions that are under-replicated, the worst of each tablespace first.
    pub fn shortages(&self) -> Vec<Shortage> {
        let (members, mut shortages) = (self.members(), Vec::new());
        for version in self.catalog.snapshot().tablespaces.values() {
            let (claims, replicas) = (Claims::of(&version.id), version.manifest.replicas);
            let mut by_copies = std::collections::BTreeMap::<u32, Vec<u32>>::new();
            for share in Share::all(&version.manifest) {
                let holds = |member: &&Arc<Member>| member.state != State::Down && claims.is_held_by(member, share);
                let copies = members.all.iter().filter(holds).count() as u32;
                if let (Share::Partition(partition), true) = (share, copies < replicas) {
                    by_copies.entry(copies).or_default().push(partition);
                }
            }
            let tablespace = &version.manifest.tablespace;
            let shortage =
                |(copies, partitions)| Shortage { tablespace: tablespace.clone(), partitions, copies, replicas };
            shortages.extend(by_copies.into_iter().map(shortage));
        }
        shortages
    }

    /// How many partitions of served versions a member holds.
    pub fn copies_on(&self, member: &Member) -> usize {
        let held = |version: &Arc<Version>| {
            let claims = Claims::of(&version.id);
            Share::all(&version.manifest).filter(|it| *it != Share::Unkeyed && claims.is_held_by(member, *it)).count()
        };
        self.catalog.snapshot().tablespaces.values().map(held).sum()
    }

    /// How many shares of kept versions a member holds that have not reached all the nodes where they belong.
    pub fn copies_to_move(&self, member: &Member) -> usize {
        let members = self.members();
        let to_move = |version: &Arc<Version>| {
            let claims = Claims::of(&version.id);
            let held = Share::all(&version.manifest).filter(|share| claims.is_held_by(member, *share));
            held.filter(|share| !self.is_in_place(&members, version, *share)).count()
        };
        self.kept().iter().map(to_move).sum()
    }

    /// Fetches what belongs here and is missing or damaged, as far as others have it. True if it tried to.
    pub(crate) async fn replenish(self: &Arc<Self>) -> bool {
        let (members, mut tried) = (self.members(), false);
        let up: Vec<_> = members.others().filter(|member| member.state != State::Down).cloned().collect();
        for id in history::kept(&self.catalog.snapshot().histories) {
            let outcome = self.replenish_version(id, up.clone()).await;
            tried |=
                outcome.inspect_err(|error| self.warn_once(format!("cannot make copies: {error}"))).unwrap_or(true);
        }
        tried
    }

    async fn replenish_version(self: &Arc<Self>, id: Checksum, up: Vec<Arc<Member>>) -> Result<bool> {
        for member in &up {
            let Ok(Some(version)) = self.fetch_manifest(id, &self.pool.member(&member.card)).await else { continue };
            let (files, sources) = self.aside(move |cluster| Ok(cluster.missing(&version, up))).await?;
            if sources.is_empty() {
                return Ok(false);
            }
            self.fetch(files, sources).await?;
            return self.aside(Cluster::tidy).await.map(|()| true);
        }
        Ok(false)
    }

    /// The files of a version to fetch, and those of some members that have any of them.
    fn missing(&self, version: &Version, mut sources: Vec<Arc<Member>>) -> (Vec<StoredFile>, Vec<Arc<Member>>) {
        let (members, manifest, claims) = (self.members(), &version.manifest, Claims::of(&version.id));
        let mut shares: Vec<_> = Share::all(manifest).filter(|it| self.belongs_here(&members, version, *it)).collect();
        shares.retain(|share| !self.catalog.lacking(share.files(manifest)).is_empty());
        sources.retain(|member| shares.iter().any(|share| claims.is_held_by(member, *share)));
        (self.catalog.lacking(shares.iter().flat_map(|share| share.files(manifest))), sources)
    }

    /// A node marks a copy as leaving before it asks the others for theirs. So of two nodes that each take their own
    /// for the surplus one, at least one finds the other's leaving, and keeps its own.
    async fn shed(self: &Arc<Self>) -> Result<()> {
        let linger = self.heartbeat() * LINGER;
        self.aside(Cluster::withdraw).await?;
        let ripe: HashSet<_> =
            self.leaving.lock().iter().filter(|(_, since)| since.elapsed() > linger).map(|(copy, _)| *copy).collect();
        if ripe.is_empty() {
            return Ok(());
        }
        let members = self.members();
        let mut takers = HashSet::new();
        for version in self.kept() {
            let shares = Share::all(&version.manifest).filter(|share| ripe.contains(&(version.id, *share)));
            takers.extend(shares.flat_map(|share| self.targets(&members, &version, share)).map(|it| &it.name));
        }
        let asked = self.meet_all(members.others().filter(|member| takers.contains(&member.name)), false);
        let answered: HashSet<_> =
            asked.filter_map(|(it, met)| std::future::ready(met.ok().map(|_| it.name.clone()))).collect().await;
        self.aside(move |cluster| {
            let (epoch, members) = (cluster.catalog.epoch(), cluster.members());
            let (mut going, mut staying) = (HashSet::new(), HashSet::new());
            for version in cluster.kept() {
                for share in Share::all(&version.manifest) {
                    let goes = ripe.contains(&(version.id, share))
                        && cluster.is_in_place(&members, &version, share)
                        && cluster.targets(&members, &version, share).iter().all(|it| answered.contains(&it.name));
                    let files = share.files(&version.manifest).map(|file| file.checksum);
                    if goes {
                        going.extend(files);
                    } else if cluster.belongs_here(&members, &version, share) || share.is_here(&version) {
                        staying.extend(files);
                    }
                }
            }
            cluster.catalog.release(&going - &staying, epoch);
            cluster.withdraw()
        })
        .await
    }

    /// Marks as leaving the shares that take room here, belong elsewhere and are there.
    fn withdraw(&self) -> Result<()> {
        let (members, kept) = (self.members(), self.kept());
        let all = kept.iter().flat_map(|version| Share::all(&version.manifest).map(move |share| (version, share)));
        let (own, foreign): (Vec<_>, Vec<_>) = all.partition(|(version, it)| self.belongs_here(&members, version, *it));
        let needed = own.iter().flat_map(|(version, share)| share.files(&version.manifest));
        let needed: HashSet<Checksum> = needed.map(|file| file.checksum).collect();
        let is_surplus = |(version, share): &(&Arc<Version>, Share)| {
            let here = share.parts(&version.manifest).filter(|(table, partition)| version.has(*table, *partition));
            let mut files = here.flat_map(|(table, at)| version.manifest.tables[table].partitions[at as usize].files());
            files.any(|file| !needed.contains(&file.checksum)) && self.is_in_place(&members, version, *share)
        };
        let surplus: Vec<_> = foreign.into_iter().filter(is_surplus).map(|(version, it)| (version.id, it)).collect();
        let mut leaving = self.leaving.lock();
        *leaving = surplus.into_iter().map(|it| (it, leaving.get(&it).copied().unwrap_or_else(Instant::now))).collect();
        drop(leaving);
        self.tidy()
    }

    fn kept(&self) -> Vec<Arc<Version>> {
        let ids = history::kept(&self.catalog.snapshot().histories);
        ids.iter().filter_map(|id| self.catalog.version(id).ok()).collect()
    }

    fn targets<'a>(&self, members: &'a Members, version: &Version, share: Share) -> Vec<&'a Arc<Member>> {
        let placement = self.placement(members, &version.manifest);
        match share {
            Share::Unkeyed => placement.nodes().iter().filter_map(|name| members.get(name)).collect(),
            Share::Partition(number) => placement.targets(number).filter_map(|name| members.get(name)).collect(),
        }
    }

    fn belongs_here(&self, members: &Members, version: &Version, share: Share) -> bool {
        share == Share::Unkeyed || self.targets(members, version, share).iter().any(|it| it.name == self.name())
    }

    /// Whether a share is on all its targets, and they answer. Tables without a key are safe on any one.
    fn is_in_place(&self, members: &Members, version: &Version, share: Share) -> bool {
        let (targets, claims) = (self.targets(members, version, share), Claims::of(&version.id));
        let holds = |member: &&Arc<Member>| member.state != State::Down && claims.stays_with(member, share);
        targets.iter().any(holds) && (share == Share::Unkeyed || targets.iter().all(holds))
    }
}
