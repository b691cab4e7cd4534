//! Writes conditions that MongoDB answers as SQL would, for every document whose values fit their columns.
//!
//! MongoDB's own negation also matches what is missing, so each `NOT` is moved down to a comparison and removed there.
//! Values stand only after an operator of `find`, where they are never expressions.

use std::cmp::Ordering;
use std::fmt;

use keyway_protocol::key::Comparison;
use keyway_protocol::{Decimal, Type, Value};
use mongodb::bson::oid::ObjectId;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, DateTime, Document, doc};

use super::fields::{Collection, DECIMAL_DIGITS, Text};
use crate::SourceColumn;
use crate::select::Term;

/// A server takes documents 100 deep, and each level here is two.
const MAX_DEPTH: usize = 40;

pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Field { column: usize, name: String, ty: Type, test: Test },
}

pub enum Test {
    IsNull(bool),
    /// The slots that it is, or is not, equal to.
    In(bool, Vec<usize>),
    /// Whether it is greater than the slot, or else less, and whether equal will do.
    Beyond {
        greater: bool,
        or_equal: bool,
        slot: usize,
    },
}

/// The stored value of some types that lies nearest to a wanted one, with no other between the two.
struct Nearest {
    /// Needed only where values of two types that MongoDB compares are read in different ways.
    types: Option<Bson>,
    value: Bson,
    /// Of the stored value as it is read, against the wanted one.
    order: Ordering,
}

impl Filter {
    pub fn new(term: &Term, collection: &Collection, columns: &[SourceColumn]) -> Option<Filter> {
        Translation { collection, columns }.filter(term, true, 0)
    }

    pub fn columns(&self) -> Vec<usize> {
        match self {
            Filter::All(filters) | Filter::Any(filters) => filters.iter().flat_map(Filter::columns).collect(),
            Filter::Field { column, .. } => vec![*column],
        }
    }

    pub fn document(&self, values: &[Value]) -> Document {
        let each = |filters: &[Filter]| filters.iter().map(|filter| filter.document(values)).collect();
        match self {
            Filter::All(filters) => joined("$and", each(filters), doc! {}),
            Filter::Any(filters) => any(each(filters)),
            Filter::Field { name, ty, test, .. } => test.document(name, *ty, values),
        }
    }
}

struct Translation<'a> {
    collection: &'a Collection,
    columns: &'a [SourceColumn],
}

impl Translation<'_> {
    /// Selects the rows for which a term is `truth`, and so not NULL.
    fn filter(&self, term: &Term, truth: bool, depth: usize) -> Option<Filter> {
        (depth < MAX_DEPTH).then_some(())?;
        let (value, test, others) = match term {
            Term::Not(term) => return self.filter(term, !truth, depth + 1),
            Term::And(terms) | Term::Or(terms) => {
                let filters = terms.iter().map(|term| self.filter(term, truth, depth + 1)).collect::<Option<_>>()?;
                return Some(if matches!(term, Term::And(_)) == truth {
                    Filter::All(filters)
                } else {
                    Filter::Any(filters)
                });
            }
            Term::IsNull(value) => (value, Test::IsNull(truth), Vec::new()),
            Term::In(value, list) => {
                let slots = list.iter().map(slot).collect::<Option<Vec<_>>>()?;
                (value, Test::In(truth, slots.iter().map(|slot| slot.0).collect()), slots)
            }
            Term::Compare(left, comparison, right) => {
                let (value, comparison, slot) = match slot(right) {
                    Some(slot) => (left, *comparison, slot),
                    None => (right, comparison.swapped(), slot(left)?),
                };
                let greater = matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual) == truth;
                let or_equal = matches!(comparison, Comparison::LessOrEqual | Comparison::GreaterOrEqual) == truth;
                match comparison {
                    Comparison::Equal => (value, Test::In(truth, vec![slot.0]), vec![slot]),
                    _ => (value, Test::Beyond { greater, or_equal, slot: slot.0 }, vec![slot]),
                }
            }
            _ => return None,
        };
        let Term::Column(column) = *value.unwidened() else { return None };
        let ty = self.columns[column].column.ty;
        let is_exact = |ty: Type| ty.is_number() && !ty.is_float();
        let compares = |other: Type| match ty {
            _ if is_exact(ty) => is_exact(other),
            Type::Date | Type::Timestamp => matches!(other, Type::Date | Type::Timestamp),
            Type::Text => other == ty && self.collection.text != Text::Otherwise,
            Type::Double | Type::Boolean | Type::TimestampTz | Type::Uuid => other == ty,
            _ => false,
        };
        // An array fits JSON, and one that holds a null would pass for NULL.
        (ty != Type::Json && others.iter().all(|other| compares(other.1))).then_some(())?;
        Some(Filter::Field { column, name: self.collection.fields[column].dotted()?, ty, test })
    }
}

