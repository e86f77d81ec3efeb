//! Scratch memory that starts on a cache line, so that no vector straddles two.

use std::ops::{Deref, DerefMut};

use crate::Real;

const LINE_BYTES: usize = 64;

/// A slice of numbers that starts on a cache line.
#[derive(Debug, Default)]
pub struct Aligned<T> {
    storage: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: Real> Aligned<T> {
    /// Allocates `len` zeros.
    pub fn zeros(len: usize) -> Self {
        let storage = vec![T::zero(); len.saturating_add(LINE_BYTES / size_of::<T>())];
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

/// Asks for a large, untouched array to get huge pages, which take a fifth of the time to fault in.
pub fn advise_huge_pages<T>(array: &mut [T]) {
    #[cfg(target_os = "linux")]
    if size_of_val(array) >= 4 << 20 {
        const PAGE: usize = 4096;
        let start = array.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(PAGE);
        // SAFETY: the range lies within the array, and the advice leaves its contents alone.
        unsafe {
            libc::madvise(
                start.add(skipped).cast(),
                size_of_val(array) - skipped,
                libc::MADV_HUGEPAGE,
            )
        };
    }
    let _ = array;
}

/// Multiplies extents. A product that wrapped would pass a size check that guards unchecked access.
#[inline(always)]
pub(crate) fn size(first: usize, second: usize) -> usize {
    first.checked_mul(second).expect("the size overflows")
}
