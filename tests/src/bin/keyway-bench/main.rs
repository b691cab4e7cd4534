//! `keyway-bench data DIR [TABLE…]` writes TPC-H's queries, and `customer`, `orders` and more at scale 1.
//! `keyway-bench echo` prints a port, and answers on it with no work done: the machine's limit for a round trip.
//! `keyway-bench calls WAY URL FILE THREADS MILLISECONDS` is a client for `bench/calls.py`.
//! `keyway-bench follow URL SQL` prints the first column of a query of windows, for `bench/varied/windows.py`.
//! `keyway-bench sources ROWS` serves sources and clusters for `bench/varied/features.py`.
//! `keyway-bench PART [small]` runs a part of the benchmark that starts its own servers; `bench/run.sh` lists them.

mod beside;
mod calls;
mod cluster;
mod figures;
mod flight;
mod keyed;
mod load;
mod mongo;
mod mqtt;
mod plain;
mod search;
mod soak;
mod sources;
mod spatial;
mod tls;
mod web;

use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use keyway_tests::tpch;

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let is_small = arguments.last().is_some_and(|size| size == "small");
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["data", folder, ref more @ ..] => data(Path::new(folder), more)?,
        ["echo"] => echo()?,
        ["calls", way, url, file, threads, millis] => calls::run(way, url, file, threads, millis)?,
        ["follow", url, sql] => calls::follow(url, sql)?,
        ["sources", rows] => sources::serve(rows.parse()?)?,
        ["cluster", ..] => cluster::run(if is_small { &cluster::SMALL } else { &cluster::FULL })?,
        ["flight", ..] => flight::run(is_small)?,
        ["load", ..] => load::run(if is_small { &load::SMALL } else { &load::FULL })?,
        ["mongodb", ..] => mongo::run(is_small),
        ["mqtt", ..] => mqtt::run(is_small)?,
        ["search", ..] => search::run(is_small)?,
        ["soak", ..] => soak::run(if is_small { soak::SMALL } else { soak::FULL })?,
        ["spatial", ..] => spatial::run(is_small)?,
        ["web", ..] => web::run(is_small),
        ["tls", ..] => tls::run(is_small)?,
        _ => return Err("there is no such part: see bench/run.sh".into()),
    }
    Ok(())
}

fn data(folder: &Path, more: &[&str]) -> io::Result<()> {
    let is_wanted = |name| ["customer", "orders"].contains(&name) || more.contains(&name);
    let tables: Vec<_> = tpch::TABLES.iter().filter(|table| is_wanted(table.name)).collect();
    (1..=22).try_for_each(|number| std::fs::write(folder.join(format!("query{number}.sql")), tpch::query(number)))?;
    tpch::write_data(folder, 1.0, &tables)?;
    tpch::write_tablespace(folder, "tpch", "partitions = 16", &tables)?;
    let create = tables.iter().map(|table| format!("CREATE TABLE {} ({});\n", table.name, table.columns));
    std::fs::write(folder.join("tables.sql"), create.collect::<String>())
}

fn echo() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    listener.incoming().try_for_each(|stream| stream.map(|stream| drop(std::thread::spawn(|| answer(stream)))))
}

/// A connection begins with the lengths of its requests and of its replies.
fn answer(mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut buffer = || {
        let mut length = [0; 2];
        stream.read_exact(&mut length).map(|()| vec![0; u16::from_be_bytes(length).into()])
    };
    let (mut request, reply) = (buffer()?, buffer()?);
    loop {
        stream.read_exact(&mut request)?;
        stream.write_all(&reply)?;
    }
}
