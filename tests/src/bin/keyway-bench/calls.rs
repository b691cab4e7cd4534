//! Runs a file of calls, as `bench/calls.py` describes, through the Rust client, tokio-postgres or HTTP.
//! The echo server stands in for them to show what a round trip alone costs.

use std::collections::HashMap;
use std::error::Error;
use std::hint::black_box;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use keyway::Value;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::{FromSql, ToSql, Type};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::figures::median;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const CHECKED: usize = 20;
const PIPELINE: usize = 1000;

struct Call {
    sql: String,
    parameters: Vec<Value<'static>>,
}

enum Client {
    Rows(keyway::blocking::Client),
    Arrow(keyway::blocking::Client),
    Pipelined(Runtime, keyway::Client),
    Postgres(Runtime, tokio_postgres::Client, HashMap<String, tokio_postgres::Statement>),
    Http(ureq::Agent, String),
    /// With the lengths of a request and of a reply.
    Echo(TcpStream, [u16; 2]),
}

/// `way` is `rows`, `arrow`, `pipelined`, `http`, or `echo` with the URL `PORT:REQUEST_BYTES:REPLY_BYTES`.
pub fn run(way: &str, url: &str, file: &str, threads: &str, millis: &str) -> Result<()> {
    let calls = Vec::from_iter(std::fs::read_to_string(file)?.lines().map(Call::of));
    let (threads, duration) = (threads.parse()?, Duration::from_millis(millis.parse()?));
    let (together, ready) = (if way == "pipelined" { PIPELINE } else { 1 }, Barrier::new(threads));
    let work = |thread: usize| -> Result<(f64, Vec<Duration>, Client)> {
        let client = Client::connect(way, url, &calls);
        ready.wait();
        let (client, began, mut times) = (client?, Instant::now(), Vec::new());
        for calls in calls.chunks(together).cycle().skip(thread * calls.len() / threads) {
            let before = Instant::now();
            client.call(calls)?;
            times.push(before.elapsed());
            if before - began >= duration {
                break;
            }
        }
        Ok(((times.len() * together) as f64 / began.elapsed().as_secs_f64(), times, client))
    };
    let mut outcomes = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..threads).map(|thread| scope.spawn(move || work(thread))));
        threads.into_iter().map(|thread| thread.join().expect("it does not panic")).collect::<Result<Vec<_>>>()
    })?;
    let rate: f64 = outcomes.iter().map(|(rate, ..)| rate).sum();
    let (_, times, client) = outcomes.swap_remove(0);
    println!("{rate} {} {}", median(times).as_secs_f64() * 1e6, client.check(&calls[..calls.len().min(CHECKED)])?);
    Ok(())
}

pub fn follow(url: &str, sql: &str) -> Result<()> {
    let mut rows = keyway::blocking::Client::connect(url)?.query(sql, &[])?;
    while let Some(row) = rows.next_row()? {
        println!("{}", row.get::<i64>(0)?);
    }
    Ok(())
}

impl Call {
    fn of(line: &str) -> Call {
        let mut fields = line.split('\t');
        let value = |text: &str| text.parse().map_or_else(|_| text.to_owned().into(), Value::BigInt);
        Call { sql: fields.next().unwrap_or_default().into(), parameters: fields.map(value).collect() }
    }

    /// With PostgreSQL's `$1`, `$2` and so on.
    fn numbered(&self) -> String {
        let pieces = self.sql.split('?').enumerate();
        pieces.map(|(number, piece)| if number == 0 { piece.into() } else { format!("${number}{piece}") }).collect()
    }
}

