//! Mixtures of products of Poissons: the fused E and M pass, and prediction.
//!
//! ```text
//! ln p(x) = x ln λ − e λ  +  x ln e − ln x!        for a count x, a rate λ and an exposure e
//!           └─ linear ─┘     └─ constant ─┘
//! ```
//!
//! Those terms cancel if a count is huge. Its row is then scored as a peak, which is its constant,
//! less a deviance.

mod dense;
mod sparse;

use gramian_kernels::Tile;

pub use dense::Poissons;
pub use sparse::SparsePoissons;

use super::Rows;
use super::discrete::saddle::{self, LogFactorials};
use super::discrete::{LOG_ZERO, Mixture, is_count, split_totals};
use crate::Result;
use crate::error::require;

/// Past this count the linear form's terms cancel to worse than 1e-10.
const HUGE: f64 = (1 << 16) as f64;
/// A linear score is right to 1e-10 of its distance from the best, if that is over this share of
/// the counts.
const NEAR: f64 = 1e-4;

/// Which terms of the log-likelihood to compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terms {
    /// The whole.
    All,
    /// Those with the parameters in them, which are all that the posteriors need.
    Varying,
    /// The others, which a fit needs only once. Every row's posterior is then the prior.
    Constant,
}

/// The parameters of `k` products of Poissons.
#[derive(Clone, Copy, Debug)]
pub struct Components<'a> {
    /// One for each component.
    pub log_weights: &'a [f64],
    /// One component's after another's. A rate may be zero.
    pub rates: &'a [f64],
}

/// Each component's weight, and its weighted counts and exposures in each column.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    /// One for each component.
    pub weight: Vec<f64>,
    /// One component's after another's.
    pub counts: Vec<f64>,
    /// Likewise, of the cells that are not missing.
    pub exposures: Vec<f64>,
}

impl Tally {
    fn of(totals: &[f64], d: usize) -> Self {
        let [weight, counts, exposures] = split_totals(totals, d);
        Tally { weight, counts, exposures }
    }
}

/// A count that is not missing.
#[derive(Clone, Copy)]
struct Cell {
    column: usize,
    count: f64,
    exposure: f64,
}

fn is_exposure(exposure: f64) -> bool {
    exposure > 0.0 && exposure < f64::INFINITY
}

/// Whether a count is missing, or could come of this exposure.
fn is_allowed(count: f64, exposure: f64) -> bool {
    count.is_nan() || is_count(count) && (is_exposure(exposure) || exposure == 0.0 && count == 0.0)
}

/// What dense and sparse rows are scored with.
#[derive(Debug)]
struct Scorer<'a> {
    mixture: Mixture<'a>,
    rates: &'a [f64],
    log_rates: Vec<f64>,
    columns: usize,
    terms: Terms,
    log_factorials: LogFactorials,
}

impl<'a> Scorer<'a> {
    /// Checks the parameters for counts of this shape. `rows` are what the tile loop reads.
    fn new(
        rows: Rows<'a>,
        filler: f64,
        columns: usize,
        Components { log_weights, rates }: Components<'a>,
        terms: Terms,
    ) -> Result<Self> {
        require!(
            rates.len() == log_weights.len() * columns,
            "there must be a rate for each component and column"
        );
        require!(
            rates.iter().all(|rate| (0.0..f64::INFINITY).contains(rate)),
            "the rates must be finite and not negative"
        );
        let log_rates: Vec<f64> = rates.iter().map(|rate| rate.ln().max(LOG_ZERO)).collect();
        let mixture = Mixture::new(rows, log_weights, &log_rates, filler)?;
        let cells = if terms == Terms::Varying { 0 } else { rows.len().saturating_mul(columns) };
        let log_factorials = LogFactorials::for_cells(cells);
        Ok(Scorer { mixture, rates, log_rates, columns, terms, log_factorials })
    }

    fn components(&self) -> usize {
        self.mixture.log_weights.len()
    }

    fn write_prior(&self, scores: &mut Tile<f64>) {
        let log_weights = self.mixture.log_weights.iter().enumerate();
        log_weights.for_each(|(component, &log)| scores.col_mut(component).fill(log));
    }

    /// Scores a row with huge counts again, given its linear scores, and returns its constant.
    /// `rest` gives a component's expected count in the cells that are not listed, which are zero.
    fn rescore(
        &self,
        place: usize,
        cells: &[Cell],
        rest: impl Fn(usize) -> f64,
        scores: &mut Tile<f64>,
    ) -> f64 {
        let exact = |component: usize| {
            let rates = &self.rates[component * self.columns..];
            let deviance = |cell: &Cell| {
                saddle::poisson_deviance(cell.count, cell.exposure, rates[cell.column])
            };
            let total = cells.iter().map(deviance).sum::<f64>() + rest(component);
            self.mixture.log_weights[component] - total.min(-LOG_ZERO)
        };
        if self.terms != Terms::Constant {
            let (mut scores, k) = (scores.view_mut(), self.components());
            let best = (0..k).max_by(|&a, &b| scores[(place, a)].total_cmp(&scores[(place, b)]));
            let best = best.unwrap_or(0);
            let (linear_best, exact_best) = (scores[(place, best)], exact(best));
            let margin = NEAR * cells.iter().map(|cell| cell.count).sum::<f64>();
            for component in 0..k {
                scores[(place, component)] = match linear_best - scores[(place, component)] {
                    _ if component == best => exact_best,
                    gap if gap > margin => exact_best - gap,
                    _ => exact(component),
                };
            }
        }
        let cells = if self.terms == Terms::Varying { &[] } else { cells };
        cells.iter().map(|cell| saddle::poisson_log_peak(cell.count)).sum()
    }
}
