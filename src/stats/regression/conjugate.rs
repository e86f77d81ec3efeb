//! Preconditioned conjugate gradients on the normal equations, `(A + penalty I) x = right`.
//!
//! Several right-hand sides take their steps together, so that one pass over the rows serves all.

use crate::error::require;
use crate::{MatMut, MatRef, Real, Result, memory};

/// A penalised fit's error is at most its residual over the penalty. This many times the tolerance,
/// beside the coefficients, is allowed for that bound, which is rarely reached.
const BOUND_SLACK: f64 = 1e4;

/// Normal equations for each row of `right`, of whose matrix only the diagonal is at hand.
#[derive(Clone, Copy, Debug)]
pub struct NormalEquations<'a> {
    right: MatRef<'a, f64>,
    diagonal: &'a [f64],
    penalties: &'a [f64],
    least_scaled: f64,
}

/// Where the iteration stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct Solved {
    /// One solution after another.
    pub solutions: Vec<f64>,
    /// How many products were taken.
    pub iterations: usize,
    /// Whether every residual met the tolerance.
    pub is_converged: bool,
}

/// The state of one right-hand side.
struct Iterate {
    penalty: f64,
    is_scaled: bool,
    /// The inverse diagonal, with zeros for the columns that are left out.
    scales: Vec<f64>,
    x: Vec<f64>,
    residual: Vec<f64>,
    /// The residual's product with its preconditioned self, and with its scaled self.
    product: f64,
    size: f64,
}

impl<'a> NormalEquations<'a> {
    /// A column with a `diagonal` of zero is left out. Columns are scaled under a penalty over
    /// `least_scaled`: that speeds a fit, but without one would change which fit has the least norm.
    pub fn new(
        right: MatRef<'a, f64>,
        diagonal: &'a [f64],
        penalties: &'a [f64],
        least_scaled: f64,
    ) -> Result<Self> {
        require!(
            right.shape() == (penalties.len(), diagonal.len()) && right.has_contiguous_rows(),
            "each penalty needs a contiguous right-hand side as long as the diagonal"
        );
        require!(!diagonal.is_empty(), "there must be a column");
        memory::ensure_room::<[f64; 6]>(&[penalties.len(), diagonal.len()])?;
        Ok(NormalEquations { right, diagonal, penalties, least_scaled })
    }

    /// Iterates until each residual, on columns of unit length, is `tolerance` of its right-hand side.
    /// `multiply` writes the product of each row of its first argument with `A`.
    pub fn solve<E>(
        &self,
        tolerance: f64,
        most_iterations: usize,
        mut multiply: impl FnMut(MatRef<f64>, MatMut<f64>) -> std::result::Result<(), E>,
    ) -> std::result::Result<Solved, E> {
        let ((t, d), kernels) = (self.right.shape(), f64::kernels());
        let largest =
            Some(kernels.largest(self.diagonal)).filter(|&size| size > 0.0).unwrap_or(1.0);
        let uniform: Vec<f64> =
            self.diagonal.iter().map(|&own| f64::from(own > 0.0) / largest).collect();
        let (mut steps, mut images) = (vec![0.0; t * d], vec![0.0; t * d]);
        let mut iterates: Vec<Iterate> = (0..t).map(|row| self.start(row)).collect();
        for (iterate, step) in iterates.iter_mut().zip(steps.chunks_exact_mut(d)) {
            iterate.precondition(&uniform, step);
        }
        let allowed: Vec<f64> = iterates.iter().map(|it| tolerance.powi(2) * it.size).collect();
        let mut iterations = 0;
        loop {
            let is_active = |(iterate, &allowed): (&Iterate, &f64)| {
                iterate.size > allowed || iterate.may_stray(BOUND_SLACK * tolerance)
            };
            let active: Vec<bool> = iterates.iter().zip(&allowed).map(is_active).collect();
            let is_converged = !active.contains(&true);
            if is_converged || iterations == most_iterations {
                let solutions = iterates.into_iter().flat_map(|iterate| iterate.x).collect();
                return Ok(Solved { solutions, iterations, is_converged });
            }
            multiply(MatRef::row_major(&steps, t, d), MatMut::row_major(&mut images, t, d))?;
            let pairs = steps.chunks_exact_mut(d).zip(images.chunks_exact_mut(d));
            for ((iterate, (step, image)), active) in iterates.iter_mut().zip(pairs).zip(active) {
                if active {
                    iterate.advance(&uniform, step, image);
                }
            }
            iterations += 1;
        }
    }

    fn start(&self, row: usize) -> Iterate {
        let penalty = self.penalties[row];
        let scale = |&own: &f64| if own > 0.0 { (own + penalty).recip() } else { 0.0 };
        Iterate {
            penalty,
            is_scaled: penalty > self.least_scaled,
            scales: self.diagonal.iter().map(scale).collect(),
            x: vec![0.0; self.diagonal.len()],
            residual: self.right.row(row).to_vec(),
            product: 0.0,
            size: 0.0,
        }
    }
}

impl Iterate {
    /// Writes the preconditioned residual, and measures the residual.
    fn precondition(&mut self, uniform: &[f64], to: &mut [f64]) {
        let mut weigh = |weights: &[f64]| {
            for ((to, residual), weight) in to.iter_mut().zip(&self.residual).zip(weights) {
                *to = residual * weight;
            }
            f64::kernels().dot(to, &self.residual)
        };
        self.size = weigh(&self.scales);
        self.product = if self.is_scaled { self.size } else { weigh(uniform) };
    }

    /// Scaled steps stray from the span of the rows, where only the penalty makes a residual. Whether
    /// that could leave more than this relative error.
    fn may_stray(&self, error: f64) -> bool {
        let counted = self.residual.iter().zip(&self.scales).filter(|(_, scale)| **scale > 0.0);
        self.is_scaled
            && counted.map(|(residual, _)| (residual / self.penalty).powi(2)).sum::<f64>()
                > error.powi(2) * f64::kernels().dot(&self.x, &self.x)
    }

    /// Takes the step, whose product with `A` is `image`, and writes the next one.
    fn advance(&mut self, uniform: &[f64], step: &mut [f64], image: &mut [f64]) {
        let (kernels, before) = (f64::kernels(), self.product);
        kernels.axpy(image, self.penalty, step);
        let curvature = kernels.dot(step, image);
        let length = if curvature > 0.0 { before / curvature } else { 0.0 };
        kernels.axpy(&mut self.x, length, step);
        kernels.axpy(&mut self.residual, -length, image);
        self.precondition(uniform, image);
        let momentum = if before > 0.0 { self.product / before } else { 0.0 };
        step.iter_mut().zip(&*image).for_each(|(step, own)| *step = own + momentum * *step);
    }
}
