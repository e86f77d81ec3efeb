//! From moments to the parameters of greatest likelihood.

use crate::stats::moments::{Form, Moments};

/// The weights, means and covariances of some Gaussians, laid out as their [`Moments`] were.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// Each group's share of the weight.
    pub weights: Vec<f64>,
    /// Each group's mean.
    pub means: Vec<f64>,
    /// The scatters over their weights.
    pub covariances: Vec<f64>,
}

impl Estimate {
    /// Estimates, and adds `ridge` to every variance. `spherical` averages diagonal variances over
    /// the columns. An empty group has weight, mean and covariance zero, before the ridge.
    pub fn new(moments: Moments, spherical: bool, ridge: f64) -> Self {
        let Moments { form, columns, weight, mean: means, scatter: mut covariances, .. } = moments;
        let total: f64 = weight.iter().sum();
        let over = |value: f64, weight: f64| if weight > 0.0 { value / weight } else { 0.0 };
        for (group, covariance) in covariances.chunks_exact_mut(form.entries(columns)).enumerate() {
            let weight = if form == Form::Tied { total } else { weight[group] };
            covariance.iter_mut().for_each(|entry| *entry = over(*entry, weight));
            if spherical && form == Form::Diagonal {
                let average = covariance.iter().sum::<f64>() / columns as f64;
                covariance.fill(average);
            }
            covariance
                .iter_mut()
                .step_by(form.diagonal_step(columns))
                .for_each(|variance| *variance += ridge);
        }
        Estimate {
            weights: weight.iter().map(|&weight| over(weight, total)).collect(),
            means,
            covariances,
        }
    }
}
