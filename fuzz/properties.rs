//! What must hold of each parser for any input. The fuzz targets call these, and so do the seeded tests.

// The node's parsers are taken by their paths, since their crate brings every source's library with it.
#[allow(dead_code)]
#[path = "../server/connectors/src/database/odbc/connection_string.rs"]
mod odbc_source;
#[path = "../server/connectors/src/database/network/parameters.rs"]
mod server_url;

use keyway::Config;
use keyway::protocol::batch::Batch;
use keyway::protocol::connection_string::{pair, pairs};
use keyway::protocol::frame::{HEADER_LENGTH, Header, MAX_REQUEST, Reply, Request, read_columns};
use keyway::protocol::{Column, SqlState, schema};
use keyway::routing::{Statement, native_sql, split};
use keyway_catalog::definition::Tablespace;
use keyway_catalog::manifest::Manifest;

/// Frames one after another. Each is refused as a violation, or is written again as the same frame.
pub fn frames(mut input: &[u8]) {
    let mut columns = Vec::new();
    while let Ok(Some(Header { length, kind, .. })) = Header::read(input, MAX_REQUEST) {
        // A body that is cut short is read too.
        let (body, mut again) = (&input[HEADER_LENGTH..input.len().min(HEADER_LENGTH + length)], Vec::new());
        input = &input[HEADER_LENGTH + body.len()..];
        match Request::read(kind, body) {
            Ok(request) => {
                request.write(0, &mut again).unwrap();
                assert_eq!(
                    format!("{:?}", Request::read(kind, &again[HEADER_LENGTH..]).unwrap()),
                    format!("{request:?}")
                );
                if let Request::Execute { query, .. } = request {
                    query.parameters.iter().for_each(|value| drop(value.to_string()));
                }
            }
            Err(error) => assert_eq!(error.state(), SqlState::PROTOCOL_VIOLATION),
        }
        match Reply::read(kind, body) {
            Ok(Reply::Columns(body)) => columns = read_columns(body).unwrap_or_default(),
            Ok(Reply::Batch(body)) => batch(body, &columns),
            Ok(reply) => {
                reply.write(0, &mut again).unwrap();
                assert_eq!(Reply::read(kind, &again[HEADER_LENGTH..]), Ok(reply));
            }
            Err(error) => assert_eq!(error.state(), SqlState::PROTOCOL_VIOLATION),
        }
    }
}

fn batch(body: &[u8], columns: &[Column]) {
    let Ok(batch) = Batch::new(body.into()) else { return };
    for (place, column) in columns.iter().enumerate() {
        let Ok(cells) = batch.column(place, column.ty) else { continue };
        (0..batch.rows()).flat_map(|row| cells.value(row)).for_each(|value| drop(value.to_string()));
    }
    _ = batch.into_arrow(columns, schema(columns));
}

/// A URL that is accepted prints as one that means the same, without its password.
pub fn client_url(input: &[u8]) {
    let Ok(config) = Config::parse(&String::from_utf8_lossy(input)) else { return };
    let printed = config.to_string();
    assert_eq!(Config::parse(&printed), Ok(Config { password: None, ..config }), "{printed}");
}

/// What is read is written so that it reads the same, and a value that is added stays one value.
pub fn connection_string(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(read) = pairs(&text) {
        let written = String::from_iter(read.iter().map(|(keyword, value)| pair(keyword, value)));
        assert_eq!(pairs(&written), Ok(read));
    }
    let Ok(mut string) = odbc_source::ConnectionString::parse(&text) else { return };
    let mut expected = pairs(&text).unwrap();
    expected.push(("PWD", text.to_string()));
    string.add("PWD", &text);
    assert_eq!(pairs(string.text()), Ok(expected));
    assert!(string.secrets().iter().any(|secret| secret == text.trim()));
}

/// No part of a database's URL is empty or holds a NUL, and no refusal quotes the password.
pub fn source_url(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    // The seeds' password is `zzz`. The scheme is the one part that may be quoted.
    let is_password = !text.split(':').next().unwrap_or_default().to_lowercase().contains('z');
    match server_url::parameters(&text, &["options"]) {
        Ok(parts) => assert!(parts.values().all(|part| !part.is_empty() && !part.contains('\0'))),
        Err(why) => assert!(!is_password || !why.contains("zzz"), "{why}"),
    }
}

/// A statement is scanned, parsed and split without a panic, and a comment before it changes nothing.
pub fn sql(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (statements, rest) = split(&text);
    assert!(statements.iter().map(|statement| statement.len()).sum::<usize>() + rest.len() <= text.len());
    _ = native_sql(&text);
    let Ok(statement) = Statement::scan(&text) else { return };
    let commented = Statement::scan(&format!("/* ; ' ? */\n{text}")).unwrap();
    assert_eq!((commented.shape(), commented.slots()), (statement.shape(), statement.slots()));
    _ = (statement.masked(), statement.effect());
    if let Ok(parsed) = statement.parse() {
        assert_eq!(parsed.lifted.len(), statement.slots().len());
    }
}

/// A manifest that passes its check can be indexed by what it says, and is stored as it was read. The input is also
/// tried as a tablespace file.
pub fn manifest(input: &[u8]) {
    if let Err(error) = Tablespace::parse("t.toml".as_ref(), &String::from_utf8_lossy(input), &[]) {
        assert_ne!(error.state(), SqlState::INTERNAL);
    }
    let Ok(manifest) = Manifest::read(input) else { return };
    assert_eq!(Manifest::read(manifest.text().as_bytes()).as_ref(), Ok(&manifest));
    manifest.outlines().for_each(|table| assert_eq!(table.key_columns().count(), table.key.len()));
    for table in &manifest.tables {
        assert!((table.scheme.partition(input) as usize) < table.partitions.len());
        assert!(table.partitions.iter().all(|partition| partition.rows <= table.rows()));
    }
}
