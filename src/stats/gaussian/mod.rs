//! Mixtures of Gaussians, and of Student's t: the fused E and M pass, the estimate, and prediction.

mod constraint;
mod estimate;
mod factor;
mod grid;
mod holes;
mod impute;
mod pass;
mod predictor;
mod scorer;
mod screen;
mod shared_axes;
mod tails;

pub use constraint::Constraint;
pub use estimate::Estimate;
pub use factor::{Floor, colour, factor, from_precisions, precisions};
pub use grid::raise_to_grid;
pub use pass::Precision;
pub use tails::TailSums;

use super::moments::Form;
use super::{Output, Predictions, Rows, predict};
use crate::error::require;
use crate::{MatRef, Result};
use predictor::Predictor;
use screen::{Purpose, Screen};

/// Weighted Gaussians. Each has a factor: the upper triangular `U`, stored by rows, for which
/// `U Uᵀ` is its precision; or the diagonal of that.
#[derive(Clone, Copy, Debug)]
pub struct Gaussians<'a> {
    form: Form,
    columns: usize,
    log_weights: &'a [f64],
    means: &'a [f64],
    factors: &'a [f64],
    /// Whether the scorers add the log of weight times density at the mean.
    is_normalised: bool,
    /// Each one's degrees of freedom, if they are Student's t.
    freedoms: Option<&'a [f64]>,
    floor: Option<&'a [f64]>,
}

impl<'a> Gaussians<'a> {
    /// Checks the parameters. A log weight of minus infinity switches its Gaussian off.
    pub fn new(
        form: Form,
        log_weights: &'a [f64],
        means: &'a [f64],
        factors: &'a [f64],
    ) -> Result<Self> {
        let count = log_weights.len();
        let columns = means.len() / count.max(1);
        require!(
            columns > 0
                && means.len() == count * columns
                && factors.len() == form.shape(count, columns).iter().product(),
            "the weights, means and covariances have shapes that do not agree"
        );
        let gaussians = Gaussians {
            form,
            columns,
            log_weights,
            means,
            factors,
            is_normalised: true,
            floor: None,
            freedoms: None,
        };
        require!(
            log_weights.iter().all(|&log| log < f64::INFINITY) && gaussians.live().next().is_some(),
            "the weights must be finite and not negative, and one must be positive"
        );
        require!(
            means.iter().chain(factors).fold(true, |all, value| all & value.is_finite()),
            "the means and precisions must be finite"
        );
        require!(
            (0..count)
                .all(|component| gaussians.factor_diagonal(component).all(|entry| entry > 0.0)),
            "the precisions' factors must have positive diagonals"
        );
        Ok(gaussians)
    }

    /// Makes each score just minus half the squared Mahalanobis distance.
    pub fn unnormalised(self) -> Self {
        Gaussians { is_normalised: false, freedoms: None, ..self }
    }

    /// Makes each a Student's t with these degrees of freedom, whose scale matrix was its covariance.
    pub fn with_tails(self, freedoms: &'a [f64]) -> Result<Self> {
        require!(
            freedoms.len() == self.count() && freedoms.iter().all(|nu| (1e-6..=1e15).contains(nu)),
            "each component needs degrees of freedom between 1e-6 and 1e15"
        );
        Ok(Gaussians { freedoms: Some(freedoms), ..self.unnormalised() })
    }

    /// Tells a pass that no variance under its column's floor need be exact. That spares it from
    /// reading the rows again wherever a column is constant within a component.
    pub fn with_floor(self, floor: Option<&'a [f64]>) -> Result<Self> {
        require!(
            floor.is_none_or(|floor| floor.len() == self.columns),
            "there must be one floor a column"
        );
        Ok(Gaussians { floor, ..self })
    }

    /// The number of Gaussians.
    pub fn count(&self) -> usize {
        self.log_weights.len()
    }

