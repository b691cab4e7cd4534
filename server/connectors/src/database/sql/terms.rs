//! The allow-list: the terms that a database may be sent, each in a form that has Keyway's meaning there.

use keyway_protocol::Type;
use keyway_protocol::key::Comparison;

use super::Dialect::{self, MySql, Odbc, Postgres, Sqlite};
use super::operand::{Operand, is_exact_number};
use super::text::{Text, text};
use crate::Comparing;
use crate::select::{Aggregate, Arithmetic, Term};

/// SQLite refuses an expression 1,000 deep, and a list of terms is as deep as it is long.
const MAX_DEPTH: usize = 500;

/// Writes terms over some columns.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    dialect: Dialect,
    columns: &'a [Operand],
    depth: usize,
    /// Whether the engine reads the columns of the rows that pass, and so meets any value that is an error.
    rechecked: bool,
    negated: bool,
}

impl<'a> Terms<'a> {
    pub fn new(dialect: Dialect, columns: &'a [Operand]) -> Terms<'a> {
        Terms { dialect, columns, depth: 0, rechecked: false, negated: false }
    }

    fn deeper(self, by: usize) -> Option<Terms<'a>> {
        (self.depth + by <= MAX_DEPTH).then_some(Terms { depth: self.depth + by, ..self })
    }

    pub fn value(self, term: &Term) -> Option<Operand> {
        let (inner, dialect) = (self.deeper(10)?, self.dialect);
        let number = |term| inner.value(term).filter(|it| it.comparing == Comparing::Alike && is_exact_number(it.ty));
        Some(match term {
            Term::Column(place) => self.columns[*place].clone(),
            Term::Slot(slot, ty) => Operand::slot(dialect, *slot, *ty)?,
            Term::Widen(value, ty) => inner.value(value).filter(|it| are_akin(it.ty, *ty))?,
            Term::Arithmetic(left, operator, right, ty) => {
                let [left, right] = [left, right].map(|side| inner.value(side)?.for_arithmetic(dialect, *ty));
                Operand::computed(text!("(", left?, symbol(*operator), right?, ")"), *ty)
            }
            Term::Shard(value, modulus) => {
                let value = number(value).filter(|value| value.ty.is_integer())?;
                let wide = match dialect {
                    Postgres => value.for_arithmetic(dialect, Type::BigInt)?,
                    MySql | Sqlite => value.sql,
                    Odbc { .. } => return None,
                };
                let sql = text!("((", wide, format!(" % {modulus} + {modulus}) % {modulus})"));
                Operand { impure: value.impure, ..Operand::computed(sql, Type::BigInt) }
            }
            Term::Case(..) if matches!(dialect, Odbc { .. }) => return None,
            Term::Case(branches, otherwise) => {
                let (inner, mut sql, mut ty) = (self.deeper(branches.len())?, text!("CASE"), Type::Int);
                let mut result = |term| {
                    let result = number(term).filter(|result| !result.impure)?;
                    ty = if ty.is_integer() { result.ty } else { ty };
                    Some(result.sql)
                };
                for (when, then) in branches {
                    // Either outcome of the condition shapes the answer.
                    sql.push(text!(
                        " WHEN ",
                        Terms { negated: true, ..inner }.condition(when)?,
                        " THEN ",
                        result(then)?
                    ));
                }
                if let Some(otherwise) = otherwise {
                    sql.push(text!(" ELSE ", result(otherwise)?));
                }
                Operand::computed(text!(sql, " END"), ty)
            }
            Term::Aggregate(function, value) => self.aggregate(*function, value.as_deref())?,
            _ => return None,
        })
    }

