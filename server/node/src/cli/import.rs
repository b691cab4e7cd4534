//! `keyway import`.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use clap::Args;
use keyway_catalog::definition::NodeSettings;
use keyway_catalog::write_atomically;
use keyway_engine::{DEFAULT_TABLESPACE, Imported};
use keyway_protocol::{Error, Result, SqlState, fold};

use super::admin::print;

/// Write a node's own catalog from GaianDB's configuration, and list what cannot be carried over
#[derive(Args, Debug)]
pub struct Import {
    /// A gaiandb_config.properties, whose relative paths start at its folder
    file: PathBuf,
    /// That of the node, which may be running
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// The tablespace to make
    #[arg(long, default_value = DEFAULT_TABLESPACE)]
    name: String,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let Imported { tablespace, settings, left_out } = keyway_engine::import(&self.file, &self.name)?;
        let folder = self.data_dir.join("catalog");
        let settings = settings.map(|text| (self.data_dir.join(NodeSettings::FILE), text));
        let files = Vec::from_iter(
            settings.into_iter().chain([(folder.join(format!("{}.toml", fold(&self.name))), tablespace)]),
        );
        if let Some((taken, _)) = files.iter().find(|(path, _)| path.exists()) {
            let advice = "move it away, or import into another --data-dir and copy what you need";
            return Err(SqlState::WRONG_STATE.error(format!("{} exists; {advice}", taken.display())));
        }
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.map_err(|cause| Error::io(folder.display(), cause))?;
        for (path, text) in files {
            write_atomically(&path, text.as_bytes())?;
            print(format!("Wrote {}", path.display()))?;
        }
        let lines =
            String::from_iter(left_out.iter().map(|(subject, why)| format!("\n  {}: {why}", subject.escape_debug())));
        print(if lines.is_empty() { "Everything is carried over".into() } else { format!("Not carried over:{lines}") })
    }
}
