//! The routing cases, with their tables spread over each kind of source and over a mix.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use keyway::SqlState;
use keyway_tests::cases::{self, KEYED};
use keyway_tests::s3::Bucket;
use keyway_tests::workbooks::xlsx;
use keyway_tests::{Node, lines, normalized, query, repository};

use super::{Engine, Store, deploy};
use crate::routing::explain_route;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Database(Engine),
    Csv,
    FixedWidth,
    JsonLines,
    Parquet,
    Spreadsheet,
    S3,
    Memory,
}

const TABLES: [(&str, &str, &str); 4] = [
    ("customer", "customer_id BIGINT, name TEXT, region_id INT, parent_id BIGINT", "['customer_id']"),
    (
        "orders",
        "customer_id BIGINT, order_id BIGINT, status TEXT, amount DECIMAL(10,2), placed DATE",
        "['customer_id']",
    ),
    ("page", "site TEXT, day DATE, hits INT", "['site', 'day']"),
    ("region", "region_id INT, label TEXT", "[]"),
];

/// An empty cell is NULL.
type Row = Vec<String>;

fn rows(table: &str) -> Vec<Row> {
    let text = std::fs::read_to_string(repository(&format!("tests/cases/routing/{table}.csv"))).unwrap();
    assert!(!text.contains('"'));
    text.lines().map(|line| line.split(',').map(String::from).collect()).collect()
}

/// Which of a table's sources a row lies in, and what each of them declares.
fn divide(table: &str, sources: usize) -> (impl Fn(&Row) -> usize, Vec<String>) {
    let bounds = ["8", "P", "b", "y"][..(sources - 1).min(4)].to_vec();
    let declared = (0..sources).map(|number| match table {
        "page" if number > bounds.len() => "keys = []".into(),
        "page" => {
            let bound = |name, bound: Option<&&str>| bound.map(|bound| format!("{name} = '{bound}'"));
            let bounds =
                [bound("from", number.checked_sub(1).and_then(|at| bounds.get(at))), bound("to", bounds.get(number))];
            format!(
                "range = {{ {} }}, null_key = {}",
                Vec::from_iter(bounds.into_iter().flatten()).join(", "),
                number == 0
            )
        }
        "region" => "allow_missing = false".into(),
        _ => format!("shard = {{ modulus = {sources}, remainder = {number} }}, null_key = {}", number == 0),
    });
    let (declared, is_page) = (declared.collect(), table == "page");
    let place = move |row: &Row| match is_page {
        true => bounds.partition_point(|bound| *bound <= row[0].as_str()),
        false => row[0].parse::<i64>().unwrap_or(0).rem_euclid(sources as i64) as usize,
    };
    (place, declared)
}

