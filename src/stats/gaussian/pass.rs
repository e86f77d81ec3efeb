//! The fused E and M pass. No table of responsibilities ever exists beyond one tile.
//!
//! Sums are taken about the Gaussians' present means, or about one centre among them. If the new
//! means turn out so far from there that the scatter lost digits, the pass runs again about those.

use std::ops::Range;

use gramian_kernels::Tile;

use super::Gaussians;
use super::gatherer::{Batch, Gatherer, Sums, is_wide};
use super::scorer::{Scorer, row_cost};
use crate::exec::{self, pieces};
use crate::linalg::cholesky;
use crate::stats::Rows;
use crate::stats::moments::{Form, Moments};
use crate::stats::reader::{Reader, Working, rounded, tile_rows};
use crate::{MatMut, MatRef, Real, Result, memory};

/// How rows are shared among the components.
#[derive(Clone, Copy, Default)]
pub struct Assignment<'a> {
    /// Whether each row goes wholly to its likeliest component, and not to all in proportion.
    pub hard: bool,
    /// The component of each row, or a negative number where it is unknown.
    pub labels: Option<&'a [i32]>,
}

/// `f32` sums move into `f64` after this many rows.
const SINGLE_RUN: usize = 4096;
/// How many times over `f32` arithmetic may let its rounding grow, by offset or by correlation.
const SINGLE_GROWTH: f64 = 1e3;
/// Scales within this factor of one keep every product that `f32` forms normal.
const SINGLE_RANGE: f64 = 1e9;

impl Gaussians<'_> {
    /// Returns each component's moments under its posterior, in any form, and the weighted sum of
    /// the log-likelihoods. An assigned row's likelihood is its joint density with its component.
    ///
    /// `f32` rows are worked in `f32` where that is accurate, and otherwise in `f64`.
    pub fn pass(&self, rows: Rows, form: Form, assignment: Assignment) -> Result<(Moments, f64)> {
        rows.require_columns(self.columns)?;
        rows.require_codes(assignment.labels, self.count())?;
        memory::ensure_room::<[f64; 6]>(&form.shape(self.count(), self.columns))?;
        if rows.is_single() && self.suit_single(rows) {
            let outcome = Pass::<f32>::new(self, rows, form, assignment).run();
            if let Some(outcome) = outcome.ok().filter(|(moments, _)| suit_single(moments)) {
                return Ok(outcome);
            }
        }
        let (moments, likelihood) = Pass::<f64>::new(self, rows, form, assignment).run()?;
        moments.refuse_underflow(rows, |_| true)?;
        Ok((moments, likelihood))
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

struct Pass<'a, T> {
    rows: Rows<'a>,
    form: Form,
    assignment: Assignment<'a>,
    scorer: Scorer<T>,
    filler: Vec<T>,
    /// Where each component's sums are taken about.
    centres: Vec<T>,
    /// Whether those are all the linear scorer's centre.
    shared: bool,
    row_cost: f64,
}

impl<'a, T: Working> Pass<'a, T> {
    fn new(gaussians: &Gaussians, rows: Rows<'a>, form: Form, assignment: Assignment<'a>) -> Self {
        let scorer = Scorer::new(gaussians, true);
        let (centres, shared) = match &scorer {
            Scorer::Linear(linear) if form == gaussians.form => {
                (linear.centre.repeat(gaussians.count()), true)
            }
            _ => (rounded(gaussians.means), false),
        };
        let gathering: usize = form.shape(gaussians.count(), gaussians.columns).iter().product();
        let row_cost = row_cost(gaussians)
            + (gathering + 80 * gaussians.count() + 20 * gaussians.columns) as f64;
        Pass {
            rows,
            form,
            assignment,
            scorer,
            filler: rounded(&gaussians.centre()),
            centres,
            shared,
            row_cost,
        }
    }

