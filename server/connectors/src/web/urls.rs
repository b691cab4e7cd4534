//! Puts values into URLs.

use keyway_protocol::{Result, SqlState, same_name};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Url, form_urlencoded};

use super::layout::Layout;
use crate::cells::shown;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string().replace("..", "%2E%2E")
}

/// The endpoint's template, filled with the values of its columns.
pub fn first_url(layout: &Layout, values: &[(&str, String)]) -> Result<Url> {
    let value = |name: &str| values.iter().find(|(own, _)| same_name(own, name)).map_or("", |(_, value)| value);
    let fill = |text: &str, spell: fn(&str) -> String| {
        let pieces = text.split(['{', '}']).zip([false, true].into_iter().cycle());
        String::from_iter(pieces.map(|(piece, is_name)| if is_name { spell(value(piece)) } else { piece.into() }))
    };
    let template = &layout.endpoint.template;
    let (path, query) = template.split_once('?').unwrap_or((template, ""));
    for segment in path.split('/').filter(|segment| segment.contains('{')) {
        // However these are encoded, they name another resource.
        if let text @ ("" | "." | "..") = &*fill(segment, str::to_owned) {
            let message = format!("{} cannot stand for {segment} in the path of a URL", shown(text));
            return Err(SqlState::INVALID_PARAMETER.error(message));
        }
    }
    let mut url = layout.service.base.clone();
    if !path.is_empty() {
        url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), fill(path.trim_start_matches('/'), encoded)));
    }
    url.set_query(Some(&*fill(query, encoded)).filter(|query| !query.is_empty()));
    Ok(url)
}

/// In the place of any of that name. The others stay as they are written.
pub fn set_parameter(url: &mut Url, name: &str, value: &str) {
    let is_other = |pair: &&str| form_urlencoded::parse(pair.as_bytes()).next().is_some_and(|(own, _)| own != name);
    let pair = format!("{}={}", encoded(name), encoded(value));
    let query = Vec::from_iter(url.query().unwrap_or_default().split('&').filter(is_other).chain([&*pair])).join("&");
    url.set_query(Some(&query));
}
