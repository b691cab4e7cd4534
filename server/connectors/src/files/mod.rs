//! Files as a source: one reader for each format, which serves both deploys and live tables.

mod connector;
mod control;
mod file;
mod header;
mod listing;
mod local;
mod parquet;
mod s3;
mod scan;
mod set;
mod sheet;
mod stamp;
mod store;
mod text;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::ArrayRef;
use keyway_catalog::definition::{Format, MAX_COLUMNS};
use keyway_protocol::{Column, Error, Result, SqlState, fold};

use self::parquet::Bounds;
use crate::cells::Guess;
use crate::cells::merged;
pub use connector::{files, open};
use file::InputFile;
pub use set::FileSet;
pub use store::{LOCAL, S3, Store};

/// What a chunk aims to stay under.
const CHUNK_BYTES: usize = 4 << 20;

/// One file in one format. Its rows come in pieces, which can be read at the same time.
trait Reader: Send + Sync {
    /// The columns that are known without reading every row.
    fn names(&self) -> Vec<String>;

    /// Cuts the file into more pieces, where that takes a pass over it.
    fn divide(&mut self) -> Result<()> {
        Ok(())
    }

    fn pieces(&self) -> usize;

    /// The count of rows, if the file states it.
    fn rows(&self) -> Option<u64> {
        None
    }

    /// Every column of a piece, with what its values call for.
    fn survey(&self, piece: usize) -> Result<Vec<(String, Guess)>>;

    /// What the file says of a column's values in a piece, as they would be read.
    fn bounds(&self, _piece: usize, _column: &Column) -> Bounds {
        Bounds::default()
    }

    /// Reads some of the file's columns, in at most `limit` rows at a time.
    fn read(self: Arc<Self>, piece: usize, columns: Arc<[Column]>, limit: usize) -> Result<Runs>;

    /// Where a row of a piece is, for a message.
    fn place(&self, piece: usize, row: u64) -> Result<String>;
}

/// What a table says of a file's columns.
#[derive(Clone, Copy, Default)]
struct Declared<'a> {
    columns: Option<&'a [Column]>,
    /// Whether a file without a header may have more.
    partly: bool,
}

impl<'a> Declared<'a> {
    /// The columns that the file itself must supply.
    fn needed(self, file: &InputFile) -> Option<Vec<&'a Column>> {
        self.columns.map(|columns| columns.iter().filter(|column| !file.has_constant(&column.name)).collect())
    }
}

/// The runs of a piece are found in turn, and can be parsed at the same time.
type Runs = Box<dyn Iterator<Item = Result<Run>> + Send>;
type Run = Box<dyn Iterator<Item = Result<Rows>> + Send>;

struct Rows {
    arrays: Vec<ArrayRef>,
    count: usize,
    bytes_read: u64,
}

fn open_reader(file: &Arc<InputFile>, declared: Declared) -> Result<Box<dyn Reader>> {
    Ok(match file.format {
        Format::Parquet => Box::new(parquet::ParquetFile::open(file.clone())?),
        Format::Spreadsheet => Box::new(sheet::SheetFile::open(file.clone(), declared)?),
        _ => Box::new(text::TextFile::open(file.clone(), declared)?),
    })
}

/// How many rows of some columns a chunk may hold. NULLs take room in it though they take little or none in a file.
fn chunk_rows(columns: &[Column], extra_bytes: usize) -> usize {
    let row_bytes = columns.iter().map(|column| column.ty.size().unwrap_or(4)).sum::<usize>() + extra_bytes;
    (CHUNK_BYTES / 2 / row_bytes.max(1)).max(1)
}

fn flatten(runs: Runs) -> Run {
    Box::new(runs.flat_map(|run| run.unwrap_or_else(|error| Box::new([Err(error)].into_iter()))))
}

fn position(names: &[String], name: &str) -> Option<usize> {
    let name = fold(name);
    names.iter().position(|known| fold(known) == name)
}

/// Where each of `columns` is among a file's `names`.
fn positions(names: &[String], columns: &[Column]) -> Vec<Option<usize>> {
    let places = HashMap::<_, _>::from_iter(names.iter().enumerate().map(|(at, name)| (fold(name), at)));
    columns.iter().map(|column| places.get(&fold(&column.name)).copied()).collect()
}

/// The first name that repeats an earlier one.
fn repeated<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    names.into_iter().find(|name| !name.is_empty() && !seen.insert(fold(name)))
}

fn too_many_columns() -> Error {
    SqlState::LIMIT_EXCEEDED.error(format!("there are more than {MAX_COLUMNS} columns"))
}
