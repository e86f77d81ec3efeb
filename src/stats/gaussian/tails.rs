//! Student's t, as a Gaussian whose precision each row scales by a gamma variable `u`.
//!
//! For `p` observed cells at the squared distance `δ`, and `x = δ / ν`:
//!
//! ```text
//! log density = c(ν, p) + log det U − (ν + p)/2 · ln(1 + x)        E[u] = (ν + p) / (ν + δ)
//! ```
//!
//! So the Gaussians' kernels find `δ` and gather the sums, and this is what lies between.

use std::f64::consts::TAU;

use gramian_kernels::{Posterior, Tile};

use super::Gaussians;
use super::holes::Holes;
use crate::Real;

/// The constants of each component.
pub(super) struct Tails<'a> {
    freedoms: &'a [f64],
    columns: usize,
    /// Log weight plus `log det U`, with the Gaussian's constant.
    peaks: Vec<f64>,
    /// Each component's [`log_gamma_ratio`] for a row that lacks no cell, one, and so on.
    ratios: Vec<Vec<[f64; 3]>>,
}

/// What the estimate of one component's `ν` needs. The derivatives are those of the weighted
/// log-likelihood in `1 / ν`, in which it stays smooth as the t becomes a Gaussian.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TailSums {
    /// The component's share of the rows' weight, without `u`.
    pub weight: f64,
    /// The first derivative.
    pub slope: f64,
    /// Minus the second.
    pub curvature: f64,
}

impl TailSums {
    /// Adds rows, given their sums of `[1, ln(1 + x), b, b²]` for `b = x / (1 + x)`.
    fn add_rows(&mut self, nu: f64, p: f64, ratio: [f64; 3], [weight, log, b, b2]: [f64; 4]) {
        let first = 0.5 * (weight * ratio[1] - log + (nu + p) / nu * b);
        let second = 0.25 * weight * ratio[2] + (0.5 * (nu + p) * b2 - p * b) / (nu * nu);
        self.add(&TailSums {
            weight,
            slope: -nu * nu * first,
            curvature: -nu.powi(3) * (nu * second + 2.0 * first),
        });
    }

    pub(super) fn add(&mut self, other: &TailSums) {
        self.weight += other.weight;
        self.slope += other.slope;
        self.curvature += other.curvature;
    }
}

/// One tile's `x` and `ln(1 + x)`, with a column for each component.
pub(super) struct TailTerms<T> {
    ratios: Tile<T>,
    logs: Tile<T>,
}

impl<'a> Tails<'a> {
    pub fn new(gaussians: &Gaussians<'a>, allows_missing: bool) -> Option<Self> {
        let (freedoms, d) = (gaussians.freedoms?, gaussians.columns);
        let normalised = Gaussians { is_normalised: true, ..*gaussians };
        let ratios = |nu: &f64| {
            (0..=if allows_missing { d } else { 0 })
                .map(|lacking| log_gamma_ratio(0.5 * nu, 0.5 * (d - lacking) as f64))
                .collect()
        };
        Some(Tails {
            freedoms,
            columns: d,
            peaks: (0..freedoms.len()).map(|component| normalised.peak(component)).collect(),
            ratios: freedoms.iter().map(ratios).collect(),
        })
    }

    pub fn terms<T: Real>(&self, tile_rows: usize) -> TailTerms<T> {
        let [ratios, logs] = [(); 2].map(|()| Tile::new(tile_rows, self.freedoms.len()));
        TailTerms { ratios, logs }
    }

    /// Replaces minus half of each `δ` with log weight plus log density.
    pub fn score<T: Real>(&self, scores: &mut Tile<T>, terms: &mut TailTerms<T>, holes: &Holes) {
        let (d, TailTerms { ratios, logs }) = (self.columns, terms);
        ratios.set_rows(scores.rows());
        logs.set_rows(scores.rows());
        for (component, &nu) in self.freedoms.iter().enumerate() {
            let power = |lacking: usize| 0.5 * (nu + (d - lacking) as f64);
            let peak = |lacking: usize| self.peaks[component] + self.ratios[component][lacking][0];
            let (scores, logs) = (scores.col_mut(component), logs.col_mut(component));
            let terms = [ratios.col_mut(component), &mut *logs];
            T::kernels().student_scores(scores, terms, [nu, power(0), peak(0)]);
            for (rows, lacking, adjustments) in holes.by_pattern() {
                let peak = peak(lacking) + adjustments[component];
                for &row in rows {
                    scores[row] = T::of(peak - power(lacking) * logs[row].widen());
                }
            }
        }
    }

