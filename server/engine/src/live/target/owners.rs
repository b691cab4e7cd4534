//! Which sources own a row, and which a write's filters concern.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, lit};
use datafusion::physical_plan::PhysicalExpr;
use keyway_catalog::definition::{Origin, Relation};
use keyway_connectors::shown;
use keyway_dialect::error;
use keyway_protocol::key::encode;
use keyway_protocol::{Error, Result, SqlState, Value};

use crate::bindings::{Bindings, Restriction};
use crate::expression::{Kept, compile, is_constant, one_row};
use crate::live::prune::LiveScan;
use crate::live::{Claim, Execution, LiveTable, Part};
use crate::planner::Planner;

/// For each of a table's columns, its value in the column's type, if that is known.
pub(crate) type Row = Vec<Option<Value<'static>>>;

pub(crate) struct Owners {
    pub table: Arc<LiveTable>,
    /// Those that the key is made of.
    pub key_columns: Vec<usize>,
    key: Vec<KeyPart>,
    /// For each source, its constant columns.
    constants: Vec<Vec<(usize, Value<'static>)>>,
}

enum KeyPart {
    Column(usize),
    /// Over the key's columns.
    Computed(Arc<dyn PhysicalExpr>),
}

impl Owners {
    pub fn new(table: Arc<LiveTable>) -> Result<Owners> {
        let key_columns = table.places(&table.key);
        let schema = table.shape.schema.project(&key_columns).map_err(|cause| error(cause.into()))?;
        let schema = DFSchema::try_from(schema).map_err(error)?;
        let part = |part: &Expr| match part {
            Expr::Column(_) => Ok(KeyPart::Column(table.places([part])[0])),
            _ => compile(part, &schema).map(KeyPart::Computed).map_err(error),
        };
        let constants = table.sources.iter().map(|source| {
            let own = source.constants.iter().take(table.columns(false).len()).enumerate();
            own.filter_map(|(place, constant)| Some((place, value_of(constant.as_ref()?)?))).collect()
        });
        Ok(Owners {
            key: table.key.iter().map(part).collect::<Result<_>>()?,
            constants: constants.collect(),
            key_columns,
            table,
        })
    }

    /// Why a source is never written, if it is not.
    pub fn obstacle(&self, number: usize) -> Option<Error> {
        let source = &self.table.sources[number];
        let why = match &source.definition.origin {
            Origin::Files(_) => "files are read-only",
            Origin::Topic(_) => "messages come only from their broker",
            Origin::Web(_) => "a web service is read-only",
            Origin::Database { relation: Relation::Query(_), .. } => "a source with a `query` is read-only",
            _ if source.is_read_only => "it is read-only",
            _ => return None,
        };
        Some(source.blame(SqlState::READ_ONLY.error(why)))
    }

    /// A write runs on one node, and is refused if it may concern another's part.
    fn elsewhere(&self, part: &Part, what: &str) -> Error {
        let (node, name) = (part.reader.node(), &self.table.shape.name);
        let advice = format!("send the write there, or to {name}_0 for this node's part alone");
        SqlState::NOT_SUPPORTED.error(format!("node {node} may hold {what}; {advice}"))
    }

    /// Whether another node's source would take a row. The row may lack what would tell.
    fn may_own(&self, claim: &Claim, row: &Row, key: Option<&[u8]>) -> bool {
        let is_other = |(value, constant): (&Option<Value>, &Option<ScalarValue>)| {
            value
                .as_ref()
                .zip(constant.as_ref())
                .is_some_and(|(value, constant)| value_of(constant).as_ref() != Some(value))
        };
        claim.source.is_none_or(|source| self.obstacle(source).is_none())
            && claim.holding.as_ref().zip(key).is_none_or(|(holding, key)| holding.holds(key))
            && !row.iter().zip(&claim.constants).any(is_other)
    }

