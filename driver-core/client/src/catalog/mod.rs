//! The catalog as JDBC and ODBC list it: queries on `information_schema` that give each standard's columns.
//!
//! Tablespaces are schemas, and there are no catalogs. A table's key is not unique, so it is listed as a
//! clustered index. Only a table that `CREATE TABLE` made has a primary key.

mod absent;
mod procedures;
mod select;
mod types;

pub use absent::Absent;
use keyway_protocol::frame::Query;
use keyway_protocol::{Type, Value};
use select::{Select, cell};
pub use types::{Api, Measures, TYPES, TypeInfo};

/// The kinds of table, in order.
pub const TABLE_TYPES: [&str; 2] = ["TABLE", "VIEW"];

/// Words that the parser takes for keywords in some places, beyond those of SQL:2003.
pub const KEYWORDS: &str = "ANALYZE,EXPLAIN,ILIKE,LIMIT,NOTNULL,OFFSET,QUALIFY,RETURNING";

/// Picks names, without regard to case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Name<'a> {
    #[default]
    Any,
    Is(&'a str),
    /// A `LIKE` pattern, with `\` as its escape.
    Like(&'a str),
}

/// Which objects to list. A listing ignores the parts that it does not have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope<'a> {
    /// Everything has the empty name for its catalog.
    pub catalog: Name<'a>,
    pub schema: Name<'a>,
    /// The table, view or function.
    pub object: Name<'a>,
    pub column: Name<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Listing<'a> {
    /// In ODBC's form, with the columns of `Tables`.
    Schemas,
    /// In ODBC's form, with the columns of `Tables`.
    TableTypes,
    /// Those of the given types, or all.
    Tables(Option<&'a [&'a str]>),
    Columns,
    /// As `Columns`, with this size for text and binary of unknown width.
    SizedColumns(u32),
    PrimaryKeys,
    Indexes {
        unique_only: bool,
    },
    /// What the session's user, named here, may do: read whatever is listed.
    TablePrivileges(&'a str),
    ColumnPrivileges(&'a str),
    Functions,
    Procedures,
    ProcedureColumns,
    /// Those with the given code, or all.
    Types(Option<i16>),
    Absent(Absent),
}

/// A query and its parameters. Names reach the server only as parameters.
#[derive(Clone, Debug)]
pub struct CatalogQuery {
    sql: String,
    parameters: Vec<Value<'static>>,
}

impl CatalogQuery {
    pub fn query(&self) -> Query<'_> {
        Query { sql: &self.sql, parameters: self.parameters.as_slice().into(), ..Query::default() }
    }
}

const TABLE_TYPE: &str = "CASE table_type WHEN 'VIEW' THEN 'VIEW' ELSE 'TABLE' END";

impl Listing<'_> {
    pub fn query(self, scope: &Scope, api: Api) -> CatalogQuery {
        let select = match self {
            Listing::Schemas => schemas(scope, api),
            Listing::TableTypes => table_types(api),
            Listing::Tables(types) => tables(scope, types, api),
            Listing::Columns => columns(scope, "largest", api),
            Listing::SizedColumns(width) => columns(scope, &width.to_string(), api),
            Listing::PrimaryKeys => primary_keys(scope, api),
            Listing::Indexes { unique_only } => indexes(scope, unique_only, api),
            Listing::TablePrivileges(user) => privileges(of_table("tables", scope), user).order("2, 3"),
            Listing::ColumnPrivileges(user) => {
                let select = of_table("columns", scope).text("COLUMN_NAME", "column_name");
                privileges(select.matching("column_name", scope.column), user).order("4, 2, 3")
            }
            Listing::Functions => functions(scope),
            Listing::Procedures => procedures::procedures(scope, api),
            Listing::ProcedureColumns => procedures::parameters(scope, api),
            Listing::Types(code) => type_info(code, api),
            Listing::Absent(what) => what.select(),
        };
        select.matching("''", scope.catalog).finish()
    }
}

/// The three columns that name a table, from a view of `information_schema`.
fn of_table(view: &str, scope: &Scope) -> Select {
    Select::from(format!("information_schema.{view}"))
        .null_text(&["TABLE_CAT"])
        .text("TABLE_SCHEM", "table_schema")
        .text("TABLE_NAME", "table_name")
        .matching("table_schema", scope.schema)
        .matching("table_name", scope.object)
}

fn schemas(scope: &Scope, api: Api) -> Select {
    let select = Select::from("information_schema.schemata").matching("schema_name", scope.schema).order("schema_name");
    match api {
        Api::Jdbc => select.text("TABLE_SCHEM", "schema_name").null_text(&["TABLE_CATALOG"]),
        _ => select.null_text(&["TABLE_CAT"]).text("TABLE_SCHEM", "schema_name").null_text(&[
            "TABLE_NAME",
            "TABLE_TYPE",
            "REMARKS",
        ]),
    }
}

