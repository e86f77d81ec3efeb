//! Missing cells, integrated out exactly.
//!
//! With precision `P` and missing columns `m`, only `P_mm` needs a factor. Its inverse is the
//! conditional covariance; the row completed by its conditional mean has the Mahalanobis distance of
//! its observed part; and `log det Σ_oo = log det Σ + log det P_mm`. So each Gaussian fills the holes
//! in its own way, and then the kernels for complete rows do the rest. The small factors are found
//! once for each pattern in a tile, with the Gaussians across the lanes.

use std::ops::Range;

use gramian_kernels::{Aligned, Substitution, Tile, Whitener};

use super::{Gaussians, precisions};
use crate::linalg::matrix::length;
use crate::stats::moments::Form;
use crate::{Real, Result, exec, memory};

/// Above this variance inflation `P_mm` has lost too many digits, and its factor is found from the
/// rows of the Gaussian's own factor, which have the square root of its condition.
const MOST_INFLATION: f64 = 1e5;

/// Gaussians, laid out for conditioning.
pub(super) struct Conditioner<'a> {
    gaussians: Gaussians<'a>,
    lanes: usize,
    /// For each vector of Gaussians, their precisions and their means. None if they are diagonal.
    packs: Vec<(Aligned<f64>, Aligned<f64>)>,
    is_near_singular: Vec<bool>,
}

impl<'a> Conditioner<'a> {
    pub fn new(gaussians: Gaussians<'a>) -> Result<Self> {
        let (Gaussians { form, columns: d, .. }, k, lanes) =
            (gaussians, gaussians.count(), f64::kernels().lanes());
        let mut conditioner =
            Conditioner { gaussians, lanes, packs: Vec::new(), is_near_singular: vec![false; k] };
        if form == Form::Diagonal {
            return Ok(conditioner);
        }
        memory::ensure_room::<f64>(&[k.next_multiple_of(lanes), d, d])?;
        let precisions = precisions(form, d, gaussians.factors)?;
        for first in (0..k).step_by(lanes) {
            let (mut packed, mut means) =
                (Aligned::zeros(d * d * lanes), Aligned::zeros(d * lanes));
            for lane in 0..lanes {
                let component = (first + lane).min(k - 1);
                let (precision, mean) =
                    (&precisions[form.range(component, d)], gaussians.mean(component));
                packed[lane..]
                    .iter_mut()
                    .step_by(lanes)
                    .zip(precision)
                    .for_each(|(to, from)| *to = *from);
                means[lane..]
                    .iter_mut()
                    .step_by(lanes)
                    .zip(mean)
                    .for_each(|(to, from)| *to = *from);
                let mut diagonals =
                    precision.iter().step_by(d + 1).zip(gaussians.factor_diagonal(component));
                conditioner.is_near_singular[component] = diagonals
                    .any(|(precision, factor)| *precision > MOST_INFLATION * factor * factor);
            }
            conditioner.packs.push((packed, means));
        }
        Ok(conditioner)
    }

    /// The Gaussians in one pack.
    fn components(&self, pack: usize) -> Range<usize> {
        pack * self.lanes..self.gaussians.count().min((pack + 1) * self.lanes)
    }

    /// Writes the Cholesky factors of one pack's `P_mm`. A near-singular Gaussian also leaves, in
    /// `bases`, an orthonormal basis of the rows `m` of its factor, by modified Gram-Schmidt.
    fn factor(&self, pack: usize, missing: &[u32], l: &mut Vec<f64>, bases: &mut Vec<f64>) {
        let (kernels, lanes, d, m) =
            (f64::kernels(), self.lanes, self.gaussians.columns, missing.len());
        l.clear();
        for &row in missing {
            let row = &self.packs[pack].0[row as usize * d * lanes..];
            missing
                .iter()
                .for_each(|&col| l.extend_from_slice(&row[col as usize * lanes..][..lanes]));
        }
        kernels.lanes_cholesky(l, m, Default::default());
        bases.clear();
        for (lane, component) in self
            .components(pack)
            .enumerate()
            .filter(|&(_, component)| self.is_near_singular[component])
        {
            let start = bases.len();
            for (row, &col) in missing.iter().enumerate() {
                bases.extend_from_slice(self.gaussians.triangle(component).row(col as usize));
                let (earlier, next) = bases[start..].split_at_mut(row * d);
                for (place, basis) in earlier.chunks_exact(d).enumerate() {
                    l[(row * m + place) * lanes + lane] = remove(next, basis);
                }
                let size = length(next);
                l[row * (m + 1) * lanes + lane] = size;
                kernels.scale(next, size.recip());
            }
        }
    }
}

