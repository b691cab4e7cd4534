//! The administration interface: deploys, versions, rollbacks, status and retiring nodes.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use keyway_catalog::manifest::{Manifest, StoredFile};
use keyway_catalog::{Catalog, Staging};
use keyway_cluster::{BodyReader, Cluster, Member, Shortage, aside};
use keyway_deploy::api;
use keyway_engine::User;
use keyway_protocol::{Error, Result, SqlState};
use serde_json::json;

use super::{Auditor, Failure, deployer};

type Reply<T> = Result<Json<T>, Failure>;
type Sender = Extension<Auditor>;
type Shared = State<Arc<Cluster>>;

pub fn routes(cluster: Arc<Cluster>) -> Router {
    Router::new().route(api::STATUS, get(status)).route(api::RETIRE, post(retire)).with_state(cluster)
}

/// These are for the administrators of tablespaces too.
pub fn deploy_routes(cluster: Arc<Cluster>) -> Router {
    Router::new()
        .route(api::VERSIONS, get(versions))
        .route(api::ROLLBACK, post(rollback))
        .route(api::LACKING, post(lacking).layer(DefaultBodyLimit::max(api::MAX_JSON_BYTES)))
        .route(api::DEPLOY, post(deploy))
        .with_state(cluster)
}

async fn status(State(cluster): Shared) -> Reply<api::Status> {
    Ok(Json(aside(move || describe(&cluster)).await?))
}

fn describe(cluster: &Cluster) -> Result<api::Status> {
    let (catalog, mut tablespaces) = (cluster.catalog(), Vec::new());
    for name in catalog.snapshot().histories.keys() {
        tablespaces.extend(kept(catalog, name, false)?);
    }
    let member = |member: &Arc<Member>| api::Member {
        name: member.name.clone(),
        address: member.address.clone(),
        state: member.state.to_string(),
        partitions: cluster.copies_on(member),
        to_move: member.is_draining().then(|| cluster.copies_to_move(member)),
    };
    let shortage = |Shortage { tablespace, partitions, copies, replicas }| api::Shortage {
        tablespace,
        partitions,
        copies,
        replicas,
    };
    Ok(api::Status {
        node: cluster.name().into(),
        release: env!("CARGO_PKG_VERSION").into(),
        free_bytes: catalog.free_space()?,
        tablespaces,
        members: cluster.members().all.iter().map(member).collect(),
        under_replicated: cluster.shortages().into_iter().map(shortage).collect(),
    })
}

async fn versions(
    State(cluster): Shared,
    Extension(user): Extension<User>,
    sender: Sender,
    Query(named): Query<api::Named>,
) -> Reply<Vec<api::Version>> {
    // A deploy begins with this question.
    let details = json!({ "path": api::VERSIONS, "tablespaces": [named.tablespace] });
    deployer::admit_to(&user, &named.tablespace).inspect_err(|refusal| sender.refused("request", details, refusal))?;
    cluster.ready().await?;
    let mut versions = aside(move || kept(cluster.catalog(), &named.tablespace, true)).await?;
    versions.iter_mut().flat_map(|version| &mut version.manifest).for_each(|it| deployer::conceal(&user, it));
    Ok(Json(versions))
}

async fn rollback(
    State(cluster): Shared,
    Extension(user): Extension<User>,
    sender: Sender,
    Json(api::Rollback { tablespace, to }): Json<api::Rollback>,
) -> Reply<u64> {
    let details = json!({ "tablespaces": [tablespace], "versions": [to] });
    let (catalog, name) = (cluster.catalog().clone(), tablespace.clone());
    let rollback = async {
        let to = aside(move || deployer::check_rollback(&user, &catalog, &name, to)).await?;
        cluster.roll_back(vec![(tablespace.clone(), to)]).await
    };
    let version = sender.log("rollback", details, rollback).await?[0];
    tracing::info!(tablespace, version, "rolled back");
    Ok(Json(version))
}

