//! Reading and changing descriptors.

use keyway::{Column, Result};

use super::enter;
use crate::descriptor::{DESCRIPTORS, Describer, Descriptor, Record, Role, column_field, field, no_record};
use crate::diagnostics::{Code, Diagnostics, State};
use crate::handles::Handle;
use crate::memory::{Answer, Encoding, Output, Pointer};
use crate::statement::{STATEMENTS, Statement};

/// A descriptor that the application allocated, or one of a statement's own.
enum Subject<'a> {
    Allocated(&'a mut Descriptor),
    Own(&'a mut Statement, Role),
}

impl Subject<'_> {
    fn descriptor(&mut self) -> &mut Descriptor {
        match self {
            Subject::Allocated(descriptor) => descriptor,
            Subject::Own(statement, role) => statement.descriptor(*role),
        }
    }

    /// What stands for the records of an implementation row descriptor.
    fn columns(&mut self) -> Result<Option<(Describer, &[Column])>> {
        match self {
            Subject::Own(statement, Role::ImplementationRow) if !statement.has_text() => {
                Err(State::NOT_PREPARED.error("the descriptor's statement is not prepared"))
            }
            Subject::Own(statement, Role::ImplementationRow) => Ok(Some((statement.describer(), statement.columns()?))),
            _ => Ok(None),
        }
    }

    /// `None` past the last record.
    fn field(&mut self, number: i16, field: i16) -> Result<Option<Answer>> {
        if field == field::COUNT
            && let Some((_, columns)) = self.columns()?
        {
            return Ok(Some(Answer::Small(columns.len() as i16)));
        }
        if let Some(answer) = self.descriptor().header_field(field) {
            return Ok(Some(answer));
        }
        let index = usize::try_from(i32::from(number) - 1).map_err(|_| no_record(number))?;
        if let Some((describer, columns)) = self.columns()? {
            return columns.get(index).map(|column| column_field(column, field, describer)).transpose();
        }
        let Descriptor { records, role, .. } = self.descriptor();
        records.get(index).map(|record| record.field(field, role.is_application())).transpose()
    }
}

fn on_descriptor<R: Into<Code>>(handle: Handle, call: impl FnOnce(Subject, &mut Diagnostics) -> Result<R>) -> Code {
    match handle.part() {
        0 => enter(&DESCRIPTORS, (handle, 0), |descriptor, diagnostics| {
            call(Subject::Allocated(descriptor), diagnostics)
        }),
        part => enter(&STATEMENTS, (handle.with_part(0), part), |statement, diagnostics| {
            statement.check_not_awaiting()?;
            call(Subject::Own(statement, Role::ALL[part - 1]), diagnostics)
        }),
    }
}

exports! {
    1008 fn SQLGetDescField, SQLGetDescFieldW(
        handle: Handle, number: i16, field: i16, value: Pointer, capacity: i32, length: Pointer<i32>,
    ) {
        on_descriptor(handle, |mut subject, diagnostics| match subject.field(number, field)? {
            Some(answer) => Output::in_bytes(TEXT, value, capacity, length).give(&answer, diagnostics).map(Code::from),
            None => Ok(Code::NO_DATA),
        })
    }

    1017 fn SQLSetDescField, SQLSetDescFieldW(handle: Handle, number: i16, field: i16, value: Pointer, length: i32) {
        on_descriptor(handle, |mut subject, _| {
            subject.descriptor().set_field(number, field, value, (TEXT, length as isize))
        })
    }

    1009 fn SQLGetDescRec, SQLGetDescRecW(
        handle: Handle, number: i16, name: Pointer, capacity: i16, name_length: Pointer<i16>, ty: Pointer,
        subcode: Pointer, length: Pointer, precision: Pointer, scale: Pointer, nullable: Pointer,
    ) {
        on_descriptor(handle, |mut subject, diagnostics| {
            let numbers = [
                (field::TYPE, ty),
                (field::DATETIME_INTERVAL_CODE, subcode),
                (field::OCTET_LENGTH, length),
                (field::PRECISION, precision),
                (field::SCALE, scale),
            ];
            let application = subject.descriptor().role.is_application();
            for (field, out) in numbers.into_iter().chain((!application).then_some((field::NULLABLE, nullable))) {
                let Some(answer) = subject.field(number, field)? else { return Ok(Code::NO_DATA) };
                Output::in_bytes(Encoding::Narrow, out, 0i16, Pointer::default()).write(&answer)?;
            }
            let found = if application { None } else { subject.field(number, field::NAME)? };
            let out = Output::in_units(TEXT, name, capacity, name_length);
            out.give(&found.unwrap_or(Answer::text("")), diagnostics).map(Code::from)
        })
    }

    1018 fn SQLSetDescRec(
        handle: Handle, number: i16, ty: i16, subcode: i16, octet_length: isize, precision: i16, scale: i16,
        data: Pointer, length_pointer: Pointer<isize>, indicator: Pointer<isize>,
    ) {
        on_descriptor(handle, |mut subject, _| {
            let mut record = Record { octet_length, data, length_pointer, indicator, ..Record::default() };
            record.set_verbose(ty, subcode);
            (record.precision, record.scale) = (Some(precision), Some(scale));
            let descriptor = subject.descriptor();
            record.check(descriptor.role.is_application())?;
            descriptor.record_mut(number.into()).map(|place| *place = record)
        })
    }

    1004 fn SQLCopyDesc(source: Handle, target: Handle) {
        // One after the other, since both may belong to one statement.
        let mut copy = None;
        on_descriptor(source, |mut subject, _| {
            let described = |(describer, columns): (Describer, &[Column])| {
                columns.iter().map(|column| describer.record(column)).collect()
            };
            let records = subject.columns().map(|columns| columns.map(described));
            let whole = subject.descriptor().clone();
            copy = Some(records.map(|records| Descriptor { records: records.unwrap_or(whole.records), ..whole }));
            Ok(())
        });
        let Some(copy) = copy else { return Code::INVALID_HANDLE };
        on_descriptor(target, |mut subject, _| {
            let target = subject.descriptor();
            target.check_writable()?;
            *target = Descriptor { role: target.role, owner: target.owner, ..copy? };
            Ok(())
        })
    }
}
