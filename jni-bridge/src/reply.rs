//! Writes replies. Each starts with a byte: 0 before an answer, 1 before an error.

use std::panic::{AssertUnwindSafe, catch_unwind};

use keyway::blocking::Rows;
use keyway::catalog::{Api, Measures, TypeInfo};
use keyway::protocol::batch::Batch;
use keyway::protocol::wire::Writer;
use keyway::{Column, Columns, Error, Result, SqlState};

/// A batch follows the rest, so that it is copied only into Java's array.
pub struct Reply {
    head: Vec<u8>,
    batch: Option<Batch>,
}

/// What `answer` writes, or else its error or panic.
pub fn guarded(answer: impl FnOnce(&mut Reply) -> Result<()>) -> Reply {
    let mut reply = Reply { head: Vec::with_capacity(256), batch: None };
    reply.u8(0);
    let outcome = catch_unwind(AssertUnwindSafe(|| answer(&mut reply))).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(SqlState::INTERNAL.error(format!("the driver's library failed: {}", message.unwrap_or("a panic"))))
    });
    if let Err(error) = outcome {
        reply = Reply { head: vec![1], batch: None };
        reply.condition(&error);
    }
    reply
}

impl Writer for Reply {
    fn raw(&mut self, bytes: &[u8]) {
        self.head.raw(bytes);
    }
}

impl Reply {
    pub fn parts(&self) -> (&[u8], &[u8]) {
        (&self.head, self.batch.as_ref().map_or(&[], Batch::bytes))
    }

    /// An error or a warning: its SQLSTATE, and its message with the position.
    fn condition(&mut self, error: &Error) {
        self.text(error.state().as_str());
        self.text(&error.to_string());
    }

    /// The columns' id and, unless Java expected that one, the columns.
    pub fn columns(&mut self, columns: &Columns, known: u64) {
        self.u64(columns.id());
        if columns.id() != known {
            self.list(columns, Reply::described);
        }
    }

    /// A column with all that JDBC's metadata says of it.
    pub fn described(&mut self, column: &Column) {
        let (info, measures) = (TypeInfo::of(column.ty), Measures::of(column));
        self.text(&column.name);
        self.ty(Some(column.ty));
        self.text(info.name);
        self.u32(i32::from(info.code(Api::Jdbc)) as u32);
        self.u32(measures.size.unwrap_or(info.size));
        self.u32(measures.scale.unwrap_or(0).into());
        self.u32(measures.display_size.unwrap_or(info.size));
        self.u8(column.nullable.into());
    }

    /// New warnings; a byte for whether the result ends here, and if so its node, version and
    /// partitions; then the length and bytes of the next batch, which is empty at the end of a window. Says
    /// whether the result ends.
    pub fn page(&mut self, rows: &mut Rows, warnings_sent: usize) -> Result<bool> {
        self.batch = rows.next_batch()?.filter(|batch| batch.rows() > 0);
        if let Some(batch) = &self.batch {
            // Java trusts the batch's directory.
            rows.columns()
                .iter()
                .enumerate()
                .try_for_each(|(index, column)| batch.column(index, column.ty).map(drop))?;
        }
        self.list(&rows.warnings()[warnings_sent..], Reply::condition);
        self.u8(rows.is_finished().into());
        if let Some(summary) = rows.summary().filter(|_| rows.is_finished()) {
            self.text(rows.node());
            self.u64(summary.version);
            self.list(&summary.partitions, |reply, partition| reply.u32(*partition));
        }
        self.u32(self.parts().1.len() as u32);
        Ok(rows.is_finished())
    }
}

// A library for Java alone cannot be linked into a test program of its own.
#[cfg(test)]
mod tests {
    use keyway::protocol::wire::Reader;

    use super::*;

    #[test]
    fn a_panic_becomes_an_error_and_leaves_nothing_of_the_answer() {
        let reply = guarded(|reply| {
            reply.text("half an answer");
            panic!("row {}", 7)
        });
        let mut reader = Reader(reply.parts().0);
        assert_eq!((reader.u8(), reader.text()), (Ok(1), Ok("XX000")));
        assert_eq!(reader.text(), Ok("the driver's library failed: row 7"));
        assert!(reader.0.is_empty());
    }
}
