//! `Z Vᵀ` and `V Zᵀ diag(weight) Z` for `Z = rows - centre`.

use std::ops::Range;

use gramian_kernels::Aligned;

use super::SparseRows;
use crate::error::require;
use crate::exec::{self, pieces};
use crate::stats::rows::add_to;
use crate::{MatMut, MatRef, Real, Result, blas, memory};

/// Rows whose scores are made, judged and sent back while their entries are in the cache.
pub(super) const BLOCK: usize = 128;
/// Vectors multiplied together. More would crowd the commonest columns out of the cache.
const PANEL: usize = 32;

/// What an entry costs in a product with so many vectors, in the operations of a dense multiply.
pub(in crate::stats) fn entry_cost(width: usize) -> f64 {
    (80 + 12 * width) as f64
}

/// Vectors side by side, so that one entry's terms are contiguous.
#[derive(Debug)]
pub(in crate::stats) struct Panel {
    pub entries: Aligned<f64>,
    pub width: usize,
    /// Each vector's product with the centre.
    pub offsets: Vec<f64>,
}

impl Panel {
    /// Takes the vectors as rows.
    pub fn new(vectors: MatRef<f64>, centre: &[f64]) -> Result<Self> {
        let (count, d) = vectors.shape();
        let width = if count == 1 { 1 } else { count.next_multiple_of(4) };
        let (mut entries, mut offsets) = (memory::aligned_zeros(&[d, width])?, vec![0.0; width]);
        let mut packed = MatMut::row_major(&mut entries, d, width);
        blas::copy(packed.lend().col_range(0..count), vectors.t());
        if f64::kernels().largest(centre) != 0.0 {
            let offsets = MatMut::col_major(&mut offsets, width, 1);
            blas::multiply(
                offsets,
                packed.view().t(),
                MatRef::col_major(centre, d, 1),
                blas::Update::Set,
            );
        }
        Ok(Panel { entries, width, offsets })
    }
}

impl SparseRows<'_> {
    fn require_width(&self, centre: &[f64], vectors: MatRef<f64>) -> Result<()> {
        require!(
            centre.len() == self.columns && vectors.cols() == self.columns,
            "the rows have {} columns, but the centre or the vectors do not",
            self.columns
        );
        Ok(())
    }

    /// Writes the products of some rows with a panel, less its offsets, and zeros for rows of no weight.
    pub(super) fn score(&self, rows: Range<usize>, panel: &Panel, block: &mut [f64]) -> Result<()> {
        let (kernels, block) = (f64::kernels(), &mut block[..rows.len() * panel.width]);
        exec::checkpoint();
        let is_read =
            kernels.sparse_multiply(block, self.matrix, rows.clone(), &panel.entries, panel.width);
        match panel.offsets[..] {
            [offset] => block.iter_mut().for_each(|score| *score -= offset),
            _ => block
                .chunks_exact_mut(panel.width)
                .for_each(|scores| kernels.axpy(scores, -1.0, &panel.offsets)),
        }
        let weights = self.weight.map_or(&[][..], |weight| &weight[rows]);
        for (scores, _) in
            block.chunks_exact_mut(panel.width).zip(weights).filter(|(_, weight)| **weight == 0.0)
        {
            scores.fill(0.0);
        }
        self.require_sound(is_read && kernels.largest(block).is_finite())
    }

    /// Adds to `sums`, which has a row for each column and one for a column of ones, the products of
    /// those columns with a block.
    pub(super) fn add_transposed(
        &self,
        rows: Range<usize>,
        block: &[f64],
        sums: &mut [f64],
    ) -> Result<()> {
        let width = sums.len() / (self.columns + 1);
        let (sums, totals) = sums.split_at_mut(self.columns * width);
        let block = &block[..rows.len() * width];
        match totals {
            [total] => *total += f64::kernels().dot(block, &[1.0; BLOCK][..block.len()]),
            _ => block.chunks_exact(width).for_each(|factors| add_to(totals, factors)),
        }
        self.require_sound(f64::kernels().sparse_add_transposed(
            sums,
            self.matrix,
            rows,
            block,
            width,
        ))
    }

    /// Turns such sums into the products with the centred columns, a row for each vector.
    pub(super) fn unpack(
        &self,
        sums: &[f64],
        centre: &[f64],
        mut products: MatMut<f64>,
    ) -> Result<()> {
        let (d, count) = (self.columns, products.rows());
        let sums = MatRef::row_major(sums, d + 1, sums.len() / (d + 1));
        blas::copy(products.lend(), sums.block(0..d, 0..count).t());
        (0..count).try_for_each(|index| {
            f64::kernels().axpy(products.row_mut(index), -sums[(d, index)], centre);
            self.require_sound(f64::kernels().largest(products.row_mut(index)).is_finite())
        })
    }

    /// Writes `(rows - centre) vectorsᵀ`, and zeros for rows of no weight.
    pub fn project<T: Real>(
        &self,
        centre: &[f64],
        vectors: MatRef<f64>,
        mut products: MatMut<T>,
    ) -> Result<()> {
        self.require_width(centre, vectors)?;
        require!(
            products.shape() == (self.len(), vectors.rows()),
            "the result has the wrong shape"
        );
        exec::run(self.cost(entry_cost(vectors.rows())), || {
            pieces(0..vectors.rows(), PANEL).try_for_each(|some| {
                let panel = Panel::new(vectors.row_range(some.clone()), centre)?;
                let bands = products.lend().col_range(some).row_bands(16 * BLOCK);
                exec::try_for_each(bands, |(first, band)| {
                    let (mut block, mut scratch) = (vec![0.0; BLOCK * panel.width], Vec::new());
                    band.row_bands(BLOCK).try_for_each(|(start, band)| {
                        let (len, count) = band.shape();
                        self.score(first + start..first + start + len, &panel, &mut block)?;
                        let scores =
                            MatRef::row_major(&block, len, panel.width).col_range(0..count);
                        blas::convert(band, scores, &mut scratch);
                        Ok(())
                    })
                })
            })
        })
    }

    /// Writes `vectors Zᵀ diag(weight) Z` for `Z = rows - centre`, into contiguous rows.
    pub fn scatter_product(
        &self,
        centre: &[f64],
        vectors: MatRef<f64>,
        mut products: MatMut<f64>,
    ) -> Result<()> {
        self.require_width(centre, vectors)?;
        require!(
            products.shape() == vectors.shape() && products.has_contiguous_rows(),
            "the result has the wrong shape or layout"
        );
        exec::run(2.0 * self.cost(entry_cost(vectors.rows())), || {
            if vectors.rows() == 1 && vectors.has_contiguous_rows() {
                return self.scatter_vector(centre, vectors.row(0), products.row_mut(0));
            }
            exec::try_for_each(products.row_bands(PANEL), |(first, products)| {
                let panel = Panel::new(vectors.row_range(first..first + products.rows()), centre)?;
                let len = (self.columns + 1) * panel.width;
                let sums = self.sum(2.0 * entry_cost(panel.width), len, |segment, sums| {
                    let mut block = vec![0.0; BLOCK * panel.width];
                    pieces(segment, BLOCK).try_for_each(|rows| {
                        self.score(rows.clone(), &panel, &mut block)?;
                        let weights = self.weight.map_or(&[][..], |weight| &weight[rows.clone()]);
                        for (scores, weight) in block.chunks_exact_mut(panel.width).zip(weights) {
                            scores.iter_mut().for_each(|score| *score *= weight);
                        }
                        self.add_transposed(rows, &block, sums)
                    })
                })?;
                self.unpack(&sums, centre, products)
            })
        })
    }
}
