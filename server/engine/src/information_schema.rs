//! The tables of `information_schema`, which show only what their reader may read.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_empty_array, new_null_array};
use datafusion::common::ScalarValue;
use datafusion::datasource::MemTable;
use keyway_catalog::definition::Created;
use keyway_catalog::manifest::{Manifest, View};
use keyway_catalog::{Level, Right};
use keyway_connectors::manifest::{Offer, OfferedProperty, words};
use keyway_dialect::{Relation, error, scalar};
use keyway_protocol::Type::{BigInt, Boolean, Int, Text};
use keyway_protocol::{Column, Result, Type, Value};

use crate::access;
use crate::partial::Gap;
use crate::plan::Scope;
use crate::procedures::SYSTEM_TABLES;

pub(crate) const NAME: &str = "information_schema";

pub(crate) type Rows = Vec<Vec<Value<'static>>>;

/// Every table begins with a catalog's name, which is NULL: Keyway has no level above tablespaces.
pub(crate) struct Table {
    pub name: &'static str,
    pub catalog: &'static str,
    pub columns: &'static [(&'static str, Type)],
    pub rows: fn(&Scope) -> Rows,
}

const TABLES: &[Table] = &[
    Table {
        name: "schemata",
        catalog: "catalog_name",
        columns: &[("schema_name", Text), ("version", BigInt), ("is_public", Boolean)],
        rows: schemata,
    },
    Table {
        name: "tables",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("table_type", Text),
            ("row_count", BigInt),
            ("partition_count", Int),
        ],
        rows: tables,
    },
    Table {
        name: "partitions",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("partition_number", Int),
            ("row_count", BigInt),
            ("data_bytes", BigInt),
            ("holders", Text),
        ],
        rows: partitions,
    },
    Table {
        name: "views",
        catalog: "table_catalog",
        columns: &[("table_schema", Text), ("table_name", Text), ("view_definition", Text)],
        rows: views,
    },
    Table {
        name: "columns",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("column_name", Text),
            ("ordinal_position", Int),
            ("is_nullable", Text),
            ("data_type", Text),
            ("character_maximum_length", Int),
            ("numeric_precision", Int),
            ("numeric_scale", Int),
            ("datetime_precision", Int),
            ("column_default", Text),
            ("is_identity", Text),
        ],
        rows: columns,
    },
    Table {
        name: "indexes",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("index_name", Text),
            ("is_key", Boolean),
            ("ordinal_position", Int),
            ("column_name", Text),
            ("is_unique", Boolean),
            ("is_primary", Boolean),
        ],
        rows: indexes,
    },
    Table {
        name: "functions",
        catalog: "function_catalog",
        columns: &[("function_schema", Text), ("function_name", Text), ("function_definition", Text)],
        rows: functions,
    },
    Table {
        name: "routines",
        catalog: "routine_catalog",
        columns: &[("routine_name", Text), ("routine_type", Text)],
        rows: routines,
    },
    Table {
        name: "connectors",
        catalog: "connector_catalog",
        columns: &[
            ("connector_name", Text),
            ("kind", Text),
            ("name", Text),
            ("is_required", Boolean),
            ("is_secret", Boolean),
            ("meaning", Text),
        ],
        rows: connectors,
    },
    Table {
        name: "sources",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("ordinal_position", Int),
            ("source_name", Text),
            ("connection_name", Text),
            ("connector_name", Text),
            ("node", Text),
            ("in_memory", Boolean),
        ],
        rows: sources,
    },
    Table {
        name: "gaps",
        catalog: "gap_catalog",
        columns: &[
            ("happened", Type::TimestampTz),
            ("user_name", Text),
            ("missing", Text),
            ("sqlstate", Text),
            ("cause", Text),
        ],
        rows: gaps,
    },
    Table {
        name: "catalog_problems",
        catalog: "catalog_name",
        columns: &[("schema_name", Text), ("problem", Text)],
        rows: problems,
    },
];

fn all() -> impl Iterator<Item = &'static Table> {
    TABLES.iter().chain(SYSTEM_TABLES).chain(access::TABLES)
}

pub(crate) fn names() -> Vec<String> {
    all().map(|table| table.name.into()).collect()
}

/// Without `filled` the table has no rows, which is enough to describe a statement.
pub(crate) fn relation(name: &str, scope: &Scope, filled: bool) -> Result<Option<Relation>> {
    let Some(table) = all().find(|table| table.name == name) else { return Ok(None) };
    let columns: Vec<_> =
        [(table.catalog, Text)].iter().chain(table.columns).map(|(name, ty)| Column::new(*name, *ty)).collect();
    let (schema, rows) = (keyway_dialect::schema(&columns), if filled { table.readable(scope) } else { Vec::new() });
    let arrays = [vec![new_null_array(&Text.to_arrow(), rows.len())], arrays(&columns[1..], &rows)?].concat();
    let batch = RecordBatch::try_new(schema.clone(), arrays).map_err(|cause| error(cause.into()))?;
    let provider = Arc::new(MemTable::try_new(schema, vec![vec![batch]]).map_err(error)?);
    Ok(Some(Relation::Table { tablespace: NAME.into(), name: name.into(), columns, provider }))
}

