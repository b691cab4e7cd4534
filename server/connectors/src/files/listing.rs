//! Finds the files that a path, a glob or a folder names, and the format of each.

use std::fmt::Display;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use keyway_catalog::definition::{FileOptions, Files, Format, Located, nearest};
use keyway_protocol::{Error, Result, SqlState};
use percent_encoding::percent_decode_str;

/// What Spark and Hive leave beside their data.
const BOOKKEEPING: [&str; 6] = ["_SUCCESS", "_temporary", "_metadata", "_common_metadata", "_started_", "_committed_"];
/// How the names end of the backups and unfinished files that editors, browsers and copying tools leave.
const LEFTOVERS: [&str; 13] = [
    "~",
    "#",
    ".bak",
    ".backup",
    ".old",
    ".orig",
    ".swp",
    ".tmp",
    ".temp",
    ".partial",
    ".crdownload",
    ".filepart",
    "._copying_",
];
const UNREADABLE: [&str; 10] = ["zip", "zst", "bz2", "xz", "7z", "xls", "xlsx", "ods", "orc", "avro"];
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

pub struct InputFile {
    pub path: PathBuf,
    pub bytes: u64,
    modified: Option<SystemTime>,
    pub format: Format,
    pub gzipped: bool,
    pub options: Arc<FileOptions>,
    /// The `name=value` folders of its path. An empty value is NULL.
    pub folders: Vec<(String, String)>,
}

/// The files of a source, in the order of their paths.
pub fn list(source: &Files) -> Result<Vec<InputFile>> {
    let named = source.folder.join(&*source.path);
    let mut paths = Vec::new();
    if named.exists() {
        descend(named.clone(), &mut paths)?;
    } else {
        let folder = glob::Pattern::escape(&source.folder.to_string_lossy());
        let pattern = Path::new(&folder).join(&*source.path);
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        for path in
            glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| source.path.error(error.msg))?
        {
            let path = path.map_err(|error| Error::io(error.path().to_owned().display(), error.into()))?;
            // A leftover is read only by a pattern that itself ends as one does.
            let is_unwanted = is_leftover(&path) && !has_leftover_name(&named);
            if !is_unwanted && !within(&path, source).iter().any(|name| is_bookkeeping(&name.to_string_lossy())) {
                descend(path, &mut paths)?;
            }
        }
    }
    if paths.is_empty() {
        return Err(source.path.error(format!("no file matches {}{}", named.display(), suggestion(&named))));
    }
    paths.sort();
    paths.dedup();
    if let Some((copy, original)) = paths.iter().find_map(|path| Some((path, original(path, &paths)?))) {
        let (copy, original) = (copy.display(), original.display());
        let advice = "set a path that matches only one of them, or list both in from if their rows differ";
        return Err(source.path.error(format!("{copy} may be a copy of {original}; {advice}")));
    }
    let options = Arc::new(source.options.clone());
    paths.into_iter().map(|path| InputFile::new(path, source, &options)).collect()
}

/// The part of a path that the source itself spells or matches.
fn within<'a>(path: &'a Path, source: &Files) -> &'a Path {
    let folder = source.folder.strip_prefix(".").unwrap_or(&source.folder);
    path.strip_prefix(&source.folder).or_else(|_| path.strip_prefix(folder)).unwrap_or(path)
}

fn is_bookkeeping(name: &str) -> bool {
    BOOKKEEPING.iter().any(|known| name == *known || (known.ends_with('_') && name.starts_with(known)))
}

fn is_leftover(path: &Path) -> bool {
    has_leftover_name(path) && !path.is_dir()
}

fn has_leftover_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with("~$") || LEFTOVERS.iter().any(|end| name.ends_with(end))
}

/// The one of the `sorted` paths whose name this one continues past the extension, as `a.csv.1` does `a.csv`.
fn original(path: &Path, sorted: &[PathBuf]) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let starts = name.match_indices(['.', '_', '-', ' ']).map(|(end, _)| path.with_file_name(&name[..end]));
    starts.filter(|start| start.extension().is_some()).find(|start| sorted.binary_search(start).is_ok())
}

fn descend(path: PathBuf, files: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        files.push(path);
        return Ok(());
    }
    let unreadable = |cause| Error::io(path.display(), cause);
    for entry in fs::read_dir(&path).map_err(unreadable)? {
        let name = entry.map_err(unreadable)?.file_name();
        let (inner, name) = (path.join(&name), name.to_string_lossy());
        if !name.starts_with('.') && !is_bookkeeping(&name) && !is_leftover(&inner) {
            descend(inner, files)?;
        }
    }
    Ok(())
}

