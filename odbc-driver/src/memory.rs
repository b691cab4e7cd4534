//! The application's memory: its pointers, its strings, and the buffers in which it takes answers.
#![allow(unsafe_code)]

use std::borrow::Cow;

use keyway::Result;

use crate::diagnostics::{Diagnostics, State};

/// In place of a length: the text ends at a zero.
pub const NULL_TERMINATED: isize = -3;
/// In place of a length: the value is NULL.
pub const NULL_DATA: isize = -1;

/// An address that the application gave, perhaps null and perhaps unaligned.
///
/// By ODBC's contract the application vouches for as many bytes there as it states, until the call returns or
/// the buffer is unbound. Only it can make a pointer that is not null, and the driver stays within those bytes.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Pointer<T = u8>(*mut T);

// SAFETY: an application that moves a handle to another thread takes its bound buffers along.
unsafe impl<T> Send for Pointer<T> {}

impl<T> Default for Pointer<T> {
    fn default() -> Self {
        Pointer(std::ptr::null_mut())
    }
}

impl<T: Copy> Pointer<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Attributes pass integers in place of pointers.
    pub fn number(self) -> usize {
        self.0.expose_provenance()
    }

    pub fn cast<U>(self) -> Pointer<U> {
        Pointer(self.0.cast())
    }

    /// Null stays null.
    #[inline]
    pub fn skip(self, bytes: usize) -> Self {
        if self.is_null() { self } else { Pointer(self.0.wrapping_byte_add(bytes)) }
    }

    #[inline]
    pub fn at(self, index: usize) -> Self {
        self.skip(index * size_of::<T>())
    }

    #[inline]
    pub fn get(self) -> Option<T> {
        // SAFETY: the type's contract. Only integers, floats and structs of them are read.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    /// Null means that the application does not want the value.
    #[inline]
    pub fn set(self, value: T) {
        if !self.is_null() {
            // SAFETY: the type's contract.
            unsafe { self.0.write_unaligned(value) }
        }
    }

    /// Sets the first elements of an array.
    #[inline]
    pub fn fill(self, values: impl Iterator<Item = T>) {
        if !self.is_null() {
            // SAFETY: the type's contract.
            values.enumerate().for_each(|(index, value)| unsafe { self.0.add(index).write_unaligned(value) });
        }
    }
}

impl Pointer {
    pub fn bytes(&self, length: usize) -> &[u8] {
        // SAFETY: the type's contract.
        if self.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.0, length) } }
    }

    /// Most cells are short, and two moves that overlap copy one faster than a call would.
    #[inline(always)]
    pub fn copy_from(self, bytes: &[u8]) {
        match bytes.len() {
            _ if self.is_null() => {}
            ..4 => bytes.iter().enumerate().take(3).for_each(|(at, byte)| self.skip(at).set(*byte)),
            4..8 => self.copy_ends::<4>(bytes),
            8..16 => self.copy_ends::<8>(bytes),
            16..=32 => self.copy_ends::<16>(bytes),
            // SAFETY: the type's contract.
            length => unsafe { self.0.copy_from(bytes.as_ptr(), length) },
        }
    }

    #[inline(always)]
    fn copy_ends<const SIZE: usize>(self, bytes: &[u8]) {
        if let Some((first, last)) = bytes.first_chunk::<SIZE>().zip(bytes.last_chunk::<SIZE>()) {
            self.cast().set(*first);
            self.skip(bytes.len() - SIZE).cast().set(*last);
        }
    }

    /// Writes ASCII as UTF-16, eight characters at a time. Stops, and says so, at anything else.
    #[inline]
    pub fn widen_from(self, text: &[u8]) -> bool {
        let widen = |at: usize, chunk: &[u8; 8]| {
            let is_ascii = u64::from_ne_bytes(*chunk) & 0x8080_8080_8080_8080 == 0;
            is_ascii.then(|| self.skip(2 * at).cast().set(chunk.map(u16::from))).is_some()
        };
        let Some(last) = text.last_chunk() else {
            let ascii = text.iter().take_while(|byte| byte.is_ascii());
            return ascii.enumerate().map(|(at, byte)| self.cast().at(at).set(u16::from(*byte))).count() == text.len();
        };
        text.as_chunks().0.iter().enumerate().all(|(index, chunk)| widen(8 * index, chunk))
            && widen(text.len() - 8, last)
    }
}

/// A C value from its bytes. It is an integer, a float or a struct of them.
pub fn read<T: Copy>(bytes: &[u8]) -> T {
    assert_eq!(bytes.len(), size_of::<T>());
    // SAFETY: the size is right, and any bits are a value of such a type.
    unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
}

/// Narrow text is UTF-8, and wide text UTF-16.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Narrow = 1,
    Wide = 2,
}

impl Encoding {
    /// The bytes of a code unit, and so of the terminator.
    pub fn unit(self) -> usize {
        self as usize
    }

