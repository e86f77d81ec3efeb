//! Reading a few rows at a time, in the precision and the order that a kernel wants.

use std::ops::Range;

use gramian_kernels::{Lookahead, Tile};

use super::{Cells, Rows};
use crate::blas::convert;
use crate::{MatMut, MatRef, Real};

/// A type in which a pass can compute.
pub(super) trait Working: Real {
    /// The cells, if they are of this type.
    fn unconverted(cells: Cells<'_>) -> Option<MatRef<'_, Self>>;
}

impl Working for f32 {
    fn unconverted(cells: Cells<'_>) -> Option<MatRef<'_, f32>> {
        if let Cells::Single(cells) = cells { Some(cells) } else { None }
    }
}

impl Working for f64 {
    fn unconverted(cells: Cells<'_>) -> Option<MatRef<'_, f64>> {
        if let Cells::Double(cells) = cells { Some(cells) } else { None }
    }
}

/// Rounds every value to `T`.
pub(super) fn rounded<T: Real>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::of(value)).collect()
}

/// One thread's window on the rows.
pub(super) struct Reader<'a, T> {
    pub rows: Rows<'a>,
    stage: Vec<f32>,
    by_rows: Vec<T>,
}

impl<'a, T: Working> Reader<'a, T> {
    pub fn new(rows: Rows<'a>) -> Self {
        Reader { rows, stage: Vec::new(), by_rows: Vec::new() }
    }

    /// Copies the rows into a matrix of any layout.
    pub fn copy(&mut self, range: Range<usize>, to: MatMut<T>) {
        Self::copy_rows(self.rows, range, to, &mut self.stage);
    }

    fn copy_rows(rows: Rows, range: Range<usize>, to: MatMut<T>, stage: &mut Vec<f32>) {
        let (to, mut appended) = to.split_cols(rows.columns() - rows.appended_columns());
        match (T::unconverted(rows.cells), rows.cells) {
            (Some(cells), _) => T::kernels().copy(to, cells.row_range(range.clone())),
            (None, Cells::Single(cells)) => convert(to, cells.row_range(range.clone()), stage),
            (None, Cells::Double(cells)) => {
                convert(to, cells.row_range(range.clone()), &mut Vec::new())
            }
        }
        for col in 0..appended.cols() {
            range
                .clone()
                .enumerate()
                .for_each(|(place, row)| appended[(place, col)] = T::of(rows.appended[(row, col)]));
        }
    }

    /// The rows, each contiguous: in place if they are already.
    pub fn by_rows(&mut self, range: Range<usize>) -> MatRef<'_, T> {
        if let Some(cells) = T::unconverted(self.rows.cells)
            .filter(|cells| cells.has_contiguous_rows() && self.rows.appended_columns() == 0)
        {
            return cells.row_range(range);
        }
        let (len, columns) = (range.len(), self.rows.columns());
        self.by_rows.resize(len * columns, T::zero());
        Self::copy_rows(
            self.rows,
            range,
            MatMut::row_major(&mut self.by_rows, len, columns),
            &mut self.stage,
        );
        MatRef::row_major(&self.by_rows, len, columns)
    }

    /// Loads the rows into a tile. Padding and rows of weight zero become `filler`, which is harmless.
    pub fn load(&mut self, tile: &mut Tile<T>, range: Range<usize>, filler: &[T]) {
        let len = range.len();
        tile.set_rows(len);
        self.copy(range.clone(), tile.view_mut().row_range(0..len));
        if len < tile.rows() {
            (0..tile.cols()).for_each(|col| tile.col_mut(col)[len..].fill(filler[col]));
        }
        let weight = self.rows.weight.map_or(&[][..], |weight| &weight[range]);
        for (row, _) in weight.iter().enumerate().filter(|(_, weight)| **weight == 0.0) {
            (0..tile.cols()).for_each(|col| tile.col_mut(col)[row] = filler[col]);
        }
    }

    /// Writes the square roots of the rows' weights, then zeros up to `len`.
    pub fn load_roots(&self, roots: &mut Vec<T>, range: Range<usize>, len: usize) {
        roots.clear();
        match self.rows.weight {
            Some(weight) => roots.extend(weight[range].iter().map(|weight| T::of(weight.sqrt()))),
            None => roots.resize(range.len(), T::one()),
        }
        roots.resize(len, T::zero());
    }

    /// The memory of as many rows again as `range` has, after it.
    pub fn after(&self, range: &Range<usize>) -> Lookahead {
        let next = range.end..self.rows.len().min(range.end + range.len());
        match self.rows.cells {
            Cells::Single(cells) => Lookahead::to(cells.row_range(next)),
            Cells::Double(cells) => Lookahead::to(cells.row_range(next)),
        }
    }
}

/// How many rows a tile has, so that it shares the first-level cache with a copy of itself and
/// `scores` more columns. Set by the EM benchmarks.
pub(super) fn tile_rows<T: Real>(columns: usize, scores: usize, rows: usize) -> usize {
    let row_bytes = (2 * columns + scores / 2) * size_of::<T>();
    let strips = ((40 << 10) / row_bytes / Tile::<T>::STRIP).clamp(4, 8);
    ((1 << strips.ilog2()) * Tile::<T>::STRIP).min(rows.max(1).next_multiple_of(Tile::<T>::STRIP))
}
