//! `keyway check`.

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;
use keyway_engine::Finding;
use keyway_protocol::{Result, SqlState};

use super::admin::{connect, print, table};
use super::serve::parse_constant;

/// Read every source of a tablespace file, and report failures and rows that lie outside their declared keys
#[derive(Args, Debug)]
pub struct Check {
    /// A tablespace file
    file: PathBuf,
    /// Have this node read the live sources, with its own paths and secrets [default: read them here]
    #[arg(long)]
    url: Option<String>,
    /// A constant that a node would have
    #[arg(long = "constant", value_name = "NAME=VALUE", value_parser = parse_constant, conflicts_with = "url")]
    constants: Vec<(String, String)>,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let node = self.url.as_deref().map(connect).transpose()?;
        let findings = keyway_deploy::check(&self.file, node.as_ref(), self.constants)?;
        let row = |finding: &Finding| {
            vec![finding.table.clone(), finding.source.clone(), HumanCount(finding.rows).to_string(), state(finding)]
        };
        print(table(&["table", "source", "rows", "state"], findings.iter().map(row)))?;
        let faulty = findings.iter().filter(|finding| finding.failure.is_some() || finding.strays > 0);
        let state = if findings.iter().any(|finding| finding.failure.is_some()) {
            SqlState::SOURCE_FAILED
        } else {
            SqlState::STRAY_ROW
        };
        match faulty.count() {
            0 => Ok(()),
            count => Err(state.error(format!("{count} of {} sources have a fault", findings.len()))),
        }
    }
}

fn state(Finding { strays, stray_keys, failure, unread, .. }: &Finding) -> String {
    let strays = (*strays > 0).then(|| {
        format!("{} row(s) lie outside its declared keys, such as {}", HumanCount(*strays), stray_keys.join("; "))
    });
    let unread = unread.as_ref().map(|why| format!("not read: {why}"));
    let faults = Vec::from_iter([strays, failure.clone(), unread].into_iter().flatten());
    if faults.is_empty() { "ok".into() } else { faults.join(". ") }
}
