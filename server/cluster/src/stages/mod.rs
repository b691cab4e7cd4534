//! Queries across nodes: fetching the partitions that a scan lacks, and running plans as stages where the data is.
//!
//! This is the one module that knows `datafusion-distributed`. The library's operators pass rows between stages, and
//! its coordinator hands the stages out. They talk through the nodes' own connections in place of its gRPC, so that
//! errors keep their SQLSTATE and a task is gone the moment that its query is.

mod channel;
mod codec;
mod edge;
mod paths;
mod plan;
mod serve;
mod staged;
mod tasks;

use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryFutureExt};
use keyway_catalog::Version;
use keyway_engine::{Batches, Engine, Peers, ScanExec};

use self::plan::Team;
use self::staged::StagedExec;
use self::tasks::Tasks;
use crate::network::rows;
use crate::{Cluster, State};

type Operator = Arc<dyn ExecutionPlan>;

#[derive(Clone)]
pub struct Stages {
    cluster: Arc<Cluster>,
    name: Arc<str>,
    tasks: Arc<Tasks>,
    /// It has these stages as its peers.
    engine: Weak<Engine>,
}

impl Stages {
    /// Lets the engine read from other nodes, and them from it. Call it before the node listens.
    pub fn join(cluster: &Arc<Cluster>, engine: &Arc<Engine>) {
        let name = cluster.members().own().name.as_str().into();
        let stages = Stages { cluster: cluster.clone(), name, tasks: Arc::default(), engine: Arc::downgrade(engine) };
        cluster.add_routes(serve::routes(stages.clone(), engine.clone()));
        engine.join(Arc::new(stages));
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn answering_holders(&self, scan: &ScanExec, partition: u32) -> Vec<String> {
        let (version, table) = scan.source();
        let holders = self.cluster.holders(version, table, partition).into_iter();
        holders.filter(|holder| holder.state != State::Down).map(|holder| holder.name.clone()).collect()
    }

    /// The rows with which a node answers a request.
    fn rows_from(&self, node: &str, path: &'static str, request: Bytes) -> Batches {
        let peer = self.cluster.peer(node);
        let rows = async move {
            let peer = peer?;
            Ok(rows::receive(peer.send(path, request).await?, peer.to_string()))
        };
        rows.try_flatten_stream().boxed()
    }
}

impl Peers for Stages {
    fn is_alone(&self) -> bool {
        self.cluster.members().is_alone()
    }

    fn holders(&self, version: &Version, table: usize, partition: u32) -> Vec<String> {
        // A transaction or a long query may outlast the copies that others had when it began.
        let has_come = !version.has(table, partition)
            && self.cluster.catalog.version(&version.id).is_ok_and(|latest| latest.has(table, partition));
        let holders = self.cluster.holders(version, table, partition).into_iter();
        let others = holders.map(|holder| holder.name.clone()).filter(|holder| holder != self.name());
        has_come.then(|| self.name().into()).into_iter().chain(others).collect()
    }

    fn fetch(&self, node: &str, scan: Vec<u8>) -> Batches {
        match (node == self.name()).then(|| self.engine.upgrade()).flatten() {
            Some(engine) => async move { engine.serve_scan(&scan) }.try_flatten_stream().boxed(),
            None => self.rows_from(node, paths::SCAN, scan.into()),
        }
    }

    fn stage(&self, root: &Operator, partial: bool, deadline: Option<Duration>) -> Option<Operator> {
        // What is wrong with a scan is for the scan to report.
        let team = Team::choose(root, self, partial).ok()??;
        let staged = plan::cut(root, &team).map(|root| StagedExec::over(root, team.nodes, self.clone(), deadline));
        staged.inspect_err(|cause| tracing::warn!("a query runs on one node, as it has no stages: {cause}")).ok()
    }
}
