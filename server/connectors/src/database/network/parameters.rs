//! Reads the URL of a database server.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use url::Url;

const PARAMETERS: &[&str] =
    &["host", "port", "dbname", "user", "password", "sslmode", "sslrootcert", "sslcert", "sslkey"];

/// Every part of a URL, by the name that it has as a parameter. Any of them may be a piece of a password that was
/// not escaped, so no message quotes one.
pub fn parameters(url: &str, extras: &[&'static str]) -> Result<BTreeMap<&'static str, String>, String> {
    const ESCAPES: &str = "in a user or a password, write / ? # @ % as %2F %3F %23 %40 %25";
    // PostgreSQL's URLs may have a user and no host.
    let url = Url::parse(&url.replacen("@/", "@localhost/", 1)).map_err(|why| format!("{why}; {ESCAPES}"))?;
    let query = url.query().unwrap_or_default();
    if !url.has_authority() || url.fragment().is_some() || url.path().contains('@') || query.contains('@') {
        return Err(format!("the URL must be like {}://user@host:port/database; {ESCAPES}", url.scheme()));
    }
    let port = url.port().map(|port| port.to_string());
    let mut parts = vec![
        ("host", url.host_str().unwrap_or_default()),
        ("port", port.as_deref().unwrap_or_default()),
        ("dbname", url.path().trim_start_matches('/')),
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
    ];
    let known = [PARAMETERS, extras].concat();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let bare = |name: &str| name.to_ascii_lowercase().replace(['-', '_'], "");
        let name = match &*bare(name) {
            "socket" => Some("host"),
            "sslca" => Some("sslrootcert"),
            name => known.iter().copied().find(|known| bare(known) == name),
        };
        let unknown = || format!("the URL has an unknown parameter; it may have {}", known.join(", "));
        parts.push((name.ok_or_else(unknown)?, value));
    }
    let decoded = |(name, value): (&'static str, &str)| match percent_decode_str(value).decode_utf8() {
        Ok(value) if !value.contains('\0') => Ok((name, value.into_owned())),
        _ => Err(format!("the URL's {name} is not text; {ESCAPES}")),
    };
    parts.into_iter().filter(|(_, value)| !value.is_empty()).map(decoded).collect()
}
