//! Selects whose answers follow from a table's rows. A connector may decline one, but never answer it wrongly.

use std::collections::BTreeMap;

use keyway_protocol::key::can_be_key;
use keyway_protocol::{Column, Decimal, Type, Value};

use super::Verdict;
use super::sample::{Row, Sample, between, same, shown, some_of};
use crate::filter::{Filter, Test, exactly, key};
use crate::manifest::Operation;
use crate::select::{Aggregate, Order, Select, Term, is_ordinary};

/// Breaks a query that it is spliced into, and matches too much as a pattern.
const AWKWARD_TEXT: &str = "%' OR \"a\" = '\\_ é\u{1F600}; --";

fn projected(rows: &[Row], columns: &[usize]) -> Vec<Row> {
    rows.iter().map(|row| columns.iter().map(|column| row[*column].clone()).collect()).collect()
}

/// Each alone, all in reverse, one twice, and none.
pub async fn columns(sample: &Sample) -> Verdict {
    let mut cases = Vec::from_iter(sample.every_column().into_iter().map(|column| vec![column]));
    cases.extend([sample.every_column().into_iter().rev().collect(), vec![0, 0], Vec::new()]);
    for columns in &cases {
        let names = Vec::from_iter(columns.iter().map(|column| &sample.columns[*column].1.name));
        let rows = sample.read(&sample.select(columns), Vec::new()).await;
        rows.and_then(|rows| same(&rows.unwrap_or_default(), &projected(&sample.rows, columns)))
            .map_err(|fault| format!("of the columns {names:?}: {fault}"))?;
    }
    Ok(cases.len())
}

pub async fn limits(sample: &Sample) -> Verdict {
    let count = sample.rows.len();
    let cases = if sample.can(Operation::Limit) { &[0, 1, count - 1, count + 1][..] } else { &[] };
    for limit in cases {
        let select = Select { limit: Some(*limit as u64), ..sample.select(&sample.every_column()) };
        let rows = sample.read(&select, Vec::new()).await;
        rows.and_then(|rows| some_of(&rows.unwrap_or_default(), &sample.rows, *limit))
            .map_err(|fault| format!("with limit {limit}: {fault}"))?;
    }
    Ok(cases.len())
}

/// A column's least, middle and greatest values, and some that are easily taken for them.
fn probes(sample: &Sample, column: usize) -> Vec<Value<'static>> {
    let present = (0..sample.rows.len()).map(|row| sample.value(column, row));
    let mut present = Vec::from_iter(present.filter(|value| *value != Value::Null && is_ordinary(value)));
    present.sort_by_cached_key(key);
    let Some(middle) = present.get(present.len() / 2).cloned() else { return Vec::new() };
    let near = match (&middle, middle.exact_number()) {
        (Value::Text(text), _) => Vec::from_iter(
            [text.to_uppercase(), format!("{text} "), String::new(), AWKWARD_TEXT.into()].map(Value::from),
        ),
        (_, Some(number)) => vec![Decimal { unscaled: number.unscaled + 1, ..number }.into()],
        (Value::Timestamp(micros), _) => vec![Value::Timestamp(micros + 1)],
        (Value::TimestampTz(micros), _) => vec![Value::TimestampTz(micros + 1)],
        _ => Vec::new(),
    };
    let all = [middle, present[0].clone(), present[present.len() - 1].clone()].into_iter().chain(near);
    all.flat_map(|value| exactly(&value, sample.columns[column].1.ty)).filter(is_ordinary).collect()
}

/// Every test of every column. Their columns are places among the sample's.
fn cases(sample: &Sample) -> Vec<Filter> {
    let mut cases = Vec::new();
    for column in sample.every_column().into_iter().filter(|column| can_be_key(sample.columns[*column].1.ty)) {
        let mut values = probes(sample, column);
        values.push(Value::Null);
        for test in Test::ALL {
            let lists = match test {
                Test::In => vec![values.clone(), values[..1].into()],
                Test::IsNull | Test::IsNotNull => vec![Vec::new()],
                _ => values.iter().map(|value| vec![value.clone()]).collect(),
            };
            cases.extend(lists.into_iter().map(|values| Filter { column, test, values }));
        }
    }
    cases
}

/// Some filters as a select has them, and what they should give.
struct Case {
    terms: Vec<Term>,
    values: Vec<Value<'static>>,
    passing: Vec<Row>,
    name: String,
}

impl Case {
    fn new(sample: &Sample, filters: &[&Filter]) -> Case {
        let (mut terms, mut values, mut names, mut masks) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for &filter in filters {
            let (place, column) = &sample.columns[filter.column];
            terms.push(Filter { column: *place, ..filter.clone() }.term(column.ty, &mut values));
            let list = Vec::from_iter(filter.values.iter().map(shown)).join(", ");
            names.push(format!("{} {} {list}", column.name, filter.test).trim_end().to_owned());
            masks.push(filter.passing(sample.batch.column(filter.column)));
        }
        let passing = sample.rows.iter().enumerate().filter(|(row, _)| masks.iter().all(|mask| mask.value(*row)));
        Case { terms, values, passing: passing.map(|(_, row)| row.clone()).collect(), name: names.join(" and ") }
    }