/// Takes from a vector its part along a unit one, and returns the size of that part.
fn remove(vector: &mut [f64], unit: &[f64]) -> f64 {
    let part = f64::kernels().dot(vector, unit);
    f64::kernels().axpy(vector, -part, unit);
    part
}

/// The rows of a tile that lack the same columns.
struct Pattern {
    /// Its part of [`Holes::rows`].
    rows: Range<usize>,
    /// Its part of [`Holes::columns`].
    columns: Range<usize>,
}

/// One tile's missing cells, and what each Gaussian makes of them.
#[derive(Default)]
pub(super) struct Holes {
    /// The incomplete rows, by pattern.
    pub rows: Vec<usize>,
    columns: Vec<u32>,
    patterns: Vec<Pattern>,
    /// Each hole's row and column, by pattern and then by row.
    pub cells: Vec<(usize, usize)>,
    /// Each hole's conditional mean under each Gaussian.
    pub fills: Vec<f64>,
    /// What each pattern adds to each Gaussian's log-density.
    adjustments: Vec<f64>,
    l: Vec<f64>,
    bases: Vec<f64>,
    solved: Vec<f64>,
}

impl Holes {
    /// Finds the holes, and returns whether there are any.
    pub fn find<T: Real>(&mut self, tile: &Tile<T>) -> bool {
        let Holes { rows, columns, patterns, cells, .. } = self;
        let has_nan = |col: &usize| T::kernels().dot(tile.col(*col), tile.col(*col)).is_nan();
        let suspects: Vec<(u32, &[T])> =
            (0..tile.cols()).filter(has_nan).map(|col| (col as u32, tile.col(col))).collect();
        let (mut found, mut len) = (Vec::new(), 0);
        columns.resize(tile.rows() * suspects.len() + 1, 0);
        for row in 0..if suspects.is_empty() { 0 } else { tile.rows() } {
            let start = len;
            for (col, cells) in &suspects {
                columns[len] = *col;
                len += usize::from(cells[row].is_nan());
            }
            if len > start {
                // Sorting by a hash brings equal patterns together, and is quicker than by themselves.
                let hash = columns[start..len].iter().fold(0u64, |hash, &col| {
                    (hash ^ u64::from(col + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                });
                found.push((hash, row, start, len));
            }
        }
        found.sort_unstable();
        rows.clear();
        patterns.clear();
        cells.clear();
        for group in
            found.chunk_by(|first, second| columns[first.2..first.3] == columns[second.2..second.3])
        {
            let missing = group[0].2..group[0].3;
            for &(_, row, ..) in group {
                rows.push(row);
                cells.extend(columns[missing.clone()].iter().map(|&col| (row, col as usize)));
            }
            patterns.push(Pattern { rows: rows.len() - group.len()..rows.len(), columns: missing });
        }
        !rows.is_empty()
    }

    /// Writes the scores of a tile whose holes have been found.
    pub fn score<T: Real>(
        &mut self,
        conditioner: &Conditioner,
        whiteners: &[Whitener<T>],
        tile: &mut Tile<T>,
        scores: &mut Tile<T>,
        strip: &mut [T],
    ) {
        let k = whiteners.len();
        self.condition(conditioner, tile);
        for (component, whitener) in whiteners.iter().enumerate() {
            self.fill(tile, component, k);
            let scores = scores.col_mut(component);
            T::kernels().log_density(scores, tile, whitener, strip, Default::default());
            if conditioner.gaussians.is_normalised {
                for (pattern, adjustments) in
                    self.patterns.iter().zip(self.adjustments.chunks_exact(k))
                {
                    self.rows[pattern.rows.clone()]
                        .iter()
                        .for_each(|&row| scores[row] += T::of(adjustments[component]));
                }
            }
        }
    }

    /// Each scored pattern's rows, how many cells they lack, and its term of each Gaussian's log-density.
    pub fn by_pattern(&self) -> impl Iterator<Item = (&[usize], usize, &[f64])> {
        let k = (self.adjustments.len() / self.patterns.len().max(1)).max(1);
        (self.patterns.iter().zip(self.adjustments.chunks_exact(k))).map(|(pattern, terms)| {
            (&self.rows[pattern.rows.clone()], pattern.columns.len(), terms)
        })
    }

    /// Puts the conditional means of one Gaussian, of `k`, in the holes.
    pub fn fill<T: Real>(&self, tile: &mut Tile<T>, component: usize, k: usize) {
        let mut cells = tile.view_mut();
        self.cells
            .iter()
            .zip(self.fills.chunks_exact(k))
            .for_each(|(&cell, fills)| cells[cell] = T::of(fills[component]));
    }

    fn condition<T: Real>(&mut self, conditioner: &Conditioner, tile: &Tile<T>) {
        let (Conditioner { gaussians, lanes, .. }, kernels) = (conditioner, f64::kernels());
        let (k, d, lanes, half_log_tau) =
            (gaussians.count(), gaussians.columns, *lanes, 0.5 * std::f64::consts::TAU.ln());
        let Holes { fills, adjustments, l, bases, solved, .. } = self;
        fills.resize(self.cells.len() * k, 0.0);
        adjustments.resize(self.patterns.len() * k, 0.0);
        let (mut first_hole, mut cells, mut white, view) =
            (0, vec![0.0; d], vec![0.0; d], tile.view());
        for (pattern, adjustments) in self.patterns.iter().zip(adjustments.chunks_exact_mut(k)) {
            let (missing, rows) =
                (&self.columns[pattern.columns.clone()], &self.rows[pattern.rows.clone()]);
            let m = missing.len();
            let fills = &mut fills[first_hole * k..][..rows.len() * m * k];
            first_hole += rows.len() * m;
            if gaussians.form == Form::Diagonal {
                for (component, adjustment) in adjustments.iter_mut().enumerate() {
                    *adjustment = m as f64 * half_log_tau
                        - log_product(
                            missing.iter().map(|&col| gaussians.factor(component)[col as usize]),
                        );
                    let means =
                        missing.iter().cycle().map(|&col| gaussians.mean(component)[col as usize]);
                    fills[component..]
                        .iter_mut()
                        .step_by(k)
                        .zip(means)
                        .for_each(|(fill, mean)| *fill = mean);
                }
                continue;
            }
            if m > 32 {
                exec::checkpoint();
            }
            solved.resize(m * lanes, 0.0);
            for (pack, (precisions, means)) in conditioner.packs.iter().enumerate() {
                let components = conditioner.components(pack);
                conditioner.factor(pack, missing, l, bases);
                for (lane, adjustment) in adjustments[components.clone()].iter_mut().enumerate() {
                    *adjustment = m as f64 * half_log_tau
                        - log_product(l[lane..].iter().step_by((m + 1) * lanes).copied());
                }
                for (&row, fills) in rows.iter().zip(fills.chunks_exact_mut(m * k)) {
                    (0..d).for_each(|col| cells[col] = view[(row, col)].widen());
                    kernels.lanes_pull(solved, precisions, means, &cells, missing);
                    kernels.lanes_substitute(l, m, Substitution::Lower, solved);
                    let careful = components
                        .clone()
                        .enumerate()
                        .filter(|&(_, component)| conditioner.is_near_singular[component]);
                    for ((lane, component), bases) in careful.zip(bases.chunks_exact(m * d)) {
                        white.fill(0.0);
                        for (col, (cell, mean)) in cells
                            .iter()
                            .zip(gaussians.mean(component))
                            .enumerate()
                            .filter(|(_, (cell, _))| !cell.is_nan())
                        {
                            kernels.axpy(
                                &mut white[col..],
                                mean - cell,
                                &gaussians.triangle(component).row(col)[col..],
                            );
                        }
                        bases.chunks_exact(d).enumerate().for_each(|(place, basis)| {
                            solved[place * lanes + lane] = remove(&mut white, basis)
                        });
                    }
                    kernels.lanes_substitute(l, m, Substitution::LowerTransposed, solved);
                    for ((&col, shifts), fills) in missing
                        .iter()
                        .zip(solved.chunks_exact(lanes))
                        .zip(fills.chunks_exact_mut(k))
                    {
                        let terms = shifts.iter().zip(&means[col as usize * lanes..]);
                        fills[components.clone()]
                            .iter_mut()
                            .zip(terms)
                            .for_each(|(fill, (shift, mean))| *fill = mean + shift);
                    }
                }
            }
        }
    }

    /// Gives `visit` each pattern's rows and missing columns, a Gaussian, and the entries of its
    /// conditional covariance by their places among those columns.
    pub fn covariances(
        &mut self,
        conditioner: &Conditioner,
        mut visit: impl FnMut(&[usize], &[u32], usize, Covariance),
    ) {
        let (kernels, lanes, gaussians) =
            (f64::kernels(), conditioner.lanes, &conditioner.gaussians);
        let Holes { l, bases, solved, .. } = self;
        for pattern in &self.patterns {
            let (missing, rows) =
                (&self.columns[pattern.columns.clone()], &self.rows[pattern.rows.clone()]);
            let m = missing.len();
            if gaussians.form == Form::Diagonal {
                (0..gaussians.count()).for_each(|component| {
                    visit(
                        rows,
                        missing,
                        component,
                        Covariance::Diagonal(gaussians.factor(component), missing),
                    )
                });
            }
            for pack in 0..conditioner.packs.len() {
                conditioner.factor(pack, missing, l, bases);
                solved.clear();
                solved.resize(m * m * lanes, 0.0);
                (0..m).for_each(|place| solved[place * (m + 1) * lanes..][..lanes].fill(1.0));
                kernels.lanes_substitute(l, m, Substitution::Lower, solved);
                kernels.lanes_substitute(l, m, Substitution::LowerTransposed, solved);
                for (lane, component) in conditioner.components(pack).enumerate() {
                    visit(rows, missing, component, Covariance::Dense(&solved[lane..], m, lanes));
                }
            }
        }
    }
}

/// A conditional covariance.
pub(super) enum Covariance<'a> {
    /// The Gaussian's factor, and the missing columns.
    Diagonal(&'a [f64], &'a [u32]),
    /// The entries, the number of missing columns, and the stride between entries.
    Dense(&'a [f64], usize, usize),
}

impl Covariance<'_> {
    #[inline]
    pub fn entry(&self, row: usize, col: usize) -> f64 {
        match *self {
            Covariance::Diagonal(factor, missing) if row == col => {
                factor[missing[row] as usize].powi(-2)
            }
            Covariance::Diagonal(..) => 0.0,
            Covariance::Dense(entries, order, step) => entries[(row * order + col) * step],
        }
    }
}

/// The logarithm of a product, by as few logarithms as its range allows.
pub(super) fn log_product(factors: impl Iterator<Item = f64>) -> f64 {
    let (mut log, mut product) = (0.0, 1.0);
    for factor in factors {
        product *= factor;
        if !(1e-100..1e100).contains(&product) {
            (log, product) = (log + f64::ln(product), 1.0);
        }
    }
    log + f64::ln(product)
}