fn table_types(api: Api) -> Select {
    let select = Select::from(format!("(VALUES ('{}')) AS kinds (kind)", TABLE_TYPES.join("'), ('"))).order("kind");
    match api {
        Api::Jdbc => select.text("TABLE_TYPE", "kind"),
        _ => select
            .null_text(&["TABLE_CAT", "TABLE_SCHEM", "TABLE_NAME"])
            .text("TABLE_TYPE", "kind")
            .null_text(&["REMARKS"]),
    }
}

fn tables(scope: &Scope, types: Option<&[&str]>, api: Api) -> Select {
    let wanted = |kind: &str| types.is_none_or(|types| types.iter().any(|name| name.eq_ignore_ascii_case(kind)));
    let select = of_table("tables", scope).text("TABLE_TYPE", TABLE_TYPE).null_text(&["REMARKS"]).order("4, 2, 3");
    let unwanted = TABLE_TYPES.into_iter().filter(|kind| !wanted(kind));
    let select = unwanted.fold(select, |select, kind| select.filter(format!("{TABLE_TYPE} <> '{kind}'")));
    match api {
        Api::Jdbc => {
            select.null_text(&["TYPE_CAT", "TYPE_SCHEM", "TYPE_NAME", "SELF_REFERENCING_COL_NAME", "REF_GENERATION"])
        }
        _ => select,
    }
}

/// The type table as SQL.
fn types_as_rows(api: Api) -> String {
    let row = |(place, info): (usize, &TypeInfo)| {
        let ((verbose, subcode), scales) = (info.verbose_code(api), info.scales());
        let cells = [
            place.to_string(),
            format!("'{}'", info.ty.name()),
            format!("'{}'", info.name),
            info.code(api).to_string(),
            verbose.to_string(),
            cell(subcode),
            info.size.to_string(),
            info.is_unbounded().to_string(),
            cell(info.ty.is_number().then_some(10)),
            cell(scales.map(|(least, _)| least)),
            cell(scales.map(|(_, most)| most)),
            cell(info.literal_prefix.map(|prefix| format!("'{}'", prefix.replace('\'', "''")))),
            matches!(info.ty, Type::Text | Type::Json).to_string(),
            cell(info.buffer_length()),
        ];
        format!("({})", cells.join(", "))
    };
    let rows: Vec<_> = TYPES.iter().enumerate().map(row).collect();
    let names = "place, long_name, short_name, code, verbose_code, subcode, largest, is_unbounded, radix, least_scale, \
        most_scale, literal_prefix, is_text, buffer_length";
    format!("(VALUES {}) AS types ({names})", rows.join(", "))
}

fn columns(scope: &Scope, unknown: &str, api: Api) -> Select {
    let jdbc = api == Api::Jdbc;
    let size = format!(
        "CASE WHEN short_name = 'numeric' THEN numeric_precision WHEN NOT is_unbounded THEN largest \
         WHEN character_maximum_length IS NULL THEN {unknown} ELSE greatest(character_maximum_length, 1) END"
    );
    // A character takes up to four bytes, in UTF-8 and UTF-16 alike.
    let bytes = format!("least(CAST({size} AS BIGINT) * CASE WHEN is_text THEN 4 ELSE 1 END, {})", i32::MAX);
    let bytes = format!("CASE WHEN is_unbounded AND ({size}) IS NOT NULL THEN {bytes} END");
    // A numeric is fetched as text, with a sign, a point and perhaps a leading zero.
    let buffer = format!(
        "CASE WHEN short_name = 'numeric' THEN greatest(numeric_precision, numeric_scale + 1) + 1 \
         + least(numeric_scale, 1) ELSE coalesce(buffer_length, {bytes}) END"
    );
    let small = if jdbc { Select::int } else { Select::small };

    let mut select = of_table(&format!("columns JOIN {} ON data_type = long_name", types_as_rows(api)), scope);
    select = small(select.text("COLUMN_NAME", "column_name"), "DATA_TYPE", "code");
    select = select.text("TYPE_NAME", "short_name").int("COLUMN_SIZE", &size);
    select = select.int("BUFFER_LENGTH", if jdbc { "NULL" } else { &buffer });
    select =
        small(select, "DECIMAL_DIGITS", "CASE WHEN short_name = 'numeric' THEN numeric_scale ELSE least_scale END");
    select = small(select, "NUM_PREC_RADIX", "radix");
    select = small(select, "NULLABLE", "CASE is_nullable WHEN 'YES' THEN 1 ELSE 0 END");
    select = small(
        select.null_text(&["REMARKS"]).text("COLUMN_DEF", "column_default"),
        "SQL_DATA_TYPE",
        if jdbc { "NULL" } else { "verbose_code" },
    );
    select = small(select, "SQL_DATETIME_SUB", if jdbc { "NULL" } else { "subcode" })
        .int("CHAR_OCTET_LENGTH", &bytes)
        .int("ORDINAL_POSITION", "ordinal_position")
        .text("IS_NULLABLE", "is_nullable")
        .matching("column_name", scope.column)
        .order("2, 3, 17");
    match api {
        Api::Jdbc => select
            .null_text(&["SCOPE_CATALOG", "SCOPE_SCHEMA", "SCOPE_TABLE"])
            .small("SOURCE_DATA_TYPE", "NULL")
            .text("IS_AUTOINCREMENT", "is_identity")
            .text("IS_GENERATEDCOLUMN", "'NO'"),
        _ => select,
    }
}

