//! The driver for MySQL and MariaDB. It speaks the protocol itself, so that rows go from the socket's buffer into
//! Arrow's, and no server can ask for a local file.

mod decode;
mod fields;
mod login;
mod statements;
mod undescribed;
mod wire;

use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, Result, Value};
use lru::LruCache;

use self::statements::Statement;
use self::wire::{Head, Wire};
use super::driver::OPERATIONS;
use super::driver::lost_rows;
use super::network::{self, Address, Peer, batches, suggest_table, texts};
use super::{Cancel, Client, Dialect, Driver};
use crate::manifest::{Behaviour, Manifest};
use crate::{Connector, Description, Settings};

pub static MANIFEST: Manifest = Manifest {
    name: "mysql",
    schemes: &["mysql", "mariadb"],
    properties: network::PROPERTIES,
    behaviours: &[Behaviour::Transactional],
    operations: OPERATIONS,
};

/// Of `sql_mode`, only what changes values goes, and what says how SQL is spelled stays. The strict mode makes an
/// insert fail where it would cut a value. The server waits a day for a slow reader.
const SET_UP: &str = "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, completion_type = 0,
    sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, net_write_timeout = 86400,
    max_sort_length = CAST(GREATEST(@@max_sort_length, 2048) AS UNSIGNED),
    sql_mode = REPLACE(REPLACE(CONCAT_WS(',', @@sql_mode, 'STRICT_ALL_TABLES'),
        'PAD_CHAR_TO_FULL_LENGTH', 'STRICT_ALL_TABLES'), 'EMPTY_STRING_IS_NULL', 'STRICT_ALL_TABLES')";

const TABLES: &str = "SELECT table_name FROM information_schema.tables
    WHERE table_schema = COALESCE(?, DATABASE()) AND table_type <> 'SEQUENCE' ORDER BY table_name";
const ROWS: &str = "SELECT table_rows FROM information_schema.tables
    WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?";

const NO_SUCH_TABLE: u16 = 1146;
const CANNOT_BE_PREPARED: u16 = 1295;

pub fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    super::connector(MySql(Address::new(&settings, 3306, &[])?.into()), &settings)
}

struct MySql(Arc<Address>);

#[async_trait]
impl Driver for MySql {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    async fn connect(&self) -> Result<Box<dyn Client>> {
        let mut session = Session::open(self.0.clone(), None).await?;
        session.execute(SET_UP, &[]).await?;
        session.server = session.server().await?;
        Ok(Box::new(session))
    }
}

struct Session {
    address: Arc<Address>,
    wire: Wire,
    statements: LruCache<String, Statement>,
    opened: Instant,
    /// Which of the servers behind an address this is.
    server: String,
    /// The last statement that was described as giving no rows.
    rowless: Option<String>,
    /// The last statement that was described as giving its rows as JSON objects.
    gives_objects: Option<String>,
}

impl Session {
    async fn open(address: Arc<Address>, peer: Option<&Peer>) -> Result<Session> {
        let wire = login::open(&address, peer, address.password()?).await.map_err(|cause| address.failure(cause))?;
        let statements = LruCache::new(network::KEPT_STATEMENTS);
        Ok(Session {
            address,
            wire,
            statements,
            opened: Instant::now(),
            server: String::new(),
            rowless: None,
            gives_objects: None,
        })
    }

    async fn server(&mut self) -> Result<String> {
        Ok(texts::<2>(self, "SELECT @@hostname, @@port", &[]).await?.concat().join(":"))
    }

    /// A server that has started since, or another behind the same address, gives the id to someone else.
    async fn kill(mut self, id: u32, server: &str, opened: Instant) -> Result<()> {
        let age = opened.elapsed().as_secs();
        let uptime = texts(&mut self, "SHOW GLOBAL STATUS LIKE 'Uptime'", &[]).await?.pop();
        let is_old_enough = uptime.is_some_and(|[_, seconds]| seconds.parse().is_ok_and(|up: u64| up + 1 >= age));
        if is_old_enough && self.server().await? == server {
            self.execute(&format!("KILL QUERY {id}"), &[]).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Client for Session {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    fn is_open(&mut self) -> bool {
        self.wire.socket.is_open()
    }

    fn cancel(&self) -> Cancel {
        let (address, peer) = (self.address.clone(), self.wire.socket.peer.clone());
        let (id, server, opened) = (self.wire.id, self.server.clone(), self.opened);
        Box::pin(async move {
            if let Ok(other) = Session::open(address, Some(&peer)).await {
                _ = other.kill(id, &server, opened).await;
            }
        })
    }

    async fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        Ok(texts(self, TABLES, &[schema.into()]).await?.into_iter().map(|[name]| name).collect())
    }

    async fn describe(&mut self, relation: &Relation) -> Result<Description> {
        let (sql, table) = match relation {
            Relation::Query(query) => (query.clone(), None),
            Relation::Table { schema, name } => {
                let sql = format!("SELECT * FROM {}", Dialect::MySql.relation(relation));
                (sql, Some([schema.as_deref().into(), name.as_str().into()]))
            }
        };
        self.wire.code = 0;
        let fields = match (self.fields(&sql).await, self.wire.code) {
            (Err(error), NO_SUCH_TABLE) => return Err(suggest_table(self, relation, error).await),
            (Err(_), CANNOT_BE_PREPARED) => Vec::new(),
            (fields, _) => fields?,
        };
        if fields.is_empty() {
            let columns = self.undescribed(&sql).await?;
            self.rowless = columns.is_empty().then_some(sql);
            return Ok(Description { columns, ..Description::default() });
        }
        // A field says its own character set only while results are not converted.
        self.execute("SET character_set_results = NULL", &[]).await?;
        let stored = self.fields(&sql).await;
        self.execute("SET character_set_results = utf8mb4", &[]).await?;
        let stored = stored?;
        let column = |(place, field): (usize, &fields::Field)| field.column(stored.get(place), table.is_some());
        let columns = fields.iter().enumerate().map(column).collect();
        let rows = if let Some(table) = &table { texts(self, ROWS, table).await?.pop() } else { None };
        Ok(Description { columns, rows: rows.and_then(|[rows]| rows.parse().ok()), ..Description::default() })
    }

    fn query<'a>(
        &'a mut self,
        sql: &'a str,
        values: &'a [Value<'a>],
        columns: &'a [Column],
        rowset: Option<u32>,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        if self.gives_objects.as_deref() == Some(sql) {
            return self.objects(sql, columns);
        }
        let rows = async move {
            let head = self.start(sql, values).await?;
            decode::Rows::new(&mut self.wire, &head, columns)
        };
        batches(rows, columns, rowset)
    }

    async fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        let head = if values.is_empty() { self.wire.script(sql).await? } else { self.start(sql, values).await? };
        let loses_rows = self.rowless.take().is_some_and(|rowless| rowless == sql) && matches!(head, Head::Rows(_));
        let count = self.wire.finish(head).await?;
        if loses_rows { Err(lost_rows()) } else { Ok(count) }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.wire.quit();
    }
}
