//! What a deploy tells of its progress.

/// Called from any of the deploy's threads.
pub type Report<'a> = &'a (dyn Fn(Progress) + Sync);

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A step begins, and the one before it has ended. `table` is empty for the upload.
    Begin { step: Step, table: &'a str, total: u64 },
    /// So much more of the step's total is done.
    Advance(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Comparing a table with the kept versions and working out its columns. It has no total.
    Examine,
    /// Counts bytes of input.
    Read,
    /// Counts rows.
    Write,
    /// Counts rows, once for each secondary index.
    Index,
    /// Counts bytes.
    Upload,
}
