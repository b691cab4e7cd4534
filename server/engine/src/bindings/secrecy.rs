//! What a plan that reads under a policy keeps from its user.

use keyway_protocol::{Error, Result, SqlState};

use super::restriction::Restriction;

/// What a plan must not give away, for the guards that it has.
#[derive(Clone, Copy, Default)]
pub(crate) struct Secrecy {
    /// Its text, which has the policies'.
    pub plan: bool,
    /// Which fragments it reads, where that follows from the rows.
    pub route: bool,
    /// Which rows have a key, so it takes no prefix.
    pub key: bool,
    /// The text of an error about data, as a policy's own expression may fail on a true value.
    pub errors: bool,
    pub is_passing: bool,
}

impl Secrecy {
    /// For an error of the plan while it runs.
    pub fn discreet(self, failure: Error) -> Error {
        match self.errors && is_of_data(&failure) {
            true => withhold(failure, "a table's policy"),
            false => failure,
        }
    }

    pub fn check_prefix(self, restriction: &Restriction) -> Result<()> {
        let refusal = || SqlState::NOT_ALLOWED.error("a policy masks a table's key, so the statement takes no prefix");
        (!self.key || *restriction == Restriction::None).then_some(()).ok_or_else(refusal)
    }

    pub fn with(self, other: Secrecy) -> Secrecy {
        Secrecy {
            plan: self.plan || other.plan,
            route: self.route || other.route,
            key: self.key || other.key,
            errors: self.errors || other.errors,
            is_passing: self.is_passing || other.is_passing,
        }
    }
}

fn is_of_data(failure: &Error) -> bool {
    ["22", "23"].contains(&&failure.state().as_str()[..2]) && failure.state() != SqlState::DIVISION_BY_ZERO
}

pub(crate) fn withhold(failure: Error, policy: &str) -> Error {
    tracing::info!("{policy} withholds an error from its user: {failure}");
    let what = match failure.state() {
        SqlState::UNIQUE_VIOLATION => "a unique key is taken",
        SqlState::NOT_NULL_VIOLATION => "a column cannot be NULL",
        SqlState::INVALID_PARAMETER => "an argument is missing, or a value is not valid",
        SqlState::SOURCE_UNAVAILABLE => "a source cannot be reached",
        SqlState::TIMEOUT => "a source has taken too long",
        SqlState::LIMIT_EXCEEDED => "a limit is exceeded",
        _ if is_of_data(&failure) => "a value does not fit",
        _ => "a source has failed",
    };
    failure.state().error(format!("{what}; {policy} keeps the details to the node's log"))
}