async fn retire(
    State(cluster): Shared,
    sender: Sender,
    Json(api::Retire { node, step }): Json<api::Retire>,
) -> Reply<()> {
    let details = json!({ "node": node });
    match step {
        api::Retirement::Drain => sender.log("drain", details, cluster.drain(&node, true)).await?,
        api::Retirement::Undrain => sender.log("undrain", details, cluster.drain(&node, false)).await?,
        api::Retirement::Forget => sender.log("forget", details, cluster.forget(&node)).await?,
    }
    Ok(Json(()))
}

async fn lacking(
    State(cluster): Shared,
    Extension(user): Extension<User>,
    sender: Sender,
    Json(mut files): Json<Vec<StoredFile>>,
) -> Reply<Vec<StoredFile>> {
    let catalog = cluster.catalog().clone();
    let own = aside(move || deployer::own_files(&user, &catalog)).await?;
    let others = Vec::from_iter(files.extract_if(.., |file| own.as_ref().is_some_and(|own| !own.contains(file))));
    let files = [cluster.lacking(files).await?, others].concat();
    cluster.catalog().check_space(&files).inspect_err(|refusal| sender.refused("deploy", json!({}), refusal))?;
    Ok(Json(files))
}

/// An upload lives as long as its request, so one whose sender dies leaves nothing behind.
async fn deploy(
    State(cluster): Shared,
    Extension(user): Extension<User>,
    sender: Sender,
    headers: HeaderMap,
    body: Body,
) -> Reply<Vec<u64>> {
    // A page on another site cannot make a browser send this type.
    if headers.get(CONTENT_TYPE).is_none_or(|sent| sent != api::DEPLOY_CONTENT_TYPE) {
        let refusal = malformed(format_args!("its content type is not {}", api::DEPLOY_CONTENT_TYPE));
        sender.refused("deploy", json!({}), &refusal);
        return Err(Failure(refusal));
    }
    let (catalog, mut upload) = (cluster.catalog().clone(), BodyReader::new(body));
    let auditor = sender.clone();
    let received = aside(move || {
        let mut names = Vec::new();
        let received = receive(&catalog, &user, &mut upload, &mut names)
            .inspect_err(|refusal| auditor.refused("deploy", json!({ "tablespaces": names }), refusal));
        // After a failure the rest is still read, since a sender that is cut off never sees the reason.
        _ = io::copy(&mut upload, &mut io::sink());
        received.map(|received| (received, names))
    });
    let ((staging, manifests), names) = received.await?;
    let mut change = sender.begin("deploy", json!({ "tablespaces": names }));
    let versions = cluster.deploy(staging, manifests).await;
    change.details["versions"] = json!(versions.as_ref().ok());
    change.end(versions.as_ref().err().map(Error::state));
    let versions = versions?;
    names.iter().zip(&versions).for_each(|(tablespace, version)| tracing::info!(tablespace, version, "deployed"));
    Ok(Json(versions))
}

/// Gives the tablespaces' `names` even if it then fails.
fn receive(
    catalog: &Catalog,
    user: &User,
    upload: &mut BodyReader,
    names: &mut Vec<String>,
) -> Result<(Staging, Vec<Manifest>)> {
    let mut line = Vec::new();
    upload.by_ref().take(api::MAX_JSON_BYTES as u64).read_until(b'\n', &mut line).map_err(malformed)?;
    if line.len() == api::MAX_JSON_BYTES {
        let message = format!("a deploy's manifests take at most {} MiB", api::MAX_JSON_BYTES >> 20);
        return Err(SqlState::LIMIT_EXCEEDED.error(message));
    }
    let api::Deploy { manifests, files } = serde_json::from_slice(&line).map_err(malformed)?;
    names.extend(manifests.iter().map(|manifest| manifest.tablespace.clone()));
    deployer::check_deploy(user, catalog, &manifests, &files)?;
    catalog.check_space(&files)?;
    let mut staging = catalog.stage()?;
    for file in &files {
        staging.receive(file, upload)?;
    }
    Ok((staging, manifests))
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
