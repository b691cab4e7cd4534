//! Handles are numbers that are checked at every call, so a stale or made-up one is an error and never a crash.
//!
//! The tables are static and have no lock in common: calls on different handles never wait for each other, a
//! forked child finds no table locked, and unloading the library leaves nothing behind.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use keyway::Result;

use crate::diagnostics::{Diagnostics, State};

const KIND_BITS: u32 = 2;
const PART_BITS: u32 = 3;
const INDEX_BITS: u32 = 16;
/// How many handles of each kind can be open.
pub const CAPACITY: usize = 1 << INDEX_BITS;
/// The object itself, and a statement's four descriptors.
const PARTS: usize = 5;

/// From the low bits up: the kind, the part of the object, the slot, and how often the slot has been used.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub fn index(self) -> usize {
        (self.0 >> (KIND_BITS + PART_BITS)) % CAPACITY
    }

    pub fn part(self) -> usize {
        (self.0 >> KIND_BITS) % (1 << PART_BITS)
    }

    pub fn with_part(self, part: usize) -> Handle {
        Handle(self.0 ^ ((self.part() ^ part) << KIND_BITS))
    }
}

/// Locks whether or not a holder panicked: that call has been reported as failed, and the handle must still close.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Entry<T> {
    pub object: T,
    /// For each part.
    pub diagnostics: [Diagnostics; PARTS],
}

/// No two share a cache line.
#[repr(align(64))]
struct Slot<T> {
    /// 0 while the slot is free.
    handle: AtomicUsize,
    uses: AtomicUsize,
    entry: Mutex<Option<Box<Entry<T>>>>,
}

/// All zeroes at first, so it takes no room in the file, and no memory beyond the slots that are used.
pub struct Table<T, const KIND: usize> {
    slots: [Slot<T>; CAPACITY],
    /// Where to start looking for a free slot.
    hint: AtomicUsize,
}

impl<T, const KIND: usize> Table<T, KIND> {
    pub const fn new() -> Self {
        let slots =
            [const { Slot { handle: AtomicUsize::new(0), uses: AtomicUsize::new(0), entry: Mutex::new(None) } }; _];
        Table { slots, hint: AtomicUsize::new(0) }
    }

    pub fn insert(&self, make: impl FnOnce(Handle) -> T) -> Result<Handle> {
        const RESERVED: usize = usize::MAX;
        let start = self.hint.load(Relaxed);
        let reserve = |index: &usize| self.slots[*index].handle.compare_exchange(0, RESERVED, Acquire, Relaxed).is_ok();
        let index = (start..CAPACITY).chain(0..start).find(reserve).ok_or_else(|| {
            State::TOO_MANY_HANDLES.error(format!("{CAPACITY} handles of this kind are open; free some"))
        })?;
        self.hint.store(index + 1, Relaxed);

        let slot = &self.slots[index];
        let uses = slot.uses.fetch_add(1, Relaxed) % (usize::MAX >> (KIND_BITS + PART_BITS + INDEX_BITS)) + 1;
        let handle = Handle((uses << INDEX_BITS | index) << (KIND_BITS + PART_BITS) | KIND);
        *lock(&slot.entry) = Some(Box::new(Entry { object: make(handle), diagnostics: Default::default() }));
        slot.handle.store(handle.0, Release);
        Ok(handle)
    }

    pub fn contains(&self, handle: Handle) -> bool {
        handle.0 != 0 && self.slots[handle.index()].handle.load(Acquire) == handle.0
    }

    /// Waits for any other call on the handle.
    #[inline]
    pub fn lock(&self, handle: Handle) -> Option<Guard<'_, T>> {
        let entry = self.contains(handle).then(|| lock(&self.slots[handle.index()].entry))?;
        (self.contains(handle) && entry.is_some()).then_some(Guard(entry))
    }

    /// `None` also while another call is using the handle.
    pub fn try_lock(&self, handle: Handle) -> Option<Guard<'_, T>> {
        let entry = match self.slots[handle.index()].entry.try_lock() {
            Ok(entry) => entry,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        (self.contains(handle) && entry.is_some()).then_some(Guard(entry))
    }

    /// Drops the object, and only then frees its slot.
    pub fn remove(&self, handle: Handle) {
        let Some(entry) = self.lock(handle).and_then(|mut guard| guard.0.take()) else { return };
        drop(entry);
        self.slots[handle.index()].handle.store(0, Release);
        self.hint.fetch_min(handle.index(), Relaxed);
    }
}

/// The sole use of a handle's object.
pub struct Guard<'a, T>(MutexGuard<'a, Option<Box<Entry<T>>>>);

impl<T> Deref for Guard<'_, T> {
    type Target = Entry<T>;

    #[inline]
    fn deref(&self) -> &Entry<T> {
        self.0.as_ref().expect("a guard is made only for a slot in use")
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Entry<T> {
        self.0.as_mut().expect("a guard is made only for a slot in use")
    }
}
