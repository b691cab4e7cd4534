//! odbc-api against the DSN `world`.

use odbc_api::buffers::{RowVec, TextRowSet};
use odbc_api::parameter::VarCharArray;
use odbc_api::{Connection, ConnectionOptions, Cursor, Error, IntoParameter, Nullable, ResultSetMetadata};

fn connect() -> Connection<'static> {
    odbc_api::environment().unwrap().connect("world", "", "", ConnectionOptions::default()).unwrap()
}

#[test]
fn buffers_sized_by_the_driver_hold_every_value() {
    let connection = connect();
    let mut cursor = connection.execute("SELECT * FROM city", (), None).unwrap().unwrap();
    let buffers = TextRowSet::for_cursor(1000, &mut cursor, None).unwrap();
    let (mut blocks, mut rows) = (cursor.bind_buffer(buffers).unwrap(), 0);
    while let Some(block) = blocks.fetch_with_truncation_check(true).unwrap() {
        rows += block.num_rows();
    }
    assert_eq!(rows, 6204);
}

#[test]
fn a_prepared_statement_is_described_and_runs_again_into_rows() {
    let connection = connect();
    let mut prepared = connection.prepare("SELECT upper(code), 7 AS seven FROM country WHERE code = ?").unwrap();
    assert_eq!((prepared.num_params().unwrap(), prepared.col_name(2).unwrap()), (1, "seven".into()));
    for code in ["AFG", "NLD"] {
        let cursor = prepared.execute(&code.into_parameter()).unwrap().unwrap();
        let mut blocks = cursor.bind_buffer(RowVec::<(VarCharArray<8>, Nullable<i32>)>::new(4)).unwrap();
        let [(found, seven)] = blocks.fetch().unwrap().unwrap()[..] else { panic!("one row") };
        assert_eq!((found.as_str().unwrap(), seven.into_opt()), (Some(code), Some(7)));
    }
}

#[test]
fn long_text_arrives_whole() {
    let (connection, long) = (connect(), "é😀".repeat(50_000));
    let mut cursor = connection.execute("SELECT ?", &long.as_str().into_parameter(), None).unwrap().unwrap();
    let mut text = Vec::new();
    cursor.next_row().unwrap().unwrap().get_text(1, &mut text).unwrap();
    assert!(text == long.as_bytes());
}

#[test]
fn an_error_has_its_state() {
    let connection = connect();
    let Err(Error::Diagnostics { record, .. }) = connection.execute("SELECT * FROM nowhere", (), None) else {
        panic!("there is no such table")
    };
    assert_eq!(record.state.as_str(), "42S02");
}