    fn aggregate(self, function: Aggregate, value: Option<&Term>) -> Option<Operand> {
        let Some(value) = value else { return Some(Operand::computed(text!("COUNT(*)"), Type::BigInt)) };
        let value = self.value(value).filter(|value| value.comparing != Comparing::Unknown)?;
        let call = |name, argument: &Text| text!(name, "(", argument, ")");
        let adds = matches!(self.dialect, Postgres | MySql) && value.comparing == Comparing::Alike;
        let has_extremes = match value.ty {
            Type::Text => self.dialect != MySql,
            Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz => true,
            ty => is_exact_number(ty),
        };
        Some(match function {
            Aggregate::Count if !value.impure => Operand::computed(call("COUNT", &value.sql), Type::BigInt),
            Aggregate::Sum if adds && is_exact_number(value.ty) => Operand::computed(call("SUM", &value.sql), value.ty),
            Aggregate::Min | Aggregate::Max if has_extremes => {
                let name = if function == Aggregate::Min { "MIN" } else { "MAX" };
                Operand { sql: call(name, &value.rank(self.dialect)?), nullable: true, indexed: None, ..value }
            }
            _ => return None,
        })
    }

    /// True, false or NULL just where Keyway's is.
    pub fn condition(self, term: &Term) -> Option<Text> {
        let (inner, dialect) = (self.deeper(10)?, self.dialect);
        match term {
            Term::And(terms) | Term::Or(terms) => {
                let inner = self.deeper(terms.len())?;
                let terms = terms.iter().map(|term| inner.condition(term)).collect::<Option<Vec<_>>>()?;
                connect(terms, if matches!(term, Term::And(_)) { " AND " } else { " OR " })
            }
            Term::Not(term) => Some(text!("(NOT ", Terms { negated: true, ..inner }.condition(term)?, ")")),
            Term::IsNull(value) => {
                // MySQL finds a zero date NULL.
                let value =
                    inner.value(value).filter(|value| value.comparing != Comparing::Unknown && !value.is_slot)?;
                (self.rechecked && !self.negated || !value.impure || dialect != MySql)
                    .then(|| text!("(", value.sql, " IS NULL)"))
            }
            Term::Compare(left, Comparison::Equal, right) => inner.equal(left, std::slice::from_ref(right), false),
            Term::In(value, list) => inner.equal(value, list, false),
            Term::Compare(left, comparison, right) => {
                let operands = inner.operands(left, std::slice::from_ref(right), true)?;
                let [left, right] = inner.forms(&operands, Operand::rank)?.try_into().ok()?;
                let symbol = match comparison {
                    Comparison::Equal => " = ",
                    Comparison::Less => " < ",
                    Comparison::LessOrEqual => " <= ",
                    Comparison::Greater => " > ",
                    Comparison::GreaterOrEqual => " >= ",
                };
                Some(text!("(", left, symbol, right, ")"))
            }
            Term::Like(value, pattern) => {
                let [value, pattern] = inner.operands(value, std::slice::from_ref(pattern), true)?.try_into().ok()?;
                value.by_code_point(dialect).filter(|_| pattern.is_slot)?;
                let unicode = |text: Operand| text!("CONVERT(", text.sql, " USING utf8mb4) COLLATE utf8mb4_bin");
                match dialect {
                    Postgres => Some(text!("(", value.sql, " LIKE ", pattern.sql, ")")),
                    MySql => Some(text!("(", unicode(value), " LIKE ", unicode(pattern), " ESCAPE _utf8mb4 X'5C')")),
                    Sqlite | Odbc { .. } => None,
                }
            }
            _ => None,
        }
    }

    /// True at least where Keyway's is.
    pub fn hint(self, term: &Term) -> Option<Text> {
        let lenient = Terms { rechecked: true, ..self };
        lenient.condition(term).or_else(|| match term {
            Term::And(terms) => {
                let inner = self.deeper(terms.len())?;
                connect(terms.iter().filter_map(|term| inner.hint(term)).collect(), " AND ")
            }
            Term::Or(terms) => {
                let inner = self.deeper(terms.len())?;
                connect(terms.iter().map(|term| inner.hint(term)).collect::<Option<_>>()?, " OR ")
            }
            Term::Compare(left, Comparison::Equal, right) => lenient.equal(left, std::slice::from_ref(right), true),
            Term::In(value, list) => lenient.equal(value, list, true),
            _ => None,
        })
    }

