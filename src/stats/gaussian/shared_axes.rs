//! Axes that several covariances share, improved by plane rotations (Flury and Gautschi, 1986).
//!
//! With the model's variances `a` held, turning axes `l` and `m` by `θ` changes the cost by
//! `P cos 2θ + Q sin 2θ`, where, for `T = Dᵀ S D` and `c = w (1/aₗ − 1/aₘ)` in each component,
//!
//! ```text
//! P = Σ c (Tₗₗ − Tₘₘ) / 2        Q = Σ c Tₗₘ
//! ```
//!
//! So the best angle has a closed form. Unlike the step of Browne and McNicholas (2014), which is
//! bounded by the largest eigenvalue, it is as long when the columns have unlike units.

use nalgebra::DMatrix;

use crate::blas::{self, Update};
use crate::linalg::matrix::view;
use crate::{MatMut, MatRef, Real, Result, exec, memory};

pub(super) struct SharedAxes {
    columns: usize,
    /// For each axis: itself, and then its product with each covariance.
    table: Vec<f64>,
    /// Each covariance's variance along each axis.
    variances: Vec<f64>,
}

impl SharedAxes {
    pub fn new(axes: &DMatrix<f64>, covariances: &[f64]) -> Result<Self> {
        let d = axes.nrows();
        let height = d + covariances.len() / d;
        let mut table = memory::zeros(&[height, d])?;
        let mut whole = MatMut::col_major(&mut table, height, d);
        blas::copy(whole.lend().row_range(0..d), view(axes));
        let stacked = MatRef::row_major(covariances, height - d, d);
        blas::multiply(whole.row_range(d..height), stacked, view(axes), Update::Set);
        let mut shared = SharedAxes { columns: d, table, variances: vec![0.0; height - d] };
        shared.measure();
        Ok(shared)
    }

    pub fn variances(&self) -> &[f64] {
        &self.variances
    }

    /// The axes, one after another.
    pub fn to_vec(&self) -> Vec<f64> {
        let d = self.columns;
        self.table.chunks_exact(self.table.len() / d).flat_map(|axis| &axis[..d]).copied().collect()
    }

    fn measure(&mut self) {
        let d = self.columns;
        for (place, column) in self.table.chunks_exact(self.table.len() / d).enumerate() {
            let (axis, products) = column.split_at(d);
            for (own, product) in self.variances.chunks_exact_mut(d).zip(products.chunks_exact(d)) {
                own[place] = f64::kernels().dot(axis, product);
            }
        }
    }

    /// Turns every pair of axes once, to suit the model's variances.
    pub fn sweep(&mut self, weights: &[f64], model: &[f64]) {
        let (d, kernels, height) = (self.columns, f64::kernels(), self.table.len() / self.columns);
        let precisions: Vec<f64> = model
            .iter()
            .enumerate()
            .map(|(place, variance)| weights[place / d] / variance)
            .collect();
        let mut products = vec![0.0; weights.len()];
        for m in 1..d {
            exec::checkpoint();
            let (earlier, later) = self.table.split_at_mut(m * height);
            let second = &mut later[..height];
            for (l, first) in earlier.chunks_exact_mut(height).enumerate() {
                let (mut p, mut q) = (0.0, 0.0);
                for (component, product) in products.iter_mut().enumerate() {
                    let (l, m) = (component * d + l, component * d + m);
                    *product = kernels.dot(&first[..d], &second[(component + 1) * d..][..d]);
                    let contrast = precisions[l] - precisions[m];
                    p += contrast * 0.5 * (self.variances[l] - self.variances[m]);
                    q += contrast * *product;
                }
                let Some((cos, sin)) = best_turn(p, q) else { continue };
                // Three shears make a rotation.
                kernels.axpy(first, sin / (1.0 + cos), second);
                kernels.axpy(second, -sin, first);
                kernels.axpy(first, sin / (1.0 + cos), second);
                for (own, product) in self.variances.chunks_exact_mut(d).zip(&products) {
                    let moved = sin * (2.0 * cos * product + sin * (own[m] - own[l]));
                    (own[l], own[m]) = (own[l] + moved, own[m] - moved);
                }
            }
        }
        self.measure();
    }
}

/// The cosine and sine of the `θ` that minimises `p cos 2θ + q sin 2θ`, if any does.
fn best_turn(p: f64, q: f64) -> Option<(f64, f64)> {
    let largest = p.abs().max(q.abs());
    let (p, q) = largest.is_normal().then(|| (p / largest, q / largest))?;
    let radius = (p * p + q * q).sqrt();
    let greater = (0.5 + 0.5 * p.abs() / radius).sqrt();
    let lesser = 0.5 * q.abs() / (radius * greater);
    let (cos, sin) = if p <= 0.0 { (greater, lesser) } else { (lesser, greater) };
    Some((cos, sin.copysign(-q)))
}
