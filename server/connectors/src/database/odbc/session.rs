//! One connection through a driver, with its prepared statements.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use keyway_catalog::definition::Relation;
use keyway_protocol::{Result, SqlState, Value, same_name};
use parking_lot::{Condvar, Mutex};

use super::calls::{Canceller, Connection, Statement};
use super::codes::info;
use super::fetch::{BLOCK_ROWS, Fetch};
use super::product::Product;
use super::types;
use crate::Description;
use crate::database::Dialect;
use crate::database::blocking::{self, Batches, Interrupt};
use crate::database::driver::{forbid_changes, lost_rows};
use crate::database::sql::LOCKING;

const KEPT_STATEMENTS: usize = 32;

// Of one fetch from a cursor.
const FIRST_CURSOR_ROWS: usize = 64;
const CURSOR_ROWS: usize = 16384;
const CURSOR_BYTES: usize = 4 << 20;

/// Databases whose integer columns are known to hold integers only, by the start of their names.
const TYPED: [&str; 7] = ["postgresql", "mysql", "mariadb", "microsoft sql server", "db2", "vertica", "duckdb"];

pub struct Session {
    connection: Connection,
    product: Product,
    dialect: Dialect,
    typed: bool,
    in_transaction: bool,
    prepared: HashMap<String, Statement>,
    stop: Arc<Stop>,
    /// The last statement that was described as giving no rows.
    rowless: Option<String>,
}

#[derive(Default)]
struct Stop {
    /// Whether to stop, and the statement that is within a call.
    state: Mutex<(bool, Option<Canceller>)>,
    returned: Condvar,
}

impl Stop {
    /// Makes a call that may wait for the database.
    fn allow<T>(&self, statement: &mut Statement, call: impl FnOnce(&mut Statement) -> Result<T>) -> Result<T> {
        match &mut *self.state.lock() {
            (true, _) => return Err(SqlState::CANCELLED.error("interrupted")),
            (_, running) => *running = Some(statement.canceller()),
        }
        let result = call(statement);
        self.state.lock().1 = None;
        self.returned.notify_all();
        result
    }

    /// A cancel that overtakes its statement is lost, or closes it under the driver's hands. So it waits, and repeats.
    fn interrupt(&self) {
        let mut state = self.state.lock();
        state.0 = true;
        for millis in [50, 200, 1000, 4000] {
            self.returned.wait_while_for(&mut state, |state| state.1.is_some(), Duration::from_millis(millis));
            state.1.iter().for_each(Canceller::cancel);
        }
    }
}

impl Session {
    pub fn new(connection: Connection, product: Product) -> Result<Session> {
        let database = connection.info(info::DBMS_NAME)?.to_lowercase();
        let quote = connection.info(info::IDENTIFIER_QUOTE)?.trim().chars().next();
        let (typed, (in_transaction, prepared, stop)) =
            (TYPED.iter().any(|name| database.starts_with(name)), Default::default());
        let mut session = Session {
            connection,
            product,
            dialect: Dialect::Odbc { quote },
            typed,
            in_transaction,
            prepared,
            stop,
            rowless: None,
        };
        for sql in product.setup() {
            blocking::Session::execute(&mut session, sql, &[])?;
        }
        Ok(session)
    }

    /// A statement that has not failed is kept for the next time.
    fn run<T>(
        &mut self,
        sql: &str,
        values: &[Value],
        read: impl FnOnce(&Self, &mut Statement) -> Result<T>,
    ) -> Result<T> {
        let (sql, mut statement) = match self.prepared.remove_entry(sql) {
            Some(kept) => kept,
            None => (sql.into(), self.start(|statement| statement.prepare(sql))?),
        };
        let parameters = values.iter().map(|value| types::parameter(value, self.product)).collect::<Result<_>>()?;
        self.stop.allow(&mut statement, |statement| statement.execute(parameters))?;
        let answer = read(self, &mut statement)?;
        if self.prepared.len() == KEPT_STATEMENTS {
            self.prepared.clear();
        }
        self.prepared.insert(sql, statement);
        Ok(answer)
    }

    fn start(&self, call: impl FnOnce(&mut Statement) -> Result<()>) -> Result<Statement> {
        let mut statement = Statement::new(&self.connection)?;
        self.stop.allow(&mut statement, call)?;
        Ok(statement)
    }

