//! The Gaussians' part in the EM pass.
//!
//! Sums are taken about the Gaussians' present means, or about one centre among them. If the new
//! means turn out so far from there that the scatter lost digits, the pass runs again about those.

use std::ops::Range;

use gramian_kernels::{Posterior, Tile};

use super::Gaussians;
use super::holes::{Conditioner, Holes};
use super::scorer::{Scorer, Scratch, row_cost, whiteners};
use super::screen::{Purpose, Screen};
use super::tails::{TailSums, TailTerms, Tails};
use crate::linalg::cholesky;
use crate::stats::em::{self, Current, Worker};
use crate::stats::gatherer::{Batch, Gatherer, Spares, is_wide};
use crate::stats::moments::{Form, Moments};
use crate::stats::reader::{Working, rounded, tile_rows};
use crate::stats::sums::Sums;
use crate::stats::{Assignment, Rows};
use crate::{Error, MatMut, MatRef, Real, Result, memory};

/// In what precision a pass works its tiles. Sums over many rows are always in `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// `f32` rows in `f32` where that is accurate, which leaves noise of about 1e-6 in the mean likelihood.
    OfRows,
    /// Always `f64`.
    Double,
}

/// `f32` sums move into `f64` after this many rows.
const SINGLE_RUN: usize = 4096;
/// Tiles are worked in `f32` only if offsets and correlations magnify its rounding by less than this.
const SINGLE_GROWTH: f64 = 1e3;
/// Scales within this factor of one keep every product that `f32` forms normal.
const SINGLE_RANGE: f64 = 1e9;

impl Gaussians<'_> {
    /// Returns each component's moments under its posterior, in any form, and the weighted sum of
    /// the log-likelihoods. An assigned row's likelihood is its joint density with its component.
    ///
    /// Missing cells are integrated out, and the moments include their conditional covariances.
    pub fn pass(
        &self,
        rows: Rows,
        form: Form,
        assignment: Assignment,
        precision: Precision,
    ) -> Result<(Moments, f64)> {
        let (moments, totals) = self.gather(rows, form, assignment, precision)?;
        Ok((moments, totals.likelihood))
    }

    /// Does the same [with tails](Self::with_tails), in `f64`. A row's weight in the moments is
    /// multiplied by its expected precision `u`, but not in its conditional covariances.
    pub fn student_pass(
        &self,
        rows: Rows,
        form: Form,
        assignment: Assignment,
    ) -> Result<(Moments, Vec<TailSums>, f64)> {
        let (moments, totals) = self.gather(rows, form, assignment, Precision::Double)?;
        Ok((moments, totals.tails, totals.likelihood))
    }

    fn gather(
        &self,
        rows: Rows,
        form: Form,
        assignment: Assignment,
        precision: Precision,
    ) -> Result<(Moments, Totals)> {
        rows.require_columns(self.columns)?;
        rows.require_codes(assignment.labels, self.count())?;
        memory::ensure_room::<[f64; 6]>(&form.shape(self.count(), self.columns))?;
        rows.complete_first(|rows| {
            let is_single = precision == Precision::OfRows
                && rows.is_single()
                && !rows.allows_missing
                && self.suit_single(rows);
            let dense_cost = pass_cost(self, form) * if is_single { 0.5 } else { 1.0 };
            let screen = (assignment.labels.is_none() && self.freedoms.is_none())
                .then(|| Screen::if_it_pays(self, rows, Purpose::Fit(assignment.hard), dense_cost))
                .flatten();
            if is_single && screen.is_none() {
                match Pass::<f32>::new(self, rows, form, assignment, None)?.run() {
                    Ok(outcome) if suit_single(&outcome.0) => return Ok(outcome),
                    Err(error @ Error::Cell { value, .. }) if !value.is_finite() => {
                        return Err(error);
                    }
                    _ => {}
                }
            }
            let (moments, totals) =
                Pass::<f64>::new(self, rows, form, assignment, screen)?.run()?;
            moments.refuse_underflow(rows, |_| true).map(|()| (moments, totals))
        })
    }

    fn suit_single(&self, rows: Rows) -> bool {
        let heaviest = rows.weight.map_or(1.0, |weight| weight.iter().copied().fold(0.0, f64::max));
        let suits = |component: usize, col: usize| {
            let row = match self.form {
                Form::Diagonal => &self.factor(component)[col..=col],
                _ => &self.triangle(component).row(col)[col..],
            };
            // The reciprocal of the column's deviation, given all the others.
            let sharpness = f64::kernels().dot(row, row).sqrt();
            in_single_range(sharpness)
                && sharpness * self.mean(component)[col].abs() < SINGLE_GROWTH
                && (sharpness / row[0]).powi(2) < SINGLE_GROWTH
        };
        (1e-4..1e4).contains(&heaviest)
            && self.live().all(|component| (0..self.columns).all(|col| suits(component, col)))
    }
}

