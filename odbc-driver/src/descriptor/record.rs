//! What a descriptor says of one column or parameter.

use keyway::catalog::TypeInfo;
use keyway::protocol::MAX_PRECISION;
use keyway::{Result, Type};

use super::{Descriptor, field, no_field};
use crate::convert::to_c::Target;
use crate::convert::to_sql::Declared;
use crate::convert::{C_DEFAULT, CType, Form, SqlType};
use crate::diagnostics::State;
use crate::memory::{Answer, Encoding, Pointer, checked_length};

/// The verbose types. Each has subcodes, which count from the concise code below.
const DATETIME: (i16, i16) = (9, 90);
const INTERVAL: (i16, i16) = (10, 100);
const INPUT: i16 = 1;

#[derive(Clone)]
pub struct Record {
    pub concise: i16,
    pub verbose: i16,
    pub subcode: i16,
    /// Characters of text, or bytes of binary.
    pub length: usize,
    pub octet_length: isize,
    pub precision: Option<i16>,
    pub scale: Option<i16>,
    pub leading: i32,
    pub radix: i32,
    pub direction: i16,
    pub name: String,
    pub data: Pointer,
    pub length_pointer: Pointer<isize>,
    pub indicator: Pointer<isize>,
}

impl Default for Record {
    fn default() -> Record {
        let (subcode, length, octet_length, precision, scale, radix, name, data, length_pointer, indicator) =
            Default::default();
        let (concise, verbose, leading, direction) = (C_DEFAULT, C_DEFAULT, Form::DEFAULT_LEADING, INPUT);
        Record {
            concise,
            verbose,
            subcode,
            length,
            octet_length,
            precision,
            scale,
            leading,
            radix,
            direction,
            name,
            data,
            length_pointer,
            indicator,
        }
    }
}

impl Record {
    /// A record of a concise type, and otherwise at its defaults.
    pub fn of_type(concise: i16) -> Record {
        let mut record = Record::default();
        record.set_concise(concise);
        record
    }

    /// As `SQLBindCol` and `SQLBindParameter` bind a buffer.
    pub fn bound(ty: i16, data: Pointer, capacity: isize, indicator: Pointer<isize>) -> Result<Record> {
        let fixed = if ty == C_DEFAULT { None } else { CType::from_code(ty)?.size() };
        let octet_length = fixed.map_or_else(|| checked_length(capacity), Ok)? as isize;
        Ok(Record { data, octet_length, length_pointer: indicator, indicator, ..Record::of_type(ty) })
    }

    pub fn is_bound(&self) -> bool {
        !(self.data.is_null() && self.indicator.is_null() && self.length_pointer.is_null())
    }

    fn set_concise(&mut self, concise: i16) {
        (self.verbose, self.subcode) = match concise {
            9..=11 => (DATETIME.0, concise - 8),
            91..=93 => (DATETIME.0, concise - DATETIME.1),
            101..=113 => (INTERVAL.0, concise - INTERVAL.1),
            _ => (concise, 0),
        };
        (self.concise, self.precision, self.scale, self.leading) = (concise, None, None, Form::DEFAULT_LEADING);
    }

    pub fn set_verbose(&mut self, verbose: i16, subcode: i16) {
        let family = [DATETIME, INTERVAL].into_iter().find(|family| family.0 == verbose);
        self.set_concise(family.map_or(verbose, |(_, base)| base.saturating_add(subcode)));
        (self.verbose, self.subcode) = (verbose, if family.is_some() { subcode } else { 0 });
    }

    /// The check that the specification asks for whenever a buffer is bound.
    pub fn check(&self, application: bool) -> Result<()> {
        let known = match application {
            true => self.concise == C_DEFAULT || CType::from_code(self.concise).is_ok(),
            false => SqlType::from_code(self.concise).is_ok(),
        };
        let most = i16::from(MAX_PRECISION);
        let precision = self.precision.unwrap_or(most);
        let digits = (1..=most).contains(&precision) && (0..=precision).contains(&self.scale.unwrap_or(0));
        match known && (digits || !matches!(self.concise, 2 | 3)) {
            true => Ok(()),
            false => Err(State::INCONSISTENT_DESCRIPTOR.error("the record's type, precision and scale do not agree")),
        }
    }

    /// The C type of an application's record. `default` is asked only for [`C_DEFAULT`].
    #[inline]
    pub fn form(&self, default: impl FnOnce() -> Result<CType>) -> Result<Form> {
        let ty = if self.concise == C_DEFAULT { default()? } else { CType::from_code(self.concise)? };
        Ok(Form { ty, precision: self.precision, scale: self.scale, leading: self.leading })
    }

    /// The SQL type of an implementation's record.
    pub fn declared(&self) -> Result<Declared> {
        let ty = SqlType::from_code(self.concise)?;
        let size = if ty == SqlType::Decimal { self.precision.unwrap_or(0).max(0) as usize } else { self.length };
        Ok(Declared { ty, size, scale: self.scale.unwrap_or(0) })
    }

