//! Poissons on dense rows.

use std::ops::Range;

use gramian_kernels::{LaneSums, Lookahead, Tile};

use super::{Cell, Components, HUGE, Scorer, Tally, Terms, is_allowed, is_exposure};
use crate::error::require;
use crate::stats::discrete::{self, Discrete, LARGEST_COUNT, Mixture};
use crate::stats::em::Current;
use crate::stats::rows::add_to;
use crate::stats::{Assignment, Output, Predictions, Rows};
use crate::{Error, MatRef, Real, Result};

/// Weighted products of Poissons, and the rows of counts that they are to score. NaN is missing.
#[derive(Debug)]
pub struct Poissons<'a> {
    scorer: Scorer<'a>,
    exposure: Option<MatRef<'a, f64>>,
    /// Each component's rates, summed.
    total_rates: Vec<f64>,
    /// Its score for a row of zeros whose exposure is one.
    intercepts: Vec<f64>,
    /// For each component, the logs of its rates, and then minus the rates.
    slopes: Vec<f64>,
}

pub(in crate::stats) struct Scratch {
    /// A column, or one for each of the counts'.
    exposures: Tile<f64>,
    /// The counts and then the exposures, with zero where a count is missing. Made when needed.
    cells: Option<Tile<f64>>,
    /// Whether the tile needs those. Otherwise its rows are complete, and have one exposure each.
    is_by_cell: bool,
    tile_rows: usize,
}

pub(in crate::stats) struct Sums {
    by_row: LaneSums<f64>,
    row_exposures: Vec<f64>,
    by_cell: Option<LaneSums<f64>>,
}

impl<'a> Poissons<'a> {
    /// Checks the parameters. `exposure` has a column, or one for each of the counts'. None is one.
    pub fn new(
        rows: Rows<'a>,
        exposure: Option<MatRef<'a, f64>>,
        components: Components<'a>,
        terms: Terms,
    ) -> Result<Self> {
        let (n, d) = (rows.len(), rows.columns());
        require!(
            exposure.is_none_or(|exposure| [(n, 1), (n, d)].contains(&exposure.shape())),
            "there must be an exposure for each row, or for each count"
        );
        let scorer = Scorer::new(rows, 0.0, d, components, terms)?;
        let each = || scorer.rates.chunks_exact(d).zip(scorer.log_rates.chunks_exact(d));
        let total_rates: Vec<f64> = each().map(|(rates, _)| rates.iter().sum()).collect();
        let intercepts =
            components.log_weights.iter().zip(&total_rates).map(|(log, rate)| log - rate).collect();
        let slopes = each()
            .flat_map(|(rates, logs)| logs.iter().copied().chain(rates.iter().map(|rate| -rate)))
            .collect();
        Ok(Poissons { scorer, exposure, total_rates, intercepts, slopes })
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
        Ok((Tally::of(&totals, self.scorer.columns), likelihood))
    }

    /// Reads any exposures, and returns whether they are all positive and finite.
    fn load_exposures(&self, range: Range<usize>, to: &mut Tile<f64>) -> bool {
        to.set_rows(range.len());
        let Some(exposure) = self.exposure else { return true };
        let (rows, mut are_positive) = (self.mixture().rows, true);
        f64::kernels()
            .copy(to.view_mut().row_range(0..range.len()), exposure.row_range(range.clone()));
        for col in 0..to.cols() {
            let column = to.col_mut(col);
            column[range.len()..].fill(1.0);
            let weight = rows.weight.map_or(&[][..], |weight| &weight[range.clone()]);
            for (exposure, &weight) in column.iter_mut().zip(weight) {
                *exposure = if weight == 0.0 { 1.0 } else { *exposure };
            }
            are_positive &= column.iter().fold(true, |all, &each| all & is_exposure(each));
        }
        are_positive
    }

    fn check(&self, range: Range<usize>, tile: &Tile<f64>, exposures: &Tile<f64>) -> Result<()> {
        for (place, row) in range.enumerate() {
            for column in 0..tile.cols() {
                let value = tile.col(column)[place];
                if !is_allowed(value, exposures.col(column % exposures.cols())[place]) {
                    return Err(Error::Cell { row, column, value });
                }
            }
        }
        Ok(())
    }

    fn add_constants(&self, common: &mut [f64], counts: MatRef<f64>, exposures: &Tile<f64>) {
        let mut logs = vec![0.0; common.len()];
        for col in 0..counts.cols() {
            if self.exposure.is_some() && col < exposures.cols() {
                for (log, &exposure) in logs.iter_mut().zip(exposures.col(col)) {
                    *log = if is_exposure(exposure) { exposure.ln() } else { 0.0 };
                }
            }
            for ((term, &count), log) in common.iter_mut().zip(counts.col(col)).zip(&logs) {
                *term += count * log - self.scorer.log_factorials.of(count);
            }
        }
    }
}

