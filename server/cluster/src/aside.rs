//! Keeps waits for the disk away from the threads that serve connections.

use keyway_protocol::{Result, SqlState};

pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    match tokio::task::spawn_blocking(work).await {
        // The runtime is ending, and the caller with it.
        Err(cause) if cause.is_cancelled() => std::future::pending().await,
        outcome => outcome.unwrap_or_else(|cause| Err(SqlState::INTERNAL.error(cause.to_string()))),
    }
}