    /// Writes the output for every row, whose scores are log weight plus log density.
    pub fn predict(&self, rows: Rows, output: Output, mut predictions: Predictions) -> Result<()> {
        let needs_density = matches!(output, Output::Score | Output::LogTotal);
        rows.require_columns(self.columns)?;
        rows.complete_first(|rows| {
            if let Some(screen) = self.screen_for(rows, output) {
                return screen.predict(rows, output, predictions.lend());
            }
            predict::predict(
                &Predictor::new(self, needs_density, rows.allows_missing)?,
                rows,
                output,
                predictions.lend(),
            )
        })
    }

    /// The weighted sums of the rows' log-likelihoods, and of their posteriors' entropies.
    pub fn score(&self, rows: Rows) -> Result<(f64, f64)> {
        rows.require_columns(self.columns)?;
        rows.complete_first(|rows| match self.screen_for(rows, Output::LogTotal) {
            Some(screen) => screen.summarise(rows),
            None => predict::summarise(&Predictor::new(self, true, rows.allows_missing)?, rows),
        })
    }

    /// A screen, for an output that needs only a row's largest scores.
    fn screen_for(&self, rows: Rows, output: Output) -> Option<Screen> {
        // Far out, a term that all scores share swallows their differences. `Predictor` removes it.
        let has_common_term =
            || self.form == Form::Tied || (0..self.columns).any(|col| self.agree_in(col));
        let dense_cost = scorer::row_cost(self) + 10.0 * self.count() as f64;
        match output {
            _ if self.freedoms.is_some() => None,
            Output::LogTotal => Screen::if_it_pays(
                self,
                rows,
                Purpose::Likelihood,
                dense_cost + 60.0 * self.count() as f64,
            ),
            Output::Label => Screen::if_it_pays(self, rows, Purpose::Label, dense_cost)
                .filter(|_| !has_common_term()),
            _ => None,
        }
    }

    fn live(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).filter(|&component| self.log_weights[component] > f64::NEG_INFINITY)
    }

    fn mean(&self, component: usize) -> &'a [f64] {
        &self.means[component * self.columns..][..self.columns]
    }

    fn factor(&self, component: usize) -> &'a [f64] {
        &self.factors[self.form.range(component, self.columns)]
    }

    fn triangle(&self, component: usize) -> MatRef<'a, f64> {
        MatRef::row_major(self.factor(component), self.columns, self.columns)
    }

    fn factor_diagonal(&self, component: usize) -> impl Iterator<Item = f64> {
        self.factor(component).iter().step_by(self.form.diagonal_step(self.columns)).copied()
    }

    /// Whether a column is independent of the others, with one mean and variance, in every Gaussian.
    fn agree_in(&self, col: usize) -> bool {
        let own = |component: usize| {
            (self.mean(component)[col], self.factor_diagonal(component).nth(col))
        };
        let is_independent = |component: usize| {
            let is_uncoupled = |other: usize| {
                other == col || self.triangle(component)[(other.min(col), other.max(col))] == 0.0
            };
            self.form == Form::Diagonal || (0..self.columns).all(is_uncoupled)
        };
        let first = self.live().next().map(own);
        self.live().all(|component| Some(own(component)) == first && is_independent(component))
    }

    /// The log of weight times density, at the mean.
    fn peak(&self, component: usize) -> f64 {
        if !self.is_normalised {
            return 0.0;
        }
        let log_determinant: f64 = self.factor_diagonal(component).map(f64::ln).sum();
        self.log_weights[component] + log_determinant
            - 0.5 * self.columns as f64 * std::f64::consts::TAU.ln()
    }

    /// The mixture's mean. It is exact in a column where all means agree.
    fn centre(&self) -> Vec<f64> {
        let top = self.log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let (mut centre, mut total) = (vec![0.0; self.columns], 0.0);
        for component in self.live() {
            let weight = (self.log_weights[component] - top).exp().max(f64::MIN_POSITIVE);
            total += weight;
            for (centre, mean) in centre.iter_mut().zip(self.mean(component)) {
                *centre += (mean - *centre) * (weight / total);
            }
        }
        centre
    }
}
