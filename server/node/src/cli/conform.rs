//! `keyway conform`.

use std::path::PathBuf;

use clap::Args;
use keyway_protocol::{Result, SqlState};

use super::admin::{print, table};
use super::serve::parse_constant;

/// Test the connector of each live source in a tablespace file. It only reads, and needs no node
#[derive(Args, Debug)]
pub struct Conform {
    /// A tablespace file whose sources have 2 to 20,000 rows each, and do not change meanwhile
    file: PathBuf,
    /// A constant that a node would have
    #[arg(long = "constant", value_name = "NAME=VALUE", value_parser = parse_constant)]
    constants: Vec<(String, String)>,
}

impl Conform {
    pub fn run(self) -> Result<()> {
        let found = keyway_deploy::conform(&self.file, self.constants)?;
        if found.is_empty() {
            return Err(SqlState::BAD_CONFIGURATION.error("the file has no table with `sources`, and no `imports`"));
        }
        let outcomes = Vec::from_iter(found.iter().flat_map(|it| it.outcomes.iter().map(|one| (&it.source, one))));
        let rows = outcomes.iter().map(|(source, outcome)| {
            let result = match &outcome.verdict {
                Ok(0) => "not offered".into(),
                Ok(cases) => format!("ok ({cases})"),
                Err(fault) => format!("FAILED: {fault}"),
            };
            vec![source.to_string(), outcome.check.into(), result]
        });
        print(table(&["source", "check", "result"], rows))?;
        match outcomes.iter().filter(|(_, outcome)| outcome.verdict.is_err()).count() {
            0 => Ok(()),
            count => Err(SqlState::SOURCE_FAILED.error(format!("{count} of {} checks failed", outcomes.len()))),
        }
    }
}
