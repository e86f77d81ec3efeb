use gramian::Error;
use gramian::stats::moments::{Form, Moments};
use nalgebra::DMatrix;

use crate::support::*;

/// The weighted mean and scatter, by their definitions.
pub fn defined(cells: &DMatrix<f64>, weight: &[f64]) -> (Vec<f64>, DMatrix<f64>) {
    let total: f64 = weight.iter().sum();
    let mean: Vec<f64> = cells
        .column_iter()
        .map(|column| column.iter().zip(weight).map(|(x, w)| x * w).sum::<f64>() / total)
        .collect();
    let centred = cells.map_with_location(|row, col, cell| (cell - mean[col]) * weight[row].sqrt());
    (mean, centred.transpose() * centred)
}

#[test]
fn groups_have_their_own_moments() {
    for d in [1, 3, 8, 13, 37] {
        let (cells, weight) =
            (random(5000, d, 1), (0..5000).map(|row| f64::from(row % 4)).collect::<Vec<_>>());
        let codes: Vec<i32> = (0..5000).map(|row| row * 7 % 3).collect();
        at_every_level(|| {
            let [full, diagonal] = [Form::Full, Form::Diagonal].map(|form| {
                Moments::of_groups(rows(&cells, Some(&weight)), Some(&codes), 3, form).unwrap()
            });
            for group in 0..3 {
                let own: Vec<f64> = weight
                    .iter()
                    .zip(&codes)
                    .map(|(weight, &code)| weight * f64::from(code == group as i32))
                    .collect();
                let (mean, scatter) = defined(&cells, &own);
                assert_close(&full.mean[group * d..][..d], &mean, 1e-12);
                assert_close(&full.scatter[group * d * d..][..d * d], scatter.as_slice(), 1e-13);
                assert_close(
                    &diagonal.scatter[group * d..][..d],
                    scatter.diagonal().as_slice(),
                    1e-13,
                );
            }
            assert_close(
                &full.pooled().unwrap().scatter,
                defined(&cells, &weight).1.as_slice(),
                1e-13,
            );
        });
    }
}

#[test]
fn merging_single_rows_far_from_zero_loses_nothing() {
    at_every_level(|| {
        let mut total = Moments::empty(Form::Full, 1, 1).unwrap();
        for value in (0..100).map(|value| DMatrix::from_element(1, 1, 1e15 + f64::from(value))) {
            total
                .merge(&Moments::of_groups(rows(&value, None), None, 1, Form::Full).unwrap())
                .unwrap();
        }
        assert_close(&total.scatter, &[100.0 * (100.0 * 100.0 - 1.0) / 12.0], 1e-14);
    });
}

#[test]
fn the_first_bad_cell_is_named() {
    let mut cells = random(9000, 5, 2);
    (cells[(8000, 1)], cells[(4321, 3)]) = (f64::NAN, f64::INFINITY);
    at_every_level(|| {
        let error = Moments::of_groups(rows(&cells, None), None, 1, Form::Full).unwrap_err();
        assert_eq!(error, Error::Cell { row: 4321, column: 3, value: f64::INFINITY });
    });
}
