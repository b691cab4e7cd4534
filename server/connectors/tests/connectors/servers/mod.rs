//! The drivers of PostgreSQL and MySQL, against real servers.

mod logins;
mod mysql;
mod postgres;
mod sessions;

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use keyway_catalog::definition::{Fetch, Origin, Relation};
use keyway_connectors::change::{Action, Change, Given};
use keyway_connectors::select::{Input, Select, Table, Term};
use keyway_connectors::{Connector, Leaf, Passed, Rows};
use keyway_protocol::{Column, Result, Type, Value};
use keyway_tests::databases::{Database, Kind};

use crate::{CONNECTION, Folder, printed, typed};

const KINDS: [Kind; 2] = [Kind::Postgres, Kind::MariaDb];

/// A connection with one session, so that each statement meets what the last one left.
struct Remote(Arc<dyn Connector>);

fn table(name: &str) -> Relation {
    Relation::Table { schema: None, name: name.into() }
}

fn query(sql: &str) -> Relation {
    Relation::Query(sql.into())
}

impl Remote {
    fn to(database: &Database) -> Remote {
        Remote::open(&database.url(), "").unwrap()
    }

    /// `properties` are TOML.
    fn open(url: &str, properties: &str) -> Result<Remote> {
        let connection = format!("url = '{url}'\npool_size = 1\nconnect_timeout = 120\n{properties}");
        let tablespace =
            Folder::new().with(CONNECTION, connection).tablespace("{ connection = 'c', table = 't' }", "")?;
        keyway_connectors::connect(&tablespace.live.connections[0]).map(Remote)
    }

    /// Of all columns, as they are described.
    async fn select(&self, relation: Relation) -> Result<Select> {
        let leaf = Leaf::whole(&Origin::Database { relation, fetch: Fetch::default() });
        let description = self.0.describe(&leaf, &[], false).await?;
        let outputs = description.columns.iter().enumerate().map(|(at, own)| (Term::Column(at), own.column.clone()));
        let outputs = outputs.collect();
        Ok(Select::of(Input::Table(Table { leaf, description }.into()), outputs))
    }

    fn run(&self, select: &Select, values: Vec<Value<'static>>) -> Rows {
        self.0.clone().prepare(select).expect("the database takes it").run(values)
    }

    async fn rows(&self, select: &Select) -> Result<Vec<String>> {
        lines(self.run(select, Vec::new())).await
    }

    async fn read(&self, relation: Relation) -> Result<Vec<String>> {
        self.rows(&self.select(relation).await?).await
    }

    /// The values of a query's one column, which is declared with a type.
    async fn read_as(&self, sql: &str, ty: Type) -> Result<String> {
        let mut select = self.select(query(sql)).await?;
        select.outputs[0].1 = Column::new("declared", ty);
        Ok(self.rows(&select).await?.join(" "))
    }

    /// `name type, …: row row …`, or the count of rows that were changed.
    async fn pass(&self, sql: &str) -> Result<String> {
        Ok(match self.0.clone().pass(sql, &Fetch::default()).await? {
            Passed::Rows(columns, rows) => format!("{}: {}", typed(&columns), lines(rows).await?.join(" ")),
            Passed::Count(count) => count.to_string(),
        })
    }

    /// `name comparing` for each column.
    async fn comparing(&self, relation: Relation) -> String {
        let select = self.select(relation).await.unwrap();
        let columns = source(&select).description.columns.iter();
        Vec::from_iter(columns.map(|own| format!("{} {:?}", own.column.name, own.comparing))).join(", ")
    }

    /// Binds each value of a table, by inserting its rows into another.
    async fn copy(&self, from: &str, to: &str) {
        let select = self.select(table(from)).await.unwrap();
        let batches: Vec<RecordBatch> = self.run(&select, Vec::new()).try_collect().await.unwrap();
        let mut transaction = self.0.clone().begin().await.unwrap();
        let Input::Table(table) = self.select(table(to)).await.unwrap().from else { panic!("it reads a table") };
        let action = Action::Insert { columns: (0..select.outputs.len()).collect(), conflict: None };
        let change = Change { table, storage: Arc::default(), action, returning: Vec::new() };
        for batch in &batches {
            let row = |row| batch.columns().iter().map(|column| Value::from_arrow(column, row).unwrap()).collect();
            let rows = Vec::from_iter((0..batch.num_rows()).map(row));
            transaction.apply(&change, Given { rows: &rows, slots: &[] }).await.unwrap();
        }
        transaction.commit().await.unwrap();
    }
}

fn source(select: &Select) -> &Table {
    let Input::Table(table) = &select.from else { panic!("it reads a table") };
    table
}

async fn lines(rows: Rows) -> Result<Vec<String>> {
    Ok(rows.try_collect::<Vec<_>>().await?.iter().flat_map(printed).collect())
}

/// A query of the numbers from 1, as `n`.
fn numbers(kind: Kind, count: u64) -> String {
    match kind {
        Kind::Postgres => format!("SELECT generate_series(1, {count}::int8) n"),
        Kind::MariaDb => format!("SELECT CAST(seq AS SIGNED) n FROM seq_1_to_{count}"),
    }
}
