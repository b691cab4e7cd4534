//! Reads bound parameters: single, in arrays, and given in pieces at execution.

use std::collections::{BTreeMap, VecDeque};

use keyway::catalog::Api;
use keyway::protocol::frame::MAX_REQUEST;
use keyway::{Error, Result, SqlState, Type, Value};

use super::{Phase, Statement};
use crate::convert::to_c::Target;
use crate::convert::to_sql::{self, Declared};
use crate::convert::{CType, Form, SqlType};
use crate::descriptor::{Array, Descriptor, Pair};
use crate::diagnostics::{Code, Diagnostics, State};
use crate::memory::{NULL_DATA, NULL_TERMINATED, Pointer, checked_length};

const DATA_AT_EXEC: isize = -2;
const DEFAULT_PARAM: isize = -5;
/// This and below: data at execution, with a length.
const LEN_DATA_AT_EXEC: isize = -100;
/// In the array of operations.
const IGNORE: u16 = 1;

pub enum Status {
    Success = 0,
    /// It failed with the rest of its array, and the cause may lie in another set.
    FailedWithOthers = 1,
    Error = 5,
    Unused = 7,
}

/// One row of a parameter array: its values, or the number of the parameter at fault and why.
pub struct ParameterSet {
    pub index: usize,
    pub values: Result<Vec<Value<'static>>, (Option<usize>, Error)>,
}

/// A set and a parameter, both from 0.
type Place = (usize, usize);

/// One parameter, as the two descriptors have it.
struct Binding {
    form: Form,
    declared: Declared,
    array: Array,
}

impl Binding {
    fn new(application: &Descriptor, implementation: &Descriptor, index: usize, api: Api) -> Result<Binding> {
        let record = application.records.get(index).filter(|record| record.is_bound());
        let (record, declared) = (record.zip(implementation.records.get(index)))
            .ok_or_else(|| State::UNBOUND_PARAMETER.error(format!("parameter {} is not bound", index + 1)))?;
        let declared = declared.declared()?;
        let form = record.form(|| Ok(declared.ty.default_c_type(api)))?;
        Ok(Binding { form, declared, array: Array::new(application, record, form.ty) })
    }

    /// The bytes at `data`, given the length or indicator that goes with them. `None` for NULL.
    fn size(&self, data: Pointer, length: isize) -> Result<Option<usize>> {
        let size = match (length, self.form.ty) {
            (NULL_DATA, _) => return Ok(None),
            (DEFAULT_PARAM, _) => return Err(State::NO_DEFAULT.error("parameters have no default values")),
            (_, CType::Text(encoding)) => encoding.measure(data, length)?,
            (_, ty) => ty.size().map_or_else(|| checked_length(length), Ok)?,
        };
        if data.is_null() && size > 0 {
            return Err(State::NULL_POINTER.error("the parameter's data is a null pointer"));
        }
        check_size(size).map(|()| Some(size))
    }

    fn is_timestamp_struct(&self) -> bool {
        self.form.ty == CType::Timestamp && self.declared.ty == SqlType::Other(Type::Timestamp)
    }

    /// Whether the set's value is in the buffer, and not NULL, empty or given at execution.
    fn uses_buffer(&self, set: usize) -> bool {
        let Target { length, indicator, .. } = self.array.at(set);
        indicator.get() != Some(NULL_DATA) && matches!(length.get(), None | Some(NULL_TERMINATED | 1..))
    }

    fn read(&self, set: usize) -> Result<Value<'static>> {
        let Target { data, capacity, length, indicator } = self.array.at(set);
        let unstated = if self.form.ty == CType::Binary { capacity as isize } else { NULL_TERMINATED };
        let length = indicator.get().filter(|indicator| *indicator == NULL_DATA).or(length.get()).unwrap_or(unstated);
        self.convert(self.size(data, length)?.map(|size| data.bytes(size)))
    }

    fn convert(&self, bytes: Option<&[u8]>) -> Result<Value<'static>> {
        bytes.map_or(Ok(Value::Null), |bytes| to_sql::parameter(bytes, self.form, self.declared))
    }
}

/// Wide text may shrink to half, and the client checks the exact size.
fn check_size(bytes: usize) -> Result<()> {
    match bytes <= 2 * MAX_REQUEST {
        true => Ok(()),
        false => Err(SqlState::LIMIT_EXCEEDED.error(format!("parameters hold at most {MAX_REQUEST} bytes"))),
    }
}

/// The parameters of an execution, and the data that it awaits or has been given for some of them.
pub struct Awaited {
    bindings: Vec<Binding>,
    sets: usize,
    operations: Pointer<u16>,
    wanted: VecDeque<Place>,
    current: Option<Place>,
    /// `None` for NULL.
    given: BTreeMap<Place, Option<Vec<u8>>>,
}

