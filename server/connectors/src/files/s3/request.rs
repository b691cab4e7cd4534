//! Runs a request to a store within a deadline, and says why it failed without quoting any secret.

use std::error::Error as _;
use std::time::Duration;

use keyway_protocol::{Error, Result, SqlState};
use object_store::client::HttpError;
use tokio::task::JoinHandle;

use crate::files::file::CHANGED;

/// How long a store may be silent, retries included.
const PATIENCE: Duration = Duration::from_secs(10);

/// Work that is under way. Dropping it stops it.
pub struct Request<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Request<T> {
    pub fn start(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<Request<T>> {
        Ok(Request(crate::workers::runtime()?.spawn(work)))
    }

    pub fn wait(mut self) -> Result<T> {
        futures::executor::block_on(&mut self.0)
            .map_err(|_| SqlState::SOURCE_FAILED.error("a request to the store broke off"))?
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// One step of a request about `url`.
pub async fn step<T>(url: &str, step: impl Future<Output = object_store::Result<T>>) -> Result<T> {
    let silent =
        |_| SqlState::SOURCE_UNAVAILABLE.error(format!("the store gave no answer in {} s", PATIENCE.as_secs()));
    let outcome = tokio::time::timeout(PATIENCE, step).await.map_err(silent);
    outcome.and_then(|outcome| outcome.map_err(explained)).map_err(|error| error.context(url))
}

/// The library's own message quotes the reply, in which a store may repeat the request's headers.
fn explained(error: object_store::Error) -> Error {
    let text = error.to_string();
    let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
    // Only a role's credentials are fetched with these methods.
    let is_about_role = ["PUT", "POST"].iter().any(|method| text.contains(&format!("Error performing {method} ")));
    let advice = if is_about_role { "; no keys are given, so a role's were asked for" } else { "" };
    if causes().any(|cause| cause.is::<HttpError>()) {
        let cause = causes().last().map(ToString::to_string).unwrap_or_default();
        return SqlState::SOURCE_UNAVAILABLE.error(format!("the store cannot be reached ({cause}){advice}"));
    }
    let status = text.split_once("status code: ").and_then(|(_, rest)| rest.get(..3)?.parse::<u16>().ok());
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>")).map(|(code, _)| code);
    let code = code.filter(|code| code.bytes().all(|c| c.is_ascii_alphabetic())).map(|code| format!(" {code}"));
    let reply = format!("{}{}", status.unwrap_or_default(), code.unwrap_or_default());
    match status {
        Some(412) => SqlState::BAD_FILE.error(CHANGED),
        Some(408 | 429 | 500..) => SqlState::SOURCE_UNAVAILABLE.error(format!("the store answers {reply}{advice}")),
        Some(401 | 403) => SqlState::SOURCE_FAILED.error(format!("the store refuses access ({reply}){advice}")),
        Some(404) => SqlState::SOURCE_FAILED.error(format!("there is no such file or bucket ({reply}){advice}")),
        Some(_) => SqlState::SOURCE_FAILED.error(format!("the store answers {reply}{advice}")),
        None if text.contains("redirect") => {
            SqlState::SOURCE_FAILED.error("the bucket is in another region; set region")
        }
        None if matches!(error, object_store::Error::InvalidPath { .. }) => SqlState::SOURCE_FAILED.error(text),
        None if text.contains("non-partial") => {
            SqlState::SOURCE_FAILED.error("the store does not serve ranges of a file")
        }
        None => SqlState::SOURCE_FAILED.error("the reply is not that of an S3-compatible store; check endpoint"),
    }
}
