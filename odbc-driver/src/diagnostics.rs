//! Return codes, ODBC's own SQLSTATEs, and the records that a call leaves on its handle.

use keyway::{Error, SqlState};

/// What a function returns.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub struct Code(pub i16);

impl Code {
    pub const SUCCESS: Code = Code(0);
    pub const WITH_INFO: Code = Code(1);
    pub const NEED_DATA: Code = Code(99);
    pub const NO_DATA: Code = Code(100);
    pub const ERROR: Code = Code(-1);
    pub const INVALID_HANDLE: Code = Code(-2);
}

impl From<()> for Code {
    fn from((): ()) -> Code {
        Code::SUCCESS
    }
}

/// A state of ODBC's that Keyway's own table, [`SqlState`], has no use for.
#[derive(Clone, Copy)]
pub struct State(&'static str);

macro_rules! states {
    ($($name:ident = $code:literal,)*) => {
        impl State {
            $(pub const $name: State = State($code);)*
        }
    };
}

states! {
    TRUNCATED = "01004",
    UNKNOWN_KEYWORD = "01S00",
    VALUE_CHANGED = "01S02",
    BEFORE_START = "01S06",
    FRACTION_TRUNCATED = "01S07",
    UNBOUND_PARAMETER = "07002",
    NO_RESULT = "07005",
    NO_DEFAULT = "07S01",
    ALREADY_CONNECTED = "08002",
    LINK_FAILURE = "08S01",
    INDICATOR_REQUIRED = "22002",
    INTERVAL_OVERFLOW = "22015",
    INVALID_CAST = "22018",
    IN_TRANSACTION = "25000",
    INVALID_CURSOR_NAME = "34000",
    DUPLICATE_CURSOR_NAME = "3C000",
    GENERAL = "HY000",
    OUT_OF_MEMORY = "HY001",
    INVALID_C_TYPE = "HY003",
    INVALID_SQL_TYPE = "HY004",
    NOT_PREPARED = "HY007",
    NULL_POINTER = "HY009",
    SEQUENCE = "HY010",
    NOT_NOW = "HY011",
    INVALID_COMPLETION = "HY012",
    TOO_MANY_HANDLES = "HY014",
    READ_ONLY_DESCRIPTOR = "HY016",
    AUTOMATIC_DESCRIPTOR = "HY017",
    NOT_IN_PIECES = "HY019",
    NULL_IN_PIECES = "HY020",
    INCONSISTENT_DESCRIPTOR = "HY021",
    INVALID_VALUE = "HY024",
    INVALID_LENGTH = "HY090",
    INVALID_FIELD = "HY091",
    INVALID_OPTION = "HY092",
    INVALID_FUNCTION = "HY095",
    INVALID_INFO = "HY096",
    INVALID_PRECISION = "HY104",
    INVALID_DIRECTION = "HY105",
    INVALID_ORIENTATION = "HY106",
    INVALID_ROW = "HY107",
    NOT_IMPLEMENTED = "HYC00",
    NO_DATA_SOURCE = "IM002",
}

impl State {
    #[cold]
    pub fn error(self, message: impl Into<String>) -> Error {
        SqlState::parse(self.0).expect("the table holds valid states").error(message)
    }
}

/// Beyond this many warnings, or errors, of one call, only the status arrays tell of more.
const MOST_RECORDS: usize = 100;

/// A warning or an error, with its row or parameter set and its column or parameter, both from 1.
pub struct Record {
    pub error: Error,
    pub row: Option<usize>,
    pub column: Option<usize>,
}

impl Record {
    /// ODBC's state where it names one for the condition, and otherwise Keyway's.
    pub fn state(&self) -> String {
        match self.error.state() {
            SqlState::WRONG_PARAMETER_COUNT => State::UNBOUND_PARAMETER.0,
            SqlState::CONNECTION_LOST | SqlState::PROTOCOL_VIOLATION | SqlState::SHUTTING_DOWN => State::LINK_FAILURE.0,
            SqlState::NOT_SUPPORTED => State::NOT_IMPLEMENTED.0,
            SqlState::INVALID_TEXT => State::INVALID_CAST.0,
            SqlState::WRONG_PASSWORD => "28000",
            SqlState::SYNTAX | SqlState::NOT_ALLOWED => "42000",
            SqlState::UNKNOWN_TABLE => "42S02",
            SqlState::UNKNOWN_COLUMN => "42S22",
            SqlState::CANCELLED => "HY008",
            other => return other.to_string(),
        }
        .into()
    }

    pub fn message(&self) -> String {
        format!("[Keyway]{}", self.error)
    }

    fn is_warning(&self) -> bool {
        self.error.state().as_str().starts_with("01")
    }
}

/// What the last call on a handle had to say.
#[derive(Default)]
pub struct Diagnostics {
    pub code: Code,
    pub records: Vec<Record>,
    /// Of warnings, and of errors.
    counts: [usize; 2],
}

impl Diagnostics {
    #[inline]
    pub fn clear(&mut self) {
        if !self.records.is_empty() {
            *self = Diagnostics::default();
        }
    }

    pub fn add(&mut self, error: Error) {
        self.add_at(error, None, None);
    }

    #[cold]
    pub fn add_at(&mut self, error: Error, row: Option<usize>, column: Option<usize>) {
        let record = Record { error, row, column };
        let count = &mut self.counts[usize::from(!record.is_warning())];
        *count += 1;
        if *count <= MOST_RECORDS {
            self.records.push(record);
        }
    }

    /// Ends a call, and gives its return code.
    #[inline]
    pub fn finish(&mut self, outcome: keyway::Result<Code>) -> Code {
        self.code = outcome.unwrap_or_else(|error| {
            self.add(error);
            Code::ERROR
        });
        if !self.records.is_empty() {
            self.rank();
        }
        self.code
    }

    /// Records go by row. Most applications read only the first, so that of a failed call is an error.
    #[cold]
    fn rank(&mut self) {
        let failed = self.code == Code::ERROR;
        self.records.sort_by_key(|record| (failed && record.is_warning(), record.row, record.is_warning()));
        if self.code == Code::SUCCESS {
            self.code = Code::WITH_INFO;
        }
    }
}

pub fn unknown_attribute(attribute: i32) -> Error {
    State::INVALID_OPTION.error(format!("attribute {attribute} is unknown, or cannot be used so"))
}

pub fn invalid_value(attribute: i32, value: usize) -> Error {
    State::INVALID_VALUE.error(format!("{value} is not a value of attribute {attribute}"))
}
