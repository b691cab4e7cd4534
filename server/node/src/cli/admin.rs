//! `keyway deploy`, `versions`, `rollback` and `status`.

use std::collections::HashSet;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use comfy_table::{CellAlignment, Table, presets};
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use keyway_catalog::manifest::{self, StoredFile};
use keyway_deploy::{DEFAULT_MEMORY, Node, Options, Progress, Published, Step, api};
use keyway_protocol::{Error, Result, SqlState, Value};

const VERSION_HEADER: [&str; 5] = ["version", "deployed (UTC)", "tables", "rows", "size"];

#[derive(Args, Debug)]
struct Target {
    /// The node; KEYWAY_USER and KEYWAY_PASSWORD sign in
    #[arg(long, default_value = "keyway://127.0.0.1:4412")]
    url: String,
}

/// Build tablespaces and switch a node to them, all at once
#[derive(Args, Debug)]
pub struct Deploy {
    /// Tablespace files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    target: Target,
    /// Memory for sorting, such as 64MB or 2GB; the rest spills to disk [default: 256MB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<usize>,
    /// Where to spill and build [default: TMPDIR, or else /var/tmp]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
}

/// List the kept versions of a tablespace
#[derive(Args, Debug)]
pub struct Versions {
    /// The tablespace
    name: String,
    #[command(flatten)]
    target: Target,
}

/// Serve a kept version of a tablespace again
#[derive(Args, Debug)]
pub struct Rollback {
    /// The tablespace
    name: String,
    /// The version [default: the one that the current version replaced]
    #[arg(long, value_name = "VERSION")]
    to: Option<u64>,
    #[command(flatten)]
    target: Target,
}

/// Show a node and its tablespaces
#[derive(Args, Debug)]
pub struct Status {
    #[command(flatten)]
    target: Target,
}

pub(super) fn connect(url: &str) -> Result<(Node, api::Status)> {
    let config = super::config(url)?;
    let (Some(user), Some(password)) = (&config.user, &config.password) else {
        return Err(SqlState::NOT_AUTHENTICATED.error("set KEYWAY_PASSWORD to the administrator's password"));
    };
    Node::connect(&config.hosts, user, password)
}

impl Target {
    fn connect(&self) -> Result<(Node, api::Status)> {
        connect(&self.url)
    }
}

impl Deploy {
    pub fn run(self) -> Result<()> {
        let (node, _) = self.target.connect()?;
        let options = Options { memory: self.memory.unwrap_or(DEFAULT_MEMORY), temp_dir: self.temp_dir };
        let bar = ProgressBar::new_spinner();
        bar.enable_steady_tick(Duration::from_millis(100));
        let published = keyway_deploy::deploy(&self.files, &node, &options, &|progress| draw(&bar, progress));
        bar.finish_and_clear();
        for Published { version, manifest, unchanged, warnings } in published? {
            let row = |(table, unchanged): (&manifest::Table, bool)| {
                let (rows, partitions) = (HumanCount(table.rows()).to_string(), table.partitions.len().to_string());
                let state = if unchanged { "unchanged" } else { "built" };
                vec![table.name.clone(), rows, partitions, size(table.files()), state.into()]
            };
            let live = |table: &manifest::LiveTable| {
                vec![table.name.clone(), String::new(), table.sources.len().to_string(), String::new(), "live".into()]
            };
            let rows = manifest.tables.iter().zip(unchanged).map(row).chain(manifest.live.iter().map(live));
            warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
            let tables = table(&["table", "rows", "partitions", "size", "state"], rows);
            print(format!("Deployed {} as version {version}\n{tables}", manifest.tablespace))?;
        }
        Ok(())
    }
}

impl Versions {
    pub fn run(self) -> Result<()> {
        let versions = self.target.connect()?.0.versions(&self.name)?;
        let row = |version: &api::Version| {
            [describe(version), vec![state(version, if version.current { "current" } else { "" })]].concat()
        };
        print(table(&[&VERSION_HEADER[..], &["state"]].concat(), versions.iter().map(row)))
    }
}

