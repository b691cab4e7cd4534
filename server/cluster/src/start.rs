//! Starts a node's part in its cluster: its routes and its tasks.

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use keyway_catalog::definition::NodeSettings;
use keyway_catalog::{Catalog, Users};
use keyway_protocol::{Result, SqlState};

use crate::{Cluster, ClusterOptions, copies, deploy, meeting, membership};

impl Cluster {
    /// Its tasks run on the current runtime, until that ends.
    pub async fn start(options: ClusterOptions, catalog: Arc<Catalog>, users: Arc<Users>) -> Result<Arc<Cluster>> {
        if options.secret.is_none() && (options.discover || !options.join.is_empty()) {
            return Err(SqlState::BAD_CONFIGURATION.error("--join and --discover need KEYWAY_CLUSTER_SECRET"));
        }
        let cluster = Arc::new(Cluster::new(options, catalog, users)?);
        if cluster.roster.is_forgotten(&cluster.roster.id) {
            return Err(meeting::forgotten(cluster.name()));
        }
        cluster.tidy()?;
        cluster.add_routes(
            copies::routes().merge(deploy::routes()).layer(DefaultBodyLimit::disable()).with_state(cluster.clone()),
        );
        cluster.configure(NodeSettings::load(&cluster.options.data_dir)?.into())?;
        if cluster.options.secret.is_some() {
            membership::start(&cluster).await?;
        }
        tokio::spawn(cluster.clone().keep_tidy());
        tokio::spawn(cluster.clone().keep_copies());
        Ok(cluster)
    }
}
