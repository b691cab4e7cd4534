//! Switches the whole cluster to new versions, or back to a kept one.
//!
//! The files go to their replicas first, so that whichever node has the record can serve it. The record then spreads by
//! meetings. A node takes all tablespaces of a switch at once, and the greatest record stands everywhere in the end.

use std::collections::HashSet;
use std::sync::Arc;

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use futures::{StreamExt, future};
use keyway_catalog::manifest::Manifest;
use keyway_catalog::{History, Staging, Version, history};
use keyway_protocol::{Error, Result, SqlState, fold};
use serde::{Deserialize, Serialize};

use crate::placement::{Claims, Share};
use crate::{Card, Cluster, Member, Refusal};

const STAGE: &str = "/stage";

/// What one node is to hold of a deploy.
#[derive(Serialize, Deserialize)]
struct Stage {
    /// It claims the versions, which spares them until they are kept or the deploy has failed.
    coordinator: Arc<Card>,
    /// The text of each manifest, and the shares of it.
    versions: Vec<(Arc<str>, Vec<Share>)>,
}

pub(crate) fn routes() -> Router<Arc<Cluster>> {
    let stage = async |State(cluster): State<Arc<Cluster>>, Json(stage): Json<Stage>| {
        cluster.stage(stage).await.map(Json).map_err(Refusal::from)
    };
    Router::new().route(STAGE, post(stage))
}

impl Cluster {
    /// Switches several tablespaces, all or none, and gives the numbers of their new versions.
    /// A file that is neither in `upload` nor on a member is [`SqlState::WRONG_STATE`]: sending it mends that.
    pub async fn deploy(self: &Arc<Self>, upload: Staging, manifests: Vec<Manifest>) -> Result<Vec<u64>> {
        let mut names = HashSet::new();
        if let Some(twice) = manifests.iter().find(|manifest| !names.insert(fold(&manifest.tablespace))) {
            let message = format!("tablespace {:?} is in the deploy twice", twice.tablespace);
            return Err(SqlState::INVALID_PARAMETER.error(message));
        }
        let texts = manifests.iter().map(|manifest| manifest.text().into()).collect();
        self.to_the_end(async |cluster| cluster.coordinate(Arc::new(upload), texts).await).await
    }

    /// Serves kept versions again, all or none, and gives their numbers: for each tablespace the one that is named, or
    /// else the one that the current version replaced.
    pub async fn roll_back(self: &Arc<Self>, wanted: Vec<(String, Option<u64>)>) -> Result<Vec<u64>> {
        self.to_the_end(async move |cluster| {
            let _switching = cluster.switching.lock().await;
            let present = cluster.gather(cluster.members().others().cloned().collect()).await?;
            let (present, counter) = cluster.reserve(present).await?;
            let names: Vec<_> = wanted.iter().map(|(name, _)| fold(name)).collect();
            let histories = cluster.aside(move |cluster| {
                let way_back = |(name, to): &(String, _)| {
                    let (number, version) = cluster.catalog.way_back(name, *to)?;
                    cluster.check_whole(number, &version).map(|()| (fold(name), number))
                };
                cluster.catalog.roll_back(&wanted.iter().map(way_back).collect::<Result<Vec<_>>>()?, counter)
            });
            cluster.spread(&present, names, histories.await?).await
        })
        .await
    }

