//! `keyway serve`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use ipnet::IpNet;
use keyway_catalog::Users;
use keyway_catalog::definition::{parse_address, parse_hosts};
use keyway_cluster::{ClusterOptions, Hosts};
use keyway_protocol::{Result, SqlState};

use crate::limits::{Limits, Logs};
use crate::server::{DBLINK_CIDS, LISTEN, NAME, PLAN_CACHE, Running, ServerOptions};
use crate::tls::{Plaintext, TlsOptions};
use crate::units::{parse_size, parse_time};

/// Run a node until it is interrupted
///
/// The user `admin` has the password in KEYWAY_ADMIN_PASSWORD. Without one, the first start generates it into
/// the file `admin-password` of the data folder. Nodes with the same KEYWAY_CLUSTER_SECRET can form a cluster.
#[derive(Args, Debug)]
pub struct Serve {
    /// Where the node keeps its tablespaces and users
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// The one address for drivers, HTTP and other nodes; port 0 takes a free one
    #[arg(long, value_name = "HOST:PORT", default_value = LISTEN)]
    listen: String,
    /// The node's name, which no other node of its cluster has
    #[arg(long, value_parser = parse_name, default_value = NAME)]
    name: String,
    /// Memory for all running queries; past it they spill to the data folder
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "2GB")]
    memory: usize,
    /// A value for the columns that live tables list in `node_constants`
    #[arg(long = "constant", value_name = "NAME=VALUE", value_parser = parse_constant)]
    constants: Vec<(String, String)>,
    /// How many plans to keep; 0 plans every statement afresh
    #[arg(long, value_name = "COUNT", default_value_t = PLAN_CACHE)]
    plan_cache: usize,
    /// The connections that dblink may name, as lines of NAME:URL or NAME:ODBC-CONNECTION-STRING
    #[arg(long, value_name = "FILE", default_value = DBLINK_CIDS)]
    dblink_cids: PathBuf,
    /// A SQL script to run as the administrator at the first start, before any client is taken
    #[arg(long, value_name = "FILE")]
    init: Option<PathBuf>,
    /// A PEM file with the node's certificate and its issuers' [default: one that the node makes and keeps]
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// A PEM file with the key of --tls-cert, unless that holds it too
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// A PEM file of the authorities whose certificates sign in as the user of their common name
    #[arg(long, value_name = "FILE")]
    tls_client_ca: Option<PathBuf>,
    /// From where clients may connect without TLS
    #[arg(long, value_name = "FROM", value_enum, default_value_t)]
    plaintext: Plaintext,
    /// More names of this node, for its own certificate and for HTTP without TLS
    #[arg(long = "host-name", value_name = "NAME", value_delimiter = ',')]
    host_names: Vec<String>,
    /// Nodes of the cluster, each tried until it answers
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', value_parser = parse_address)]
    join: Vec<String>,
    /// The address at which other nodes and drivers reach this one [default: that of --listen]
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_address)]
    advertise: Option<String>,
    /// Find the other nodes on the local network, by mDNS
    #[arg(long)]
    discover: bool,
    /// The only hosts that may be nodes, as addresses or ranges such as 10.0.0.0/8
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', value_parser = parse_hosts)]
    allow: Vec<IpNet>,
    /// Hosts that may not be nodes
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', value_parser = parse_hosts)]
    deny: Vec<IpNet>,
    /// The pace of gossip and pings; a node that is silent for three is passed over
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "500ms")]
    heartbeat: Duration,
    /// How long a node may be down before its copies are made again
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "5m")]
    repair_after: Duration,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    logs: Logs,
}

pub(super) fn parse_constant(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let set_log_level = super::log::start(&self.logs.files(&self.data_dir));
        let Serve { data_dir, listen, name, memory, plan_cache, join, discover, heartbeat, repair_after, .. } = self;
        let (admin_password, password_file) = (variable("KEYWAY_ADMIN_PASSWORD")?, data_dir.join(Users::PASSWORD_FILE));
        let cluster = ClusterOptions {
            data_dir,
            name: name.clone(),
            advertise: self.advertise.unwrap_or_default(),
            secret: variable("KEYWAY_CLUSTER_SECRET")?,
            join,
            discover,
            hosts: Hosts { allow: self.allow, deny: self.deny },
            heartbeat,
            repair_after,
        };
        let server = Running::start(ServerOptions {
            listen,
            memory,
            plan_cache,
            constants: self.constants,
            dblink_cids: self.dblink_cids,
            admin_password,
            init: self.init,
            tls: TlsOptions {
                certificate: self.tls_cert,
                key: self.tls_key,
                client_ca: self.tls_client_ca,
                plaintext: self.plaintext,
                host_names: self.host_names,
            },
            policy: None,
            limits: self.limits,
            logs: self.logs,
            cluster,
        })?;
        server.follow_settings(move |settings| set_log_level(settings.log_level));
        if password_file.exists() {
            tracing::info!("the password of user {} is in {}", Users::ADMIN, password_file.display());
        }
        let is_reachable = !server.address().ip().is_loopback();
        if is_reachable && self.plaintext == Plaintext::Anywhere {
            tracing::warn!("other machines can reach this node, and it takes passwords and sends rows without TLS");
        }
        let mut ready = format!("Keyway {} node {name} listening on {}", env!("CARGO_PKG_VERSION"), server.address());
        if is_reachable || self.plaintext == Plaintext::Never {
            ready += &format!("\nClients verify it with tls_fingerprint={}", server.fingerprint());
        }
        tracing::info!(release = env!("CARGO_PKG_VERSION"), node = name, address = %server.address(), "started");
        unmap_what_started_the_program();
        server.serve_until_signal(|| _ = writeln!(std::io::stdout(), "{ready}"))
    }
}

fn variable(name: &str) -> Result<Option<String>> {
    let not_text = |_| SqlState::BAD_CONFIGURATION.error(format!("{name} is not UTF-8"));
    std::env::var_os(name).map(|text| text.into_string().map_err(not_text)).transpose()
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    let is_plain = (1..=64).contains(&text.len()) && text.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c));
    is_plain.then(|| text.into()).ok_or("expected up to 64 letters, digits and - _ . :")
}

/// The loader's tables and the code that starts a node take over 20 MB, and are not needed again. What is needed comes
/// back from the system's cache.
#[allow(unsafe_code)]
fn unmap_what_started_the_program() {
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            static __executable_start: u8;
            static etext: u8;
        }
        let (start, end) = (&raw const __executable_start, &raw const etext);
        // SAFETY: the linker puts only read-only parts of the program's file between these, which read the same again.
        unsafe { libc::madvise(start.cast_mut().cast(), end.addr() - start.addr(), libc::MADV_DONTNEED) };
    }
}
