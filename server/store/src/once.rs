//! Loads a thing when it is first used.

use std::sync::OnceLock;

use keyway_protocol::Result;

/// What a cell holds, loading it first if need be. A failure is not remembered, since its cause may pass.
#[inline]
pub(crate) fn once<T>(cell: &OnceLock<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    std::hint::cold_path();
    load().map(|value| cell.get_or_init(|| value))
}
