//! A set of integers or dates as a bitmap, which passes all of its members and few other values.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Date32Type, Int16Type, Int32Type, Int64Type};

/// Members that lie this close together get a bit for every value between them, and then nothing else passes.
const DENSE_BITS: u64 = 1 << 23;
const BITS_PER_MEMBER: u64 = 16;
const LINE: usize = 64;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// Runs `$body` on an array's values, whatever their width. It gives `None` for any other type.
macro_rules! with_values {
    ($array:expr, $values:ident => $body:expr) => {
        with_values!($array, $values => $body, Int16 Int16Type, Int32 Int32Type, Int64 Int64Type, Date32 Date32Type)
    };
    ($array:expr, $values:ident => $body:expr, $($name:ident $ty:ident),+) => {
        match $array.data_type() {
            $(DataType::$name => {
                let $values = &$array.as_primitive::<$ty>().values()[..];
                Some($body)
            })+
            _ => None,
        }
    };
}

pub(crate) struct Sieve {
    lowest: i64,
    factor: u64,
    shift: u32,
    /// The last word stays zero, and stands for every value beyond the others.
    words: Box<[u64]>,
}

impl Sieve {
    /// What lies under a NULL becomes a member too, which does no harm.
    pub fn of(arrays: &[ArrayRef]) -> Option<Sieve> {
        let (mut lowest, mut highest, mut members) = (i64::MAX, i64::MIN, 0);
        for array in arrays {
            (lowest, highest) = with_values!(array, values => bounds(values, (lowest, highest)))?;
            members += array.len() as u64;
        }
        let hashed = (members * BITS_PER_MEMBER).max(1 << 12).next_power_of_two();
        let (factor, shift, bits) = match highest.abs_diff(lowest) {
            span if span < DENSE_BITS.max(hashed) => (1, 0, span + 1),
            _ => (GOLDEN_RATIO, u64::BITS - hashed.ilog2(), hashed),
        };
        let mut sieve = Sieve { lowest, factor, shift, words: vec![0; bits.div_ceil(64) as usize + 1].into() };
        for array in arrays {
            with_values!(array, values => sieve.add(values))?;
        }
        Some(sieve)
    }

    /// Which of the rows that have `passed` so far may be members. `None` if the type is not one of a sieve's.
    pub fn narrow(&self, array: &ArrayRef, passed: Option<&BooleanBuffer>) -> Option<BooleanBuffer> {
        with_values!(array, values => self.members(values, passed))
    }

    fn add<T: Copy + Into<i64>>(&mut self, values: &[T]) {
        for value in values {
            let bit = self.bit((*value).into());
            self.words[(bit / 64) as usize] |= 1 << (bit % 64);
        }
    }

    fn members<T: Copy + Into<i64>>(&self, values: &[T], passed: Option<&BooleanBuffer>) -> BooleanBuffer {
        let words: Vec<u64> = match passed {
            None => {
                // Stored rows are seldom in the processor's cache, and only a loop this tight waits for many at once.
                std::hint::black_box(
                    values.iter().step_by(LINE / size_of::<T>()).fold(0, |sum, it| sum ^ (*it).into()),
                );
                values.chunks(64).map(|values| self.all(values)).collect()
            }
            Some(passed) => {
                let chunks = values.chunks(64).zip(passed.bit_chunks().iter_padded());
                chunks.map(|(values, passed)| self.among(values, passed)).collect()
            }
        };
        BooleanBuffer::new(words.into(), 0, values.len())
    }

    #[inline]
    fn all<T: Copy + Into<i64>>(&self, values: &[T]) -> u64 {
        let word = values.iter().fold(0, |word, value| word << 1 | self.holds((*value).into()));
        word.reverse_bits() >> (64 - values.len())
    }

    #[inline]
    fn among<T: Copy + Into<i64>>(&self, values: &[T], mut passed: u64) -> u64 {
        let mut word = 0;
        while passed != 0 {
            word |= self.holds(values[passed.trailing_zeros() as usize].into()) << passed.trailing_zeros();
            passed &= passed - 1;
        }
        word
    }

    #[inline]
    fn bit(&self, value: i64) -> u64 {
        (value.wrapping_sub(self.lowest) as u64).wrapping_mul(self.factor) >> self.shift
    }

    /// 1 or 0, without a branch.
    #[inline]
    fn holds(&self, value: i64) -> u64 {
        let bit = self.bit(value);
        self.words[(bit / 64).min(self.words.len() as u64 - 1) as usize] >> (bit % 64) & 1
    }
}

fn bounds<T: Copy + Into<i64>>(values: &[T], so_far: (i64, i64)) -> (i64, i64) {
    values.iter().fold(so_far, |(lowest, highest), &value| (lowest.min(value.into()), highest.max(value.into())))
}
