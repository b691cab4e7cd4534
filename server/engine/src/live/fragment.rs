//! An opened leaf of a source, and how its columns become the table's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, lit};
use keyway_catalog::definition::{Literal, Located, Source, is_name, nearest};
use keyway_connectors::select::{Select, Table};
use keyway_connectors::{Connector, Leaf, OTHERS, Prepared};
use keyway_protocol::{Column, Error, Result, SqlState, Type, same_name};

use super::fit::{Fit, constant};
use super::held::Held;
use super::source::{Constants, LiveSource};
use super::table::own_columns;
use crate::prune::Shape;

/// How long the columns of a source that cannot tell of changes are trusted. A failure ends that at once.
const TRUSTED_FOR: Duration = Duration::from_secs(10);

pub(super) struct Fragment {
    pub table: Arc<Table>,
    /// For each of the live table's columns.
    pub mapping: Vec<Mapping>,
    pub reader: Reader,
    pub expires: Option<Instant>,
    pub spoiled: AtomicBool,
}

#[derive(Clone)]
pub(super) enum Mapping {
    /// By its place among the leaf's columns.
    Column(usize),
    Constant(ScalarValue),
    /// Over the leaf's columns, by their folded names.
    Expression(Expr),
}

pub(super) enum Reader {
    Source(Arc<dyn Connector>),
    Memory(Arc<Held>),
}

impl Fragment {
    pub async fn open(source: &LiveSource, leaf: &Leaf, table: &Shape) -> Result<Fragment> {
        let (definition, constants) = (&source.definition, leaf_constants(source, leaf, table)?);
        let expected = expected(definition, own_columns(table), &constants);
        let description = source.connector.describe(leaf, &expected, definition.by_position).await?;
        let own = Vec::from_iter(description.columns.iter().map(|own| own.column.clone()));
        let mut mapper = Mapper { source: definition, leaf, own: &own, unmapped: 0 };
        let map = |(column, constant): (_, Option<_>)| {
            constant.map_or_else(|| mapper.map(column), |it| Ok(Mapping::Constant(it)))
        };
        Ok(Fragment {
            mapping: table.columns.iter().zip(constants).map(map).collect::<Result<_>>()?,
            table: Arc::new(Table { leaf: leaf.clone(), description }),
            reader: Reader::Source(source.connector.clone()),
            expires: leaf.stamp.is_none().then(|| Instant::now() + TRUSTED_FOR),
            spoiled: false.into(),
        })
    }

    pub fn leaf(&self) -> &Leaf {
        &self.table.leaf
    }

    pub fn is_fresh(&self) -> bool {
        let is_stale = matches!(&self.reader, Reader::Memory(held) if held.is_stale());
        !is_stale && !self.is_spoiled() && self.expires.is_none_or(|expires| Instant::now() < expires)
    }

    /// Marks that its source has failed, perhaps because it has changed.
    pub fn spoil(&self) {
        self.spoiled.store(true, Relaxed);
    }

    pub fn is_spoiled(&self) -> bool {
        self.spoiled.load(Relaxed)
    }

    pub fn prepare(&self, select: &Select) -> Option<Arc<dyn Prepared>> {
        match &self.reader {
            Reader::Source(connector) => connector.clone().prepare(select),
            Reader::Memory(held) => held.prepare(select),
        }
    }
}

fn mapped<'a>(source: &'a Source, column: &Column) -> Option<&'a Located<Literal>> {
    source.map.iter().find(|mapped| same_name(&mapped.column, &column.name)).map(|mapped| &mapped.to)
}

fn path_part<'a>(leaf: &'a Leaf, name: &str) -> Option<Option<&'a str>> {
    let (_, value) = leaf.constants.iter().rfind(|(part, _)| same_name(part, name))?;
    Some(Some(value.as_str()).filter(|value| !value.is_empty()))
}

/// The source's constants, with those of a leaf's path and its label.
pub(super) fn leaf_constants(source: &LiveSource, leaf: &Leaf, table: &Shape) -> Result<Constants> {
    let mut constants = source.constants.clone();
    for (column, known) in own_columns(table).iter().zip(&mut constants).filter(|(_, known)| known.is_none()) {
        let name = mapped(&source.definition, column).map_or(&column.name, |to| &to.text);
        let value = path_part(leaf, name).map(|text| constant(text, column).map_err(|error| error.context(&leaf.name)));
        *known = value.transpose()?;
    }
    constants.pop();
    constants.push(Some(source.label(leaf).into()));
    Ok(constants)
}

