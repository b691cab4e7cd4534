//! Reads a table's declared columns, which are written as in `CREATE TABLE`.

use std::collections::HashSet;

use keyway_protocol::{Column, MAX_PRECISION, Type, fold};
use sqlparser::ast::{BinaryLength, CharacterLength, ColumnDef, ColumnOption, DataType, ExactNumberInfo, TimezoneInfo};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{MAX_COLUMNS, nearest};

const MAX_TOKENS_PER_COLUMN: usize = 64;
const TYPES: &str = "BOOLEAN, TINYINT, SMALLINT, INT, INTEGER, BIGINT, REAL, DOUBLE, DECIMAL, VARCHAR, TEXT, BYTEA, \
                     DATE, TIME, TIMESTAMP, TIMESTAMPTZ, INTERVAL, UUID, JSON";

pub(super) fn parse(text: &str) -> Result<Vec<Column>, String> {
    let definitions = definitions(text.trim_end().trim_end_matches(',')).map_err(|error| match error {
        ParserError::TokenizerError(message) | ParserError::ParserError(message) => {
            format!("{message}; write columns as in \"id INT NOT NULL, label VARCHAR(20)\"")
        }
        ParserError::RecursionLimitExceeded => {
            "a column is nested or too long; declare a list or a struct as JSON".into()
        }
    })?;
    if definitions.len() > MAX_COLUMNS {
        return Err(format!("a table has at most {MAX_COLUMNS} columns"));
    }
    let mut names = HashSet::new();
    (definitions.iter())
        .map(|definition| {
            let name = &definition.name.value;
            match !name.is_empty() && names.insert(fold(name)) {
                true => column(definition).map_err(|why| format!("column {name:?}: {why}")),
                false => Err(format!("column {name:?} needs a name of its own")),
            }
        })
        .collect()
}

fn definitions(text: &str) -> Result<Vec<ColumnDef>, ParserError> {
    let dialect = PostgreSqlDialect {};
    let tokens = Tokenizer::new(&dialect, text).tokenize_with_location()?;
    // The parser's trees are dropped by recursion, so what could make a deep one is refused first.
    let (mut depth, mut length) = (0, 0);
    for token in tokens.iter().map(|token| &token.token).filter(|token| !matches!(token, Token::Whitespace(_))) {
        depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
        length = if *token == Token::Comma && depth == 0 { 0 } else { length + 1 };
        if length > MAX_TOKENS_PER_COLUMN || matches!(token, Token::Lt) {
            return Err(ParserError::RecursionLimitExceeded);
        }
    }
    let mut parser = Parser::new(&dialect).with_tokens_with_locations(tokens);
    let mut definitions = vec![parser.parse_column_def()?];
    while parser.peek_token().token != Token::EOF {
        parser.expect_token(&Token::Comma)?;
        definitions.push(parser.parse_column_def()?);
    }
    Ok(definitions)
}

/// A nullable column of a type as SQL writes it.
pub fn declared_column(name: &str, declared: &DataType) -> Result<Column, String> {
    let ty = ty(declared)?;
    let width = (width(declared))
        .map(|width| u32::try_from(width).ok().filter(|width| *width > 0).ok_or(format!("{width} is not a width")))
        .transpose()?;
    Ok(Column { width, ..Column::new(name, ty) })
}

/// A column's type, as [`declared_column`] reads it.
pub fn declared_type(column: &Column) -> String {
    match (column.ty, column.width) {
        (Type::Text, Some(width)) => format!("VARCHAR({width})"),
        (Type::Binary, Some(width)) => format!("VARBINARY({width})"),
        (Type::Text, None) => "VARCHAR".into(),
        (ty, _) => ty.to_string().replace(" without time zone", "").to_uppercase(),
    }
}

fn column(definition: &ColumnDef) -> Result<Column, String> {
    let mut column = declared_column(&definition.name.value, &definition.data_type)?;
    for option in &definition.options {
        column.nullable = match option.option {
            ColumnOption::Null => true,
            ColumnOption::NotNull => false,
            _ => return Err("only NULL or NOT NULL may follow the type".into()),
        };
    }
    Ok(column)
}

fn ty(declared: &DataType) -> Result<Type, String> {
    use DataType::*;
    Ok(match declared {
        Bool | Boolean => Type::Boolean,
        TinyInt(_) => Type::TinyInt,
        SmallInt(_) | Int2(_) | TinyIntUnsigned(_) => Type::SmallInt,
        Int(_) | Integer(_) | Int4(_) | MediumInt(_) | SmallIntUnsigned(_) => Type::Int,
        BigInt(_) | Int8(_) | IntUnsigned(_) | IntegerUnsigned(_) => Type::BigInt,
        BigIntUnsigned(_) => Type::Decimal { precision: 20, scale: 0 },
        Real | Float4 | Float(ExactNumberInfo::Precision(1..=24)) => Type::Real,
        Double(_) | DoublePrecision | Float8 | Float(_) => Type::Double,
        Decimal(size) | Numeric(size) | Dec(size) => decimal(size)?,
        Text | String(_) | Varchar(_) | Nvarchar(_) | CharacterVarying(_) | CharVarying(_) | Char(_) | Character(_) => {
            Type::Text
        }
        Bytea | Binary(_) | Varbinary(_) | Blob(_) => Type::Binary,
        Date => Type::Date,
        Time(_, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => Type::Time,
        Timestamp(_, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) | Datetime(_) => Type::Timestamp,
        Timestamp(..) => Type::TimestampTz,
        Interval { .. } => Type::Interval,
        Uuid => Type::Uuid,
        JSON | JSONB => Type::Json,
        other => {
            return Err(match nearest(&other.to_string(), TYPES.split(", ")) {
                Some(near) => format!("{other} is not a type; did you mean {near}?"),
                None => format!("{other} is not one of the types {TYPES}"),
            });
        }
    })
}

fn decimal(size: &ExactNumberInfo) -> Result<Type, String> {
    let (precision, scale) = match *size {
        ExactNumberInfo::None => return Err("a decimal needs its precision and scale, as in DECIMAL(10,2)".into()),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    match (1..=u64::from(MAX_PRECISION)).contains(&precision) && (0..=precision as i64).contains(&scale) {
        true => Ok(Type::Decimal { precision: precision as u8, scale: scale as u8 }),
        false => Err(format!("a decimal's precision is 1 to {MAX_PRECISION}, and its scale is 0 to the precision")),
    }
}

fn width(declared: &DataType) -> Option<u64> {
    use DataType::*;
    match declared {
        Varchar(size) | Nvarchar(size) | CharacterVarying(size) | CharVarying(size) | Char(size) | Character(size) => {
            match size {
                Some(CharacterLength::IntegerLength { length, .. }) => Some(*length),
                _ => None,
            }
        }
        Varbinary(Some(BinaryLength::IntegerLength { length })) => Some(*length),
        String(length) | Binary(length) | Blob(length) => *length,
        _ => None,
    }
}

/// The columns that a table declares.
pub(super) fn read(table: &super::Item) -> keyway_protocol::Result<Option<Vec<Column>>> {
    table.optional("columns", |item| parse(&item.text()?).map_err(|why| item.error(why)))
}