    /// Adds the tile to `sums`, and multiplies each share by its row's `E[u]`.
    pub fn reweight<T: Real>(
        &self,
        parts: &mut Tile<T>,
        posterior: Posterior,
        terms: &TailTerms<T>,
        holes: &Holes,
        sums: &mut [TailSums],
    ) {
        let (d, is_root, mut apart) = (self.columns, posterior == Posterior::Root, Vec::new());
        for (component, (&nu, sums)) in self.freedoms.iter().zip(sums).enumerate() {
            let (parts, constants) = (parts.col_mut(component), &self.ratios[component]);
            let (ratios, logs) = (terms.ratios.col(component), terms.logs.col(component));
            // Incomplete rows have another p, so the kernel must not see them.
            for (rows, lacking, _) in holes.by_pattern() {
                let (p, mut totals) = ((d - lacking) as f64, [0.0; 4]);
                for &row in rows {
                    let (part, x) = (std::mem::take(&mut parts[row]).widen(), ratios[row].widen());
                    let (share, inverse) =
                        (if is_root { part * part } else { part }, 1.0 / (1.0 + x));
                    let terms = [1.0, logs[row].widen(), x * inverse, (x * inverse).powi(2)];
                    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += share * term);
                    let u = (nu + p) / nu * inverse;
                    apart.push((row, T::of(part * if is_root { u.sqrt() } else { u })));
                }
                sums.add_rows(nu, p, constants[lacking], totals);
            }
            let factor = (nu + d as f64) / nu;
            let totals = T::kernels().student_reweight(parts, [ratios, logs], posterior, factor);
            sums.add_rows(nu, d as f64, constants[0], totals);
            apart.drain(..).for_each(|(row, part)| parts[row] = part);
        }
    }

    /// `E[1 / u]`, which turns a row's conditional scale matrix into its covariance.
    pub fn inflation(&self, terms: &TailTerms<f64>, cell: (usize, usize), lacking: usize) -> f64 {
        let nu = self.freedoms[cell.1];
        let excess = nu + (self.columns - lacking) as f64 - 2.0;
        nu * (1.0 + terms.ratios.view()[cell]) / excess.max(0.0)
    }
}

/// `ln Γ(a + h) − ln Γ(a) − h ln a`, and two derivatives in `a`, in terms that do not cancel.
fn log_gamma_ratio(a: f64, h: f64) -> [f64; 3] {
    let (sum, log, upper, lower) = (a + h, (h / a).ln_1p(), stirling(a + h), stirling(a));
    let leading = [
        (sum - 0.5) * log - h,
        log - h / a + h / (2.0 * a * sum),
        h * (h - (a + sum) / (2.0 * sum)) / (a * a * sum),
    ];
    [0, 1, 2].map(|order| leading[order] + (upper[order] - lower[order]))
}

/// `ln Γ(a)` less Stirling's approximation, and two derivatives.
fn stirling(a: f64) -> [f64; 3] {
    const SERIES: [f64; 5] = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0];
    // The series needs a large argument, which Γ(a + 1) = a Γ(a) reaches.
    if a < 16.0 {
        let ([_, first, second], product) = (stirling(a + 1.0), a * (a + 1.0));
        return [
            libm::lgamma(a) - ((a - 0.5) * a.ln() - a + 0.5 * TAU.ln()),
            first + a.recip().ln_1p() - (a + 0.5) / product,
            second + 0.5 / (product * product),
        ];
    }
    let mut sums = [0.0; 3];
    for (index, coefficient) in SERIES.into_iter().enumerate().rev() {
        let (power, term) = (2.0 * index as f64 + 1.0, coefficient / a.powi(2 * index as i32 + 1));
        sums[0] += term;
        sums[1] -= power * term / a;
        sums[2] += power * (power + 1.0) * term / (a * a);
    }
    sums
}
