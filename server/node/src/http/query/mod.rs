//! `POST /v1/query`: runs one statement and streams its result.

mod reply;
mod request;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::Version;
use axum::http::header::CONTENT_TYPE;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::post;
use futures::{Stream, StreamExt, stream};
use keyway_protocol::{Error, Result, SqlState};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Failure, sign_in};
use crate::node::Node;
pub(super) use reply::{Piece, Reply};
use request::Format;

/// A result that ends within its first piece is sent whole, so its status tells of any failure.
const PIECE_BYTES: usize = 256 << 10;
/// How much is held back where only the headers can tell how a result ends. In HTTP/1.0 a reply without a length
/// ends when its connection does, and so does a broken one. CSV and Arrow have no place for a warning.
const WHOLE_BYTES: usize = 16 << 20;
const WARNING: &str = "keyway-warning";
/// Proxies refuse headers of a few kilobytes.
const WARNING_BYTES: usize = 2000;

pub(super) fn routes() -> Router<Arc<Node>> {
    Router::new().route("/v1/query", post(query))
}

async fn query(State(node): State<Arc<Node>>, request: Request) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    // The body comes first, since a client that is refused while it still sends never sees the reason.
    let statement = request::read(&head, body).await;
    node.cluster.ready().await?;
    let (user, statement) = (sign_in::user(&node, &head.headers).await?, statement?);
    let headers = [(CONTENT_TYPE, statement.format.content_type())];
    let can_stream = head.version >= Version::HTTP_11;
    let holds_back = !can_stream || statement.partial && !matches!(statement.format, Format::Json);

    // The server drops this future, and later the body, when the client leaves.
    let abandoned = CancellationToken::new();
    let presence = abandoned.clone().drop_guard();
    let (reply, first) = aside(move || {
        let mut reply = Reply::start(node, user, statement, abandoned)?;
        let first = if holds_back { reply.whole(WHOLE_BYTES) } else { reply.next(PIECE_BYTES) };
        Ok::<_, Error>((reply, first))
    })
    .await??;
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

enum Rest {
    Rows(Box<Reply>, DropGuard),
    Broken(Error),
    Nothing,
}

/// A piece is made only when the last has been taken, so a slow client holds no thread and little memory. An error
/// makes the server break the reply off: without its last chunk in HTTP/1.1, and with a reset in HTTP/2.
fn rest(reply: Reply, presence: DropGuard) -> impl Stream<Item = Result<Vec<u8>>> {
    stream::try_unfold(Rest::Rows(Box::new(reply), presence), async |rest| match rest {
        Rest::Rows(mut reply, presence) => Ok(Some(match aside(move || (reply.next(PIECE_BYTES), reply)).await? {
            (Piece::More(bytes), reply) => (bytes, Rest::Rows(reply, presence)),
            (Piece::Last(bytes), _) => (bytes, Rest::Nothing),
            (Piece::Failed(mut bytes, error), mut reply) => {
                reply.fail(&serde_json::json!({ "error": Failure(error.clone()).json() }).to_string(), &mut bytes);
                (bytes, Rest::Broken(error))
            }
        })),
        Rest::Broken(error) => {
            // Breaking off drops what the server has not sent yet, which would be the cause.
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            Err(error)
        }
        Rest::Nothing => Ok(None),
    })
}

/// Planning, computing and reading cold pages all block.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|cause| SqlState::INTERNAL.error(format!("internal error: {cause}")))
}