    pub fn constant(&self, source: usize, column: usize) -> Option<&Value<'static>> {
        self.constants[source].iter().find(|(place, _)| *place == column).map(|(_, value)| value)
    }

    /// The encoded key, unless a value that it is made of is not known.
    fn key<'a>(&self, value: impl Fn(usize) -> Option<&'a Value<'static>>) -> Result<Option<Vec<u8>>> {
        if !self.key_columns.iter().all(|place| value(*place).is_some()) {
            return Ok(None);
        }
        let (mut key, value) = (Vec::with_capacity(16), |place| value(place).unwrap_or(&Value::Null));
        for part in &self.key {
            match part {
                KeyPart::Column(place) => encode(value(*place), &mut key),
                KeyPart::Computed(expr) => {
                    let row = one_row(
                        self.key_columns.iter().map(|place| (&self.table.shape.columns[*place], value(*place))),
                    )?;
                    let part = expr.evaluate(&row).and_then(|part| part.into_array(1)).map_err(error)?;
                    encode(&Value::from_arrow(&part, 0).unwrap_or(Value::Null), &mut key);
                }
            }
        }
        Ok(Some(key))
    }

    fn key_in(&self, source: usize, row: &Row) -> Result<Vec<u8>> {
        self.key(|place| row[place].as_ref().or_else(|| self.constant(source, place)))?.ok_or_else(|| {
            let (name, key) = (&self.table.shape.name, self.table.shape.key_names());
            SqlState::STRAY_ROW
                .error(format!("a row of {name} needs a value for its key ({key}), which decides its source"))
        })
    }

    fn has_constants(&self, source: usize, row: &Row) -> bool {
        self.constants[source]
            .iter()
            .all(|(place, constant)| row[*place].as_ref().is_none_or(|value| value == constant))
    }

    /// The one writable source of a new row.
    pub fn owner(&self, row: &Row) -> Result<usize> {
        let (key, mut owner, mut obstacle) = (self.key(|place| row[place].as_ref())?, None::<usize>, None);
        let may_own = |part: &&Arc<Part>| part.claims.iter().any(|claim| self.may_own(claim, row, key.as_deref()));
        if let Some(part) = self.table.elsewhere.iter().find(may_own) {
            return Err(self.elsewhere(part, &self.shown(row)));
        }
        for number in self.table.here.iter().copied().filter(|number| self.has_constants(*number, row)) {
            let source = &self.table.sources[number];
            let holds = match (&source.holding, &key) {
                (None, _) => true,
                (Some(holding), Some(key)) => holding.holds(key),
                (Some(holding), None) => holding.holds(&self.key_in(number, row)?),
            };
            match (holds.then(|| self.obstacle(number)), owner) {
                (None, _) => {}
                (Some(Some(why)), _) => obstacle = Some(why),
                (Some(None), None) => owner = Some(number),
                (Some(None), Some(first)) => {
                    let (first, second) = (self.table.sources[first].name(), source.name());
                    let advice = "give them keys or constants that tell them apart, or make one read_only";
                    let message = format!("both {first:?} and {second:?} would own {}; {advice}", self.shown(row));
                    return Err(SqlState::STRAY_ROW.error(message));
                }
            }
        }
        let unowned = || SqlState::STRAY_ROW.error(format!("no source owns {}", self.shown(row)));
        owner.ok_or_else(|| obstacle.unwrap_or_else(unowned))
    }

    /// Refuses new values with which a row would belong elsewhere. It has either all of the key's columns or none.
    pub fn check_stays(&self, source: usize, row: &Row, sets_key: bool) -> Result<()> {
        let holding = self.table.sources[source].holding.as_ref().filter(|_| sets_key);
        let holds = holding.map(|holding| self.key_in(source, row).map(|key| holding.holds(&key))).transpose()?;
        if holds != Some(false) && self.has_constants(source, row) {
            return Ok(());
        }
        let message =
            format!("the update would move {} out of this source; delete it and insert it again", self.shown(row));
        Err(self.table.sources[source].blame(SqlState::STRAY_ROW.error(message)))
    }

    /// Refuses a new row that its statement's prefix would not see.
    pub fn check_prefix(
        &self,
        source: usize,
        row: &Row,
        restriction: &Restriction,
        planner: &Arc<Planner>,
    ) -> Result<()> {
        if *restriction == Restriction::None || self.key.is_empty() {
            return Ok(());
        }
        let selection = LiveScan::new(self.table.clone(), &[]).select(&execution(restriction, planner))?;
        let is_seen = match selection.partition {
            Some(only) => only as usize == source,
            None => {
                let key = self.key_in(source, row)?;
                selection.keys.ranges().iter().any(|range| (range.start()..range.end()).contains(&&key[..]))
            }
        };
        let outside = || SqlState::STRAY_ROW.error(format!("{} lies outside the statement's prefix", self.shown(row)));
        is_seen.then_some(()).ok_or_else(outside)
    }

    /// The sources that may have rows which pass some filters, and those filters with the prefix's.
    pub fn concerned(
        &self,
        filters: Vec<Expr>,
        restriction: &Restriction,
        planner: &Arc<Planner>,
    ) -> Result<(Vec<usize>, Vec<Expr>)> {
        let (execution, kept) = (execution(restriction, planner), &mut Kept::default());
        let filters = Vec::from_iter(filters.into_iter().map(|filter| folded(filter, kept)));
        let scan = LiveScan::new(self.table.clone(), &filters);
        let selection = scan.select(&execution)?;
        if let Some(part) = self.table.elsewhere.iter().find(|part| scan.reaches(part, &selection).is_some()) {
            return Err(self.elsewhere(part, "some of the rows"));
        }
        let sources = self.table.here.iter().copied().filter(|source| scan.reads(*source, &selection));
        Ok((sources.collect(), [execution.prefix_filters(&self.table), filters].concat()))
    }

    /// A row, by the values that decide its source.
    fn shown(&self, row: &Row) -> String {
        let decides = |place: &usize| {
            self.key_columns.contains(place)
                || (0..self.constants.len()).any(|source| self.constant(source, *place).is_some())
        };
        let values = (0..row.len()).filter(decides).filter_map(|place| {
            let value = row[place].as_ref()?;
            let value = if *value == Value::Null { "NULL".into() } else { shown(&value.to_string()) };
            Some(format!("{} = {value}", self.table.shape.columns[place].name))
        });
        match Vec::from_iter(values).join(", ") {
            values if values.is_empty() => format!("a row of {}", self.table.shape.name),
            values => format!("a row of {} with {values}", self.table.shape.name),
        }
    }
}

impl LiveTable {
    /// The places of the table's columns that some expressions name, in order.
    pub fn places<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<usize> {
        let named = exprs.into_iter().flat_map(Expr::column_refs);
        let places = named.filter_map(|column| self.shape.schema.index_of(&column.name).ok());
        std::collections::BTreeSet::from_iter(places).into_iter().collect()
    }
}

fn execution(restriction: &Restriction, planner: &Arc<Planner>) -> Execution {
    Execution { is_frugal: true, ..Execution::new(&Bindings::new(restriction.clone()), planner) }
}

/// With its constant parts worked out, which pruning needs. One that fails is left to fail where it is reached.
fn folded(filter: Expr, kept: &mut Kept) -> Expr {
    let fold = |part: Expr| {
        let value =
            (!matches!(part, Expr::Literal(..)) && is_constant(&part)).then(|| kept.worked_out(&part)).flatten();
        Ok(value.map_or(Transformed::no(part), |value| Transformed::yes(lit(value))))
    };
    filter.transform_down(fold).expect("folding does not fail").data
}

pub(super) fn value_of(constant: &ScalarValue) -> Option<Value<'static>> {
    Value::from_arrow(&constant.to_array().ok()?, 0).map(Value::into_owned)
}
