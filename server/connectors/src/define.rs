//! The steps by which a source is asked to make, change and drop a table. Each happens whole or not at all.

use keyway_catalog::definition::Created;
use keyway_protocol::{Column, Value};

use crate::manifest::Operation;

/// A column, with the constant that is its default.
pub type Declared = (Column, Option<Value<'static>>);

#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// With the primary key and the generated column, but no index.
    Create(&'a [Declared], &'a Created),
    Rename(&'a str),
    Drop,
    AddColumn(&'a Declared),
    DropColumn(&'a str),
    RenameColumn {
        from: &'a str,
        to: &'a str,
    },
    CreateIndex {
        name: &'a str,
        columns: &'a [String],
        unique: bool,
    },
    /// If there is one.
    DropIndex(&'a str),
}

impl Step<'_> {
    pub fn operation(&self) -> Operation {
        match self {
            Step::Create(..) => Operation::CreateTable,
            Step::Drop => Operation::DropTable,
            Step::Rename(_) | Step::AddColumn(_) | Step::DropColumn(_) | Step::RenameColumn { .. } => {
                Operation::AlterTable
            }
            Step::CreateIndex { .. } => Operation::CreateIndex,
            Step::DropIndex(_) => Operation::DropIndex,
        }
    }
}