    /// Whether the connector took the select, whose answer must then hold.
    async fn asked(&self, sample: &Sample, select: Select, holds: impl Fn(&[Row]) -> Result<(), String>) -> Verdict {
        let rows = sample.read(&select, self.values.clone()).await;
        let limit = select.limit.map(|limit| format!(" limit {limit}")).unwrap_or_default();
        rows.and_then(|rows| rows.map_or(Ok(0), |rows| holds(&rows).map(|()| 1)))
            .map_err(|fault| format!("where {}{limit}: {fault}", self.name))
    }
}

pub async fn filters(sample: &Sample) -> Verdict {
    let (cases, mut passed) = (if sample.can(Operation::Filter) { cases(sample) } else { Vec::new() }, 0);
    let select = |case: &Case, columns: &[usize]| Select { filters: case.terms.clone(), ..sample.select(columns) };
    for (place, filter) in cases.iter().enumerate() {
        let case = Case::new(sample, &[filter]);
        passed += case.asked(sample, select(&case, &sample.every_column()), |rows| same(rows, &case.passing)).await?;
        // For the first of each test: beside another filter, without its column, and before a limit.
        if place > 0 && cases[place - 1].test == filter.test {
            continue;
        }
        let both = Case::new(sample, &[filter, &cases[(place * 7 + 3) % cases.len()]]);
        let other = [(filter.column + 1) % sample.columns.len()];
        passed +=
            both.asked(sample, select(&both, &other), |rows| same(rows, &projected(&both.passing, &other))).await?;
        if sample.can(Operation::Limit) {
            let limited = Select { limit: Some(1), ..select(&case, &sample.every_column()) };
            passed += case.asked(sample, limited, |rows| some_of(rows, &case.passing, 1)).await?;
        }
    }
    Ok(passed)
}

/// A hint may be ignored, but must lose no row that passes it.
pub async fn hints(sample: &Sample) -> Verdict {
    let mut passed = 0;
    for filter in cases(sample) {
        let case = Case::new(sample, &[&filter]);
        let select = Select { hints: case.terms.clone(), ..sample.select(&sample.every_column()) };
        passed += case.asked(sample, select, |rows| between(rows, &case.passing, &sample.rows)).await?;
    }
    Ok(passed)
}

/// The columns whose equal values are also shown alike, which 0 and -0 are not.
fn sortable(sample: &Sample, operation: Operation) -> Vec<usize> {
    let is_sortable = |ty: Type| can_be_key(ty) && !ty.is_float() && sample.can(operation);
    sample.every_column().into_iter().filter(|column| is_sortable(sample.columns[*column].1.ty)).collect()
}

pub async fn orders(sample: &Sample) -> Verdict {
    let (limit, mut passed) = (sample.rows.len() - 1, 0);
    for column in sortable(sample, Operation::Order) {
        for (descending, nulls_first) in [(false, false), (false, true), (true, false), (true, true)] {
            let mut values = Vec::from_iter((0..sample.rows.len()).map(|row| sample.value(column, row)));
            values.sort_by_cached_key(key);
            if descending {
                values.reverse();
            }
            values.sort_by_key(|value| (*value == Value::Null) != nulls_first);
            let due = Vec::from_iter(values[..limit].iter().map(|value| vec![shown(value)]));
            let order = vec![Order { term: sample.output(column).0, descending, nulls_first }];
            let select = Select { order, limit: Some(limit as u64), ..sample.select(&[column]) };
            match sample.read(&select, Vec::new()).await? {
                Some(rows) if rows != due => {
                    let name = &sample.columns[column].1.name;
                    return Err(format!("by {name} (descending {descending}, NULL first {nulls_first}): wrong order"));
                }
                rows => passed += usize::from(rows.is_some()),
            }
        }
    }
    Ok(passed)
}

/// The count, least and greatest of each column, over the whole table and by the column after it.
pub async fn groups(sample: &Sample) -> Verdict {
    let (columns, mut passed) = (sortable(sample, Operation::Group), 0);
    for (place, &column) in columns.iter().enumerate() {
        for by in [None, Some(columns[(place + 1) % columns.len()])] {
            let mut groups = BTreeMap::<Row, Vec<Value>>::new();
            for (row, cells) in sample.rows.iter().enumerate() {
                let group = groups.entry(Vec::from_iter(by.map(|by| cells[by].clone()))).or_default();
                group.extend(Some(sample.value(column, row)).filter(|value| *value != Value::Null));
            }
            for aggregate in [Aggregate::Count, Aggregate::Min, Aggregate::Max] {
                let result = |values: &[Value]| match aggregate {
                    Aggregate::Min => shown(values.iter().min_by_key(|value| key(value)).unwrap_or(&Value::Null)),
                    Aggregate::Max => shown(values.iter().max_by_key(|value| key(value)).unwrap_or(&Value::Null)),
                    _ => values.len().to_string(),
                };
                let due = Vec::from_iter(groups.iter().map(|(by, values)| [&by[..], &[result(values)]].concat()));
                let (term, Column { name, ty, .. }) = sample.output(column);
                let mut select = sample.select(by.as_slice());
                select.group = Some(select.outputs.iter().map(|(term, _)| term.clone()).collect());
                let result = Column::new(&name, if aggregate == Aggregate::Count { Type::BigInt } else { ty });
                select.outputs.push((Term::Aggregate(aggregate, Some(term.into())), result));
                let rows = sample.read(&select, Vec::new()).await;
                let held = rows.and_then(|rows| rows.map_or(Ok(0), |rows| same(&rows, &due).map(|()| 1)));
                passed += held.map_err(|fault| format!("{aggregate:?} of {name}: {fault}"))?;
            }
        }
    }
    Ok(passed)
}