impl Awaited {
    pub fn find(descriptors: &mut Pair, count: usize, api: Api) -> Result<Awaited> {
        let (application, implementation) = descriptors.both();
        let bindings = (0..count).map(|index| Binding::new(&application, implementation, index, api));
        let (sets, operations) =
            if count == 0 { (1, Pointer::default()) } else { (application.array_size, application.statuses) };
        let (wanted, current, given) = Default::default();
        let mut awaited =
            Awaited { bindings: bindings.collect::<Result<_>>()?, sets, operations, wanted, current, given };
        for (number, binding) in (1..).zip(&awaited.bindings) {
            if binding.array.data_stride == 0 && awaited.used_sets().any(|set| set > 0 && binding.uses_buffer(set)) {
                let message = format!("parameter {number} is an array, so it needs the buffer length of one element");
                return Err(State::INVALID_LENGTH.error(message));
            }
        }
        let at_execution = |&(set, index): &Place| {
            matches!(awaited.bindings[index].array.at(set).length.get(), Some(DATA_AT_EXEC | ..=LEN_DATA_AT_EXEC))
        };
        let places = awaited.used_sets().flat_map(|set| (0..count).map(move |index| (set, index)));
        awaited.wanted = places.filter(at_execution).collect();
        Ok(awaited)
    }

    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    pub fn has_timestamp_structs(&self) -> bool {
        self.bindings.iter().any(Binding::is_timestamp_struct)
    }

    /// A struct has no offset, and an instant is fetched into one in UTC. So it is in UTC where an instant is due.
    pub fn mark_instants(&mut self, types: &[Option<Type>]) {
        for (binding, ty) in self.bindings.iter_mut().zip(types) {
            if binding.is_timestamp_struct() && *ty == Some(Type::TimestampTz) {
                binding.declared.ty = SqlType::Other(Type::TimestampTz);
            }
        }
    }

    fn used_sets(&self) -> impl Iterator<Item = usize> {
        (0..self.sets).filter(|set| self.operations.at(*set).get() != Some(IGNORE))
    }

    /// Every set is read now, since the application may reuse its buffers before it asks for the next result.
    pub fn read_sets(self, descriptors: &mut Pair, sets: &mut VecDeque<ParameterSet>) {
        descriptors.implementation.processed.set(0);
        descriptors.implementation.statuses.fill(std::iter::repeat_n(Status::Unused as u16, self.sets));
        sets.extend(self.used_sets().map(|set| {
            let value = |(index, binding): (usize, &Binding)| {
                let value = self.given.get(&(set, index)).map(|given| binding.convert(given.as_deref()));
                let in_context =
                    |error: Error| (Some(index + 1), error.context(format_args!("parameter {}", index + 1)));
                value.unwrap_or_else(|| binding.read(set)).map_err(in_context)
            };
            ParameterSet { index: set, values: self.bindings.iter().enumerate().map(value).collect() }
        }));
    }

    fn put(&mut self, place: Place, data: Pointer, length: isize) -> Result<()> {
        let binding = &self.bindings[place.1];
        match (self.given.get_mut(&place), binding.size(data, length)?) {
            (None, size) => _ = self.given.insert(place, size.map(|size| data.bytes(size).into())),
            (Some(_), _) if binding.form.ty.size().is_some() => {
                return Err(State::NOT_IN_PIECES.error("only text and binary can be sent in pieces"));
            }
            (Some(Some(bytes)), Some(size)) => {
                check_size(bytes.len() + size)?;
                bytes.extend_from_slice(data.bytes(size));
            }
            _ => return Err(State::NULL_IN_PIECES.error("NULL cannot be one piece of a value")),
        }
        Ok(())
    }
}

impl Statement {
    /// `SQLParamData`: names the next parameter that needs data, or executes when none does.
    pub fn next_parameter(&mut self, token: Pointer<Pointer>, diagnostics: &mut Diagnostics) -> Result<Code> {
        let mut awaited = match std::mem::take(&mut self.phase) {
            Phase::Awaiting(awaited) => awaited,
            other => {
                self.phase = other;
                return Err(State::SEQUENCE.error("no parameter is waiting for data"));
            }
        };
        if let Some(place) = awaited.current {
            awaited.given.entry(place).or_insert(Some(Vec::new()));
        }
        awaited.current = awaited.wanted.pop_front();
        let Some((set, index)) = awaited.current else { return self.start(awaited, diagnostics) };
        token.set(awaited.bindings[index].array.at(set).data);
        self.parameters.implementation.processed.set(set + 1);
        self.phase = Phase::Awaiting(awaited);
        Ok(Code::NEED_DATA)
    }

    /// `SQLPutData`. A failure ends the execution, so that no value goes without one of its pieces.
    pub fn put_data(&mut self, data: Pointer, length: isize) -> Result<()> {
        let Phase::Awaiting(ref mut awaited @ Awaited { current: Some(place), .. }) = self.phase else {
            return Err(State::SEQUENCE.error("SQLParamData has not asked for data"));
        };
        awaited.put(place, data, length).inspect_err(|_| self.close())
    }
}
