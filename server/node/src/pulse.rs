//! Tells waiting clients that their node is alive.
//!
//! A session's own thread cannot: it may be planning, computing or waiting for a disk or a database.

use std::io::{self, Write};
use std::sync::{Arc, Weak};
use std::time::Duration;

use keyway_protocol::frame::Reply;
use parking_lot::Mutex;

use crate::stream::Stream;

/// A session that has been away from its socket for two of these is spoken for.
const BEAT: Duration = Duration::from_millis(100);

/// A session's socket. The session locks it to read or write, so it is free exactly while the session works.
pub(crate) struct Wire {
    pub stream: Box<dyn Stream>,
    /// The rest of a `Progress` frame that the socket had no room for. It goes before anything else.
    pub owed: Vec<u8>,
    /// Since the session last wrote, or waited for a request.
    pub beats: u32,
}

/// Keeps a wire under watch while it lives.
pub(crate) struct Watch {
    wire: Arc<Mutex<Wire>>,
    _counted: Arc<()>,
}

#[derive(Default)]
pub(crate) struct Pulse {
    watches: Mutex<Vec<Weak<Watch>>>,
    /// Each watch holds it.
    count: Arc<()>,
}

impl Pulse {
    /// It has a thread of its own, which no query can hold up, and which ends when it is dropped.
    pub fn start() -> io::Result<Arc<Pulse>> {
        let pulse = Arc::<Pulse>::default();
        let weak = Arc::downgrade(&pulse);
        std::thread::Builder::new().name("keyway-pulse".into()).spawn(move || {
            while weak.upgrade().map(|pulse| pulse.beat()).is_some() {
                std::thread::sleep(BEAT);
            }
        })?;
        Ok(pulse)
    }

    pub fn watch(&self, wire: &Arc<Mutex<Wire>>) -> Arc<Watch> {
        let watch = Arc::new(Watch { wire: wire.clone(), _counted: self.count.clone() });
        self.watches.lock().push(Arc::downgrade(&watch));
        watch
    }

    /// How many sessions have a thread.
    pub fn watched(&self) -> usize {
        Arc::strong_count(&self.count) - 1
    }

    fn beat(&self) {
        let mut watched = Vec::new();
        self.watches.lock().retain(|watch| watch.upgrade().map(|watch| watched.push(watch)).is_some());
        // The session itself finds out about a broken socket.
        watched.iter().filter_map(|watch| watch.wire.try_lock()).for_each(|mut wire| _ = wire.beat());
    }
}

impl Wire {
    fn beat(&mut self) -> io::Result<()> {
        self.beats += 1;
        if !self.beats.is_multiple_of(2) {
            return Ok(());
        }
        if self.owed.is_empty() {
            _ = Reply::Progress.write(0, &mut self.owed);
        }
        self.stream.socket().set_nonblocking(true)?;
        let written = self.stream.write(&self.owed).unwrap_or(0);
        self.owed.drain(..written);
        self.stream.socket().set_nonblocking(false)
    }
}
