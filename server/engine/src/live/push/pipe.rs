//! A select that a source has accepted, and the work that turns its rows into a plan's.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::PhysicalExpr;
use futures::{StreamExt, TryStreamExt};
use keyway_catalog::definition::{Origin, Relation};
use keyway_connectors::database::may_hold_secret;
use keyway_connectors::select::Select;
use keyway_connectors::{Prepared, Rows};
use keyway_dialect::error;
use keyway_protocol::{Result, SqlState, Value};

use super::terms::{Terms, slot_value};
use super::{Check, Divided, Divider, Guard, Opened};
use crate::bindings::Bindings;
use crate::expression::{batch_of, compile, constant_value, is_constant, passing};
use crate::live::LiveTable;
use crate::live::fragment::{Fragment, Reader};
use crate::live::source::{LiveSource, shown_key};
use crate::live::table::own_columns;

type Computed = Arc<dyn PhysicalExpr>;

pub(in crate::live) struct Pipe {
    pub schema: SchemaRef,
    /// Whether it was made for the values of one execution.
    pub is_particular: bool,
    scans: Vec<Opened>,
    pub select: Arc<Select>,
    prepared: Arc<dyn Prepared>,
    /// The execution whose transaction it reads in, if that has written to its connection.
    bindings: Option<Arc<Bindings>>,
    slots: Vec<Computed>,
    /// Filters that are the same for every row.
    switches: Vec<Computed>,
    filters: Vec<Computed>,
    guards: Vec<Guard<Computed>>,
    outputs: Vec<Computed>,
}

impl Pipe {
    pub(super) fn new(mut divided: Divided, terms: Terms, scans: &[Opened], schema: SchemaRef) -> Result<Option<Pipe>> {
        let needed = divided.finish(&terms, &scans[0].source)?;
        let Some(prepared) = scans[0].fragment.prepare(&divided.select) else { return Ok(None) };
        let fields =
            needed.iter().map(|place| Field::new(place.to_string(), terms.fetched[*place].column.ty.to_arrow(), true));
        let fetched = DFSchema::try_from(Schema::new(Vec::from_iter(fields))).map_err(error)?;
        let one = |expr: &Expr| compile(expr, &fetched).map_err(error);
        let all = |exprs: &[Expr]| exprs.iter().map(one).collect::<Result<Vec<_>>>();
        let guard = |Guard { scan, check }| {
            let check = match check {
                Check::Key { parts, may_be_absent } => Check::Key { parts: all(&parts)?, may_be_absent },
                Check::Group(all_inside) => Check::Group(one(&all_inside)?),
            };
            Ok(Guard { scan, check })
        };
        let (switches, filters): (Vec<_>, Vec<_>) = divided.filters.into_iter().partition(is_constant);
        Ok(Some(Pipe {
            schema,
            is_particular: terms.is_particular,
            scans: scans.into(),
            select: divided.select.into(),
            prepared,
            bindings: None,
            slots: terms.slots,
            switches: all(&switches)?,
            filters: all(&filters)?,
            guards: divided.guards.into_iter().map(guard).collect::<Result<_>>()?,
            outputs: all(&divided.outputs)?,
        }))
    }

    /// Every row of a fragment in the table's own columns, whatever its key.
    pub fn whole(table: &Arc<LiveTable>, source: &Arc<LiveSource>, fragment: &Arc<Fragment>) -> Result<Rows> {
        let scans = [Opened { table: table.clone(), source: source.clone(), fragment: fragment.clone() }];
        let mut divider = Divider::new(&scans);
        let columns = own_columns(&table.shape);
        let divided = divider.scan(&scans[0], &Vec::from_iter(0..columns.len()), &[]);
        let pipe = |divided| {
            Pipe::new(
                Divided { guards: Vec::new(), ..divided },
                divider.terms,
                &scans,
                keyway_protocol::schema(columns),
            )
        };
        let pipe = divided.map(pipe).transpose()?.flatten().ok_or_else(|| Pipe::refused(source))?;
        Ok(Arc::new(pipe).run(Vec::new()))
    }

