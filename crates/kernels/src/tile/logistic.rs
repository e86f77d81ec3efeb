//! The logistic loss of two classes, and its derivatives.

use std::f64::consts::LOG2_E;

use crate::Real;
use crate::simd::{Native, Vector, ln};

#[inline(always)]
pub(crate) fn logistic<V: Native>(
    scores: &mut [V::Elem],
    signed_weights: &[V::Elem],
    roots: Option<&mut [V::Elem]>,
) -> [f64; 2] {
    strips::<V::Strip>(scores, signed_weights, roots)
}

#[inline(always)]
fn strips<V: Vector>(
    scores: &mut [V::Elem],
    signed_weights: &[V::Elem],
    mut roots: Option<&mut [V::Elem]>,
) -> [f64; 2] {
    assert_eq!(scores.len(), signed_weights.len());
    let (zero, one) = (V::zero(), V::of(1.0));
    let cutoff = V::of(if V::Elem::DOUBLE { -1020.0 } else { -124.0 });
    let (mut loss, mut mistaken) = (zero, zero);
    for at in (0..scores.len()).step_by(V::LANES) {
        let (score, signed) = (V::read(&scores[at..]), V::read(&signed_weights[at..]));
        let (margin, weight) = (V::select(signed.less(zero), zero - score, score), signed.abs());
        let (is_right, odds) = (zero.less(margin), (margin.abs() * V::of(-LOG2_E)).exp2(cutoff));
        let likelier = one / (one + odds);
        (zero - signed * V::select(is_right, odds * likelier, likelier)).write(&mut scores[at..]);
        // Adding one would lose such small odds.
        let softened = V::select(odds.less(V::of(1e-8)), odds, ln(one + odds));
        loss = (softened - V::select(is_right, zero, margin)).mul_add(weight, loss);
        mistaken = mistaken + V::select(is_right, zero, weight);
        if let Some(roots) = &mut roots {
            // Products of what is this small would be subnormal, and slow.
            (V::select(V::of(1e-100).less(odds), odds * weight, zero).sqrt() * likelier)
                .write(&mut roots[at..]);
        }
    }
    [loss.sum().widen(), mistaken.sum().widen()]
}
