//! The rows that tell of connectors, of sources and of what those failed to give.

use keyway_catalog::Right;
use keyway_connectors::manifest::{Offer, OfferedProperty, words};
use keyway_protocol::Value;

use super::row;
use crate::listing::Rows;
use crate::partial::Gap;
use crate::scope::Scope;

/// A row for each scheme, property, behaviour and operation of each connector's manifest, and then for those
/// of the outside connectors that have answered, if the user is granted their connections.
pub(super) fn connectors(scope: &Scope) -> Rows {
    let mut rows = Vec::new();
    for manifest in keyway_connectors::manifests() {
        let row = |kind: &'static str, name: String| {
            vec![manifest.name.into(), kind.into(), name.into(), Value::Null, Value::Null, Value::Null]
        };
        rows.extend(manifest.schemes.iter().map(|scheme| row("scheme", scheme.to_string())));
        rows.extend(manifest.properties.iter().map(|it| {
            vec![
                manifest.name.into(),
                "property".into(),
                it.name.into(),
                it.required.into(),
                it.secret.into(),
                it.meaning.into(),
            ]
        }));
        rows.extend(manifest.behaviours.iter().map(|behaviour| row("behaviour", words(behaviour))));
        rows.extend(manifest.operations.iter().map(|operation| row("operation", words(operation))));
    }
    for tablespace in scope.epoch.tablespaces(&scope.user) {
        let is_granted = |name: &str| scope.user.has(&Right::connection(tablespace.name(), name));
        for connection in tablespace.manifest().connections.iter().filter(|it| is_granted(&it.name)) {
            let offer = tablespace.connector(&connection.name).ok().flatten().and_then(|it| it.offered());
            rows.extend(
                offer.iter().flat_map(|offer| offered(offer, format!("{}.{}", tablespace.name(), connection.name))),
            );
        }
    }
    rows
}

fn offered(offer: &Offer, connection: String) -> Rows {
    let row = |kind: &'static str, name: String, property: Option<&OfferedProperty>| {
        let (required, meaning) = property.map(|it| (it.required, it.meaning.clone())).unzip();
        let secret = property.map(|_| false);
        vec![offer.name.clone().into(), kind.into(), name.into(), required.into(), secret.into(), meaning.into()]
    };
    let mut rows = vec![row("connection", connection, None)];
    rows.extend(offer.properties.iter().map(|it| row("property", it.name.clone(), Some(it))));
    rows.extend(offer.operations.iter().map(|operation| row("operation", operation.clone(), None)));
    rows.extend(offer.filters.iter().map(|test| row("filter", test.to_string(), None)));
    rows
}

pub(super) fn sources(scope: &Scope) -> Rows {
    let mut rows = Vec::new();
    for tablespace in scope.epoch.tablespaces(&scope.user) {
        let manifest = tablespace.manifest();
        // A source's name may tell what its rows hold.
        let live = manifest.live.iter().zip(manifest.outlines().skip(manifest.tables.len()));
        for (table, _) in live.filter(|(_, outline)| !scope.is_restricted(manifest, *outline)) {
            for (source, place) in table.sources.iter().zip(1..) {
                let connector = match &source.connection {
                    Some(connection) => tablespace.connector(connection).ok().flatten(),
                    None => Some(keyway_connectors::files()),
                };
                let cells = [
                    Value::Int(place),
                    source.name.to_string().into(),
                    source.connection.clone().into(),
                    connector.map(|connector| connector.manifest().name).into(),
                    source.node.clone().into(),
                    source.memory.is_some().into(),
                ];
                rows.push(row(manifest, &table.name, cells));
            }
        }
    }
    rows
}

/// What partial results lacked: a user's own, or for an administrator everyone's.
pub(super) fn gaps(scope: &Scope) -> Rows {
    let gaps = scope.epoch.site.gaps.all().into_iter().filter(|gap| scope.user.may_watch(&gap.user));
    let row = |gap: Gap| {
        let (user, state) = (gap.user.name().to_owned(), gap.cause.state().to_string());
        vec![gap.at, user.into(), gap.what.into(), state.into(), gap.cause.to_string().into()]
    };
    gaps.map(row).collect()
}
