//! What a node serves, in GaianDB's terms and without any password.

use std::collections::BTreeMap;

use keyway_catalog::definition::{Connection, Format, LogLevel, NodeSettings, Origin, Relation, Source, find_column};
use keyway_catalog::manifest::{LiveTable, Manifest};
use keyway_protocol::{fold, same_name};

use super::{FILE_CLASS, SHEET_CLASS, declaration, messages};

/// The keys of an ODBC connection string that only say where a database is.
const PLACE_KEYS: [&str; 8] = ["driver", "dsn", "server", "servername", "hostname", "port", "database", "dbq"];

/// Without its user, its password and its options.
pub fn url(connection: &Connection) -> String {
    let (scheme, rest) = connection.url.0.split_once(':').unwrap_or_default();
    let rest = match rest.strip_prefix("//") {
        _ if fold(scheme) == "odbc" => {
            let is_place =
                |pair: &&str| pair.split_once('=').is_some_and(|(key, _)| PLACE_KEYS.contains(&&*fold(key.trim())));
            Vec::from_iter(rest.split(';').take_while(is_place)).join(";")
        }
        Some(rest) => {
            format!("//{}", rest.rsplit('@').next().and_then(|it| it.split(['?', '#']).next()).unwrap_or_default())
        }
        None => rest.into(),
    };
    format!("{scheme}:{rest}")
}

pub fn user(connection: &Connection) -> Option<String> {
    let in_url = || Some(connection.url.0.split_once("://")?.1.split_once('@')?.0.split(':').next()?.to_owned());
    let is_odbc = fold(&connection.url.0).starts_with("odbc:");
    connection.properties.get("user").map(|user| user.0.clone()).or_else(|| in_url().filter(|_| !is_odbc))
}

/// A source's table, what follows `FROM` in its query, or its files.
pub fn arguments(source: &Source) -> String {
    let files = match &source.origin {
        Origin::Files(files) => files,
        Origin::Topic(topic) => return topic.filter.to_string(),
        Origin::Web(endpoint) => return endpoint.shown().into(),
        Origin::Database { relation: Relation::Table { schema, name }, .. } => {
            return schema.as_ref().map_or(name.clone(), |schema| format!("{schema}.{name}"));
        }
        Origin::Database { relation: Relation::Query(query), .. } => {
            return query.strip_prefix("SELECT * FROM ").map_or_else(|| format!("({query}) q"), String::from);
        }
    };
    let below = |pattern| format!("{}/{pattern}", files.path.trim_end_matches('/'));
    let mut parts = vec![files.pattern.as_ref().map_or(files.path.to_string(), below)];
    parts.extend(files.options.sheet.as_deref().cloned());
    parts.extend(files.options.cells.as_ref().map(|cells| cells.replace(':', ",")));
    parts.extend((is_sheet(source) && files.options.header.as_deref() == Some(&false)).then(|| "false".into()));
    parts.join(",")
}

fn is_sheet(source: &Source) -> bool {
    matches!(&source.origin, Origin::Files(files) if files.options.format.as_deref() == Some(&Format::Spreadsheet))
}

/// `None` if it has none.
pub fn options(source: &Source) -> Option<String> {
    let memory = source.memory.as_ref().map(|memory| {
        let expiry = memory.expiry.map(|seconds| format!(" {seconds}")).unwrap_or_default();
        let index =
            memory.indexes.first().map(|columns| format!(" INDEX ON {}", columns.join(" "))).unwrap_or_default();
        format!("INMEMORY{expiry}{index}")
    });
    let is_regex = matches!(&source.origin, Origin::Files(files) if files.pattern.is_some());
    let flags = [(source.by_position, "MAP_COLUMNS_BY_POSITION"), (is_regex, "PLURALIZED USING REGEX")];
    let options =
        memory.into_iter().chain(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, name)| name.into()));
    Some(Vec::from_iter(options).join(", ")).filter(|options| !options.is_empty())
}

fn constant(declared: String, value: &str) -> String {
    match value.contains([',', '\'', '"', '(', ')']) || value.trim() != value || value.is_empty() {
        true => format!("{declared} '{}'", value.replace('\'', "''")),
        false => format!("{declared} {value}"),
    }
}

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

