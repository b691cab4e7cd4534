//! What a driver learns of a tablespace in order to route.

use super::Scheme;
use crate::wire::{Reader, Writer};
use crate::{Column, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct TablespaceMap {
    pub name: String,
    pub version: u64,
    pub tables: Vec<TableMap>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableMap {
    pub name: String,
    pub columns: Vec<Column>,
    /// The key's parts; none for a table without a key. An expression is named by its text.
    pub key: Vec<Column>,
    pub scheme: Scheme,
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
            })
        };
        Ok(TablespaceMap { name: reader.text()?.into(), version: reader.u64()?, tables: reader.list(table)? })
    }
}