    fn next_block(&self, statement: &mut Statement) -> Result<Option<usize>> {
        // These drivers take a cancel during a fetch for a close, and free what the fetch is reading.
        if self.product == Product::MySql { statement.fetch() } else { self.stop.allow(statement, Statement::fetch) }
    }

    /// Gives the count of the rows and of their bytes.
    fn read(&self, statement: &mut Statement, rowset: Option<u32>, batches: &mut Batches) -> Result<(usize, usize)> {
        let mut columns = statement.result_columns()?;
        let wanted = batches.columns(columns.len())?;
        columns.truncate(wanted.len());
        columns.iter_mut().zip(wanted).for_each(|(column, wanted)| column.name.clone_from(&wanted.name));
        let (mut fetch, mut rows) = (Fetch::new(statement, columns, self.product, rowset)?, 0);
        while let Some(count) = self.next_block(statement)? {
            for row in 0..count {
                fetch.row(statement, row, |place, value| batches.push(place, value))?;
                batches.end_row()?;
            }
            rows += count;
        }
        self.stop.allow(statement, Statement::finish)?;
        Ok((rows, fetch.bytes))
    }

    /// Each fetch is sized by the rows of the one before.
    fn read_by_cursor(
        &mut self,
        sql: &str,
        values: &[Value],
        rowset: Option<u32>,
        batches: &mut Batches,
    ) -> Result<()> {
        blocking::Session::execute(self, &format!("DECLARE keyway NO SCROLL CURSOR FOR {sql}"), values)?;
        let most = rowset.map_or(CURSOR_ROWS, |rows| (rows as usize).clamp(1, 8 * CURSOR_ROWS));
        let mut asked = FIRST_CURSOR_ROWS.min(most);
        loop {
            let mut statement = self.start(|it| it.execute_text(&format!("FETCH {asked} FROM keyway")))?;
            match self.read(&mut statement, Some(asked.min(BLOCK_ROWS) as u32), batches)? {
                (rows, _) if rows < asked => return Ok(()),
                (rows, bytes) => asked = (rows * CURSOR_BYTES / bytes.max(1)).clamp(1, most),
            }
        }
    }

    fn own_schema(&self) -> Result<Option<String>> {
        let Some(sql) = self.product.own_schema() else { return Ok(None) };
        Ok(self.texts(self.start(|it| it.execute_text(sql))?)?.pop().and_then(|[name]| name))
    }

    /// The first columns of a short result.
    fn texts<const N: usize>(&self, mut statement: Statement) -> Result<Vec<[Option<String>; N]>> {
        let columns = statement.result_columns()?.into_iter().take(N).collect();
        let (mut fetch, mut rows) = (Fetch::new(&mut statement, columns, self.product, None)?, Vec::new());
        while let Some(count) = self.next_block(&mut statement)? {
            for row in 0..count {
                let texts = rows.push_mut([const { None }; N]);
                fetch.row(&mut statement, row, |place, value| {
                    texts[place] = value.ty().map(|_| value.to_string());
                    Ok(())
                })?;
            }
        }
        Ok(rows)
    }
}

impl blocking::Session for Session {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn product(&self) -> Dialect {
        match self.product {
            Product::Postgres => Dialect::Postgres,
            Product::MySql => Dialect::MySql,
            Product::Sqlite | Product::Other => self.dialect,
        }
    }

    fn interrupt(&self) -> Interrupt {
        let stop = self.stop.clone();
        Arc::new(move || stop.interrupt())
    }

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        let schema = if schema.is_some() { schema.map(str::to_owned) } else { self.own_schema()? };
        // What stands before a table's name in MySQL is a catalog to ODBC.
        let (schema, is_catalog) = (schema.as_deref(), self.product == Product::MySql);
        let names = if is_catalog { [schema, None, None] } else { [None, schema, None] };
        let listing = self.start(|it| it.list_tables(names, "TABLE,VIEW"))?;
        // The driver takes a name for a pattern.
        let wanted = |[catalog, owner, name]: [Option<String>; 3]| {
            let owner = if is_catalog { catalog } else { owner };
            name.filter(|_| schema.is_none() || owner.as_deref() == schema)
        };
        let mut names = Vec::from_iter(self.texts(listing)?.into_iter().filter_map(wanted));
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn table_schemas(&mut self, schema: Option<&str>, table: &str) -> Result<Vec<Option<String>>> {
        let kinds = "TABLE,VIEW,SYNONYM,ALIAS";
        let mut rows = self.texts::<4>(self.start(|it| it.list_tables([None, schema, Some(table)], kinds))?)?;
        // The driver takes a name for a pattern.
        let agrees = |found: &Option<String>, given| found.as_ref().is_none_or(|found| same_name(found, given));
        rows.retain(|[_, owner, name, _]| agrees(name, table) && schema.is_none_or(|schema| agrees(owner, schema)));
        let are_tables = rows.iter().all(|[.., kind]| kind.as_ref().is_some_and(|kind| same_name(kind, "TABLE")));
        Ok(rows.into_iter().map(|[_, owner, ..]| owner).filter(|_| are_tables).collect())
    }

