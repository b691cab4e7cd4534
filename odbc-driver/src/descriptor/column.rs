//! How a result's columns are described.

use keyway::catalog::{Api, Measures, TypeInfo};
use keyway::{Column, Result, Type};

use super::{Record, field};
use crate::convert::{CType, SqlType};
use crate::memory::Answer;

/// What a description depends on, besides the column.
#[derive(Clone, Copy)]
pub struct Describer {
    pub api: Api,
    /// The size of text and binary whose width is not known.
    pub text_width: u32,
}

impl Describer {
    pub fn code(self, ty: Type) -> i16 {
        TypeInfo::of(ty).code(self.api)
    }

    pub fn default_c_type(self, ty: Type) -> Result<CType> {
        Ok(SqlType::from_code(self.code(ty))?.default_c_type(self.api))
    }

    /// The column size, display size and decimal digits.
    pub fn measures(self, column: &Column) -> (usize, usize, i16) {
        let width = column.width.or(Some(self.text_width));
        let Measures { size, display_size, scale } = Measures::of(&Column { width, ..Column::new("", column.ty) });
        (size.unwrap_or(0) as usize, display_size.unwrap_or(0) as usize, scale.unwrap_or(0).into())
    }

    pub fn record(self, column: &Column) -> Record {
        let ((size, display_size, digits), ty) = (self.measures(column), column.ty);
        let octet_length = match CType::holding(ty) {
            // A character takes up to four bytes, in UTF-8 and UTF-16 alike.
            CType::Text(_) => 4 * size,
            CType::Numeric => display_size,
            other => other.size().unwrap_or(size),
        };
        let precision = match ty {
            Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz => digits,
            _ => size.min(i16::MAX as usize) as i16,
        };
        Record {
            length: size,
            octet_length: octet_length as isize,
            precision: Some(precision),
            scale: Some(digits),
            radix: if ty.is_number() { 10 } else { 0 },
            name: column.name.clone(),
            ..Record::of_type(self.code(ty))
        }
    }
}

/// A field of the implementation row descriptor, by its ODBC 3 or ODBC 2 identifier.
pub fn column_field(column: &Column, field: i16, describer: Describer) -> Result<Answer> {
    let (info, (size, display_size, _)) = (TypeInfo::of(column.ty), describer.measures(column));
    let is_text = matches!(column.ty, Type::Text | Type::Json);
    Ok(match field {
        field::NAME | field::COLUMN_NAME | field::LABEL | field::BASE_COLUMN_NAME => Answer::text(column.name.clone()),
        field::TABLE_NAME | field::BASE_TABLE_NAME | field::SCHEMA_NAME | field::CATALOG_NAME => Answer::text(""),
        field::TYPE_NAME | field::LOCAL_TYPE_NAME => Answer::text(info.name),
        field::LITERAL_PREFIX => Answer::text(info.literal_prefix.unwrap_or("")),
        field::LITERAL_SUFFIX => Answer::text(info.literal_prefix.map_or("", |_| "'")),
        field::NULLABLE | field::COLUMN_NULLABLE => Answer::Small(column.nullable.into()),
        // PHP and others allocate this many bytes for narrow text, and would cut anything but ASCII.
        field::DISPLAY_SIZE if is_text => return column_field(column, field::OCTET_LENGTH, describer),
        field::DISPLAY_SIZE => Answer::Size(display_size as isize),
        field::UNSIGNED => Answer::Small((!column.ty.is_number()).into()),
        field::CASE_SENSITIVE => Answer::Int(is_text.into()),
        field::SEARCHABLE => Answer::Small(if is_text { 3 } else { 2 }),
        field::AUTO_UNIQUE_VALUE => Answer::Int(0),
        field::UPDATABLE => Answer::Small(0),
        field::COLUMN_PRECISION => Answer::Size(size as isize),
        field::COLUMN_LENGTH => return column_field(column, field::OCTET_LENGTH, describer),
        field::COLUMN_SCALE => return column_field(column, field::SCALE, describer),
        _ => describer.record(column).field(field, false)?,
    })
}