impl Client {
    /// It has run each statement once.
    fn connect(way: &str, url: &str, calls: &[Call]) -> Result<Client> {
        let runtime = || Builder::new_current_thread().enable_all().build();
        let distinct: HashMap<_, _> = calls.iter().map(|call| (&call.sql, call)).collect();
        let client = match way {
            _ if url.starts_with("postgres:") => {
                let (runtime, mut statements) = (runtime()?, HashMap::new());
                let (client, connection) = runtime.block_on(tokio_postgres::connect(url, tokio_postgres::NoTls))?;
                runtime.spawn(connection);
                for call in distinct.values() {
                    let ty = |value: &Value| if matches!(value, Value::Text(_)) { Type::TEXT } else { Type::INT8 };
                    let types = Vec::from_iter(call.parameters.iter().map(ty));
                    statements
                        .insert(call.sql.clone(), runtime.block_on(client.prepare_typed(&call.numbered(), &types))?);
                }
                Client::Postgres(runtime, client, statements)
            }
            "pipelined" => {
                let runtime = runtime()?;
                let client = runtime.block_on(keyway::Client::connect(url))?;
                Client::Pipelined(runtime, client)
            }
            "http" => Client::http(keyway::Config::parse(url)?)?,
            "echo" => {
                let numbers = url.split(':').map(str::parse).collect::<std::result::Result<Vec<u16>, _>>()?;
                let (mut socket, lengths) = (TcpStream::connect(("127.0.0.1", numbers[0]))?, [numbers[1], numbers[2]]);
                socket.set_nodelay(true)?;
                socket.write_all(lengths.map(u16::to_be_bytes).as_flattened())?;
                Client::Echo(socket, lengths)
            }
            "arrow" => Client::Arrow(keyway::blocking::Client::connect(url)?),
            _ => Client::Rows(keyway::blocking::Client::connect(url)?),
        };
        distinct.into_values().try_for_each(|call| client.call(std::slice::from_ref(call)).map(drop))?;
        Ok(client)
    }

    fn http(config: keyway::Config) -> Result<Client> {
        let (mut agent, mut scheme) = (ureq::Agent::config_builder().proxy(None), "http");
        if let Some(file) = &config.tls_ca {
            let roots = RootCerts::new_with_certs(&[Certificate::from_pem(&std::fs::read(file)?)?]);
            let tls = TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(keyway_tls::ring());
            (agent, scheme) = (agent.tls_config(tls.build()), "https");
        }
        let [user, password, tablespace] =
            [config.user, config.password, config.tablespace].map(Option::unwrap_or_default);
        let url = format!("{scheme}://{user}:{password}@{}/v1/query?tablespace={tablespace}", config.hosts[0]);
        Ok(Client::Http(agent.build().into(), url))
    }

    /// The rows and their checksum. The clients that take cells without decoding them have none.
    fn check(&self, calls: &[Call]) -> Result<String> {
        let mut lines = Vec::new();
        for call in calls {
            match self {
                Client::Rows(client) => {
                    let line =
                        |row: Vec<Option<String>>| Vec::from_iter(row.into_iter().map(Option::unwrap_or_default));
                    lines.extend(keyway_tests::query(client, &call.sql, &call.parameters)?.into_iter().map(line));
                }
                Client::Http(agent, url) => {
                    let text = |cell| match cell {
                        serde_json::Value::Null => String::new(),
                        serde_json::Value::String(text) => text,
                        other => other.to_string(),
                    };
                    let line = |row: Vec<_>| Vec::from_iter(row.into_iter().map(text));
                    lines.extend(posted(agent, url, call)?.into_iter().map(line));
                }
                _ => return Ok(format!("{} -", self.call(calls)?)),
            }
        }
        Ok(format!("{} {}", lines.len(), lines.iter().map(|cells| crc(&cells.join(","))).sum::<u64>()))
    }