impl Table {
    /// Rows that begin with a tablespace and a table are shown only to that table's readers.
    fn readable(&self, scope: &Scope) -> Rows {
        let mut rows = (self.rows)(scope);
        if matches!(self.columns, [("table_schema" | "schema_name", _), ("table_name", _), ..]) {
            rows.retain(|row| {
                let found = scope.epoch.tablespace(&scope.user, &row[0].to_string());
                found.is_ok_and(|found| scope.user.may(Level::Read, found.manifest(), Some(&row[1].to_string())))
            });
        }
        rows
    }
}

pub(crate) fn arrays(columns: &[Column], rows: &Rows) -> Result<Vec<ArrayRef>> {
    let arrays = columns.iter().enumerate().map(|(place, column)| {
        let (ty, null) = (column.ty.to_arrow(), ScalarValue::try_new_null(&column.ty.to_arrow())?);
        let cell = |row: &Vec<Value>| if row[place] == Value::Null { null.clone() } else { scalar(&row[place]) };
        if rows.is_empty() { Ok(new_empty_array(&ty)) } else { ScalarValue::iter_to_array(rows.iter().map(cell)) }
    });
    arrays.collect::<Result<_, _>>().map_err(error)
}

fn manifests(scope: &Scope) -> impl Iterator<Item = &Manifest> {
    scope.epoch.tablespaces(&scope.user).map(|tablespace| tablespace.manifest())
}

fn row<const N: usize>(manifest: &Manifest, table: &str, rest: [Value<'static>; N]) -> Vec<Value<'static>> {
    [manifest.tablespace.clone().into(), table.to_owned().into()].into_iter().chain(rest).collect()
}

fn schemata(scope: &Scope) -> Rows {
    let tablespaces = scope.epoch.tablespaces(&scope.user);
    tablespaces
        .map(|it| vec![it.name().to_owned().into(), (it.number() as i64).into(), it.manifest().public.into()])
        .collect()
}

fn tables(scope: &Scope) -> Rows {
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
fn partitions(scope: &Scope) -> Rows {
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
    Scope { tablespace: Some(manifest.tablespace.clone()), ..scope.clone() }.view_columns(&view.sql).ok()
}

fn views(scope: &Scope) -> Rows {
    let views = manifests(scope).flat_map(|manifest| manifest.views.iter().map(move |view| (manifest, view)));
    let definition = |manifest, view: &View| view_columns(scope, manifest, view).map(|_| view.sql.clone());
    views.map(|(manifest, view)| row(manifest, &view.name, [definition(manifest, view).into()])).collect()
}

fn columns(scope: &Scope) -> Rows {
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

fn indexes(scope: &Scope) -> Rows {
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

fn functions(scope: &Scope) -> Rows {
    let defined = manifests(scope).flat_map(|manifest| manifest.functions.iter().map(move |it| (manifest, it)));
    defined.map(|(manifest, function)| row(manifest, &function.name, [function.sql.clone().into()])).collect()
}

fn routines(_: &Scope) -> Rows {
    let names: BTreeSet<_> = keyway_dialect::function_names().collect();
    names.into_iter().map(|name| vec![name.into(), "FUNCTION".into()]).collect()
}

/// A row for each scheme, property, behaviour and operation of each connector's manifest, and then for those
/// of the outside connectors that have answered, if the user is granted their connections.
fn connectors(scope: &Scope) -> Rows {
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

fn sources(scope: &Scope) -> Rows {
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
fn gaps(scope: &Scope) -> Rows {
    let gaps = scope.epoch.site.gaps.all().into_iter().filter(|gap| scope.user.may_watch(&gap.user));
    let row = |gap: Gap| {
        let (user, state) = (gap.user.name().to_owned(), gap.cause.state().to_string());
        vec![gap.at, user.into(), gap.what.into(), state.into(), gap.cause.to_string().into()]
    };
    gaps.map(row).collect()
}

/// The node's own files that are not served as they stand. Only an administrator sees them.
fn problems(scope: &Scope) -> Rows {
    let problems = scope.epoch.problems.iter().filter(|_| scope.user.is_administrator());
    problems.map(|(name, problem)| vec![name.clone().into(), problem.to_string().into()]).collect()
}