    /// A switch goes on when its caller leaves, and is cleaned up after.
    async fn to_the_end<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        self: &Arc<Self>,
        switch: impl FnOnce(Arc<Cluster>) -> F,
    ) -> Result<T> {
        self.ready().await?;
        let outcome = tokio::spawn(switch(self.clone())).await;
        // The outcome stands either way, and the next clean-up meets the same failure and reports it.
        _ = self.aside(Cluster::tidy).await;
        outcome.unwrap_or_else(|cause| Err(SqlState::INTERNAL.error(cause.to_string())))
    }

    async fn coordinate(self: &Arc<Self>, upload: Arc<Staging>, texts: Vec<Arc<str>>) -> Result<Vec<u64>> {
        self.uploads.lock().retain(|upload| upload.strong_count() > 0);
        self.uploads.lock().push(Arc::downgrade(&upload));
        let mut present = self.gather(self.members().others().cloned().collect()).await?;
        let versions = self.prepare(texts.clone()).await?;
        // Others stand in for a node that is lost on the way.
        while let Some(lost) = self.stage_all(&present, &upload, &versions, &texts).await? {
            present.retain(|member| member.name != lost);
            present = self.gather(present).await?;
        }

        let _switching = self.switching.lock().await;
        let (present, counter) = self.reserve(present).await?;
        let names: Vec<_> = versions.iter().map(|version| fold(&version.manifest.tablespace)).collect();
        let histories = self.aside(move |cluster| cluster.catalog.publish(&versions, counter)).await?;
        self.spread(&present, names, histories).await
    }

    /// Takes a counter above every record's, and tells a majority of it. Any later switch begins by meeting one of
    /// them, and so outranks this one's record even if it never hears of that, whatever the clocks say.
    async fn reserve(self: &Arc<Self>, mut present: Vec<Arc<Member>>) -> Result<(Vec<Arc<Member>>, u64)> {
        let latest = || history::latest(&self.catalog.snapshot().histories);
        loop {
            let counter = self.roster.reserve(latest());
            self.aside(|cluster| cluster.roster.store()).await?;
            present = self.gather(self.with_newcomers(&present)).await?;
            if counter > latest() {
                return Ok((present, counter));
            }
        }
    }

    /// Meets other members, and gives those that answered, if with this node they are a majority.
    async fn gather(self: &Arc<Self>, others: Vec<Arc<Member>>) -> Result<Vec<Arc<Member>>> {
        self.meet_majority(&others, false).await.map_err(|error| error.context("nothing was switched"))
    }

    async fn meet_majority(self: &Arc<Self>, others: &[Arc<Member>], with_cards: bool) -> Result<Vec<Arc<Member>>> {
        let outcomes: Vec<_> = self.meet_all(others.iter(), with_cards).collect().await;
        let met: Vec<_> = outcomes.iter().filter(|(_, met)| met.is_ok()).map(|(member, _)| member.clone()).collect();
        let members = self.members();
        if met.len() + 1 >= members.majority() {
            return Ok(met);
        }
        let causes: String =
            outcomes.iter().filter_map(|(_, met)| Some(format!("; {}", met.as_ref().err()?))).collect();
        let (count, all) = (met.len() + 1, members.all.len());
        let message = format!("only {count} of {all} nodes answered, which is no majority{causes}");
        Err(SqlState::NODE_UNAVAILABLE.error(message))
    }

    /// Those that were present, and any that have come up since.
    fn with_newcomers(&self, present: &[Arc<Member>]) -> Vec<Arc<Member>> {
        let counts =
            |it: &&Arc<Member>| it.state != crate::State::Down || present.iter().any(|was| was.name == it.name);
        self.members().others().filter(counts).cloned().collect()
    }

    async fn prepare(self: &Arc<Self>, texts: Vec<Arc<str>>) -> Result<Vec<Arc<Version>>> {
        self.aside(move |cluster| {
            let versions = texts.iter().map(|text| cluster.catalog.prepare(text.as_bytes())).collect();
            cluster.announce();
            versions
        })
        .await
    }

    /// Has this node and the present ones fetch their shares. It gives the name of one that did not answer.
    async fn stage_all(
        self: &Arc<Self>,
        present: &[Arc<Member>],
        upload: &Arc<Staging>,
        versions: &[Arc<Version>],
        texts: &[Arc<str>],
    ) -> Result<Option<String>> {
        let members = self.members();
        let nodes: Vec<_> = [members.own()].into_iter().chain(present).map(|member| member.name.as_str()).collect();
        let stage = |_| Stage { coordinator: members.own().card.clone(), versions: Vec::new() };
        let mut stages: Vec<_> = nodes.iter().map(stage).collect();
        for (version, text) in versions.iter().zip(texts) {
            let placement = self.placement(&members, &version.manifest);
            let mut shares = vec![vec![Share::Unkeyed]; nodes.len()];
            for share in Share::all(&version.manifest) {
                let Share::Partition(number) = share else { continue };
                let takers = placement.ranked(number).filter_map(|name| nodes.iter().position(|node| *node == name));
                let takers: Vec<_> = takers.take(version.manifest.replicas as usize).collect();
                if takers.is_empty() {
                    return Err(
                        SqlState::NODE_UNAVAILABLE.error("nothing was switched: all nodes that answer are draining")
                    );
                }
                takers.into_iter().for_each(|taker| shares[taker].push(share));
            }
            stages.iter_mut().zip(shares).for_each(|(stage, shares)| stage.versions.push((text.clone(), shares)));
        }

        let own = stages.remove(0);
        let files = versions.iter().zip(&own.versions).flat_map(|(version, (_, shares))| {
            shares.iter().flat_map(|share| share.files(&version.manifest)).map(|file| file.checksum)
        });
        let (files, upload): (HashSet<_>, _) = (files.collect(), upload.clone());
        self.aside(move |cluster| cluster.catalog.shelve(&upload, &|file| files.contains(file))).await?;

        let peers: Vec<_> = present.iter().map(|member| self.pool.member(&member.card)).collect();
        let theirs = future::join_all(peers.iter().zip(&stages).map(|(peer, stage)| peer.ask(STAGE, stage)));
        let (theirs, ours) = tokio::join!(theirs, self.stage(own));
        ours?;
        let mut lost = None;
        for (member, staged) in present.iter().zip(theirs) {
            match staged {
                Ok(card) => self.roster.add_cards([card]),
                Err(error) if error.state() == SqlState::NODE_UNAVAILABLE => lost = Some(member.name.clone()),
                Err(error) => return Err(error.context(format_args!("node {}", member.name))),
            }
        }
        Ok(lost)
    }

    /// Gives this node's card, which then claims the shares.
    async fn stage(self: &Arc<Self>, Stage { coordinator, versions }: Stage) -> Result<Arc<Card>> {
        self.roster.add_cards([coordinator.clone()]);
        let (texts, shares): (Vec<_>, Vec<_>) = versions.into_iter().unzip();
        let versions = self.prepare(texts).await?;
        let wanted = versions.iter().zip(&shares);
        let wanted =
            wanted.flat_map(|(version, shares)| shares.iter().flat_map(|share| share.files(&version.manifest)));
        let wanted: Vec<_> = wanted.cloned().collect();
        let lacking = self.aside(move |cluster| Ok(cluster.catalog.lacking(&wanted))).await?;

        let is_source = |member: &&Arc<Member>| member.state != crate::State::Down || member.name == coordinator.name;
        let mut sources: Vec<_> = self.members().others().filter(is_source).cloned().collect();
        sources.sort_by_key(|member| member.name != coordinator.name);
        if let Some(file) = self.fetch(lacking, sources).await?.first() {
            return Err(SqlState::WRONG_STATE.error(format!("no node that answers has file {}", file.checksum)));
        }
        // The coordinator's claim must outlast a restart of this node.
        self.aside(|cluster| cluster.roster.store().map(|()| cluster.announce())).await?;
        Ok(self.members().own().card.clone())
    }

    /// Refuses to go back to a version of which a part is on no node that answers.
    fn check_whole(&self, number: u64, version: &Version) -> Result<()> {
        let (members, claims) = (self.members(), Claims::of(&version.id));
        let is_held = |share: &Share| {
            share.files(&version.manifest).all(|file| version.path(file).exists()) && share.is_here(version)
                || members
                    .others()
                    .any(|member| member.state != crate::State::Down && claims.is_held_by(member, *share))
        };
        let Some(share) = Share::all(&version.manifest).find(|share| !is_held(share)) else { return Ok(()) };
        let state = if members.is_alone() { SqlState::DAMAGED } else { SqlState::NODE_UNAVAILABLE };
        Err(state.error(format!("version {number} is missing {share}, on every node that answers")))
    }

    /// Passes on the histories that this node has just switched to, with their folded names, and gives the versions.
    async fn spread(
        self: &Arc<Self>,
        present: &[Arc<Member>],
        names: Vec<String>,
        histories: Vec<History>,
    ) -> Result<Vec<u64>> {
        // A failure to clean up must not hold the record back.
        _ = self.aside(Cluster::tidy).await;
        let unsure =
            "the switch is not acknowledged, yet it spreads when the nodes meet, unless a later one replaces it";
        self.meet_majority(&self.with_newcomers(present), true).await.map_err(|error| error.context(unsure))?;
        let snapshot = self.catalog.snapshot();
        let served = |(name, ours): (&String, &History)| {
            overtaken(name, ours, &snapshot.histories[name]).map_or(Ok(ours.record.version), Err)
        };
        names.iter().zip(&histories).map(served).collect()
    }
}

/// A switch that came after ours is no rival. One that was made in ignorance of it has taken its place.
fn overtaken(tablespace: &str, ours: &History, standing: &History) -> Option<Error> {
    let newest = |history: &History| history.versions.last().map(|version| version.number);
    let knew_ours =
        ours.current().is_some_and(|version| standing.versions.contains(version)) || newest(standing) > newest(ours);
    (!knew_ours).then(|| {
        let (node, version) = (&standing.record.node, standing.record.version);
        SqlState::OVERTAKEN.error(format!(
            "overtaken by a deploy or rollback through node {node} at the same time: {tablespace} serves its version {version}"
        ))
    })
}
