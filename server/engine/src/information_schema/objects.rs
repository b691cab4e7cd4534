//! The rows that tell of tablespaces and of what is defined in them.

use std::collections::BTreeSet;

use keyway_catalog::Level;
use keyway_catalog::definition::Created;
use keyway_catalog::manifest::{Manifest, View};
use keyway_protocol::{Column, Type, Value};

use super::row;
use crate::listing::Rows;
use crate::planning;
use crate::scope::Scope;

fn manifests(scope: &Scope) -> impl Iterator<Item = &Manifest> {
    scope.epoch.tablespaces(&scope.user).map(|tablespace| tablespace.manifest())
}

pub(super) fn schemata(scope: &Scope) -> Rows {
    let tablespaces = scope.epoch.tablespaces(&scope.user);
    tablespaces
        .map(|it| vec![it.name().to_owned().into(), (it.number() as i64).into(), it.manifest().public.into()])
        .collect()
}

pub(super) fn tables(scope: &Scope) -> Rows {
    let mut rows = Vec::new();
    for manifest in manifests(scope) {
        for (table, outline) in manifest.tables.iter().zip(manifest.outlines()) {
            let count = (!scope.is_restricted(manifest, outline)).then(|| table.rows() as i64);
            let partitions = table.partitions.len() as i32;
            rows.push(row(manifest, &table.name, ["BASE TABLE".into(), count.into(), partitions.into()]));
        }
        for table in &manifest.live {
            rows.push(row(
                manifest,
                &table.name,
                ["BASE TABLE".into(), Value::Null, (table.sources.len() as i32).into()],
            ));
        }
        rows.extend(
            manifest.views.iter().map(|view| row(manifest, &view.name, ["VIEW".into(), Value::Null, Value::Null])),
        );
    }
    rows
}

/// Of deployed tables. Only an administrator sees them, as they name nodes and count rows that a policy may hide.
pub(super) fn partitions(scope: &Scope) -> Rows {
    let tablespaces = scope.epoch.tablespaces(&scope.user).filter(|_| scope.user.is_administrator());
    let mut rows = Vec::new();
    for version in tablespaces.filter_map(|tablespace| tablespace.version.as_deref()) {
        for (place, table) in version.manifest.tables.iter().enumerate() {
            for (partition, number) in table.partitions.iter().zip(0..) {
                let others = scope.planner.peers.iter().flat_map(|peers| peers.holders(version, place, number));
                let own = version.has(place, number).then(|| scope.epoch.site.node.clone());
                let holders = Vec::from_iter(BTreeSet::from_iter(others.chain(own))).join(",");
                let (count, bytes) = (partition.rows as i64, partition.data.bytes as i64);
                let cells = [Value::Int(number as i32), count.into(), bytes.into(), holders.into()];
                rows.push(row(&version.manifest, &table.name, cells));
            }
        }
    }
    rows
}

/// A view over a tablespace that is closed to the reader shows neither its definition nor its columns.
fn view_columns(scope: &Scope, manifest: &Manifest, view: &View) -> Option<Vec<Column>> {
    let scope = Scope { tablespace: Some(manifest.tablespace.clone()), ..scope.clone() };
    Some(planning::describe(&scope, *keyway_routing::parse_query(&view.sql).ok()?, &[]).ok()?.columns)
}

pub(super) fn views(scope: &Scope) -> Rows {
    let views = manifests(scope).flat_map(|manifest| manifest.views.iter().map(move |view| (manifest, view)));
    let definition = |manifest, view: &View| view_columns(scope, manifest, view).map(|_| view.sql.clone());
    views.map(|(manifest, view)| row(manifest, &view.name, [definition(manifest, view).into()])).collect()
}

pub(super) fn columns(scope: &Scope) -> Rows {
    let mut rows = Vec::new();
    for manifest in manifests(scope) {
        let tables = manifest.outlines().map(|table| {
            let mut columns = table.columns.to_vec();
            scope.guard(manifest, table).iter().flatten().for_each(|guard| guard.widen(&mut columns));
            (table.name, columns)
        });
        let views =
            manifest.views.iter().map(|view| (&*view.name, view_columns(scope, manifest, view).unwrap_or_default()));
        for (table, columns) in tables.chain(views) {
            let created = manifest.live.iter().find(|live| live.name == table).and_then(|live| live.created.as_ref());
            let described = columns.into_iter().zip(1..).map(|(column, place)| describe(column, place, created));
            rows.extend(described.map(|cells| row(manifest, table, cells)));
        }
    }
    rows
}

