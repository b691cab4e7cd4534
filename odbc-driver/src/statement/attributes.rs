//! A statement's attributes, many of which are fields of its descriptors.

use keyway::Result;

use super::{Phase, Statement};
use crate::descriptor::{DESCRIPTORS, Held, Role, array_size, field};
use crate::diagnostics::{Diagnostics, State, invalid_value, unknown_attribute};
use crate::handles::Handle;
use crate::memory::{Answer, Encoding, Pointer};

const CURSOR_SCROLLABLE: i32 = -1;
const QUERY_TIMEOUT: i32 = 0;
const MAX_ROWS: i32 = 1;
const NO_SCAN: i32 = 2;
const CURSOR_TYPE: i32 = 6;
const ROWSET_SIZE: i32 = 9;
const RETRIEVE_DATA: i32 = 11;
const ROW_NUMBER: i32 = 14;
/// The four descriptors follow in the order of [`Role`].
const APP_ROW_DESC: i32 = 10010;
const APP_PARAM_DESC: i32 = 10011;
const IMP_ROW_DESC: i32 = 10012;
const IMP_PARAM_DESC: i32 = 10013;
const METADATA_ID: i32 = 10014;

const FORWARD_ONLY: usize = 0;
const STATIC: usize = 3;

/// Attributes that have one value here, and whether another is replaced with a warning or refused.
const FIXED: [(i32, usize, bool, &str); 9] = [
    (-2, 1, true, "cursors are insensitive"),
    (3, 0, true, "values are never cut to a maximum length"),
    (4, 0, false, "calls are not asynchronous"),
    (7, 1, true, "cursors are read-only"),
    (8, 0, true, "cursors have no keyset"),
    (10, 0, true, "there are no positioned updates"),
    (12, 0, false, "there are no bookmarks"),
    (15, 0, false, "parameters are described by SQLDescribeParam"),
    (16, 0, false, "there are no bookmarks"),
];

#[derive(Default)]
pub struct Attributes {
    pub timeout_seconds: usize,
    pub max_rows: usize,
    /// Only recorded: an escape is never valid SQL otherwise.
    pub no_scan: bool,
    pub scrollable: bool,
    pub skip_data: bool,
    pub metadata_id: bool,
    /// Of `SQLExtendedFetch`; 1 if not set.
    pub rowset_size: Option<usize>,
}

impl Attributes {
    pub fn timeout_millis(&self) -> u32 {
        self.timeout_seconds.saturating_mul(1000).try_into().unwrap_or(u32::MAX)
    }
}

impl Statement {
    /// The descriptor and the field that an attribute stands for.
    fn header(&mut self, attribute: i32) -> Result<(Held<'_>, i16)> {
        Ok(match attribute {
            5 => (self.rows.application(), field::BIND_TYPE),
            23 => (self.rows.application(), field::BIND_OFFSET_PTR),
            24 => (self.rows.application(), field::ARRAY_STATUS_PTR),
            27 => (self.rows.application(), field::ARRAY_SIZE),
            25 => (Held::Own(self.descriptor(Role::ImplementationRow)), field::ARRAY_STATUS_PTR),
            26 => (Held::Own(self.descriptor(Role::ImplementationRow)), field::ROWS_PROCESSED_PTR),
            17 => (self.parameters.application(), field::BIND_OFFSET_PTR),
            18 => (self.parameters.application(), field::BIND_TYPE),
            19 => (self.parameters.application(), field::ARRAY_STATUS_PTR),
            22 => (self.parameters.application(), field::ARRAY_SIZE),
            20 => (Held::Own(self.descriptor(Role::ImplementationParameter)), field::ARRAY_STATUS_PTR),
            21 => (Held::Own(self.descriptor(Role::ImplementationParameter)), field::ROWS_PROCESSED_PTR),
            _ => return Err(unknown_attribute(attribute)),
        })
    }

    fn own_handle(&self, attribute: i32) -> Handle {
        self.handle.with_part((attribute - APP_ROW_DESC) as usize + 1)
    }

