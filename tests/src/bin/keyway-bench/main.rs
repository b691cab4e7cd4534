//! `keyway-bench data DIR [TABLE…]` writes TPC-H's queries, and `customer`, `orders` and more at scale 1.
//! `keyway-bench echo` prints a port, and answers on it with no work done: the machine's limit for a round trip.
//! `keyway-bench cluster [small]` measures clusters.
//! `keyway-bench load [small]` and `soak [small]` measure a node under heavy queries, and over a long time.

mod cluster;
mod load;
mod soak;
//! `keyway-bench mqtt [small]` measures the storing of messages, and windows.

mod cluster;
mod mqtt;

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use keyway_tests::tpch;

fn main() -> io::Result<()> {
    match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [command, folder, more @ ..] if command == "data" => data(Path::new(folder), more),
        [command] if command == "echo" => echo(),
        [command] if command == "cluster" => cluster::run(&cluster::FULL).map_err(io::Error::other),
        [command, size] if command == "cluster" && size == "small" => {
            cluster::run(&cluster::SMALL).map_err(io::Error::other)
        }
        [command] if command == "load" => load::run(&load::FULL).map_err(io::Error::other),
        [command, size] if command == "load" && size == "small" => load::run(&load::SMALL).map_err(io::Error::other),
        [command] if command == "soak" => soak::run(soak::FULL).map_err(io::Error::other),
        [command, size] if command == "soak" && size == "small" => soak::run(soak::SMALL).map_err(io::Error::other),
        _ => Err(io::Error::other("usage: keyway-bench data DIR | echo | cluster|load|soak [small]")),
        [command, size @ ..] if command == "mqtt" => mqtt::run(size == ["small"]).map_err(io::Error::other),
        _ => Err(io::Error::other("usage: keyway-bench data DIR | echo | cluster [small] | mqtt [small]")),
    }
}

fn data(folder: &Path, more: &[String]) -> io::Result<()> {
    let is_wanted = |name| ["customer", "orders"].contains(&name) || more.iter().any(|other| other == name);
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
