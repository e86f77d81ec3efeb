use gramian::linalg::stack::{self, OnFailure, Structure};
use gramian::{Error, Real, Stack};
use nalgebra::DMatrix;

use crate::support::*;

/// The matrices one after another, each row after row.
fn joined<T: Real>(matrices: &[DMatrix<f64>]) -> Vec<T> {
    matrices.iter().flat_map(|matrix| Vec::from(narrow::<T>(&matrix.transpose()).data)).collect()
}

fn solves<T: Real>() {
    for (n, count) in [(1, 3), (3, 37), (8, 16), (17, 9), (33, 4)] {
        for (structure, make) in [
            (Structure::General, (|n, seed| random(n, n, seed)) as fn(_, _) -> _),
            (Structure::PositiveDefinite, positive_definite),
        ] {
            let (a, b): (Vec<_>, Vec<_>) =
                (0..count as u64).map(|seed| (make(n, seed), random(n, 2, seed))).unzip();
            let (left, right, mut x) =
                (joined::<T>(&a), joined::<T>(&b), vec![T::zero(); count * n * 2]);
            let (left, right) =
                (Stack::row_major(&left, count, n, n), Stack::row_major(&right, count, n, 2));
            stack::solve(left, right, structure, OnFailure::Raise, &mut x).unwrap();
            for ((a, b), x) in a.iter().zip(&b).zip(x.chunks(2 * n)) {
                let x = widen(&DMatrix::from_row_slice(n, 2, x));
                assert_small::<T>(&(a * &x - b), one_norm(a) * one_norm(&x));
            }
        }
    }
}

#[test]
fn residuals_meet_lapacks_bound() {
    at_every_level(|| (solves::<f32>(), solves::<f64>()).0);
}

#[test]
fn one_bad_matrix_costs_only_itself() {
    let mut entries = [2.0f64, 0.0, 0.0, 4.0].repeat(20);
    entries[44..48].copy_from_slice(&[3.0, 6.0, 1.0, 2.0]);
    let a = Stack::row_major(&entries, 20, 2, 2);
    at_every_level(|| {
        let mut inverses = vec![0.0; 80];
        assert!(matches!(
            stack::inverse(a, OnFailure::Raise, &mut inverses),
            Err(Error::InStack { index: 11, .. })
        ));
        stack::inverse(a, OnFailure::FillNan, &mut inverses).unwrap();
        for (index, inverse) in inverses.chunks(4).enumerate() {
            assert!(if index == 11 {
                inverse.iter().all(|entry| entry.is_nan())
            } else {
                inverse == [0.5, 0.0, 0.0, 0.25]
            });
        }
    });
}

#[test]
fn a_singular_matrix_that_the_probe_misses_is_caught() {
    let a = Stack::row_major(&[-49395.0f32, 55870.0, -169278.0, 191468.0], 1, 2, 2);
    at_every_level(|| assert_ne!(stack::inverse(a, OnFailure::Raise, &mut [0.0; 4]), Ok(None)));
}
