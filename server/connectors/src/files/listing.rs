//! Finds the files that a path, a glob or a folder names, and the format of each.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use keyway_catalog::definition::{FileOptions, Files, Format, Located, nearest};
use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use regex::Regex;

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
    /// Changes whenever the content does.
    pub stamp: String,
    pub format: Format,
    pub gzipped: bool,
    pub options: Arc<FileOptions>,
    /// The `name=value` folders of its path, then the groups of the source's pattern. An empty value is NULL.
    pub folders: Vec<(String, String)>,
}

/// The files of a source, in the order of their paths.
pub fn list(source: &Files, folder: &Path) -> Result<Vec<InputFile>> {
    let named = folder.join(&*source.path);
    let mut paths = Vec::new();
    if named.exists() {
        descend(named.clone(), &mut paths)?;
    } else {
        let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(&*source.path);
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        for path in
            glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| source.path.error(error.msg))?
        {
            let path = path.map_err(|error| Error::io(error.path().to_owned().display(), error.into()))?;
            // A leftover is read only by a pattern that itself ends as one does.
            let is_unwanted = is_leftover(&path) && !has_leftover_name(&named);
            if !is_unwanted && !within(&path, folder).iter().any(|name| is_bookkeeping(&name.to_string_lossy())) {
                descend(path, &mut paths)?;
            }
        }
    }
    if paths.is_empty() {
        return Err(source.path.error(format!("no file matches {}{}", named.display(), suggestion(&named))));
    }
    let regex = source.pattern.as_ref().map(compiled).transpose()?;
    let base = base(&source.path, folder, paths == [named.as_path()], named.is_dir());
    if let (Some(regex), Some(pattern)) = (&regex, &source.pattern) {
        let example = below(&paths[0], &base);
        paths.retain(|path| regex.is_match(&below(path, &base)));
        if paths.is_empty() {
            return Err(pattern.error(format!("no file matches; it must match all of a path such as {example:?}")));
        }
    }
    paths.sort();
    paths.dedup();
    if let Some((copy, original)) = paths.iter().find_map(|path| Some((path, original(path, &paths)?))) {
        let (copy, original) = (copy.display(), original.display());
        let advice = "set a path that matches only one of them, or list both in from if their rows differ";
        return Err(source.path.error(format!("{copy} may be a copy of {original}; {advice}")));
    }
    let options = Arc::new(source.options.clone());
    let file = |path: PathBuf| {
        let mut constants = folders(within(&path, folder));
        constants.extend(regex.iter().flat_map(|regex| groups(regex, &below(&path, &base))));
        InputFile::new(path, constants, source, &options)
    };
    paths.into_iter().map(file).collect()
}

/// The folder below which a pattern applies: the last one that the path spells out.
fn base(path: &str, folder: &Path, is_file: bool, is_folder: bool) -> PathBuf {
    let spelled = if is_file || is_folder { path } else { path.split(['*', '?', '[']).next().unwrap_or_default() };
    folder.join(if is_folder { path } else { spelled.rfind('/').map_or("", |end| &spelled[..=end]) })
}

fn below(path: &Path, base: &Path) -> String {
    Vec::from_iter(within(path, base).iter().map(|name| name.to_string_lossy())).join("/")
}

/// Compiling a pattern takes longer than the listing that every query makes.
fn compiled(pattern: &Located<String>) -> Result<Arc<Regex>> {
    static COMPILED: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    if let Some(regex) = COMPILED.lock().get(&**pattern) {
        return Ok(regex.clone());
    }
    let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{})$", **pattern)));
    let (regex, mut known) = (Arc::new(whole.map_err(|error| pattern.error(error))?), COMPILED.lock());
    if known.len() == 1024 {
        known.clear();
    }
    known.insert(pattern.to_string(), regex.clone());
    Ok(regex)
}

fn groups(regex: &Regex, path: &str) -> Vec<(String, String)> {
    let found = regex.captures(path);
    let value = |name| found.as_ref().and_then(|found| found.name(name)).map_or("", |value| value.as_str());
    regex.capture_names().flatten().map(|name| (name.into(), value(name).into())).collect()
}

fn folders(path: &Path) -> Vec<(String, String)> {
    let constant = |folder: &std::ffi::OsStr| {
        let (name, value) = folder.to_str()?.split_once('=').filter(|(name, _)| !name.is_empty())?;
        let decoded = |text| percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned();
        Some((decoded(name), if value == NULL_FOLDER { String::new() } else { decoded(value) }))
    };
    path.parent().into_iter().flatten().filter_map(constant).collect()
}

fn stamp(metadata: &fs::Metadata) -> String {
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = metadata.created().ok();
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    format!("{} {} {identity:?}", metadata.len(), modified.unwrap_or_default().as_nanos())
}

/// Two writes within one tick of the file system's clock leave the same stamp, so a file is read only after that tick.
fn let_settle(metadata: &fs::Metadata) {
    const TICK: Duration = Duration::from_millis(10);
    if let Some(age) = metadata.modified().ok().and_then(|time| time.elapsed().ok()).filter(|age| *age < TICK) {
        std::thread::sleep(TICK - age);
    }
}

/// The part of a path that the source itself spells or matches.
fn within<'a>(path: &'a Path, folder: &Path) -> &'a Path {
    let bare = folder.strip_prefix(".").unwrap_or(folder);
    path.strip_prefix(folder).or_else(|_| path.strip_prefix(bare)).unwrap_or(path)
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
    pub fn new(
        path: PathBuf,
        folders: Vec<(String, String)>,
        source: &Files,
        options: &Arc<FileOptions>,
    ) -> Result<InputFile> {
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
        let_settle(&metadata);
        let (bytes, stamp) = (metadata.len(), stamp(&metadata));
        Ok(InputFile { path, bytes, stamp, format, gzipped, options: options.clone(), folders })
    }

    pub fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|cause| Error::io(self.path.display(), cause))
    }

    /// A file is read more than once, and its fingerprint, types and rows must all be of one content.
    pub fn check_unchanged(&self) -> Result<()> {
        match fs::metadata(&self.path).is_ok_and(|now| stamp(&now) == self.stamp) {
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
