//! Files as a source, and the options that say how to read them.

use std::path::{Path, PathBuf};

use keyway_protocol::Result;
use serde::{Deserialize, Serialize};

use super::document::{Item, Located};

/// The keys of a source that is files.
pub(super) const KEYS: &str = "path pattern format encoding delimiter quote escape header skip widths null empty empty_rows \
                               decimal thousands date_format round sheet cells merged gaian_workspace";

/// A file, a glob or a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Files {
    /// Where a relative path starts: the tablespace file's folder, or the source's `gaian_workspace`.
    pub folder: PathBuf,
    pub path: Located<String>,
    /// A regular expression that a file's path below `path` must match. Its named groups are constants.
    pub pattern: Option<Located<String>>,
    pub options: FileOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Csv,
    FixedWidth,
    JsonLines,
    Parquet,
    Spreadsheet,
}

/// What an unquoted field without characters is, in a column of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Empty {
    Null,
    Text,
}

/// What a row without any value is: a row of NULLs, or a spacer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EmptyRows {
    Keep,
    Skip,
}

/// Which of the cells that are merged into one have its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Merged {
    All,
    First,
}

/// An option that the tablespace file leaves out is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileOptions {
    pub format: Option<Located<Format>>,
    pub encoding: Option<Located<String>>,
    pub delimiter: Option<Located<u8>>,
    /// `Some(None)` turns quoting off.
    pub quote: Option<Located<Option<u8>>>,
    pub escape: Option<Located<u8>>,
    pub header: Option<Located<bool>>,
    /// Lines to pass over before the header or the first row.
    pub skip: Option<Located<u32>>,
    /// The characters that each field of a fixed-width file takes.
    pub widths: Option<Located<Vec<u32>>>,
    /// Unquoted texts that stand for NULL.
    pub null: Option<Located<Vec<String>>>,
    pub empty: Option<Located<Empty>>,
    pub empty_rows: Option<Located<EmptyRows>>,
    pub decimal: Option<Located<char>>,
    pub thousands: Option<Located<char>>,
    pub date_format: Option<Located<String>>,
    /// A spreadsheet's sheet, by name.
    pub sheet: Option<Located<String>>,
    /// The part of a sheet to read, such as `B3:F200`.
    pub cells: Option<Located<String>>,
    pub merged: Option<Located<Merged>>,
    /// Digits beyond a decimal's scale or beyond microseconds are rounded instead of refused.
    pub round: bool,
    /// Read as by GaianDB: text has commas and no header unless a control file says otherwise, and its columns are text.
    pub gaian: bool,
}

impl Files {
    pub(super) fn read(item: &Item, folder: &Path) -> Result<Files> {
        let (path, pattern, options) = match item.is_table() {
            true => (
                item.required("path")?.located(Item::text)?,
                item.optional("pattern", |pattern| pattern.located(Item::text))?,
                FileOptions::read(item)?,
            ),
            false => (item.located(Item::text)?, None, FileOptions::default()),
        };
        // A source is named after its path, so the path must hold no secret.
        if path.split_once("://").is_some_and(|(scheme, rest)| {
            !scheme.contains('/') && rest.split('/').next().is_some_and(|host| host.contains(['@', ':']))
        }) {
            return Err(path.error("a URL here has only a bucket and a path; put keys and an endpoint in a connection"));
        }
        let workspace = if options.gaian { Some(item.required("gaian_workspace")?.text()?) } else { None };
        Ok(Files {
            folder: workspace.map_or_else(|| folder.into(), |workspace| folder.join(workspace)),
            path,
            pattern,
            options,
        })
    }
}

impl FileOptions {
    fn read(source: &Item) -> Result<FileOptions> {
        fn option<T>(source: &Item, key: &str, read: impl Fn(&Item) -> Result<T>) -> Result<Option<Located<T>>> {
            source.optional(key, |item| item.located(read))
        }
        let formats = [
            ("csv", Format::Csv),
            ("fixed", Format::FixedWidth),
            ("jsonl", Format::JsonLines),
            ("parquet", Format::Parquet),
            ("spreadsheet", Format::Spreadsheet),
        ];
        let quote = |item: &Item| if item.string()?.is_empty() { Ok(None) } else { character(item).map(Some) };
        let groupings = [(",", ','), (".", '.'), (" ", ' '), ("'", '\'')];
        let empty_rows = [("keep", EmptyRows::Keep), ("skip", EmptyRows::Skip)];
        let options = FileOptions {
            format: option(source, "format", |item| item.choice(&formats))?,
            encoding: option(source, "encoding", |item| item.text())?,
            delimiter: option(source, "delimiter", character)?,
            quote: option(source, "quote", quote)?,
            escape: option(source, "escape", character)?,
            header: option(source, "header", |item| item.boolean())?,
            skip: option(source, "skip", |item| item.integer(0..=1_000_000))?,
            widths: option(source, "widths", |list| list.at_least_one(|item| item.integer(1..=1_000_000)))?,
            null: option(source, "null", |list| list.each(Item::string))?,
            empty: option(source, "empty", |item| item.choice(&[("null", Empty::Null), ("text", Empty::Text)]))?,
            empty_rows: option(source, "empty_rows", |item| item.choice(&empty_rows))?,
            decimal: option(source, "decimal", |item| item.choice(&[(".", '.'), (",", ',')]))?,
            thousands: option(source, "thousands", |item| item.choice(&groupings))?,
            date_format: option(source, "date_format", |item| item.text())?,
            sheet: option(source, "sheet", |item| item.text())?,
            cells: option(source, "cells", |item| item.text())?,
            merged: option(source, "merged", |item| item.choice(&[("all", Merged::All), ("first", Merged::First)]))?,
            round: source.optional("round", Item::boolean)?.unwrap_or(false),
            gaian: source.get("gaian_workspace")?.is_some(),
        };
        if let (Some(decimal), Some(thousands)) = (&options.decimal, &options.thousands)
            && **decimal == **thousands
        {
            return Err(thousands.error("this is also the decimal mark"));
        }
        if let Some(delimiter) = &options.delimiter {
            let quote = options.quote.as_deref().map_or(Some(b'"'), |quote| *quote);
            if [quote, options.escape.as_deref().copied()].contains(&Some(**delimiter)) {
                return Err(delimiter.error("this is also the quote or the escape"));
            }
        }
        Ok(options)
    }
}

fn character(item: &Item) -> Result<u8> {
    match item.string()?.as_bytes() {
        br"\t" => Ok(b'\t'),
        [byte] if !matches!(byte, b'\r' | b'\n') => Ok(*byte),
        _ => Err(item.error("expected one ASCII character that does not end a line")),
    }
}
