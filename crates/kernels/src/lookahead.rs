//! Fetching the next rows from memory while computing on these.

use crate::MatRef;

const LINE_BYTES: usize = 64;

/// A stretch of memory that kernels pull into the cache, a line at a time, between their own
/// arithmetic. One burst of prefetches would stall just as the loads would.
#[derive(Clone, Copy, Default)]
pub struct Lookahead {
    next: usize,
    end: usize,
}

impl Lookahead {
    /// Looks ahead to `rows`, if they lie together. The processor follows long columns by itself.
    pub fn to<T: Copy>(rows: MatRef<T>) -> Self {
        match rows.as_row_major() {
            Some(cells) => {
                let range = cells.as_ptr_range();
                Lookahead { next: range.start as usize, end: range.end as usize }
            }
            None => Lookahead::default(),
        }
    }

    /// Fetches it all at once.
    pub fn fetch(mut self) {
        self.advance(self.end - self.next);
    }

    /// Splits off the first of this many equal parts, so that several kernels can share the fetching.
    pub fn share(&mut self, parts: usize) -> Self {
        let start = self.next;
        self.next += self.end.saturating_sub(start) / parts;
        Lookahead { next: start, end: self.next }
    }

    /// The bytes to fetch at each of this many steps.
    #[inline(always)]
    pub(crate) fn pace(&self, steps: usize) -> usize {
        self.end.saturating_sub(self.next).div_ceil(steps.max(1))
    }

    /// Fetches at least this many more bytes.
    #[inline(always)]
    pub(crate) fn advance(&mut self, bytes: usize) {
        if self.next < self.end {
            for _ in 0..bytes.div_ceil(LINE_BYTES) {
                prefetch_far(self.next as *const u8);
                self.next += LINE_BYTES;
            }
        }
    }

    /// Takes the address of the next `lines` lines, for a loop too tight to test for the end.
    #[inline(always)]
    pub(crate) fn take(&mut self, lines: usize) -> Option<*const u8> {
        let start = self.next;
        (start < self.end).then(|| {
            self.next += lines * LINE_BYTES;
            start as *const u8
        })
    }
}

macro_rules! prefetch {
    ($(#[$doc:meta])* $name:ident, $hint:ident) => {
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name<T>(address: *const T) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a prefetch never faults, whatever the address.
            unsafe {
                std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::$hint }>(address.cast());
            }
            let _ = address;
        }
    };
}

prefetch!(
    /// Asks for a line in the first-level cache.
    prefetch_near,
    _MM_HINT_T0
);
prefetch!(
    /// Asks for a line in the second-level cache.
    prefetch_far,
    _MM_HINT_T1
);
