//! GaianDB's message storer, as a connection to a broker and a table with a source on it.

use keyway_protocol::Result;
use toml_edit::{DocumentMut, InlineTable, TableLike, Value};

use super::columns::Declared;
use super::{invalid, split, tables};
use crate::own::document;

pub const CONNECTION: &str = "MSGBROKER";
pub const TABLE: &str = "BROKER_MSGS";
/// It stays the same when the topic changes, and with it the stored messages.
pub const SOURCE: &str = "BROKER_MSGS_DS0";
const COLUMNS: &str = "TOPIC VARCHAR, T1 VARCHAR, T2 VARCHAR, T3 VARCHAR, T4 VARCHAR, T5 VARCHAR, MESSAGE VARCHAR, \
                       MSG_RECEIVED TIMESTAMPTZ";
/// The letters of Java's date formats, longest first.
const DATE_PARTS: [(&str, &str); 16] = [
    ("yyyy", "%Y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("SSS", "%3f"),
    ("yy", "%y"),
    ("MM", "%m"),
    ("dd", "%d"),
    ("HH", "%H"),
    ("hh", "%I"),
    ("mm", "%M"),
    ("ss", "%S"),
    ("M", "%m"),
    ("d", "%d"),
    ("H", "%H"),
    ("a", "%p"),
    ("Z", "%z"),
];

/// A part that is `None` stays as it is, and an empty one is removed.
#[derive(Clone, Default)]
pub struct Storer {
    pub host: Option<String>,
    pub port: Option<String>,
    pub topic: Option<String>,
    pub expiry_hours: Option<String>,
    pub columns: Option<String>,
}

impl Storer {
    /// The part that a property sets.
    pub fn part(&mut self, property: &str) -> Option<&mut Option<String>> {
        Some(match property {
            "MSGBROKER_HOST" => &mut self.host,
            "MSGBROKER_PORT" => &mut self.port,
            "MSGBROKER_TOPIC" => &mut self.topic,
            "MSGSTORER_ROWEXPIRY_HOURS" => &mut self.expiry_hours,
            "MSGSTORER_MSGCOLS" => &mut self.columns,
            _ => return None,
        })
    }

    pub fn apply(&self, file: &mut DocumentMut) -> Result<()> {
        let [host, topic] = [&self.host, &self.topic].map(|part| part.as_deref().map(str::trim));
        if host == Some("") || topic == Some("") {
            _ = tables::remove(file, TABLE);
        }
        let connections = document::find_or_add(file.as_table_mut(), "connections")?;
        if host == Some("") {
            document::remove(connections, CONNECTION);
            return Ok(());
        }
        let url = document::find(connections, CONNECTION).and_then(|it| document::text(it, "url"));
        let url = self.url(url.as_deref())?;
        document::set(document::find_or_add(connections, CONNECTION)?, "url", Some(url));

        if topic.is_some_and(|topic| !topic.is_empty()) && source(file).is_err() {
            tables::empty(file, TABLE)?;
            let table = tables::find(file, TABLE)?;
            document::set(table, "columns", Some(COLUMNS));
            let source = InlineTable::from_iter([("name", SOURCE), ("connection", CONNECTION), ("topic", "")]);
            document::set(table, "sources", Some(Value::from_iter([source])));
        }
        if let Some(topic) = topic.filter(|topic| !topic.is_empty()) {
            document::set(source(file)?, "topic", Some(topic));
        }
        if let Some(hours) = self.expiry_hours.as_deref().map(str::trim) {
            let seconds = hours.parse::<f64>().ok().filter(|hours| *hours > 0.0).map(|hours| (hours * 3600.0).ceil());
            if seconds.is_none() && !hours.is_empty() {
                return Err(invalid("MSGSTORER_ROWEXPIRY_HOURS takes a number above 0"));
            }
            document::set(source(file)?, "expiry", seconds.map(|seconds| seconds as i64));
        }
        self.columns.as_deref().map_or(Ok(()), |list| set_columns(file, list))
    }

    /// The host may begin with `mqtts://`.
    fn url(&self, earlier: Option<&str>) -> Result<String> {
        let (scheme, rest) = earlier.and_then(|url| url.split_once("://")).unwrap_or(("mqtt", ""));
        let (host, port) = rest.rsplit_once(':').filter(|_| !rest.ends_with(']')).unwrap_or((rest, ""));
        let (host, port) = (self.host.as_deref().unwrap_or(host).trim(), self.port.as_deref().unwrap_or(port).trim());
        let (scheme, host) = host.split_once("://").unwrap_or((scheme, host));
        let host = if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.into() };
        match port.parse::<std::num::NonZero<u16>>() {
            _ if host.is_empty() => Err(no_broker()),
            Ok(port) => Ok(format!("{scheme}://{host}:{port}")),
            Err(_) if port.is_empty() => Ok(format!("{scheme}://{host}")),
            Err(_) => Err(invalid("a broker's port is a number from 1 to 65535")),
        }
    }
}

fn no_broker() -> keyway_protocol::Error {
    invalid("there is no broker with a topic yet; call setmsgbrokerdetails first")
}

fn source(file: &mut DocumentMut) -> Result<&mut dyn TableLike> {
    let sources = document::tables(tables::find(file, TABLE).map_err(|_| no_broker())?, "sources");
    sources.into_iter().find(|source| source.contains_key("topic")).ok_or_else(no_broker)
}

/// The list has an entry for each piece of a message, which is empty for one that is passed over. A time's format, in
/// brackets after its type, takes one more piece for each comma in it.
fn set_columns(file: &mut DocumentMut, list: &str) -> Result<()> {
    let list = list.trim().strip_prefix('\'').and_then(|list| list.strip_suffix('\'')).unwrap_or(list);
    let (mut columns, mut fields, mut formats, mut last) =
        (COLUMNS.to_owned(), InlineTable::new(), InlineTable::new(), 0);
    for entry in split(list) {
        let bracketed = entry.strip_suffix(')').and_then(|entry| entry.split_once('('));
        let dated = bracketed.filter(|(_, format)| format.contains(['y', 'H']));
        let first = last + 1;
        last = first + dated.map_or(0, |(_, format)| format.matches(',').count() as i64);
        if entry.is_empty() {
            continue;
        }
        let column = Declared::read(dated.map_or(entry, |(column, _)| column.trim()))?;
        columns += &format!(", {}", column.sql());
        fields.insert(&column.name, if first == last { first.into() } else { Value::from_iter([first, last]) });
        if let Some((_, format)) = dated {
            formats.insert(&column.name, date_format(format)?.into());
        }
    }
    for (key, entries) in [("fields", fields), ("date_formats", formats)] {
        document::set(source(file)?, key, Some(entries).filter(|entries| !entries.is_empty()));
    }
    document::set(tables::find(file, TABLE)?, "columns", Some(columns));
    Ok(())
}

/// One of Java's, as `strftime` writes it.
fn date_format(java: &str) -> Result<String> {
    let (mut format, mut rest, mut is_quoted) = (String::new(), java, false);
    while let Some(next) = rest.chars().next() {
        if let Some((letters, part)) = DATE_PARTS.iter().find(|(letters, _)| !is_quoted && rest.starts_with(letters)) {
            (format, rest) = (format + part, &rest[letters.len()..]);
            continue;
        }
        match next {
            '\'' => is_quoted = !is_quoted,
            '%' => format += "%%",
            letter if letter.is_ascii_alphabetic() && !is_quoted => {
                return Err(invalid(format!("the letter {letter} of the format {java:?} is not supported")));
            }
            other => format.push(other),
        }
        rest = &rest[next.len_utf8()..];
    }
    Ok(format)
}
