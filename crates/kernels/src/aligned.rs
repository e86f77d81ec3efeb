//! Scratch memory that starts on a cache line, so that no vector straddles two.

use std::ops::{Deref, DerefMut};

use crate::Real;

const LINE_BYTES: usize = 64;

/// A slice of numbers that starts on a cache line.
#[derive(Default)]
pub struct Aligned<T> {
    storage: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: Real> Aligned<T> {
    /// Allocates `len` zeros.
    pub fn zeros(len: usize) -> Self {
        let storage = vec![T::zero(); len + LINE_BYTES / size_of::<T>()];
        let start = storage.as_ptr().align_offset(LINE_BYTES);
        Aligned { storage, start, len }
    }

    /// Makes room for at least `len` numbers, forgetting the contents if that takes more memory.
    pub fn reserve(&mut self, len: usize) {
        if len > self.len {
            *self = Self::zeros(len);
        }
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..][..self.len]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..][..self.len]
    }
}
