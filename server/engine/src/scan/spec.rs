//! A scan as plain data, from which any node that has the version can run it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, lit};
use keyway_catalog::Checksum;
use keyway_dialect::{Watch, error, read_expression, watched, write_expression};
use keyway_protocol::wire::{Reader, Writer};
use keyway_protocol::{Result, SqlState};

use super::{Scan, StoredTable};
use crate::bindings::{Bindings, BoundValue, Restriction};
use crate::peers::Peers;

#[derive(Clone, Debug, PartialEq)]
pub struct ScanSpec {
    pub tablespace: String,
    pub version: Checksum,
    pub table: String,
    /// By their places among the table's columns.
    pub columns: Vec<usize>,
    /// A row must pass them all.
    pub filters: Vec<Expr>,
}

/// Gives a version's table by its name.
pub(super) type Find<'a> = &'a dyn Fn(&Checksum, &str) -> Result<Arc<StoredTable>>;

impl Scan {
    /// With the values and the prefix of the present execution, for so many streams over some partitions.
    pub(super) fn to_bytes(&self, streams: usize, partitions: &[u32]) -> Result<Vec<u8>> {
        let known = |expr: Expr| match BoundValue::index(&expr).and_then(|index| self.bindings.value(index)) {
            Some(value) => Ok(Transformed::yes(lit(value))),
            None => Ok(Transformed::no(expr)),
        };
        let write = |filter: &Expr| write_expression(&filter.clone().transform_up(known).map_err(error)?.data);
        let (filters, mut out) = (self.spec.filters.iter().map(write).collect::<Result<Vec<_>>>()?, Vec::new());
        [&self.spec.version.to_string(), &self.spec.table, &self.zone].iter().for_each(|text| out.text(text));
        out.list(&self.spec.columns, |out, column| out.u32(*column as u32));
        out.list(&filters, |out, filter| out.bytes(filter));
        self.bindings.with(|_, restriction| match restriction {
            Restriction::Key(key) => out.list(key, Writer::value),
            // The partitions say as much.
            Restriction::Partition(_) | Restriction::None => out.u32(0),
        });
        out.u32(streams as u32);
        out.list(partitions, |out, partition| out.u32(*partition));
        Ok(out)
    }

    pub(super) fn from_bytes(
        bytes: &[u8],
        find: Find,
        peers: Option<Arc<dyn Peers>>,
        watch: &Arc<Watch>,
    ) -> Result<(Scan, usize, Vec<u32>)> {
        let mut reader = Reader(bytes);
        let version =
            Checksum::parse(reader.text()?).ok_or_else(|| SqlState::INTERNAL.error("a scan has no version"))?;
        let (table, zone) = (find(&version, reader.text()?)?, reader.text()?.into());
        let spec = ScanSpec {
            tablespace: table.version.manifest.tablespace.clone(),
            version,
            table: table.name.clone(),
            columns: reader.list(|reader| Ok(reader.u32()? as usize))?,
            filters: reader
                .list(|reader| Ok(watched(read_expression(reader.bytes()?)?, watch).map_err(error)?.data))?,
        };
        let key = reader.list(|reader| Ok(reader.value()?.into_owned()))?;
        let bindings = Bindings::new(if key.is_empty() { Restriction::None } else { Restriction::Key(key) });
        let scan = Scan::new(spec, table, bindings, zone, peers).map_err(error)?;
        Ok((scan, reader.u32()? as usize, reader.list(Reader::u32)?))
    }
}
