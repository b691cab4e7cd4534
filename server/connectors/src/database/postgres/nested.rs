//! Turns the text of an array or a composite value into JSON.

use std::borrow::Cow;

use super::types::{Form, marked};

/// `None` if JSON cannot say the same, as for an array that does not count from 1.
pub fn write(form: &Form, mut text: &str, json: &mut Vec<u8>) -> Option<()> {
    match form {
        Form::Array(item, delimiter) => array(item, *delimiter, &mut text, json)?,
        Form::Composite(attributes) => {
            json.push(b'{');
            for (place, (name, form)) in attributes.iter().enumerate() {
                text = text.strip_prefix(if place == 0 { '(' } else { ',' })?;
                json.extend((place > 0).then_some(b','));
                string(name, json);
                json.push(b':');
                member(form, &mut text, [',', ')'], "", json)?;
            }
            matches!(text, ")" | "()").then(|| json.push(b'}'))?;
        }
        Form::Boolean => json.extend(if text == "t" { "true" } else { "false" }.bytes()),
        // JSON has no NaN or Infinity.
        Form::Real | Form::Double | Form::Numeric if !text.ends_with(|c: char| c.is_ascii_digit()) => {
            string(text, json)
        }
        Form::Integer(_) | Form::Oid | Form::Real | Form::Double | Form::Numeric | Form::Json => {
            json.extend(text.bytes());
        }
        Form::Padded => string(text.trim_end_matches(' '), json),
        Form::Geography => string(str::from_utf8(&marked(text.as_bytes())).ok()?, json),
        _ => string(text, json),
    }
    Some(())
}

fn array(item: &Form, delimiter: char, text: &mut &str, json: &mut Vec<u8>) -> Option<()> {
    *text = text.strip_prefix('{')?;
    json.push(b'[');
    while !text.starts_with('}') {
        match text.chars().next()? {
            '{' => array(item, delimiter, text, json)?,
            _ => member(item, text, [delimiter, '}'], "NULL", json)?,
        }
        if let Some(rest) = text.strip_prefix(delimiter) {
            *text = rest;
            json.push(b',');
        }
    }
    *text = &text[1..];
    json.push(b']');
    Some(())
}

/// Takes one item or attribute off the text. Within quotes, `\` escapes a character and `""` is one quote.
fn member(form: &Form, text: &mut &str, ends: [char; 2], null: &str, json: &mut Vec<u8>) -> Option<()> {
    let value: Cow<str>;
    if let Some(quoted) = text.strip_prefix('"') {
        let (mut rest, mut unquoted) = (quoted.chars(), String::new());
        loop {
            match rest.next()? {
                '"' if !rest.as_str().starts_with('"') => break,
                '"' | '\\' => unquoted.push(rest.next()?),
                other => unquoted.push(other),
            }
        }
        (value, *text) = (unquoted.into(), rest.as_str());
    } else {
        let (bare, rest) = text.split_at(text.find(ends)?);
        (value, *text) = (bare.into(), rest);
        if bare == null {
            json.extend(b"null");
            return Some(());
        }
    }
    write(form, &value, json)
}

fn string(text: &str, json: &mut Vec<u8>) {
    serde_json::to_writer(json, text).expect("it writes to memory");
}
