//! ODBC's connection strings, which the driver is given and the node gives to other drivers.

/// The keywords and values of `keyword=value;…`. A value in braces may hold anything, with `}}` for `}`. The error
/// quotes nothing, since any part may be a password.
pub fn pairs(mut text: &str) -> Result<Vec<(&str, String)>, &'static str> {
    let mut pairs = Vec::new();
    loop {
        text = text.trim_start_matches(|c: char| c == ';' || c.is_whitespace());
        if text.is_empty() {
            return Ok(pairs);
        }
        let pair = text.split_once('=').filter(|(keyword, _)| !keyword.contains(';'));
        let (keyword, rest) = pair.ok_or("each part is KEYWORD=VALUE, with braces around a value that holds `;`")?;
        let (value, rest) = match rest.trim_start().strip_prefix('{') {
            Some(inside) => unbraced(inside).ok_or("a value in braces must end with `}`, and has `}}` for `}`")?,
            None => {
                let (value, rest) = rest.split_once(';').unwrap_or((rest, ""));
                (value.trim().into(), rest)
            }
        };
        pairs.push((keyword.trim(), value));
        text = rest;
    }
}

/// A value in braces.
pub fn braced(value: &str) -> String {
    format!("{{{}}}", value.replace('}', "}}"))
}

/// A keyword and its value as [`pairs`] reads them back, in braces only where it must be.
pub fn pair(keyword: &str, value: &str) -> String {
    match value.contains(|c: char| c.is_whitespace() || ";{}".contains(c)) {
        true => format!("{keyword}={};", braced(value)),
        false => format!("{keyword}={value};"),
    }
}

/// The value that follows `{`, and the text after its `}`.
fn unbraced(mut text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        let (piece, rest) = text.split_once('}')?;
        value += piece;
        match rest.strip_prefix('}') {
            Some(rest) => text = rest,
            None => return matches!(rest.trim_start().chars().next(), None | Some(';')).then_some((value, rest)),
        }
        value.push('}');
    }
}
