//! Turns tablespace files into versions: builds their partitions here, and sends a node those that it lacks.

pub mod api;
mod build;
mod check;
mod copied;
mod node;
mod plan;
mod progress;
mod scratch;
mod sort;
mod tls;
mod views;

use std::collections::HashSet;
use std::path::PathBuf;

use keyway_catalog::manifest::{Manifest, StoredFile};
use keyway_protocol::{Result, SqlState};

use build::Builder;
pub use build::{DEFAULT_MEMORY, Options};
pub use check::{check, conform};
pub use node::Node;
use plan::Plan;
pub use progress::{Progress, Report, Step};

/// A version that a deploy made.
#[derive(Clone, Debug)]
pub struct Published {
    pub version: u64,
    pub manifest: Manifest,
    /// For each table, whether it was taken over from a kept version.
    pub unchanged: Vec<bool>,
    /// Of live sources that could not be reached.
    pub warnings: Vec<String>,
}

/// Deploys tablespace files, all or none.
pub fn deploy(files: &[PathBuf], node: &Node, options: &Options, report: Report) -> Result<Vec<Published>> {
    let tablespaces = plan::read(files)?;
    let attempt = |trust_node: bool| -> Result<Vec<Published>> {
        let plans = tablespaces.iter().map(|tablespace| Plan::new(tablespace, node, trust_node, report));
        let plans = plans.collect::<Result<Vec<_>>>()?;
        views::check(&plans, node)?;
        let mut builder = Builder::new(options, report)?;
        let manifests = plans.iter().map(|plan| plan.build(&mut builder)).collect::<Result<Vec<_>>>()?;

        let mut seen = HashSet::new();
        let is_new = |file: &&StoredFile| builder.content(file).is_some() && seen.insert(file.checksum);
        let built: Vec<_> = manifests.iter().flat_map(Manifest::files).filter(is_new).cloned().collect();
        let files = if trust_node { node.lacking(&built)? } else { built };
        let content = files.iter().filter_map(|file| builder.content(file)).collect();
        // Each file is then freed as soon as it has been sent.
        drop(builder);
        let request = api::Deploy { manifests, files };
        let versions = node.publish(&request, content, report)?;

        let published = |((version, manifest), plan): (_, &Plan)| Published {
            version,
            manifest,
            unchanged: plan.unchanged(),
            warnings: plan.live.warnings.clone(),
        };
        Ok(versions.into_iter().zip(request.manifests).zip(&plans).map(published).collect())
    };
    match attempt(true) {
        // Other deploys have meanwhile retired a version that this one shares files with.
        Err(error) if error.state() == SqlState::WRONG_STATE => attempt(false),
        outcome => outcome,
    }
}
