//! Reads a connection string, and adds to it.

use keyway_protocol::connection_string::{braced, pairs};

#[derive(Clone)]
pub struct ConnectionString {
    /// The user's own text is passed on as it is, since drivers differ in what they make of it.
    text: String,
    /// Keys in lower case, with their values out of braces.
    pairs: Vec<(String, String)>,
}

impl ConnectionString {
    /// The error quotes nothing.
    pub fn parse(text: &str) -> Result<ConnectionString, &'static str> {
        let is_gap = |c: char| c == ';' || c.is_whitespace();
        let pairs = pairs(text)?.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect();
        let string = ConnectionString { text: text.trim_matches(is_gap).into(), pairs };
        match string.has(&["dsn", "driver", "filedsn"]) {
            true => Ok(string),
            false => Err("name a data source or a driver, as in odbc:DSN=sales"),
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|pair| pair.0.eq_ignore_ascii_case(key)).map(|pair| &*pair.1)
    }

    pub fn has(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.get(key).is_some())
    }

    pub fn add(&mut self, key: &str, value: &str) {
        // Not every driver takes braces off, so they are left out where they can be.
        let is_plain = value.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let written = if is_plain { value.into() } else { braced(value) };
        self.text += &format!(";{key}={written}");
        self.pairs.push((key.to_lowercase(), value.into()));
    }

    /// In each form in which a driver might quote them, the longest first.
    pub fn secrets(&self) -> Vec<String> {
        let is_secret = |key: &str| ["pwd", "pass", "secret", "token", "key"].iter().any(|part| key.contains(part));
        let values = self.pairs.iter().filter(|(key, _)| is_secret(key)).map(|(_, value)| value.trim());
        let forms = values.filter(|value| !value.is_empty()).flat_map(|value| [value.replace('}', "}}"), value.into()]);
        let mut secrets = Vec::from_iter(forms);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}
