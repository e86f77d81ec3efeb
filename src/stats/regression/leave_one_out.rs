//! The leave-one-out residuals of ridge regressions, `(yᵢ - ŷᵢ) / (1 - hᵢ)`, for many penalties at once.
//!
//! On the principal axes, with scores `z` and squared singular values `λ`, a row of weight `w` has the
//! leverage `h = w (base + Σ zⱼ² / (λⱼ + α))`.

use crate::blas::{self, Update};
use crate::error::require;
use crate::exec::{self, pieces};
use crate::stats::Rows;
use crate::stats::principal::Projector;
use crate::stats::rows::add_to;
use crate::{MatMut, MatRef, Result, memory};

/// Ridge regressions of `t` targets with `a` penalties, on `r` principal axes.
#[derive(Clone, Copy, Debug)]
pub struct RidgePath<'a> {
    /// What is taken from each row, and then from its targets.
    pub centre: &'a [f64],
    /// The axes, `r × d`.
    pub axes: MatRef<'a, f64>,
    /// `1 / (λ + α)`, `a × r`.
    pub gains: MatRef<'a, f64>,
    /// The coefficients of the scores, `t a × r`, one target after another.
    pub loadings: MatRef<'a, f64>,
    /// The intercept's part of the leverage of a unit of weight.
    pub base: f64,
}

impl RidgePath<'_> {
    /// The weighted sums of the squared residuals, `t × a`, and if they are to be kept, each row's.
    pub fn leave_one_out(
        &self,
        rows: Rows,
        targets: MatRef<f64>,
        keeps: bool,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let ((r, d), a, t) = (self.axes.shape(), self.gains.rows(), targets.cols());
        rows.require_columns(d)?;
        require!(
            r * a * t > 0
                && self.centre.len() == d + t
                && self.gains.cols() == r
                && self.loadings.shape() == (t * a, r)
                && targets.rows() == rows.len(),
            "the shapes of the regressions do not agree"
        );
        memory::ensure_room::<[f64; 2]>(&[usize::from(keeps), rows.len(), t, a])?;
        let ((centre, levels), block) = (self.centre.split_at(d), Projector::block_len(d));
        let gather = |segment| {
            let mut projector = Projector::new(rows, centre, self.axes)?;
            let (mut sums, mut kept) = (vec![0.0; t * a], Vec::new());
            let (mut scores, mut leverages) = (vec![0.0; block * r], vec![0.0; block * a]);
            let mut fitted = memory::zeros(&[block, t, a])?;
            for range in pieces(segment, block) {
                exec::checkpoint();
                let len = range.len();
                projector.project(range.clone(), MatMut::row_major(&mut scores, len, r))?;
                let multiply = |to: &mut [f64], scores: &[f64], by: MatRef<f64>| {
                    let to = MatMut::row_major(to, len, by.rows());
                    blas::multiply(to, MatRef::row_major(scores, len, r), by.t(), Update::Set);
                };
                multiply(&mut fitted, &scores, self.loadings);
                scores.iter_mut().for_each(|score| *score *= *score);
                multiply(&mut leverages, &scores, self.gains);
                let by_rows = fitted.chunks_exact_mut(t * a).zip(leverages.chunks_exact_mut(a));
                for (row, (fitted, gains)) in range.zip(by_rows) {
                    let weight = rows.weight_of(row);
                    for gain in gains.iter_mut() {
                        *gain = 1.0 / (1.0 - weight * (self.base + *gain)).max(f64::EPSILON);
                    }
                    let by_targets = fitted.chunks_exact_mut(a).zip(sums.chunks_exact_mut(a));
                    for (target, (fitted, sums)) in by_targets.enumerate() {
                        let y = if weight == 0.0 {
                            0.0
                        } else {
                            targets[(row, target)] - levels[target]
                        };
                        for ((value, sum), gain) in fitted.iter_mut().zip(sums).zip(&*gains) {
                            *value = (y - *value) * gain;
                            *sum += weight * *value * *value;
                        }
                    }
                }
                if keeps {
                    kept.extend_from_slice(&fitted[..len * t * a]);
                }
            }
            Ok((sums, kept))
        };
        let cost = (2 * r * (d + a + t * a) + 40 * (d + t * a)) as f64;
        rows.reduce(cost, 4 * block, gather, |total, part| {
            add_to(&mut total.0, &part.0);
            total.1.extend(part.1);
        })
    }
}
