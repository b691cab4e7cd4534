//! `/api/query/{tablespace}`. A query that fails is still answered with 200, and with its `error`.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Path, Query as Url, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use keyway_engine::SessionOptions;
use keyway_protocol::batch::Batch;
use keyway_protocol::frame::Query;
use keyway_protocol::{Column, Error, Result, SqlState};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Shared, partitions, served};
use crate::format::{JsonObjects, Writer};
use crate::gate::{Purpose, Visit};
use crate::http::query::{Piece, Reply};
use crate::http::sign_in;
use crate::node::Node;

/// Splout's own limit.
const MAX_ROWS: usize = 50_000;
const MAX_BYTES: usize = 256 << 20;

#[derive(Default, Deserialize)]
struct Request {
    sql: Option<String>,
    /// The columns of one key.
    key: Option<Vec<Value>>,
    /// A number, or `random`.
    partition: Option<Value>,
}

pub(super) async fn from_url(
    State(node): Shared,
    Path(tablespace): Path<String>,
    headers: HeaderMap,
    Url(fields): Url<Vec<(String, String)>>,
) -> Response {
    let mut request = Request::default();
    for (name, value) in fields {
        match &*name {
            "sql" => request.sql = Some(value),
            "key" => request.key.get_or_insert_default().push(value.into()),
            "partition" => request.partition = Some(value.into()),
            _ => {}
        }
    }
    answer(node, tablespace, headers, Ok(request)).await
}

pub(super) async fn from_body(
    State(node): Shared,
    Path(tablespace): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    answer(node, tablespace, headers, serde_json::from_slice(&body).map_err(invalid)).await
}

fn invalid(message: impl std::fmt::Display) -> Error {
    SqlState::INVALID_PARAMETER.error(format!("the request is not understood: {message}"))
}

async fn answer(node: Arc<Node>, tablespace: String, headers: HeaderMap, request: Result<Request>) -> Response {
    let began = Instant::now();
    let (rows, shard, error) = match run(node, tablespace, &headers, request).await {
        Ok((rows, shard)) => (rows, shard, None),
        Err(error) => (b"null".into(), None, Some(error.to_string())),
    };
    let rest = format!(
        ",\"shard\":{},\"millis\":{},\"error\":{}}}\n",
        json!(shard),
        began.elapsed().as_millis(),
        json!(error)
    );
    let body = [b"{\"result\":", rows.trim_ascii_end(), rest.as_bytes()].concat();
    ([(CONTENT_TYPE, "application/json;charset=UTF-8")], body).into_response()
}

/// Gives the rows, and the partition if only one was read.
async fn run(
    node: Arc<Node>,
    tablespace: String,
    headers: &HeaderMap,
    request: Result<Request>,
) -> Result<(Vec<u8>, Option<u32>)> {
    let Request { sql, key, partition } = request?;
    node.cluster.ready().await?;
    let (user, mut sql) = (sign_in::user(&node, headers).await?, sql.ok_or_else(|| invalid("it has no sql"))?);
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    if let Some(partition) = partition.as_ref().map(text).filter(|partition| !partition.is_empty()) {
        let number = match &*partition {
            "random" => {
                RandomState::new().hash_one(0) as u32 % partitions(&*served(&node, headers, &tablespace).await?).max(1)
            }
            number => number.parse().map_err(|_| invalid("partition is a number, or random"))?,
        };
        sql.insert_str(0, &format!("partition={number}; "));
    }
    let key = Vec::from_iter(key.iter().flatten().map(|part| (!part.is_null()).then(|| text(part)).into()));
    let (visit, abandoned) = (Visit::current(), CancellationToken::new());
    let _presence = abandoned.clone().drop_guard();
    keyway_cluster::aside(move || {
        // Any page can have a browser send these requests, so they change nothing.
        let options = SessionOptions {
            user,
            tablespace: Some(tablespace),
            quoted_strings: true,
            queries_only: true,
            ..Default::default()
        };
        let query = Query { sql: &sql, key: key.into(), ..Query::default() };
        let seated = node.open_session(&visit, Purpose::HttpQuery, options)?;
        let mut reply = Reply::of(node, seated, &query, abandoned, |columns, out| {
            Ok(Box::new(Limited(JsonObjects::begin(columns, out).with_bare_numbers(), 0)))
        })?;
        match (reply.whole(MAX_BYTES), &*reply.summary().partitions) {
            (Piece::Last(rows), [shard]) => Ok((rows, Some(*shard))),
            (Piece::Last(rows), _) => Ok((rows, None)),
            (Piece::More(_), _) => Err(too_large(format!("{} MB", MAX_BYTES >> 20))),
            (Piece::Failed(_, error), _) => Err(error),
        }
    })
    .await
}

fn too_large(limit: String) -> Error {
    SqlState::LIMIT_EXCEEDED
        .error(format!("the result has more than {limit}; add a LIMIT, or use /v1/query or a driver"))
}

/// With the count of its rows.
struct Limited(JsonObjects, usize);

impl Writer for Limited {
    fn rows(&mut self, batch: Batch, columns: &[Column], out: &mut Vec<u8>) -> Result<()> {
        self.1 += batch.rows();
        if self.1 > MAX_ROWS { Err(too_large(format!("{MAX_ROWS} rows"))) } else { self.0.rows(batch, columns, out) }
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.0.end(out)
    }
}