/// The floating-point operations of scoring a row under every Gaussian, and adding it to their sums.
fn pass_cost(gaussians: &Gaussians, form: Form) -> f64 {
    let (k, d) = (gaussians.count(), gaussians.columns);
    row_cost(gaussians)
        + (form.shape(k, d).iter().product::<usize>() + 2 * k * d + 80 * k + 20 * d) as f64
}

fn in_single_range(scale: f64) -> bool {
    (1.0 / SINGLE_RANGE..SINGLE_RANGE).contains(&scale)
}

/// Whether moments gathered in `f32` can be believed.
fn suit_single(moments: &Moments) -> bool {
    let (form, d) = (moments.form, moments.columns);
    let weights =
        if form == Form::Tied { &vec![moments.weight.iter().sum()] } else { &moments.weight };
    weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0).all(|(group, weight)| {
        let is_well_conditioned = || {
            let mut factor = moments.scatter[form.range(group, d)].to_vec();
            cholesky::factor_in_place(MatMut::col_major(&mut factor, d, d)).is_ok()
                && moments
                    .squares(group)
                    .zip(factor.iter().step_by(d + 1))
                    .all(|(square, pivot)| square < SINGLE_GROWTH * pivot * pivot)
        };
        moments.squares(group).all(|square| in_single_range((square / weight).sqrt()))
            && (form == Form::Diagonal || is_well_conditioned())
    })
}

/// What a pass sums beside the moments.
struct Totals {
    likelihood: f64,
    /// Empty for Gaussians.
    tails: Vec<TailSums>,
}

struct Pass<'a, T> {
    rows: Rows<'a>,
    form: Form,
    assignment: Assignment<'a>,
    scorer: Scorer<T>,
    /// If most scores can be skipped.
    screen: Option<Screen>,
    /// If cells may be missing.
    conditioner: Option<Conditioner<'a>>,
    tails: Option<Tails<'a>>,
    floor: Option<&'a [f64]>,
    filler: Vec<T>,
    /// Where each component's sums are taken about.
    centres: Vec<T>,
    /// Whether those are all the linear scorer's centre.
    shared: bool,
    row_cost: f64,
}

impl<'a, T: Working> Pass<'a, T> {
    fn new(
        gaussians: &Gaussians<'a>,
        rows: Rows<'a>,
        form: Form,
        assignment: Assignment<'a>,
        screen: Option<Screen>,
    ) -> Result<Self> {
        let conditioner = rows.allows_missing.then(|| Conditioner::new(*gaussians)).transpose()?;
        let scorer = if rows.allows_missing {
            Scorer::Separate(whiteners(gaussians))
        } else {
            Scorer::new(gaussians, true)
        };
        let (centres, shared) = match &scorer {
            Scorer::Linear(linear) if form == gaussians.form && screen.is_none() => {
                (linear.centre.repeat(gaussians.count()), true)
            }
            _ => (rounded(gaussians.means), false),
        };
        let dense_cost = pass_cost(gaussians, form) * if rows.allows_missing { 4.0 } else { 1.0 };
        let row_cost = screen.as_ref().map_or(dense_cost, Screen::row_cost);
        Ok(Pass {
            rows,
            form,
            assignment,
            scorer,
            screen,
            conditioner,
            tails: Tails::new(gaussians, rows.allows_missing),
            floor: gaussians.floor,
            filler: rounded(&gaussians.centre()),
            centres,
            shared,
            row_cost,
        })
    }

