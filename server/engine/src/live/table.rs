//! A live table, and how DataFusion sees it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::internal_err;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use keyway_catalog::manifest::{self, KeyPart};
use keyway_protocol::{Column, Result, Type, same_name};

use super::source::LiveSource;
use super::{Connections, Part, Site};
use crate::policy::Guard;
use crate::prune::Shape;
use crate::scan::takes_filters;

/// The columns that `T_P` adds to a table `T`: the node that read a row, and its source or file.
const PROVENANCE: [&str; 2] = ["GDB_NODE", "GDB_LEAF"];

/// A copy shares the sources, and what is known of them.
#[derive(Clone)]
pub(crate) struct LiveTable {
    pub tablespace: String,
    /// Its columns are the table's own, and then those of provenance.
    pub shape: Arc<Shape>,
    /// The same columns, as they admit the rows of every part.
    pub shown: Vec<Column>,
    /// The key's parts, over the table's columns.
    pub key: Vec<Expr>,
    pub sources: Vec<Arc<LiveSource>>,
    /// The places of the sources that this node reads.
    pub here: Vec<usize>,
    pub elsewhere: Vec<Arc<Part>>,
    /// Whether other nodes' parts are left out, as in `T_0`.
    pub is_local: bool,
    /// A guess.
    pub rows: Option<u64>,
    pub site: Arc<Site>,
    /// What its reader is held to.
    pub guard: Option<Arc<Guard>>,
}

impl LiveTable {
    pub fn new(
        tablespace: &str,
        table: &manifest::LiveTable,
        connections: &Connections,
        site: &Arc<Site>,
    ) -> Result<LiveTable> {
        let columns = [&table.columns[..], &provenance(&table.columns)].concat();
        let shape = Arc::new(Shape::new(&table.name, &columns, &table.key, &[], table.sources.len().max(1)));
        let part = |part: &KeyPart| match part {
            KeyPart::Column(place) => Ok(column(&shape, *place)),
            KeyPart::Expression { value } => Ok(keyway_dialect::logical_expression(&value.name, &table.columns)?.0),
        };
        let key = table.key.iter().map(part).collect::<Result<_>>()?;
        if let Some(created) = &table.created {
            connections.named(&created.connection)?.restore(&table.columns, created);
        }
        let sources = LiveSource::all(tablespace, &table.sources, &shape, connections, site)?;
        let is_here = |place: &usize| table.sources[*place].node.as_ref().is_none_or(|node| *node == site.node);
        let (here, elsewhere) = ((0..table.sources.len()).filter(is_here).collect(), Vec::new());
        let (tablespace, site) = (tablespace.into(), site.clone());
        let (rows, guard, is_local) = (table.rows, None, false);
        Ok(LiveTable { tablespace, shape, shown: columns, key, sources, here, elsewhere, is_local, rows, site, guard })
    }

    /// With columns that admit its masks.
    pub fn for_reading(mut self: Arc<Self>) -> Arc<LiveTable> {
        if let Some(guard) = self.guard.clone() {
            guard.widen(&mut Arc::make_mut(&mut self).shown);
        }
        self
    }

    /// The table that a scan reads, if it is live.
    pub fn of(scan: &TableScan) -> Option<Arc<LiveTable>> {
        Some(source_as_provider(&scan.source).ok()?.downcast_ref::<LiveProvider>()?.table.clone())
    }

    /// For each source that is known of, here or on another node, whether its rows are messages.
    pub fn holds_messages(&self) -> impl Iterator<Item = bool> {
        let claims = self.elsewhere.iter().flat_map(|part| &part.claims).filter_map(|claim| claim.holds_messages);
        self.sources.iter().map(|source| source.definition.topic().is_some()).chain(claims)
    }

    pub fn columns(&self, with_provenance: bool) -> &[Column] {
        &self.shown[..self.shown.len() - if with_provenance { 0 } else { PROVENANCE.len() }]
    }
}

/// A table that has such a column itself keeps it, and the added one takes another name.
pub(crate) fn provenance(columns: &[Column]) -> [Column; 2] {
    PROVENANCE.map(|name| {
        let is_taken = |name: &String| columns.iter().any(|column| same_name(&column.name, name));
        let mut names = std::iter::successors(Some(name.to_owned()), |name| Some(format!("{name}_")));
        Column { nullable: false, ..Column::new(names.find(|name| !is_taken(name)).unwrap_or_default(), Type::Text) }
    })
}

/// Without those of provenance.
pub(super) fn own_columns(shape: &Shape) -> &[Column] {
    &shape.columns[..shape.columns.len() - PROVENANCE.len()]
}

/// A column of a table, as its filters name it.
pub(crate) fn column(shape: &Shape, place: usize) -> Expr {
    Expr::Column(datafusion::common::Column::new_unqualified(shape.schema.field(place).name()))
}

/// Stands for a live table until [`super::gather`] replaces its scans.
pub(crate) struct LiveProvider {
    table: Arc<LiveTable>,
    schema: SchemaRef,
}

impl LiveProvider {
    pub fn new(table: Arc<LiveTable>, with_provenance: bool) -> LiveProvider {
        LiveProvider { schema: keyway_dialect::schema(table.columns(with_provenance)), table }
    }
}

#[async_trait]
impl TableProvider for LiveProvider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::common::Result<Vec<TableProviderFilterPushDown>> {
        takes_filters(filters)
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        internal_err!("a scan of {self:?} was not gathered")
    }
}

impl fmt::Debug for LiveProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table.shape.name)
    }
}
