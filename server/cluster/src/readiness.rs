//! Whether a node may serve clients: only once it knows of the deploys that it was away for.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::futures::Notified;
use tokio::sync::{Notify, SetOnce};

const FOR_GOOD: u64 = u64::MAX;

pub(crate) struct Readiness {
    origin: Instant,
    /// In milliseconds since `origin`.
    until: AtomicU64,
    renewed: Notify,
    hindrance: Mutex<String>,
    last_step: SetOnce<Shared<BoxFuture<'static, ()>>>,
}

impl Readiness {
    pub fn new(is_ready: bool) -> Readiness {
        let (until, hindrance) = (AtomicU64::new(if is_ready { FOR_GOOD } else { 0 }), Mutex::default());
        Readiness { origin: Instant::now(), until, renewed: Notify::new(), hindrance, last_step: SetOnce::new() }
    }

    #[inline]
    pub fn is_ready(&self) -> bool {
        let until = self.until.load(Ordering::Acquire);
        until == FOR_GOOD || (self.origin.elapsed().as_millis() as u64) < until
    }

    pub fn renew(&self, from: Instant, lease: Option<Duration>) {
        let until = lease.map_or(FOR_GOOD, |lease| (from - self.origin + lease).as_millis() as u64);
        self.until.store(until, Ordering::Release);
        self.renewed.notify_waiters();
    }

    pub fn renewed(&self) -> Notified<'_> {
        self.renewed.notified()
    }

    pub fn explain(&self, hindrance: String) {
        *self.hindrance.lock() = hindrance;
    }

    pub fn hindrance(&self) -> String {
        self.hindrance.lock().clone()
    }

    /// Gives the part of catching up that needs the engine, which starts after the cluster.
    pub fn set_last_step(&self, step: impl Future<Output = ()> + Send + 'static) {
        _ = self.last_step.set(step.boxed().shared());
    }

    /// Waits until it is given.
    pub async fn take_last_step(&self) {
        self.last_step.wait().await.clone().await;
    }
}