    fn run(mut self) -> Result<(Moments, f64)> {
        let most_growth = if T::DOUBLE { 1e4 } else { 64.0 };
        // The second try is within rounding of the means; the third is exact for a constant column.
        let mut tries = 3;
        loop {
            let merge = |total: &mut (Sums, f64), part: (Sums, f64)| {
                total.0.add(&part.0);
                total.1 += part.1;
            };
            let least_rows = (16 * self.rows.columns()).clamp(1024, 2048);
            let (sums, likelihood) = self.rows.reduce(
                self.row_cost,
                least_rows,
                |segment| self.gather(segment),
                merge,
            )?;
            let (moments, growth) = sums.centred(&self.centres);
            if !moments.is_finite() {
                return Err(self.rows.culprit(0..self.rows.len()));
            }
            let means = rounded(&moments.mean);
            tries -= 1;
            if growth <= most_growth || tries == 0 || means == self.centres {
                return Ok((moments, likelihood));
            }
            (self.centres, self.shared) = (means, false);
        }
    }

    fn gather(&self, segment: Range<usize>) -> Result<(Sums, f64)> {
        let (kernels, d) = (T::kernels(), self.rows.columns());
        let k = self.centres.len() / d;
        let is_wide = self.form != Form::Diagonal && is_wide::<T>(d);
        let len = tile_rows::<T>(if is_wide && d > 128 { 0 } else { d }, k, segment.len());
        let [mut tile, mut scores, mut common, mut choices] =
            [d, k, 1, 2].map(|cols| Tile::<T>::new(len, cols));
        let (mut reader, mut scratch) = (Reader::new(self.rows), self.scorer.scratch(d, len));
        let mut gatherer = Gatherer::new(self.form, &self.centres, d, self.shared, len)?;
        let (mut roots, mut likelihood) = (vec![T::one(); len], 0.0);
        for (index, range) in pieces(segment, len).enumerate() {
            if index % 8 == 0 {
                exec::checkpoint();
            }
            reader.load(&mut tile, range.clone(), &self.filler);
            [&mut scores, &mut common, &mut choices]
                .into_iter()
                .for_each(|tile| tile.set_rows(range.len()));
            let is_weighted = self.rows.weight.is_some() || range.len() < len;
            if is_weighted {
                reader.load_roots(&mut roots, range.clone(), tile.rows());
            }
            let mut lookahead = reader.after(&range);

            self.scorer.score(&tile, &mut scores, common.col_mut(0), &mut scratch, &mut lookahead);
            self.assignment.apply(&mut scores, &mut choices, self.rows, range.clone());
            likelihood += kernels.share_out(
                &mut scores,
                gatherer.posterior(),
                is_weighted.then_some(&roots),
                &mut lookahead,
            );
            if self.scorer.has_common() {
                if is_weighted {
                    common
                        .col_mut(0)
                        .iter_mut()
                        .zip(&roots)
                        .for_each(|(term, &root)| *term *= root);
                }
                likelihood += kernels.dot(common.col(0), &roots).widen();
            }
            if !likelihood.is_finite() {
                return Err(self.rows.culprit(range));
            }

            let by_rows =
                if is_wide { reader.by_rows(range.clone()) } else { MatRef::row_major(&[], 0, d) };
            let batch = Batch {
                tile: &tile,
                by_rows,
                features: &scratch.features,
                roots: &roots,
                parts: &scores,
            };
            gatherer.add(&batch, &mut lookahead);
            if !T::DOUBLE && ((index + 1) * len).is_multiple_of(SINGLE_RUN) {
                gatherer.drain();
            }
        }
        Ok((gatherer.finish(), likelihood))
    }
}

impl Assignment<'_> {
    /// Rules out every component but its own for each assigned row. `choices` is scratch of two columns.
    pub(in crate::stats) fn apply<T: Real>(
        &self,
        scores: &mut Tile<T>,
        choices: &mut Tile<T>,
        rows: Rows,
        range: Range<usize>,
    ) {
        let kernels = T::kernels();
        if let Some(labels) = self.labels {
            let column = choices.col_mut(0);
            column.fill(-T::one());
            for (choice, row) in
                column.iter_mut().zip(range).filter(|(_, row)| rows.weight_of(*row) != 0.0)
            {
                *choice = T::of(labels[row].into());
            }
            kernels.restrict(scores, column);
        }
        if self.hard {
            let mut view = choices.view_mut();
            let (best, largest) = view.two_cols_mut(0, 1);
            kernels.best(scores, best, largest);
            kernels.restrict(scores, best);
        }
    }
}
