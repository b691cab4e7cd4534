//! The tasks that this node runs for queries. Each works only while its streams are read.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::execution::TaskContext;
use datafusion_distributed::TaskKey;
use futures::{StreamExt, TryStreamExt};
use keyway_dialect::error;
use keyway_engine::Batches;
use keyway_protocol::wire::{Reader, Writer};
use keyway_protocol::{Result, SqlState};
use parking_lot::Mutex;
use uuid::Uuid;

use super::Operator;

#[derive(Default)]
pub(super) struct Tasks(Mutex<HashMap<TaskKey, (Operator, Arc<TaskContext>)>>);

/// Keeps a task until it is dropped.
pub(super) struct Kept {
    tasks: Arc<Tasks>,
    key: TaskKey,
}

impl Tasks {
    pub fn keep(self: &Arc<Self>, key: TaskKey, root: Operator, context: Arc<TaskContext>) -> Kept {
        self.0.lock().insert(key, (root, context));
        Kept { tasks: self.clone(), key }
    }

    /// Call it among the workers, as operators start tasks of their own.
    pub fn stream(&self, key: &TaskKey, stream: usize) -> Result<Batches> {
        let task = self.0.lock().get(key).cloned();
        let (root, context) = task.ok_or_else(|| SqlState::NODE_UNAVAILABLE.error("a node has lost its task"))?;
        Ok(root.execute(stream, context).map_err(error)?.map_err(error).boxed())
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        // Freeing the operators may take long, so it happens outside the lock.
        let task = self.tasks.0.lock().remove(&self.key);
        drop(task);
    }
}

pub(super) fn write_key(key: &TaskKey, out: &mut Vec<u8>) {
    out.raw(key.query_id.as_bytes());
    out.u32(key.stage_id as u32);
    out.u32(key.task_number as u32);
}

pub(super) fn read_key(reader: &mut Reader) -> Result<TaskKey> {
    let query_id = Uuid::from_bytes(reader.array()?);
    Ok(TaskKey { query_id, stage_id: reader.u32()? as usize, task_number: reader.u32()? as usize })
}
