//! Student's t: its log density from a Gaussian's, and the weight that it gives a row.

use super::Posterior;
use crate::Real;
use crate::simd::{Native, Vector, ln};

#[inline(always)]
pub(crate) fn scores<V: Native>(
    scores: &mut [V::Elem],
    terms: [&mut [V::Elem]; 2],
    constants: [f64; 3],
) {
    score_strips::<V::Strip>(scores, terms, constants);
}

#[inline(always)]
fn score_strips<V: Vector>(
    scores: &mut [V::Elem],
    [ratios, logs]: [&mut [V::Elem]; 2],
    [freedom, power, peak]: [f64; 3],
) {
    assert!(ratios.len() == scores.len() && logs.len() == scores.len());
    let (one, stretch) = (V::of(1.0), V::of(-2.0 / freedom));
    for at in (0..scores.len()).step_by(V::LANES) {
        let ratio = V::read(&scores[at..]) * stretch;
        let sum = one + ratio;
        // A large ν would magnify what the sum rounds away, so that is put back.
        let lost = V::select(ratio.less(V::of(0.01)), ratio - (sum - one), V::zero());
        let log = ln(sum) + lost;
        log.mul_neg_add(V::of(power), V::of(peak)).write(&mut scores[at..]);
        ratio.write(&mut ratios[at..]);
        log.write(&mut logs[at..]);
    }
}

#[inline(always)]
pub(crate) fn reweight<V: Native>(
    parts: &mut [V::Elem],
    terms: [&[V::Elem]; 2],
    posterior: Posterior,
    factor: f64,
) -> [f64; 4] {
    match posterior {
        Posterior::Share => reweight_vectors::<V, false>(parts, terms, factor),
        Posterior::Root => reweight_vectors::<V, true>(parts, terms, factor.sqrt()),
    }
}

#[inline(always)]
fn reweight_vectors<V: Vector, const ROOT: bool>(
    parts: &mut [V::Elem],
    [ratios, logs]: [&[V::Elem]; 2],
    factor: f64,
) -> [f64; 4] {
    assert!(ratios.len() == parts.len() && logs.len() == parts.len());
    let mut sums = [V::zero(); 4];
    let terms = ratios.chunks_exact(V::LANES).zip(logs.chunks_exact(V::LANES));
    for (parts, (ratios, logs)) in parts.chunks_exact_mut(V::LANES).zip(terms) {
        let (part, ratio) = (V::read(parts), V::read(ratios));
        let root = (V::of(1.0) + ratio).recip_sqrt();
        let (share, inverse) = (if ROOT { part * part } else { part }, root * root);
        let bounded = ratio * inverse;
        let weighted = share * bounded;
        sums = [
            sums[0] + share,
            share.mul_add(V::read(logs), sums[1]),
            sums[2] + weighted,
            weighted.mul_add(bounded, sums[3]),
        ];
        (part * V::of(factor) * if ROOT { root } else { inverse }).write(parts);
    }
    [sums[0].sum().widen(), sums[1].sum().widen(), sums[2].sum().widen(), sums[3].sum().widen()]
}
