//! Counts the values that a write holds until it has sent them.

use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use keyway_dialect::error;
use keyway_protocol::{Result, Value};

use super::Prepared;

/// What a write that can divide its rows holds at a time. Twice as much is never refused.
const PORTION: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Held {
    bytes: usize,
    reserved: Option<MemoryReservation>,
}

impl Held {
    pub fn is_full(&self) -> bool {
        self.bytes > PORTION
    }

    /// Fails if the statement has no room for them. `None` stands for a place without a value.
    pub fn add<'a>(&mut self, write: &Prepared, values: impl IntoIterator<Item = Option<&'a Value<'a>>>) -> Result<()> {
        self.bytes +=
            values.into_iter().map(|value| size_of::<Value>() + value.map_or(0, Value::text_bytes)).sum::<usize>();
        if self.bytes > 2 * PORTION + self.reserved.as_ref().map_or(0, MemoryReservation::size) {
            let reserved = self.reserved.get_or_insert_with(|| MemoryConsumer::new("Write").register(&write.memory));
            reserved.try_resize(self.bytes).map_err(error)?;
        }
        Ok(())
    }
}
