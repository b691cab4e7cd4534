//! What a driver learns of a tablespace in order to route.

use super::Scheme;
use crate::wire::{Reader, Writer};
use crate::{Column, Result};

/// A session without a tablespace has a map with nodes alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TablespaceMap {
    pub name: String,
    pub version: u64,
    pub tables: Vec<TableMap>,
    /// The name and the query of each view that is the same on every node.
    pub views: Vec<(String, String)>,
    /// The folded names of the functions that are the same on every node.
    pub functions: Vec<String>,
    /// The members; none from a node that is alone.
    pub nodes: Vec<NodeMap>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeMap {
    /// As its `Welcome` gives it.
    pub identity: String,
    /// The `host:port` that it advertises, which a client may be unable to reach.
    pub address: String,
    /// Of its TLS certificate.
    pub fingerprint: String,
    /// One that is down or catching up is a last resort, and is not among the holders.
    pub serves: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableMap {
    pub name: String,
    pub columns: Vec<Column>,
    /// The key's parts; none for a table without a key. An expression is named by its text.
    pub key: Vec<Column>,
    pub scheme: Scheme,
    /// For each partition of a keyed table, the places in `nodes` of those that hold it. Empty if there are no nodes.
    pub holders: Vec<Vec<u32>>,
}

impl TablespaceMap {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.text(&self.name);
        out.u64(self.version);
        out.list(&self.tables, |out, table| {
            out.text(&table.name);
            out.list(&table.columns, Writer::column);
            out.list(&table.key, Writer::column);
            match &table.scheme {
                Scheme::Hash { partitions } => out.u32(*partitions),
                Scheme::Range { bounds } => {
                    out.u32(0);
                    out.list(bounds, |out, bound| out.bytes(bound));
                }
            }
            out.list(&table.holders, |out, holders| out.list(holders, |out, node| out.u32(*node)));
        });
        out.list(&self.views, |out, (name, sql)| {
            out.text(name);
            out.text(sql);
        });
        out.list(&self.functions, |out, name| out.text(name));
        out.list(&self.nodes, |out, node| {
            out.text(&node.identity);
            out.text(&node.address);
            out.text(&node.fingerprint);
            out.u8(node.serves.into());
        });
    }

    pub fn read(reader: &mut Reader) -> Result<Self> {
        let table = |reader: &mut Reader| {
            Ok(TableMap {
                name: reader.text()?.into(),
                columns: reader.list(Reader::column)?,
                key: reader.list(Reader::column)?,
                scheme: match reader.u32()? {
                    0 => Scheme::Range { bounds: reader.list(|reader| Ok(reader.bytes()?.to_vec()))? },
                    partitions => Scheme::Hash { partitions },
                },
                holders: reader.list(|reader| reader.list(Reader::u32))?,
            })
        };
        let node = |reader: &mut Reader| {
            let (identity, address, fingerprint) =
                (reader.text()?.into(), reader.text()?.into(), reader.text()?.into());
            Ok(NodeMap { identity, address, fingerprint, serves: reader.u8()? != 0 })
        };
        let view = |reader: &mut Reader| Ok((reader.text()?.into(), reader.text()?.into()));
        let (name, version) = (reader.text()?.into(), reader.u64()?);
        let (tables, views) = (reader.list(table)?, reader.list(view)?);
        let functions = reader.list(|reader| Ok(reader.text()?.into()))?;
        Ok(TablespaceMap { name, version, tables, views, functions, nodes: reader.list(node)? })
    }
}
