//! How nodes find each other, stay in touch, catch up and leave.

mod catch_up;
pub(crate) mod discover;
mod gossip;
mod retire;
mod rounds;

use std::sync::Arc;

use keyway_protocol::Result;

use crate::Cluster;

pub(crate) async fn start(cluster: &Arc<Cluster>) -> Result<()> {
    let gossip = gossip::Gossip::start(cluster).await?;
    cluster.add_routes(gossip.routes());
    cluster.open_meetings();
    tokio::spawn(rounds::run(cluster.clone(), gossip));
    tokio::spawn(cluster.clone().stay_caught_up());
    Ok(())
}