fn slot(term: &Term) -> Option<(usize, Type)> {
    if let Term::Slot(slot, ty) = term.unwidened() { Some((*slot, *ty)) } else { None }
}

fn joined(operator: &str, mut documents: Vec<Document>, of_none: Document) -> Document {
    match documents.len() {
        0 => of_none,
        1 => documents.remove(0),
        _ => doc! { operator: documents },
    }
}

fn any(documents: Vec<Document>) -> Document {
    joined("$or", documents, doc! { "_id": { "$in": [] } })
}

impl Test {
    fn document(&self, name: &str, ty: Type, values: &[Value]) -> Document {
        let typed = |types: Option<Bson>, mut test: Document| {
            test.extend(types.map(|types| ("$type".to_owned(), types)));
            doc! { name: test }
        };
        match self {
            Test::IsNull(true) => doc! { name: { "$eq": null } },
            Test::IsNull(false) => doc! { name: { "$ne": null } },
            Test::In(false, slots) if slots.iter().any(|slot| values[*slot] == Value::Null) => any(Vec::new()),
            Test::In(truth, slots) => {
                let mut lists = Vec::<(Option<Bson>, Vec<Bson>)>::new();
                let equal =
                    slots.iter().flat_map(|slot| nearest(&values[*slot], ty, true)).filter(|it| it.order.is_eq());
                for Nearest { types, value, .. } in equal {
                    match lists.iter_mut().find(|(same, _)| *same == types) {
                        Some((_, list)) => list.push(value),
                        None => lists.push((types, vec![value])),
                    }
                }
                let equal = any(lists.into_iter().map(|(types, list)| typed(types, doc! { "$in": list })).collect());
                if *truth {
                    equal
                } else {
                    doc! { name: { "$ne": null }, "$nor": [equal] }
                }
            }
            &Test::Beyond { greater, or_equal, slot } => {
                let beyond = |Nearest { types, value, order }| {
                    let passes =
                        if order == Ordering::Equal { or_equal } else { (order == Ordering::Greater) == greater };
                    typed(
                        types,
                        doc! { [["$lt", "$lte"], ["$gt", "$gte"]][usize::from(greater)][usize::from(passes)]: value },
                    )
                };
                let mut ways = Vec::from_iter(nearest(&values[slot], ty, false).into_iter().map(beyond));
                // In SQL it is above every number.
                ways.extend(
                    (greater && ty == Type::Double && !ways.is_empty()).then(|| doc! { name: { "$eq": f64::NAN } }),
                );
                any(ways)
            }
        }
    }
}