fn suggestion(missing: &Path) -> String {
    let neighbours = fs::read_dir(missing.with_file_name(".")).into_iter().flatten().flatten();
    let names = Vec::from_iter(neighbours.filter_map(|entry| entry.file_name().into_string().ok()));
    let near = nearest(&missing.file_name().unwrap_or_default().to_string_lossy(), names.iter().map(String::as_str));
    near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default()
}

impl InputFile {
    fn new(path: PathBuf, source: &Files, options: &Arc<FileOptions>) -> Result<InputFile> {
        let metadata = fs::metadata(&path).map_err(|cause| Error::io(path.display(), cause))?;
        if !metadata.is_file() {
            return Err(source.path.error(format!("{} is not a regular file", path.display())));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let (name, gzipped) = name.strip_suffix(".gz").map_or((&*name, false), |name| (name, true));
        let format = match (&options.format, name.rsplit_once('.').unwrap_or_default().1) {
            (Some(format), _) => **format,
            (None, "parquet" | "parq" | "pq") => Format::Parquet,
            (None, "jsonl" | "ndjson" | "json") => Format::JsonLines,
            (None, extension) if UNREADABLE.contains(&extension) => {
                let formats = "CSV, fixed-width text and JSON Lines, plain or gzipped, and Parquet";
                return Err(source.path.error(format!("{} cannot be read; the formats are {formats}", path.display())));
            }
            (None, _) if options.widths.is_some() => Format::FixedWidth,
            (None, _) => Format::Csv,
        };
        check_options(options, format, &path)?;
        let folders = within(&path, source).parent().into_iter().flatten().filter_map(|folder| {
            let (name, value) = folder.to_str()?.split_once('=').filter(|(name, _)| !name.is_empty())?;
            let decoded = |text| percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned();
            Some((decoded(name), if value == NULL_FOLDER { String::new() } else { decoded(value) }))
        });
        let (folders, modified) = (folders.collect(), metadata.modified().ok());
        Ok(InputFile { path, bytes: metadata.len(), modified, format, gzipped, options: options.clone(), folders })
    }

    pub fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|cause| Error::io(self.path.display(), cause))
    }

    /// A file is read more than once, and its fingerprint, types and rows must all be of one content.
    pub fn check_unchanged(&self) -> Result<()> {
        match fs::metadata(&self.path).is_ok_and(|now| (now.len(), now.modified().ok()) == (self.bytes, self.modified))
        {
            true => Ok(()),
            false => Err(self.error("the file changed while it was being read")),
        }
    }

    pub fn error(&self, message: impl Display) -> Error {
        SqlState::BAD_FILE.error(format!("{}: {message}", self.path.display()))
    }

    pub fn column(&self, name: &str) -> String {
        format!("{}: column {name:?}", self.path.display())
    }

    pub fn line(&self, line: u64) -> String {
        format!("{}, line {line}", self.path.display())
    }
}

/// Refuses an option that would have no effect.
fn check_options(options: &FileOptions, format: Format, path: &Path) -> Result<()> {
    fn only<T>(option: &Option<Located<T>>, applies: bool, path: &Path, format: &str) -> Result<()> {
        match option.as_ref().filter(|_| !applies) {
            Some(option) => Err(option.error(format!("this does not apply to {}, which is {format}", path.display()))),
            None => Ok(()),
        }
    }
    let name = match format {
        Format::Csv => "CSV",
        Format::FixedWidth => "fixed-width text",
        Format::JsonLines => "JSON Lines",
        Format::Parquet => "Parquet",
        Format::Spreadsheet => "a spreadsheet",
    };
    let (csv, fixed, text) = (format == Format::Csv, format == Format::FixedWidth, format != Format::Parquet);
    if let (true, None, Some(format)) = (fixed, &options.widths, &options.format) {
        return Err(format.error("fixed-width text needs widths, as in widths = [4, 20, 8]"));
    }
    only(&options.delimiter, csv, path, name)?;
    only(&options.quote, csv, path, name)?;
    only(&options.escape, csv, path, name)?;
    only(&options.widths, fixed, path, name)?;
    only(&options.header, csv || fixed, path, name)?;
    only(&options.empty_rows, csv || fixed, path, name)?;
    only(&options.decimal, csv || fixed, path, name)?;
    only(&options.thousands, csv || fixed, path, name)?;
    only(&options.null, text, path, name)?;
    only(&options.skip, text, path, name)?;
    only(&options.encoding, text, path, name)?;
    only(&options.date_format, text, path, name)
}
