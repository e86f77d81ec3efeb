use gramian::linalg::Lu;
use gramian::{Error, Real};
use nalgebra::{DMatrix, dmatrix, dvector};

use crate::support::*;

fn factors<T: Real>() {
    for n in ORDERS {
        let (a, b) = (random(n, n, 1), random(n, 2, 2));
        let lu = Lu::new(&narrow::<T>(&a)).unwrap();
        let (l, u) = (widen(&lu.l().unwrap()), widen(&lu.u().unwrap()));
        assert!(l.iter().all(|entry| entry.abs() <= 1.0));
        assert_small::<T>(&(l * u - a.select_rows(&lu.row_order())), one_norm(&a));
        let x = widen(&lu.solve(&narrow::<T>(&b)).unwrap().x);
        assert_small::<T>(&(&a * &x - b), one_norm(&a) * one_norm(&x));
        if (1..100).contains(&n) {
            assert_close(
                &[lu.determinant().unwrap().value()],
                &[a.determinant()],
                1e4 * T::epsilon().widen(),
            );
        }
    }
}

#[test]
fn residuals_meet_lapacks_bound() {
    at_every_level(|| (factors::<f32>(), factors::<f64>()).0);
}

#[test]
fn growth_is_refined_away() {
    let wilkinson =
        DMatrix::from_fn(
            60,
            60,
            |row, col| if row == col || col == 59 { 1.0 } else { -f64::from(row > col) },
        );
    let x = random(60, 1, 3) / 3.0;
    at_every_level(|| {
        let solution = Lu::new(&wilkinson).unwrap().solve(&(&wilkinson * &x)).unwrap();
        assert_close(solution.x.as_slice(), x.as_slice(), 1e-13);
    });
}

#[test]
fn a_singular_matrix_is_told_from_a_badly_scaled_one() {
    at_every_level(|| {
        let singular = Lu::new(&dmatrix![2.0, 3.0, 5.0; 7.0, 11.0, 13.0; 9.0, 14.0, 18.0]).unwrap();
        assert!(matches!(
            singular.solve(&dvector![1.0, 1.0, 1.0]),
            Err(Error::Singular { pivot: 2, .. })
        ));
        let solution =
            Lu::new(&dmatrix![1.0, 1e20; 1.0, 1.0]).unwrap().solve(&dvector![1e20, 2.0]).unwrap();
        assert_close(solution.x.as_slice(), &[1.0, 1.0], 1e-15);
        assert_eq!(solution.doubt, None);
    });
}

#[test]
fn rows_may_be_further_apart_than_the_range_of_their_type() {
    at_every_level(|| {
        let solution = Lu::new(&dmatrix![1e-24f32, 2e-24; 3e24, 4e24])
            .unwrap()
            .solve(&dvector![3e-24, 7e24])
            .unwrap();
        assert_close(widen(&solution.x).as_slice(), &[1.0, 1.0], 1e-5);
    });
}