    pub fn field(&self, field: i16, application: bool) -> Result<Answer> {
        // A record has no type until the application sets one.
        let ty = || SqlType::from_code(self.concise).ok().map(SqlType::closest);
        Ok(match field {
            field::CONCISE_TYPE => Answer::Small(self.concise),
            field::TYPE => Answer::Small(self.verbose),
            field::DATETIME_INTERVAL_CODE => Answer::Small(self.subcode),
            field::DATETIME_INTERVAL_PRECISION => {
                Answer::Int(if self.verbose == INTERVAL.0 { self.leading } else { 0 })
            }
            field::LENGTH => Answer::Size(self.length as isize),
            field::OCTET_LENGTH => Answer::Size(self.octet_length),
            field::PRECISION => Answer::Small(self.precision.unwrap_or(match self.concise {
                2 | 3 => MAX_PRECISION.into(),
                11 | 93 | 106 | 110 | 112 | 113 => 6,
                _ => 0,
            })),
            field::SCALE => Answer::Small(self.scale.unwrap_or(0)),
            field::NUM_PREC_RADIX => Answer::Int(self.radix),
            field::DATA_PTR if application => Answer::pointer(self.data),
            field::INDICATOR_PTR if application => Answer::pointer(self.indicator),
            field::OCTET_LENGTH_PTR if application => Answer::pointer(self.length_pointer),
            field::NAME if !application => Answer::text(self.name.clone()),
            field::UNNAMED if !application => Answer::Small(self.name.is_empty().into()),
            field::PARAMETER_TYPE if !application => Answer::Small(self.direction),
            field::TYPE_NAME | field::LOCAL_TYPE_NAME if !application => {
                Answer::text(ty().map_or("", |ty| TypeInfo::of(ty).name))
            }
            field::UNSIGNED if !application => Answer::Small((!ty().is_some_and(|ty| ty.is_number())).into()),
            field::CASE_SENSITIVE if !application => Answer::Int((ty() == Some(Type::Text)).into()),
            field::NULLABLE if !application => Answer::Small(1),
            field::ROWVER | field::FIXED_PREC_SCALE if !application => Answer::Small(0),
            _ => return Err(no_field(field)),
        })
    }

    pub fn set_field(&mut self, field: i16, value: Pointer, text: (Encoding, isize), application: bool) -> Result<()> {
        let number = value.number();
        match field {
            field::DATA_PTR if value.is_null() => {}
            field::DATA_PTR => return self.check(application).map(|()| self.data = value),
            field::INDICATOR_PTR if application => self.indicator = value.cast(),
            field::OCTET_LENGTH_PTR if application => self.length_pointer = value.cast(),
            field::CONCISE_TYPE => self.set_concise(number as i16),
            field::TYPE => self.set_verbose(number as i16, self.subcode),
            field::DATETIME_INTERVAL_CODE => self.set_verbose(self.verbose, number as i16),
            field::DATETIME_INTERVAL_PRECISION => self.leading = number as i32,
            field::LENGTH => self.length = number,
            field::OCTET_LENGTH => self.octet_length = checked_length(number as isize)? as isize,
            field::PRECISION => self.precision = Some(number as i16),
            field::SCALE => self.scale = Some(number as i16),
            field::NUM_PREC_RADIX => self.radix = number as i32,
            field::NAME if !application => self.name = text.0.attribute(value, text.1)?.unwrap_or_default(),
            field::UNNAMED if !application && number == 1 => self.name.clear(),
            field::PARAMETER_TYPE if !application => self.set_direction(number as i16)?,
            _ => return Err(no_field(field)),
        }
        // Any other change unbinds the buffer, so that binding it again checks the record.
        if !matches!(field, field::INDICATOR_PTR | field::OCTET_LENGTH_PTR) {
            self.data = Pointer::default();
        }
        Ok(())
    }

    /// Input-output is taken as input, since that is how ODBC 2's `SQLSetParam` binds every parameter.
    pub fn set_direction(&mut self, direction: i16) -> Result<()> {
        match direction {
            INPUT | 2 => self.direction = direction,
            4 | 8 | 16 => return Err(State::NOT_IMPLEMENTED.error("statements have no output parameters")),
            _ => return Err(State::INVALID_DIRECTION.error(format!("{direction} is not a kind of parameter"))),
        }
        Ok(())
    }
}

/// The buffers of one column or parameter, for each row.
#[derive(Clone, Copy)]
pub struct Array {
    first: Target,
    pub data_stride: usize,
    pub length_stride: usize,
}

impl Array {
    #[inline]
    pub fn new(descriptor: &Descriptor, record: &Record, ty: CType) -> Array {
        let offset = descriptor.offset.get().unwrap_or(0) as usize;
        let capacity = ty.size().unwrap_or(record.octet_length.max(0) as usize);
        let (data_stride, length_stride) = match descriptor.row_size {
            0 => (capacity, size_of::<isize>()),
            row_size => (row_size, row_size),
        };
        let (length, indicator) = (record.length_pointer.skip(offset), record.indicator.skip(offset));
        Array {
            first: Target { data: record.data.skip(offset), capacity, length, indicator },
            data_stride,
            length_stride,
        }
    }

    #[inline]
    pub fn at(&self, row: usize) -> Target {
        let Target { data, capacity, length, indicator } = self.first;
        let (length, indicator) = (length.skip(row * self.length_stride), indicator.skip(row * self.length_stride));
        Target { data: data.skip(row * self.data_stride), capacity, length, indicator }
    }
}
