//! Checking counts, and setting missing ones aside.

use crate::simd::{Native, Vector};
use crate::{MatRef, Real};

/// What some cells that should be counts hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CountSummary {
    /// Whether every cell but NaN is whole and not negative. Infinity passes.
    pub are_whole: bool,
    /// Whether a cell is NaN.
    pub has_missing: bool,
    /// The largest cell, or zero.
    pub largest: f64,
}

#[inline(always)]
pub(crate) fn summarise_counts<V: Native>(cells: MatRef<V::Elem>) -> CountSummary {
    summarise_strips::<V::Strip>(cells)
}

#[inline(always)]
fn summarise_strips<V: Vector>(cells: MatRef<V::Elem>) -> CountSummary {
    // NaN spoils the total, and `max` passes over it.
    let [mut total, mut largest, mut flaw] = [V::zero(); 3];
    macro_rules! take {
        ($cells:expr) => {
            let cell = V::read($cells);
            total = total + cell;
            largest = cell.max(largest);
            flaw = (cell.round().abs() - cell).abs().max(flaw);
        };
    }
    for col in 0..cells.cols() {
        let strips = cells.col(col).chunks_exact(V::LANES);
        let rest = strips.remainder();
        for strip in strips {
            take!(strip);
        }
        if !rest.is_empty() {
            take!(rest);
        }
    }
    let mut lanes = [V::Elem::default(); 64];
    largest.write(&mut lanes[..V::LANES]);
    let mut most = lanes[0];
    for &lane in &lanes[1..V::LANES] {
        most = if lane > most { lane } else { most };
    }
    CountSummary {
        are_whole: !V::any(V::zero().less(flaw)),
        has_missing: total.sum().widen().is_nan(),
        largest: most.widen(),
    }
}

#[inline(always)]
pub(crate) fn mask_missing<V: Native>(
    [counts, exposures]: [&mut [V::Elem]; 2],
    [cells, given]: [&[V::Elem]; 2],
) {
    assert!([counts.len(), exposures.len(), given.len()] == [cells.len(); 3]);
    for first in (0..cells.len()).step_by(V::LANES) {
        let cell = V::read(&cells[first..]);
        let is_there = cell.equal(cell);
        V::select(is_there, cell, V::zero()).write(&mut counts[first..]);
        V::select(is_there, V::read(&given[first..]), V::zero()).write(&mut exposures[first..]);
    }
}
