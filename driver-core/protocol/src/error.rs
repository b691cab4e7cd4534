//! The one error type, and the table of its SQLSTATEs.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A five-character SQLSTATE: PostgreSQL's code wherever it has one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SqlState([u8; 5]);

macro_rules! states {
    ($($(#[$doc:meta])* $name:ident = $code:literal,)*) => {
        impl SqlState {
            $($(#[$doc])* pub const $name: Self = Self(*$code);)*
        }
    };
}

states! {
    WARNING = b"01000",
    /// With `partial=true`: some rows are missing.
    PARTIAL_RESULT = b"01K01",
    WRONG_PARAMETER_COUNT = b"07001",
    RESTRICTED_CONVERSION = b"07006",
    INVALID_INDEX = b"07009",
    CANNOT_CONNECT = b"08001",
    CONNECTION_CLOSED = b"08003",
    CONNECTION_LOST = b"08006",
    PROTOCOL_VIOLATION = b"08P01",
    /// Not `0A000`, on which connection pools discard a healthy connection.
    NOT_SUPPORTED = b"0AK00",
    TOO_MANY_ROWS = b"21000",
    DATA_EXCEPTION = b"22000",
    TEXT_TOO_LONG = b"22001",
    NULL_NOT_ALLOWED = b"22004",
    OUT_OF_RANGE = b"22003",
    INVALID_DATETIME = b"22007",
    DATETIME_OVERFLOW = b"22008",
    SUBSTRING = b"22011",
    DIVISION_BY_ZERO = b"22012",
    INVALID_FRAME_OFFSET = b"22013",
    INVALID_NTILE = b"22014",
    INVALID_NTH_VALUE = b"22016",
    INVALID_REGEX = b"2201B",
    INVALID_LOGARITHM = b"2201E",
    INVALID_POWER = b"2201F",
    INVALID_BUCKET = b"2201G",
    INVALID_LIMIT = b"2201W",
    INVALID_OFFSET = b"2201X",
    INVALID_PARAMETER = b"22023",
    INVALID_ESCAPE = b"22025",
    INVALID_TEXT = b"22P02",
    BAD_FILE = b"22P04",
    INTEGRITY = b"23000",
    NOT_NULL_VIOLATION = b"23502",
    FOREIGN_KEY_VIOLATION = b"23503",
    UNIQUE_VIOLATION = b"23505",
    CHECK_VIOLATION = b"23514",
    /// A row lies outside the keys that its source declares.
    STRAY_ROW = b"23514",
    INVALID_CURSOR_STATE = b"24000",
    /// A statement cannot run in the transaction that is open.
    IN_TRANSACTION = b"25001",
    READ_ONLY = b"25006",
    /// A statement has failed after it changed something, so its transaction can only be rolled back.
    TRANSACTION_FAILED = b"25P02",
    NOT_AUTHENTICATED = b"28000",
    WRONG_PASSWORD = b"28P01",
    HAS_DEPENDENTS = b"2BP01",
    UNKNOWN_TABLESPACE = b"3F000",
    /// A transaction's node was lost. Its statements fail until it is ended.
    TRANSACTION_LOST = b"40000",
    /// A node was lost with a statement that it may have carried out.
    OUTCOME_UNKNOWN = b"40003",
    NOT_ALLOWED = b"42501",
    SYNTAX = b"42601",
    DUPLICATE_COLUMN = b"42701",
    AMBIGUOUS_COLUMN = b"42702",
    UNKNOWN_COLUMN = b"42703",
    UNKNOWN_OBJECT = b"42704",
    INVALID_NAME = b"42602",
    DUPLICATE_OBJECT = b"42710",
    DUPLICATE_FUNCTION = b"42723",
    DUPLICATE_TABLESPACE = b"42P06",
    DUPLICATE_TABLE = b"42P07",
    /// A statement gives a value to a column that is `GENERATED ALWAYS`.
    GENERATED_ALWAYS = b"428C9",
    DUPLICATE_ALIAS = b"42712",
    AMBIGUOUS_FUNCTION = b"42725",
    GROUPING = b"42803",
    TYPE_MISMATCH = b"42804",
    WRONG_OBJECT_TYPE = b"42809",
    CANNOT_CAST = b"42846",
    UNKNOWN_FUNCTION = b"42883",
    UNKNOWN_TABLE = b"42P01",
    UNKNOWN_PARAMETER = b"42P02",
    AMBIGUOUS_ALIAS = b"42P09",
    INVALID_REFERENCE = b"42P10",
    INVALID_RECURSION = b"42P19",
    WINDOWING = b"42P20",
    /// Another deploy or rollback at the same time has taken its place.
    OVERTAKEN = b"40001",
    TOO_MANY_QUERIES = b"53000",
    DISK_FULL = b"53100",
    OUT_OF_MEMORY = b"53200",
    TOO_MANY_CONNECTIONS = b"53300",
    LIMIT_EXCEEDED = b"54000",
    TOO_COMPLEX = b"54001",
    TOO_MANY_COLUMNS = b"54011",
    WRONG_STATE = b"55000",
    CANCELLED = b"57014",
    SHUTTING_DOWN = b"57P01",
    /// The node is behind its cluster, and has not begun the request.
    CATCHING_UP = b"57P03",
    IO = b"58030",
    /// A source cannot be reached, or was lost. Not of class 08, on which pools discard a healthy connection.
    SOURCE_UNAVAILABLE = b"58K01",
    /// A node that holds part of the answer cannot be reached, or was lost.
    NODE_UNAVAILABLE = b"58K02",
    /// A source refused a statement, or no longer has the columns that its table needs.
    SOURCE_FAILED = b"58K03",
    /// Some sources have committed a transaction, and others have not.
    PARTLY_COMMITTED = b"58K04",
    BAD_CONFIGURATION = b"F0000",
    /// ODBC's code, so that a timeout can be told from a cancel.
    TIMEOUT = b"HYT00",
    /// An HTTP request was not sent in time.
    REQUEST_STALLED = b"HYT01",
    INTERNAL = b"XX000",
    DAMAGED = b"XX001",
}

impl SqlState {
    /// Accepts five digits or capital letters.
    pub fn parse(code: &str) -> Option<Self> {
        let code: [u8; 5] = code.as_bytes().try_into().ok()?;
        code.iter().all(|c| c.is_ascii_digit() || c.is_ascii_uppercase()).then_some(Self(code))
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).expect("a SQLSTATE is ASCII")
    }

    /// An error with this state.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error(Box::new(Details { state: self, message: message.into(), position: None }))
    }
}

impl fmt::Display for SqlState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for SqlState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A place in a statement's text. Both count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// A failure or a warning: a SQLSTATE, a message that names the cause and, for SQL, the position.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
struct Details {
    state: SqlState,
    message: String,
    position: Option<Position>,
}

impl Error {
    pub fn state(&self) -> SqlState {
        self.0.state
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// Sets the position. Line 0, which the parser uses for "unknown", clears it.
    pub fn at(mut self, line: u64, column: u64) -> Self {
        self.0.position = (line > 0).then_some(Position { line: line as u32, column: column as u32 });
        self
    }

    /// Puts `what` in front of the message.
    pub fn context(mut self, what: impl fmt::Display) -> Self {
        self.0.message = format!("{what}: {}", self.0.message);
        self
    }

    /// A failure to read or write `what`, such as a file's path.
    pub fn io(what: impl fmt::Display, cause: std::io::Error) -> Self {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        let full = matches!(cause.kind(), StorageFull | QuotaExceeded);
        (if full { SqlState::DISK_FULL } else { SqlState::IO }).error(format!("{what}: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        match self.0.position {
            Some(Position { line, column }) => write!(f, " (line {line}, column {column})"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
