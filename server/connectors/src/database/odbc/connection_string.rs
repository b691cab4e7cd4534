//! Reads a connection string, and adds to it.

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
        let (mut rest, mut pairs) = (text.trim_start_matches(is_gap), Vec::new());
        while !rest.is_empty() {
            let pair = rest.split_once('=').filter(|(key, _)| !key.contains(';'));
            let (key, after) = pair.ok_or("each part of a connection string is KEY=value")?;
            let value;
            (value, rest) = match after.trim_start().strip_prefix('{') {
                Some(inside) => braced(inside).ok_or("a value in braces must end with }, and double any } within")?,
                None => after.split_once(';').map_or((after.into(), ""), |(value, rest)| (value.into(), rest)),
            };
            pairs.push((key.trim().to_lowercase(), value));
            rest = rest.trim_start_matches(is_gap);
        }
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
        let written = if is_plain { value.into() } else { format!("{{{}}}", value.replace('}', "}}")) };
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

/// The value up to its closing brace, and what follows it.
fn braced(mut rest: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        let (part, after) = rest.split_once('}')?;
        value += part;
        match after.strip_prefix('}') {
            Some(after) => (value, rest) = (value + "}", after),
            None => return matches!(after.trim_start().chars().next(), None | Some(';')).then_some((value, after)),
        }
    }
}
