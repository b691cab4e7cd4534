//! MySQL's types, as the fields of a result state them.

use keyway_protocol::{Column, Type};
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::ParseBuf;

use crate::database::network::decimal;
use crate::{Comparing, Converted, SourceColumn};

const BINARY: u16 = 63;
/// The places of a float that is not rounded.
const ANY_PLACES: u8 = 31;
const UTF8MB4_BIN: u16 = 46;
const BYTES_PER_CHARACTER: u32 = 4;
const UNSIGNED_BIGINT: Type = Type::Decimal { precision: 20, scale: 0 };

pub struct Field {
    pub name: String,
    /// MariaDB's name for a type that comes as text or bytes: `uuid`, `inet6`, `json`, `point`.
    named: Option<String>,
    /// By the query or by a view.
    is_computed: bool,
    is_mariadb: bool,
    collation: u16,
    length: u32,
    code: u8,
    flags: ColumnFlags,
    places: u8,
}

/// How a value is written in a row.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Signed(usize),
    Unsigned(usize),
    Real,
    Double,
    Decimal,
    Bytes,
    Bits,
    Uuid,
    Moment,
    /// A date that is wanted as text.
    PrintedDate,
    Duration,
}

impl Field {
    pub fn parse(packet: &[u8], names_types: bool) -> Option<Field> {
        let mut packet = ParseBuf(packet);
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let [_catalog, schema, _table_alias, _table, name, column] = [(); 6].map(|()| packet.checked_eat_lenenc_str());
        let mut names = ParseBuf(if names_types { packet.checked_eat_lenenc_str()? } else { &[] });
        let named = names.checked_eat_u8().and_then(|_kind| names.checked_eat_lenenc_str()).map(text);
        let mut rest = ParseBuf(packet.checked_eat_lenenc_str()?);
        Some(Field {
            name: text(name?),
            named,
            is_computed: schema?.is_empty() || column?.is_empty(),
            is_mariadb: names_types,
            collation: rest.checked_eat_u16_le()?,
            length: rest.checked_eat_u32_le()?,
            code: rest.checked_eat_u8()?,
            flags: ColumnFlags::from_bits_truncate(rest.checked_eat_u16_le()?),
            places: rest.checked_eat_u8()?,
        })
    }

