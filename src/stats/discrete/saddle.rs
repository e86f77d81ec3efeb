//! Log-probabilities of counts in Loader's saddle-point form, whose terms do not cancel however
//! large the counts are: the peak over all parameters, less a deviance.

use std::f64::consts::TAU;

/// `ln(count!)`, from a table for small counts.
#[derive(Debug)]
pub(in crate::stats) struct LogFactorials(Vec<f64>);

impl LogFactorials {
    /// Makes as long a table as so many cells repay.
    pub fn for_cells(cells: usize) -> Self {
        let counts = 0..(cells / 8).min(1024);
        LogFactorials(counts.map(|count| libm::lgamma(count as f64 + 1.0)).collect())
    }

    pub fn of(&self, count: f64) -> f64 {
        self.0.get(count as i64 as usize).copied().unwrap_or_else(|| libm::lgamma(count + 1.0))
    }
}

/// The Poisson log-probability of a count at the mean that suits it best.
pub(in crate::stats) fn poisson_log_peak(count: f64) -> f64 {
    if count == 0.0 { 0.0 } else { -stirling_error(count) - 0.5 * (TAU * count).ln() }
}

/// How far below that peak it is at this exposure and rate. Infinite for the impossible.
pub(in crate::stats) fn poisson_deviance(count: f64, exposure: f64, rate: f64) -> f64 {
    divergence(count, exposure * rate, exposure.mul_add(rate, -count))
}

/// The log-probability of these successes and failures at the chance that suits them best.
pub(in crate::stats) fn binomial_log_peak((successes, failures): (f64, f64)) -> f64 {
    if successes == 0.0 || failures == 0.0 {
        return 0.0;
    }
    let trials = successes + failures;
    stirling_error(trials)
        - stirling_error(successes)
        - stirling_error(failures)
        - 0.5 * (TAU * successes * failures / trials).ln()
}

/// How far below that peak the log-probability is at this chance. Infinite for the impossible.
pub(in crate::stats) fn binomial_deviance((successes, failures): (f64, f64), chance: f64) -> f64 {
    let trials = successes + failures;
    let shortfall = trials.mul_add(chance, -successes);
    divergence(successes, trials * chance, shortfall)
        + divergence(failures, trials * (1.0 - chance), -shortfall)
}

/// `count ln(count / expected) + shortfall`, given the exact `expected - count`.
fn divergence(count: f64, expected: f64, shortfall: f64) -> f64 {
    if count == 0.0 {
        return expected;
    }
    let ratio = shortfall / (count + expected);
    if ratio.abs() > 0.1 {
        // Where the quotient could overflow, its logarithm is large enough to take in parts.
        let log =
            if expected < 1e-280 { count.ln() - expected.ln() } else { (count / expected).ln() };
        return count * log + shortfall;
    }
    // The logarithm is -2 atanh(ratio), whose first term cancels in closed form.
    let series =
        (1..9).rev().fold(0.0, |sum, term| (sum + 1.0 / f64::from(2 * term + 1)) * ratio * ratio);
    ratio * (shortfall - 2.0 * count * series)
}

/// `ln(count!)` less Stirling's approximation.
fn stirling_error(count: f64) -> f64 {
    if count < 64.0 {
        return libm::lgamma(count + 1.0) - (count * count.ln() - count + 0.5 * (TAU * count).ln());
    }
    let square = count * count;
    (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / 1260.0 / square) / square) / count
}
