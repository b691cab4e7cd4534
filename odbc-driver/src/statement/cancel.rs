//! How one thread reaches a statement that another is using.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use keyway::blocking::Canceller;
use keyway::{Error, Result, SqlState};

use crate::handles::{CAPACITY, Handle, lock};

/// The part of a statement that is outside its lock.
#[repr(align(64))]
pub struct Interrupt {
    requested: AtomicBool,
    query: Mutex<Option<Canceller>>,
}

static INTERRUPTS: [Interrupt; CAPACITY] =
    [const { Interrupt { requested: AtomicBool::new(false), query: Mutex::new(None) } }; _];

pub fn cancelled() -> Error {
    SqlState::CANCELLED.error("the statement was cancelled")
}

impl Interrupt {
    pub fn of(statement: Handle) -> &'static Interrupt {
        &INTERRUPTS[statement.index()]
    }

    /// Forgets the last query and any request to cancel it.
    pub fn reset(&self) {
        self.requested.store(false, SeqCst);
        *lock(&self.query) = None;
    }

    /// Names the query that is about to be sent, unless a cancel came first.
    pub fn watch(&self, query: Canceller) -> Result<()> {
        *lock(&self.query) = Some(query);
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        if self.requested.load(SeqCst) { Err(cancelled()) } else { Ok(()) }
    }

    pub fn request(&self) -> Result<()> {
        self.requested.store(true, SeqCst);
        let query = lock(&self.query).take();
        query.map_or(Ok(()), |query| query.cancel())
    }
}
