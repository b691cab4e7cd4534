//! Connections and their attributes.

pub mod info;

use std::sync::Arc;
use std::time::Duration;

use keyway::catalog::Api;
use keyway::{Result, SqlState};

use crate::descriptor::DESCRIPTORS;
use crate::diagnostics::{Diagnostics, State, invalid_value, unknown_attribute};
use crate::handles::{Handle, Table, lock};
use crate::memory::{Answer, Encoding, Pointer};
use crate::session::{Mode, Session};
use crate::settings::Settings;
use crate::statement::STATEMENTS;

pub static CONNECTIONS: Table<Connection, 1> = Table::new();

const ASYNC_ENABLE: i32 = 4;
const ACCESS_MODE: i32 = 101;
const AUTOCOMMIT: i32 = 102;
const LOGIN_TIMEOUT: i32 = 103;
const TRANSLATE_LIB: i32 = 106;
const TRANSLATE_OPTION: i32 = 107;
const ISOLATION: i32 = 108;
const CURRENT_CATALOG: i32 = 109;
const QUIET_MODE: i32 = 111;
const PACKET_SIZE: i32 = 112;
const CONNECTION_TIMEOUT: i32 = 113;
const RESET_CONNECTION: i32 = 116;
const ASYNC_FUNCTIONS: i32 = 117;
const CONNECTION_DEAD: i32 = 1209;
const AUTO_IPD: i32 = 10001;
const METADATA_ID: i32 = 10014;

/// A transaction reads one version and changes nothing, which meets every level.
const READ_COMMITTED: i32 = 2;

#[derive(Default)]
struct Attributes {
    manual_commit: bool,
    read_only: bool,
    metadata_id: bool,
    isolation: Option<i32>,
    login_timeout: Option<u32>,
    network_timeout: Option<u32>,
    window: Pointer,
}

pub struct Connection {
    pub environment: Handle,
    api: Api,
    attributes: Attributes,
    /// What `SQLBrowseConnect` has been told so far.
    pub browsed: Settings,
    session: Option<Arc<Session>>,
    pub descriptors: Vec<Handle>,
}

fn seconds(limit: u32) -> Option<Duration> {
    (limit > 0).then(|| Duration::from_secs(limit.into()))
}

impl Connection {
    pub fn new(environment: Handle, api: Api) -> Connection {
        let (attributes, browsed, session, descriptors) = Default::default();
        Connection { environment, api, attributes, browsed, session, descriptors }
    }

    pub fn session(&self) -> Result<&Arc<Session>> {
        self.session.as_ref().ok_or_else(|| SqlState::CONNECTION_CLOSED.error("the connection is not open"))
    }

    pub fn metadata_id(&self) -> bool {
        self.attributes.metadata_id
    }

    pub fn connect(&mut self, settings: &Settings, diagnostics: &mut Diagnostics) -> Result<()> {
        if self.session.is_some() {
            return Err(State::ALREADY_CONNECTED.error("the connection is already open"));
        }
        let mut options = settings.options(diagnostics)?;
        let config = &mut options.config;
        config.connect_timeout = self.attributes.login_timeout.map_or(config.connect_timeout, seconds);
        // Applications set 0 by habit, which must not undo the protection against a silent server.
        config.network_timeout = self.attributes.network_timeout.and_then(seconds).or(config.network_timeout);
        self.session = Some(Arc::new(Session::open(options, self.api, self.attributes.manual_commit)?));
        self.pass_mode_on();
        Ok(())
    }

    fn pass_mode_on(&self) {
        let isolated = self.attributes.isolation.is_some_and(|level| level > READ_COMMITTED);
        self.session.iter().for_each(|it| it.set_mode(Mode { read_only: self.attributes.read_only, isolated }));
    }