    fn run(mut self) -> Result<(Moments, Totals)> {
        let most_growth = if T::DOUBLE { 1e4 } else { 64.0 };
        // Each retry centres on the means just found. The second's centres are right to rounding, and
        // the third's give a constant column a scatter of exactly zero.
        let mut tries = 3;
        loop {
            let spares = Spares::default();
            let merge = |total: &mut (Sums, Totals), part: (Sums, Totals)| {
                total.0.add(&part.0);
                total.1.likelihood += part.1.likelihood;
                total.1.tails.iter_mut().zip(&part.1.tails).for_each(|(to, from)| to.add(from));
                spares.keep(part.0);
            };
            let ample = (self.screen.as_ref())
                .map_or((16 * self.rows.columns()).clamp(1024, 2048), Screen::segment_rows);
            // Short segments cost more to merge, but few rows must still be shared among threads.
            let least_rows = (self.rows.len() / 4).clamp(400, ample);
            let (sums, totals) = self.rows.reduce(
                self.row_cost,
                least_rows,
                |segment| self.gather(segment, &spares),
                merge,
            )?;
            drop(spares);
            let (moments, growth) = sums.centred(&self.centres, self.floor);
            if !moments.is_finite() {
                return Err(self.rows.culprit(0..self.rows.len()));
            }
            let means = rounded(&moments.mean);
            tries -= 1;
            if growth <= most_growth || tries == 0 || means == self.centres {
                return Ok((moments, totals));
            }
            (self.centres, self.shared) = (means, false);
        }
    }

    fn gather(&self, segment: Range<usize>, spares: &Spares<T>) -> Result<(Sums, Totals)> {
        let (n, d) = (self.rows.len(), self.rows.columns());
        let k = self.centres.len() / d;
        if let Some(screen) = &self.screen {
            let centres: Vec<f64> = self.centres.iter().map(|centre| centre.widen()).collect();
            let mut sums = spares.sums(self.form, k, d)?;
            return screen
                .gather(self.rows, segment, &centres, &mut sums)
                .map(|likelihood| (sums, Totals { likelihood, tails: Vec::new() }));
        }
        let is_wide = self.form != Form::Diagonal && is_wide::<T>(d);
        // Very wide rows and diagonal sums gain more from a long tile than from the first-level cache.
        let is_long = is_wide && d > 128 || self.shared && self.form == Form::Diagonal && d <= 64;
        let len = match is_long {
            true => tile_rows::<T>(1, 0, n),
            false => tile_rows::<T>(d, k, n),
        };
        let mut worker = GaussianWorker {
            pass: self,
            tile_rows: len,
            is_wide,
            scratch: self.scorer.scratch(d, len),
            gatherer: Gatherer::new(self.form, &self.centres, d, self.shared, len, spares)?,
            holes: Holes::default(),
            tail_terms: self.tails.as_ref().map(|tails| tails.terms(len)),
            tail_sums: vec![TailSums::default(); self.tails.as_ref().map_or(0, |_| k)],
            completed: Vec::new(),
            undrained_rows: 0,
        };
        let likelihood = em::run(&mut worker, self.rows, segment, self.assignment)?;
        Ok((worker.gatherer.finish(spares), Totals { likelihood, tails: worker.tail_sums }))
    }
}

struct GaussianWorker<'a, T> {
    pass: &'a Pass<'a, T>,
    tile_rows: usize,
    /// Whether the scatter needs each row contiguous.
    is_wide: bool,
    scratch: Scratch<T>,
    gatherer: Gatherer<'a, T>,
    holes: Holes,
    tail_terms: Option<TailTerms<T>>,
    tail_sums: Vec<TailSums>,
    /// Wide rows, with one Gaussian's conditional means in their holes.
    completed: Vec<T>,
    undrained_rows: usize,
}

