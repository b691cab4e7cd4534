//! Has the allocator give freed memory back, which by itself it does only while it is at work.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use mimalloc as _;
use parking_lot::RwLock;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

const EVERY: Duration = Duration::from_secs(1);
/// Only a forced collection gives all of it back, and under load much of that is soon taken again. The first is
/// one, for what starting took.
const FORCED_EVERY: usize = 10;
/// A runtime that starts no task in this time has no sleeping thread left.
const TO_WAKE: Duration = Duration::from_millis(1);

#[allow(unsafe_code)]
// SAFETY: this is mimalloc's own signature, and any thread may call it at any time.
unsafe extern "C" {
    safe fn mi_collect(force: bool);
}

/// Until `end`, and for the threads of some runtimes too.
pub(crate) fn give_memory_back(runtimes: impl Fn() -> Vec<Handle> + Send + 'static, end: CancellationToken) {
    _ = std::thread::Builder::new().name("keyway-memory".into()).spawn(move || {
        for is_forced in (0..).map(|round| round % FORCED_EVERY == 0).take_while(|_| !end.is_cancelled()) {
            std::thread::sleep(EVERY);
            // First, so that this thread does most of the work.
            mi_collect(is_forced);
            runtimes().iter().for_each(|runtime| collect_on_each_thread(runtime, is_forced));
        }
    });
}

/// What a thread has allocated and another has freed stays in the first one's heap, which only it can tidy.
fn collect_on_each_thread(runtime: &Handle, is_forced: bool) {
    // Each task keeps its thread until the end, so that the next one wakes another.
    let gate = Arc::new(RwLock::new(()));
    let _closed = gate.write();
    for _ in 0..runtime.metrics().num_workers() {
        let (gate, (started, start)) = (gate.clone(), mpsc::channel());
        runtime.spawn(async move {
            _ = started.send(());
            mi_collect(is_forced);
            drop(gate.read());
        });
        if start.recv_timeout(TO_WAKE).is_err() {
            break;
        }
    }
}
