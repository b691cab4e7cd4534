//! Describing and reading results.

use keyway::Result;

use super::on_statement;
use crate::convert::CType;
use crate::convert::to_c::Target;
use crate::descriptor::{Record, column_field, field};
use crate::diagnostics::State;
use crate::handles::Handle;
use crate::memory::{Answer, Output, Pointer, checked_length};
use crate::statement::Move;

const POSITION: u16 = 0;
const REFRESH: u16 = 1;

fn read_only<T>() -> Result<T> {
    Err(State::INVALID_OPTION.error("cursors are read-only"))
}

exports! {
    18 fn SQLNumResultCols(handle: Handle, count: Pointer<i16>) {
        on_statement(handle, |statement, _| statement.columns().map(|columns| count.set(columns.len() as i16)))
    }

    8 fn SQLDescribeCol, SQLDescribeColW(
        handle: Handle, number: u16, name: Pointer, capacity: i16, name_length: Pointer<i16>,
        ty: Pointer<i16>, size: Pointer<usize>, digits: Pointer<i16>, nullable: Pointer<i16>,
    ) {
        on_statement(handle, |statement, diagnostics| {
            let (describer, column) = (statement.describer(), statement.column(number)?);
            let (column_size, _, scale) = describer.measures(column);
            ty.set(describer.code(column.ty));
            size.set(column_size);
            digits.set(scale);
            nullable.set(column.nullable.into());
            Output::in_units(TEXT, name, capacity, name_length).give(&Answer::text(column.name.clone()), diagnostics)
        })
    }

    6 fn SQLColAttribute, SQLColAttributeW(
        handle: Handle, number: u16, field: i16, text: Pointer, capacity: i16, length: Pointer<i16>,
        numeric: Pointer<isize>,
    ) {
        on_statement(handle, |statement, diagnostics| {
            let describer = statement.describer();
            let answer = match field {
                field::COUNT | field::COLUMN_COUNT => Answer::Size(statement.columns()?.len() as isize),
                _ => column_field(statement.column(number)?, field, describer)?,
            };
            match answer {
                Answer::Small(value) => numeric.set(value.into()),
                Answer::Int(value) => numeric.set(value as isize),
                Answer::Size(value) => numeric.set(value),
                Answer::Text(_) => Output::in_bytes(TEXT, text, capacity, length).give(&answer, diagnostics)?,
            }
            Ok(())
        })
    }

    4 fn SQLBindCol(handle: Handle, number: u16, ty: i16, data: Pointer, capacity: isize, indicator: Pointer<isize>) {
        on_statement(handle, |statement, _| {
            let unbinding = data.is_null() && indicator.is_null();
            let record = if unbinding { Record::default() } else { Record::bound(ty, data, capacity, indicator)? };
            let mut bindings = statement.rows.application();
            *bindings.record_mut(number.into())? = record;
            bindings.trim();
            Ok(())
        })
    }

    13 fn SQLFetch(handle: Handle) {
        on_statement(handle, |statement, diagnostics| statement.fetch(Move::Next, diagnostics))
    }

    1021 fn SQLFetchScroll(handle: Handle, orientation: i16, offset: isize) {
        on_statement(handle, |statement, diagnostics| statement.fetch(Move::new(orientation, offset)?, diagnostics))
    }

    59 fn SQLExtendedFetch(
        handle: Handle, orientation: i16, offset: isize, count: Pointer<usize>, statuses: Pointer<u16>,
    ) {
        on_statement(handle, |statement, diagnostics| {
            statement.extended_fetch(Move::new(orientation, offset)?, count, statuses, diagnostics)
        })
    }

    43 fn SQLGetData(handle: Handle, number: u16, ty: i16, data: Pointer, capacity: isize, length: Pointer<isize>) {
        on_statement(handle, |statement, diagnostics| {
            // The capacity of a type of fixed size is ignored, whatever it is.
            let fixed = || CType::from_code(ty).is_ok_and(|ty| ty.size().is_some());
            let capacity = checked_length(if capacity < 0 && fixed() { 0 } else { capacity })?;
            statement.get_data(number, ty, &Target { data, capacity, length, indicator: length }, diagnostics)
        })
    }

    68 fn SQLSetPos(handle: Handle, row: usize, operation: u16, lock: u16) {
        on_statement(handle, |statement, diagnostics| match (operation, lock) {
            (POSITION | REFRESH, 0) => statement.set_position(row, operation == REFRESH, diagnostics),
            (POSITION | REFRESH, _) => Err(State::NOT_IMPLEMENTED.error("rows cannot be locked")),
            _ => read_only(),
        })
    }

    24 fn SQLBulkOperations(handle: Handle, _operation: i16) {
        on_statement(handle, |_, _| read_only::<()>())
    }

    20 fn SQLRowCount(handle: Handle, count: Pointer<isize>) {
        on_statement(handle, |statement, _| statement.row_count().map(|found| count.set(found)))
    }

    61 fn SQLMoreResults(handle: Handle) {
        on_statement(handle, |statement, diagnostics| statement.more_results(diagnostics))
    }

    1003 fn SQLCloseCursor(handle: Handle) {
        on_statement(handle, |statement, _| statement.close_cursor())
    }
}
