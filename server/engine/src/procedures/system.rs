//! The system tables that the procedures list. Those of configuration have rows only for an administrator.

use std::sync::atomic::Ordering::Relaxed;

use keyway_catalog::Checksum;
use keyway_catalog::definition::Origin;
use keyway_protocol::Type::{BigInt, Boolean, Int, Text, TimestampTz};
use keyway_protocol::{Value, fold};
use keyway_routing::Statement;

use super::config::{declaration, shown};
use super::{Body, PROCEDURES, Procedure, connector, local};
use crate::activity::{self, Subject};
use crate::epoch::Tablespace;
use crate::listing::{Rows, Table};
use crate::own::STORE;
use crate::scope::Scope;

const MAX_TEXT: usize = 4000;

pub(crate) const TABLES: &[Table] = &[
    Table {
        name: "procedures",
        catalog: "procedure_catalog",
        columns: &[
            ("procedure_name", Text),
            ("signature", Text),
            ("parameter_count", Int),
            ("gives_rows", Boolean),
            ("for_administrators", Boolean),
            ("meaning", Text),
        ],
        rows: procedures,
    },
    Table {
        name: "procedure_parameters",
        catalog: "procedure_catalog",
        columns: &[
            ("procedure_name", Text),
            ("parameter_name", Text),
            ("ordinal_position", Int),
            ("data_type", Text),
            ("is_nullable", Text),
        ],
        rows: parameters,
    },
    Table {
        name: "logical_tables",
        catalog: "catalog_name",
        columns: &[("schema_name", Text), ("table_name", Text), ("definition", Text), ("is_stored", Boolean)],
        rows: tables,
    },
    Table {
        name: "data_sources",
        catalog: "catalog_name",
        columns: &[
            ("schema_name", Text),
            ("table_name", Text),
            ("source_name", Text),
            ("source_type", Text),
            ("connector_name", Text),
            ("handle", Text),
            ("options", Text),
        ],
        rows: sources,
    },
    Table {
        name: "connections",
        catalog: "catalog_name",
        columns: &[
            ("schema_name", Text),
            ("connection_name", Text),
            ("connector_name", Text),
            ("url", Text),
            ("user_name", Text),
        ],
        rows: connections,
    },
    Table {
        name: "properties",
        catalog: "catalog_name",
        columns: &[("schema_name", Text), ("property", Text), ("value", Text)],
        rows: properties,
    },
    Table {
        name: "nodes",
        catalog: "catalog_name",
        columns: &[("node_name", Text), ("address", Text), ("state", Text), ("link_name", Text)],
        rows: nodes,
    },
    Table {
        name: "queries",
        catalog: "catalog_name",
        columns: &[
            ("query_id", Text),
            ("depth", Int),
            ("state", Text),
            ("table_name", Text),
            ("query_hash", Text),
            ("started", TimestampTz),
            ("elapsed_ms", BigInt),
            ("row_count", BigInt),
            ("workload", Text),
            ("user_name", Text),
            ("query_text", Text),
        ],
        rows: queries,
    },
    Table {
        name: "warnings",
        catalog: "catalog_name",
        columns: &[("happened", TimestampTz), ("warning", Text)],
        rows: warnings,
    },
];

fn procedures(_: &Scope) -> Rows {
    let row = |it: &Procedure| {
        let gives_rows = !matches!(it.body, Body::Changes(_) | Body::Work(_) | Body::Refused(_));
        let meaning =
            if let Body::Refused(why) = it.body { format!("Not supported: {why}") } else { it.meaning.into() };
        let count = it.parameters().count() as i32;
        vec![
            it.name.into(),
            it.signature().into(),
            count.into(),
            gives_rows.into(),
            it.restricted.into(),
            meaning.into(),
        ]
    };
    PROCEDURES.iter().map(row).collect()
}

fn parameters(_: &Scope) -> Rows {
    let rows = PROCEDURES.iter().flat_map(|procedure| {
        procedure.parameters().zip(1..).map(|(it, place)| {
            let nullable = if it.nullable { "YES" } else { "NO" };
            vec![procedure.name.into(), it.name.into(), Value::Int(place), it.ty.name().into(), nullable.into()]
        })
    });
    rows.collect()
}

fn configured(scope: &Scope) -> impl Iterator<Item = &Tablespace> {
    local(scope).filter(|_| scope.user.is_administrator())
}

