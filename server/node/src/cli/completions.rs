//! `keyway completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use keyway_protocol::Result;

use super::admin::print;

/// Print the script by which a shell completes this program's commands and options
#[derive(Args, Debug)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // Into memory, because the generator panics when a pipe closes.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Command::command(), "keyway", &mut script);
        print(String::from_utf8_lossy(&script).trim_end().into())
    }
}
