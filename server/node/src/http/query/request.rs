//! Reads a statement, its parameters and its options from a request.

use std::time::Duration;

use axum::body::Body;
use axum::extract::Query;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use keyway_engine::{SessionOptions, User};
use keyway_protocol::{Error, Result, SqlState, Value, frame};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::http::partial_deadline;

const MAX_PARAMETERS: usize = 100_000;

pub struct Statement {
    pub sql: String,
    pub parameters: Vec<Value<'static>>,
    pub tablespace: Option<String>,
    pub zone: Option<String>,
    pub format: Format,
    pub timeout: Option<Duration>,
    pub partial: bool,
    pub partial_deadline: Option<Duration>,
}

impl Statement {
    pub fn options(&self, user: User) -> SessionOptions {
        let (tablespace, zone) = (self.tablespace.clone(), self.zone.clone());
        let Statement { partial, partial_deadline, .. } = *self;
        SessionOptions { user, tablespace, zone, partial, partial_deadline, ..SessionOptions::default() }
    }

    pub fn query(&self) -> frame::Query<'_> {
        frame::Query { sql: &self.sql, parameters: self.parameters.as_slice().into(), ..Default::default() }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Csv,
    Arrow,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Format::Json => "application/json",
            Format::Csv => "text/csv; charset=utf-8",
            Format::Arrow => "application/vnd.apache.arrow.stream",
        }
    }

    /// The first of an `Accept` header's types that is one of these.
    fn accepted(header: &str) -> Option<Format> {
        let formats = [Format::Json, Format::Csv, Format::Arrow];
        header.split(',').find_map(|ty| formats.into_iter().find(|format| same_type(format.content_type(), ty)))
    }
}

fn same_type(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|ty| ty.split(';').next().unwrap_or_default().trim());
    one.eq_ignore_ascii_case(other)
}

/// What a JSON body may hold, and the URL too, but for the first two.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields<Parameters> {
    sql: Option<String>,
    parameters: Option<Parameters>,
    tablespace: Option<String>,
    format: Option<Format>,
    zone: Option<String>,
    timeout_ms: Option<u32>,
    partial: Option<bool>,
    partial_deadline: Option<f32>,
}

fn invalid(message: impl std::fmt::Display) -> Error {
    SqlState::INVALID_PARAMETER.error(format!("the request is not understood: {message}"))
}

pub async fn read(head: &Parts, body: Body) -> Result<Statement> {
    // It has been taken in already, within the limits.
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(invalid)?;
    let text = std::str::from_utf8(&bytes).map_err(|_| invalid("its body is not UTF-8"))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let Query(url) = Query::<Fields<String>>::try_from_uri(&head.uri).map_err(|error| invalid(error.body_text()))?;
    if url.sql.is_some() || url.parameters.is_some() {
        return Err(invalid("sql and parameters go in its body"));
    }
    // No statement starts this way, and `curl -d` calls every body a form.
    let is_object = text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    let body: Fields<Vec<&RawValue>> = match is_object || same_type(header(CONTENT_TYPE), "application/json") {
        true => serde_json::from_str(text).map_err(invalid)?,
        false => Fields { sql: Some(text.into()), ..Fields::default() },
    };
    let parameters = body.parameters.unwrap_or_default();
    if parameters.len() > MAX_PARAMETERS {
        return Err(SqlState::LIMIT_EXCEEDED.error(format!("a request has at most {MAX_PARAMETERS} parameters")));
    }
    let numbered = |(json, number)| parameter(json).map_err(|error| error.context(format_args!("parameter {number}")));
    Ok(Statement {
        sql: body.sql.ok_or_else(|| invalid("it has no \"sql\""))?,
        parameters: parameters.into_iter().zip(1..).map(numbered).collect::<Result<_>>()?,
        tablespace: body.tablespace.or(url.tablespace),
        zone: body.zone.or(url.zone),
        format: body.format.or(url.format).or_else(|| Format::accepted(header(ACCEPT))).unwrap_or(Format::Json),
        timeout: body.timeout_ms.or(url.timeout_ms).filter(|ms| *ms > 0).map(|ms| Duration::from_millis(ms.into())),
        partial: body.partial.or(url.partial).unwrap_or_default(),
        partial_deadline: partial_deadline(body.partial_deadline.or(url.partial_deadline))?,
    })
}

/// A number is read from its digits, as a literal is, and never passes through a double.
fn parameter(json: &RawValue) -> Result<Value<'static>> {
    Ok(match json.get() {
        "null" => Value::Null,
        "true" => true.into(),
        "false" => false.into(),
        text if text.starts_with('"') => serde_json::from_str::<String>(text).map_err(invalid)?.into(),
        text if text.starts_with(['[', '{']) => {
            return Err(SqlState::INVALID_PARAMETER.error("expected a string, a number, true, false or null"));
        }
        number => Value::number(number)?,
    })
}
