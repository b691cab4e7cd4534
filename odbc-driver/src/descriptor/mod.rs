//! Descriptors: how an application lays out rows and parameters, and what their types are.

mod column;
pub mod field;
mod record;

use std::ops::{Deref, DerefMut};

pub use column::{Describer, column_field};
use keyway::{Error, Result, SqlState};
pub use record::{Array, Record};

use crate::diagnostics::State;
use crate::handles::{Guard, Handle, Table};
use crate::memory::{Answer, Encoding, Pointer};

/// Those that applications allocate, and may share among statements.
pub static DESCRIPTORS: Table<Descriptor, 3> = Table::new();

/// A statement's descriptors, in the order of their attributes.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    ApplicationRow,
    ApplicationParameter,
    ImplementationRow,
    ImplementationParameter,
}

impl Role {
    pub const ALL: [Role; 4] =
        [Role::ApplicationRow, Role::ApplicationParameter, Role::ImplementationRow, Role::ImplementationParameter];

    pub fn is_application(self) -> bool {
        matches!(self, Role::ApplicationRow | Role::ApplicationParameter)
    }
}

#[derive(Clone)]
pub struct Descriptor {
    pub role: Role,
    /// The connection, if the application allocated the descriptor.
    pub owner: Option<Handle>,
    pub array_size: usize,
    /// The bytes of a row, or 0 for an array for each column.
    pub row_size: usize,
    pub offset: Pointer<isize>,
    pub statuses: Pointer<u16>,
    pub processed: Pointer<usize>,
    /// Empty for an implementation row descriptor, whose records follow from the statement's columns.
    pub records: Vec<Record>,
}

pub fn no_record(number: impl std::fmt::Display) -> Error {
    SqlState::INVALID_INDEX.error(format!("there is no column or parameter {number}"))
}

fn no_field(field: i16) -> Error {
    State::INVALID_FIELD.error(format!("the descriptor has no field {field} that can be used so"))
}

impl Descriptor {
    pub fn new(role: Role, owner: Option<Handle>) -> Descriptor {
        let (row_size, offset, statuses, processed, records) = Default::default();
        Descriptor { role, owner, array_size: 1, row_size, offset, statuses, processed, records }
    }

    pub fn check_writable(&self) -> Result<()> {
        match self.role {
            Role::ImplementationRow => Err(State::READ_ONLY_DESCRIPTOR.error("a result's description is read-only")),
            _ => Ok(()),
        }
    }

    /// The record with a number from 1, which is made if need be. There are no bookmarks, and so no record 0.
    pub fn record_mut(&mut self, number: i32) -> Result<&mut Record> {
        self.check_writable()?;
        let index = usize::try_from(number - 1).map_err(|_| no_record(number))?;
        if index >= self.records.len() {
            self.records.resize(index + 1, Record::default());
        }
        Ok(&mut self.records[index])
    }

    /// Drops the unbound records at the end.
    pub fn trim(&mut self) {
        while self.records.pop_if(|record| !record.is_bound()).is_some() {}
    }

    /// `None` if the field is not in the header.
    pub fn header_field(&self, field: i16) -> Option<Answer> {
        let application = self.role.is_application();
        Some(match field {
            field::ALLOC_TYPE => Answer::Small(if self.owner.is_some() { 2 } else { 1 }),
            field::COUNT => Answer::Small(self.records.len() as i16),
            field::ARRAY_STATUS_PTR => Answer::pointer(self.statuses),
            field::ARRAY_SIZE if application => Answer::Size(self.array_size as isize),
            field::BIND_OFFSET_PTR if application => Answer::pointer(self.offset),
            field::BIND_TYPE if application => Answer::Int(self.row_size as i32),
            field::ROWS_PROCESSED_PTR if !application => Answer::pointer(self.processed),
            _ => return None,
        })
    }

    pub fn set_field(&mut self, number: i16, field: i16, value: Pointer, text: (Encoding, isize)) -> Result<()> {
        let application = self.role.is_application();
        match field {
            field::ARRAY_STATUS_PTR => self.statuses = value.cast(),
            field::ROWS_PROCESSED_PTR if !application => self.processed = value.cast(),
            field::ARRAY_SIZE if application => self.array_size = array_size(value)?,
            field::BIND_OFFSET_PTR if application => self.offset = value.cast(),
            field::BIND_TYPE if application => self.row_size = value.number() as u32 as usize,
            field::COUNT if self.role != Role::ImplementationRow => {
                let count = value.number() as i16;
                self.records.resize(usize::try_from(count).map_err(|_| no_record(count))?, Record::default());
            }
            _ => {
                // A failure leaves the descriptor as it was.
                let count = self.records.len();
                let outcome = self.record_mut(number.into())?.set_field(field, value, text, application);
                return outcome.inspect_err(|_| self.records.truncate(count));
            }
        }
        Ok(())
    }
}

pub fn array_size(value: Pointer) -> Result<usize> {
    let size = Some(value.number()).filter(|size| (1..=i32::MAX as usize).contains(size));
    size.ok_or_else(|| State::INVALID_VALUE.error(format!("an array has from 1 to {} elements", i32::MAX)))
}

/// A statement's two descriptors for rows, or for parameters.
pub struct Pair {
    pub own: Descriptor,
    /// Takes the place of `own` until it is freed.
    pub shared: Option<Handle>,
    pub implementation: Descriptor,
}

impl Pair {
    pub fn new(application: Role, implementation: Role) -> Pair {
        let [own, implementation] = [application, implementation].map(|role| Descriptor::new(role, None));
        Pair { own, shared: None, implementation }
    }

    /// The application descriptor in force, and the implementation descriptor.
    #[inline]
    pub fn both(&mut self) -> (Held<'_>, &mut Descriptor) {
        let shared = self.shared.and_then(|handle| DESCRIPTORS.lock(handle));
        (shared.map_or(Held::Own(&mut self.own), Held::Shared), &mut self.implementation)
    }

    pub fn application(&mut self) -> Held<'_> {
        self.both().0
    }
}

pub enum Held<'a> {
    Own(&'a mut Descriptor),
    Shared(Guard<'static, Descriptor>),
}

impl Deref for Held<'_> {
    type Target = Descriptor;

    #[inline]
    fn deref(&self) -> &Descriptor {
        match self {
            Held::Own(descriptor) => descriptor,
            Held::Shared(guard) => &guard.object,
        }
    }
}

impl DerefMut for Held<'_> {
    fn deref_mut(&mut self) -> &mut Descriptor {
        match self {
            Held::Own(descriptor) => descriptor,
            Held::Shared(guard) => &mut guard.object,
        }
    }
}
