//! Quadratics with an elastic-net penalty: the lasso, non-negative least squares, and the steps of
//! proximal Newton.
//!
//! ```text
//! minimise  ½ xᵀ H x − cᵀ x + α Σ (l1ⱼ |xⱼ| + ½ l2ⱼ xⱼ²),  perhaps over x ≥ 0
//! ```
//!
//! An iteration checks the optimality conditions of every coordinate, and then runs coordinate
//! descent on a working set. Descent soon finds the signs, but correlated columns make it slow to
//! find the values. With the signs fixed the problem is a linear system, which `support` solves.

mod columns;
mod descent;
mod factor;
mod hessian;
mod support;

pub use columns::{Columns, WeightedColumns, centred_columns};
pub use hessian::Hessian;

use crate::error::require;
use crate::{Result, exec, memory};
use descent::Descent;
use hessian::{MatrixProduct, Product};

/// The smooth part of a problem, and where to start.
#[derive(Clone, Copy, Debug)]
pub struct Quadratic<'a> {
    /// `H`, which is positive semidefinite.
    pub hessian: Hessian<'a>,
    /// `c`, or `c - H start` if `is_about_start`.
    pub linear: &'a [f64],
    /// For least squares `yᵀy`, which the duality gap needs. It also sets the scale of rounding.
    pub squares: f64,
    /// The first guess.
    pub start: &'a [f64],
    /// Whether `linear` is the slope at `start`, as in a step of Newton's method, and not at zero.
    pub is_about_start: bool,
}

/// A penalty, at each of several strengths, and when to stop.
#[derive(Clone, Copy, Debug)]
pub struct Penalty<'a> {
    /// The strengths. Each solution is the start of the next.
    pub alphas: &'a [f64],
    /// Each coordinate's factor on its magnitude.
    pub l1: &'a [f64],
    /// Each coordinate's factor on half its square.
    pub l2: &'a [f64],
    /// Whether no coordinate may be negative.
    pub positive: bool,
    /// By how much, times the strength, each optimality condition may fail beyond rounding.
    pub slack: &'a [f64],
    /// A duality gap under this share of `yᵀy` is also enough.
    pub gap: f64,
    /// The most iterations at each strength.
    pub most_iterations: usize,
}

/// The solutions at each strength.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path {
    /// The coordinates that are not always zero, in order.
    pub coordinates: Vec<usize>,
    /// Their values, one strength after another.
    pub values: Vec<f64>,
    /// The duality gaps.
    pub gaps: Vec<f64>,
    /// The iterations.
    pub iterations: Vec<usize>,
    /// Whether those were enough at every strength.
    pub is_converged: bool,
}

/// Solves independent problems side by side.
pub fn paths(problems: &[Quadratic], penalty: Penalty) -> Result<Vec<Path>> {
    let mut paths = vec![Path::default(); problems.len()];
    let entries: usize = problems.iter().map(|problem| problem.hessian.stored()).sum();
    exec::run(50.0 * entries as f64 * penalty.alphas.len() as f64, || {
        exec::try_for_each(problems.iter().zip(&mut paths), |(problem, path)| {
            problem.path(penalty).map(|found| *path = found)
        })
    })?;
    Ok(paths)
}

impl Quadratic<'_> {
    /// Solves at each strength in turn.
    pub fn path(&self, penalty: Penalty) -> Result<Path> {
        let Penalty { alphas, l1, l2, slack, .. } = penalty;
        let order = self.hessian.order()?;
        require!(
            [self.linear, self.start, l1, l2, slack].iter().all(|vector| vector.len() == order),
            "each vector must have an entry for each of the {order} coordinates"
        );
        require!(
            [alphas, l1, l2, slack, &[self.squares]]
                .iter()
                .all(|vector| vector.iter().all(|value| (0.0..f64::INFINITY).contains(value))),
            "the penalties must be finite and not negative"
        );
        require!(
            self.linear.iter().chain(self.start).all(|value| value.is_finite()),
            "the coefficients or their slopes are not finite"
        );
        match self.hessian {
            Hessian::Matrix(matrix) => self.follow(MatrixProduct::new(matrix), penalty),
            Hessian::Columns(columns) => self.follow(columns.product()?, penalty),
        }
    }

    fn follow(&self, product: impl Product, penalty: Penalty) -> Result<Path> {
        let mut descent = Descent::new(product, self, penalty);
        let mut path = Path { is_converged: true, ..Path::default() };
        let (mut solutions, mut is_used) = (Vec::new(), vec![false; self.start.len()]);
        if let Some(&first) = penalty.alphas.first().filter(|_| !self.is_about_start) {
            descent.approach(first)?;
        }
        for &alpha in penalty.alphas {
            let (iterations, is_converged) = descent.solve(alpha)?;
            path.iterations.push(iterations);
            path.is_converged &= is_converged;
            path.gaps.push(descent.duality_gap());
            let nonzero = descent.x.iter().copied().enumerate().filter(|&(_, value)| value != 0.0);
            solutions.push(nonzero.inspect(|&(j, _)| is_used[j] = true).collect::<Vec<_>>());
        }
        path.coordinates = (0..is_used.len()).filter(|&j| is_used[j]).collect();
        let width = path.coordinates.len();
        path.values = memory::zeros(&[solutions.len(), width])?;
        for (row, solution) in solutions.into_iter().enumerate() {
            for (j, value) in solution {
                path.values[row * width + path.coordinates.partition_point(|&used| used < j)] =
                    value;
            }
        }
        Ok(path)
    }
}
