//! The threads that run queries' parallel parts.

use std::time::Duration;

use keyway_protocol::{Error, Result};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::Session;

/// A task may compute for long without yielding. With spare threads, the kernel then shares out the cores.
const THREADS_PER_CORE: usize = 4;

/// A runtime apart from the listener's, which no query can then hold up.
pub(crate) struct Workers {
    runtime: Mutex<Option<Runtime>>,
    handle: Handle,
}

impl Workers {
    pub fn start() -> Result<Workers> {
        let runtime = Builder::new_multi_thread()
            .enable_all()
            .thread_name("keyway-query")
            .thread_stack_size(Session::STACK)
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