impl<T: Working> Worker<T> for GaussianWorker<'_, T> {
    fn components(&self) -> usize {
        self.pass.centres.len() / self.pass.filler.len()
    }

    fn tile_rows(&self) -> usize {
        self.tile_rows
    }

    fn filler(&self) -> &[T] {
        &self.pass.filler
    }

    fn posterior(&self) -> Posterior {
        self.gatherer.posterior()
    }

    fn score(&mut self, current: &mut Current<T>) -> Result<bool> {
        let Current { tile, scores, common, lookahead, .. } = current;
        let conditioner = self.pass.conditioner.as_ref().filter(|_| self.holes.find(tile));
        match (conditioner, &self.pass.scorer) {
            (Some(conditioner), Scorer::Separate(whiteners)) => {
                self.holes.score(conditioner, whiteners, tile, scores, &mut self.scratch.strip)
            }
            (_, scorer) => {
                scorer.score(tile, scores, common.col_mut(0), &mut self.scratch, lookahead)
            }
        }
        if let Some((tails, terms)) = self.pass.tails.as_ref().zip(self.tail_terms.as_mut()) {
            tails.score(scores, terms, &self.holes);
        }
        Ok(self.pass.scorer.has_common())
    }

    fn reweight(&mut self, parts: &mut Tile<T>) {
        // E[u Cov] lacks u, since the conditional covariance is inversely proportional to it.
        if let Some(conditioner) = &self.pass.conditioner {
            add_conditional_covariances(&mut self.gatherer, &mut self.holes, conditioner, parts);
        }
        if let Some((tails, terms)) = self.pass.tails.as_ref().zip(self.tail_terms.as_ref()) {
            let posterior = self.gatherer.posterior();
            tails.reweight(parts, posterior, terms, &self.holes, &mut self.tail_sums);
        }
    }

    fn gather(&mut self, current: &mut Current<T>) {
        let Current { reader, range, tile, roots, scores: parts, lookahead, .. } = current;
        let (d, k, features) = (tile.cols(), parts.cols(), &self.scratch.features);
        let wide_rows = if self.is_wide { range.len() } else { 0 };
        if !self.holes.rows.is_empty() {
            self.completed.resize(wide_rows * d, T::zero());
            for component in 0..k {
                self.holes.fill(tile, component, k);
                T::kernels().copy(
                    MatMut::row_major(&mut self.completed, wide_rows, d),
                    tile.view().row_range(0..wide_rows),
                );
                let by_rows = MatRef::row_major(&self.completed, wide_rows, d);
                let batch = Batch { tile, by_rows, features, roots, parts };
                self.gatherer.add_group(component, &batch, lookahead);
            }
        } else {
            let by_rows = if self.is_wide {
                reader.by_rows(range.clone())
            } else {
                MatRef::row_major(&[], 0, d)
            };
            self.gatherer.add(&Batch { tile, by_rows, features, roots, parts }, lookahead);
        }
        self.undrained_rows += range.len();
        if !T::DOUBLE && self.undrained_rows >= SINGLE_RUN {
            self.gatherer.drain();
            self.undrained_rows = 0;
        }
    }
}

fn add_conditional_covariances<T: Real>(
    gatherer: &mut Gatherer<T>,
    holes: &mut Holes,
    conditioner: &Conditioner,
    parts: &Tile<T>,
) {
    let (is_root, parts) = (gatherer.posterior() == Posterior::Root, parts.view());
    let Sums(Moments { form, columns, scatter, .. }) = &mut gatherer.sums;
    holes.covariances(conditioner, |rows, missing, component, covariance| {
        let parts = rows.iter().map(|&row| parts[(row, component)].widen());
        let share: f64 = parts.map(|part| if is_root { part * part } else { part }).sum();
        let scatter = &mut scatter[form.range(component, *columns)];
        for (place, &col) in missing.iter().enumerate() {
            if *form == Form::Diagonal {
                scatter[col as usize] += share * covariance.entry(place, place);
                continue;
            }
            for (other, &row) in missing.iter().enumerate().skip(place) {
                scatter[col as usize * *columns + row as usize] +=
                    share * covariance.entry(other, place);
            }
        }
    });
}