    /// Takes every cell, and counts the rows. The asynchronous clients make the calls together.
    fn call(&self, calls: &[Call]) -> Result<usize> {
        let counts = match self {
            Client::Rows(client) => calls.iter().map(|call| rows(client, call)).collect(),
            Client::Arrow(client) => calls.iter().map(|call| batches(client, call)).collect(),
            Client::Http(agent, url) => {
                calls.iter().map(|call| Ok(posted::<IgnoredAny>(agent, url, call)?.len())).collect()
            }
            Client::Echo(socket, lengths) => return calls.iter().map(|_| echoed(socket, *lengths)).sum(),
            Client::Pipelined(runtime, client) => {
                runtime.block_on(try_join_all(calls.iter().map(|call| awaited(client, call))))
            }
            Client::Postgres(runtime, client, statements) => {
                runtime.block_on(try_join_all(calls.iter().map(|call| postgres(client, &statements[&call.sql], call))))
            }
        };
        Ok(counts?.into_iter().sum())
    }
}

fn crc(line: &str) -> u64 {
    let mut crc = flate2::Crc::new();
    crc.update(line.as_bytes());
    crc.sum().into()
}

fn take(row: &keyway::Row, columns: usize) -> Result<usize> {
    (0..columns).try_for_each(|column| row.get::<Value>(column).map(|cell| drop(black_box(cell))))?;
    Ok(1)
}

fn rows(client: &keyway::blocking::Client, call: &Call) -> Result<usize> {
    let (mut rows, mut count) = (client.query(&call.sql, &call.parameters)?, 0);
    let columns = rows.columns().len();
    while let Some(row) = rows.next_row()? {
        count += take(&row, columns)?;
    }
    Ok(count)
}

async fn awaited(client: &keyway::Client, call: &Call) -> Result<usize> {
    let (mut rows, mut count) = (client.query(&call.sql, &call.parameters).await?, 0);
    let columns = rows.columns().len();
    while let Some(row) = rows.next_row().await? {
        count += take(&row, columns)?;
    }
    Ok(count)
}

fn batches(client: &keyway::blocking::Client, call: &Call) -> Result<usize> {
    let (mut rows, mut count) = (client.query(&call.sql, &call.parameters)?, 0);
    while let Some(batch) = rows.next_arrow()? {
        count += black_box(batch).num_rows();
    }
    Ok(count)
}

fn echoed(mut socket: &TcpStream, [request, reply]: [u16; 2]) -> Result<usize> {
    let mut bytes = [0; 2048];
    socket.write_all(&bytes[..request.into()])?;
    socket.read_exact(&mut bytes[..reply.into()])?;
    Ok(0)
}

fn posted<Row: DeserializeOwned>(agent: &ureq::Agent, url: &str, call: &Call) -> Result<Vec<Row>> {
    #[derive(serde::Deserialize)]
    struct Reply<Row> {
        #[serde(default = "Vec::new")]
        rows: Vec<Row>,
    }
    let json = |value: &Value| match value {
        Value::BigInt(integer) => serde_json::Value::from(*integer),
        other => other.to_string().into(),
    };
    let body = serde_json::json!({ "sql": call.sql, "parameters": Vec::from_iter(call.parameters.iter().map(json)) });
    let reply = agent.post(url).content_type("application/json").send(body.to_string())?.into_body();
    Ok(serde_json::from_slice::<Reply<Row>>(&reply.into_with_config().read_to_vec()?)?.rows)
}

/// A cell's bytes, which tokio-postgres is not even asked to decode.
struct Cell<'a>(#[expect(dead_code, reason = "it is only taken")] &'a [u8]);

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self> {
        Ok(Cell(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

async fn postgres(
    client: &tokio_postgres::Client,
    statement: &tokio_postgres::Statement,
    call: &Call,
) -> Result<usize> {
    let parameters = call.parameters.iter().map(|value| match value {
        Value::BigInt(integer) => integer as &(dyn ToSql + Sync),
        Value::Text(text) => text,
        _ => unreachable!("a call has only integers and text"),
    });
    let rows = client.query(statement, &Vec::from_iter(parameters)).await?;
    rows.iter().for_each(|row| (0..row.len()).for_each(|column| _ = black_box(row.get::<_, Option<Cell>>(column))));
    Ok(rows.len())
}
