//! Turns DataFusion's and Arrow's errors into Keyway's, and carries Keyway's through DataFusion.

use datafusion::arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use keyway_protocol::{Error, SqlState};
use sqlparser::tokenizer::Span;

/// An error that `?` makes of either library's.
#[derive(Debug)]
pub(crate) struct Failure(pub Error);

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// A [`Failure`] with a state and a formatted message.
macro_rules! failure {
    ($state:ident, $($message:tt)+) => {
        $crate::error::Failure(keyway_protocol::SqlState::$state.error(format!($($message)+)))
    };
}

/// Returns a [`Failure`].
macro_rules! fail {
    ($($failure:tt)+) => {
        return Err($crate::error::failure!($($failure)+).into())
    };
}

pub(crate) use {fail, failure};

impl Failure {
    /// Points at the start of `span`, unless something inside it has been blamed already.
    pub fn at(self, span: Span) -> Self {
        match self.0.position() {
            Some(_) => self,
            None => Failure(self.0.at(span.start.line, span.start.column)),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure(error)
    }
}

impl From<DataFusionError> for Failure {
    fn from(cause: DataFusionError) -> Self {
        Failure(error(cause))
    }
}

impl From<ArrowError> for Failure {
    fn from(cause: ArrowError) -> Self {
        Failure(from_arrow(&cause))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<Failure> for DataFusionError {
    fn from(failure: Failure) -> Self {
        external(failure.0)
    }
}

/// Wraps an error so that [`error`] finds it again.
pub fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// The error that a user should see.
pub fn error(error: DataFusionError) -> Error {
    from_datafusion(&error)
}

fn from_datafusion(error: &DataFusionError) -> Error {
    use DataFusionError::*;
    match error {
        Context(_, cause) | Diagnostic(_, cause) => from_datafusion(cause),
        Shared(cause) => from_datafusion(cause),
        Collection(causes) if !causes.is_empty() => from_datafusion(&causes[0]),
        External(cause) => from_any(cause.as_ref()),
        ArrowError(cause, _) => from_arrow(cause),
        IoError(cause) => from_io(cause),
        ResourcesExhausted(message) => SqlState::OUT_OF_MEMORY.error(message),
        NotImplemented(message) | Plan(message) => SqlState::NOT_SUPPORTED.error(message),
        Execution(message) => SqlState::DATA_EXCEPTION.error(message),
        Configuration(message) => SqlState::BAD_CONFIGURATION.error(message),
        Internal(message) => SqlState::INTERNAL.error(message),
        other => SqlState::INTERNAL.error(other.message()),
    }
}

fn from_arrow(error: &ArrowError) -> Error {
    match error {
        ArrowError::ExternalError(cause) => from_any(cause.as_ref()),
        ArrowError::IoError(_, cause) => from_io(cause),
        ArrowError::DivideByZero => SqlState::DIVISION_BY_ZERO.error("division by zero"),
        ArrowError::ArithmeticOverflow(message) => SqlState::OUT_OF_RANGE.error(message),
        ArrowError::MemoryError(message) => SqlState::OUT_OF_MEMORY.error(message),
        ArrowError::NotYetImplemented(message) => SqlState::NOT_SUPPORTED.error(message),
        ArrowError::OffsetOverflowError(_) => SqlState::LIMIT_EXCEEDED.error("a batch holds more than 2 GB of text"),
        ArrowError::CastError(message) | ArrowError::ComputeError(message) => SqlState::DATA_EXCEPTION.error(message),
        other => SqlState::INTERNAL.error(other.to_string()),
    }
}

fn from_io(error: &std::io::Error) -> Error {
    match error.get_ref() {
        Some(cause) if let Some(carried) = cause.downcast_ref::<Error>() => carried.clone(),
        Some(cause) if let Some(carried) = cause.downcast_ref() => from_datafusion(carried),
        // DataFusion gives this refusal no type of its own.
        Some(cause) if cause.to_string().contains("max_temp_directory_size") => {
            SqlState::DISK_FULL.error("the node has no room left for spilled rows (`keyway serve --max-spill`)")
        }
        _ => Error::io("a query's file", std::io::Error::new(error.kind(), error.to_string())),
    }
}

fn from_any(error: &(dyn std::error::Error + 'static)) -> Error {
    std::iter::successors(Some(error), |error| error.source())
        .find_map(|cause| {
            (cause.downcast_ref::<Error>().cloned())
                .or_else(|| cause.downcast_ref().map(from_datafusion))
                .or_else(|| cause.downcast_ref().map(from_arrow))
                .or_else(|| cause.downcast_ref().map(from_io))
        })
        .unwrap_or_else(|| SqlState::INTERNAL.error(error.to_string()))
}

/// The end of a message that offers the candidate nearest to a mistaken name, if one is near.
pub(crate) fn nearest<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> String {
    // Longer than any name that is typed, and the comparison is quadratic.
    let name: String = keyway_protocol::fold(name).chars().take(128).collect();
    let likeness = |other: &T| strsim::normalized_damerau_levenshtein(&name, &keyway_protocol::fold(other.as_ref()));
    let best = candidates.into_iter().map(|other| (likeness(&other), other)).max_by(|a, b| a.0.total_cmp(&b.0));
    match best {
        Some((likeness, other)) if likeness >= 0.5 => format!("; did you mean \"{}\"?", other.as_ref()),
        _ => String::new(),
    }
}
