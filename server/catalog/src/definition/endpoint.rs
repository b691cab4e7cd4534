//! A resource of a web service: how it is asked, and where the rows are in its replies.

use keyway_protocol::{Result, fold};
use serde::{Deserialize, Serialize};

use super::document::{Item, Located};

pub(super) const KEYS: &str = "endpoint format rows fields parameters paging not_found max_pages read_ahead cache";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    /// What follows the connection's URL. A column's name in braces stands for its value.
    pub template: Located<String>,
    pub is_xml: bool,
    /// The path of the rows in a reply.
    pub rows: Option<Located<String>>,
    /// Columns, each with its path in a row.
    pub fields: Vec<(String, Located<String>)>,
    /// Columns, each with the query parameter by which the service can filter on it.
    pub parameters: Vec<(String, Located<String>)>,
    pub paging: Paging,
    /// The path of the number of rows in all pages.
    pub total: Option<Located<String>>,
    /// Whether a 404, or a reply that lacks the place of the rows, says that there are none.
    pub may_be_absent: bool,
    pub max_pages: u32,
    /// In pages.
    pub read_ahead: u32,
    /// In seconds; 0 is none.
    pub cache: u32,
}

/// How the next page is asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Paging {
    Never,
    /// By the header `Link`, if a reply has one.
    Link,
    /// By the URL at this path.
    Next(Located<String>),
    Cursor {
        parameter: String,
        path: Located<String>,
    },
    Page {
        parameter: String,
        first: u32,
    },
    Offset {
        parameter: String,
        first: u32,
    },
}

impl Endpoint {
    pub(super) fn read(source: &Item) -> Result<Endpoint> {
        let number = |key, range, default| Ok(source.optional(key, |item| item.integer(range))?.unwrap_or(default));
        let either =
            |key, no, yes| Ok(source.optional(key, |it| it.choice(&[(no, false), (yes, true)]))? == Some(true));
        let (paging, total) = source.optional("paging", Paging::read)?.unwrap_or((Paging::Link, None));
        Ok(Endpoint {
            template: source.required("endpoint")?.located(template)?,
            is_xml: either("format", "json", "xml")?,
            rows: path(source, "rows")?,
            fields: source.by_column("fields", Item::text)?,
            parameters: source.by_column("parameters", Item::text)?,
            paging,
            total,
            may_be_absent: either("not_found", "error", "empty")?,
            max_pages: number("max_pages", 1..=10_000_000, 100_000)?,
            read_ahead: number("read_ahead", 1..=64, 2)?,
            cache: number("cache", 0..=u32::MAX, 0)?,
        })
    }

    /// The columns that the template names, in order.
    pub fn arguments(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        self.template.split(['{', '}']).skip(1).step_by(2).filter(|name| seen.insert(fold(name))).collect()
    }

    /// Without its query, which may hold a key.
    pub fn shown(&self) -> &str {
        self.template.split('?').next().unwrap_or_default()
    }
}

fn path(owner: &Item, key: &str) -> Result<Option<Located<String>>> {
    owner.optional(key, |item| item.located(Item::text))
}

fn template(item: &Item) -> Result<String> {
    let text = item.string()?;
    let is_name = |name: &str| !name.is_empty() && !name.contains(['/', '?']);
    let mut parts = text.split('{');
    let is_paired = parts.next().is_some_and(|first| !first.contains('}'))
        && parts.all(|part| part.split_once('}').is_some_and(|(name, rest)| is_name(name) && !rest.contains('}')));
    if !is_paired {
        return Err(item.error("braces hold a column's name, as in \"users/{id}\"; write others as %7B and %7D"));
    } else if text.contains(['#', '\\']) || text.split('?').next().is_some_and(|path| path.contains("://")) {
        return Err(item.error("an endpoint is a path and a query, which follow the connection's URL"));
    }
    Ok(text)
}

impl Paging {
    /// With the path of the total.
    fn read(item: &Item) -> Result<(Paging, Option<Located<String>>)> {
        if !item.is_table() {
            return Ok((item.choice(&[("none", &Paging::Never), ("link", &Paging::Link)])?.clone(), None));
        }
        let text = |key| item.optional(key, Item::text);
        let first = |default| item.optional("first", |it| it.integer(0..=u32::MAX)).map(|it| it.unwrap_or(default));
        let (paging, keys) = if let Some(parameter) = text("page")? {
            (Paging::Page { parameter, first: first(1)? }, "page first total")
        } else if let Some(parameter) = text("offset")? {
            (Paging::Offset { parameter, first: first(0)? }, "offset first total")
        } else if let Some(parameter) = text("cursor")? {
            (Paging::Cursor { parameter, path: item.required("from")?.located(Item::text)? }, "cursor from total")
        } else if let Some(path) = path(item, "next")? {
            (Paging::Next(path), "next total")
        } else {
            return Err(item.error("expected one of the keys page, offset, cursor and next"));
        };
        item.allow(keys)?;
        Ok((paging, path(item, "total")?))
    }
}
