//! What the mixtures of counts and categories share: the pass, prediction, and rows that a
//! component cannot give.

pub(super) mod saddle;

use std::ops::Range;

use gramian_kernels::{Lookahead, Posterior, Tile};

use super::em::{self, Current, Worker};
use super::predict::{self, Model};
use super::reader::tile_rows;
use super::rows::add_to;
use super::{Assignment, Output, Predictions, Rows};
use crate::Result;
use crate::error::require;

/// A finite stand-in for `ln 0`, so that a count of zero times it is zero, and not NaN.
pub(super) const LOG_ZERO: f64 = -1e200;
/// A score below this has [`LOG_ZERO`] in it.
const IMPOSSIBLE: f64 = -1e150;
/// The largest count that `f64` holds exactly, with all below it.
pub(super) const LARGEST_COUNT: f64 = (1u64 << 53) as f64;

/// Whether this is a whole number from zero to [`LARGEST_COUNT`].
pub(super) fn is_count(value: f64) -> bool {
    (0.0..=LARGEST_COUNT).contains(&value) && value as i64 as f64 == value
}

pub(super) fn require_chances(chances: &[f64]) -> Result<()> {
    require!(
        chances.iter().all(|chance| (0.0..=1.0).contains(chance)),
        "the probabilities must be from 0 to 1"
    );
    Ok(())
}

/// The rows to score, and the components' weights.
#[derive(Debug)]
pub(super) struct Mixture<'a> {
    pub rows: Rows<'a>,
    pub log_weights: &'a [f64],
    /// Whether a parameter rules some value out.
    pub has_impossible: bool,
    /// A row for padding.
    pub filler: Vec<f64>,
}

impl<'a> Mixture<'a> {
    /// Checks the weights. `logs` are those of the parameters, no less than [`LOG_ZERO`].
    pub fn new(rows: Rows<'a>, log_weights: &'a [f64], logs: &[f64], filler: f64) -> Result<Self> {
        require!(
            log_weights.iter().all(|&log| log < f64::INFINITY)
                && log_weights.iter().any(|log| log.is_finite()),
            "the weights must be finite and not negative, and one must be positive"
        );
        Ok(Mixture {
            rows: rows.with_missing(true),
            log_weights,
            has_impossible: logs.contains(&LOG_ZERO),
            filler: vec![filler; rows.columns()],
        })
    }
}

/// A mixture of discrete distributions, with the rows that it is to score. NaN is missing.
pub(super) trait Discrete: Sync + Sized {
    /// What scoring a tile leaves for gathering it.
    type Scratch;
    /// One thread's running sums.
    type Sums;

    fn mixture(&self) -> &Mixture<'_>;
    /// The floating-point operations that scoring a row takes.
    fn row_cost(&self) -> f64;
    /// The columns of a tile, or of the features that are made of it.
    fn working_columns(&self) -> usize {
        self.mixture().rows.columns()
    }
    /// The fewest rows that repay a segment its own sums.
    fn least_rows(&self) -> usize {
        1024
    }
    fn scratch(&self, tile_rows: usize) -> Self::Scratch;
    /// Checks the cells, writes the scores, and adds to `common` any term that those all lack. What is
    /// impossible is left finite.
    fn finite_scores(
        &self,
        range: Range<usize>,
        tile: &Tile<f64>,
        scores: &mut Tile<f64>,
        common: &mut [f64],
        scratch: &mut Self::Scratch,
        lookahead: &mut Lookahead,
    ) -> Result<()>;
    fn sums(&self) -> Self::Sums;
    fn gather(&self, sums: &mut Self::Sums, scratch: &mut Self::Scratch, current: &Current<f64>);
    /// The sums, as numbers that add up over segments.
    fn totals(&self, sums: Self::Sums) -> Vec<f64>;
}

/// Returns the totals under the posteriors, and the weighted sum of the log-likelihoods.
pub(super) fn pass(model: &impl Discrete, assignment: Assignment) -> Result<(Vec<f64>, f64)> {
    let (rows, k) = (model.mixture().rows, model.mixture().log_weights.len());
    rows.require_codes(assignment.labels, k)?;
    let gather = |segment: Range<usize>| {
        let tile_rows = tile_rows::<f64>(model.working_columns(), k, segment.len());
        let mut worker =
            Gatherer { model, tile_rows, scratch: model.scratch(tile_rows), sums: model.sums() };
        let likelihood = em::run(&mut worker, rows, segment, assignment)?;
        Ok((model.totals(worker.sums), likelihood))
    };
    let (totals, likelihood) =
        rows.reduce(2.0 * model.row_cost(), model.least_rows(), gather, |total, part| {
            add_to(&mut total.0, &part.0);
            total.1 += part.1;
        })?;
    Ok((totals, if likelihood < IMPOSSIBLE { f64::NEG_INFINITY } else { likelihood }))
}