fn row<const N: usize>(tablespace: &Tablespace, rest: [Value<'static>; N]) -> Vec<Value<'static>> {
    [tablespace.name().to_owned().into()].into_iter().chain(rest).collect()
}

fn tables(scope: &Scope) -> Rows {
    let mut rows = Vec::new();
    for tablespace in local(scope) {
        for table in &tablespace.manifest().live {
            let is_stored = table.created.as_ref().is_some_and(|created| created.connection == STORE);
            rows.push(row(
                tablespace,
                [table.name.clone().into(), declaration(&table.columns).into(), is_stored.into()],
            ));
        }
    }
    rows
}

fn sources(scope: &Scope) -> Rows {
    let mut rows = Vec::new();
    for tablespace in configured(scope) {
        let manifest = tablespace.manifest();
        for (table, source) in manifest.live.iter().flat_map(|table| table.sources.iter().map(move |it| (table, it))) {
            let connection =
                manifest.connections.iter().find(|it| Some(fold(&it.name)) == source.connection.as_deref().map(fold));
            let place = connection.map(|connection| format!("{}::", shown::url(connection))).unwrap_or_default();
            let cells = [
                table.name.clone().into(),
                source.name.to_string().into(),
                if let Origin::Database { .. } = source.origin { "R" } else { "V" }.into(),
                connector(tablespace, source.connection.as_deref()),
                (place + &shown::arguments(source)).into(),
                shown::options(source).into(),
            ];
            rows.push(row(tablespace, cells));
        }
    }
    rows
}

fn connections(scope: &Scope) -> Rows {
    let rows = configured(scope).flat_map(|tablespace| {
        tablespace.manifest().connections.iter().map(|it| {
            let connector = connector(tablespace, Some(&it.name));
            row(tablespace, [it.name.clone().into(), connector, shown::url(it).into(), shown::user(it).into()])
        })
    });
    rows.collect()
}

/// Those of the node itself have no tablespace.
fn properties(scope: &Scope) -> Rows {
    let settings = scope.engine.own().settings();
    let own = shown::node_properties(&settings).into_iter().filter(|_| scope.user.is_administrator());
    let others = configured(scope).flat_map(|tablespace| {
        let properties = shown::properties(tablespace.manifest(), &settings).into_iter();
        properties.map(|(key, value)| row(tablespace, [key.into(), value.into()]))
    });
    own.map(|(key, value)| vec![Value::Null, key.into(), value.into()]).chain(others).collect()
}

fn nodes(scope: &Scope) -> Rows {
    let nodes = scope.engine.federation.get().filter(|_| scope.user.is_administrator()).map(|network| network.nodes());
    nodes
        .into_iter()
        .flatten()
        .map(|it| vec![it.name.into(), it.address.into(), it.state.into(), it.link.into()])
        .collect()
}

/// A user's own, or for an administrator everyone's.
fn queries(scope: &Scope) -> Rows {
    let masked = |sql| Statement::scan(sql).map(|statement| statement.masked()).unwrap_or_default();
    let mut rows = Vec::new();
    for query in scope.epoch.site.queries.all().iter().filter(|query| scope.user.may_watch(&query.user)) {
        let (text, table) = match &query.subject {
            Subject::Statement(sql) => (masked(sql), None),
            Subject::SubQuery(sql) => (masked(sql), Some("SUBQUERY".to_owned())),
            Subject::Table(name) => (String::new(), Some(name.clone())),
        };
        let count = query.rows.load(Relaxed);
        let state = match (query.stopped.get(), count) {
            (Some(_), _) => "CANCELLED",
            (None, 0) => "EXECUTE",
            (None, _) => "FETCH",
        };
        let table = table.or_else(|| first_table(&text));
        let hash = Checksum::of(format!("{text}{table:?}").as_bytes()).to_string()[..8].to_uppercase();
        rows.push(vec![
            query.tag.id.clone().into(),
            (query.tag.depth as i32).into(),
            state.into(),
            table.into(),
            hash.into(),
            query.started.clone(),
            (query.since.elapsed().as_millis() as i64).into(),
            (count as i64).into(),
            query.tag.workload.clone().into(),
            query.user.name().to_owned().into(),
            (!text.is_empty()).then(|| String::from_iter(text.chars().take(MAX_TEXT))).into(),
        ]);
    }
    rows
}

/// The name after the first `FROM` that no bracket encloses.
fn first_table(text: &str) -> Option<String> {
    let (mut words, mut depth) = (text.split_whitespace(), 0);
    words.find(|word| {
        depth += word.matches('(').count() as isize - word.matches(')').count() as isize;
        depth == 0 && word.eq_ignore_ascii_case("from")
    })?;
    words.next().filter(|name| !name.contains('(')).and_then(|name| name.split(',').next()).map(str::to_uppercase)
}

fn warnings(scope: &Scope) -> Rows {
    let warnings = activity::warnings(false).into_iter().filter(|_| scope.user.is_administrator());
    warnings.map(|(at, text)| vec![at, text.into()]).collect()
}
