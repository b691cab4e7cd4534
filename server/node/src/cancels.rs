//! Carries a cancel from the connection that brings it to the session that it is for.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// A cancel may overtake its request, so it waits for it. One that came too late waits until it is pushed out.
const MAX_WAITING: usize = 1024;

type Sessions = Mutex<HashMap<String, Weak<Inbox>>>;

#[derive(Default)]
pub(crate) struct Cancels(Arc<Sessions>);

/// The cancelled requests of one session.
pub(crate) struct Inbox {
    pub token: String,
    any: AtomicBool,
    requests: Mutex<VecDeque<u32>>,
    sessions: Arc<Sessions>,
}

impl Cancels {
    pub fn open(&self) -> Arc<Inbox> {
        let (token, sessions) = (keyway_catalog::secret(), self.0.clone());
        let inbox = Arc::new(Inbox { token, any: false.into(), requests: Mutex::default(), sessions });
        self.0.lock().insert(inbox.token.clone(), Arc::downgrade(&inbox));
        inbox
    }

    pub fn cancel(&self, token: &str, request: u32) {
        let Some(inbox) = self.0.lock().get(token).and_then(Weak::upgrade) else { return };
        let mut requests = inbox.requests.lock();
        if requests.len() == MAX_WAITING {
            requests.pop_front();
        }
        requests.push_back(request);
        inbox.any.store(true, Ordering::Release);
    }
}

impl Inbox {
    pub fn is_cancelled(&self, request: u32) -> bool {
        self.any.load(Ordering::Acquire) && self.requests.lock().contains(&request)
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.sessions.lock().remove(&self.token);
    }
}
