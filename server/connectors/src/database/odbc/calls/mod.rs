//! Safe handles over unixODBC, which is loaded at its first use so that the program starts without it.
//!
//! # Safety
//! Each call gets a live handle of the kind that it takes, and pointers with their true lengths. Memory whose address
//! a driver keeps belongs to the [`Statement`], which lends it out only between calls.

#![allow(unsafe_code)]

mod library;
mod statement;

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use keyway_protocol::{Error, Result, SqlState};

use super::codes::outcome::{NO_DATA, SUCCESS, SUCCESS_WITH_INFO};
use super::codes::{attribute, handle};
use crate::database::constraint::broken_constraint;
use crate::database::network::refusal;
use library::Library;
pub use statement::{Canceller, Parameter, ResultColumn, Statement};

/// More than any name, and than most messages.
const TEXT_UNITS: usize = 2048;
/// The pool gives up sooner. This ends the thread that it leaves behind.
const LOGIN_SECONDS: usize = 60;

struct Handle {
    library: &'static Library,
    kind: i16,
    raw: *mut c_void,
    /// It must outlive this one.
    parent: Option<Arc<Handle>>,
    secrets: Arc<[String]>,
}

// SAFETY: ODBC lets any thread use a handle. Only `SQLCancel` is ever called beside another call, as is its purpose.
unsafe impl Send for Handle {}
unsafe impl Sync for Handle {}

pub struct Connection(Arc<Handle>);

impl Handle {
    fn child(self: &Arc<Self>, kind: i16) -> Result<Arc<Handle>> {
        let mut raw = null_mut();
        self.check(unsafe { (self.library.SQLAllocHandle)(kind, self.raw, &mut raw) })?;
        Ok(Arc::new(Handle {
            library: self.library,
            kind,
            raw,
            parent: Some(self.clone()),
            secrets: self.secrets.clone(),
        }))
    }

    /// Whether there was data.
    #[inline]
    fn check(&self, outcome: i16) -> Result<bool> {
        match outcome {
            SUCCESS | SUCCESS_WITH_INFO => Ok(true),
            NO_DATA => Ok(false),
            _ => Err(self.failure()),
        }
    }

    #[cold]
    fn failure(&self) -> Error {
        let records = Vec::from_iter((1..=4).map_while(|number| self.diagnostic(number)));
        // 57P is PostgreSQL's shutdown.
        let is_loss = |state: &str| ["08", "HYT01", "57P"].iter().any(|start| state.starts_with(start));
        let is_lost =
            records.iter().any(|(state, _)| is_loss(state)) || self.parent.as_ref().is_some_and(|it| it.is_dead());
        let texts = Vec::from_iter(records.iter().map(|(state, text)| format!("{} (ODBC state {state})", text.trim())));
        let message =
            if texts.is_empty() { "the ODBC driver failed and gave no reason".into() } else { texts.join("; ") };
        let message = self.secrets.iter().fold(message, |message, secret| message.replace(secret, "***"));
        match records.first().map_or("", |(state, _)| state) {
            _ if is_lost => SqlState::SOURCE_UNAVAILABLE.error(message),
            "23000" | "HY000" if let Some(state) = broken_constraint(&message) => state.error(message),
            state => refusal(state, message),
        }
    }

    fn diagnostic(&self, number: i16) -> Option<(String, String)> {
        let (mut state, mut text, mut code, mut length) = ([0; 6], [0; TEXT_UNITS], 0, 0);
        let (get, state_at, text_at) = (self.library.SQLGetDiagRecW, state.as_mut_ptr(), text.as_mut_ptr());
        let outcome =
            unsafe { get(self.kind, self.raw, number, state_at, &mut code, text_at, TEXT_UNITS as i16, &mut length) };
        matches!(outcome, SUCCESS | SUCCESS_WITH_INFO)
            .then(|| (self.library.decode(&state), self.library.decode(&text)))
    }

    fn is_dead(&self) -> bool {
        let (get, mut dead) = (self.library.SQLGetConnectAttrW, 0usize);
        self.kind == handle::CONNECTION
            && unsafe { get(self.raw, attribute::CONNECTION_DEAD, (&raw mut dead).cast(), 0, null_mut()) } == SUCCESS
            && dead == 1
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        unsafe {
            if self.kind == handle::CONNECTION {
                // A connection with an open transaction refuses to close.
                (self.library.SQLEndTran)(self.kind, self.raw, ROLLBACK);
                (self.library.SQLDisconnect)(self.raw);
            }
            (self.library.SQLFreeHandle)(self.kind, self.raw);
        }
    }
}

const COMMIT: i16 = 0;
const ROLLBACK: i16 = 1;

impl Connection {
    /// No error of the connection or of its statements shows any of `secrets`. A `narrow` driver takes UTF-8.
    pub fn open(string: &str, secrets: Arc<[String]>, narrow: bool) -> Result<Connection> {
        let (library, mut raw) = (Library::get(narrow)?, null_mut());
        if unsafe { (library.SQLAllocHandle)(handle::ENVIRONMENT, null_mut(), &mut raw) } != SUCCESS {
            return Err(SqlState::SOURCE_UNAVAILABLE.error("unixODBC cannot start"));
        }
        let environment = Arc::new(Handle { library, kind: handle::ENVIRONMENT, raw, parent: None, secrets });
        environment
            .check(unsafe { (library.SQLSetEnvAttr)(raw, attribute::ODBC_VERSION, without_provenance_mut(3), 0) })?;
        let connection = Connection(environment.child(handle::CONNECTION)?);
        connection.set(attribute::LOGIN_TIMEOUT, LOGIN_SECONDS)?;
        let (string, length) = library.encode(string)?;
        let (connect, mut completed, mut written) = (library.SQLDriverConnectW, [0; TEXT_UNITS], 0);
        let (raw, out) = (connection.0.raw, completed.as_mut_ptr());
        match unsafe { connect(raw, null_mut(), string.as_ptr(), length, out, TEXT_UNITS as i16, &mut written, 0) } {
            SUCCESS | SUCCESS_WITH_INFO => Ok(connection),
            _ => Err(SqlState::SOURCE_UNAVAILABLE.error(format!("cannot connect: {}", connection.0.failure()))),
        }
    }

    /// For attributes that are numbers.
    fn set(&self, attribute: i32, value: usize) -> Result<()> {
        let set = self.0.library.SQLSetConnectAttrW;
        self.0.check(unsafe { set(self.0.raw, attribute, without_provenance_mut(value), 0) }).map(drop)
    }

    pub fn info(&self, what: u16) -> Result<String> {
        let (get, mut text) = (self.0.library.SQLGetInfoW, [0u16; TEXT_UNITS]);
        self.0.check(unsafe { get(self.0.raw, what, text.as_mut_ptr().cast(), TEXT_UNITS as i16, &mut 0) })?;
        Ok(self.0.library.decode(&text))
    }

    pub fn begin(&self) -> Result<()> {
        self.set(attribute::AUTOCOMMIT, 0)
    }

    pub fn end(&self, commit: bool) -> Result<()> {
        let how = if commit { COMMIT } else { ROLLBACK };
        self.0.check(unsafe { (self.0.library.SQLEndTran)(self.0.kind, self.0.raw, how) })?;
        self.set(attribute::AUTOCOMMIT, 1)
    }
}