pub fn node_properties(settings: &NodeSettings) -> BTreeMap<String, String> {
    let level = LogLevel::NAMES.iter().find(|(_, level)| *level == settings.log_level);
    let filled = |list: String| Some(list).filter(|list| !list.is_empty());
    let constants = settings.constants.iter().map(|it| constant(declaration([&it.column]), &it.value.text));
    let properties = [
        ("LOGLEVEL", level.map(|(name, _)| name.to_uppercase())),
        ("MAX_PROPAGATION", settings.max_propagation.map(|depth| depth.to_string())),
        ("MAX_POOLSIZES", settings.pool_size.map(|size| size.to_string())),
        ("ALLOW_PROPAGATED_WRITES", Some(settings.accept_changes.to_string().to_uppercase())),
        ("NODE_CONSTANTS", filled(joined(constants))),
        ("DISCOVERY_GATEWAYS", filled(joined(&settings.gateways))),
        ("DEFINED_GAIAN_CONNECTIONS", filled(joined(settings.peers.iter().map(|(name, at)| format!("{name} {at}"))))),
        ("DISCOVERY_IP", settings.discover.map(|is_on| if is_on { "224.0.0.251" } else { "" }.into())),
        ("ACCESS_HOSTS_PERMITTED", settings.allow.as_ref().map(joined)),
        ("ACCESS_HOSTS_DENIED", filled(joined(&settings.deny))),
        ("ACCESS_CLUSTERS", filled(joined(&settings.access_clusters))),
    ];
    properties.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}

pub fn properties(manifest: &Manifest, settings: &NodeSettings) -> BTreeMap<String, String> {
    let mut all = BTreeMap::<String, String>::new();
    for connection in &manifest.connections {
        let name = connection.name.to_uppercase();
        all.insert(format!("{name}_URL"), url(connection));
        all.extend(user(connection).map(|user| (format!("{name}_USR"), user)));
        for list in &connection.source_lists {
            let key = format!("{}_SOURCELIST", list.to_uppercase());
            all.entry(key).and_modify(|names| *names += &format!(", {name}")).or_insert(name.clone());
        }
    }
    manifest.live.iter().for_each(|table| add_table(table, settings, &mut all));
    all
}

fn add_table(table: &LiveTable, settings: &NodeSettings, all: &mut BTreeMap<String, String>) {
    let (name, mut supplied, mut constants) = (table.name.to_uppercase(), Vec::new(), Vec::new());
    for column in &table.columns {
        let is_it = |name: &str| same_name(name, &column.name);
        let value = |source: &Source| Some(source.constants.iter().find(|it| is_it(&it.column))?.value.text.clone());
        let shared = table.sources.first().and_then(value);
        let shared = shared.filter(|first| table.sources.iter().all(|source| value(source).as_ref() == Some(first)));
        match shared {
            Some(value) if settings.constants.iter().any(|it| is_it(&it.column.name) && it.value.text == value) => {}
            Some(value) => constants.push(constant(declaration([column]), &value)),
            None => supplied.push(column.clone()),
        }
    }
    all.insert(format!("{name}_DEF"), declaration(&supplied));
    all.extend((!constants.is_empty()).then(|| (format!("{name}_CONSTANTS"), joined(constants))));
    for (source, place) in table.sources.iter().zip(0..) {
        let own = source.name.to_uppercase();
        let id = if own.starts_with(&format!("{name}_DS")) { own } else { format!("{name}_DS{place}") };
        if let Some(topic) = source.topic() {
            let hours = topic.expiry.map(|seconds| (f64::from(seconds) / 3600.0).to_string());
            let shown = [("MSGBROKER_TOPIC", Some(topic.filter.to_string())), ("MSGSTORER_ROWEXPIRY_HOURS", hours)];
            let shown = shown.into_iter().filter(|_| id == messages::SOURCE);
            all.extend(shown.filter_map(|(key, value)| Some((key.into(), value?))));
            continue;
        }
        let mut add = |suffix: &str, value| all.insert(format!("{id}_{suffix}"), value);
        match (&source.origin, &source.connection) {
            (Origin::Database { .. } | Origin::Web(_), Some(connection)) => {
                add("CONNECTION", format!("{connection} {}", arguments(source)))
            }
            _ => add("VTI", if is_sheet(source) { SHEET_CLASS } else { FILE_CLASS }.into())
                .or(add("ARGS", arguments(source))),
        };
        options(source).and_then(|options| add("OPTIONS", options));
        for mapped in source.map.iter().filter(|mapped| !mapped.to.ty.is_integer()) {
            find_column(&mapped.column, &supplied)
                .ok()
                .and_then(|at| add(&format!("C{}", at + 1), mapped.to.text.clone()));
        }
    }
}
