//! Newton's step on the nonzero coordinates, with their signs held: `(H + l2) p = r`, where
//! `r = c - (H + l2) x - l1 sign(x)`. A step ends where it would change a sign.

use super::descent::Descent;
use super::hessian::Product;
use crate::{Real, Result, exec};

const MOST_GRADIENT_STEPS: usize = 400;
const LEAST_DAMPING: f64 = 1e-5;
const MOST_HALVINGS: i32 = 10;

fn dot(first: &[f64], second: &[f64]) -> f64 {
    f64::kernels().dot(first, second)
}

impl<P: Product> Descent<'_, P> {
    /// Minimises over the support by its Cholesky factor, and drops each coordinate that reaches zero.
    /// Returns whether the allowance was enough for that.
    pub fn solve_exactly(&mut self, mut support: Vec<usize>) -> Result<bool> {
        let (all, mut residuals) = (support.clone(), self.residuals(&support));
        let place = |j: &usize| all.partition_point(|other| other < j);
        // A step that drops many at once is tried ever more rarely while it fails.
        let (mut wait, mut patience) = (0, 1);
        let mut left = self.allowance;
        while !support.is_empty() && left >= 0.0 {
            let ridge: Vec<f64> = all.iter().map(|&j| self.l2(j)).collect();
            self.factor.cover(&support, &self.x, &mut self.product, |j| ridge[place(&j)])?;
            support.clone_from(&self.factor.members);
            let places: Vec<usize> = support.iter().map(place).collect();
            let residual: Vec<f64> = places.iter().map(|&place| residuals[place]).collect();
            let mut step = residual.clone();
            self.factor.solve(&mut step);
            let share = self.share_before_a_zero(&support, &step);
            if share >= 1.0 {
                self.advance(&support, &step, 1.0);
                break;
            }
            let gain = dot(&residual, &step) * share * (1.0 - share / 2.0);
            let change = (wait == 0).then(|| self.try_step(&support, &step, 1.0, &residual, gain));
            (wait, patience) = match change {
                Some(Some(_)) => (0, 1),
                Some(None) => (patience, 2 * patience),
                None => (wait - 1, patience),
            };
            let change = change.flatten().unwrap_or_else(|| {
                self.advance(&support, &step, share);
                let damped = |i: usize| self.factor.damping * self.diagonal[support[i]] * step[i];
                (0..step.len()).map(|i| share * (residual[i] - damped(i))).collect()
            });
            places.iter().zip(change).for_each(|(&place, change)| residuals[place] -= change);
            support.retain(|&j| self.x[j] != 0.0);
            if support.len() == places.len() {
                break;
            }
            left -= self.factor.cost(&support, &self.x);
        }
        self.product.load(&all, all.iter().map(|&j| self.x[j]));
        Ok(left >= 0.0)
    }

    /// Shrinks the residual by a factor with preconditioned conjugate gradients, and searches along
    /// the step that they find.
    pub fn solve_roughly(&mut self, support: &[usize], reduction: f64) {
        let (start, kernels) = (self.residuals(support), f64::kernels());
        let scales: Vec<f64> =
            support.iter().map(|&j| 1.0 / (self.diagonal[j] + self.l2(j))).collect();
        let precondition = |residual: &[f64]| -> Vec<f64> {
            residual.iter().zip(&scales).map(|(residual, scale)| residual * scale).collect()
        };
        let (mut residual, mut step) = (start.clone(), vec![0.0; support.len()]);
        let mut direction = precondition(&residual);
        let mut size = dot(&residual, &direction);
        let enough = reduction * reduction * size;
        for _ in 0..MOST_GRADIENT_STEPS {
            let mut image = self.multiply(support, &direction);
            let terms = image.iter_mut().zip(&direction).zip(&scales);
            terms.for_each(|((image, entry), scale)| *image += self.damping * entry / scale);
            let curvature = dot(&direction, &image);
            if curvature <= 1e-12 * size {
                break;
            }
            kernels.axpy(&mut step, size / curvature, &direction);
            kernels.axpy(&mut residual, -size / curvature, &image);
            let (mut next, before) = (precondition(&residual), size);
            size = dot(&residual, &next);
            let is_met = |(&j, residual): (&usize, &f64)| residual.abs() <= self.slack(j) / 4.0;
            if size <= enough || support.iter().zip(&residual).all(is_met) {
                break;
            }
            kernels.axpy(&mut next, size / before, &direction);
            direction = next;
        }
        let share = self.share_before_a_zero(support, &step).min(1.0);
        let gain = dot(&start, &step) * share * (1.0 - share / 2.0);
        let mut longer =
            (0..MOST_HALVINGS).map(|i| 0.5f64.powi(i)).take_while(|&long| long > share);
        let taken =
            longer.find(|&long| self.try_step(support, &step, long, &start, gain).is_some());
        if taken.is_none() {
            self.advance(support, &step, share);
        }
        // As in Levenberg and Marquardt's method.
        self.damping = match taken.unwrap_or(share) {
            1.0 => self.damping / 4.0,
            _ => (4.0 * self.damping).clamp(LEAST_DAMPING, 1.0),
        };
        self.product.load(support, support.iter().map(|&j| self.x[j]));
    }

    fn residuals(&self, support: &[usize]) -> Vec<f64> {
        let residual = |&j: &usize| {
            let x = self.x[j];
            self.linear[j] - self.product.entry(j) - self.l2(j) * x - self.l1(j).copysign(x)
        };
        support.iter().map(residual).collect()
    }

    /// `(H + l2) vector` on the support.
    fn multiply(&mut self, support: &[usize], vector: &[f64]) -> Vec<f64> {
        exec::checkpoint();
        self.spent += support.iter().map(|&j| self.product.cost(j)).sum::<f64>();
        self.product.load(support, vector.iter().copied());
        let entry = |(&j, value): (&usize, &f64)| self.product.entry(j) + self.l2(j) * value;
        support.iter().zip(vector).map(entry).collect()
    }

    /// The share of a step at which a coordinate reaches a zero that it may not simply pass.
    fn share_to_zero(&self, j: usize, step: f64) -> f64 {
        let share = -self.x[j] / step;
        if share > 0.0 && (self.penalty.positive || self.l1(j) > 0.0) {
            share
        } else {
            f64::INFINITY
        }
    }

    fn share_before_a_zero(&self, support: &[usize], step: &[f64]) -> f64 {
        let shares = support.iter().zip(step).map(|(&j, &step)| self.share_to_zero(j, step));
        shares.fold(f64::INFINITY, f64::min)
    }

    /// A share of a step, in which each coordinate stops at zero.
    fn projected(&self, support: &[usize], step: &[f64], share: f64) -> Vec<f64> {
        let stop = |(&j, &step): (&usize, &f64)| {
            if self.share_to_zero(j, step) <= share { -self.x[j] } else { share * step }
        };
        support.iter().zip(step).map(stop).collect()
    }

    fn advance(&mut self, support: &[usize], step: &[f64], share: f64) {
        let moves = self.projected(support, step, share);
        support.iter().zip(moves).for_each(|(&j, moved)| self.x[j] += moved);
    }

    /// Takes the projected step if it gains more than `least`, and returns what the residual loses.
    fn try_step(
        &mut self,
        support: &[usize],
        step: &[f64],
        share: f64,
        residual: &[f64],
        least: f64,
    ) -> Option<Vec<f64>> {
        let moves = self.projected(support, step, share);
        let image = self.multiply(support, &moves);
        (dot(residual, &moves) - dot(&moves, &image) / 2.0 > least).then(|| {
            self.advance(support, step, share);
            image
        })
    }
}
