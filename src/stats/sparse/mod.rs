//! Passes over sparse rows, whose time and memory follow the stored entries.
//!
//! Centring is implicit: `(X - c) V = X V - c V`. Columns are passed as the rows of the transpose.

mod factors;
mod leverage;
mod loss;
mod moments;
mod normal;
pub(super) mod products;

pub use factors::cell_products;
pub use gramian_kernels::{Csr, Indices, Values};

use std::ops::Range;

use gramian_kernels::Aligned;

use crate::error::require;
use crate::{Error, Result, exec};

const MOST_SEGMENTS: usize = 64;
/// The operations that a segment must have.
const SEGMENT_COST: f64 = 1e6;

/// Sparse rows, whose columns rise, and their weights.
#[derive(Clone, Copy, Debug)]
pub struct SparseRows<'a> {
    pub(super) matrix: Csr<'a>,
    columns: usize,
    pub(super) weight: Option<&'a [f64]>,
}

impl<'a> SparseRows<'a> {
    /// Checks the shapes. Indices are checked as they are read.
    pub fn new(matrix: Csr<'a>, columns: usize, weight: Option<&'a [f64]>) -> Result<Self> {
        require!(columns > 0, "the rows must have a column");
        require!(
            weight.is_none_or(|weight| weight.len() == matrix.rows()),
            "there must be a weight for each row"
        );
        Ok(SparseRows { matrix, columns, weight })
    }

    /// The number of rows, and of columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.len(), self.columns)
    }

    fn len(&self) -> usize {
        self.matrix.rows()
    }

    fn stored(&self) -> usize {
        let ends = (self.len() > 0).then(|| (self.matrix.start(0), self.matrix.start(self.len())));
        ends.map_or(0, |(first, last)| last.saturating_sub(first))
    }

    pub(super) fn weight_of(&self, row: usize) -> f64 {
        self.weight.map_or(1.0, |weight| weight[row])
    }

    pub(super) fn read(&self, row: usize, entries: &mut Vec<(usize, f64)>) -> Result<()> {
        if row % 1024 == 1023 {
            exec::checkpoint();
        }
        require!(
            self.matrix.read_row(row, self.columns, entries),
            "row {row} of the sparse matrix has indices that are out of range, or do not rise"
        );
        Ok(())
    }

    /// Finds why a result is not finite, or a kernel refused: the first bad row or cell of those
    /// with weight, or else the largest cell.
    fn culprit(&self) -> Error {
        let (mut worst, mut entries) = ((0, 0, 0.0f64), Vec::new());
        for row in 0..self.len() {
            if let Err(error) = self.read(row, &mut entries) {
                return error;
            }
            for &(column, value) in entries.iter().filter(|_| self.weight_of(row) != 0.0) {
                if !value.is_finite() {
                    return Error::Cell { row, column, value };
                }
                worst = if value.abs() > worst.2.abs() { (row, column, value) } else { worst };
            }
        }
        Error::Cell { row: worst.0, column: worst.1, value: worst.2 }
    }

    pub(super) fn require_sound(&self, is_sound: bool) -> Result<()> {
        if is_sound { Ok(()) } else { Err(self.culprit()) }
    }

    pub(super) fn cost(&self, entry_cost: f64) -> f64 {
        (self.stored() as f64 + self.len() as f64) * entry_cost
    }

    /// Cuts the rows into runs of about as many entries, each worth the `overhead` that it brings.
    /// They depend on the matrix alone, so the bits do too.
    fn segments(&self, entry_cost: f64, overhead: f64) -> Vec<Range<usize>> {
        let count = (self.cost(entry_cost) / SEGMENT_COST.max(8.0 * overhead)) as usize;
        let count = 1 << count.clamp(1, MOST_SEGMENTS).ilog2();
        let mut cuts = vec![0];
        for segment in 1..count {
            let wanted = self.matrix.start(0).saturating_add(self.stored() / count * segment);
            let (mut low, mut high) = (cuts[segment - 1], self.len());
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if self.matrix.start(middle) < wanted {
                    (middle + 1, high)
                } else {
                    (low, middle)
                };
            }
            cuts.push(low);
        }
        cuts.push(self.len());
        cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    /// Maps segments in parallel to sums of `len` numbers, and adds those in a fixed tree.
    fn sum(
        &self,
        entry_cost: f64,
        len: usize,
        add: impl Fn(Range<usize>, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Aligned<f64>> {
        let segments = self.segments(entry_cost, 32.0 * len as f64);
        let map = |index: usize| {
            let mut sums = crate::memory::aligned_zeros(&[len])?;
            add(segments[index].clone(), &mut sums).map(|()| sums)
        };
        let merge = |first: Result<Aligned<f64>>, second: Result<Aligned<f64>>| {
            let mut total = first?;
            super::rows::add_to(&mut total, &second?);
            Ok(total)
        };
        exec::run(self.cost(entry_cost), || exec::reduce(0..segments.len(), &map, &merge))
    }
}
