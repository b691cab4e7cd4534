//! `POST /v1/query`: runs one statement and streams its result.

mod reply;
mod request;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::Version;
use axum::http::header::CONTENT_TYPE;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::post;
use futures::{Stream, StreamExt, stream};
use keyway_engine::in_background;
use keyway_protocol::{Error, Result, SqlState};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Failure, sign_in};
use crate::gate::{Purpose, Visit};
use crate::node::Node;
pub(super) use reply::{Piece, Reply};
use request::Format;

/// A result that ends within its first piece is sent whole, so its status tells of any failure.
const PIECE_BYTES: usize = 256 << 10;
/// How much is held back where only the headers can tell how a result ends. In HTTP/1.0 a reply without a length
/// ends when its connection does, and so does a broken one. CSV and Arrow have no place for a warning.
const WHOLE_BYTES: usize = 16 << 20;
/// How often a result that is not being read looks whether it should end.
const LOOK_EVERY: Duration = Duration::from_millis(250);
const WARNING: &str = "keyway-warning";
/// Proxies refuse headers of a few kilobytes.
const WARNING_BYTES: usize = 2000;

pub(super) fn routes() -> Router<Arc<Node>> {
    Router::new().route("/v1/query", post(query))
}

async fn query(State(node): State<Arc<Node>>, request: Request) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let statement = request::read(&head, body).await;
    node.cluster.ready().await?;
    let (user, statement) = (sign_in::user(&node, &head.headers).await?, statement?);
    let headers = [(CONTENT_TYPE, statement.format.content_type())];
    let can_stream = head.version >= Version::HTTP_11;
    let holds_back = !can_stream || statement.partial && !matches!(statement.format, Format::Json);

    // The server drops this future, and later the body, when the client leaves.
    let abandoned = CancellationToken::new();
    let presence = abandoned.clone().drop_guard();
    let mut seated = node.open_session(&Visit::current(), Purpose::HttpQuery, statement.options(user))?;
    // Going to another thread and back costs several times as much as fetching a key's rows.
    let only_fetches = !holds_back && seated.0.only_fetches(&statement.query());
    let start = move || Reply::start(node, seated, &statement, abandoned);
    let begin = move |mut reply: Reply| {
        let first = if holds_back { reply.whole(WHOLE_BYTES) } else { reply.next(PIECE_BYTES) };
        (reply, first)
    };
    let (reply, first) = match only_fetches {
        true => match start()? {
            reply if reply.computes() => aside(move || begin(reply)).await?,
            reply => begin(reply),
        },
        false => aside(move || start().map(begin)).await??,
    };
    let warnings = AppendHeaders(reply.warnings.iter().map(|warning| (WARNING, header(warning))).collect::<Vec<_>>());
    let body = match first {
        Piece::Failed(_, error) => return Err(error.into()),
        Piece::Last(bytes) => Body::from(bytes),
        Piece::More(_) if !can_stream => {
            let size = WHOLE_BYTES >> 20;
            let message = format!(
                "a result of more than {size} MB needs HTTP/1.1, which can tell a broken reply from a whole one"
            );
            return Err(SqlState::LIMIT_EXCEEDED.error(message).into());
        }
        Piece::More(bytes) => Body::from_stream(stream::iter([Ok(bytes)]).chain(rest(reply, presence))),
    };
    Ok((headers, warnings, body).into_response())
}

/// The SQLSTATE and the message, in printable ASCII.
fn header(warning: &Error) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    let text = format!("{} {}", warning.state(), warning.message());
    let mut text = utf8_percent_encode(&text, ESCAPED).collect::<String>();
    if text.len() > WARNING_BYTES {
        text.replace_range(text[..WARNING_BYTES].rfind(' ').unwrap_or_default().., " ...");
    }
    text
}

/// An error makes the server break the reply off: without its last chunk in HTTP/1.1, and with a reset in HTTP/2.
fn rest(reply: Reply, presence: DropGuard) -> impl Stream<Item = Result<Vec<u8>>> {
    let (sender, mut pieces) = mpsc::channel(1);
    let ending = tokio::spawn(send(reply.into(), sender));
    let end = async move {
        let _presence = presence;
        let outcome = ending.await.unwrap_or_else(|cause| Err(SqlState::INTERNAL.error(cause.to_string())));
        // Breaking off drops what the server has not sent yet, which would be the cause.
        if outcome.is_err() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        stream::iter(outcome.err().map(Err))
    };
    stream::poll_fn(move |cx| pieces.poll_recv(cx)).map(Ok).chain(stream::once(end).flatten())
}

/// A piece is made only when the last has been taken, so a slow client holds no thread and little memory.
async fn send(mut reply: Box<Reply>, pieces: mpsc::Sender<Vec<u8>>) -> Result<()> {
    let mut unread_since = Instant::now();
    let (mut bytes, error) = loop {
        let room = match tokio::time::timeout(LOOK_EVERY, pieces.reserve()).await {
            Ok(room) => room.map_err(|_| SqlState::CANCELLED.error("the client has left"))?,
            Err(_) if let Err(error) = reply.check_unread(unread_since) => break (Vec::new(), error),
            Err(_) => continue,
        };
        let piece;
        (piece, reply) = aside(move || (in_background(|| reply.next(PIECE_BYTES)), reply)).await?;
        match piece {
            Piece::More(bytes) => room.send(bytes),
            Piece::Last(bytes) => {
                room.send(bytes);
                return Ok(());
            }
            Piece::Failed(bytes, error) => break (bytes, error),
        }
        unread_since = Instant::now();
    };
    reply.fail(&serde_json::json!({ "error": Failure(error.clone()).json() }).to_string(), &mut bytes);
    drop(reply);
    _ = pieces.send(bytes).await;
    Err(error)
}

/// Planning, computing and reading cold pages all block.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|cause| SqlState::INTERNAL.error(format!("internal error: {cause}")))
}
