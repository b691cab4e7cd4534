//! Connection strings, and what they mean together with a data source.

mod data_source;

use std::fmt;

use keyway::protocol::connection_string::{pair, pairs};
use keyway::{Config, Result, SqlState};

use self::data_source::DataSource;
use crate::diagnostics::{Diagnostics, State};

const DEFAULT_TEXT_WIDTH: u32 = 4000;
const MOST_TEXT_WIDTH: u32 = 1 << 28;
/// ODBC's names for two of the client's options.
const ALIASES: [(&str, &str); 2] = [("uid", "user"), ("pwd", "password")];
/// Keywords for the driver manager, or that applications add to describe themselves.
const IGNORED: [&str; 7] = ["driver", "dsn", "filedsn", "savefile", "description", "app", "wsid"];

/// Keywords as they were written, with their values. Of two that mean the same, the first counts.
#[derive(Default)]
pub struct Settings(Vec<(String, String)>);

pub struct Options {
    pub config: Config,
    pub text_width: u32,
    pub data_source: String,
}

fn meaning(keyword: &str) -> String {
    let keyword = keyword.to_ascii_lowercase();
    ALIASES.iter().find(|(alias, _)| *alias == keyword).map_or(keyword, |(_, option)| option.to_string())
}

impl Settings {
    /// Adds `keyword=value;…`.
    pub fn parse(&mut self, text: &str) -> Result<()> {
        let malformed = |fault| SqlState::CANNOT_CONNECT.error(format!("in the connection string, {fault}"));
        pairs(text).map_err(malformed)?.into_iter().for_each(|(keyword, value)| self.add(keyword, value));
        Ok(())
    }

    pub fn add(&mut self, keyword: &str, value: String) {
        self.0.push((keyword.into(), value));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, option: &str) -> Option<&str> {
        self.0.iter().find(|(keyword, _)| meaning(keyword) == option).map(|(_, value)| value.as_str())
    }

    /// Where the string is silent, its data source speaks.
    pub fn options(&self, diagnostics: &mut Diagnostics) -> Result<Options> {
        let names = || Config::OPTIONS.iter().map(|option| option.name).chain(["server", "port", "text_width"]);
        for (keyword, _) in &self.0 {
            if !names().chain(IGNORED).any(|name| name == meaning(keyword)) {
                let known = names().collect::<Vec<_>>().join(", ");
                diagnostics.add(State::UNKNOWN_KEYWORD.error(format!("{keyword:?} is none of the keywords {known}")));
            }
        }
        let data_source = self.get("dsn").map(DataSource::open).transpose()?;
        let stored = |name: &str| {
            let alias = ALIASES.iter().find(|(_, option)| *option == name).map(|(alias, _)| *alias);
            alias.into_iter().chain([name]).find_map(|keyword| data_source.as_ref()?.get(keyword))
        };
        let (mut config, mut text_width) = (Config::default(), DEFAULT_TEXT_WIDTH);
        let setting = |name: &str| self.get(name).map(str::to_owned).or_else(|| stored(name));
        let port = setting("port").filter(|value| !value.is_empty()).map(|value| port(&value)).transpose()?;
        for name in names() {
            let Some(value) = setting(name) else { continue };
            match name {
                "server" => config.set_hosts(&with_port(&value, port))?,
                "port" => {}
                "text_width" => text_width = width(&value)?,
                _ => config.set(name, &value)?,
            }
        }
        // As in a URL, this one option may be repeated.
        for (_, column) in self.0.iter().filter(|(keyword, _)| meaning(keyword) == "key").skip(1) {
            config.set("key", column)?;
        }
        if config.hosts.is_empty() {
            return Err(SqlState::CANNOT_CONNECT.error("give Server=HOST:PORT in the connection string or its DSN"));
        }
        Ok(Options { config, text_width, data_source: self.get("dsn").unwrap_or_default().into() })
    }
}

fn port(value: &str) -> Result<u16> {
    value.parse().map_err(|_| SqlState::CANNOT_CONNECT.error(format!("Port is a number up to 65535, not {value:?}")))
}

/// Gives the port to those of the hosts that name none.
fn with_port(hosts: &str, port: Option<u16>) -> String {
    let complete = |host: &str| match port {
        Some(port) if host.ends_with(']') || !host.contains(':') => format!("{host}:{port}"),
        _ => host.into(),
    };
    hosts.split(',').map(str::trim).map(complete).collect::<Vec<_>>().join(",")
}

fn width(value: &str) -> Result<u32> {
    value.parse().ok().filter(|width| (1..=MOST_TEXT_WIDTH).contains(width)).ok_or_else(|| {
        SqlState::CANNOT_CONNECT.error(format!("text_width is a number from 1 to {MOST_TEXT_WIDTH}, not {value:?}"))
    })
}

/// A connection string that gives the same settings again.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(keyword, value)| f.write_str(&pair(keyword, value)))
    }
}