    /// Values that the database may compare with each other. A value that is an error equals no sound one, but
    /// any other comparison may let it pass unseen.
    fn operands(self, first: &Term, others: &[Term], by_order: bool) -> Option<Vec<Operand>> {
        let all = [first].into_iter().chain(others).map(|term| self.value(term)).collect::<Option<Vec<_>>>()?;
        let is_safe = |it: &Operand| !it.impure || self.rechecked || !(by_order || self.negated);
        let is_akin = |it: &Operand| are_akin(it.ty, all[0].ty);
        // In SQLite a long decimal is text, which it would round in order to compare it with a column of integers.
        let rounds = self.dialect == Sqlite && all.iter().any(|it| matches!(it.ty, Type::Decimal { .. }));
        let is_rounded = |it: &Operand| rounds && it.ty.is_integer() && !it.is_slot;
        let fits = |it: &Operand| it.comparing != Comparing::Unknown && is_akin(it) && is_safe(it) && !is_rounded(it);
        (all.len() > 1 && all.iter().all(fits) && !all.iter().all(|it| it.is_slot)).then_some(all)
    }

    /// Each operand in the form that `form` gives it; text that needs it, or that has two collations, by code point.
    fn forms(self, operands: &[Operand], form: fn(&Operand, Dialect) -> Option<Text>) -> Option<Vec<Text>> {
        let as_they_are = operands.iter().all(|it| form(it, self.dialect).is_some_and(|form| form == it.sql));
        let may_clash =
            self.dialect == Postgres && operands.iter().filter(|it| it.ty == Type::Text && !it.is_slot).count() > 1;
        let form = |it: &Operand| {
            if as_they_are && !may_clash { Some(it.sql.clone()) } else { it.by_code_point(self.dialect) }
        };
        operands.iter().map(form).collect()
    }

    fn equal(self, value: &Term, list: &[Term], loosely: bool) -> Option<Text> {
        let operands = self.operands(value, list, false)?;
        let write = |mut forms: Vec<Text>| match (forms.remove(0), forms.len()) {
            (value, 1) => text!("(", value, " = ", forms.remove(0), ")"),
            (value, _) => text!("(", value, " IN (", Text::join(forms, ", "), "))"),
        };
        // Against a bound value, the column's own collation loses no row, and lets an index serve.
        let is_lookup = operands.iter().filter(|it| !it.is_slot).count() == 1;
        let indexed = operands.iter().find_map(|it| it.indexed.as_ref());
        let stored = |it: &Operand| match indexed {
            Some((_, (before, after))) if it.is_slot => text!(*before, &it.sql, *after),
            Some((column, _)) => column.clone(),
            None => it.sql.clone(),
        };
        let loose = is_lookup.then(|| write(operands.iter().map(stored).collect()));
        if loosely {
            return loose;
        }
        let exact = write(self.forms(&operands, Operand::identity)?);
        connect(loose.filter(|loose| *loose != exact).into_iter().chain([exact]).collect(), " AND ")
    }
}

pub fn symbol(operator: Arithmetic) -> &'static str {
    match operator {
        Arithmetic::Add => " + ",
        Arithmetic::Subtract => " - ",
        Arithmetic::Multiply => " * ",
    }
}

/// Whether every database compares values of the two types by value.
fn are_akin(a: Type, b: Type) -> bool {
    let is_dated = |ty| matches!(ty, Type::Date | Type::Timestamp);
    a == b || is_exact_number(a) && is_exact_number(b) || is_dated(a) && is_dated(b)
}

fn connect(mut terms: Vec<Text>, word: &str) -> Option<Text> {
    if terms.len() < 2 { terms.pop() } else { Some(text!("(", Text::join(terms, word), ")")) }
}
