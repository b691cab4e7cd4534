//! Which of the files that a path finds are a source's, and the constants in their paths.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keyway_catalog::definition::{Files, Located};
use keyway_protocol::Result;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::file::{Content, InputFile};

/// What Spark and Hive leave beside their data.
const BOOKKEEPING: [&str; 6] = ["_SUCCESS", "_temporary", "_metadata", "_common_metadata", "_started_", "_committed_"];
/// How the names end of the backups and unfinished files that editors, browsers and copying tools leave, and of
/// GaianDB's control files.
const LEFTOVERS: [&str; 14] = [
    ".properties",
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
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
pub const WILDCARDS: [char; 3] = ['*', '?', '['];

/// What a store has for a path.
pub struct Found {
    /// Where the path starts.
    pub root: PathBuf,
    /// The folder below which a pattern applies: the last one that the path spells out.
    pub base: PathBuf,
    /// At least one.
    pub files: Vec<(PathBuf, Content)>,
}

/// The files of a source, in the order of their paths.
pub fn select(source: &Files, Found { root, base, mut files }: Found) -> Result<Vec<InputFile>> {
    files.sort_by(|left, right| left.0.cmp(&right.0));
    files.dedup_by(|left, right| left.0 == right.0);
    let regex = source.pattern.as_ref().map(compiled).transpose()?;
    if let (Some(regex), Some(pattern)) = (&regex, &source.pattern) {
        let example = below(&files[0].0, &base);
        files.retain(|(path, _)| regex.is_match(&below(path, &base)));
        if files.is_empty() {
            return Err(pattern.error(format!("no file matches; it must match all of a path such as {example:?}")));
        }
    }
    let paths = Vec::from_iter(files.iter().map(|(path, _)| &**path));
    if let Some((copy, original)) = paths.iter().find_map(|path| Some((path, original(path, &paths)?))) {
        let (copy, original) = (copy.display(), original.display());
        let advice = "set a path that matches only one of them, or list both as sources if their rows differ";
        return Err(source.path.error(format!("{copy} may be a copy of {original}; {advice}")));
    }
    let options = Arc::new(source.options.clone());
    let file = |(path, content): (PathBuf, Content)| {
        let mut constants = folders(within(&path, &root));
        constants.extend(regex.iter().flat_map(|regex| groups(regex, &below(&path, &base))));
        InputFile::new(path, content, constants, options.clone(), &source.folder)
    };
    files.into_iter().map(file).collect()
}

/// The folders of a path that come before its last name, or before its first wildcard.
pub fn spelled_folders(path: &str, is_glob: bool) -> &str {
    let spelled = path.find(WILDCARDS).filter(|_| is_glob).map_or(path, |end| &path[..end]);
    spelled.rfind('/').map_or("", |end| &spelled[..=end])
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

/// The part of a path that the source itself spells or matches.
pub fn within<'a>(path: &'a Path, folder: &Path) -> &'a Path {
    let bare = folder.strip_prefix(".").unwrap_or(folder);
    path.strip_prefix(folder).or_else(|_| path.strip_prefix(bare)).unwrap_or(path)
}

pub fn is_bookkeeping(name: &str) -> bool {
    BOOKKEEPING.iter().any(|known| name == *known || (known.ends_with('_') && name.starts_with(known)))
}

/// Whether a name is left out of a folder that is read whole.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || is_bookkeeping(name)
}

/// Such a file is read only by a path or a glob that itself looks like one.
pub fn is_leftover(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with("~$") || LEFTOVERS.iter().any(|end| name.ends_with(end))
}

/// The one of the `sorted` paths whose name this one continues past the extension, as `a.csv.1` does `a.csv`.
fn original(path: &Path, sorted: &[&Path]) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let starts = name.match_indices(['.', '_', '-', ' ']).map(|(end, _)| path.with_file_name(&name[..end]));
    starts.filter(|start| start.extension().is_some()).find(|start| sorted.binary_search(&&**start).is_ok())
}
