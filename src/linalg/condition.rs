//! Hager and Higham's estimate of a matrix's 1-norm from a few products with it.

use crate::Real;

/// Whether an operation uses a matrix or its transpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The matrix.
    Plain,
    /// Its transpose.
    Transposed,
}

impl Side {
    pub(super) fn flipped(self) -> Side {
        if self == Side::Plain { Side::Transposed } else { Side::Plain }
    }
}

/// A lower bound on the 1-norm, nearly always within a factor of three, and exact up to order four.
/// It is infinite if a product overflows.
pub(super) fn norm<T: Real>(n: usize, mut apply: impl FnMut(&mut [T], Side)) -> f64 {
    let mut x = vec![T::zero(); n];
    let mut length = |x: &mut [T], side| {
        apply(x, side);
        let length: f64 = x.iter().map(|entry| entry.widen().abs()).sum();
        if length.is_nan() { f64::INFINITY } else { length }
    };
    let unit = |x: &mut [T], index: usize| {
        x.fill(T::zero());
        x[index] = T::one();
    };
    let mut best = 0.0f64;
    if n <= 4 {
        for col in 0..n {
            unit(&mut x, col);
            best = best.max(length(&mut x, Side::Plain));
        }
        return best;
    }
    // Climb from the centre of the unit ball's face to ever better corners.
    x.fill(T::of(1.0 / n as f64));
    best = length(&mut x, Side::Plain);
    let mut corner = n;
    for _ in 0..4 {
        x.iter_mut().for_each(|entry| *entry = entry.signum());
        length(&mut x, Side::Transposed);
        let steepest =
            (0..n).fold(0, |best, index| if x[index].abs() > x[best].abs() { index } else { best });
        if steepest == std::mem::replace(&mut corner, steepest) {
            break;
        }
        unit(&mut x, corner);
        let reached = length(&mut x, Side::Plain);
        if reached <= best {
            break;
        }
        best = reached;
    }
    // An alternating ramp catches the matrices that mislead the climb.
    for (index, entry) in x.iter_mut().enumerate() {
        *entry =
            T::of((1.0 + index as f64 / (n - 1) as f64) * if index % 2 == 0 { 1.0 } else { -1.0 });
    }
    best.max(length(&mut x, Side::Plain) / (1.5 * n as f64))
}

/// The same for `diag(left) M diag(right)`.
pub(super) fn scaled_norm<T: Real>(
    left: &[T],
    right: &[T],
    mut apply: impl FnMut(&mut [T], Side),
) -> f64 {
    norm(left.len(), |x, side| {
        let (before, after) = if side == Side::Plain { (right, left) } else { (left, right) };
        x.iter_mut().zip(before).for_each(|(entry, &factor)| *entry *= factor);
        apply(x, side);
        x.iter_mut().zip(after).for_each(|(entry, &factor)| *entry *= factor);
    })
}
