//! One version of a file, wherever it is: its format and its bytes.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keyway_catalog::definition::{FileOptions, Format, Located};
use keyway_protocol::{Error, Result, SqlState, same_name};

use super::s3::{Download, Object};
use super::{control, stamp};

const UNREADABLE: [&str; 8] = ["zip", "zst", "bz2", "xz", "7z", "numbers", "orc", "avro"];
pub const CHANGED: &str = "the file changed while it was being read";

pub struct InputFile {
    /// Or its URL.
    pub path: PathBuf,
    pub content: Content,
    pub bytes: u64,
    /// Changes whenever the content does.
    pub stamp: String,
    pub format: Format,
    pub gzipped: bool,
    pub options: Arc<FileOptions>,
    /// The `name=value` folders of its path, then the groups of the source's pattern. An empty value is NULL.
    pub constants: Vec<(String, String)>,
}

pub enum Content {
    Local,
    Remote(Arc<Object>),
}

impl InputFile {
    pub fn new(
        path: PathBuf,
        content: Content,
        constants: Vec<(String, String)>,
        mut options: Arc<FileOptions>,
        workspace: &Path,
    ) -> Result<InputFile> {
        let (bytes, stamp) = match &content {
            Content::Local => stamp::examine(&path)?,
            Content::Remote(object) => (object.bytes, object.stamp()),
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let (name, gzipped) = name.strip_suffix(".gz").map_or((&*name, false), |name| (name, true));
        let mut format = match (&options.format, name.rsplit_once('.').unwrap_or_default().1) {
            (Some(format), _) => **format,
            (None, "parquet" | "parq" | "pq") => Format::Parquet,
            (None, "jsonl" | "ndjson" | "json") => Format::JsonLines,
            (None, "xlsx" | "xlsm" | "xlsb" | "xls" | "ods") => Format::Spreadsheet,
            (None, extension) if UNREADABLE.contains(&extension) => {
                let formats = "CSV, fixed-width text and JSON Lines, plain or gzipped, Parquet and spreadsheets";
                return Err(
                    SqlState::BAD_FILE.error(format!("{} cannot be read; the formats are {formats}", path.display()))
                );
            }
            (None, _) if options.widths.is_some() => Format::FixedWidth,
            (None, _) => Format::Csv,
        };
        if matches!((format, &content), (Format::Csv | Format::FixedWidth, Content::Local)) {
            options = control::apply(&path, workspace, options)?;
            format = if options.format.is_none() && options.widths.is_some() { Format::FixedWidth } else { format };
        }
        check_options(&options, format, &path)?;
        Ok(InputFile { path, content, bytes, stamp, format, gzipped, options, constants })
    }

    pub fn has_constant(&self, name: &str) -> bool {
        self.constants.iter().any(|(constant, _)| same_name(constant, name))
    }

    /// Also changes with the options, since a local file's may come from a control file.
    pub fn leaf_stamp(&self) -> String {
        let FileOptions { header, encoding, widths, delimiter, quote, .. } = &*self.options;
        match header.is_some() && !self.is_remote() {
            true => format!("{} {:?}", self.stamp, (header, encoding, widths, delimiter, quote)),
            false => self.stamp.clone(),
        }
    }

    /// Whether a column that nothing declares is text, whatever its values.
    pub fn is_untyped(&self) -> bool {
        self.options.gaian && matches!(self.format, Format::Csv | Format::FixedWidth)
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.content, Content::Remote(_))
    }

    /// Some of its bytes. [`InputFile::unreadable`] explains the reader's errors.
    pub fn read(&self, range: Range<u64>) -> Result<io::Take<Box<dyn Read + Send>>> {
        let input: Box<dyn Read + Send> = match &self.content {
            Content::Local => {
                let open = |mut file: File| file.seek(SeekFrom::Start(range.start)).map(|_| file);
                Box::new(File::open(&self.path).and_then(open).map_err(|cause| self.unreadable(cause))?)
            }
            Content::Remote(object) => Box::new(Download::new(object.clone(), range.clone())),
        };
        Ok(input.take(range.end - range.start))
    }

    pub fn unreadable(&self, cause: io::Error) -> Error {
        match cause.downcast::<Error>() {
            Ok(error) => error,
            Err(cause) if self.gzipped && cause.raw_os_error().is_none() => {
                self.error(format!("the gzip data is cut short or damaged ({cause})"))
            }
            Err(cause) => Error::io(self.path.display(), cause),
        }
    }

    /// A file is read more than once, and its fingerprint, types and rows must all be of one content.
    pub fn check_unchanged(&self) -> Result<()> {
        // Each request for a remote one names its version.
        if self.is_remote() || stamp::is_unchanged(&self.path, &self.stamp) { Ok(()) } else { Err(self.error(CHANGED)) }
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
    let [csv, fixed, json, sheet] =
        [Format::Csv, Format::FixedWidth, Format::JsonLines, Format::Spreadsheet].map(|it| it == format);
    let (table, text) = (csv || fixed || sheet, csv || fixed || json);
    if let (true, None, Some(format)) = (fixed, &options.widths, &options.format) {
        return Err(format.error("fixed-width text needs widths, as in widths = [4, 20, 8]"));
    }
    only(&options.delimiter, csv, path, name)?;
    only(&options.quote, csv, path, name)?;
    only(&options.escape, csv, path, name)?;
    only(&options.widths, fixed, path, name)?;
    only(&options.empty, csv || fixed, path, name)?;
    only(&options.header, table, path, name)?;
    only(&options.empty_rows, table, path, name)?;
    only(&options.decimal, table, path, name)?;
    only(&options.thousands, table, path, name)?;
    only(&options.null, text || sheet, path, name)?;
    only(&options.skip, text || sheet, path, name)?;
    only(&options.date_format, text || sheet, path, name)?;
    only(&options.sheet, sheet, path, name)?;
    only(&options.cells, sheet, path, name)?;
    only(&options.merged, sheet, path, name)?;
    only(&options.encoding, text, path, name)
}