impl Rollback {
    pub fn run(self) -> Result<()> {
        let version = self.target.connect()?.0.rollback(&self.name, self.to)?;
        print(format!("{} now serves version {version}", self.name))
    }
}

impl Status {
    pub fn run(self) -> Result<()> {
        let (_, api::Status { node, release, free_bytes, tablespaces }) = self.target.connect()?;
        print(format!("Node {node}, Keyway {release}, {} free", HumanBytes(free_bytes)))?;
        if tablespaces.is_empty() {
            return print("No tablespace is deployed".into());
        }
        let row = |version: &api::Version| {
            let access = if version.manifest.as_ref().is_ok_and(|it| it.public) { "public" } else { "private" };
            [vec![version.tablespace.clone()], describe(version), vec![state(version, access)]].concat()
        };
        print(table(&[&["tablespace"], &VERSION_HEADER[..], &["state"]].concat(), tablespaces.iter().map(row)))
    }
}

/// Reads an amount of memory such as `64MB`. Units are powers of 1024.
pub(super) fn parse_size(text: &str) -> Result<usize, String> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_uppercase().as_str() {
        "K" | "KB" | "KIB" => Some(10),
        "M" | "MB" | "MIB" => Some(20),
        "G" | "GB" | "GIB" => Some(30),
        _ => None,
    };
    let bytes = shift.zip(number.parse::<usize>().ok()).and_then(|(shift, number)| number.checked_mul(1 << shift));
    bytes.filter(|bytes| *bytes > 0).ok_or("expected a whole number and KB, MB or GB, such as 64MB".into())
}

/// The bar draws nothing unless standard error is a terminal.
fn draw(bar: &ProgressBar, progress: Progress) {
    let (step, table, total) = match progress {
        Progress::Advance(amount) => return bar.inc(amount),
        Progress::Begin { step, table, total } => (step, table, total),
    };
    let (bytes, rows) = ("{wide_bar} {bytes}/{total_bytes} {eta:>3}", "{wide_bar} {human_pos}/{human_len} {eta:>3}");
    let (verb, gauge) = match step {
        Step::Examine => ("Examining", "{spinner}"),
        Step::Read => ("Reading", bytes),
        Step::Write => ("Writing", rows),
        Step::Index => ("Indexing", rows),
        Step::Upload => ("Uploading", bytes),
    };
    bar.reset();
    bar.set_length(total);
    bar.set_message(format!("{verb} {table}").trim_end().to_owned());
    bar.set_style(ProgressStyle::with_template(&format!("{{msg}} {gauge}")).expect("the templates are valid"));
}

/// The cells under [`VERSION_HEADER`].
fn describe(version: &api::Version) -> Vec<String> {
    let time = Value::Timestamp((version.deployed.time as i64).saturating_mul(1_000_000));
    let content = version.manifest.as_ref().map(|manifest| {
        let rows = manifest.tables.iter().map(manifest::Table::rows).sum();
        [manifest.tables.len().to_string(), HumanCount(rows).to_string(), size(manifest.files())]
    });
    [version.deployed.number.to_string(), time.to_string()].into_iter().chain(content.unwrap_or_default()).collect()
}

fn state(version: &api::Version, state: &str) -> String {
    version.manifest.as_ref().map_or_else(|damage| format!("{state}: {damage}"), |_| state.into())
}

fn size<'a>(files: impl Iterator<Item = &'a StoredFile>) -> String {
    HumanBytes(HashSet::<_>::from_iter(files).iter().map(|file| file.bytes).sum()).to_string()
}

pub(super) fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (column, name) in table.column_iter_mut().zip(header) {
        column.set_padding((0, 2));
        if ["version", "tables", "rows", "partitions", "size"].contains(name) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A reader that has gone, as `head` does, is no failure.
pub(super) fn print(text: String) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Error::io("standard output", cause)),
        _ => Ok(()),
    }
}
