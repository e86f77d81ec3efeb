//! Mixtures of products of binomials: the fused E and M pass, and prediction.
//!
//! A score is linear in the successes and the failures, so the Gaussians' linear kernels serve.

use std::ops::Range;

use gramian_kernels::{LaneSums, Lookahead, Tile};

use super::discrete::saddle::{self, LogFactorials};
use super::discrete::{self, Discrete, LARGEST_COUNT, LOG_ZERO, Mixture, is_count};
use super::em::Current;
use super::{Assignment, Output, Predictions, Rows};
use crate::error::require;
use crate::{Error, MatRef, Real, Result};

/// Past this many trials the linear form's terms cancel to worse than 1e-9.
const MANY_TRIALS: f64 = (1 << 18) as f64;

/// Weighted products of binomials, and the rows of successes that they are to score. NaN is missing.
#[derive(Debug)]
pub struct Binomials<'a> {
    mixture: Mixture<'a>,
    trials: MatRef<'a, f64>,
    chances: &'a [f64],
    /// For each component, the logs of its chances of success and then of failure.
    slopes: Vec<f64>,
    log_factorials: LogFactorials,
}

/// Each component's weight, and its weighted successes and failures in each column.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    /// One for each component.
    pub weight: Vec<f64>,
    /// One component's after another's.
    pub successes: Vec<f64>,
    /// Likewise.
    pub failures: Vec<f64>,
}

pub(in crate::stats) struct Scratch {
    trials: Tile<f64>,
    /// The successes in each column, and then the failures. Both are zero where a count is missing.
    outcomes: Tile<f64>,
}

impl<'a> Binomials<'a> {
    /// Checks the parameters. A chance may be zero or one.
    pub fn new(
        rows: Rows<'a>,
        trials: MatRef<'a, f64>,
        log_weights: &'a [f64],
        chances: &'a [f64],
    ) -> Result<Self> {
        let d = rows.columns();
        require!(
            trials.shape() == (rows.len(), d),
            "there must be a number of trials for each count"
        );
        require!(
            chances.len() == log_weights.len() * d,
            "there must be a probability for each component and column"
        );
        discrete::require_chances(chances)?;
        let logs = chances.chunks_exact(d).flat_map(|chances| {
            chances
                .iter()
                .map(|chance| chance.ln())
                .chain(chances.iter().map(|chance| (-chance).ln_1p()))
        });
        let slopes: Vec<f64> = logs.map(|log| log.max(LOG_ZERO)).collect();
        let mixture = Mixture::new(rows, log_weights, &slopes, 0.0)?;
        let log_factorials = LogFactorials::for_cells(rows.len() * d);
        Ok(Binomials { mixture, trials, chances, slopes, log_factorials })
    }

    /// Writes the output for every row. One that no component allows has the prior as its posterior.
    pub fn predict(&self, output: Output, predictions: Predictions) -> Result<()> {
        discrete::predict(self, output, predictions)
    }

    /// The weighted sums of the rows' log-likelihoods, and of their posteriors' entropies.
    pub fn summarise(&self) -> Result<(f64, f64)> {
        discrete::summarise(self)
    }

    /// Returns the tally under the posteriors, and the weighted sum of the log-likelihoods.
    pub fn pass(&self, assignment: Assignment) -> Result<(Tally, f64)> {
        let (totals, likelihood) = discrete::pass(self, assignment)?;
        let [weight, successes, failures] = discrete::split_totals(&totals, self.trials.cols());
        Ok((Tally { weight, successes, failures }, likelihood))
    }

    /// Reads and checks the outcomes, and returns the most trials that any count has.
    fn load_outcomes(
        &self,
        range: Range<usize>,
        tile: &Tile<f64>,
        to: &mut Scratch,
    ) -> Result<f64> {
        let (kernels, d, len) = (f64::kernels(), tile.cols(), range.len());
        let Scratch { trials, outcomes } = to;
        trials.set_rows(len);
        outcomes.set_rows(len);
        kernels.copy(trials.view_mut().row_range(0..len), self.trials.row_range(range.clone()));
        let weight = self.mixture.rows.weight.map_or(&[][..], |weight| &weight[range.clone()]);
        for col in 0..d {
            let trials = trials.col_mut(col);
            trials[len..].fill(0.0);
            for (trials, &weight) in trials.iter_mut().zip(weight) {
                *trials = if weight == 0.0 { 0.0 } else { *trials };
            }
            let mut columns = outcomes.view_mut();
            kernels
                .mask_missing(columns.two_cols_mut(col, d + col).into(), [tile.col(col), trials]);
        }
        let tried = kernels.summarise_counts(outcomes.view().col_range(d..2 * d));
        let mut columns = outcomes.view_mut();
        for col in 0..d {
            let (successes, failures) = columns.two_cols_mut(col, d + col);
            kernels.axpy(failures, -1.0, successes);
        }
        let are_counts = tried.are_whole && !tried.has_missing && tried.largest <= LARGEST_COUNT;
        if !(are_counts && kernels.summarise_counts(outcomes.view()).are_whole) {
            self.check(range, tile, trials)?;
        }
        Ok(tried.largest)
    }

