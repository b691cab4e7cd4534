//! An open session on one node.

use std::net::{Shutdown, TcpStream};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};

use keyway_protocol::Error;
use keyway_protocol::frame::{Hold, Welcome};

use crate::cancel::Address;
use crate::config::Config;
use crate::connection::Connection;
use crate::lock::lock;
use crate::reach::Reach;
use crate::security::Tls;
use crate::stream::Stream;
use crate::transport::Transport;

pub(crate) struct Link<T> {
    /// A blocking wait keeps this locked. It is taken before any other lock.
    pub connection: Mutex<Connection<T>>,
    pub welcome: Welcome,
    pub address: Arc<Address>,
    /// What the node last said of these two.
    pub hold: Mutex<Hold>,
    pub topology: AtomicU64,
    /// The number of the last floor that the node was told of.
    pub floor: AtomicU64,
    stream: Weak<TcpStream>,
    retired: AtomicBool,
    /// The node's, by whatever way it was reached, and its hangs before then.
    reach: &'static Reach,
    hangs: u32,
}

impl<T: Transport> Link<T> {
    pub fn new(stream: Stream<T>, welcome: Welcome, host: &str, tls: Option<Tls>, config: &Config) -> Arc<Self> {
        let (token, identity, reach) = (welcome.token.clone(), welcome.identity.clone(), Reach::of(&welcome.identity));
        Arc::new(Link {
            stream: stream.transport.stream(),
            connection: Connection::new(stream, host.into()).into(),
            address: Address { host: host.into(), tls, token, identity, timeout: config.connect_timeout }.into(),
            hold: Hold::Nothing.into(),
            topology: welcome.topology.into(),
            floor: 0.into(),
            retired: false.into(),
            hangs: reach.hangs(),
            reach,
            welcome,
        })
    }

    /// Whether it may be given new requests. Its open results go on either way.
    pub fn is_usable(&self) -> bool {
        !self.retired.load(Relaxed) && self.reach.hangs() == self.hangs
    }

    pub fn retire(&self) {
        self.retired.store(true, Relaxed);
    }

    /// Retires every link of the process to this node, so that a pool waits for a hung node only once.
    pub fn retire_node(&self) {
        if self.reach.hangs() == self.hangs {
            self.reach.hung();
        }
    }

    /// Fails its requests, also one that waits on another thread.
    pub fn close(&self, reason: Error) {
        if let Some(stream) = self.stream.upgrade() {
            _ = stream.shutdown(Shutdown::Both);
        }
        lock(&self.connection).fail(reason);
    }
}
