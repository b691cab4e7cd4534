//! Splout SQL's JSON description of a tablespace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use keyway_protocol::{Column, Error, Result, SqlState, Type, same_name};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Empty, FileOptions, Files, Format, Literal, Live, Located, MAX_PARTITIONS, Mapped, Origin, SchemeKind, Source,
    Table, Tablespace, check_name, nearest,
};

const TYPES: [(&str, Type); 6] = [
    ("int", Type::Int),
    ("long", Type::BigInt),
    ("float", Type::Real),
    ("double", Type::Double),
    ("string", Type::Text),
    ("boolean", Type::Boolean),
];

/// The fields that Keyway has no use for.
type Others = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    name: String,
    n_partitions: u32,
    partitioned_tables: Option<Vec<TableSpec>>,
    replicate_all_tables: Option<Vec<TableSpec>>,
    /// These two are Keyway's own.
    public: Option<bool>,
    replicas: Option<u32>,
    #[serde(flatten)]
    others: Others,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TableSpec {
    name: String,
    schema: String,
    partition_fields: Option<String>,
    indexes: Option<Vec<String>>,
    insertion_order_by: Option<String>,
    table_inputs: Vec<Input>,
    #[serde(flatten)]
    others: Others,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Input {
    paths: Vec<String>,
    input_specs: Option<TextSpec>,
    #[serde(flatten)]
    others: Others,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TextSpec {
    separator_char: Option<char>,
    quotes_char: Option<char>,
    escape_char: Option<char>,
    skip_header: Option<bool>,
    null_string: Option<String>,
    fixed_width_fields: Option<Vec<u32>>,
    #[serde(flatten)]
    others: Others,
}

/// A place in the file.
struct At(String);

impl At {
    fn within(&self, field: impl std::fmt::Display) -> At {
        At(format!("{}, {field}", self.0))
    }

    fn value<T>(&self, field: &str, value: T) -> Located<T> {
        Located::new(value, self.within(field).0)
    }

    fn error(&self, message: impl std::fmt::Display) -> Error {
        SqlState::BAD_CONFIGURATION.error(format!("{}: {message}", self.0))
    }

    /// Refuses a field that asks for something. One that Splout writes for "nothing" is passed over.
    fn allow(&self, others: &Others, known: &str) -> Result<()> {
        let asks = |value: &Value| {
            !(value.is_null() || *value == false || *value == "TEXT" || value.as_array().is_some_and(Vec::is_empty))
        };
        let Some((field, _)) = others.iter().find(|(_, value)| asks(value)) else { return Ok(()) };
        Err(self.within(field).error(match nearest(field, known.split(' ')) {
            Some(near) => format!("unknown field; did you mean {near:?}?"),
            None => "Keyway has no counterpart of this field".into(),
        }))
    }
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Tablespace> {
    let at = At(path.display().to_string());
    let spec: Spec = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| at.error(cause))?;
    at.allow(&spec.others, "partitionedTables replicateAllTables public replicas")?;
    check_name(&spec.name).map_err(|why| at.within("name").error(why))?;
    if !(1..=MAX_PARTITIONS).contains(&spec.n_partitions) || spec.replicas == Some(0) {
        return Err(at.error(format!("nPartitions takes 1 to {MAX_PARTITIONS}, and replicas at least 1")));
    }
    let partitioned = spec.partitioned_tables.into_iter().flatten().map(|table| (table, true));
    let mut tables: Vec<Table> = Vec::new();
    for (table, is_partitioned) in
        partitioned.chain(spec.replicate_all_tables.into_iter().flatten().map(|table| (table, false)))
    {
        let at = at.within(format_args!("table {:?}", table.name));
        if table.name.is_empty() || tables.iter().any(|other| same_name(&other.name, &table.name)) {
            return Err(at.error("the name is empty, or another table has it"));
        }
        tables.push(table.convert(is_partitioned, &at)?);
    }
    if tables.is_empty() {
        return Err(at.error("there is no table"));
    }
    Ok(Tablespace {
        policies: Vec::new(),
        name: spec.name,
        partitions: spec.n_partitions,
        scheme: SchemeKind::Hash,
        replicas: spec.replicas.unwrap_or(1),
        keep: super::DEFAULT_KEEP,
        public: spec.public.unwrap_or(false),
        tables,
        live: Live::default(),
        views: Vec::new(),
        functions: Vec::new(),
        default_connection: None,
    })
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl TableSpec {
    fn convert(self, is_partitioned: bool, at: &At) -> Result<Table> {
        at.allow(&self.others, "partitionFields indexes insertionOrderBy")?;
        let column = |field: &str| {
            let (name, ty) = field.split_once(':').unwrap_or((field, ""));
            let ty = TYPES.iter().find(|(own, _)| own.eq_ignore_ascii_case(ty.trim().trim_end_matches('?')));
            let unknown = || {
                at.within("schema")
                    .error(format!("{field:?} is not name:type, with int, long, float, double, string or boolean"))
            };
            ty.map(|(_, ty)| Column::new(name.trim(), *ty)).ok_or_else(unknown)
        };
        let columns = items(&self.schema).map(column).collect::<Result<Vec<_>>>()?;
        if (0..columns.len()).any(|place| super::find_column(&columns[place].name, &columns) != Ok(place))
            || columns.is_empty()
        {
            return Err(at.within("schema").error("it has no field, or one that is named twice"));
        }
        let key = Vec::from_iter(
            items(self.partition_fields.as_deref().unwrap_or("")).map(|name| at.value("partitionFields", name.into())),
        );
        if is_partitioned && key.is_empty() {
            return Err(at.error("a partitioned table needs partitionFields"));
        }
        let order = items(self.insertion_order_by.as_deref().unwrap_or(""))
            .map(|item| at.value("insertionOrderBy", item.replace(':', " ")));
        let index = |names: &String| at.value("indexes", items(names).map(String::from).collect());
        let inputs = self.table_inputs.into_iter().map(|input| input.convert(&columns, &at.within("tableInputs")));
        let from = inputs.collect::<Result<Vec<_>>>()?.concat();
        if from.is_empty() {
            return Err(at.error("tableInputs names no path"));
        }
        Ok(Table {
            name: self.name,
            key: if is_partitioned { key } else { Vec::new() },
            order_by: order.collect(),
            indexes: self.indexes.iter().flatten().map(index).collect(),
            search: Vec::new(),
            columns: Some(columns),
            from,
        })
    }
}

impl Input {
    fn convert(self, columns: &[Column], at: &At) -> Result<Vec<Source>> {
        let text = self.input_specs.unwrap_or_default();
        at.allow(&self.others, "inputSpecs")?;
        at.allow(&text.others, "separatorChar quotesChar escapeChar skipHeader nullString fixedWidthFields")?;
        // Splout writes NUL for "none".
        let byte = |field: &str, character: Option<char>| match character.filter(|character| *character != '\0') {
            Some(character) if !character.is_ascii() => Err(at.within(field).error("expected an ASCII character")),
            character => Ok(character.map(|character| character as u8)),
        };
        let mut options = FileOptions {
            header: Some(at.value("skipHeader", false)),
            skip: text.skip_header.filter(|skips| *skips).map(|_| at.value("skipHeader", 1)),
            null: Some(at.value("nullString", vec![text.null_string.unwrap_or(r"\N".into())])),
            empty: Some(at.value("nullString", Empty::Text)),
            ..FileOptions::default()
        };
        let mut map = Vec::new();
        if let Some(offsets) = text.fixed_width_fields.filter(|offsets| !offsets.is_empty()) {
            let (widths, places) =
                fixed_widths(&offsets, columns.len()).map_err(|why| at.within("fixedWidthFields").error(why))?;
            let place = |(column, place): (&Column, usize)| Mapped {
                column: column.name.clone(),
                to: at.value("fixedWidthFields", Literal { text: place.to_string(), ty: Type::Int }),
            };
            map.extend(columns.iter().zip(places).map(place).filter(|_| widths.len() > columns.len()));
            (options.format, options.widths) =
                (Some(at.value("inputSpecs", Format::FixedWidth)), Some(at.value("fixedWidthFields", widths)));
        } else {
            options.format = Some(at.value("inputSpecs", Format::Csv));
            options.delimiter =
                Some(at.value("separatorChar", byte("separatorChar", text.separator_char)?.unwrap_or(b'\t')));
            let quote = byte("quotesChar", text.quotes_char)?;
            options.quote = Some(at.value("quotesChar", quote));
            let escape = byte("escapeChar", text.escape_char)?.filter(|escape| Some(*escape) != quote);
            options.escape = escape.map(|escape| at.value("escapeChar", escape));
        }
        let source = |path: String| {
            let files = Files {
                folder: PathBuf::new(),
                path: at.value("paths", path),
                pattern: None,
                options: options.clone(),
            };
            Source { map: map.clone(), ..Source::plain(files.path.clone(), None, Origin::Files(files.into())) }
        };
        Ok(self.paths.into_iter().map(source).collect())
    }
}

/// From each field's first and last offset: the widths of the fields and of the gaps between them, and the place of
/// each field among those, from 1.
fn fixed_widths(offsets: &[u32], fields: usize) -> Result<(Vec<u32>, Vec<usize>), String> {
    const MAX_OFFSET: u32 = 1_000_000;
    if offsets.len() != 2 * fields {
        return Err(format!("expected a first and a last offset for each of the {fields} fields"));
    }
    let (mut widths, mut places, mut next) = (Vec::new(), Vec::new(), 0);
    for pair in offsets.chunks(2) {
        let (first, last) = (pair[0], pair[1]);
        if first < next || last < first || last > MAX_OFFSET {
            return Err(format!(
                "the field from {first} to {last} is out of order, overlaps another, or lies beyond {MAX_OFFSET}"
            ));
        }
        widths.extend((first > next).then_some(first - next));
        widths.push(last - first + 1);
        places.push(widths.len());
        next = last + 1;
    }
    Ok((widths, places))
}