    fn check(&self, range: Range<usize>, tile: &Tile<f64>, trials: &Tile<f64>) -> Result<()> {
        for (place, row) in range.enumerate() {
            for column in 0..tile.cols() {
                let (value, trials) = (tile.col(column)[place], trials.col(column)[place]);
                if !(value.is_nan() || (is_count(value) && is_count(trials) && value <= trials)) {
                    return Err(Error::Cell { row, column, value });
                }
            }
        }
        Ok(())
    }

    /// Adds the logs of the binomial coefficients, and returns the rows with too many trials for that.
    fn add_coefficients(&self, common: &mut [f64], outcomes: &Tile<f64>) -> Vec<usize> {
        let (d, logs, mut cancelling) = (self.trials.cols(), &self.log_factorials, Vec::new());
        for col in 0..d {
            let cells = outcomes.col(col).iter().zip(outcomes.col(d + col));
            for (row, (term, (&successes, &failures))) in common.iter_mut().zip(cells).enumerate() {
                let trials = successes + failures;
                if trials > MANY_TRIALS {
                    cancelling.push(row);
                } else if trials > 1.0 {
                    *term += logs.of(trials) - logs.of(successes) - logs.of(failures);
                }
            }
        }
        cancelling.sort_unstable();
        cancelling.dedup();
        cancelling
    }
}

impl Discrete for Binomials<'_> {
    type Scratch = Scratch;
    type Sums = LaneSums<f64>;

    fn mixture(&self) -> &Mixture<'_> {
        &self.mixture
    }

    fn row_cost(&self) -> f64 {
        (2 * self.slopes.len() + 200 * self.trials.cols()) as f64
    }

    fn working_columns(&self) -> usize {
        2 * self.trials.cols()
    }

    fn scratch(&self, tile_rows: usize) -> Scratch {
        let d = self.trials.cols();
        Scratch { trials: Tile::new(tile_rows, d), outcomes: Tile::new(tile_rows, 2 * d) }
    }

    fn finite_scores(
        &self,
        range: Range<usize>,
        tile: &Tile<f64>,
        scores: &mut Tile<f64>,
        common: &mut [f64],
        scratch: &mut Scratch,
        lookahead: &mut Lookahead,
    ) -> Result<()> {
        let most_trials = self.load_outcomes(range, tile, scratch)?;
        let (features, log_weights, d) = (&scratch.outcomes, self.mixture.log_weights, tile.cols());
        f64::kernels().linear_scores(scores, features, &self.slopes, log_weights, lookahead);
        if most_trials <= 1.0 {
            return Ok(());
        }
        let mut scores = scores.view_mut();
        for row in self.add_coefficients(common, features) {
            let outcomes = (0..d).map(|col| (features.col(col)[row], features.col(d + col)[row]));
            common[row] = outcomes.clone().map(saddle::binomial_log_peak).sum();
            for (component, chances) in self.chances.chunks_exact(d).enumerate() {
                let deviance: f64 = outcomes
                    .clone()
                    .zip(chances)
                    .map(|(outcome, &chance)| saddle::binomial_deviance(outcome, chance))
                    .sum();
                scores[(row, component)] = log_weights[component] - deviance.min(-LOG_ZERO);
            }
        }
        Ok(())
    }

    fn sums(&self) -> LaneSums<f64> {
        LaneSums::new(self.slopes.len() + self.mixture.log_weights.len(), f64::kernels().lanes())
    }

    fn gather(&self, sums: &mut LaneSums<f64>, scratch: &mut Scratch, current: &Current<f64>) {
        f64::kernels().weighted_sums(sums, &current.scores, &scratch.outcomes, current.lookahead);
    }

    fn totals(&self, mut sums: LaneSums<f64>) -> Vec<f64> {
        let mut totals = vec![0.0; self.slopes.len() + self.mixture.log_weights.len()];
        f64::kernels().drain(&mut sums, &mut totals);
        totals
    }
}
