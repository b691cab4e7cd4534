//! A value in SQL, with what is known of how its database treats it.

use keyway_protocol::Type;

use super::Dialect::{self, MySql, Odbc, Postgres, Sqlite};
use super::text::{Text, text};
use crate::{Comparing, SourceColumn};

/// MySQL sorts and groups by the first 1,024 bytes of a value, unless it is told otherwise.
const MYSQL_SORTED_CHARACTERS: u32 = 255;
const MYSQL_MAX_SCALE: u8 = 30;

#[derive(Clone)]
pub struct Operand {
    pub sql: Text,
    pub ty: Type,
    pub comparing: Comparing,
    pub nullable: bool,
    pub width: Option<u32>,
    /// Whether it may hold values that are errors when read, which the database would quietly compute with.
    pub impure: bool,
    pub is_slot: bool,
    /// A converted column as it is stored, and what to put around a value that its index is to find.
    pub indexed: Option<(Text, (&'static str, &'static str))>,
    pub read_as: Option<(&'static str, &'static str)>,
}

pub fn is_exact_number(ty: Type) -> bool {
    ty.is_number() && !ty.is_float()
}

impl Operand {
    pub fn computed(sql: Text, ty: Type) -> Operand {
        let (nullable, comparing) = (true, Comparing::Alike);
        Operand {
            sql,
            ty,
            comparing,
            nullable,
            width: None,
            impure: false,
            is_slot: false,
            indexed: None,
            read_as: None,
        }
    }

    pub fn column(dialect: Dialect, table: &str, source: &SourceColumn) -> Operand {
        let column = &source.column;
        let impure = match dialect {
            Sqlite => !source.native.ends_with(" strict"),
            // Zero dates.
            MySql => matches!(column.ty, Type::Date | Type::Timestamp | Type::TimestampTz),
            Postgres | Odbc { .. } => false,
        };
        let stored = text!(table, ".", dialect.name(&column.name));
        let (before, after) = source.converted.map_or(("", ""), |converted| converted.column);
        Operand {
            indexed: source.converted.and_then(|converted| Some((stored.clone(), converted.value?))),
            comparing: if source.readable { source.comparing } else { Comparing::Unknown },
            nullable: column.nullable,
            width: column.width,
            impure,
            read_as: source.read_as,
            ..Operand::computed(text!(before, stored.clone(), after), column.ty)
        }
    }

    /// A bound value, cast so that the database does not take it for the type of what it meets.
    pub fn slot(dialect: Dialect, slot: usize, ty: Type) -> Option<Operand> {
        let place = Text::slot(slot);
        let cast = |to: &str| text!("CAST(", &place, " AS ", to, ")");
        let sql = match (dialect, ty) {
            (_, Type::Json | Type::Interval) => return None,
            (Postgres, Type::Decimal { .. }) => text!(place, "::numeric"),
            (Postgres, Type::Text) => text!(place, "::text"),
            (Postgres, _) if ty.is_integer() => text!(place, "::bigint"),
            (Postgres, _) => text!(place, "::", ty.name()),
            (MySql, Type::Decimal { precision, scale }) if scale <= MYSQL_MAX_SCALE => {
                cast(&format!("DECIMAL({precision},{scale})"))
            }
            (MySql, Type::Date) => cast("DATE"),
            (MySql, Type::Timestamp | Type::TimestampTz) => cast("DATETIME(6)"),
            (MySql | Sqlite, Type::Binary | Type::Double) | (_, Type::Text) => place,
            _ if ty.is_integer() => place,
            // Only the columns that Keyway has made are compared with these.
            (Sqlite, _) => {
                let comparing = crate::database::sqlite::exact::comparing(ty);
                return Some(Operand { is_slot: true, comparing, ..Operand::computed(place, ty) });
            }
            _ => return None,
        };
        Some(Operand { is_slot: true, ..Operand::computed(sql, ty) })
    }

    /// The value in a form that is equal just where Keyway's is.
    pub fn identity(&self, dialect: Dialect) -> Option<Text> {
        match self.comparing {
            Comparing::Alike | Comparing::EqualAlike => Some(self.sql.clone()),
            Comparing::Loosely | Comparing::Unknown => self.by_code_point(dialect),
        }
    }

    /// The value in a form that is ordered as Keyway's is.
    pub fn rank(&self, dialect: Dialect) -> Option<Text> {
        if self.comparing == Comparing::Alike { Some(self.sql.clone()) } else { self.by_code_point(dialect) }
    }

    /// Text, out of its collation's reach.
    pub fn by_code_point(&self, dialect: Dialect) -> Option<Text> {
        match (dialect, self.comparing) {
            (_, Comparing::Unknown) | (Postgres, Comparing::Loosely) => None,
            _ if self.ty != Type::Text => None,
            (Postgres, _) => Some(text!(&self.sql, " COLLATE \"C\"")),
            (MySql, _) => Some(text!("CAST(CONVERT(", &self.sql, " USING utf8mb4) AS BINARY)")),
            (Sqlite | Odbc { .. }, _) => None,
        }
    }

    /// Whether the database sorts and groups by all of the value.
    pub fn is_sortable(&self, dialect: Dialect) -> bool {
        let is_long = self.ty.size().is_none() && self.width.is_none_or(|width| width > MYSQL_SORTED_CHARACTERS);
        self.sql.slots() == 0 && !(dialect == MySql && is_long)
    }

    /// As an operand of arithmetic whose result has the type `ty`.
    pub fn for_arithmetic(&self, dialect: Dialect, ty: Type) -> Option<Text> {
        let cast = |to: &str| Some(text!("CAST(", &self.sql, " AS ", to, ")"));
        match (dialect, ty, self.ty) {
            _ if self.comparing != Comparing::Alike || !is_exact_number(self.ty) => None,
            (Postgres, Type::Decimal { .. }, Type::Decimal { .. }) => Some(self.sql.clone()),
            (Postgres, Type::Decimal { .. } | Type::SmallInt | Type::Int | Type::BigInt, _) => {
                cast(ty.name()).filter(|_| self.ty.is_integer() || !ty.is_integer())
            }
            // Its integers overflow elsewhere than Keyway's do, and unsigned ones at zero.
            (MySql, Type::Decimal { scale, .. }, own) if scale <= MYSQL_MAX_SCALE => match own {
                Type::Decimal { scale: 1.., .. } => Some(self.sql.clone()),
                _ => cast("DECIMAL(38,0)"),
            },
            _ => None,
        }
    }
}
