//! Forming `B D⁻¹ C`, a few blocks at a time.

use std::ops::Range;

use gramian_kernels::{Lookahead, Panels};
use nalgebra::DMatrix;

use super::blocks::Blocks;
use super::{Coupling, System};
use crate::blas::{self, Update};
use crate::exec::{self, pieces};
use crate::linalg::Side;
use crate::linalg::matrix::{view_mut, zeros};
use crate::{MatMut, MatRef, Real, Result};

/// About how many rows of a dense coupling are multiplied at once.
const RUN_ROWS: usize = 256;
const MOST_SEGMENTS: usize = 64;

/// `B D⁻¹ C`. With positive definite blocks that is `(G C)ᵀ (G C)`, and exactly symmetric.
pub(super) fn product<T: Real>(system: System<T>, blocks: &Blocks<T>) -> Result<DMatrix<T>> {
    let (p, q) = system.sizes()?;
    if p == 0 || q == 0 {
        return zeros(p, p);
    }
    let per_row = |coupling: Coupling<T>| coupling.entries() as f64 / q as f64;
    let is_dense =
        matches!((system.b_transposed, system.c()), (Coupling::Dense(_), Coupling::Dense(_)));
    let speed = if is_dense { 1.0 } else { 20.0 };
    let cost =
        speed * q as f64 * (per_row(system.b_transposed) + blas::ENTRY_COST) * per_row(system.c());
    // Each segment has a whole product of its own to clear and to add.
    let segments = (cost / (4e6 + 1e3 * (p * p) as f64)) as usize;
    let step = blocks.count.div_ceil(1 << segments.clamp(1, MOST_SEGMENTS).ilog2());
    let gather = |segment: usize| {
        let (mut sum, range) =
            (zeros(p, p)?, segment * step..blocks.count.min((segment + 1) * step));
        match (system.b_transposed, system.c()) {
            (Coupling::Dense(b), Coupling::Dense(c)) => {
                add_dense(view_mut(&mut sum), b, c, blocks, range)?
            }
            (b, c) => add_sparse(view_mut(&mut sum), b, c, blocks, range)?,
        }
        Ok(sum)
    };
    let merge = |first: Result<DMatrix<T>>, second: Result<DMatrix<T>>| {
        let mut sum = first?;
        T::kernels().axpy(sum.as_mut_slice(), T::one(), second?.as_slice());
        Ok(sum)
    };
    let mut sum =
        exec::run(cost, || exec::reduce(0..blocks.count.div_ceil(step), &gather, &merge))?;
    if blocks.is_positive_definite {
        blas::mirror_lower(view_mut(&mut sum));
    }
    Ok(sum)
}

fn add_dense<T: Real>(
    mut sum: MatMut<T>,
    b: MatRef<T>,
    c: MatRef<T>,
    blocks: &Blocks<T>,
    range: Range<usize>,
) -> Result<()> {
    let (p, size) = (c.cols(), blocks.size);
    let run = (RUN_ROWS / size).clamp(1, range.len());
    let (mut scratch, mut panels) = (zeros(p, run * size)?, Panels::default());
    for range in pieces(range, run) {
        let rows = range.start * size..range.end * size;
        let mut applied = view_mut(&mut scratch).t().row_range(0..rows.len());
        blas::copy(applied.lend(), c.row_range(rows.clone()));
        blocks.apply(range, applied.lend(), Side::Plain);
        if blocks.is_positive_definite {
            for rows in pieces(0..rows.len(), RUN_ROWS) {
                T::kernels().pack(&mut panels, applied.view().row_range(rows).t());
                blas::add_gram(sum.lend(), &panels, &mut Lookahead::default());
            }
        } else {
            blas::multiply(sum.lend(), b.row_range(rows).t(), applied.view(), Update::Add);
        }
    }
    Ok(())
}

fn add_sparse<T: Real>(
    mut sum: MatMut<T>,
    b: Coupling<T>,
    c: Coupling<T>,
    blocks: &Blocks<T>,
    range: Range<usize>,
) -> Result<()> {
    let (p, size, kernels) = (sum.rows(), blocks.size, T::kernels());
    let (mut left, mut right, mut line) = (Patch::new(p), Patch::new(p), Vec::new());
    for block in range {
        exec::checkpoint();
        right.load(c, block * size..(block + 1) * size)?;
        blocks.apply(
            block..block + 1,
            MatMut::row_major(&mut right.values, size, right.columns.len()),
            Side::Plain,
        );
        if !blocks.is_positive_definite {
            left.load(b, block * size..(block + 1) * size)?;
        }
        let left = if blocks.is_positive_definite { &right } else { &left };
        let (left_values, right_values) = (left.matrix(size), right.matrix(size));
        for (place, &col) in right.columns.iter().enumerate() {
            // The columns are in order, so the lower triangle starts at this one's own place.
            let first = if blocks.is_positive_definite { place } else { 0 };
            line.clear();
            line.resize(left.columns.len() - first, T::zero());
            (0..size).for_each(|row| {
                kernels.axpy(&mut line, right_values[(row, place)], &left_values.row(row)[first..])
            });
            let column = sum.col_mut(col);
            left.columns[first..].iter().zip(&line).for_each(|(&row, &term)| column[row] += term);
        }
    }
    Ok(())
}

/// One block's rows of a coupling, dense in just the columns that they touch.
struct Patch<T> {
    columns: Vec<usize>,
    values: Vec<T>,
    /// Where each column of the coupling is among `columns`, if it is.
    places: Vec<Option<usize>>,
}

impl<T: Real> Patch<T> {
    fn new(cols: usize) -> Self {
        Patch { columns: Vec::new(), values: Vec::new(), places: vec![None; cols] }
    }

    fn load(&mut self, coupling: Coupling<T>, rows: Range<usize>) -> Result<()> {
        let Patch { columns, values, places } = self;
        columns.drain(..).for_each(|col| places[col] = None);
        for row in rows.clone() {
            coupling.visit_row(row, |col, _| {
                if places[col].replace(0).is_none() {
                    columns.push(col);
                }
            });
        }
        columns.sort_unstable();
        columns.iter().enumerate().for_each(|(place, &col)| places[col] = Some(place));
        values.clear();
        values.resize(crate::memory::ensure_room::<T>(&[rows.len(), columns.len()])?, T::zero());
        for (index, row) in rows.enumerate() {
            coupling.visit_row(row, |col, value| {
                values[index * columns.len() + places[col].unwrap_or(0)] += value
            });
        }
        Ok(())
    }

    fn matrix(&self, rows: usize) -> MatRef<'_, T> {
        MatRef::row_major(&self.values, rows, self.columns.len())
    }
}
