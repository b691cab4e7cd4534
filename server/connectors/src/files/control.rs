//! GaianDB's control files, which say how the text files near them are read.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use keyway_catalog::definition::{FileOptions, Format, Located, nearest};
use keyway_catalog::read_properties;
use keyway_protocol::{Result, fold, same_name};

const DEFAULTS: &str = "FileImportDefaults.properties";
const FOLDER: &str = "FileImportControls";
/// The last four change nothing: a row may always end in a delimiter, and numbers have no locale.
const KEYS: [&str; 12] = [
    "RecordSeparator",
    "FieldSeparator",
    "FieldStartDelimiter",
    "FieldEndDelimiter",
    "ColumnWidths",
    "Format",
    "ColumnDefinition",
    "DataCodeset",
    "HasDelimeterAtEnd",
    "Version",
    "MessageFile",
    "DataLocale",
];

/// A local text file's options, completed by its control file. Without one, only a GaianDB source's are.
pub fn apply(path: &Path, workspace: &Path, given: Arc<FileOptions>) -> Result<Arc<FileOptions>> {
    let control = match find(path, workspace) {
        Some(control) => Control::read(&control)?,
        None if given.gaian => Control::default(),
        None => return Ok(given),
    };
    control.complete(FileOptions::clone(&given), path).map(Arc::new)
}

/// Beside the file, and then in the workspace under ever shorter ends of the file's path.
fn find(path: &Path, workspace: &Path) -> Option<PathBuf> {
    let (mut own, controls) = (path.file_name()?.to_owned(), workspace.join(FOLDER));
    own.push(".properties");
    let within = |folder: PathBuf| [folder.join(&own), folder.join(DEFAULTS)].into_iter().find(|it| it.is_file());
    within(path.parent()?.into()).or_else(|| {
        let absolute = controls.is_dir().then(|| std::path::absolute(path).ok())??;
        let mut names = Vec::new();
        for component in absolute.parent()?.components() {
            match component {
                Component::Normal(name) => names.push(name),
                Component::ParentDir => _ = names.pop(),
                _ => {}
            }
        }
        (0..=names.len()).find_map(|skipped| within(controls.join(PathBuf::from_iter(&names[skipped..]))))
    })
}

/// The keys that have a value.
#[derive(Default)]
struct Control(HashMap<&'static str, Located<String>>);

impl Control {
    fn read(path: &Path) -> Result<Control> {
        let mut control = Control::default();
        for (key, value) in read_properties(path)? {
            let text = if value.trim().is_empty() { &value } else { value.trim() };
            let value = Located::new(text.to_owned(), format!("{}, {key}", path.display()));
            let Some(key) = KEYS.into_iter().find(|known| same_name(known, &key)) else {
                let hint = nearest(&key, KEYS).map(|near| format!("did you mean {near}?"));
                let hint = hint.unwrap_or_else(|| format!("it has {}", KEYS.join(", ")));
                return Err(value.error(format!("a control file has no such key; {hint}")));
            };
            control.0.extend((!value.is_empty()).then_some((key, value)));
        }
        Ok(control)
    }

    fn get<T>(&self, key: &str, expected: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<Located<T>>> {
        let read = |text: &Located<String>| {
            let wrong = || text.error(format!("expected {expected}, found {:?}", **text));
            read(text).map(|value| Located::new(value, text.place())).ok_or_else(wrong)
        };
        self.0.get(key).map(read).transpose()
    }

    /// An option that the source gives stands.
    fn complete(&self, mut options: FileOptions, path: &Path) -> Result<FileOptions> {
        let line_ends = ["lf", "cr", "cr-lf", "new line", "\n", "\r", "\r\n"];
        self.get("RecordSeparator", "LF, CR, CR-LF or New Line", |it| line_ends.contains(&&*fold(it)).then_some(()))?;
        let is_fixed =
            self.get("Format", "ASCII_DELIMITED or ASCII_FIXED", |it| either(it, "ASCII_FIXED", "ASCII_DELIMITED"))?;
        let header = self.get("ColumnDefinition", "TRUE or FALSE", |it| either(it, "TRUE", "FALSE"))?;
        let place = path.display().to_string();
        options.header = options.header.or(header).or_else(|| Some(Located::new(false, &place)));
        options.encoding = options.encoding.or(self.get("DataCodeset", "", |it| Some(it.replace('_', "-")))?);
        if options.widths.is_some() {
            return Ok(options);
        }
        let is_delimited = options.delimiter.is_some() || options.format.as_deref() == Some(&Format::Csv);
        if !is_delimited && is_fixed.as_deref().copied().unwrap_or(self.0.contains_key("ColumnWidths")) {
            let width = |text: &str| text.trim().parse().ok().filter(|width| (1..=1_000_000).contains(width));
            options.widths =
                self.get("ColumnWidths", "widths such as 4,20,8", |it| it.split(',').map(width).collect())?;
            return match is_fixed.filter(|_| options.widths.is_none()) {
                Some(format) => Err(format.error("fixed-width text needs ColumnWidths")),
                None => Ok(options),
            };
        }
        let character = |key| self.get(key, "Tab, Space, Comma, Semicolon or one ASCII character", character);
        let delimiter =
            options.delimiter.or(character("FieldSeparator")?).unwrap_or_else(|| Located::new(b',', &place));
        let (start, end) = (character("FieldStartDelimiter")?, character("FieldEndDelimiter")?);
        let [opens, closes] = [&start, &end].map(|quote| quote.as_deref().copied().unwrap_or(b'"'));
        if let Some(quote) = start.or(end).filter(|_| options.quote.is_none()) {
            if opens != closes {
                return Err(quote.error("FieldStartDelimiter and FieldEndDelimiter must be the same character"));
            }
            options.quote = Some(Located::new(Some(opens), quote.place()));
        }
        if options.quote.as_deref().map_or(Some(b'"'), |quote| *quote) == Some(*delimiter) {
            return Err(delimiter.error("this is also the quote"));
        }
        Ok(FileOptions { delimiter: Some(delimiter), ..options })
    }
}

fn either(text: &str, yes: &str, no: &str) -> Option<bool> {
    [yes, no].into_iter().find(|word| word.eq_ignore_ascii_case(text)).map(|word| word == yes)
}

fn character(text: &str) -> Option<u8> {
    match (&*fold(text), text.as_bytes()) {
        ("tab", _) => Some(b'\t'),
        ("space", _) => Some(b' '),
        ("comma", _) => Some(b','),
        ("semicolon", _) => Some(b';'),
        (_, [byte]) if !matches!(byte, b'\r' | b'\n') => Some(*byte),
        _ => None,
    }
}
