//! Spreads tasks over threads.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

/// Enough to evaluate the deepest key expression.
const STACK: usize = 64 << 20;

static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).thread_name("sources").enable_all().build());

/// For connections that outlive the query which opens them.
pub(crate) fn runtime() -> Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(|cause| SqlState::IO.error(format!("cannot start a thread: {cause}")))
}

/// That runtime, once a source has needed it.
pub fn sources_runtime() -> Option<Handle> {
    Some(LazyLock::get(&RUNTIME)?.as_ref().ok()?.handle().clone())
}

/// A worker for each core.
pub(crate) fn cores() -> Range<usize> {
    0..thread::available_parallelism().map_or(1, usize::from)
}

/// Runs tasks on one thread for each of `workers`, and gives their results in order. A failure stops new tasks, and
/// the error is that of the earliest task that fails.
pub fn spread<W: Send, T, R: Send>(
    workers: impl IntoIterator<Item = W>,
    tasks: impl Iterator<Item = T> + Send,
    work: impl Fn(&mut W, T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let needed = tasks.size_hint().1.unwrap_or(usize::MAX);
    let (tasks, results, failed) = (Mutex::new(tasks.enumerate()), Mutex::new(Vec::new()), AtomicBool::new(false));
    let next = || tasks.lock().next().filter(|_| !failed.load(Relaxed));
    let run = |mut worker| {
        while let Some((number, task)) = next() {
            let result = work(&mut worker, task);
            failed.fetch_or(result.is_err(), Relaxed);
            results.lock().push((number, result));
        }
    };
    let started = thread::scope(|scope| {
        let start = |worker| thread::Builder::new().stack_size(STACK).spawn_scoped(scope, || run(worker)).map(drop);
        workers.into_iter().take(needed).try_for_each(start)
    });
    started.map_err(|cause| Error::io("cannot start a thread", cause))?;
    let mut results = results.into_inner();
    results.sort_unstable_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Starts work that may block, at once.
pub(crate) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let task = tokio::task::spawn_blocking(work);
    async { task.await.map_err(|cause| SqlState::SOURCE_FAILED.error(format!("reading stopped: {cause}")))? }
}
