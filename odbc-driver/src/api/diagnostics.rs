//! Reading the diagnostics of a handle's last call. These functions leave none of their own.

use keyway::Result;

use super::{CONNECTION, DESCRIPTOR, ENVIRONMENT, STATEMENT, contained};
use crate::connection::CONNECTIONS;
use crate::descriptor::DESCRIPTORS;
use crate::diagnostics::{Code, Diagnostics, Record};
use crate::environment::ENVIRONMENTS;
use crate::handles::{Handle, Table};
use crate::memory::{Answer, Output, Pointer};
use crate::statement::STATEMENTS;

const RETURN_CODE: i16 = 1;
const NUMBER: i16 = 2;
const ROW_COUNT: i16 = 3;
const SQLSTATE: i16 = 4;
const NATIVE: i16 = 5;
const MESSAGE_TEXT: i16 = 6;
const DYNAMIC_FUNCTION: i16 = 7;
const CLASS_ORIGIN: i16 = 8;
const SUBCLASS_ORIGIN: i16 = 9;
const CONNECTION_NAME: i16 = 10;
const SERVER_NAME: i16 = 11;
const DYNAMIC_FUNCTION_CODE: i16 = 12;
const COLUMN_NUMBER: i16 = -1247;
const ROW_NUMBER: i16 = -1248;
const CURSOR_ROW_COUNT: i16 = -1249;
const SELECT_CURSOR: i32 = 85;

fn read_in<T, const KIND: usize>(
    table: &Table<T, KIND>,
    (handle, part): (Handle, usize),
    call: impl FnOnce(&Diagnostics) -> Result<Code>,
) -> Code {
    let entry = table.lock(handle);
    let diagnostics = entry.as_ref().and_then(|entry| entry.diagnostics.get(part));
    diagnostics.map_or(Code::INVALID_HANDLE, |diagnostics| contained(|| call(diagnostics)).unwrap_or(Code::ERROR))
}

fn read(kind: i16, handle: Handle, call: impl FnOnce(&Diagnostics) -> Result<Code>) -> Code {
    match (kind, handle.part()) {
        (ENVIRONMENT, 0) => read_in(&ENVIRONMENTS, (handle, 0), call),
        (CONNECTION, 0) => read_in(&CONNECTIONS, (handle, 0), call),
        (DESCRIPTOR, 0) => read_in(&DESCRIPTORS, (handle, 0), call),
        (STATEMENT, part @ 0) | (DESCRIPTOR, part) => read_in(&STATEMENTS, (handle.with_part(0), part), call),
        _ => Code::INVALID_HANDLE,
    }
}

fn record(diagnostics: &Diagnostics, number: i16) -> Result<&Record, Code> {
    let index = usize::try_from(i32::from(number) - 1).map_err(|_| Code::ERROR)?;
    diagnostics.records.get(index).ok_or(Code::NO_DATA)
}

fn give(out: Output<i16>, answer: &Answer) -> Result<Code> {
    Ok(if out.write(answer)? { Code::SUCCESS } else { Code::WITH_INFO })
}

/// `rows` is a statement's row count, which is -1 while it has a result.
fn field(diagnostics: &Diagnostics, number: i16, field: i16, rows: Option<isize>) -> Result<Answer, Code> {
    let record = || record(diagnostics, number);
    let origin = |odbc| Answer::text(if odbc { "ODBC 3.0" } else { "ISO 9075" });
    Ok(match (field, rows) {
        (RETURN_CODE, _) => Answer::Small(diagnostics.code.0),
        (NUMBER, _) => Answer::Int(diagnostics.records.len() as i32),
        (ROW_COUNT | CURSOR_ROW_COUNT, Some(rows)) => Answer::Size(rows),
        (DYNAMIC_FUNCTION, Some(rows)) => Answer::text(if rows < 0 { "SELECT CURSOR" } else { "" }),
        (DYNAMIC_FUNCTION_CODE, Some(rows)) => Answer::Int(if rows < 0 { SELECT_CURSOR } else { 0 }),
        (SQLSTATE, _) => Answer::text(record()?.state()),
        (MESSAGE_TEXT, _) => Answer::text(record()?.message()),
        (NATIVE, _) => record().map(|_| Answer::Int(0))?,
        (CONNECTION_NAME | SERVER_NAME, _) => record().map(|_| Answer::text(""))?,
        (CLASS_ORIGIN, _) => origin(record()?.state().starts_with("IM")),
        (SUBCLASS_ORIGIN, _) => {
            let state = record()?.state();
            origin(&state[2..3] == "S" || (state.as_str() >= "HY095" && state.as_str() < "IN"))
        }
        (ROW_NUMBER, _) => Answer::Size(record()?.row.map_or(-1, |row| row as isize)),
        (COLUMN_NUMBER, _) => Answer::Int(record()?.column.map_or(-1, |column| column as i32)),
        _ => return Err(Code::ERROR),
    })
}

exports! {
    1011 fn SQLGetDiagRec, SQLGetDiagRecW(
        kind: i16, handle: Handle, number: i16, state: Pointer, native: Pointer<i32>,
        message: Pointer, capacity: i16, length: Pointer<i16>,
    ) {
        read(kind, handle, |diagnostics| {
            record(diagnostics, number).map_or_else(Ok, |record| {
                native.set(0);
                Output::in_units(TEXT, state, 6i16, Pointer::default()).write(&Answer::text(record.state()))?;
                give(Output::in_units(TEXT, message, capacity, length), &Answer::text(record.message()))
            })
        })
    }

    1010 fn SQLGetDiagField, SQLGetDiagFieldW(
        kind: i16, handle: Handle, number: i16, wanted: i16, value: Pointer, capacity: i16, length: Pointer<i16>,
    ) {
        let rows = STATEMENTS.lock(handle).map(|entry| entry.object.row_count().unwrap_or(0));
        read(kind, handle, |diagnostics| {
            let out = Output::in_bytes(TEXT, value, capacity, length);
            field(diagnostics, number, wanted, rows).map_or_else(Ok, |answer| give(out, &answer))
        })
    }
}
