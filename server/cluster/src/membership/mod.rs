//! Who belongs to the cluster, and how all members come to know the same.

pub(crate) mod discover;
mod gossip;
mod meeting;
mod members;
mod readiness;
mod retire;
mod roster;
mod rounds;

use std::sync::Arc;

use keyway_protocol::Result;
pub(crate) use meeting::{RECORDS_FACT, forgotten};
pub use members::{Card, Member, Members, State};
pub(crate) use readiness::Readiness;
pub(crate) use roster::Roster;

use crate::Cluster;

pub(crate) async fn start(cluster: &Arc<Cluster>) -> Result<()> {
    let gossip = gossip::Gossip::start(cluster).await?;
    cluster.add_routes(gossip.routes());
    cluster.open_meetings();
    tokio::spawn(rounds::run(cluster.clone(), gossip));
    tokio::spawn(cluster.clone().stay_caught_up());
    Ok(())
}
