//! The drivers that are recognised, and what each needs to give exact values in bounded memory.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// psqlODBC.
    Postgres,
    /// MariaDB's and MySQL's connectors.
    MySql,
    Sqlite,
    Other,
}

impl Product {
    pub fn of(driver_file: &str, database: &str) -> Product {
        match driver_file.to_lowercase() {
            _ if database.to_lowercase().contains("sqlite") => Product::Sqlite,
            // Databases that only speak PostgreSQL's protocol are named so as well.
            file if file.contains("psqlodbc") => Product::Postgres,
            file if file.contains("maodbc") || file.contains("myodbc") => Product::MySql,
            _ => Product::Other,
        }
    }

    /// Added to a connection string that lacks them.
    pub fn options(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Product::Postgres => &[
                // Its own cursors crash the process if the connection is lost during a fetch.
                ("UseDeclareFetch", "0"),
                ("BoolsAsChar", "0"),
                ("ByteaAsLongVarBinary", "1"),
                ("LFConversion", "0"),
                ("UseServerSidePrepare", "1"),
                // Otherwise a savepoint goes before each statement of a transaction.
                ("Protocol", "7.4-1"),
            ],
            // MariaDB's and MySQL's names for counting the rows that an update finds come last.
            Product::MySql => {
                &[("NO_CACHE", "1"), ("FORWARDONLY", "1"), ("CHARSET", "utf8mb4"), ("OPTION", "2"), ("FOUND_ROWS", "1")]
            }
            Product::Sqlite => &[("StepAPI", "1"), ("NoCreat", "1")],
            Product::Other => &[],
        }
    }

    /// Run at the start of each session.
    pub fn setup(self) -> &'static [&'static str] {
        match self {
            Product::Postgres => {
                &["SET TimeZone = 'UTC'", "SET IntervalStyle = postgres", "SET extra_float_digits = 3"]
            }
            Product::MySql => &[
                "SET time_zone = '+00:00', sql_auto_is_null = 0",
                "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')",
            ],
            Product::Sqlite | Product::Other => &[],
        }
    }

    /// Whether the driver would hold all of this statement's result, and a cursor can stand in for the statement.
    pub fn needs_cursor(self, sql: &str) -> bool {
        let mut words = sql.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let is_any = |word: &str, of: &[&str]| of.iter().any(|other| word.eq_ignore_ascii_case(other));
        self == Product::Postgres
            && match words.next().unwrap_or_default() {
                first if is_any(first, &["with"]) => {
                    !words.any(|word| is_any(word, &["insert", "update", "delete", "merge"]))
                }
                first => is_any(first, &["select", "table", "values"]),
            }
    }

    /// A query for the schema that a bare table name means.
    pub fn own_schema(self) -> Option<&'static str> {
        match self {
            Product::Postgres => Some("SELECT current_schema()"),
            Product::MySql => Some("SELECT database()"),
            Product::Sqlite | Product::Other => None,
        }
    }
}
