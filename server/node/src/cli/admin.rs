//! `keyway deploy`, `versions`, `rollback`, `status` and `node`.

use std::collections::HashSet;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use crate::units::parse_size;
use clap::{Args, Subcommand};
use comfy_table::{CellAlignment, Table, presets};
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use keyway_catalog::manifest::{self, StoredFile};
use keyway_deploy::{DEFAULT_MEMORY, Node, Options, Progress, Published, Step, api};
use keyway_protocol::{Error, Result, SqlState, Value};

const VERSION_HEADER: [&str; 5] = ["version", "deployed (UTC)", "tables", "rows", "size"];
/// How many under-replicated partitions are named in a line.
const LISTED: usize = 16;

#[derive(Args, Debug)]
pub struct Target {
    /// The node; KEYWAY_USER and KEYWAY_PASSWORD, or KEYWAY_TOKEN, sign in
    #[arg(long, default_value = "keyway://127.0.0.1:4412")]
    url: String,
}

/// Build tablespaces and switch the cluster to them, all at once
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

/// Show the nodes, their tablespaces, and what is under-replicated
#[derive(Args, Debug)]
pub struct Status {
    #[command(flatten)]
    target: Target,
}

pub(super) fn connect(url: &str) -> Result<Node> {
    let config = super::config(url)?;
    if [&config.password, &config.token, &config.tls_cert] == [&None; 3] {
        return Err(
            SqlState::NOT_AUTHENTICATED.error("set KEYWAY_PASSWORD to the administrator's password, or KEYWAY_TOKEN")
        );
    }
    Node::connect(&config)
}

/// Retire a node
#[derive(Subcommand, Debug)]
pub enum Retire {
    /// Move a node's copies to the others, and wait until they are there
    Drain {
        name: String,
        /// Let it take copies again
        #[arg(long)]
        undo: bool,
        #[command(flatten)]
        target: Target,
    },
    /// End the membership of a node that is down or drained, for good
    Forget {
        name: String,
        #[command(flatten)]
        target: Target,
    },
}

impl Target {
    pub(super) fn connect(&self) -> Result<Node> {
        connect(&self.url)
    }
}

impl Deploy {
    pub fn run(self) -> Result<()> {
        let node = self.target.connect()?;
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
        let versions = self.target.connect()?.versions(&self.name)?;
        let row = |version: &api::Version| {
            [describe(version), vec![state(version, if version.current { "current" } else { "" })]].concat()
        };
        print(table(&[&VERSION_HEADER[..], &["state"]].concat(), versions.iter().map(row)))
    }
}

impl Rollback {
    pub fn run(self) -> Result<()> {
        let version = self.target.connect()?.rollback(&self.name, self.to)?;
        print(format!("{} now serves version {version}", self.name))
    }
}

impl Status {
    pub fn run(self) -> Result<()> {
        let api::Status { node, release, free_bytes, tablespaces, members, under_replicated } =
            self.target.connect()?.status()?;
        print(format!("Node {node}, Keyway {release}, {} free", HumanBytes(free_bytes)))?;
        if members.len() > 1 {
            let row = |api::Member { name, address, state, partitions, to_move }| {
                let to_move = to_move.map(|count| format!(", {count} to move")).unwrap_or_default();
                vec![name, address, partitions.to_string(), state + &to_move]
            };
            print(table(&["node", "address", "partitions", "state"], members.into_iter().map(row)) + "\n")?;
        }
        if tablespaces.is_empty() {
            return print("No tablespace is deployed".into());
        }
        let row = |version: &api::Version| {
            let access = if version.manifest.as_ref().is_ok_and(|it| it.public) { "public" } else { "private" };
            [vec![version.tablespace.clone()], describe(version), vec![state(version, access)]].concat()
        };
        print(table(&[&["tablespace"], &VERSION_HEADER[..], &["state"]].concat(), tablespaces.iter().map(row)))?;
        under_replicated.iter().try_for_each(|api::Shortage { tablespace, partitions, copies, replicas }| {
            let listed: Vec<_> = partitions.iter().take(LISTED).map(u32::to_string).collect();
            let more =
                partitions.get(LISTED..).filter(|rest| !rest.is_empty()).map(|it| format!(" and {} more", it.len()));
            let (listed, more) = (listed.join(", "), more.unwrap_or_default());
            print(format!(
                "Under-replicated: {tablespace} has {copies} of {replicas} copies of partitions {listed}{more}"
            ))
        })
    }
}

impl Retire {
    pub fn run(self) -> Result<()> {
        let (name, step, target) = match &self {
            Retire::Drain { name, undo: false, target } => (name, api::Retirement::Drain, target),
            Retire::Drain { name, undo: true, target } => (name, api::Retirement::Undrain, target),
            Retire::Forget { name, target } => (name, api::Retirement::Forget, target),
        };
        let node = target.connect()?;
        node.retire(name, step)?;
        match step {
            api::Retirement::Drain => await_drain(&node, name),
            api::Retirement::Undrain => print(format!("Node {name} takes copies again")),
            api::Retirement::Forget => print(format!("Node {name} is forgotten")),
        }
    }
}

fn await_drain(node: &Node, name: &str) -> Result<()> {
    let mut shown = None;
    loop {
        let members = node.status()?.members;
        let down: Vec<_> = members.iter().filter(|it| it.state == "down").map(|it| it.name.as_str()).collect();
        let down = if down.is_empty() { String::new() } else { format!(" (down: {})", down.join(", ")) };
        let progress = match members.iter().find(|member| member.name == name).and_then(|member| member.to_move) {
            None => return Err(SqlState::WRONG_STATE.error(format!("node {name} is no longer draining"))),
            Some(0) => return print(format!("Node {name} is drained; `keyway node forget {name}` removes it")),
            Some(count) => format!("Copies to move: {count}{down}"),
        };
        if shown.replace(progress.clone()).as_ref() != Some(&progress) {
            print(progress)?;
        }
        std::thread::sleep(Duration::from_millis(250));
    }
}

/// Reads an amount of memory such as `64MB`. Units are powers of 1024.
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