/// As in PostgreSQL, the precision of an integer or a float counts bits.
fn describe(column: Column, place: i32, created: Option<&Created>) -> [Value<'static>; 10] {
    let default = created.and_then(|created| created.defaults.get(&column.name)).filter(|sql| *sql != "NULL").cloned();
    let is_identity = created.is_some_and(|created| created.generated.as_ref() == Some(&column.name));
    let (precision, scale) = match column.ty {
        Type::Decimal { precision, scale } => (Some(i32::from(precision)), Some(i32::from(scale))),
        Type::Real => (Some(24), None),
        Type::Double => (Some(53), None),
        ty if ty.is_integer() => (ty.size().map(|bytes| 8 * bytes as i32), Some(0)),
        _ => (None, None),
    };
    let fraction = match column.ty {
        Type::Date => Some(0),
        Type::Time | Type::Timestamp | Type::TimestampTz | Type::Interval => Some(6),
        _ => None,
    };
    [
        column.name.into(),
        place.into(),
        (if column.nullable { "YES" } else { "NO" }).into(),
        column.ty.name().into(),
        column.width.map(|width| width as i32).into(),
        precision.into(),
        scale.into(),
        fraction.into(),
        default.into(),
        (if is_identity { "YES" } else { "NO" }).into(),
    ]
}

pub(super) fn indexes(scope: &Scope) -> Rows {
    let mut rows = Vec::new();
    let mut list = |manifest, table: &str, name: &str, columns: Vec<&str>, [key, unique, primary]: [bool; 3]| {
        for (column, place) in columns.into_iter().zip(1..) {
            let (name, column) = (name.to_owned().into(), column.to_owned().into());
            rows.push(row(
                manifest,
                table,
                [name, key.into(), Value::Int(place), column, unique.into(), primary.into()],
            ));
        }
    };
    for manifest in manifests(scope) {
        for (table, number) in manifest.outlines().zip(0..) {
            let key: Vec<_> = table.key_columns().map(|column| column.name.as_str()).collect();
            let others = manifest.tables.get(number).into_iter().flat_map(|table| &table.indexes).map(|index| {
                let columns: Vec<_> = index.columns.iter().map(|column| table.columns[*column].name.as_str()).collect();
                (format!("{}_{}_index", table.name, columns.join("_")), false, columns)
            });
            for (name, is_key, columns) in [(format!("{}_key", table.name), true, key)].into_iter().chain(others) {
                list(manifest, table.name, &name, columns, [is_key, false, false]);
            }
        }
        for (table, created) in manifest.live.iter().filter_map(|table| Some((&table.name, table.created.as_ref()?))) {
            let key = created.primary_key.iter().map(String::as_str).collect();
            list(manifest, table, &format!("{table}_pkey"), key, [false, true, true]);
            for (name, index) in &created.indexes {
                let columns = index.columns.iter().map(String::as_str).collect();
                list(manifest, table, name, columns, [false, index.unique, false]);
            }
        }
    }
    rows
}

/// A definition is shown only to a reader of the whole tablespace.
pub(super) fn functions(scope: &Scope) -> Rows {
    let defined = manifests(scope).flat_map(|manifest| manifest.functions.iter().map(move |it| (manifest, it)));
    let shown = |manifest, sql: &String| scope.user.may(Level::Read, manifest, None).then(|| sql.clone());
    defined.map(|(manifest, function)| row(manifest, &function.name, [shown(manifest, &function.sql).into()])).collect()
}

pub(super) fn routines(_: &Scope) -> Rows {
    let names: BTreeSet<_> = keyway_dialect::function_names().collect();
    names.into_iter().map(|name| vec![name.into(), "FUNCTION".into()]).collect()
}

/// The node's own files that are not served as they stand. Only an administrator sees them.
pub(super) fn problems(scope: &Scope) -> Rows {
    let problems = scope.epoch.problems.iter().filter(|_| scope.user.is_administrator());
    problems.map(|(name, problem)| vec![name.clone().into(), problem.to_string().into()]).collect()
}