    /// For a scan that a connector will not take.
    pub fn refused(source: &LiveSource) -> keyway_protocol::Error {
        source.blame(SqlState::TOO_COMPLEX.error("the query is too large for this source"))
    }

    pub fn label(&self) -> &str {
        self.scans[0].source.label(self.scans[0].fragment.leaf())
    }

    /// The values to send in this execution. `None` if one of them needs a pipe of its own.
    pub fn values(&self) -> Option<Vec<Value<'static>>> {
        self.slots.iter().map(slot_value).collect()
    }

    pub fn joining(self, bindings: &Arc<Bindings>) -> Pipe {
        let is_at_source = matches!(self.scans[0].fragment.reader, Reader::Source(_));
        Pipe { bindings: is_at_source.then(|| bindings.clone()), ..self }
    }

    pub fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> Rows {
        let connector = &self.scans[0].source.connector;
        let transaction = self.bindings.as_ref().and_then(|bindings| bindings.transaction());
        let rows = match transaction.filter(|it| it.includes(connector)) {
            Some(transaction) => transaction.read(connector, self.select.clone(), values, false),
            None if let Some(window) = self.bindings.as_ref().and_then(|bindings| bindings.window.get()) => {
                self.prepared.clone().run_within(values, *window)
            }
            None => self.prepared.clone().run(values),
        };
        self.over(rows)
    }

    /// `rows` are the select's, and have not been polled.
    pub fn over(self: Arc<Self>, rows: Rows) -> Rows {
        let mut switches = self.switches.iter().map(constant_value);
        if let Some(closed) = switches.find(|truth| !matches!(truth, Ok(ScalarValue::Boolean(Some(true))))) {
            return futures::stream::iter(closed.err().map(|cause| Err(error(cause)))).boxed();
        }
        let rows = rows.map(move |batch| match batch {
            Ok(batch) => self.finish(batch),
            Err(failure) => {
                self.scans.iter().for_each(|scan| scan.fragment.spoil());
                Err(self.scans[0].source.blame(failure))
            }
        });
        rows.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).boxed()
    }

    pub fn finish(&self, mut batch: RecordBatch) -> Result<RecordBatch> {
        if let Some(passed) = passing(&batch, &self.filters).map_err(error)? {
            batch = filter_record_batch(&batch, &passed).map_err(|cause| error(cause.into()))?;
        }
        if batch.num_rows() == 0 {
            return Ok(batch);
        }
        let values = |exprs: &[Computed]| {
            let arrays = exprs.iter().map(|expr| expr.evaluate(&batch)?.into_array(batch.num_rows()));
            arrays.collect::<Result<Vec<ArrayRef>, _>>().map_err(error)
        };
        for Guard { scan: Opened { table, source, .. }, check } in &self.guards {
            let values = values(check.exprs())?;
            let stray = match check {
                Check::Key { may_be_absent, .. } => {
                    let is_there = |row: &usize| !*may_be_absent || values.iter().all(|part| part.is_valid(*row));
                    source.strays(&values).find(is_there).map(|row| format!("the key {}", shown_key(&values, row)))
                }
                Check::Group(_) => (values[0].as_boolean().false_count() > 0).then(|| "a key".into()),
            };
            if let Some(stray) = stray {
                return Err(source.stray(&table.shape, &stray));
            }
        }
        batch_of(&self.schema, values(&self.outputs)?, batch.num_rows()).map_err(error)
    }
}

/// As `EXPLAIN` shows it.
impl fmt::Display for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut select = self.prepared.to_string();
        for Opened { fragment, .. } in &self.scans {
            if let Origin::Database { relation: relation @ Relation::Query(query), .. } = &*fragment.leaf().origin
                && let Some(dialect) = fragment.table.description.dialect.filter(|_| may_hold_secret(query))
            {
                select = select.replace(&dialect.relation(relation), "(withheld)");
            }
        }
        write!(f, "{}: {select}", self.label())?;
        match self.filters.len() {
            0 => Ok(()),
            count => write!(f, "; the node checks {count} filter(s)"),
        }
    }
}

impl fmt::Debug for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
