//! Moves manifests and files between nodes. The node that needs them asks.

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use axum::body::Body;
use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};
use keyway_catalog::manifest::StoredFile;
use keyway_catalog::{Checksum, Version};
use keyway_protocol::{Result, SqlState};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use crate::{BodyReader, Cluster, Member, Peer, Refusal};

/// An id, for its manifest.
const MANIFEST: &str = "/manifest";
/// A list of files, for a line that lists those which the node has, and then their content.
const FILES: &str = "/files";
/// A list of files, for whether the node has each undamaged.
const VERIFY: &str = "/verify";
const PIECE_BYTES: usize = 1 << 18;

type Shared = State<Arc<Cluster>>;

pub(crate) fn routes() -> Router<Arc<Cluster>> {
    let manifest = async |State(cluster): Shared, Json(id): Json<Checksum>| {
        cluster.aside(move |cluster| cluster.catalog.manifest_text(&id)).await.map_err(Refusal::from)
    };
    let verify = async |State(cluster): Shared, Json(files): Json<Vec<StoredFile>>| {
        cluster.verify(files).await.map(Json).map_err(Refusal::from)
    };
    Router::new().route(MANIFEST, post(manifest)).route(FILES, post(send)).route(VERIFY, post(verify))
}

async fn send(State(cluster): Shared, Json(files): Json<Vec<StoredFile>>) -> Result<Body, Refusal> {
    let locate = move |cluster: &Cluster| {
        let uploads: Vec<_> = cluster.uploads.lock().iter().filter_map(Weak::upgrade).collect();
        let locate = |file: StoredFile| {
            let uploaded = uploads.iter().filter_map(|upload| upload.path(&file.checksum)).find(|path| path.exists());
            let shelved = || cluster.catalog.lacking([&file]).is_empty().then(|| cluster.catalog.file_path(&file));
            uploaded.or_else(shelved).map(|path| (file, path))
        };
        Ok(files.into_iter().filter_map(locate).unzip())
    };
    let (files, paths): (Vec<StoredFile>, Vec<PathBuf>) = cluster.aside(locate).await?;
    let mut line = serde_json::to_vec(&files).expect("files are plain data");
    line.push(b'\n');
    let content = stream::iter(files.into_iter().zip(paths)).then(async |(file, path)| {
        io::Result::Ok(ReaderStream::with_capacity(tokio::fs::File::open(path).await?.take(file.bytes), PIECE_BYTES))
    });
    Ok(Body::from_stream(stream::once(future::ok(Bytes::from(line))).chain(content.try_flatten())))
}

impl Cluster {
    /// Those of some files that no member that answers has undamaged. Each reads all of its own.
    pub async fn lacking(self: &Arc<Self>, files: Vec<StoredFile>) -> Result<Vec<StoredFile>> {
        let members = self.members();
        let peers = members.others().filter(|it| it.state != crate::State::Down).map(|it| self.pool.member(&it.card));
        let peers: Vec<_> = peers.collect();
        let theirs = future::join_all(peers.iter().map(|peer| peer.ask::<Vec<bool>>(VERIFY, &files)));
        let (theirs, ours) = tokio::join!(theirs, self.verify(files.clone()));
        let answers: Vec<_> = theirs.into_iter().flatten().chain([ours?]).collect();
        let is_lacking = |(at, _): &(usize, _)| !answers.iter().any(|sound| sound.get(*at) == Some(&true));
        Ok(files.into_iter().enumerate().filter(is_lacking).map(|(_, file)| file).collect())
    }

    pub(crate) async fn verify(self: &Arc<Self>, files: Vec<StoredFile>) -> Result<Vec<bool>> {
        self.aside(move |cluster| Ok(files.iter().map(|file| cluster.catalog.verify(file)).collect())).await
    }

    /// A version that this node may know already. None if the other node's manifest is missing or damaged too.
    pub(crate) async fn fetch_manifest(self: &Arc<Self>, id: Checksum, peer: &Peer) -> Result<Option<Arc<Version>>> {
        if let Ok(known) = self.aside(move |cluster| cluster.catalog.version(&id)).await {
            return Ok(Some(known));
        }
        let text = match peer.send(MANIFEST, format!("\"{id}\"")).await {
            Err(error) if error.state() == SqlState::IO => return Ok(None),
            body => peer.read(body?).await?,
        };
        self.aside(move |cluster| (Checksum::of(&text) == id).then(|| cluster.catalog.prepare(&text)).transpose()).await
    }

    /// Gets files of known versions from the first of some members that has each. It gives those that none had.
    pub(crate) async fn fetch(
        self: &Arc<Self>,
        mut files: Vec<StoredFile>,
        sources: Vec<Arc<Member>>,
    ) -> Result<Vec<StoredFile>> {
        for source in sources {
            if files.is_empty() {
                break;
            }
            let peer = self.pool.member(&source.card);
            let Ok(body) = peer.send(FILES, serde_json::to_vec(&files).expect("files are plain data")).await else {
                continue;
            };
            let body = BodyReader::new(body);
            let spoilt;
            (files, spoilt) = self.aside(move |cluster| cluster.receive(&files, body)).await?;
            if !spoilt.is_empty() {
                // So that it replaces them, and offers them no more.
                _ = peer.ask::<Vec<bool>>(VERIFY, &spoilt).await;
            }
        }
        Ok(files)
    }

    /// Gives the files that are still lacking, and those that were offered but did not arrive whole.
    fn receive(&self, files: &[StoredFile], mut body: BodyReader) -> Result<(Vec<StoredFile>, Vec<StoredFile>)> {
        let mut line = String::new();
        _ = body.read_line(&mut line);
        let offered: Vec<StoredFile> = serde_json::from_str(&line).unwrap_or_default();
        self.catalog.check_space(&offered)?;
        let (mut staging, mut spoilt) = (self.catalog.stage()?, Vec::new());
        for file in offered {
            match staging.receive(&file, &mut body) {
                Ok(()) => {}
                Err(error) if error.state() == SqlState::DAMAGED => spoilt.push(file),
                Err(_) if body.has_ended() => {
                    spoilt.push(file);
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        self.catalog.shelve(&staging, &|_| true)?;
        Ok((self.catalog.lacking(files), spoilt))
    }
}