fn parquet(columns: &str, rows: &[Row]) -> Vec<u8> {
    let column = |(place, definition): (usize, &str)| {
        let (name, ty) = definition.split_once(' ').unwrap();
        let ty = match ty {
            "TEXT" => DataType::Utf8,
            "DATE" => DataType::Date32,
            "DECIMAL(10,2)" => DataType::Decimal128(10, 2),
            _ => DataType::Int64,
        };
        let cells = StringArray::from_iter(rows.iter().map(|row| Some(&row[place]).filter(|cell| !cell.is_empty())));
        (name.to_owned(), arrow::compute::cast(&(Arc::new(cells) as ArrayRef), &ty).unwrap(), true)
    };
    let batch = RecordBatch::try_from_iter_with_nullable(columns.split(", ").enumerate().map(column)).unwrap();
    let small_groups =
        parquet::file::properties::WriterProperties::builder().set_max_row_group_row_count(Some(4)).build();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(small_groups)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// Where some rows of each table are kept.
struct Place {
    kind: Kind,
    name: String,
    store: Option<Store>,
    bucket: Option<Bucket>,
}

impl Place {
    fn new(kind: Kind, node: &Node, name: String) -> Place {
        let store = if let Kind::Database(engine) = kind { Some(Store::new(engine, node, &name)) } else { None };
        Place { kind, name, store, bucket: (kind == Kind::S3).then(Bucket::private) }
    }

    fn connection(&self) -> String {
        let bucket =
            self.bucket.as_ref().map(|bucket| format!("[connections.{}]\n{}", self.name, bucket.connection("data")));
        self.store.as_ref().map(|store| store.connection(&self.name)).or(bucket).unwrap_or_default()
    }

    /// Stores a header and rows, and gives the keys of their source.
    fn put(&self, node: &Node, table: &str, columns: &str, all: &[Row]) -> String {
        let (name, rows) = (&self.name, &all[1..]);
        let join = |rows: &[Row], cell: &dyn Fn(usize, &str) -> String, (open, between, close): (&str, &str, &str)| {
            let line =
                |row: &Row| Vec::from_iter(row.iter().enumerate().map(|(place, text)| cell(place, text))).join(between);
            String::from_iter(rows.iter().map(|row| format!("{open}{}{close}", line(row))))
        };
        let file = |extension: &str, content: Vec<u8>, options: &str| {
            node.file(&format!("{name}/{table}.{extension}"), content);
            format!("path = '{name}/{table}.{extension}'{options}")
        };
        let csv = join(all, &|_, cell| cell.into(), ("", ",", "\n")).into_bytes();
        match self.kind {
            Kind::Database(_) => {
                let literal = |_, cell: &str| {
                    if cell.is_empty() { "NULL".into() } else { format!("'{}'", cell.replace('\'', "''")) }
                };
                let inserts = join(rows, &literal, (&format!("INSERT INTO {table} VALUES ("), ", ", ");"));
                self.store.as_ref().unwrap().run(&format!("CREATE TABLE {table} ({columns}); {inserts}"));
                format!("connection = '{name}', table = '{table}'")
            }
            Kind::Csv => file("csv", csv, ""),
            Kind::Memory => file("csv", csv, ", memory = true"),
            Kind::FixedWidth => {
                // Padding would swallow the space that ends a key.
                let text = join(all, &|_, cell| format!("{:16}", cell.replace("a ", "a~")), ("", "", "\n"));
                let map = if table == "page" { r#", map = { site = "replace(site, '~', ' ')" }"# } else { "" };
                file("txt", text.into_bytes(), &format!(", header = true, widths = {:?}{map}", vec![16; all[0].len()]))
            }
            Kind::JsonLines => {
                let member = |place: usize, cell: &str| {
                    format!("{:?}: {}", all[0][place], serde_json::json!(Some(cell).filter(|cell| !cell.is_empty())))
                };
                file("jsonl", join(rows, &member, ("{", ", ", "}\n")).into_bytes(), "")
            }
            Kind::Parquet => file("parquet", parquet(columns, rows), ""),
            Kind::Spreadsheet => {
                let cell = |place, cell: &str| {
                    if cell.len() > 15 || table == "page" && place == 0 && !cell.is_empty() {
                        format!("'{cell}")
                    } else {
                        cell.into()
                    }
                };
                file("xlsx", xlsx(&[("Sheet", join(all, &cell, ("", "|", "\n")).trim_end())]), "")
            }
            Kind::S3 => {
                let (extension, content) =
                    if table == "orders" { ("parquet", parquet(columns, rows)) } else { ("csv", csv) };
                self.bucket.as_ref().unwrap().put(&format!("data/{table}/1.{extension}"), content);
                format!("connection = '{name}', path = '{table}/*.{extension}'")
            }
        }
    }
}

fn assert_cases_pass(kinds: &[Kind]) {
    let node = Node::start();
    let places =
        Vec::from_iter(kinds.iter().enumerate().map(|(number, kind)| Place::new(*kind, &node, format!("s{number}"))));
    let mut text = String::from_iter(places.iter().map(Place::connection));
    for (table, columns, key) in TABLES {
        let (all, (place_of, declared)) = (rows(table), divide(table, places.len()));
        let sources = places.iter().zip(declared).enumerate().map(|(number, (place, declared))| {
            let own = all[..1].iter().chain(all[1..].iter().filter(|row| place_of(row) == number));
            format!("{{ {}, {declared} }}", place.put(&node, table, columns, &Vec::from_iter(own.cloned())))
        });
        text += &format!(
            "[tables.{table}]\ncolumns = '{columns}'\nkey = {key}\nsources = [{}]\n",
            Vec::from_iter(sources).join(", ")
        );
    }
    let client = deploy(&node, &text);
    let mut faults = Vec::new();
    for case in ["cases.jsonl", "meaning.jsonl"].into_iter().flat_map(cases::read) {
        let given = query(&client, &case.sql, &[]).map(|rows| normalized(rows, case.ordered));
        let is_right = match (&given, case.rows) {
            (Err(error), _) if case.may_refuse && error.state() == SqlState::NOT_SUPPORTED => continue,
            (Err(error), None) => Some(error.state().as_str()) == case.sqlstate.as_deref(),
            (given, right) => given.as_ref().ok() == right.map(|right| normalized(right, case.ordered)).as_ref(),
        };
        let route = case.partitions_at_most.map(|bound| (lines(&client, &explain_route(&case.sql)), bound));
        let is_wide = |(route, bound): &(Vec<String>, usize)| {
            KEYED
                .iter()
                .any(|table| route.iter().filter(|step| step.starts_with(&format!("{table}|"))).count() > *bound)
        };
        if !is_right || route.as_ref().is_some_and(is_wide) {
            faults.push(format!("{}: {given:?} by {route:?}", case.sql));
        }
    }
    assert!(faults.is_empty(), "{kinds:?}:\n{}", faults[..faults.len().min(3)].join("\n"));
}

const DATABASES: [Kind; 4] = [
    Kind::Database(Engine::Postgres),
    Kind::Database(Engine::MariaDb),
    Kind::Database(Engine::Sqlite),
    Kind::Database(Engine::Odbc),
];
const FILES: [Kind; 7] =
    [Kind::Csv, Kind::FixedWidth, Kind::JsonLines, Kind::Parquet, Kind::Spreadsheet, Kind::S3, Kind::Memory];

#[test]
fn every_routing_case_passes_over_each_kind_of_database() {
    DATABASES.into_iter().for_each(|kind| assert_cases_pass(&[kind; 3]));
}

#[test]
fn every_routing_case_passes_over_each_kind_of_file() {
    FILES.into_iter().for_each(|kind| assert_cases_pass(&[kind; 3]));
}

#[test]
fn every_routing_case_passes_over_a_mix() {
    assert_cases_pass(&[&DATABASES[..], &FILES].concat());
}

#[test]
fn the_example_has_the_same_tables_for_postgresql() {
    let read = |name| std::fs::read_to_string(repository("examples/federation").join(name)).unwrap();
    let tables = |text: String| text.split_once("[tables.").unwrap().1.to_owned();
    assert_eq!(tables(read("shop.toml")), tables(read("postgres.toml")));
}