/// One for each way in which a column of some type may be stored. NULL has none.
fn nearest(value: &Value, ty: Type, only_equal: bool) -> Vec<Nearest> {
    let plain = |value: Bson, order| Nearest { types: None, value, order };
    let exact = |value: Bson| vec![plain(value, Ordering::Equal)];
    match *value {
        Value::Boolean(truth) => exact(truth.into()),
        Value::Double(x) => exact(x.into()),
        Value::Uuid(bytes) => exact(Binary { subtype: BinarySubtype::Uuid, bytes: bytes.into() }.into()),
        Value::Date(day) => exact(DateTime::from_millis(i64::from(day) * Value::MICROS_PER_DAY / 1000).into()),
        Value::Timestamp(micros) | Value::TimestampTz(micros) => {
            vec![plain(DateTime::from_millis(micros.div_euclid(1000)).into(), 0.cmp(&micros.rem_euclid(1000)))]
        }
        Value::Text(ref text) => {
            let id = if only_equal { ObjectId::parse_str(&**text).ok() } else { Some(id_near(text)) };
            let id = id.map(|id| plain(id.into(), id.to_hex().as_str().cmp(text)));
            exact((&**text).into()).into_iter().chain(id).collect()
        }
        _ => match value.exact_number() {
            None => Vec::new(),
            Some(number) if ty.is_integer() => vec![exact_near(number)],
            // A double is read as its shortest digits, but compared as the binary fraction that it is.
            Some(number) => {
                let types = Some(vec!["int", "long", "decimal"].into());
                vec![Nearest { types, ..exact_near(number) }, double_near(number)]
            }
        },
    }
}

fn exact_near(number: Decimal) -> Nearest {
    if let Some(whole) = number.floor(0).and_then(|(whole, is_exact)| i64::try_from(whole).ok().filter(|_| is_exact)) {
        return Nearest { types: None, value: whole.into(), order: Ordering::Equal };
    }
    let dropped = number.precision().saturating_sub(DECIMAL_DIGITS);
    let dropped = (0..=dropped)
        .find(|by| number.unscaled.unsigned_abs() / 10u128.pow((*by).into()) < 10u128.pow(DECIMAL_DIGITS.into()));
    let dropped = dropped.expect("its precision covers its digits");
    let unit = 10i128.pow(dropped.into());
    let text = format!("{}E{}", number.unscaled / unit, i32::from(dropped) - i32::from(number.scale));
    let value = Bson::Decimal128(text.parse().expect("it has no more digits than the type"));
    Nearest { types: None, value, order: 0.cmp(&(number.unscaled % unit)) }
}

fn double_near(number: Decimal) -> Nearest {
    let x: f64 = number.to_string().parse().expect("a decimal is a number");
    let order = match x.to_string().parse::<Decimal>().ok().and_then(|read| read.floor(number.scale)) {
        Some((floor, is_exact)) => {
            floor.cmp(&number.unscaled).then(if is_exact { Ordering::Equal } else { Ordering::Greater })
        }
        // It was rounded up to more digits than a decimal has.
        None => x.total_cmp(&0.0),
    };
    Nearest { types: Some("double".into()), value: x.into(), order }
}

/// The last id whose digits are not after a text, or else the first of all.
fn id_near(text: &str) -> ObjectId {
    let id = |n: u128| ObjectId::from_bytes(n.to_be_bytes()[4..].try_into().expect("twelve bytes are left"));
    id((0..96).rev().fold(0, |n, bit| if *id(n | 1 << bit).to_hex() <= *text { n | 1 << bit } else { n }))
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = |filters: &[Filter]| Vec::from_iter(filters.iter().map(Filter::to_string));
        match self {
            Filter::All(filters) => f.write_str(&each(filters).join(" AND ")),
            Filter::Any(filters) => write!(f, "({})", each(filters).join(" OR ")),
            Filter::Field { name, test, .. } => match test {
                Test::IsNull(truth) => write!(f, "{name} IS {}NULL", if *truth { "" } else { "NOT " }),
                Test::In(truth, slots) if slots.len() == 1 => write!(f, "{name} {} ?", if *truth { "=" } else { "<>" }),
                Test::In(truth, slots) => {
                    write!(f, "{name} {}IN ({} values)", if *truth { "" } else { "NOT " }, slots.len())
                }
                Test::Beyond { greater, or_equal, .. } => {
                    write!(f, "{name} {}{} ?", if *greater { '>' } else { '<' }, if *or_equal { "=" } else { "" })
                }
            },
        }
    }
}
