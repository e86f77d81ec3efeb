use gramian::MatRef;
use gramian::stats::moments::DoubledMoments;
use gramian::stats::regression::lasso::{Columns, Hessian, Penalty, Quadratic, WeightedColumns};
use gramian::stats::regression::{Fit, Linear, Options, Targets, polyfit};
use gramian::stats::{Cells, Rows, Table};
use nalgebra::DMatrix;

use crate::support::*;

#[test]
fn an_exact_polynomial_is_recovered_to_the_last_digit() {
    // NIST's Wampler1: the columns are x to x⁵, and y is one more than their sum.
    let power = |row: usize, power: usize| (row as f64).powi(power as i32);
    let cells = DMatrix::from_fn(21, 6, |row, col| {
        if col < 5 { power(row, col + 1) } else { (0..6).map(|k| power(row, k)).sum() }
    });
    let pairs = cells.select_columns(&[0, 5]);
    at_every_level(|| {
        let options =
            Options { penalties: &[0.0], intercept: true, tolerance: 0.0, epsilon: f64::EPSILON };
        let fit = Fit::new(DoubledMoments::new(rows(&cells, None)).unwrap(), options).unwrap();
        assert_eq!((&fit.coefficients[0].high[..], fit.intercepts[0].high), (&[1.0; 5][..], 1.0));
        assert_eq!(polyfit(rows(&pairs, None), 5).unwrap(), (vec![1.0; 6], 6));
    });
}

#[test]
fn derivatives_agree_with_differences() {
    for (d, classes) in [(3, 2), (4, 3), (35, 2)] {
        let (cells, codes) =
            (random(300, d, 1), (0..300).map(|row| row % classes).collect::<Vec<_>>());
        let (targets, scores) = if classes == 2 {
            (Targets::TwoClasses(&codes), 1)
        } else {
            (Targets::Classes(&codes), 3)
        };
        let (centre, start, step) =
            (vec![0.1; d], random(scores * (d + 1), 1, 2), random(scores * (d + 1), 1, 3) * 1e-5);
        at_every_level(|| {
            let [before, here, after] = [&start - &step, start.clone(), &start + &step].map(|at| {
                Linear::new(rows(&cells, None), targets, &centre, at.as_slice())
                    .unwrap()
                    .evaluate(true)
                    .unwrap()
            });
            let slope: f64 =
                here.gradient.iter().zip(&step).map(|(gradient, step)| gradient * step).sum();
            assert_close(&[slope], &[(after.loss - before.loss) / 2.0], 1e-7);
            let change: Vec<f64> = after
                .gradient
                .iter()
                .zip(&before.gradient)
                .map(|(after, before)| (after - before) / 2.0)
                .collect();
            assert_close(
                (DMatrix::from_vec(step.len(), step.len(), here.hessian.unwrap()) * &step)
                    .as_slice(),
                &change,
                1e-7,
            );
        });
    }
}

#[test]
fn one_score_of_contiguous_rows_follows_the_formula() {
    for (n, d) in [(1, 12), (203, 13), (1001, 35)] {
        let (mut cells, targets, theta) = (random(n, d, 1), random(n, 1, 2), random(d + 1, 1, 3));
        let weight: Vec<f64> = (0..n).map(|row| if row == 150 { 0.0 } else { 2.0 }).collect();
        let design = cells.add_scalar(-0.1).insert_column(d, 1.0);
        let residuals =
            (&design * &theta - &targets).component_mul(&DMatrix::from_vec(n, 1, weight.clone()));
        (150..n.min(151)).for_each(|row| cells.row_mut(row).fill(f64::NAN));
        let (stored, centre) = (cells.transpose(), vec![0.1; d]);
        at_every_level(|| {
            let table = Table::Matrix(MatRef::from(&stored).t());
            let rows = Rows::new(Cells::Double(table), Some(&weight)).unwrap();
            let model =
                Linear::new(rows, Targets::Numbers((&targets).into()), &centre, theta.as_slice());
            let found = model.unwrap().evaluate(false).unwrap();
            assert_close(&found.gradient, (design.transpose() * &residuals).as_slice(), 1e-12);
            assert_close(&[found.loss], &[residuals.norm_squared() / 4.0], 1e-12);
        });
    }
}

