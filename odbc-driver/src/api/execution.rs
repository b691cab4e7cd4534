//! Preparing, binding parameters, executing and cancelling.

use keyway::{Column, Result, Type};

use super::{CONNECTION, STATEMENT, contained, enter, on_statement};
use crate::connection::CONNECTIONS;
use crate::convert::{SqlType, to_sql};
use crate::descriptor::Record;
use crate::diagnostics::{Code, State};
use crate::handles::Handle;
use crate::memory::{Answer, Output, Pointer};
use crate::statement::{Interrupt, STATEMENTS};

const NULLABLE: i16 = 1;

/// Does not wait for a call that is running on the statement.
fn cancel(handle: Handle) -> Code {
    if !STATEMENTS.contains(handle) {
        return Code::INVALID_HANDLE;
    }
    let outcome = contained(|| match STATEMENTS.try_lock(handle) {
        Some(mut idle) => {
            idle.diagnostics[0].clear();
            idle.object.cancel();
            Ok(())
        }
        None => Interrupt::of(handle).request(),
    });
    outcome.map_or_else(|error| enter(&STATEMENTS, (handle, 0), |_, _| Err::<(), _>(error)), Code::from)
}

fn declared(ty: i16, size: usize, digits: i16, direction: i16) -> Result<Record> {
    let mut record = Record { length: size, scale: Some(digits), ..Record::of_type(ty) };
    record.set_direction(direction)?;
    record.precision = Some(match SqlType::from_code(ty)? {
        SqlType::Decimal if digits < 0 => return Err(State::INVALID_PRECISION.error("a scale is not negative")),
        SqlType::Decimal => size.try_into().unwrap_or(i16::MAX),
        _ => digits,
    });
    Ok(record)
}

exports! {
    19 fn SQLPrepare, SQLPrepareW(handle: Handle, text: Pointer, length: i32) {
        on_statement(handle, |statement, _| statement.set_text(TEXT.required(text, length)?, true))
    }

    12 fn SQLExecute(handle: Handle) {
        on_statement(handle, |statement, diagnostics| statement.execute_prepared(diagnostics))
    }

    11 fn SQLExecDirect, SQLExecDirectW(handle: Handle, text: Pointer, length: i32) {
        on_statement(handle, |statement, diagnostics| {
            statement.set_text(TEXT.required(text, length)?, false)?;
            statement.execute(diagnostics)
        })
    }

    63 fn SQLNumParams(handle: Handle, count: Pointer<u16>) {
        on_statement(handle, |statement, _| statement.parameter_count().map(|found| count.set(found as u16)))
    }

    58 fn SQLDescribeParam(
        handle: Handle, number: u16, ty: Pointer<i16>, size: Pointer<usize>, digits: Pointer<i16>,
        nullable: Pointer<i16>,
    ) {
        on_statement(handle, |statement, _| {
            let found = to_sql::widest(statement.parameter_type(number)?);
            let (column_size, _, scale) = statement.describer().measures(&Column::new("", found));
            ty.set(statement.describer().code(found));
            size.set(match found {
                Type::Text | Type::Json | Type::Binary | Type::Interval => 0,
                _ => column_size,
            });
            digits.set(scale);
            nullable.set(NULLABLE);
            Ok(())
        })
    }

    72 fn SQLBindParameter(
        handle: Handle, number: u16, direction: i16, c_type: i16, sql_type: i16, size: usize, digits: i16,
        data: Pointer, capacity: isize, indicator: Pointer<isize>,
    ) {
        on_statement(handle, |statement, _| {
            // ODBC 2's SQLSetParam states no capacity, as -1.
            let buffer = Record::bound(c_type, data, if capacity == -1 { 0 } else { capacity }, indicator)?;
            let declared = declared(sql_type, size, digits, direction)?;
            if !buffer.is_bound() {
                return Err(State::NULL_POINTER.error("a parameter needs a buffer or an indicator"));
            }
            let (mut application, implementation) = statement.parameters.both();
            *application.record_mut(number.into())? = buffer;
            *implementation.record_mut(number.into())? = declared;
            Ok(())
        })
    }

    48 fn SQLParamData(handle: Handle, token: Pointer<Pointer>) {
        enter(&STATEMENTS, (handle, 0), |statement, diagnostics| statement.next_parameter(token, diagnostics))
    }

    49 fn SQLPutData(handle: Handle, data: Pointer, length: isize) {
        enter(&STATEMENTS, (handle, 0), |statement, _| statement.put_data(data, length))
    }

    5 fn SQLCancel(handle: Handle) {
        cancel(handle)
    }

    1022 fn SQLCancelHandle(kind: i16, handle: Handle) {
        match kind {
            STATEMENT => cancel(handle),
            // No call on a connection can be cancelled; each has a timeout.
            CONNECTION if CONNECTIONS.contains(handle) => Code::SUCCESS,
            _ => Code::INVALID_HANDLE,
        }
    }

    1014 fn SQLGetStmtAttr, SQLGetStmtAttrW(
        handle: Handle, attribute: i32, value: Pointer, capacity: i32, length: Pointer<i32>,
    ) {
        on_statement(handle, |statement, diagnostics| {
            let answer = Answer::Size(statement.attribute(attribute)? as isize);
            Output::in_bytes(TEXT, value, capacity, length).give(&answer, diagnostics)
        })
    }

    1020 fn SQLSetStmtAttr, SQLSetStmtAttrW(handle: Handle, attribute: i32, value: Pointer, _length: i32) {
        on_statement(handle, |statement, diagnostics| statement.set_attribute(attribute, value, diagnostics))
    }

    17 fn SQLGetCursorName, SQLGetCursorNameW(handle: Handle, name: Pointer, capacity: i16, length: Pointer<i16>) {
        on_statement(handle, |statement, diagnostics| {
            Output::in_units(TEXT, name, capacity, length).give(&Answer::text(statement.cursor_name()), diagnostics)
        })
    }

    21 fn SQLSetCursorName, SQLSetCursorNameW(handle: Handle, name: Pointer, length: i16) {
        on_statement(handle, |statement, _| statement.set_cursor_name(TEXT.required(name, length)?))
    }
}
