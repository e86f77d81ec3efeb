//! Latent classes, or mixtures of products of categoricals: the fused E and M pass, and prediction.
//!
//! A cell is the number of its level, which picks a row from a table of log-probabilities.

use std::ops::Range;

use gramian_kernels::{Aligned, Lookahead, Lookups, Tile};

use super::discrete::{self, Discrete, LOG_ZERO, Mixture, is_count};
use super::em::Current;
use super::rows::add_to;
use super::{Assignment, Output, Predictions, Rows};
use crate::error::require;
use crate::{Error, MatMut, MatRef, Real, Result, memory};

/// Weighted products of categoricals, and the rows of codes that they are to score. NaN is missing.
#[derive(Debug)]
pub struct Categoricals<'a> {
    mixture: Mixture<'a>,
    levels: &'a [usize],
    lookups: Lookups,
    /// For each combination of levels that `lookups` lists, each component's log-probability.
    table: Aligned<f64>,
    /// The entries in a row of the table: the components, padded to whole vectors.
    width: usize,
}

/// Each component's weight, and the weight that it has of each level.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    /// One for each component.
    pub weight: Vec<f64>,
    /// Laid out as the probabilities are.
    pub counts: Vec<f64>,
}

/// Where each column's levels start among those of all, and then where the last one's end.
fn starts(levels: &[usize]) -> Vec<usize> {
    let mut starts = vec![0usize];
    levels.iter().for_each(|&count| starts.push(starts[starts.len() - 1].saturating_add(count)));
    starts
}

impl<'a> Categoricals<'a> {
    /// Checks the parameters. `levels` has each column's number of them. `chances` has, for one
    /// component after another, the probabilities of one column's levels after another's.
    pub fn new(
        rows: Rows<'a>,
        levels: &'a [usize],
        log_weights: &'a [f64],
        chances: &[f64],
    ) -> Result<Self> {
        let (k, starts) = (log_weights.len(), starts(levels));
        let total = starts[levels.len()];
        rows.require_columns(levels.len())?;
        require!(
            !levels.contains(&0) && k > 0 && Some(chances.len()) == k.checked_mul(total),
            "there must be a probability for each component and level"
        );
        discrete::require_chances(chances)?;
        let width = k.next_multiple_of(f64::kernels().lanes());
        let lookups = Lookups::new(levels, width);
        require!(lookups.is_some(), "the components and levels are too many");
        let lookups = lookups.expect("it was checked");
        let logs: Vec<f64> = chances.iter().map(|chance| chance.ln().max(LOG_ZERO)).collect();
        let mut table = memory::aligned_zeros(&[lookups.table_len()])?;
        lookups.for_each_level(|entries, col, level| {
            if level < levels[col] {
                let logs = logs[starts[col] + level..].iter().step_by(total);
                table[entries].iter_mut().zip(logs).for_each(|(entry, log)| *entry += log);
            }
        });
        let mixture = Mixture::new(rows, log_weights, &logs, f64::NAN)?;
        Ok(Categoricals { mixture, levels, lookups, table, width })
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
        let (k, starts) = (self.mixture.log_weights.len(), starts(self.levels));
        let total = starts[self.levels.len()];
        let (mut weight, mut counts) = (vec![0.0; k], vec![0.0; k * total]);
        self.lookups.for_each_level(|entries, col, level| {
            // Every row is at a level of the first column, or missing there.
            if col == 0 {
                add_to(&mut weight, &totals[entries.clone()]);
            }
            if level < self.levels[col] {
                let counts = counts[starts[col] + level..].iter_mut().step_by(total);
                counts.zip(&totals[entries]).for_each(|(count, part)| *count += part);
            }
        });
        Ok((Tally { weight, counts }, likelihood))
    }

    fn check(&self, range: Range<usize>, tile: &Tile<f64>) -> Result<()> {
        for (place, row) in range.enumerate() {
            for (column, &levels) in self.levels.iter().enumerate() {
                let value = tile.col(column)[place];
                if !(value.is_nan() || is_count(value) && value < levels as f64) {
                    return Err(Error::Cell { row, column, value });
                }
            }
        }
        Ok(())
    }
}

impl Discrete for Categoricals<'_> {
    /// Where the cells point, and the tile's scores and then its shares, by rows.
    type Scratch = (Lookups, Aligned<f64>);
    /// Laid out as the table is.
    type Sums = Aligned<f64>;

    fn mixture(&self) -> &Mixture<'_> {
        &self.mixture
    }

    fn row_cost(&self) -> f64 {
        ((40 + 4 * self.width) * self.levels.len() + 40 * self.width) as f64
    }

    fn least_rows(&self) -> usize {
        (16 * self.table.len() / self.width / self.levels.len()).max(1024)
    }

    fn scratch(&self, tile_rows: usize) -> Self::Scratch {
        (self.lookups.clone(), Aligned::zeros(tile_rows * self.width))
    }

    fn finite_scores(
        &self,
        range: Range<usize>,
        tile: &Tile<f64>,
        scores: &mut Tile<f64>,
        _common: &mut [f64],
        (lookups, block): &mut Self::Scratch,
        lookahead: &mut Lookahead,
    ) -> Result<()> {
        let (kernels, log_weights) = (f64::kernels(), self.mixture.log_weights);
        if !kernels.locate(lookups, tile) {
            self.check(range, tile)?;
        }
        kernels.lookup_scores(block, lookups, &self.table, log_weights, lookahead);
        let by_rows = MatRef::row_major(block, tile.rows(), self.width);
        kernels.copy(scores.view_mut(), by_rows.col_range(0..log_weights.len()));
        Ok(())
    }

    fn sums(&self) -> Aligned<f64> {
        Aligned::zeros(self.table.len())
    }

    fn gather(&self, sums: &mut Aligned<f64>, scratch: &mut Self::Scratch, current: &Current<f64>) {
        let ((lookups, block), shares) = (scratch, current.scores.view());
        let by_rows = MatMut::row_major(block, shares.rows(), self.width);
        f64::kernels().copy(by_rows.col_range(0..shares.cols()), shares);
        f64::kernels().lookup_sums(sums, lookups, block, current.lookahead);
    }

    fn totals(&self, sums: Aligned<f64>) -> Vec<f64> {
        sums.to_vec()
    }
}
