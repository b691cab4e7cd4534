//! Where nodes ask each other for the parts of a query.

/// A scan, for its rows.
pub(super) const SCAN: &str = "/v1/scan";
/// A task's key, how many tasks its stage has, the rows of a batch and its operators. The reply has no end, and the
/// task lasts until the coordinator drops it.
pub(super) const TASK: &str = "/v1/task";
/// A task's key and the number of one of its streams, for the rows.
pub(super) const STREAM: &str = "/v1/task/stream";