    fn primary_key(&mut self, schema: Option<&str>, table: &str) -> Result<Vec<String>> {
        let names =
            if self.product == Product::MySql { [schema, None, Some(table)] } else { [None, schema, Some(table)] };
        let rows = self.texts::<4>(self.start(|it| it.list_primary_key(names))?)?;
        // Tables of that name in several schemas tell nothing.
        let is_one_table = rows.iter().all(|row| row[..3] == rows[0][..3]);
        Ok(rows.into_iter().filter_map(|[.., column]| column).filter(|_| is_one_table).collect())
    }

    fn describe(&mut self, relation: &Relation) -> Result<Description> {
        let sql = match relation {
            Relation::Query(sql) => sql,
            table => &format!("SELECT * FROM {}", self.dialect.relation(table)),
        };
        let mut statement = self.start(|statement| statement.prepare(sql))?;
        let columns = self.stop.allow(&mut statement, Statement::result_columns)?;
        self.rowless = columns.is_empty().then(|| sql.clone());
        let columns = columns.iter().map(|column| types::describe(column, self.product, self.typed)).collect();
        let is_untyped = self.product == Product::Sqlite;
        Ok(Description { columns, dialect: Some(self.dialect), is_untyped, ..Description::default() })
    }

    fn query(&mut self, sql: &str, values: &[Value], rowset: Option<u32>, batches: &mut Batches) -> Result<()> {
        // It locks no rows. A transaction whose reads have gone stale cannot write.
        let sql = if self.product == Product::Sqlite { sql.trim_end_matches(LOCKING) } else { sql };
        if !self.product.needs_cursor(sql) {
            return self.run(sql, values, |session, statement| session.read(statement, rowset, batches).map(drop));
        }
        if self.in_transaction {
            self.read_by_cursor(sql, values, rowset, batches)?;
            return self.execute("CLOSE keyway", &[]).map(drop);
        }
        self.connection.begin()?;
        let read = self.read_by_cursor(sql, values, rowset, batches);
        let ended = self.connection.end(read.is_ok());
        // A session that may still be in its transaction must not be used again.
        let ended = ended.map_err(|error| SqlState::SOURCE_UNAVAILABLE.error(error.message()));
        match read {
            Err(error) if ended.is_err() => Err(SqlState::SOURCE_UNAVAILABLE.error(error.message())),
            read => read.and(ended),
        }
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64> {
        match (sql, values) {
            // Databases spell these differently, and ODBC has calls for them.
            ("BEGIN" | "COMMIT" | "ROLLBACK", _) => {
                self.in_transaction = sql == "BEGIN";
                if self.in_transaction { self.connection.begin() } else { self.connection.end(sql == "COMMIT") }
                    .map(|()| 0)
            }
            _ if sql == forbid_changes(self.dialect) && self.product != Product::MySql => match self.product {
                // Its driver ends a transaction that it has not begun itself.
                Product::Postgres => {
                    self.execute("BEGIN", &[]).and_then(|_| self.execute("SET TRANSACTION READ ONLY", &[]))
                }
                _ => Ok(0),
            },
            (_, []) => {
                let mut statement = self.start(|it| it.execute_text(sql))?;
                let loses_rows = self.rowless.take().is_some_and(|rowless| rowless == sql)
                    && !statement.result_columns()?.is_empty();
                let count = self.stop.allow(&mut statement, Statement::finish)?;
                if loses_rows { Err(lost_rows()) } else { Ok(count) }
            }
            _ => self.run(sql, values, |session, statement| session.stop.allow(statement, Statement::finish)),
        }
    }
}
