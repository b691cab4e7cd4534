//! Works out which tables of a tablespace must be built, and which a kept version already has.

use std::path::PathBuf;

use keyway_catalog::Checksum;
use keyway_catalog::definition::{self, Tablespace};
use keyway_catalog::manifest::{self, Manifest};
use keyway_connectors::Source;
use keyway_engine::Defined;
use keyway_protocol::key::HASH_FUNCTION;
use keyway_protocol::{Column, Result, SqlState, same_name};

use crate::build::{Builder, Job, Layout};
use crate::{Node, Progress, Report, Step, copied};

pub(crate) struct Plan<'a> {
    pub tablespace: &'a Tablespace,
    /// In the order of the tablespace's.
    tables: Vec<Table>,
    pub live: Defined,
}

enum Table {
    Unchanged(manifest::Table),
    Changed { source: Box<dyn Source>, fingerprint: String, layout: Layout },
}

/// Reads the files of one deploy.
pub(crate) fn read(files: &[PathBuf]) -> Result<Vec<Tablespace>> {
    let mut tablespaces: Vec<Tablespace> = Vec::new();
    for file in files {
        let tablespace = Tablespace::read(file)?;
        if let Some(other) = tablespaces.iter().position(|other| same_name(&other.name, &tablespace.name)) {
            let (first, second, name) = (files[other].display(), file.display(), tablespace.name);
            return Err(SqlState::BAD_CONFIGURATION.error(format!("{first} and {second} both define {name:?}")));
        }
        tablespaces.push(tablespace);
    }
    Ok(tablespaces)
}

/// Keeps each source with a `topic` on the node that has its messages, whichever node takes the deploy.
fn with_messages_in_place(live: &definition::Live, newest_first: &[manifest::Manifest]) -> definition::Live {
    let mut live = live.clone();
    for definition::LiveTable { name, sources, .. } in &mut live.tables {
        for source in sources.iter_mut().filter(|source| source.topic().is_some() && source.node.is_none()) {
            let tables = newest_first.iter().flat_map(|it| &it.live).filter(|table| same_name(&table.name, name));
            let earlier = tables.flat_map(|table| &table.sources).find(|it| same_name(&it.name, &source.name));
            source.node = earlier.and_then(|earlier| earlier.node.clone());
        }
    }
    live
}

impl<'a> Plan<'a> {
    /// Unless tables may be taken over from the node's versions, every one is built.
    pub fn new(tablespace: &'a Tablespace, node: &Node, takes_over: bool, report: Report) -> Result<Self> {
        // A missing file is found before any table is read.
        let sources = tablespace.tables.iter().map(|table| copied::open(table, &tablespace.live));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let versions = match node.versions(&tablespace.name) {
            Err(error) if error.state() == SqlState::UNKNOWN_TABLESPACE => Vec::new(),
            versions => versions?,
        };
        let manifests = Vec::from_iter(versions.into_iter().rev().filter_map(|version| version.manifest.ok()));
        let mut live = node.define(&with_messages_in_place(&tablespace.live, &manifests))?;
        // A table or a view that is spelled out takes the place of an imported one.
        let names =
            tablespace.tables.iter().map(|table| &table.name).chain(tablespace.views.iter().map(|view| &view.name));
        live.tables.retain(|table| names.clone().all(|name| !same_name(name, &table.name)));
        let node = takes_over.then_some(node);
        let kept: Vec<_> = manifests.into_iter().flat_map(|manifest| manifest.tables).collect();

        let plan = |(table, source): (&definition::Table, Box<dyn Source>)| {
            report(Progress::Begin { step: Step::Examine, table: &table.name, total: 0 });
            let fingerprint = fingerprint(tablespace, table, &*source)?;
            if let Some((kept, node)) = kept.iter().find(|kept| kept.fingerprint == fingerprint).zip(node)
                && node.lacking(&Vec::from_iter(kept.files().cloned()))?.is_empty()
            {
                return Ok(Table::Unchanged(manifest::Table { name: table.name.clone(), ..kept.clone() }));
            }
            Ok(Table::Changed { layout: Layout::new(table, source.columns()?)?, source, fingerprint })
        };
        Ok(Plan { tablespace, live, tables: tablespace.tables.iter().zip(sources).map(plan).collect::<Result<_>>()? })
    }

    /// Each table's name and columns.
    pub fn tables(&self) -> impl Iterator<Item = (&str, &[Column])> {
        self.tablespace
            .tables
            .iter()
            .zip(&self.tables)
            .map(|(definition, table)| match table {
                Table::Unchanged(manifest::Table { columns, .. })
                | Table::Changed { layout: Layout { columns, .. }, .. } => {
                    (definition.name.as_str(), columns.as_slice())
                }
            })
            .chain(self.live.tables.iter().map(|table| (table.name.as_str(), table.columns.as_slice())))
    }

    pub fn unchanged(&self) -> Vec<bool> {
        self.tables.iter().map(|table| matches!(table, Table::Unchanged(_))).collect()
    }

    pub fn build(&self, builder: &mut Builder) -> Result<Manifest> {
        let Tablespace { name, partitions, scheme, replicas, keep, public, tables, live, views, .. } = self.tablespace;
        let build = |(definition, table): (&definition::Table, &Table)| match table {
            Table::Unchanged(table) => Ok(table.clone()),
            Table::Changed { source, fingerprint, layout } => {
                let partitions = if definition.key.is_empty() { 1 } else { *partitions };
                let (name, source) = (&definition.name, &**source);
                builder.build(&Job { name, fingerprint, source, layout, scheme: *scheme, partitions })
            }
        };
        Ok(Manifest {
            format: manifest::FORMAT,
            tablespace: name.clone(),
            hash_function: HASH_FUNCTION.into(),
            public: *public,
            keep: *keep,
            replicas: *replicas,
            tables: tables.iter().zip(&self.tables).map(build).collect::<Result<_>>()?,
            live: self.live.tables.clone(),
            connections: live.connections.clone(),
            views: views.iter().map(Into::into).collect(),
            functions: self.tablespace.functions.iter().map(Into::into).collect(),
            default_connection: self.tablespace.default_connection.clone(),
            policies: self.tablespace.policies.clone(),
        })
    }
}

/// A digest of everything that decides a table's files, which includes the release that builds them.
fn fingerprint(tablespace: &Tablespace, table: &definition::Table, source: &dyn Source) -> Result<String> {
    let definition::Table { name: _, from: _, columns, key, order_by, indexes, search } = table;
    let scheme = (!key.is_empty()).then_some((tablespace.scheme, tablespace.partitions));
    let decisive = (env!("CARGO_PKG_VERSION"), scheme, columns, key, order_by, indexes, search, source.fingerprint()?);
    Ok(Checksum::of(format!("{decisive:?}").as_bytes()).to_string())
}
