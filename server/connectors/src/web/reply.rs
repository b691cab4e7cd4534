//! One reply of a service, and the values in it, whether it is JSON or XML.

use std::borrow::Cow;
use std::io::Read;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use keyway_protocol::{Result, SqlState};
use regex::Regex;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, LINK};
use url::Url;

use super::{failed, xml_path};
use crate::cells::Cell;
use crate::json_path::{self, Json};

static LINKS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<([^>]*)>((?:[^,"]|"[^"]*")*)"#));
static PARAMETERS: LazyLock<Regex> = LazyLock::new(|| pattern(r#";\s*([^\s;=]+)\s*=\s*(?:"([^"]*)"|([^\s;]*))"#));
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^<\?xml[^>]*encoding\s*=\s*["']([^"']*)"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

pub struct Reply {
    /// After any redirects.
    pub url: Url,
    pub body: Vec<u8>,
    pub has_no_content: bool,
    /// Of the header `Link`.
    pub next: Option<String>,
    charset: Option<String>,
    is_zipped: bool,
    max_bytes: usize,
}

pub enum Node<'a> {
    Json(Json<'a>),
    Xml(roxmltree::Node<'a, 'a>),
}

pub enum Path {
    Json(json_path::Path),
    Xml(xml_path::Path),
}

/// One of the `; name=value` that end a header.
fn parameter<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let found = PARAMETERS.captures_iter(text).find(|parameter| parameter[1].eq_ignore_ascii_case(name))?;
    Some(found.get(2).or(found.get(3))?.as_str())
}

impl Reply {
    pub fn new(url: Url, headers: &HeaderMap, max_bytes: usize) -> Reply {
        let all = |name| headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let is_next = |relations: &str| relations.split_whitespace().any(|it| it.eq_ignore_ascii_case("next"));
        let next = |links: Cow<str>| {
            let link = LINKS.captures_iter(&links).find(|link| parameter(&link[2], "rel").is_some_and(is_next))?;
            Some(link[1].to_owned())
        };
        Reply {
            url,
            body: Vec::new(),
            has_no_content: false,
            next: all(LINK).find_map(next),
            charset: all(CONTENT_TYPE).find_map(|kind| parameter(&kind, "charset").map(String::from)),
            is_zipped: all(CONTENT_ENCODING).any(|coding| coding.eq_ignore_ascii_case("gzip")),
            max_bytes,
        }
    }

    pub fn check_size(&self, bytes: u64) -> Result<()> {
        if bytes > self.max_bytes as u64 {
            let limit = self.max_bytes >> 20;
            let message = format!("the reply is over {limit} MB; ask for smaller pages, or raise max_reply_mb");
            return Err(SqlState::LIMIT_EXCEEDED.error(message));
        }
        Ok(())
    }

    /// Whether to read it would hold up a runtime's other tasks.
    pub fn is_heavy(&self) -> bool {
        self.body.len() > if self.is_zipped { 2 << 10 } else { 128 << 10 }
    }

    pub fn parse<T>(&self, is_xml: bool, read: impl FnOnce(&Node) -> Result<T>) -> Result<T> {
        let mut unzipped = Vec::new();
        if self.is_zipped {
            let read = flate2::read::MultiGzDecoder::new(&*self.body)
                .take(self.max_bytes as u64 + 1)
                .read_to_end(&mut unzipped);
            self.check_size(read.map_err(|why| failed(format!("the reply is not valid gzip: {why}")))? as u64)?;
        }
        let text = self.decoded(if self.is_zipped { &unzipped } else { &self.body }, is_xml)?;
        if !is_xml {
            let advice = if text.trim_start().starts_with('<') { "; for XML, set format = \"xml\"" } else { "" };
            return read(&Node::Json(Json::parse(&text).map_err(|why| failed(format!("{why}{advice}")))?));
        }
        // Entities could make a text far longer than its reply.
        let options = roxmltree::ParsingOptions { allow_dtd: !text.contains("<!ENTITY"), ..Default::default() };
        let document =
            roxmltree::Document::parse_with_options(text.trim_start(), options).map_err(|why| match why {
                roxmltree::Error::DtdDetected => failed("the XML declares entities, which are not expanded"),
                why => failed(format!("the XML is not valid: {why}")),
            })?;
        read(&Node::Xml(document.root()))
    }

    fn decoded<'a>(&self, bytes: &'a [u8], is_xml: bool) -> Result<Cow<'a, str>> {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(if is_xml { 200 } else { 0 })]);
        let declared = || Some(DECLARATION.captures(&start)?.get(1)?.as_str());
        let encoding = match self.charset.as_deref().or_else(declared) {
            Some(label) => {
                Encoding::for_label(label.as_bytes()).ok_or_else(|| failed("the reply's charset is unknown"))?
            }
            None => UTF_8,
        };
        match encoding.decode(bytes) {
            (text, _, false) => Ok(text),
            (_, encoding, true) => Err(failed(format!("the reply is not valid {}", encoding.name()))),
        }
    }
}

impl Path {
    pub fn parse(text: &str, is_xml: bool) -> Result<Path, String> {
        if is_xml { xml_path::Path::parse(text).map(Path::Xml) } else { json_path::Path::parse(text).map(Path::Json) }
    }

    /// The part of a row that has a column's name.
    pub fn column(name: &str, is_xml: bool) -> Path {
        if is_xml { Path::Xml(xml_path::Path::column(name)) } else { Path::Json(json_path::Path::column(name)) }
    }
}

impl<'a> Node<'a> {
    /// `None` if there is no such part.
    pub fn value(&self, path: &Path) -> Result<Option<Cell<'a>>> {
        match (self, path) {
            (Node::Json(json), Path::Json(path)) => path.value(json),
            (Node::Xml(node), Path::Xml(path)) => path.value(*node),
            _ => unreachable!("an endpoint has one format"),
        }
    }

    /// `None` if the place where they would be is not there.
    pub fn rows(&self, path: &Path) -> Result<Option<Vec<Node<'a>>>> {
        Ok(match (self, path) {
            (Node::Json(json), Path::Json(path)) => path.rows(json)?.map(|it| it.into_iter().map(Node::Json).collect()),
            (Node::Xml(node), Path::Xml(path)) => {
                path.elements(*node)?.map(|it| it.into_iter().map(Node::Xml).collect())
            }
            _ => unreachable!("an endpoint has one format"),
        })
    }

    /// To be read and dropped. A page whose rows all stayed taken apart would need many times its size.
    pub fn copy(&self) -> Node<'a> {
        match self {
            Node::Json(json) => Node::Json(json.whole()),
            Node::Xml(node) => Node::Xml(*node),
        }
    }

    /// Of its own parts.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(match self {
            Node::Json(json) => json.names()?.iter().map(ToString::to_string).collect(),
            Node::Xml(node) => xml_path::parts(*node).map(|part| part.name().into()).collect(),
        })
    }

    pub fn can_have_names(&self) -> bool {
        !matches!(self, Node::Json(json) if !json.text().starts_with('{'))
    }

    /// As it is written.
    pub fn text(&self) -> &'a str {
        match self {
            Node::Json(json) => json.text(),
            Node::Xml(node) => &node.document().input_text()[node.range()],
        }
    }
}