impl Discrete for Poissons<'_> {
    type Scratch = Scratch;
    type Sums = Sums;

    fn mixture(&self) -> &Mixture<'_> {
        &self.scorer.mixture
    }

    fn row_cost(&self) -> f64 {
        (self.slopes.len() + 40 * (self.scorer.columns + self.scorer.components())) as f64
    }

    fn scratch(&self, tile_rows: usize) -> Scratch {
        let mut exposures = Tile::new(tile_rows, self.exposure.map_or(1, |given| given.cols()));
        exposures.view_mut().fill(1.0);
        Scratch { exposures, cells: None, is_by_cell: false, tile_rows }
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
        let (kernels, scorer, d) = (f64::kernels(), &self.scorer, tile.cols());
        let Scratch { exposures, cells, is_by_cell, tile_rows } = scratch;
        let log_weights = self.mixture().log_weights;

        // 1. Check, and set missing counts aside.
        let found = kernels.summarise_counts(tile.view());
        let are_positive = self.load_exposures(range.clone(), exposures);
        if !(found.are_whole && found.largest <= LARGEST_COUNT && are_positive) {
            self.check(range.clone(), tile, exposures)?;
        }
        *is_by_cell = found.has_missing || exposures.cols() > 1;
        let features = if *is_by_cell {
            let cells = cells.get_or_insert_with(|| Tile::new(*tile_rows, 2 * d));
            cells.set_rows(range.len());
            let mut columns = cells.view_mut();
            for col in 0..d {
                let given = [tile.col(col), exposures.col(col % exposures.cols())];
                kernels.mask_missing(columns.two_cols_mut(col, d + col).into(), given);
            }
            cells
        } else {
            tile
        };

        // 2. The linear terms, and the constants.
        if scorer.terms == Terms::Constant {
            scorer.write_prior(scores);
        } else if *is_by_cell {
            kernels.linear_scores(scores, features, &self.slopes, log_weights, lookahead);
        } else if self.exposure.is_none() {
            kernels.linear_scores(scores, tile, &scorer.log_rates, &self.intercepts, lookahead);
        } else {
            kernels.linear_scores(scores, tile, &scorer.log_rates, log_weights, lookahead);
            for (component, rate) in self.total_rates.iter().enumerate() {
                kernels.axpy(scores.col_mut(component), -rate, exposures.col(0));
            }
        }
        if scorer.terms != Terms::Varying {
            self.add_constants(common, features.view().col_range(0..d), exposures);
        }

        // 3. Rows in which those cancel.
        let mut row = Vec::new();
        for place in 0..if found.largest > HUGE { range.len() } else { 0 } {
            if (0..d).any(|col| tile.col(col)[place] > HUGE) {
                let cell = |column: usize| Cell {
                    column,
                    count: tile.col(column)[place],
                    exposure: exposures.col(column.min(exposures.cols() - 1))[place],
                };
                row.clear();
                row.extend((0..d).map(cell).filter(|cell| !cell.count.is_nan()));
                common[place] = scorer.rescore(place, &row, |_| 0.0, scores);
            }
        }
        Ok(())
    }

    fn sums(&self) -> Sums {
        let (k, d) = (self.scorer.components(), self.scorer.columns);
        let by_row = LaneSums::new(k * (d + 1), f64::kernels().lanes());
        Sums { by_row, row_exposures: vec![0.0; k], by_cell: None }
    }

    fn gather(&self, sums: &mut Sums, scratch: &mut Scratch, current: &Current<f64>) {
        let (kernels, shares) = (f64::kernels(), &current.scores);
        if let Some(cells) = scratch.cells.as_ref().filter(|_| scratch.is_by_cell) {
            let new = || LaneSums::new(shares.cols() * (cells.cols() + 1), kernels.lanes());
            let sums = sums.by_cell.get_or_insert_with(new);
            return kernels.weighted_sums(sums, shares, cells, current.lookahead);
        }
        kernels.weighted_sums(&mut sums.by_row, shares, &current.tile, current.lookahead);
        if self.exposure.is_some() {
            for (component, sum) in sums.row_exposures.iter_mut().enumerate() {
                *sum += kernels.dot(shares.col(component), scratch.exposures.col(0));
            }
        }
    }

    fn totals(&self, mut sums: Sums) -> Vec<f64> {
        let (kernels, k, d) = (f64::kernels(), self.scorer.components(), self.scorer.columns);
        let (mut totals, mut by_row) = (vec![0.0; k * (2 * d + 1)], vec![0.0; k * (d + 1)]);
        kernels.drain(&mut sums.by_row, &mut by_row);
        if let Some(by_cell) = &mut sums.by_cell {
            kernels.drain(by_cell, &mut totals);
        }
        let parts = by_row.chunks_exact(d + 1).zip(sums.row_exposures);
        for (total, (part, exposure)) in totals.chunks_exact_mut(2 * d + 1).zip(parts) {
            let exposure = if self.exposure.is_some() { exposure } else { part[0] };
            add_to(total, part);
            total[d + 1..].iter_mut().for_each(|sum| *sum += exposure);
        }
        totals
    }
}
