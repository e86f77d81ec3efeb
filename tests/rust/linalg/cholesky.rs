use gramian::linalg::Cholesky;
use gramian::linalg::cholesky::Change;
use gramian::{Error, Real};
use nalgebra::{DMatrix, dmatrix};

use crate::support::*;

fn factors<T: Real>() {
    for n in ORDERS {
        let (a, b) = (widen(&narrow::<T>(&positive_definite(n, 1))), random(n, 3, 2));
        let factor = Cholesky::new(&narrow::<T>(&a)).unwrap();
        let (l, x) = (widen(factor.l()), widen(&factor.solve(&narrow::<T>(&b)).unwrap().x));
        assert_eq!(l, l.lower_triangle());
        assert_small::<T>(&(&l * l.transpose() - &a), one_norm(&a));
        assert_small::<T>(&(&a * &x - b), one_norm(&a) * one_norm(&x));
        let inverse = widen(&factor.inverse().unwrap().x);
        assert_small::<T>(
            &(&a * &inverse - DMatrix::identity(n, n)),
            one_norm(&a) * one_norm(&inverse),
        );
        if n > 0 {
            let overestimate = factor.rcond() * one_norm(&a) * one_norm(&inverse);
            assert!((0.99..10.0).contains(&overestimate), "{n}: {overestimate}");
        }
    }
}

#[test]
fn residuals_meet_lapacks_bound() {
    at_every_level(|| (factors::<f32>(), factors::<f64>()).0);
}

#[test]
fn a_zeroed_row_is_the_pivot_that_fails() {
    at_every_level(|| {
        for (n, pivot) in [(1, 0), (7, 6), (70, 3), (70, 64), (150, 149)] {
            let mut a = positive_definite(n, 3);
            a.fill_row(pivot, 0.0);
            a.fill_column(pivot, 0.0);
            assert_eq!(Cholesky::new(&a).unwrap_err(), Error::NotPositiveDefinite { pivot });
        }
        assert!(matches!(
            Cholesky::new(&dmatrix![4.0, 100.0; 1.0, 3.0]),
            Err(Error::Asymmetric { row: 1, column: 0, .. })
        ));
        assert!(matches!(
            Cholesky::new(&dmatrix![4.0, 1.0; 1.0, f64::NAN]),
            Err(Error::NotFinite { row: 1, column: 1, .. })
        ));
    });
}

#[test]
fn changed_factors_equal_fresh_ones() {
    let (a, x) = (positive_definite(40, 4), random(40, 3, 5));
    let fresh = |a: DMatrix<f64>| a.cholesky().unwrap().l();
    at_every_level(|| {
        let updated = Cholesky::new(&a).unwrap().updated(Change::Update, &x).unwrap();
        assert_close(updated.l().as_slice(), fresh(&a + &x * x.transpose()).as_slice(), 1e-12);
        assert_close(
            updated.updated(Change::Downdate, &x).unwrap().l().as_slice(),
            fresh(a.clone()).as_slice(),
            1e-11,
        );
        let corner = Cholesky::new(&a.view((0, 0), (33, 33))).unwrap();
        let extended =
            corner.extended(&a.view((0, 33), (33, 7)), &a.view((33, 33), (7, 7))).unwrap();
        assert_close(extended.l().as_slice(), fresh(a.clone()).as_slice(), 1e-12);
    });
}
