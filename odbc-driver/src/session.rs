//! An open connection as its statements share it: the client and the transaction.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use keyway::blocking::Client;
use keyway::catalog::Api;
use keyway::{Config, Result, SqlState, Welcome};

use crate::descriptor::Describer;
use crate::handles::{Handle, lock};
use crate::settings::Options;

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Tells the process that opened a socket from its forked children, which must leave the socket alone.
#[derive(Clone, Copy)]
pub struct Lineage(usize);

impl Lineage {
    fn of_this_process() -> Lineage {
        // Asking for the process id would add a system call to every query.
        #[cfg(unix)]
        #[allow(unsafe_code)]
        {
            unsafe extern "C" {
                safe fn pthread_atfork(
                    _: Option<extern "C" fn()>,
                    _: Option<extern "C" fn()>,
                    _: extern "C" fn(),
                ) -> i32;
            }
            extern "C" fn in_child() {
                FORKS.fetch_add(1, Relaxed);
            }
            static WATCHING: std::sync::Once = std::sync::Once::new();
            WATCHING.call_once(|| _ = pthread_atfork(None, None, in_child));
        }
        Lineage(FORKS.load(Relaxed))
    }

    pub fn is_inherited(self) -> bool {
        self.0 != FORKS.load(Relaxed)
    }
}

/// What the connection's attributes ask of each statement.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub read_only: bool,
    /// Above `READ COMMITTED`.
    pub isolated: bool,
}

/// What a statement needs to run.
#[derive(Clone)]
pub struct Link {
    pub client: Client,
    pub lineage: Lineage,
    pub manual_commit: bool,
    pub mode: Mode,
    in_transaction: bool,
}

pub struct Session {
    pub describer: Describer,
    pub data_source: String,
    pub config: Config,
    pub server: Welcome,
    /// With their cursors' names, where the application set them.
    pub statements: Mutex<BTreeMap<Handle, String>>,
    link: Mutex<Link>,
}

impl Session {
    pub fn open(Options { config, text_width, data_source }: Options, api: Api, manual_commit: bool) -> Result<Self> {
        let client = Client::connect_with(&config)?;
        let (describer, server) = (Describer { api, text_width }, client.server().clone());
        let link = Link {
            client,
            lineage: Lineage::of_this_process(),
            manual_commit,
            mode: Mode::default(),
            in_transaction: false,
        }
        .into();
        Ok(Session { describer, data_source, config, server, statements: Mutex::default(), link })
    }

    /// A forked child gets a socket of its own here. `executing` opens a transaction if auto-commit is off.
    pub fn link(&self, executing: bool) -> Result<Link> {
        let mut link = lock(&self.link);
        if link.lineage.is_inherited() {
            if link.in_transaction {
                let message = "the open transaction belongs to the parent process; roll back, or connect again";
                return Err(SqlState::WRONG_STATE.error(message));
            }
            (link.client, link.lineage) = (Client::connect_with(&self.config)?, Lineage::of_this_process());
        }
        link.in_transaction |= executing && link.manual_commit;
        Ok(link.clone())
    }

    pub fn in_transaction(&self) -> bool {
        let link = lock(&self.link);
        link.in_transaction && !link.lineage.is_inherited()
    }

    pub fn is_alive(&self) -> bool {
        self.link(false).and_then(|link| link.client.ping()).is_ok()
    }

    /// `None` restores the connection string's limit.
    pub fn set_network_timeout(&self, timeout: Option<Duration>) -> Result<()> {
        self.link(false)?.client.set_network_timeout(timeout.or(self.config.network_timeout))
    }

    pub fn set_mode(&self, mode: Mode) {
        lock(&self.link).mode = mode;
    }

    pub fn set_manual_commit(&self, manual: bool) -> Result<()> {
        if !manual {
            self.end_transaction(true)?;
        }
        lock(&self.link).manual_commit = manual;
        Ok(())
    }

    pub fn end_transaction(&self, commit: bool) -> Result<()> {
        let mut link = lock(&self.link);
        if std::mem::take(&mut link.in_transaction) && !link.lineage.is_inherited() {
            link.client.query(if commit { "COMMIT" } else { "ROLLBACK" }, &[])?.next_batch()?;
        }
        Ok(())
    }
}