    pub fn encode(self, text: &str) -> Cow<'_, [u8]> {
        match self {
            Encoding::Narrow => text.as_bytes().into(),
            Encoding::Wide => text.encode_utf16().flat_map(u16::to_ne_bytes).collect(),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<String> {
        let text = match (self, bytes.as_chunks()) {
            (Encoding::Narrow, _) => std::str::from_utf8(bytes).ok().map(str::to_owned),
            (Encoding::Wide, (units, [])) => {
                char::decode_utf16(units.iter().copied().map(u16::from_ne_bytes)).map(Result::ok).collect()
            }
            (Encoding::Wide, _) => None,
        };
        text.ok_or_else(|| State::INVALID_CAST.error(format!("the text is not valid UTF-{}", 8 * self.unit())))
    }

    /// The bytes of some text, from a length in bytes or [`NULL_TERMINATED`].
    pub fn measure(self, text: Pointer, length: isize) -> Result<usize> {
        if length != NULL_TERMINATED {
            return checked_length(length);
        }
        let goes_on = |at: &usize| text.skip(*at).bytes(self.unit()).iter().any(|byte| *byte != 0);
        Ok((0..).step_by(self.unit()).take_while(goes_on).count() * self.unit())
    }

    /// A string argument, whose length counts code units. `None` for a null pointer.
    pub fn argument(self, text: Pointer, units: impl Into<i32>) -> Result<Option<String>> {
        let units = units.into() as isize;
        self.attribute(text, if units > 0 { units * self.unit() as isize } else { units })
    }

    pub fn required(self, text: Pointer, units: impl Into<i32>) -> Result<String> {
        self.argument(text, units)?.ok_or_else(|| State::NULL_POINTER.error("a required string is a null pointer"))
    }

    /// The value of a string attribute, whose length counts bytes.
    pub fn attribute(self, text: Pointer, bytes: isize) -> Result<Option<String>> {
        (!text.is_null()).then(|| self.decode(text.bytes(self.measure(text, bytes)?))).transpose()
    }

    #[inline]
    pub fn terminate(self, end: Pointer) {
        match self {
            Encoding::Narrow => end.set(0),
            Encoding::Wide => end.cast::<u16>().set(0),
        }
    }
}

#[inline]
pub fn checked_length(length: isize) -> Result<usize> {
    usize::try_from(length).map_err(|_| State::INVALID_LENGTH.error(format!("{length} is not a valid length")))
}

/// The value of an attribute or field, at the width that the specification gives it.
#[derive(Clone)]
pub enum Answer {
    Small(i16),
    Int(i32),
    /// As wide as a pointer.
    Size(isize),
    Text(Cow<'static, str>),
}

impl Answer {
    pub fn text(text: impl Into<Cow<'static, str>>) -> Answer {
        Answer::Text(text.into())
    }

    pub fn pointer<T: Copy>(pointer: Pointer<T>) -> Answer {
        Answer::Size(pointer.number() as isize)
    }
}

/// The integers in which functions give lengths.
pub trait Length: Copy + Into<i32> + TryFrom<usize> {
    const MAX: Self;
}

impl Length for i16 {
    const MAX: Self = i16::MAX;
}

impl Length for i32 {
    const MAX: Self = i32::MAX;
}

/// A buffer for an answer, and the place for the answer's whole length.
pub struct Output<L> {
    encoding: Encoding,
    buffer: Pointer,
    capacity: L,
    length: Pointer<L>,
    /// The bytes that one step of `capacity` and `length` stands for.
    unit: usize,
}

impl<L: Length> Output<L> {
    pub fn in_bytes(encoding: Encoding, buffer: Pointer, capacity: L, length: Pointer<L>) -> Self {
        Output { encoding, buffer, capacity, length, unit: 1 }
    }

    pub fn in_units(encoding: Encoding, buffer: Pointer, capacity: L, length: Pointer<L>) -> Self {
        Output { encoding, buffer, capacity, length, unit: encoding.unit() }
    }

    /// Warns if the answer was cut.
    pub fn give(&self, answer: &Answer, diagnostics: &mut Diagnostics) -> Result<()> {
        if !self.write(answer)? {
            diagnostics.add(State::TRUNCATED.error("the text was cut to fit its buffer"));
        }
        Ok(())
    }

    /// Says whether the answer fitted.
    pub fn write(&self, answer: &Answer) -> Result<bool> {
        let number: &[u8] = match answer {
            Answer::Small(number) => &number.to_ne_bytes(),
            Answer::Int(number) => &number.to_ne_bytes(),
            Answer::Size(number) => &number.to_ne_bytes(),
            Answer::Text(text) => return self.write_text(text),
        };
        self.buffer.copy_from(number);
        self.set_length(number.len());
        Ok(true)
    }

    fn write_text(&self, text: &str) -> Result<bool> {
        let (bytes, terminator) = (self.encoding.encode(text), self.encoding.unit());
        self.set_length(bytes.len());
        if self.buffer.is_null() {
            return Ok(true);
        }
        let capacity = checked_length(self.capacity.into() as isize)? * self.unit;
        let Some(room) = capacity.checked_sub(terminator) else { return Ok(bytes.is_empty()) };
        // A name or a message is cut between characters.
        let size = |c: char| if self.encoding == Encoding::Wide { 2 * c.len_utf16() } else { c.len_utf8() };
        let ends = text.chars().scan(0, |end, c| {
            *end += size(c);
            Some(*end)
        });
        let end = ends.take_while(|end| *end <= room).last().unwrap_or(0);
        self.buffer.copy_from(&bytes[..end]);
        self.encoding.terminate(self.buffer.skip(end));
        Ok(end == bytes.len())
    }

    fn set_length(&self, bytes: usize) {
        self.length.set(L::try_from(bytes / self.unit).unwrap_or(L::MAX));
    }
}
