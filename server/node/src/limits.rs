//! What a node takes on, and what it logs. Each default is written once, as the option's.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Command};
use keyway_protocol::frame::MAX_REQUEST;

use crate::units::{parse_size, parse_time};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Drivers' sessions and HTTP queries at once; administrators have a few more
    #[arg(long, value_name = "COUNT", value_parser = count(), default_value_t = 5000)]
    pub max_connections: usize,
    /// Statements that run at once, besides keyed lookups of deployed tables
    #[arg(long, value_name = "COUNT", value_parser = count(), default_value_t = 2000)]
    pub max_queries: usize,
    /// Memory for one query [default: three quarters of --memory]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub query_memory: Option<usize>,
    /// Disk for the rows that all queries spill [default: half of what is free at the start]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub max_spill: Option<usize>,
    /// A statement with its parameters; over HTTP it is never more than 8MB
    #[arg(long, value_name = "SIZE", value_parser = parse_request_size, default_value = "64MB")]
    pub max_request: usize,
    /// How long a request may pause when it is half sent, and an HTTP connection may be without one
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "60s")]
    pub stall_timeout: Duration,
    /// How long a session may be silent with changes that it has not committed
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "1h")]
    pub uncommitted_timeout: Duration,
    /// How long a client may be silent with a result unread
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "24h")]
    pub hold_timeout: Duration,
    /// How long a session may be silent with neither
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "168h")]
    pub idle_timeout: Duration,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Logs")]
pub struct Logs {
    /// Where the logs go [default: logs in the data folder]
    #[arg(long, value_name = "DIR")]
    pub log_dir: Option<PathBuf>,
    /// A log is rotated once it is this large
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "32MB")]
    pub log_size: usize,
    /// How many rotated files of each log are kept
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=10_000), default_value_t = 8)]
    pub log_keep: u32,
    /// A statement that takes so long goes to the slow-query log
    #[arg(long, value_name = "TIME", value_parser = parse_time, default_value = "1s")]
    pub slow_query: Duration,
}

impl Logs {
    pub(crate) fn files(&self, data_dir: &std::path::Path) -> keyway_engine::LogOptions {
        let folder = self.log_dir.clone().unwrap_or_else(|| data_dir.join("logs"));
        keyway_engine::LogOptions { folder, size: self.log_size as u64, keep: self.log_keep }
    }
}

impl Default for Limits {
    fn default() -> Limits {
        defaults()
    }
}

impl Default for Logs {
    fn default() -> Logs {
        defaults()
    }
}

fn defaults<T: Args>() -> T {
    T::from_arg_matches(&T::augment_args(Command::new("")).get_matches_from([""])).expect("no option is required")
}

fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1_000_000)
}

fn parse_request_size(text: &str) -> Result<usize, String> {
    let too_large = || format!("the protocol allows at most {}MB", MAX_REQUEST >> 20);
    Some(parse_size(text)?).filter(|size| *size <= MAX_REQUEST).ok_or_else(too_large)
}
