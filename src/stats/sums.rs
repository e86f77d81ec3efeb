//! Sums about fixed centres, and their move to the groups' own means.

use crate::Real;
use crate::linalg::doubled::two_sum;
use crate::stats::moments::{Form, Moments};
use crate::stats::rows::add_to;

/// Sums about fixed centres, which merge by adding. Its `mean` holds the sums, and its matrices
/// their lower triangles by columns.
pub(super) struct Sums(pub Moments);

impl Sums {
    pub fn add(&mut self, other: &Sums) {
        add_to(&mut self.0.weight, &other.0.weight);
        add_to(&mut self.0.mean, &other.0.mean);
        add_to(&mut self.0.scatter, &other.0.scatter);
    }

    pub fn clear(&mut self) {
        let Moments { weight, mean, scatter, .. } = &mut self.0;
        [weight, mean, scatter].into_iter().for_each(|sums| sums.fill(0.0));
    }

    /// Re-centres on the groups' own means: `S ← S - w δ δᵀ`, for `δ = mean - centre`. Also returns the
    /// largest ratio of a sum of squares before to after, which is about how far
    /// cancellation has magnified rounding errors. A variance under its column's `floor` counts as that.
    pub fn centred<T: Real>(self, centres: &[T], floor: Option<&[f64]>) -> (Moments, f64) {
        let Sums(mut moments) = self;
        let (form, d) = (moments.form, moments.columns);
        moments.mirror();
        let step = form.diagonal_step(d);
        let diagonals = |moments: &Moments| -> Vec<f64> {
            let matrices = moments.scatter.chunks_exact(form.entries(d));
            matrices.flat_map(|matrix| matrix.iter().step_by(step).copied()).collect()
        };
        let before = diagonals(&moments);
        for group in 0..moments.groups() {
            let (weight, cells) = (moments.weight[group], group * d..(group + 1) * d);
            if weight > 0.0 {
                let shift: Vec<f64> =
                    moments.mean[cells.clone()].iter().map(|sum| sum / weight).collect();
                moments.add_outer(group, -weight, &shift);
                for (cell, shift) in cells.zip(shift) {
                    (moments.mean[cell], moments.mean_low[cell]) =
                        two_sum(centres[cell].widen(), shift);
                }
            }
        }
        for matrix in moments.scatter.chunks_exact_mut(form.entries(d)) {
            matrix
                .iter_mut()
                .step_by(step)
                .filter(|square| **square < 0.0)
                .for_each(|square| *square = 0.0);
        }
        let total: f64 = moments.weight.iter().sum();
        let least = |cell: usize| {
            let weight = if form == Form::Tied { total } else { moments.weight[cell / d] };
            floor.map_or(0.0, |floor| weight * floor[cell % d])
        };
        let squares = before.into_iter().zip(diagonals(&moments)).enumerate();
        let ratios = squares.map(|(cell, (before, after))| before / after.max(least(cell)));
        let growth = ratios.fold(1.0, f64::max);
        (moments, growth)
    }
}