    /// The type's name, how its values come, and the type that holds them. `None` for one that is not known.
    pub fn kind(&self) -> Option<(&str, Form, Type)> {
        use ColumnType::*;
        let is_unsigned = self.flags.contains(ColumnFlags::UNSIGNED_FLAG);
        let integer = |name, size, signed, unsigned| match is_unsigned {
            true => (name, Form::Unsigned(size), unsigned),
            false => (name, Form::Signed(size), signed),
        };
        let string = |text, bytes| match (self.named.as_deref(), self.collation) {
            (Some("uuid"), _) => ("uuid", Form::Uuid, Type::Uuid),
            (Some("json"), _) => ("json", Form::Bytes, Type::Json),
            _ if self.flags.contains(ColumnFlags::ENUM_FLAG) => ("enum", Form::Bytes, Type::Text),
            _ if self.flags.contains(ColumnFlags::SET_FLAG) => ("set", Form::Bytes, Type::Text),
            (named, BINARY) => (named.unwrap_or(bytes), Form::Bytes, Type::Binary),
            (named, _) => (named.unwrap_or(text), Form::Bytes, Type::Text),
        };
        Some(match ColumnType::try_from(self.code).ok()? {
            MYSQL_TYPE_TINY => integer("tinyint", 1, Type::TinyInt, Type::SmallInt),
            MYSQL_TYPE_SHORT => integer("smallint", 2, Type::SmallInt, Type::Int),
            MYSQL_TYPE_INT24 => integer("mediumint", 4, Type::Int, Type::Int),
            MYSQL_TYPE_LONG => integer("int", 4, Type::Int, Type::BigInt),
            MYSQL_TYPE_LONGLONG => integer("bigint", 8, Type::BigInt, UNSIGNED_BIGINT),
            MYSQL_TYPE_YEAR => ("year", Form::Unsigned(2), Type::SmallInt),
            MYSQL_TYPE_FLOAT => ("float", Form::Real, Type::Real),
            MYSQL_TYPE_DOUBLE => ("double", Form::Double, Type::Double),
            MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
                // The length counts a sign and a point.
                let digits = self.length.min(255) as i32 - i32::from(!is_unsigned) - i32::from(self.places > 0);
                ("decimal", Form::Decimal, decimal(Some((digits, self.places.into()))))
            }
            // A function's result comes as digits or as bits, and only MariaDB marks which.
            MYSQL_TYPE_BIT
                if self.is_computed && (!self.is_mariadb || self.flags.contains(ColumnFlags::BINARY_FLAG)) =>
            {
                return None;
            }
            MYSQL_TYPE_BIT if self.length == 1 => ("bit", Form::Bits, Type::Boolean),
            MYSQL_TYPE_BIT => ("bit", Form::Bits, if self.length < 64 { Type::BigInt } else { UNSIGNED_BIGINT }),
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => ("date", Form::Moment, Type::Date),
            MYSQL_TYPE_DATETIME => ("datetime", Form::Moment, Type::Timestamp),
            MYSQL_TYPE_TIMESTAMP => ("timestamp", Form::Moment, Type::TimestampTz),
            MYSQL_TYPE_TIME => ("time", Form::Duration, Type::Time),
            MYSQL_TYPE_STRING | MYSQL_TYPE_ENUM | MYSQL_TYPE_SET => string("char", "binary"),
            MYSQL_TYPE_VARCHAR | MYSQL_TYPE_VAR_STRING => string("varchar", "varbinary"),
            MYSQL_TYPE_TINY_BLOB | MYSQL_TYPE_BLOB | MYSQL_TYPE_MEDIUM_BLOB | MYSQL_TYPE_LONG_BLOB => {
                string("text", "blob")
            }
            MYSQL_TYPE_JSON => ("json", Form::Bytes, Type::Json),
            MYSQL_TYPE_GEOMETRY => (self.named.as_deref().unwrap_or("geometry"), Form::Bytes, Type::Binary),
            MYSQL_TYPE_VECTOR => ("vector", Form::Bytes, Type::Binary),
            MYSQL_TYPE_NULL => ("null", Form::Bytes, Type::Text),
            _ => return None,
        })
    }

    pub fn native(&self) -> String {
        match self.kind() {
            Some((name, Form::Unsigned(_), _)) if name != "year" => format!("{name} unsigned"),
            Some((name, ..)) => name.into(),
            None if self.code == ColumnType::MYSQL_TYPE_BIT as u8 => "computed bit".into(),
            None => format!("number {}", self.code),
        }
    }

    /// `stored` is the same field in its own character set.
    pub fn column(&self, stored: Option<&Field>, of_table: bool) -> SourceColumn {
        let Some((name, _, ty)) = self.kind() else { return SourceColumn::unreadable(&self.name, &self.native()) };
        let width = match name {
            _ if self.is_computed || self.length == 0 => None,
            "char" | "varchar" => Some(self.length / BYTES_PER_CHARACTER),
            "binary" | "varbinary" => Some(self.length),
            _ => None,
        };
        let is_text = matches!(name, "char" | "varchar" | "text");
        let converted =
            stored.filter(|stored| is_text && !self.is_computed && !stored.meets_any_text()).map(Field::converted);
        let comparing = match name {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => Comparing::Alike,
            // A quotient has more digits within the server than it shows.
            "decimal" if !self.is_computed => Comparing::Alike,
            "date" | "datetime" | "timestamp" | "binary" | "varbinary" | "blob" => Comparing::Alike,
            _ if converted.is_some() || is_text && stored.is_some_and(Field::meets_any_text) => Comparing::Loosely,
            _ => Comparing::Unknown,
        };
        let nullable = !(of_table && self.flags.contains(ColumnFlags::NOT_NULL_FLAG));
        let column = SourceColumn::new(Column { name: self.name.clone(), ty, nullable, width });
        let rounds = matches!(ty, Type::Time | Type::Timestamp | Type::TimestampTz) || ty.is_float();
        let places = (rounds && self.places < ANY_PLACES).then_some(self.places);
        SourceColumn { native: self.native(), comparing, converted, places, ..column }
    }

    /// For text in another character set. Its index serves in the usual collations.
    fn converted(&self) -> Converted {
        let own = match self.collation {
            8 => Some(" USING latin1) COLLATE latin1_swedish_ci"),
            47 => Some(" USING latin1) COLLATE latin1_bin"),
            33 => Some(" USING utf8) COLLATE utf8_general_ci"),
            83 => Some(" USING utf8) COLLATE utf8_bin"),
            192 => Some(" USING utf8) COLLATE utf8_unicode_ci"),
            _ => None,
        };
        Converted { column: ("CONVERT(", " USING utf8mb4)"), value: own.map(|own| ("CONVERT(", own)) }
    }

    /// Whether to compare it with bound text is never an error. That takes one of utf8mb4's collations, by MySQL's
    /// numbers or MariaDB's, and not the binary one that stands in where an expression has mixed two.
    fn meets_any_text(&self) -> bool {
        !(self.is_computed && self.collation == UTF8MB4_BIN)
            && (matches!(self.collation, 45 | 46 | 224..=247 | 255..=323)
                || matches!(self.collation, 608..=610 | 1069 | 1070 | 1248 | 1270 | 2304..=2559))
    }
}
