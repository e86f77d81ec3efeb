//! Reading a few rows at a time, in the precision and the order that a kernel wants.

use std::ops::Range;

use gramian_kernels::{Aligned, Lookahead, Tile};

use super::{Cells, Rows, Table};
use crate::blas::convert;
use crate::exec::pieces;
use crate::{MatMut, MatRef, Real};

/// Columns that lie apart become rows by way of a block of this many rows and columns, which fits the
/// first-level cache.
const JOINED: (usize, usize) = (256, 8);

/// A type in which a pass can compute.
pub(super) trait Working: Real {
    /// The cells, if they are of this type.
    fn unconverted(cells: Cells<'_>) -> Option<Table<'_, Self>>;
}

impl Working for f32 {
    fn unconverted(cells: Cells<'_>) -> Option<Table<'_, f32>> {
        if let Cells::Single(cells) = cells { Some(cells) } else { None }
    }
}

impl Working for f64 {
    fn unconverted(cells: Cells<'_>) -> Option<Table<'_, f64>> {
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
    stage: Stage<T>,
    by_rows: Vec<T>,
}

/// Scratch for changing type, and for joining columns.
#[derive(Default)]
struct Stage<T> {
    single: Vec<f32>,
    joined: Aligned<T>,
}

impl<'a, T: Working> Reader<'a, T> {
    pub fn new(rows: Rows<'a>) -> Self {
        Reader { rows, stage: Stage::default(), by_rows: Vec::new() }
    }

    /// Copies the rows into a matrix of any layout.
    pub fn copy(&mut self, range: Range<usize>, to: MatMut<T>) {
        Self::copy_rows(self.rows, range, to, &mut self.stage);
    }

    fn copy_rows(rows: Rows, range: Range<usize>, to: MatMut<T>, stage: &mut Stage<T>) {
        let (to, mut appended) = to.split_cols(rows.columns() - rows.appended_columns());
        let Stage { single, joined } = stage;
        match (T::unconverted(rows.cells), rows.cells) {
            (Some(table), _) => {
                copy_table(to, table, range.clone(), joined, |to, from| T::kernels().copy(to, from))
            }
            (None, Cells::Single(table)) => {
                copy_table(to, table, range.clone(), joined, |mut to, from| {
                    if !(to.has_contiguous_cols() && from.has_contiguous_cols() && to.rows() > 1) {
                        return convert(to, from, single);
                    }
                    (0..to.cols())
                        .for_each(|col| T::kernels().widen(to.col_mut(col), from.col(col)))
                })
            }
            (None, Cells::Double(table)) => {
                copy_table(to, table, range.clone(), joined, |to, from| {
                    convert(to, from, &mut Vec::new())
                })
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
        if let Some(Table::Matrix(cells)) = T::unconverted(self.rows.cells)
            && cells.has_contiguous_rows()
            && self.rows.appended_columns() == 0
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

    /// What to prefetch: the `range.len()` rows that follow `range`.
    pub fn after(&self, range: &Range<usize>) -> Lookahead {
        let next = range.end..self.rows.len().min(range.end + range.len());
        match self.rows.cells {
            Cells::Single(Table::Matrix(cells)) => Lookahead::to(cells.row_range(next)),
            Cells::Double(Table::Matrix(cells)) => Lookahead::to(cells.row_range(next)),
            _ => Lookahead::default(),
        }
    }
}

/// Copies some rows of a table, by a function that copies between matrices.
fn copy_table<T: Real, S: Real>(
    mut to: MatMut<T>,
    table: Table<S>,
    rows: Range<usize>,
    joined: &mut Aligned<T>,
    mut copy: impl FnMut(MatMut<T>, MatRef<S>),
) {
    let columns = match table {
        Table::Matrix(matrix) => return copy(to, matrix.row_range(rows)),
        Table::Columns(columns) => columns,
    };
    let mut copy_columns = |mut to: MatMut<T>, columns: &[&[S]], first: usize| {
        for (col, column) in columns.iter().enumerate() {
            let from = MatRef::col_major(&column[first..], to.rows(), 1);
            copy(to.lend().col_range(col..col + 1), from);
            // The hardware prefetcher cannot track this many separate columns, so prefetch by hand.
            let next = &column[first + to.rows()..];
            Lookahead::to(MatRef::row_major(next, next.len().min(to.rows()), 1)).fetch();
        }
    };
    if to.has_contiguous_cols() {
        return copy_columns(to, columns, rows.start);
    }
    joined.reserve(JOINED.0 * JOINED.1);
    for cols in pieces(0..columns.len(), JOINED.1) {
        for (top, to) in to.lend().col_range(cols.clone()).row_bands(JOINED.0) {
            let mut block = MatMut::col_major(joined, to.rows(), to.cols());
            copy_columns(block.lend(), &columns[cols.clone()], rows.start + top);
            T::kernels().copy(to, block.view());
        }
    }
}

/// How many rows a tile has for a prediction, which keeps no copy and no sums.
pub(super) fn short_tile_rows(columns: usize, scores: usize, rows: usize) -> usize {
    let most = if columns >= 24 { 2 } else { 8 };
    tile_rows::<f64>(columns, scores, rows).min(most * Tile::<f64>::STRIP)
}

/// How many rows a tile has, so that it shares the first-level cache with a copy of itself and
/// `scores` more columns. Set by the EM benchmarks.
pub(super) fn tile_rows<T: Real>(columns: usize, scores: usize, rows: usize) -> usize {
    let row_bytes = (2 * columns + scores / 2) * size_of::<T>();
    let strips = ((40 << 10) / row_bytes / Tile::<T>::STRIP).clamp(4, 8);
    ((1 << strips.ilog2()) * Tile::<T>::STRIP).min(rows.max(1).next_multiple_of(Tile::<T>::STRIP))
}
