//! What can go wrong with a node, rather than with a statement.

use keyway_protocol::{Error, SqlState};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    Lost,
    ShuttingDown,
    CatchingUp,
    Silent,
}

impl Fault {
    pub fn of(error: &Error) -> Option<Fault> {
        match error.state() {
            SqlState::CONNECTION_LOST => Some(Fault::Lost),
            SqlState::SHUTTING_DOWN => Some(Fault::ShuttingDown),
            SqlState::CATCHING_UP => Some(Fault::CatchingUp),
            _ => None,
        }
    }
}

pub(crate) fn is_fault(error: &Error) -> bool {
    Fault::of(error).is_some()
}
