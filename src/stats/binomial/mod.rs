//! Mixtures of products of binomials: the fused E and M pass, and prediction.
//!
//! A score is linear in the successes and the failures, so the Gaussians' linear kernels serve.

use std::ops::Range;

use gramian_kernels::{LaneSums, Lookahead, Tile};

use super::discrete::saddle::{self, LogFactorials};
use super::discrete::{self, Discrete, LOG_ZERO, Mixture, is_count};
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
}

impl Discrete for Binomials<'_> {
    /// The successes in each column, and then the failures.
    type Scratch = Tile<f64>;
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

    fn scratch(&self, tile_rows: usize) -> Tile<f64> {
        Tile::new(tile_rows, self.working_columns())
    }

    fn finite_scores(
        &self,
        range: Range<usize>,
        tile: &Tile<f64>,
        scores: &mut Tile<f64>,
        common: &mut [f64],
        features: &mut Tile<f64>,
        lookahead: &mut Lookahead,
    ) -> Result<()> {
        let Mixture { rows, log_weights, .. } = self.mixture;
        let (d, mut first_bad) = (tile.cols(), None::<(usize, usize)>);
        features.set_rows(tile.rows());
        let mut cancelling = Vec::new();
        let mut columns = features.view_mut();
        for col in 0..d {
            let (successes, failures) = columns.two_cols_mut(col, d + col);
            successes.fill(0.0);
            failures.fill(0.0);
            for (place, (row, &count)) in range.clone().zip(tile.col(col)).enumerate() {
                if count.is_nan() || rows.weight_of(row) == 0.0 {
                    continue;
                }
                let trials = self.trials[(row, col)];
                if !(is_count(count) && is_count(trials) && count <= trials) {
                    first_bad = Some(first_bad.map_or((row, col), |first| first.min((row, col))));
                    break;
                }
                (successes[place], failures[place]) = (count, trials - count);
                if trials > MANY_TRIALS {
                    cancelling.push(place);
                } else if trials > 1.0 {
                    common[place] += self.log_factorials.of(trials)
                        - self.log_factorials.of(count)
                        - self.log_factorials.of(trials - count);
                }
            }
        }
        if let Some((row, column)) = first_bad {
            return Err(Error::Cell { row, column, value: rows.cell(row, column) });
        }
        f64::kernels().linear_scores(scores, features, &self.slopes, log_weights, lookahead);
        let mut scores = scores.view_mut();
        cancelling.sort_unstable();
        cancelling.dedup();
        for row in cancelling {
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

    fn gather(&self, sums: &mut LaneSums<f64>, outcomes: &mut Tile<f64>, current: &Current<f64>) {
        f64::kernels().weighted_sums(sums, &current.scores, outcomes, current.lookahead);
    }

    fn totals(&self, mut sums: LaneSums<f64>) -> Vec<f64> {
        let mut totals = vec![0.0; self.slopes.len() + self.mixture.log_weights.len()];
        f64::kernels().drain(&mut sums, &mut totals);
        totals
    }
}
