//! The threads that do long work, which the kernel runs after those that answer lookups.

use std::time::Duration;

use keyway_protocol::{Error, Result};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

/// Enough for the deepest statement that is allowed.
pub(crate) const STACK: usize = 64 << 20;
/// A task may compute for long without yielding. With spare threads, the kernel then shares out the cores.
const THREADS_PER_CORE: usize = 4;

/// How far their priority is below the process's. A thread of the process then gets three times the share of a core.
const NICER: i32 = 5;

/// A runtime apart from the listener's, which no query can then hold up.
pub(crate) struct Workers {
    runtime: Mutex<Option<Runtime>>,
    handle: Handle,
}

impl Workers {
    pub fn start() -> Result<Workers> {
        let priority = priority();
        let runtime = Builder::new_multi_thread()
            .on_thread_start(move || lower(priority))
            .enable_all()
            .thread_name("keyway-query")
            .thread_stack_size(STACK)
            .worker_threads(THREADS_PER_CORE * std::thread::available_parallelism().map_or(1, usize::from))
            .build()
            .map_err(|cause| Error::io("cannot start threads", cause))?;
        Ok(Workers { handle: runtime.handle().clone(), runtime: Some(runtime).into() })
    }

    /// Not for asynchronous code.
    pub fn stop(&self) {
        self.runtime.lock().take().into_iter().for_each(|runtime| runtime.shutdown_timeout(Duration::from_secs(1)));
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.runtime.get_mut().take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Does long work at the workers' priority, and waits for it. That takes a new thread, as none can raise its own again.
pub fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let (runtime, work) = (Handle::current(), Mutex::new(Some(work)));
    let run = || work.lock().take().map(|work| work()).expect("it is run once");
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("keyway-long".into()).stack_size(STACK);
        let started = thread.spawn_scoped(scope, || {
            let _runtime = runtime.enter();
            lower(priority());
            run()
        });
        started.map_or_else(|_| run(), |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Of the calling thread.
#[allow(unsafe_code)]
fn priority() -> i32 {
    // SAFETY: the call takes and gives plain numbers.
    unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) }
}

/// Only on Linux has each thread a priority of its own.
#[allow(unsafe_code)]
fn lower(from: i32) {
    if cfg!(target_os = "linux") {
        // SAFETY: the call takes and gives plain numbers.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, from + NICER) };
    }
}