    /// Frees the connection's statements and descriptors too.
    pub fn disconnect(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.browsed).is_empty() {
            return Ok(());
        }
        let session = self.session()?;
        if session.in_transaction() && session.is_alive() {
            return Err(State::IN_TRANSACTION.error("a transaction is open; commit or roll back before disconnecting"));
        }
        let statements = std::mem::take(&mut *lock(&session.statements));
        statements.into_keys().for_each(|handle| STATEMENTS.remove(handle));
        self.descriptors.drain(..).for_each(|handle| DESCRIPTORS.remove(handle));
        self.session = None;
        Ok(())
    }

    pub fn attribute(&self, attribute: i32) -> Result<Answer> {
        let attributes = &self.attributes;
        Ok(match attribute {
            ACCESS_MODE => Answer::Int(attributes.read_only.into()),
            AUTOCOMMIT => Answer::Int((!attributes.manual_commit).into()),
            METADATA_ID => Answer::Int(attributes.metadata_id.into()),
            ISOLATION => Answer::Int(attributes.isolation.unwrap_or(READ_COMMITTED)),
            LOGIN_TIMEOUT => Answer::Int(attributes.login_timeout.unwrap_or(0) as i32),
            CONNECTION_TIMEOUT => Answer::Int(attributes.network_timeout.unwrap_or(0) as i32),
            CONNECTION_DEAD => Answer::Int((!self.session().is_ok_and(|session| session.is_alive())).into()),
            CURRENT_CATALOG => Answer::text(""),
            QUIET_MODE => Answer::pointer(attributes.window),
            ASYNC_ENABLE => Answer::Size(0),
            AUTO_IPD | ASYNC_FUNCTIONS | PACKET_SIZE => Answer::Int(0),
            _ => return Err(unknown_attribute(attribute)),
        })
    }

    pub fn set_attribute(
        &mut self,
        attribute: i32,
        value: Pointer,
        (encoding, length): (Encoding, isize),
        diagnostics: &mut Diagnostics,
    ) -> Result<()> {
        let (number, session) = (value.number() as u32, self.session.as_deref());
        match (attribute, number) {
            (ACCESS_MODE, 0 | 1) => self.attributes.read_only = number == 1,
            (METADATA_ID, 0 | 1) => self.attributes.metadata_id = number == 1,
            (AUTOCOMMIT, 0 | 1) => {
                session.map_or(Ok(()), |session| session.set_manual_commit(number == 0))?;
                self.attributes.manual_commit = number == 0;
            }
            (ISOLATION, _) if session.is_some_and(Session::in_transaction) => {
                return Err(State::NOT_NOW.error("the isolation level cannot change during a transaction"));
            }
            (ISOLATION, 1 | 2 | 4 | 8) => self.attributes.isolation = Some(number as i32),
            (LOGIN_TIMEOUT, _) => self.attributes.login_timeout = Some(number),
            (CONNECTION_TIMEOUT, _) => {
                session.map_or(Ok(()), |session| session.set_network_timeout(seconds(number)))?;
                self.attributes.network_timeout = Some(number);
            }
            (RESET_CONNECTION, 1) => {
                if let Some(session) = session {
                    session.end_transaction(false)?;
                    session.set_manual_commit(false)?;
                    session.set_network_timeout(None)?;
                }
                self.attributes = Attributes::default();
            }
            (QUIET_MODE, _) => self.attributes.window = value,
            (PACKET_SIZE, _) => diagnostics.add(State::VALUE_CHANGED.error("the server chooses the size of batches")),
            (CURRENT_CATALOG, _) => {
                if encoding.attribute(value, length)?.is_some_and(|name| !name.is_empty()) {
                    return Err(State::NOT_IMPLEMENTED.error("there are no catalogs; write TABLESPACE.TABLE in SQL"));
                }
            }
            (ASYNC_ENABLE | ASYNC_FUNCTIONS, 0) => {}
            (ASYNC_ENABLE | ASYNC_FUNCTIONS | TRANSLATE_LIB | TRANSLATE_OPTION, _) => {
                return Err(State::NOT_IMPLEMENTED.error(format!("attribute {attribute} is not supported")));
            }
            (ACCESS_MODE | METADATA_ID | AUTOCOMMIT | ISOLATION | RESET_CONNECTION, _) => {
                return Err(invalid_value(attribute, value.number()));
            }
            _ => return Err(unknown_attribute(attribute)),
        }
        self.pass_mode_on();
        Ok(())
    }
}
