use std::f64::consts::TAU;

use gramian::stats::gaussian::{self, Floor, Gaussians, Precision};
use gramian::stats::moments::Form;
use gramian::stats::{Assignment, Cells, Output, Predictions, Rows, Table};
use nalgebra::{DMatrix, DVector};

use super::moments::defined;
use crate::support::*;

const WEIGHTS: [f64; 3] = [0.2, 0.3, 0.5];

/// The log-density of a row's observed cells, by its definition.
fn log_density(row: &[f64], mean: &[f64], covariance: &DMatrix<f64>) -> f64 {
    let seen: Vec<usize> = (0..row.len()).filter(|&col| !row[col].is_nan()).collect();
    let factor = covariance.select_rows(&seen).select_columns(&seen).cholesky().unwrap();
    let gap = DVector::from_iterator(seen.len(), seen.iter().map(|&col| row[col] - mean[col]));
    -0.5 * (gap.dot(&factor.solve(&gap)) + factor.determinant().ln() + seen.len() as f64 * TAU.ln())
}

/// Three Gaussians' covariances in a form, and as matrices.
fn covariances(form: Form, d: usize) -> (Vec<f64>, [DMatrix<f64>; 3]) {
    let dense = |seed| positive_definite(d, seed) / d as f64 + DMatrix::identity(d, d) / 2.0;
    match form {
        Form::Full => {
            ((0..3).flat_map(|seed| Vec::from(dense(seed).data)).collect(), [0, 1, 2].map(dense))
        }
        Form::Tied => (dense(0).data.into(), [0, 0, 0].map(dense)),
        Form::Diagonal => (
            (0..3).flat_map(|seed| Vec::from(dense(seed).diagonal().data)).collect(),
            [0, 1, 2].map(|seed| DMatrix::from_diagonal(&dense(seed).diagonal())),
        ),
    }
}

/// Gives the test a mixture, and the scores that it must give the cells.
fn with_mixture(form: Form, cells: &DMatrix<f64>, test: impl Fn(Gaussians, &DMatrix<f64>)) {
    let (d, by_rows, logs) = (cells.ncols(), cells.transpose(), WEIGHTS.map(f64::ln));
    let (means, (stored, matrices)) = (random(d, 3, 9) / 4.0, covariances(form, d));
    let score = |row: usize, k: usize| {
        logs[k]
            + log_density(by_rows.column(row).as_slice(), means.column(k).as_slice(), &matrices[k])
    };
    let scores = DMatrix::from_fn(cells.nrows(), 3, score);
    at_every_level(|| {
        let (factors, _) =
            gaussian::factor(form, d, &mut stored.clone(), Floor::default()).unwrap();
        test(Gaussians::new(form, &logs, means.as_slice(), &factors).unwrap(), &scores);
    });
}

#[test]
fn the_pass_is_an_em_step() {
    // The last has several segments, which reuse each other's sums.
    let shapes = [(301, 1), (301, 2), (301, 3), (301, 7), (301, 16), (301, 50), (16_411, 35)];
    for (form, (n, d)) in [Form::Full, Form::Tied, Form::Diagonal]
        .into_iter()
        .flat_map(|form| shapes.map(|shape| (form, shape)))
    {
        let cells = random(n, d, 1);
        let single = narrow::<f32>(&cells);
        with_mixture(form, &cells, |gaussians, scores| {
            let totals = scores.map(f64::exp).column_sum();
            let shares =
                |k: usize| scores.column(k).zip_map(&totals, |score, total| score.exp() / total);
            let (means, scatters): (Vec<_>, Vec<_>) =
                (0..3).map(|k| defined(&cells, shares(k).as_slice())).unzip();
            let scatter: Vec<f64> = match form {
                Form::Full => scatters.iter().flatten().copied().collect(),
                Form::Tied => scatters.iter().sum::<DMatrix<f64>>().data.into(),
                Form::Diagonal => {
                    scatters.iter().flat_map(|scatter| Vec::from(scatter.diagonal().data)).collect()
                }
            };
            for (rows, tolerance) in [
                (rows(&cells, None), 1e-12),
                (Rows::new(Cells::Single(Table::Matrix((&single).into())), None).unwrap(), 1e-4),
            ] {
                let (moments, likelihood) =
                    gaussians.pass(rows, form, Assignment::default(), Precision::OfRows).unwrap();
                assert_close(&[likelihood], &[totals.map(f64::ln).sum()], tolerance);
                assert_close(&moments.mean, &means.concat(), tolerance);
                assert_close(&moments.scatter, &scatter, tolerance);
            }
        });
    }
}

#[test]
fn missing_cells_are_integrated_out() {
    let holes = random(150, 6, 2);
    let cells = random(150, 6, 3)
        .map_with_location(|row, col, cell| if holes[(row, col)] > 0.5 { f64::NAN } else { cell });
    for form in [Form::Full, Form::Tied, Form::Diagonal] {
        with_mixture(form, &cells, |gaussians, expected| {
            let mut scores = vec![0.0; 450];
            gaussians
                .predict(
                    rows(&cells, None).with_missing(true),
                    Output::Score,
                    Predictions::Double(&mut scores),
                )
                .unwrap();
            assert_close(&scores, expected.transpose().as_slice(), 1e-13);
        });
    }
}

#[test]
fn a_start_far_from_the_data_loses_no_digits() {
    let cells = DMatrix::from_column_slice(3, 1, &[1e9 - 1.0, 1e9, 1e9 + 1.0]);
    at_every_level(|| {
        let start = Gaussians::new(Form::Full, &[0.0], &[0.0], &[1.0]).unwrap();
        let (moments, _) = start
            .pass(rows(&cells, None), Form::Full, Assignment::default(), Precision::Double)
            .unwrap();
        assert_close(&moments.scatter, &[2.0], 1e-14);
    });
}

#[test]
fn tied_log_odds_are_exact_far_out_with_a_cell_missing() {
    // Only the first column is seen: its variance is 4, and the means are 0 and 2.
    let cells = DMatrix::from_row_slice(1, 2, &[1e17, f64::NAN]);
    at_every_level(|| {
        let (factors, _) =
            gaussian::factor(Form::Tied, 2, &mut [4.0, 1.0, 1.0, 3.0], Floor::default()).unwrap();
        let (gaussians, mut logs) = (
            Gaussians::new(Form::Tied, &[0.0; 2], &[0.0, 0.0, 2.0, 5.0], &factors).unwrap(),
            [0.0; 2],
        );
        gaussians
            .predict(
                rows(&cells, None).with_missing(true),
                Output::LogProbability,
                Predictions::Double(&mut logs),
            )
            .unwrap();
        assert_close(&logs, &[-0.5e17, 0.0], 1e-12);
    });
}

#[test]
fn a_column_that_all_agree_in_moves_no_posterior() {
    let cells = DMatrix::from_row_slice(1, 2, &[1.5, 1e12]);
    at_every_level(|| {
        let factors = [1.0, 0.0, 0.0, 1e3].repeat(2);
        let (gaussians, mut chances) = (
            Gaussians::new(Form::Full, &[0.0; 2], &[0.0, 7.0, 2.0, 7.0], &factors).unwrap(),
            [0.0; 2],
        );
        gaussians
            .predict(rows(&cells, None), Output::Probability, Predictions::Double(&mut chances))
            .unwrap();
        assert_close(&chances[1..], &[1.0 / (1.0 + (-1f64).exp())], 1e-15);
    });
}
