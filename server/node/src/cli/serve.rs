//! `keyway serve`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use keyway_catalog::Users;
use keyway_protocol::{Result, SqlState};

use super::admin::parse_size;
use crate::{Server, ServerOptions};

/// Run a node until it is interrupted
///
/// The user `admin` has the password in KEYWAY_ADMIN_PASSWORD. Without one, the first start generates it into
/// the file `admin-password` of the data folder.
#[derive(Args, Debug)]
pub struct Serve {
    /// Where the node keeps its tablespaces and users
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// The one address for drivers and HTTP; port 0 takes a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:4412")]
    listen: String,
    /// The node's name, as routes show it
    #[arg(long, default_value = "keyway")]
    name: String,
    /// Memory for all running queries; past it they spill to the data folder
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "2GB")]
    memory: usize,
    /// A value for the columns that live tables list in `node_constants`
    #[arg(long = "constant", value_name = "NAME=VALUE", value_parser = parse_constant)]
    constants: Vec<(String, String)>,
    /// How many plans to keep; 0 plans every statement afresh
    #[arg(long, value_name = "COUNT", default_value_t = 2048)]
    plan_cache: usize,
    /// The connections that dblink may name, as lines of NAME:URL or NAME:ODBC-CONNECTION-STRING
    #[arg(long, value_name = "FILE", default_value = "/usr/local/etc/dblink.cids")]
    dblink_cids: PathBuf,
}

pub(super) fn parse_constant(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Serve {
    pub fn run(self) -> Result<()> {
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
        let Serve { data_dir, listen, name, memory, constants, plan_cache, dblink_cids } = self;
        let not_text = |_| SqlState::BAD_CONFIGURATION.error("KEYWAY_ADMIN_PASSWORD is not UTF-8");
        let admin_password = std::env::var_os("KEYWAY_ADMIN_PASSWORD").map(|text| text.into_string().map_err(not_text));
        let (admin_password, password_file) = (admin_password.transpose()?, data_dir.join(Users::PASSWORD_FILE));

        let server = Server::start(ServerOptions {
            data_dir,
            listen,
            name: name.clone(),
            memory,
            constants,
            plan_cache,
            dblink_cids,
            admin_password,
        })?;
        if password_file.exists() {
            tracing::info!("the password of user {} is in {}", Users::ADMIN, password_file.display());
        }
        if !server.address().ip().is_loopback() {
            tracing::warn!("other machines can reach this node, and passwords and rows travel unencrypted");
        }
        let ready = format!("Keyway {} node {name} listening on {}", env!("CARGO_PKG_VERSION"), server.address());
        server.serve_until_signal(|| _ = writeln!(std::io::stdout(), "{ready}"))
    }
}
