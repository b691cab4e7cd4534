//! A scan as plain data, from which any node that has the version can run it.

use datafusion::logical_expr::Expr;
use keyway_dialect::{read_expression, write_expression};
use keyway_protocol::Result;
use keyway_protocol::wire::{Reader, Writer};

#[derive(Clone, Debug, PartialEq)]
pub struct ScanSpec {
    pub tablespace: String,
    pub version: u64,
    pub table: String,
    /// By their places among the table's columns.
    pub columns: Vec<usize>,
    /// A row must pass them all.
    pub filters: Vec<Expr>,
}

impl ScanSpec {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let filters = self.filters.iter().map(write_expression).collect::<Result<Vec<_>>>()?;
        let mut out = Vec::new();
        out.text(&self.tablespace);
        out.u64(self.version);
        out.text(&self.table);
        out.list(&self.columns, |out, column| out.u32(*column as u32));
        out.list(&filters, |out, filter| out.bytes(filter));
        Ok(out)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<ScanSpec> {
        let mut reader = Reader(bytes);
        Ok(ScanSpec {
            tablespace: reader.text()?.into(),
            version: reader.u64()?,
            table: reader.text()?.into(),
            columns: reader.list(|reader| Ok(reader.u32()? as usize))?,
            filters: reader.list(|reader| read_expression(reader.bytes()?))?,
        })
    }
}
