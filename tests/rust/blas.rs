use gramian::blas::{self, Diagonal, Update};
use gramian::{MatRef, Real};
use nalgebra::DMatrix;

use crate::support::*;

fn multiplies<T: Real>() {
    for (m, n, depth) in [
        (0, 3, 2),
        (3, 2, 0),
        (1, 1, 9),
        (1, 40, 7),
        (37, 1, 300),
        (25, 9, 5),
        (50, 33, 257),
        (401, 70, 20),
        // Large enough that the threads share one packing.
        (131, 270, 259),
        // Wider than one packing.
        (5, 2051, 3),
    ] {
        let (a, b, c) = (random(m, depth, 1), random(depth, n, 2), random(m, n, 3));
        let (by_cols, by_rows, right) =
            (narrow::<T>(&a), narrow::<T>(&a.transpose()), narrow::<T>(&b));
        for left in [MatRef::from(&by_cols), MatRef::from(&by_rows).t()] {
            for (update, expected) in [
                (Update::Set, &a * &b),
                (Update::Add, &c + &a * &b),
                (Update::Subtract, &c - &a * &b),
            ] {
                let (mut result, mut transposed) = (narrow::<T>(&c), narrow::<T>(&c.transpose()));
                blas::multiply(view_mut(&mut result), left, (&right).into(), update);
                blas::multiply(view_mut(&mut transposed).t(), left, (&right).into(), update);
                assert_small::<T>(&(widen(&result) - &expected), depth as f64);
                assert_small::<T>(&(widen(&transposed).transpose() - expected), depth as f64);
            }
        }
    }
}

#[test]
fn multiply_agrees_with_nalgebra_in_every_layout() {
    at_every_level(|| (multiplies::<f32>(), multiplies::<f64>()).0);
}

fn solves<T: Real>() {
    for (n, sides) in ORDERS.into_iter().zip([1, 2, 5, 33, 70].into_iter().cycle()) {
        let a = random(n, n, 4) / (n as f64 + 1.0) + DMatrix::identity(n, n) * 2.0;
        let (stored, b) = (narrow::<T>(&a), random(n, sides, 5));
        let (mut lower, mut upper) = (narrow::<T>(&b), narrow::<T>(&b.transpose()));
        blas::solve_lower((&stored).into(), Diagonal::Stored, view_mut(&mut lower));
        blas::solve_upper((&stored).into(), Diagonal::Stored, view_mut(&mut upper).t());
        assert_small::<T>(&(a.lower_triangle() * widen(&lower) - &b), 1.0);
        assert_small::<T>(&(a.upper_triangle() * widen(&upper).transpose() - &b), 1.0);
    }
}

#[test]
fn triangular_solves_read_one_triangle() {
    at_every_level(|| (solves::<f32>(), solves::<f64>()).0);
}

#[test]
fn copy_transposes_every_ragged_shape() {
    at_every_level(|| {
        for (rows, cols) in (0..11).flat_map(|rows| [(rows, 37), (37, rows), (rows, rows)]) {
            let (from, mut to) =
                (narrow::<f32>(&random(rows, cols, 6)), DMatrix::zeros(cols, rows));
            blas::copy(view_mut(&mut to), MatRef::from(&from).t());
            assert_eq!(to, from.transpose());
        }
    });
}