/// Writes the output for every row. One that no component allows has the prior as its posterior.
pub(super) fn predict(model: &impl Discrete, output: Output, to: Predictions) -> Result<()> {
    predict::predict(&Predictor(model), model.mixture().rows, output, to)
}

/// The weighted sums of the rows' log-likelihoods, and of their posteriors' entropies.
pub(super) fn summarise(model: &impl Discrete) -> Result<(f64, f64)> {
    predict::summarise(&Predictor(model), model.mixture().rows)
}

/// Splits totals in which each component has its weight, and then two sums for each of `d` columns.
pub(super) fn split_totals(totals: &[f64], d: usize) -> [Vec<f64>; 3] {
    [0..1, 1..d + 1, d + 1..2 * d + 1].map(|range| {
        totals.chunks_exact(2 * d + 1).flat_map(|sums| &sums[range.clone()]).copied().collect()
    })
}

/// Scores a tile. A row that no component allows gets the weights, and [`LOG_ZERO`] in common.
fn score<D: Discrete>(
    model: &D,
    range: Range<usize>,
    tile: &Tile<f64>,
    scores: &mut Tile<f64>,
    common: &mut [f64],
    scratch: &mut D::Scratch,
    lookahead: &mut Lookahead,
) -> Result<()> {
    let (mixture, len) = (model.mixture(), range.len());
    common.fill(0.0);
    model.finite_scores(range, tile, scores, common, scratch, lookahead)?;
    let mut scores = scores.view_mut();
    for row in 0..if mixture.has_impossible { len } else { 0 } {
        if (0..scores.cols()).all(|col| scores[(row, col)] < IMPOSSIBLE) {
            mixture.log_weights.iter().enumerate().for_each(|(col, &log)| scores[(row, col)] = log);
            common[row] = LOG_ZERO;
        }
    }
    Ok(())
}

struct Gatherer<'a, D: Discrete> {
    model: &'a D,
    tile_rows: usize,
    scratch: D::Scratch,
    sums: D::Sums,
}

impl<D: Discrete> Worker<f64> for Gatherer<'_, D> {
    fn components(&self) -> usize {
        self.model.mixture().log_weights.len()
    }

    fn tile_rows(&self) -> usize {
        self.tile_rows
    }

    fn filler(&self) -> &[f64] {
        &self.model.mixture().filler
    }

    fn posterior(&self) -> Posterior {
        Posterior::Share
    }

    fn score(&mut self, current: &mut Current<f64>) -> Result<bool> {
        let Current { range, tile, scores, common, lookahead, .. } = current;
        let (range, common) = (range.clone(), common.col_mut(0));
        score(self.model, range, tile, scores, common, &mut self.scratch, lookahead)?;
        Ok(true)
    }

    fn gather(&mut self, current: &mut Current<f64>) {
        self.model.gather(&mut self.sums, &mut self.scratch, current);
    }
}

struct Predictor<'a, D>(&'a D);

impl<D: Discrete> Model for Predictor<'_, D> {
    type Scratch = D::Scratch;

    fn scores(&self) -> usize {
        self.0.mixture().log_weights.len()
    }

    fn filler(&self) -> &[f64] {
        &self.0.mixture().filler
    }

    fn row_cost(&self) -> f64 {
        self.0.row_cost()
    }

    fn has_infinite_scores(&self) -> bool {
        self.0.mixture().has_impossible
    }

    fn scratch(&self, tile_rows: usize) -> D::Scratch {
        self.0.scratch(tile_rows)
    }

    fn score(
        &self,
        range: Range<usize>,
        tile: &mut Tile<f64>,
        scores: &mut Tile<f64>,
        common: &mut [f64],
        scratch: &mut D::Scratch,
        lookahead: &mut Lookahead,
    ) -> Result<()> {
        score(self.0, range, tile, scores, common, scratch, lookahead)?;
        if self.has_infinite_scores() {
            let rule_out = |logs: &mut [f64]| {
                logs.iter_mut()
                    .filter(|log| **log < IMPOSSIBLE)
                    .for_each(|log| *log = f64::NEG_INFINITY)
            };
            (0..scores.cols()).for_each(|col| rule_out(scores.col_mut(col)));
            rule_out(common);
        }
        Ok(())
    }
}
