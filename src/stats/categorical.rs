//! Latent classes, or mixtures of products of categoricals: the fused E and M pass, and prediction.
//!
//! A cell is the number of its level, which picks a row from a table of log-probabilities.

use std::ops::Range;

use gramian_kernels::{Aligned, Lookahead, Lookups, Tile};

use super::discrete::{self, Discrete, LOG_ZERO, Mixture, is_count};
use super::em::Current;
use super::{Assignment, Output, Predictions, Rows};
use crate::error::require;
use crate::{Error, MatMut, MatRef, Real, Result, memory};

/// Weighted products of categoricals, and the rows of codes that they are to score. NaN is missing.
pub struct Categoricals<'a> {
    mixture: Mixture<'a>,
    levels: &'a [usize],
    /// For each level, and after a column's for its missing cells, each component's log-probability.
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

/// The table's row for each level of each column in turn.
fn level_rows(levels: &[usize]) -> impl Iterator<Item = usize> {
    let each_column = levels.iter().scan(0, |next, &count| {
        *next += count + 1;
        Some(*next - count - 1..*next - 1)
    });
    each_column.flatten()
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
        let (k, total) =
            (log_weights.len(), levels.iter().fold(0usize, |a, &b| a.saturating_add(b)));
        rows.require_columns(levels.len())?;
        require!(
            !levels.contains(&0) && k > 0 && Some(chances.len()) == k.checked_mul(total),
            "there must be a probability for each component and level"
        );
        discrete::require_chances(chances)?;
        let width = k.next_multiple_of(f64::kernels().lanes());
        require!(Lookups::new(levels, width).is_some(), "the components and levels are too many");
        let mut table = memory::aligned_zeros(&[total + levels.len(), width])?;
        for (level, row) in level_rows(levels).enumerate() {
            for (component, log) in table[row * width..][..k].iter_mut().enumerate() {
                *log = chances[component * total + level].ln().max(LOG_ZERO);
            }
        }
        let mixture = Mixture::new(rows, log_weights, &table, f64::NAN)?;
        Ok(Categoricals { mixture, levels, table, width })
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
        let (mut weight, mut counts) = (Vec::new(), Vec::new());
        for component in 0..self.mixture.log_weights.len() {
            let count = |row: usize| totals[row * self.width + component];
            // Every row is at a level of the first column, or missing there.
            weight.push((0..=self.levels[0]).map(count).sum());
            counts.extend(level_rows(self.levels).map(count));
        }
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
        let lookups = Lookups::new(self.levels, self.width).expect("the size was checked");
        (lookups, Aligned::zeros(tile_rows * self.width))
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