fn primary_keys(scope: &Scope, api: Api) -> Select {
    let select = of_table("indexes", scope).text("COLUMN_NAME", "column_name").small("KEY_SEQ", "ordinal_position");
    select.text("PK_NAME", "index_name").filter("is_primary").order(if api == Api::Jdbc {
        "2, 3, 4"
    } else {
        "2, 3, 5"
    })
}

fn indexes(scope: &Scope, unique_only: bool, api: Api) -> Select {
    let count = if api == Api::Jdbc { Select::big } else { Select::int };
    let select = of_table("indexes", scope)
        .flag(api, "NON_UNIQUE", "NOT is_unique")
        .null_text(&["INDEX_QUALIFIER"])
        .text("INDEX_NAME", "index_name")
        .small("TYPE", "CASE WHEN is_key THEN 1 ELSE 3 END")
        .small("ORDINAL_POSITION", "ordinal_position")
        .text("COLUMN_NAME", "column_name")
        .text("ASC_OR_DESC", "'A'");
    count(count(select, "CARDINALITY", "NULL"), "PAGES", "NULL")
        .null_text(&["FILTER_CONDITION"])
        .filter(if unique_only { "is_unique" } else { "true" })
        .order("4, 7, 6, 2, 3, 8")
}

fn privileges(select: Select, user: &str) -> Select {
    let select = select.null_text(&["GRANTOR"]).given("GRANTEE", if user.is_empty() { "PUBLIC" } else { user });
    select.text("PRIVILEGE", "'SELECT'").text("IS_GRANTABLE", "'NO'")
}

/// Built-in functions belong to no schema, and each is there for all.
fn functions(scope: &Scope) -> Select {
    Select::from("information_schema.routines")
        .null_text(&["FUNCTION_CAT", "FUNCTION_SCHEM"])
        .text("FUNCTION_NAME", "routine_name")
        .text("REMARKS", "lower(routine_type)")
        .small("FUNCTION_TYPE", "1")
        .text("SPECIFIC_NAME", "routine_name")
        .matching("''", scope.schema)
        .matching("routine_name", scope.object)
        .order("3")
}

fn type_info(code: Option<i16>, api: Api) -> Select {
    let jdbc = api == Api::Jdbc;
    let small = if jdbc { Select::int } else { Select::small };
    let mut select = small(Select::from(types_as_rows(api)).text("TYPE_NAME", "short_name"), "DATA_TYPE", "code")
        .int(if jdbc { "PRECISION" } else { "COLUMN_SIZE" }, "largest")
        .text("LITERAL_PREFIX", "literal_prefix")
        .text("LITERAL_SUFFIX", "CASE WHEN literal_prefix IS NOT NULL THEN '''' END")
        .text("CREATE_PARAMS", "CASE short_name WHEN 'numeric' THEN 'precision,scale' WHEN 'varchar' THEN 'length' END")
        .small("NULLABLE", "1")
        .flag(api, "CASE_SENSITIVE", "is_text")
        .small("SEARCHABLE", "CASE WHEN is_text THEN 3 ELSE 2 END")
        .flag(api, "UNSIGNED_ATTRIBUTE", if jdbc { "false" } else { "CASE WHEN radix = 10 THEN false END" })
        .flag(api, "FIXED_PREC_SCALE", "false")
        .flag(api, if jdbc { "AUTO_INCREMENT" } else { "AUTO_UNIQUE_VALUE" }, "false")
        .null_text(&["LOCAL_TYPE_NAME"])
        .small("MINIMUM_SCALE", "least_scale")
        .small("MAXIMUM_SCALE", "most_scale");
    select = small(select, "SQL_DATA_TYPE", if jdbc { "NULL" } else { "verbose_code" });
    select = small(select, "SQL_DATETIME_SUB", if jdbc { "NULL" } else { "subcode" })
        .int("NUM_PREC_RADIX", "radix")
        .filter(code.map_or("true".into(), |code| format!("code = {code}")))
        .order("code, place");
    if jdbc { select } else { select.small("INTERVAL_PRECISION", "NULL") }
}
