//! The numbers of the ODBC standard that are used here.

pub mod handle {
    pub const ENVIRONMENT: i16 = 1;
    pub const CONNECTION: i16 = 2;
    pub const STATEMENT: i16 = 3;
}

pub mod outcome {
    pub const SUCCESS: i16 = 0;
    pub const SUCCESS_WITH_INFO: i16 = 1;
    pub const NO_DATA: i16 = 100;
    pub const ROW_ERROR: u16 = 5;
}

pub mod attribute {
    pub const ROW_STATUS: i32 = 25;
    pub const ROWS_FETCHED: i32 = 26;
    pub const ROW_ARRAY_SIZE: i32 = 27;
    pub const AUTOCOMMIT: i32 = 102;
    pub const LOGIN_TIMEOUT: i32 = 103;
    pub const ODBC_VERSION: i32 = 200;
    pub const CONNECTION_DEAD: i32 = 1209;
}

pub mod info {
    pub const DRIVER_NAME: u16 = 6;
    pub const DBMS_NAME: u16 = 17;
    pub const IDENTIFIER_QUOTE: u16 = 29;
}

/// Of a column's description.
pub mod field {
    pub const UNSIGNED: u16 = 8;
    pub const TYPE_NAME: u16 = 14;
}

/// In place of a value's length.
pub mod length {
    pub const NULL: isize = -1;
    pub const UNKNOWN: isize = -4;
}

/// The types of the database.
pub mod sql {
    pub const CHAR: i16 = 1;
    pub const NUMERIC: i16 = 2;
    pub const DECIMAL: i16 = 3;
    pub const INTEGER: i16 = 4;
    pub const SMALLINT: i16 = 5;
    pub const FLOAT: i16 = 6;
    pub const REAL: i16 = 7;
    pub const DOUBLE: i16 = 8;
    pub const VARCHAR: i16 = 12;
    pub const DATE: i16 = 91;
    pub const TIME: i16 = 92;
    pub const TIMESTAMP: i16 = 93;
    pub const LONGVARCHAR: i16 = -1;
    pub const BINARY: i16 = -2;
    pub const VARBINARY: i16 = -3;
    pub const LONGVARBINARY: i16 = -4;
    pub const BIGINT: i16 = -5;
    pub const TINYINT: i16 = -6;
    pub const BIT: i16 = -7;
    pub const WCHAR: i16 = -8;
    pub const WVARCHAR: i16 = -9;
    pub const WLONGVARCHAR: i16 = -10;
    pub const GUID: i16 = -11;
}

/// The C types in which values cross.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i16)]
pub enum Form {
    Integer = -25,
    Real = 7,
    Double = 8,
    /// Decimals, dates and times: their structs would lose digits.
    Ascii = 1,
    Utf16 = -8,
    Bytes = -2,
}

impl Form {
    /// The bytes of the zero that ends a value.
    pub fn terminator(self) -> usize {
        match self {
            Form::Ascii => 1,
            Form::Utf16 => 2,
            _ => 0,
        }
    }

    pub fn size(self) -> Option<usize> {
        match self {
            Form::Integer | Form::Double => Some(8),
            Form::Real => Some(4),
            _ => None,
        }
    }
}
