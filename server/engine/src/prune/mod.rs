//! Decides which of a table's rows a scan must look at.

mod condition;
mod derived;
mod shape;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use keyway_catalog::manifest::KeyPart;
use keyway_protocol::key::{Condition, KeyRange, KeySet};
use keyway_protocol::{Result, SqlState, Type, Value};

pub(crate) use self::condition::{Operand, comparison};
use self::condition::{Subject, condition, is_complete};
use self::derived::DerivedPart;
pub(crate) use self::shape::Shape;
use crate::bindings::Restriction;

/// What a scan's filters say of its table's key and indexes, with the values left open.
pub(crate) struct Pruner {
    key: Condition<Operand>,
    key_parts: usize,
    /// Filters that are constants, such as `1 = 0`.
    switches: Vec<Operand>,
    derived: Vec<DerivedPart>,
    /// Each secondary index that the filters bear on, with its columns' types.
    indexes: Vec<(usize, Vec<Type>, Condition<Operand>)>,
}

/// The rows to look at in one execution: all that pass the filters, and perhaps more.
pub(crate) struct Selection {
    pub keys: KeySet,
    /// A secondary index and the values to find in it. With one, `keys` is every key.
    pub index: Option<(usize, KeySet)>,
    /// From a `partition=N;` prefix.
    pub partition: Option<u32>,
    /// Whether `keys` is from a `key=…;` prefix.
    pub prefixed: bool,
}

impl Pruner {
    /// Also tells, for each filter, whether the key's condition says all that it does.
    pub fn new(table: &Shape, filters: &[Expr]) -> (Pruner, Vec<bool>) {
        let on = |subjects: &[Subject]| -> Vec<_> {
            filters.iter().map(|filter| condition(filter, subjects, table)).collect()
        };
        let known = |terms: Vec<Condition<Operand>>| {
            let mut terms: Vec<_> = terms.into_iter().filter(|term| !matches!(term, Condition::Unknown)).collect();
            // In the key's order, equalities take the quick way to their key.
            terms.sort_by_key(|term| if let Condition::Compare { column, .. } = term { *column } else { usize::MAX });
            terms
        };
        let subject = |(part, expression): (&KeyPart, &Option<_>)| match part {
            KeyPart::Column(column) => Subject::Column(*column),
            KeyPart::Expression { .. } => Subject::Expression(expression.clone()),
        };
        let terms = on(&table.key.iter().zip(table.key_expressions()).map(subject).collect::<Vec<_>>());
        let covered = terms.iter().map(is_complete).collect();

        let expressions = table.key_expressions().iter().enumerate();
        let derived = expressions.filter_map(|(part, expression)| {
            DerivedPart::new(part, expression.as_ref()?, table, |column| Condition::And(on(&[Subject::Column(column)])))
        });
        let indexes = table.indexes.iter().enumerate().filter_map(|(number, index)| {
            let terms = known(on(&index.columns.iter().copied().map(Subject::Column).collect::<Vec<_>>()));
            let types = index.columns.iter().map(|column| table.columns[*column].ty).collect();
            (!terms.is_empty()).then_some((number, types, Condition::And(terms)))
        });
        let (key, key_parts) = (Condition::And(known(terms)), table.key.len());
        let switches = filters.iter().filter_map(Operand::of).collect();
        (Pruner { key, key_parts, switches, derived: derived.collect(), indexes: indexes.collect() }, covered)
    }

    /// Whether the filters list whole keys, or values of an index.
    pub fn is_lookup(&self) -> bool {
        let listed = |part| self.key.lists(part) || self.derived.iter().any(|derived| derived.part == part);
        (self.key_parts > 0 && (0..self.key_parts).all(listed)) || self.indexes.iter().any(|(.., on)| on.lists(0))
    }

    pub fn select(
        &self,
        table: &Shape,
        values: &[ScalarValue],
        restriction: &Restriction,
        zone: &str,
    ) -> Result<Selection> {
        let keys = match self.derived.as_slice() {
            _ if self.switches.iter().any(|switch| switch.value(values) != Some(true.into())) => KeySet::none(),
            _ if self.key_parts == 0 => KeySet::all(),
            [] => self.key.keys(&table.key_types, |operand| operand.value(values)),
            derived => {
                let terms = derived.iter().map(|derived| derived.condition(table, values)).chain([self.key.clone()]);
                Condition::And(terms.collect()).keys(&table.key_types, |operand| operand.value(values))
            }
        };
        let mut selection = Selection { keys, index: None, partition: None, prefixed: false };
        match restriction {
            Restriction::Key(key) if self.key_parts > 0 => {
                let key = one_key(key, &table.key_types, zone).map_err(|error| {
                    error.context(format_args!(
                        "the prefix does not fit the key of {} ({})",
                        table.name,
                        table.key_names()
                    ))
                })?;
                return Ok(Selection { keys: key.intersect(&selection.keys), prefixed: true, ..selection });
            }
            Restriction::Partition(partition) if self.key_parts > 0 => {
                let count = table.fragments;
                if *partition >= count {
                    let message = format!("{} has partitions 0 to {}, and no {partition}", table.name, count - 1);
                    return Err(SqlState::INVALID_PARAMETER.error(message));
                }
                selection.partition = Some(*partition);
            }
            _ => {}
        }
        // Listed keys come first, then listed values of an index, then a range of keys, then one of an index.
        let are_listed = |keys: &KeySet| keys.ranges().iter().all(KeyRange::is_one_key);
        if !self.indexes.is_empty() && !are_listed(&selection.keys) {
            let usable = self.indexes.iter().filter(|(.., on)| on.lists(0) || selection.keys.is_all());
            let sets = usable.map(|(index, types, on)| (*index, on.keys(types, |operand| operand.value(values))));
            selection.index = sets.filter(|(_, set)| !set.is_all()).min_by_key(|(_, set)| !are_listed(set));
            if selection.index.is_some() {
                selection.keys = KeySet::all();
            }
        }
        Ok(selection)
    }
}

impl Selection {
    /// Why these rows are looked at, as a route shows it.
    pub fn reason(&self, table: &Shape) -> String {
        let key = table.key_names();
        match (&self.index, self.keys.ranges()) {
            (Some((index, _)), _) => {
                let columns = table.indexes[*index].columns.iter().map(|column| table.columns[*column].name.as_str());
                format!("index on {}", columns.collect::<Vec<_>>().join(", "))
            }
            _ if table.key.is_empty() => "the table has no key".into(),
            _ if self.prefixed => "the key prefix".into(),
            _ if self.partition.is_some() => "the partition prefix".into(),
            _ if self.keys.is_all() => format!("no filter on the key ({key})"),
            (_, [one]) if one.is_one_key() => format!("one key ({key})"),
            (_, keys) if keys.iter().all(KeyRange::is_one_key) => format!("{} keys ({key})", keys.len()),
            _ => format!("a range of the key ({key})"),
        }
    }
}

/// An instant without an offset is in the session's zone, as it would be in a filter.
fn one_key(key: &[Value], types: &[Type], zone: &str) -> Result<KeySet> {
    if !types.contains(&Type::TimestampTz) || key.len() != types.len() {
        return KeySet::one(key, types);
    }
    let values = key.iter().zip(types).map(|(value, ty)| match ty {
        Type::TimestampTz => keyway_dialect::instant(value, zone),
        _ => Ok(value.borrowed()),
    });
    KeySet::one(&values.collect::<Result<Vec<_>>>()?, types)
}
