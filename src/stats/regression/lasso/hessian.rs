//! What coordinate descent needs of a Hessian.

use super::WeightedColumns;
use crate::error::require;
use crate::{MatMut, MatRef, Real, Result};

/// Nanoseconds for an entry of a dense vector operation, and for a product in a multiply. Only
/// their ratios matter: they decide when descent has cost as much as an exact solve would.
pub(super) const DENSE_COST: f64 = 0.2;
pub(super) const MULTIPLY_COST: f64 = 0.03;

/// A positive semidefinite matrix.
#[derive(Clone, Copy, Debug)]
pub enum Hessian<'a> {
    /// Its entries, by contiguous rows.
    Matrix(MatRef<'a, f64>),
    /// The columns whose products it holds.
    Columns(WeightedColumns<'a>),
}

impl Hessian<'_> {
    /// Checks the shapes, and returns the number of coordinates.
    pub(super) fn order(&self) -> Result<usize> {
        match self {
            Hessian::Matrix(matrix) => {
                require!(
                    matrix.rows() == matrix.cols() && matrix.has_contiguous_rows(),
                    "the Hessian must be square, with contiguous rows"
                );
                Ok(matrix.rows())
            }
            Hessian::Columns(columns) => columns.order(),
        }
    }

    pub(super) fn stored(&self) -> usize {
        match self {
            Hessian::Matrix(matrix) => matrix.rows() * matrix.cols(),
            Hessian::Columns(weighted) => weighted.columns.stored(),
        }
    }
}

/// `H v`, for a vector `v` that is changed one coordinate at a time.
pub(super) trait Product {
    /// The diagonal of `H`, and the root of what each entry was before any cancellation.
    fn diagonal(&self) -> (Vec<f64>, Vec<f64>);
    /// `v ← 0`.
    fn clear(&mut self);
    /// `vⱼ ← vⱼ + step`.
    fn add(&mut self, j: usize, step: f64);
    /// `(H v)ⱼ`.
    fn entry(&self, j: usize) -> f64;
    /// All of `H v`.
    fn entries(&self, entries: &mut [f64]);
    /// Writes the last rows of `H[set, set]`, as many as `block` has. This may spoil `v`.
    fn block(&mut self, set: &[usize], block: MatMut<f64>);
    /// The time that `add` and `entry` take for one coordinate.
    fn cost(&self, j: usize) -> f64;
    /// The time that `block` takes to find products that it does not have at hand.
    fn block_cost(&self, set: &[usize]) -> f64;

    /// `v ← values` on a set, and zero elsewhere.
    fn load(&mut self, set: &[usize], values: impl IntoIterator<Item = f64>) {
        self.clear();
        for (&j, value) in set.iter().zip(values).filter(|&(_, value)| value != 0.0) {
            self.add(j, value);
        }
    }
}

pub(super) struct MatrixProduct<'a> {
    matrix: MatRef<'a, f64>,
    product: Vec<f64>,
}

impl<'a> MatrixProduct<'a> {
    pub fn new(matrix: MatRef<'a, f64>) -> Self {
        MatrixProduct { matrix, product: vec![0.0; matrix.rows()] }
    }
}

impl Product for MatrixProduct<'_> {
    fn diagonal(&self) -> (Vec<f64>, Vec<f64>) {
        let entries = (0..self.product.len()).map(|j| self.matrix[(j, j)].max(0.0));
        entries.map(|square| (square, square.sqrt())).unzip()
    }

    fn clear(&mut self) {
        self.product.fill(0.0);
    }

    fn add(&mut self, j: usize, step: f64) {
        f64::kernels().axpy(&mut self.product, step, self.matrix.row(j));
    }

    fn entry(&self, j: usize) -> f64 {
        self.product[j]
    }

    fn entries(&self, entries: &mut [f64]) {
        entries.copy_from_slice(&self.product);
    }

    fn block(&mut self, set: &[usize], mut block: MatMut<f64>) {
        let last = &set[set.len() - block.rows()..];
        for (col, &j) in set.iter().enumerate() {
            let from = self.matrix.row(j);
            block.col_mut(col).iter_mut().zip(last).for_each(|(to, &i)| *to = from[i]);
        }
    }

    fn cost(&self, _: usize) -> f64 {
        10.0 + DENSE_COST * self.product.len() as f64
    }

    fn block_cost(&self, _: &[usize]) -> f64 {
        0.0
    }
}
