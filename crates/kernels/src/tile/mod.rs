//! Kernels of the statistics passes. Most work on a [`Tile`], with rows across the lanes.

pub(crate) mod counts;
pub(crate) mod density;
pub(crate) mod distance;
pub(crate) mod gather;
pub(crate) mod hash;
pub(crate) mod linear;
pub(crate) mod logistic;
pub(crate) mod lookup;
pub(crate) mod posterior;
pub(crate) mod scatter;
pub(crate) mod student;
pub(crate) mod sums;

pub use counts::CountSummary;
pub use density::Whitener;
pub use gather::Gather;
pub use lookup::Lookups;
pub use posterior::Posterior;
pub use sums::LaneSums;

use crate::aligned::size;
use crate::{Aligned, MatMut, MatRef, Real};

/// A few rows, stored by columns and padded to a whole strip of the widest level.
pub struct Tile<T> {
    data: Aligned<T>,
    stride: usize,
    rows: usize,
    cols: usize,
}

impl<T: Real> Tile<T> {
    /// Row counts are rounded up to a multiple of this.
    pub const STRIP: usize = 256 / size_of::<T>();

    /// Allocates zeros for up to `capacity` rows.
    pub fn new(capacity: usize, cols: usize) -> Self {
        let rows = Self::padded(capacity);
        // One more cache line keeps the columns out of each other's cache sets.
        let stride = rows + 64 / size_of::<T>();
        Tile { data: Aligned::zeros(size(stride, cols)), stride, rows, cols }
    }

    /// Uses the first `rows` rows, and their padding.
    pub fn set_rows(&mut self, rows: usize) {
        let padded = Self::padded(rows);
        assert!(padded < self.stride);
        self.rows = padded;
    }

    fn padded(rows: usize) -> usize {
        size(rows.div_ceil(Self::STRIP), Self::STRIP)
    }

    /// The number of rows, padding included.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// One column.
    #[inline(always)]
    pub fn col(&self, col: usize) -> &[T] {
        &self.data[col * self.stride..][..self.rows]
    }

    /// One column.
    #[inline(always)]
    pub fn col_mut(&mut self, col: usize) -> &mut [T] {
        &mut self.data[col * self.stride..][..self.rows]
    }

    /// The tile as a matrix.
    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::col_major(&self.data, self.stride, self.cols).row_range(0..self.rows)
    }

    /// The tile as a matrix.
    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        MatMut::col_major(&mut self.data, self.stride, self.cols).row_range(0..self.rows)
    }

    #[inline(always)]
    fn origin(&self) -> *const T {
        self.data.as_ptr()
    }

    #[inline(always)]
    fn origin_mut(&mut self) -> *mut T {
        self.data.as_mut_ptr()
    }
}
