//! The administration interface: deploys, versions, rollbacks and status.

use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::{Buf, Bytes};
use futures::StreamExt;
use keyway_catalog::Catalog;
use keyway_catalog::manifest::StoredFile;
use keyway_deploy::api;
use keyway_protocol::{Error, Result, SqlState};
use tokio::sync::mpsc;

use super::Failure;

/// An upload that pauses for longer is given up, and its files are removed.
const UPLOAD_PAUSE: Duration = Duration::from_secs(300);

type Reply<T> = Result<Json<T>, Failure>;
type Shared = State<Arc<Catalog>>;

pub fn routes(catalog: Arc<Catalog>, node: String) -> Router {
    Router::new()
        .route(api::STATUS, get(move |catalog| status(catalog, node)))
        .route(api::VERSIONS, get(versions))
        .route(api::ROLLBACK, post(rollback))
        .route(api::LACKING, post(lacking).layer(DefaultBodyLimit::max(api::MAX_JSON_BYTES)))
        .route(api::DEPLOY, post(deploy))
        .with_state(catalog)
}

async fn status(State(catalog): Shared, node: String) -> Reply<api::Status> {
    aside(move || {
        let mut tablespaces = Vec::new();
        for name in catalog.tablespaces() {
            tablespaces.extend(kept(&catalog, &name, false)?);
        }
        let release = env!("CARGO_PKG_VERSION").into();
        Ok(api::Status { node, release, free_bytes: catalog.free_space()?, tablespaces })
    })
    .await
}

async fn versions(State(catalog): Shared, Query(named): Query<api::Named>) -> Reply<Vec<api::Version>> {
    aside(move || kept(&catalog, &named.tablespace, true)).await
}

async fn rollback(State(catalog): Shared, Json(api::Rollback { tablespace, to }): Json<api::Rollback>) -> Reply<u64> {
    aside(move || {
        catalog.rollback(&tablespace, to).inspect(|version| tracing::info!(tablespace, version, "rolled back"))
    })
    .await
}

async fn lacking(State(catalog): Shared, Json(mut files): Json<Vec<StoredFile>>) -> Reply<Vec<StoredFile>> {
    aside(move || {
        files.retain(|file| !catalog.holds(file));
        catalog.check_space(&files).map(|()| files)
    })
    .await
}

/// A deploy lives as long as its request, so one whose sender dies leaves nothing behind.
async fn deploy(State(catalog): Shared, headers: HeaderMap, body: Body) -> Reply<Vec<u64>> {
    // A page on another site cannot make a browser send this type.
    if headers.get(CONTENT_TYPE).is_none_or(|sent| sent != api::DEPLOY_CONTENT_TYPE) {
        return Err(Failure(malformed(format_args!("its content type is not {}", api::DEPLOY_CONTENT_TYPE))));
    }
    let (sender, pieces) = mpsc::channel(8);
    let forward = async move {
        let mut body = body.into_data_stream();
        while let Ok(Some(Ok(piece))) = tokio::time::timeout(UPLOAD_PAUSE, body.next()).await {
            // After a failure the rest is still read, since a sender that is cut off never sees the reason.
            let _ = sender.send(piece).await;
        }
    };
    tokio::join!(forward, aside(move || publish(&catalog, Upload { pieces, piece: Bytes::new() }))).1
}

fn publish(catalog: &Catalog, mut upload: Upload) -> Result<Vec<u64>> {
    let mut line = Vec::new();
    upload.by_ref().take(api::MAX_JSON_BYTES as u64).read_until(b'\n', &mut line).map_err(malformed)?;
    if line.len() == api::MAX_JSON_BYTES {
        let message = format!("a deploy's manifests take at most {} MiB", api::MAX_JSON_BYTES >> 20);
        return Err(SqlState::LIMIT_EXCEEDED.error(message));
    }
    let api::Deploy { manifests, files } = serde_json::from_slice(&line).map_err(malformed)?;
    catalog.check_space(&files)?;
    let mut staging = catalog.stage()?;
    for file in &files {
        staging.receive(file, &mut upload)?;
    }
    let versions = catalog.publish(staging, &manifests)?;
    for (manifest, version) in manifests.iter().zip(&versions) {
        tracing::info!(tablespace = manifest.tablespace, version, "deployed");
    }
    Ok(versions)
}

/// A tablespace's kept versions: all of them, or only the current one.
fn kept(catalog: &Catalog, tablespace: &str, all: bool) -> Result<Vec<api::Version>> {
    let (history, versions) = catalog.versions(tablespace)?;
    let current = history.record.version;
    let wanted = history.versions.into_iter().zip(versions).filter(|(deployed, _)| all || deployed.number == current);
    let described = wanted.map(|(deployed, version)| api::Version {
        tablespace: version.as_ref().map_or(tablespace, |version| &version.manifest.tablespace).into(),
        current: deployed.number == current,
        deployed,
        manifest: version.map(|version| version.manifest.clone()).map_err(|error| error.to_string()),
    });
    Ok(described.collect())
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    SqlState::INVALID_PARAMETER.error(format!("this is not a deploy: {cause}"))
}

/// Does work that waits for the disk away from the threads that serve queries.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Reply<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|cause| Err(SqlState::INTERNAL.error(cause.to_string()))).map(Json).map_err(Failure)
}

/// A request's body, for a thread that may block.
struct Upload {
    pieces: mpsc::Receiver<Bytes>,
    piece: Bytes,
}

impl BufRead for Upload {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.piece.is_empty()
            && let Some(piece) = self.pieces.blocking_recv()
        {
            self.piece = piece;
        }
        Ok(&self.piece)
    }

    fn consume(&mut self, count: usize) {
        self.piece.advance(count);
    }
}

impl Read for Upload {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|count| self.consume(*count))
    }
}