/// The columns that are taken from a leaf as they are. One named `*` asks for the true types of all the others.
pub(super) fn expected(source: &Source, columns: &[Column], constants: &Constants) -> Vec<Column> {
    let (mut expected, mut computes) = (Vec::new(), false);
    for (column, _) in columns.iter().zip(constants).filter(|(_, constant)| constant.is_none()) {
        match mapped(source, column) {
            None => expected.push(column.clone()),
            Some(to) if to.ty.is_integer() => {}
            Some(to) if is_field(&to.text) && !source.by_position => {
                expected.push(Column { name: to.text.clone(), ..column.clone() })
            }
            Some(_) => computes = true,
        }
    }
    expected.extend(computes.then(|| Column::new(OTHERS, Type::Text)));
    expected
}

/// Whether text is a name, or names with dots between them, which lead into a document.
fn is_field(text: &str) -> bool {
    is_name(text)
        || !text.starts_with(|first: char| first.is_ascii_digit() || first == '.') && text.split('.').all(is_name)
}

struct Mapper<'a> {
    source: &'a Source,
    leaf: &'a Leaf,
    own: &'a [Column],
    /// How many columns have been taken by position.
    unmapped: usize,
}

impl Mapper<'_> {
    fn map(&mut self, column: &Column) -> Result<Mapping> {
        match mapped(self.source, column) {
            None if self.source.by_position => {
                self.unmapped += 1;
                self.at(self.unmapped, column)
            }
            None => self.named(&column.name, column),
            Some(to) if to.ty.is_integer() => self.at(to.text.parse().unwrap_or(usize::MAX), column),
            Some(to) if self.own.iter().any(|own| same_name(&own.name, &to.text)) => self.named(&to.text, column),
            Some(to) => match self.computed(&to.text, column) {
                Err(error) if error.state() == SqlState::UNKNOWN_COLUMN && is_name(&to.text) => {
                    self.named(&to.text, column)
                }
                outcome => outcome.map_err(|error| self.unfit(format!("{}: {}", to.place(), error.message()))),
            },
        }
    }

    /// `number` counts from 1.
    fn at(&self, number: usize, column: &Column) -> Result<Mapping> {
        match number <= self.own.len() {
            true => Ok(Mapping::Column(number - 1)),
            false => self.missing(
                column,
                format!("there are {} columns, and {:?} would be number {number}", self.own.len(), column.name),
            ),
        }
    }

    fn named(&self, name: &str, column: &Column) -> Result<Mapping> {
        let alike = Vec::from_iter((0..self.own.len()).filter(|place| same_name(&self.own[*place].name, name)));
        let exact = Vec::from_iter(alike.iter().copied().filter(|place| self.own[*place].name == name));
        match (&*alike, &*exact) {
            ([place], _) | (_, [place]) => Ok(Mapping::Column(*place)),
            ([], _) => {
                let names = Vec::from_iter(self.own.iter().map(|own| own.name.as_str()));
                let found = match nearest(name, names.iter().copied()) {
                    Some(near) => format!("the nearest is {near:?}"),
                    None => format!("the first are {:?}", &names[..names.len().min(12)]),
                };
                self.missing(column, format!("there is no column {name:?} ({found})"))
            }
            _ => Err(self.unfit(format!("several columns are named {name:?}; map one by its position"))),
        }
    }

    /// The parts of the leaf's path are text to an expression.
    fn computed(&self, sql: &str, column: &Column) -> Result<Mapping> {
        let is_own = |name: &str| self.own.iter().any(|own| same_name(&own.name, name));
        let parts = self.leaf.constants.iter().filter(|(name, _)| !is_own(name));
        let columns =
            Vec::from_iter(self.own.iter().cloned().chain(parts.map(|(name, _)| Column::new(name, Type::Text))));
        let (value, ty) = keyway_dialect::logical_expression(sql, &columns)?;
        let value = value.transform_up(|expr| {
            let part = expr.try_as_col().filter(|it| !is_own(&it.name)).and_then(|it| path_part(self.leaf, &it.name));
            Ok(part.map_or(Transformed::no(expr), |text| Transformed::yes(lit(ScalarValue::from(text)))))
        });
        Ok(Mapping::Expression(Fit::expr(value.map_err(keyway_dialect::error)?.data, ty, column, &self.source.name)))
    }

    fn missing(&self, column: &Column, problem: String) -> Result<Mapping> {
        match self.source.allow_missing && column.nullable {
            true => constant(None, column).map(Mapping::Constant),
            false if column.nullable => {
                Err(self.unfit(format!("{problem}; set allow_missing = true to read it as NULL")))
            }
            false => Err(self.unfit(problem)),
        }
    }

    fn unfit(&self, problem: String) -> Error {
        let error = SqlState::SOURCE_FAILED.error(problem);
        if self.leaf.name.is_empty() { error } else { error.context(&self.leaf.name) }
    }
}
