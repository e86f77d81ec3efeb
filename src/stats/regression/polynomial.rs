//! Polynomial least squares, with the powers in doubled precision too.

use super::{Fit, Options};
use crate::error::require;
use crate::linalg::doubled::Doubled;
use crate::linalg::matrix::normaliser;
use crate::stats::Rows;
use crate::stats::moments::{DoubledMoments, Form, Moments};
use crate::{Error, Result};

/// Past this degree even doubled precision cannot tell the powers apart.
const MOST_DEGREE: usize = 64;

/// Fits the rows' later columns by polynomials in their first. Returns each target's coefficients,
/// from the constant term up, and the rank.
pub fn polyfit(rows: Rows, degree: usize) -> Result<(Vec<f64>, usize)> {
    let targets = rows.columns() - 1;
    require!(degree <= MOST_DEGREE, "the degree may be at most {MOST_DEGREE}, not {degree}");
    let plain = Moments::of_groups(rows, None, 1, Form::Diagonal)?;
    require!(plain.weight[0] > 0.0, "at least one row must have weight");
    if degree == 0 {
        return Ok((plain.mean[1..].to_vec(), 1));
    }
    // The fit is in powers of t = (x - centre) · scale, which lies within ±2.
    let centre = plain.mean[0];
    let reach = (0..rows.len())
        .filter(|&row| rows.weight_of(row) != 0.0)
        .map(|row| (rows.cell(row, 0) - centre).abs());
    let scale = Doubled::from(normaliser(reach.fold(0.0, f64::max)));
    let moments = DoubledMoments::of_features(rows, degree + targets, |cells, high, low| {
        let t = Doubled::sum_of(cells[0], -centre) * scale;
        let powers = std::iter::successors(Some(t), |&power| Some(power * t)).take(degree);
        let targets = cells[1..]
            .iter()
            .zip(&plain.mean[1..])
            .map(|(&cell, mean)| Doubled::sum_of(cell, -mean));
        powers
            .chain(targets)
            .enumerate()
            .for_each(|(col, value)| (high[col], low[col]) = (value.high, value.low));
    })?;
    let fit = Fit::new(
        moments,
        Options { penalties: &vec![0.0; targets], intercept: true, tolerance: 0.0, epsilon: 0.0 },
    )?;

    let mut coefficients = Vec::new();
    for ((slopes, &intercept), &mean) in
        fit.coefficients.iter().zip(&fit.intercepts).zip(&plain.mean[1..])
    {
        // Horner's rule, on polynomials in x.
        let mut in_x = vec![Doubled::default(); degree + 1];
        for next in
            (0..degree).rev().map(|power| slopes.get(power)).chain([intercept + mean.into()])
        {
            for power in (0..=degree).rev() {
                let lower = if power > 0 { in_x[power - 1] } else { Doubled::default() };
                in_x[power] = (lower - in_x[power] * centre.into()) * scale;
            }
            in_x[0] = in_x[0] + next;
        }
        coefficients.extend(in_x.iter().map(|coefficient| coefficient.high));
    }
    if coefficients.iter().all(|value| value.is_finite()) {
        Ok((coefficients, fit.rank + 1))
    } else {
        Err(Error::Overflow)
    }
}
