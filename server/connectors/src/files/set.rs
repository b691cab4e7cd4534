//! Joins the columns of many files, and of the folders that they are in, into one table to deploy.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::datatypes::SchemaRef;
use keyway_catalog::definition::{self, Files, Format, MAX_COLUMNS, nearest};
use keyway_protocol::{Column, Error, Result, Type, fold, schema};

use super::file::InputFile;
use super::{Declared, Reader, Rows, Run, Store, chunk_rows, flatten, merged, open_reader, position, too_many_columns};
use crate::cells::{Builder, Cell, Form, Guess, Notation};
use crate::workers::{cores, spread};
use crate::{Chunk, Part, Source};

/// Raised whenever the same files and options would give other rows.
const READER_VERSION: u32 = 2;
/// A file is hashed in pieces of this size, on all cores.
const HASHED_BYTES: usize = 8 << 20;

pub struct FileSet {
    files: Vec<Arc<InputFile>>,
    /// For each file, whether a column that it lacks is NULL.
    allow_missing: Vec<bool>,
    declared: Option<Vec<Column>>,
    plan: OnceLock<Result<Plan>>,
}

struct Plan {
    columns: Vec<Column>,
    schema: SchemaRef,
    files: Vec<PlannedFile>,
}

struct PlannedFile {
    file: Arc<InputFile>,
    reader: Arc<dyn Reader>,
    /// For each of the table's columns, its one value in this file's rows, unless the file holds it.
    constants: Vec<Option<ArrayRef>>,
}

impl FileSet {
    pub fn open(sources: &[(&definition::Source, &Files, Store)], declared: Option<Vec<Column>>) -> Result<Self> {
        let (mut files, mut allow_missing, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (source, origin, store) in sources {
            for file in store.list(origin)? {
                let place = match file.is_remote() {
                    true => (source.connection.clone(), file.path.clone()),
                    false => (None, file.path.canonicalize().map_err(|cause| file.unreadable(cause))?),
                };
                if !seen.insert((place, format!("{:?}", (&origin.options.sheet, &origin.options.cells)))) {
                    return Err(origin.path.error(format!("{} would be read twice", file.path.display())));
                }
                files.push(Arc::new(file));
                allow_missing.push(source.allow_missing);
            }
        }
        Ok(FileSet { files, allow_missing, declared, plan: OnceLock::new() })
    }

    fn plan(&self) -> Result<&Plan> {
        self.plan.get_or_init(|| self.make_plan()).as_ref().map_err(Error::clone)
    }

    fn make_plan(&self) -> Result<Plan> {
        let readers = spread(cores(), self.files.iter(), |_, file| {
            let mut reader = open_reader(file, Declared { columns: self.declared.as_deref(), partly: false })?;
            reader.divide().map(|()| Arc::<dyn Reader>::from(reader))
        })?;
        let mut names = Vec::from_iter(readers.iter().map(|reader| reader.names()));
        let columns = match &self.declared {
            Some(declared) => declared.clone(),
            None => self.infer(&readers, &mut names)?,
        };
        let folders = self.files.iter().flat_map(|file| file.constants.iter().map(|(name, _)| name));
        let anywhere = HashSet::from_iter(names.iter().flatten().chain(folders).map(|name| fold(name)));
        if names.iter().all(Vec::is_empty) {
            return Err(self.files[0].error("the file is empty"));
        }
        let files = (self.files.iter().zip(readers).zip(&names).zip(&self.allow_missing))
            .map(|(((file, reader), names), allow_missing)| {
                Ok(PlannedFile {
                    file: file.clone(),
                    reader,
                    constants: constants(file, names, &columns, &anywhere, *allow_missing)?,
                })
            })
            .collect::<Result<_>>()?;
        Ok(Plan { schema: schema(&columns), columns, files })
    }

    /// Reads every row for the columns' types, and completes each file's `names`.
    fn infer(&self, readers: &[Arc<dyn Reader>], names: &mut [Vec<String>]) -> Result<Vec<Column>> {
        let pieces = readers.iter().enumerate().flat_map(|(at, reader)| (0..reader.pieces()).map(move |n| (at, n)));
        let pieces = Vec::from_iter(pieces);
        let surveys = spread(cores(), pieces.iter(), |_, (at, piece)| {
            let (file, reader) = (&self.files[*at], &readers[*at]);
            let text = |name: String| (name.clone(), Guess::of(Type::Text, || file.column(&name)));
            if file.is_untyped() { Ok(reader.names().into_iter().map(text).collect()) } else { reader.survey(*piece) }
        })?;
        let mut guesses = Vec::new();
        for ((file, _), survey) in pieces.into_iter().zip(surveys) {
            let known = HashSet::<String>::from_iter(names[file].iter().cloned());
            names[file].extend(survey.iter().map(|(name, _)| name.clone()).filter(|name| !known.contains(name)));
            guesses.extend(survey);
        }
        for (file, names) in self.files.iter().zip(names) {
            for (name, value) in file.constants.iter().filter(|(name, _)| position(names, name).is_none()) {
                let mut guess = Guess::default();
                let place = || file.column(name);
                guess.add(&Cell::new(value, Form::Bare), &Notation::plain(false), place);
                // No option applies to a folder's name, so one that is in doubt is text.
                guesses.push((name.clone(), if guess.is_in_doubt() { Guess::of(Type::Text, place) } else { guess }));
            }
        }
        let guesses = merged(guesses);
        if guesses.len() > MAX_COLUMNS {
            return Err(too_many_columns().context(self.files[0].path.display()));
        }
        guesses.into_iter().map(|(name, guess)| Ok(Column::new(name, guess.finish()?))).collect()
    }
}

impl Source for FileSet {
    fn fingerprint(&self) -> Result<String> {
        let spans = self.files.iter().flat_map(|file| {
            let starts = if file.is_remote() { 0..1 } else { 0..file.bytes.max(1) };
            starts.step_by(HASHED_BYTES).map(move |start| (file, start..file.bytes.min(start + HASHED_BYTES as u64)))
        });
        let digests = spread(cores(), Vec::from_iter(spans).into_iter(), |_, (file, span)| {
            let mut hasher = blake3::Hasher::new();
            let form = (file.format, file.gzipped, &file.options, &file.constants, &span);
            hasher.update(format!("{form:?}").as_bytes());
            // A store's own tag of the content saves a download.
            match file.is_remote() {
                true => hasher.update(format!("{:?} {}", file.path, file.stamp).as_bytes()),
                false => hasher.update_reader(file.read(span)?).map_err(|cause| file.unreadable(cause))?,
            };
            file.check_unchanged().map(|()| hasher.finalize())
        })?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{READER_VERSION} {:?} {:?} {digests:?}", self.declared, self.allow_missing).as_bytes());
        Ok(hasher.finalize().to_string())
    }

    fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    fn columns(&self) -> Result<Vec<Column>> {
        self.declared.clone().map_or_else(|| Ok(self.plan()?.columns.clone()), Ok)
    }

    fn parts(&self) -> Result<Vec<Part<'_>>> {
        let plan = self.plan()?;
        Ok(plan.pieces().map(|(file, piece)| file.part(piece, plan)).collect())
    }

    fn place(&self, part: usize, row: u64) -> Result<String> {
        let (file, piece) = self.plan()?.pieces().nth(part).expect("the part is one of this source's");
        file.reader.place(piece, row)
    }
}

impl Plan {
    fn pieces(&self) -> impl Iterator<Item = (&PlannedFile, usize)> {
        self.files.iter().flat_map(|file| (0..file.reader.pieces()).map(move |piece| (file, piece)))
    }
}

impl PlannedFile {
    fn part<'a>(&'a self, piece: usize, plan: &'a Plan) -> Part<'a> {
        let mut stream = None;
        let mut next = move || -> Result<Option<Chunk>> {
            let stream = match &mut stream {
                Some(stream) => stream,
                None => stream.insert(self.rows(piece, plan)?),
            };
            match stream.next() {
                Some(Ok(rows)) => self.chunk(rows, plan).map(Some),
                Some(Err(error)) => self.file.check_unchanged().and(Err(error)),
                None => self.file.check_unchanged().map(|()| None),
            }
        };
        let mut ended = false;
        Box::new(std::iter::from_fn(move || {
            let chunk = if ended { None } else { next().transpose() };
            ended = !matches!(chunk, Some(Ok(_)));
            chunk
        }))
    }

    fn rows(&self, piece: usize, plan: &Plan) -> Result<Run> {
        let own = plan.columns.iter().zip(&self.constants).filter(|(_, constant)| constant.is_none());
        let limit = chunk_rows(&plan.columns, self.file.constants.iter().map(|(_, value)| value.len()).sum());
        self.reader.clone().read(piece, own.map(|(column, _)| column.clone()).collect(), limit).map(flatten)
    }

    fn chunk(&self, rows: Rows, plan: &Plan) -> Result<Chunk> {
        let mut own = rows.arrays.into_iter();
        let arrays = self.constants.iter().map(|constant| match constant {
            Some(value) => arrow::compute::take(value, &UInt32Array::from_value(0, rows.count), None),
            None => Ok(own.next().expect("a reader gives an array for each column that is asked of it")),
        });
        let batch =
            arrays.collect::<Result<_, _>>().and_then(|arrays| RecordBatch::try_new(plan.schema.clone(), arrays));
        Ok(Chunk { batch: batch.map_err(|error| self.file.error(error))?, bytes_read: rows.bytes_read })
    }
}

/// The value of each column that a file with the columns `names` does not hold itself.
fn constants(
    file: &InputFile,
    names: &[String],
    columns: &[Column],
    anywhere: &HashSet<String>,
    allow_missing: bool,
) -> Result<Vec<Option<ArrayRef>>> {
    let held = HashSet::<String>::from_iter(names.iter().map(|name| fold(name)));
    let notation = Notation::plain(file.options.round);
    let constant = |column: &Column| {
        let name = fold(&column.name);
        let folder = file.constants.iter().rfind(|(folder, _)| fold(folder) == name).map(|(_, value)| value.as_str());
        // A key that a JSON object leaves out is NULL, but one that no object has is more likely misspelled.
        let sparse = (file.format == Format::JsonLines || names.is_empty()) && anywhere.contains(&name);
        if held.contains(&name) || (sparse && folder.is_none()) {
            return Ok(None);
        }
        if folder.is_none() && !allow_missing {
            return Err(file.error(missing(&column.name, names)));
        }
        let mut builder = Builder::new(column, &notation, 1);
        builder
            .push(&Cell::new(folder.unwrap_or(""), Form::Bare))
            .map_err(|error| error.context(file.path.display()))?;
        Ok(Some(builder.finish()))
    };
    columns.iter().map(constant).collect()
}

fn missing(column: &str, names: &[String]) -> String {
    let found = match nearest(column, names.iter().map(String::as_str)) {
        Some(near) => format!("the nearest is {near:?}"),
        None => {
            format!("its columns are {:?}{}", &names[..names.len().min(12)], if names.len() > 12 { "…" } else { "" })
        }
    };
    format!("the file has no column {column:?} ({found}); set allow_missing = true to read it as NULL")
}
