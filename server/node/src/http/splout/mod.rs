//! Splout SQL's HTTP paths. Its client refuses unknown fields, so the replies have only its own.

mod query;

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use keyway_catalog::{Deployed, Version};
use keyway_engine::User;
use keyway_protocol::{Result, SqlState, fold, same_name};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Auditor, Failure, deployer, sign_in};
use crate::node::Node;

type Reply = Result<Json<Value>, Failure>;
type Shared = State<Arc<Node>>;

pub(super) fn routes() -> Router<Arc<Node>> {
    Router::new()
        .route("/api/query/{tablespace}", get(query::from_url).post(query::from_body))
        .route("/api/tablespaces", get(tablespaces))
        .route("/api/dnodelist", get(nodes))
        .route("/api/tablespace/{name}", get(tablespace))
        .route("/api/tablespace/{name}/versions", get(versions))
        .route("/api/overview", get(overview))
}

/// These are for the administrators of tablespaces.
pub(super) fn admin_routes(node: &Arc<Node>) -> Router {
    Router::new().route("/api/rollback", post(rollback)).with_state(node.clone())
}

/// The served versions that the sender may read. Nobody learns anything of a node that has none for them.
async fn readable(node: &Arc<Node>, headers: &HeaderMap) -> Result<Vec<Arc<Version>>> {
    node.cluster.ready().await?;
    let (user, snapshot) = (sign_in::user(node, headers).await?, node.cluster.catalog().snapshot());
    let versions =
        Vec::from_iter(snapshot.tablespaces.values().filter(|version| user.may_read(&version.manifest)).cloned());
    match versions.is_empty() && user == User::Anonymous {
        true => Err(SqlState::NOT_AUTHENTICATED.error("no tablespace is public; give a user and password")),
        false => Ok(versions),
    }
}

async fn served(node: &Arc<Node>, headers: &HeaderMap, name: &str) -> Result<Arc<Version>> {
    let found =
        readable(node, headers).await?.into_iter().find(|version| same_name(&version.manifest.tablespace, name));
    found.ok_or_else(|| {
        SqlState::UNKNOWN_TABLESPACE.error(format!("no tablespace {name:?} is deployed that you may read"))
    })
}

/// The most that any of its tables has.
fn partitions(version: &Version) -> u32 {
    version.manifest.tables.iter().map(|table| table.scheme.partitions()).max().unwrap_or(0)
}

fn describe(node: &Node, version: &Version, deployed: Option<&Deployed>) -> Value {
    let shards = 0..partitions(version);
    let widest = version.manifest.tables.iter().position(|table| table.scheme.partitions() == shards.end).unwrap_or(0);
    let replication = shards.clone().map(|shard| {
        let nodes =
            Vec::from_iter(node.cluster.holders(version, widest, shard).iter().map(|member| member.address.clone()));
        json!({ "shard": shard, "nodes": nodes, "expectedReplicationFactor": version.manifest.replicas })
    });
    json!({
        "partitionMap": { "partitionEntries": Value::from_iter(shards.map(|shard| json!({ "min": null, "max": null, "shard": shard }))) },
        "replicationMap": { "replicationEntries": Value::from_iter(replication) },
        "version": version.number,
        "creationDate": deployed.map(|deployed| deployed.time * 1000),
    })
}

fn current(node: &Node, version: &Version) -> Value {
    let snapshot = node.cluster.catalog().snapshot();
    let history = snapshot.histories.get(&fold(&version.manifest.tablespace));
    describe(node, version, history.and_then(|history| history.version(version.number)))
}

async fn tablespaces(State(node): Shared, headers: HeaderMap) -> Reply {
    Ok(Json(readable(&node, &headers).await?.iter().map(|version| version.manifest.tablespace.as_str()).collect()))
}

async fn nodes(State(node): Shared, headers: HeaderMap) -> Reply {
    readable(&node, &headers).await?;
    let members = node.cluster.members();
    Ok(Json(
        members
            .all
            .iter()
            .filter(|member| member.state != keyway_cluster::State::Down)
            .map(|member| member.address.as_str())
            .collect(),
    ))
}

async fn tablespace(State(node): Shared, Path(name): Path<String>, headers: HeaderMap) -> Reply {
    Ok(Json(current(&node, &*served(&node, &headers, &name).await?)))
}

async fn versions(State(node): Shared, Path(name): Path<String>, headers: HeaderMap) -> Reply {
    served(&node, &headers, &name).await?;
    let (history, versions) = node.cluster.catalog().versions(&name)?;
    let kept = history.versions.iter().zip(&versions).filter_map(|(deployed, version)| {
        Some((deployed.number.to_string(), describe(&node, version.as_ref().ok()?, Some(deployed))))
    });
    Ok(Json(Map::from_iter(kept).into()))
}

async fn overview(State(node): Shared, headers: HeaderMap) -> Reply {
    let (versions, members) = (readable(&node, &headers).await?, node.cluster.members());
    let status = |member: &Arc<keyway_cluster::Member>| {
        (member.address.clone(), json!({ "systemStatus": member.state.to_string().to_uppercase() }))
    };
    let tablespaces = versions.iter().map(|version| (version.manifest.tablespace.clone(), current(&node, version)));
    Ok(Json(json!({
        "dNodes": Map::from_iter(members.all.iter().map(status)),
        "tablespaceMap": Map::from_iter(tablespaces),
        "clusterSize": members.all.len(),
    })))
}

#[derive(Deserialize)]
struct Rollback {
    tablespace: String,
    version: u64,
}

async fn rollback(
    State(node): Shared,
    Extension(user): Extension<User>,
    sender: Extension<Auditor>,
    Json(rollbacks): Json<Vec<Rollback>>,
) -> Reply {
    let (tablespaces, versions): (Vec<_>, Vec<_>) = rollbacks.iter().map(|it| (&it.tablespace, it.version)).unzip();
    let details = json!({ "tablespaces": tablespaces, "versions": versions });
    let catalog = node.cluster.catalog().clone();
    let checked = move |Rollback { tablespace, version }| {
        deployer::check_rollback(&user, &catalog, &tablespace, Some(version)).map(|to| (tablespace, to))
    };
    let rollbacks = keyway_cluster::aside(move || rollbacks.into_iter().map(checked).collect()).await;
    if let Err(refusal) = &rollbacks {
        sender.refused("rollback", details.clone(), refusal);
    }
    Ok(Json(match sender.log("rollback", details, node.cluster.roll_back(rollbacks?)).await {
        Ok(_) => json!({ "status": "OK", "statusMessage": "Done" }),
        Err(error) => json!({ "status": "ERROR", "statusMessage": error.to_string() }),
    }))
}