#[test]
fn sparse_passes_match_the_dense_algebra() {
    use gramian::stats::sparse::{Csr, Indices, SparseRows, Values};
    use gramian::{MatMut, MatRef};

    let (n, d) = (150, 11);
    let dense = random(n, d, 1).map(|entry| if entry > 0.3 { entry } else { 0.0 });
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in dense.row_iter() {
        for (col, &value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
            columns.push(col as i64);
            values.push(value);
        }
        starts.push(columns.len() as i32);
    }
    let (starts, columns) = (Indices::Narrow(&starts), Indices::Wide(&columns));
    let rows =
        SparseRows::new(Csr { starts, columns, values: Values::Double(&values) }, d, None).unwrap();
    let mean = dense.row_mean();
    let centred = &dense - nalgebra::DMatrix::from_element(n, 1, 1.0) * &mean;
    let scatter = centred.transpose() * &centred;
    at_every_level(|| {
        for count in [1, 3, 8, 29, 40] {
            let (vectors, mut products) = (random(d, count, 2), nalgebra::DMatrix::zeros(d, count));
            let result = MatMut::row_major(products.as_mut_slice(), count, d);
            rows.scatter_product(mean.as_slice(), MatRef::from(&vectors).t(), result).unwrap();
            assert_small::<f64>(&(products - &scatter * vectors), scatter.norm());
        }
        let found = rows.doubled_moments(None).unwrap().scatter.high;
        assert_small::<f64>(&(nalgebra::DMatrix::from_vec(d, d, found) - &scatter), scatter.norm());
    });
}

#[test]
fn a_rows_factors_solve_its_ridge_equations() {
    use gramian::stats::sparse::{Csr, Indices, SparseRows, Values};
    use gramian::{MatMut, MatRef};
    use nalgebra::DMatrix;

    let d = 70;
    let (cells, columns): (_, Vec<i32>) = (random(d, 1, 1), (0..d as i32).collect());
    let (starts, columns) = (Indices::Narrow(&[0, 70]), Indices::Narrow(&columns));
    let matrix = Csr { starts, columns, values: Values::Double(cells.as_slice()) };
    let rows = SparseRows::new(matrix, d, None).unwrap();
    at_every_level(|| {
        for r in [1, 2, 3, 6, 7, 8, 12, 33] {
            let (factors, ones, mut u) = (random(r, d, 2), vec![1.0; r], DMatrix::zeros(r, 1));
            let (penalties, fitted) =
                (MatRef::row_major(&ones, 1, r), MatMut::row_major(u.as_mut_slice(), 1, r));
            rows.fit_factors(MatRef::from(&factors).t(), &vec![0.0; d], None, penalties, fitted)
                .unwrap();
            let normal = &factors * factors.transpose() + DMatrix::identity(r, r);
            assert_small::<f64>(&(&normal * u - &factors * &cells), normal.norm());
        }
    });
}

#[test]
fn a_lasso_path_meets_its_optimality_conditions() {
    for (n, d) in [(45, 19), (37, 83)] {
        let x = random(n, d, 1) * 0.05 + random(n, 2, 2) * random(2, d, 3);
        let (y, ones, zeros) = (random(n, 1, 4), vec![1.0; n.max(d)], vec![0.0; d]);
        let (gram, linear) = (x.transpose() * &x, x.transpose() * &y);
        let columns = WeightedColumns {
            columns: Columns::Dense(MatRef::from(&x)),
            weights: MatRef::row_major(&ones, 1, n),
            probabilities: None,
            offsets: None,
        };
        let alphas = [0.1, 1e-3];
        let penalty = Penalty {
            alphas: &alphas,
            l1: &ones[..d],
            l2: &zeros,
            positive: false,
            slack: &zeros,
            gap: 0.0,
            most_iterations: 100,
        };
        let check = |hessian| {
            let (squares, start) = (y.norm_squared(), &zeros[..]);
            let problem = Quadratic {
                hessian,
                linear: linear.as_slice(),
                squares,
                start,
                is_about_start: false,
            };
            let path = problem.path(penalty).unwrap();
            assert!(path.is_converged);
            for (alpha, values) in
                alphas.into_iter().zip(path.values.chunks(path.coordinates.len()))
            {
                let mut beta = DMatrix::zeros(d, 1);
                path.coordinates.iter().zip(values).for_each(|(&j, &value)| beta[j] = value);
                for (slope, &value) in (x.transpose() * (&y - &x * &beta)).iter().zip(&beta) {
                    let bound = if value == 0.0 {
                        slope.clamp(-alpha, alpha)
                    } else {
                        alpha.copysign(value)
                    };
                    assert!((slope - bound).abs() < 1e-7 * alpha);
                }
            }
        };
        at_every_level(|| {
            check(Hessian::Matrix(MatRef::from(&gram).t()));
            check(Hessian::Columns(columns));
        });
    }
}