    /// Every attribute of a statement is as wide as a pointer.
    pub fn attribute(&mut self, attribute: i32) -> Result<usize> {
        let in_force = |shared: Option<Handle>| shared.filter(|handle| DESCRIPTORS.contains(*handle));
        Ok(match attribute {
            QUERY_TIMEOUT => self.attributes.timeout_seconds,
            MAX_ROWS => self.attributes.max_rows,
            NO_SCAN => self.attributes.no_scan.into(),
            CURSOR_SCROLLABLE => self.attributes.scrollable.into(),
            CURSOR_TYPE if self.attributes.scrollable => STATIC,
            CURSOR_TYPE => FORWARD_ONLY,
            ROWSET_SIZE => self.attributes.rowset_size.unwrap_or(1),
            RETRIEVE_DATA => (!self.attributes.skip_data).into(),
            METADATA_ID => self.attributes.metadata_id.into(),
            ROW_NUMBER => match &self.phase {
                Phase::Open(cursor) => cursor.row_number(),
                _ => 0,
            },
            APP_ROW_DESC => in_force(self.rows.shared).unwrap_or(self.own_handle(attribute)).0,
            APP_PARAM_DESC => in_force(self.parameters.shared).unwrap_or(self.own_handle(attribute)).0,
            IMP_ROW_DESC | IMP_PARAM_DESC => self.own_handle(attribute).0,
            _ => match FIXED.iter().find(|fixed| fixed.0 == attribute) {
                Some((_, value, ..)) => *value,
                None => match self.header(attribute).map(|(descriptor, field)| descriptor.header_field(field))? {
                    Some(Answer::Size(size)) => size as usize,
                    Some(Answer::Int(size)) => size as usize,
                    _ => return Err(unknown_attribute(attribute)),
                },
            },
        })
    }

    pub fn set_attribute(&mut self, attribute: i32, value: Pointer, diagnostics: &mut Diagnostics) -> Result<()> {
        let number = value.number();
        match (attribute, number) {
            (QUERY_TIMEOUT, _) => self.attributes.timeout_seconds = number,
            (MAX_ROWS, _) => self.attributes.max_rows = number,
            (ROWSET_SIZE, _) => self.attributes.rowset_size = Some(array_size(value)?),
            (NO_SCAN, 0 | 1) => self.attributes.no_scan = number == 1,
            (RETRIEVE_DATA, 0 | 1) => self.attributes.skip_data = number == 0,
            (METADATA_ID, 0 | 1) => self.attributes.metadata_id = number == 1,
            (CURSOR_SCROLLABLE, 0 | 1) | (CURSOR_TYPE, ..=STATIC) => {
                self.check_closed()?;
                self.attributes.scrollable = number != FORWARD_ONLY;
                if attribute == CURSOR_TYPE && ![FORWARD_ONLY, STATIC].contains(&number) {
                    diagnostics.add(State::VALUE_CHANGED.error("a scrollable cursor is static"));
                }
            }
            (NO_SCAN | RETRIEVE_DATA | METADATA_ID | CURSOR_SCROLLABLE | CURSOR_TYPE, _) => {
                return Err(invalid_value(attribute, number));
            }
            (APP_ROW_DESC, _) => self.rows.shared = self.shared(attribute, Handle(number))?,
            (APP_PARAM_DESC, _) => self.parameters.shared = self.shared(attribute, Handle(number))?,
            (IMP_ROW_DESC | IMP_PARAM_DESC, _) => {
                return Err(State::AUTOMATIC_DESCRIPTOR.error("an implementation descriptor cannot be replaced"));
            }
            _ => match FIXED.iter().find(|fixed| fixed.0 == attribute) {
                Some((_, only, ..)) if *only == number => {}
                Some((_, _, true, reason)) => diagnostics.add(State::VALUE_CHANGED.error(*reason)),
                Some((_, _, false, reason)) => return Err(State::NOT_IMPLEMENTED.error(*reason)),
                None => {
                    let (mut descriptor, field) = self.header(attribute)?;
                    descriptor.set_field(0, field, value, (Encoding::Narrow, 0))?;
                }
            },
        }
        Ok(())
    }

    /// `None` for the statement's own descriptor.
    fn shared(&self, attribute: i32, handle: Handle) -> Result<Option<Handle>> {
        match DESCRIPTORS.lock(handle).map(|descriptor| descriptor.object.owner) {
            Some(owner) if owner == Some(self.connection) => Ok(Some(handle)),
            None if handle == Handle::default() || handle == self.own_handle(attribute) => Ok(None),
            None if handle.part() > 0 => Err(State::AUTOMATIC_DESCRIPTOR.error("the descriptor has another use")),
            _ => Err(State::INVALID_VALUE.error("the descriptor is not one of this connection")),
        }
    }
}
