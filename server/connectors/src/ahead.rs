//! Has a task of its own work ahead on a stream.

use futures::stream::{self, BoxStream, StreamExt};
use keyway_protocol::{Result, SqlState};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// Starts at once. At most `count` items wait or are under way, and dropping the stream stops the task.
pub fn ahead<T: Send + 'static>(
    mut items: BoxStream<'static, Result<T>>,
    count: usize,
) -> BoxStream<'static, Result<T>> {
    let (sender, receiver) = mpsc::channel(count);
    let mut task = JoinSet::new();
    task.spawn(async move {
        while let Ok(room) = sender.reserve().await
            && let Some(item) = items.next().await
        {
            let has_failed = item.is_err();
            room.send(item);
            if has_failed {
                break;
            }
        }
    });
    let next = async |(mut receiver, mut task): (mpsc::Receiver<_>, JoinSet<()>)| {
        // A task that panics must not look like the end of the items.
        let item = match receiver.recv().await {
            Some(item) => item,
            None => Err(SqlState::INTERNAL.error(format!("internal error: {}", task.join_next().await?.err()?))),
        };
        Some((item, (receiver, task)))
    };
    stream::unfold((receiver, task), next).boxed()
}
