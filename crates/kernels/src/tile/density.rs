//! Gaussian log-densities, each about its own mean.

use super::Tile;
use crate::simd::{Native, Vector};
use crate::{Lookahead, MatRef, Real};

/// The map `x ↦ offset - ‖Uᵀ(x - mean)‖² / 2`, for an upper triangular or diagonal `U`.
pub struct Whitener<T> {
    mean: Vec<T>,
    /// The diagonal, or the triangle's columns in blocks of four after a first, ragged block.
    packed: Vec<T>,
    offset: T,
    diagonal: bool,
}

impl<T: Real> Whitener<T> {
    /// Packs an upper triangular factor.
    pub fn triangular(mean: &[f64], factor: MatRef<f64>, offset: f64) -> Self {
        let d = mean.len();
        let mut packed = Vec::with_capacity(d * (d + 4) / 2);
        let mut first = 0;
        for end in (d % 4..=d).step_by(4) {
            for row in 0..end {
                packed.extend((first..end).map(|col| T::of(factor[(row, col)])));
            }
            first = end;
        }
        Whitener { packed, diagonal: false, ..Self::diagonal(mean, &vec![0.0; d], offset) }
    }

    /// Whether its kernel is slow enough to hide the fetching of the next rows.
    pub fn fetches_ahead(&self) -> bool {
        !self.diagonal && self.mean.len() >= 4
    }

    /// Takes the reciprocals of the standard deviations.
    pub fn diagonal(mean: &[f64], factor: &[f64], offset: f64) -> Self {
        assert_eq!(mean.len(), factor.len());
        let round = |values: &[f64]| values.iter().map(|&value| T::of(value)).collect();
        Whitener { mean: round(mean), packed: round(factor), offset: T::of(offset), diagonal: true }
    }
}

#[inline(always)]
pub(crate) fn log_density<V: Native>(
    scores: &mut [V::Elem],
    tile: &Tile<V::Elem>,
    whitener: &Whitener<V::Elem>,
    scratch: &mut [V::Elem],
    lookahead: Lookahead,
) {
    let d = tile.cols();
    assert!(scores.len() == tile.rows() && whitener.mean.len() == d);
    assert!(scratch.len() >= d * Tile::<V::Elem>::STRIP);
    // SAFETY: the shapes were just checked, and a tile's rows are whole strips.
    unsafe {
        match (whitener.diagonal, d % 4) {
            (true, _) => diagonal::<V::Strip>(scores, tile, whitener),
            (_, 0) => triangular::<V::Strip, 0>(scores, tile, whitener, scratch, lookahead),
            (_, 1) => triangular::<V::Strip, 1>(scores, tile, whitener, scratch, lookahead),
            (_, 2) => triangular::<V::Strip, 2>(scores, tile, whitener, scratch, lookahead),
            (_, _) => triangular::<V::Strip, 3>(scores, tile, whitener, scratch, lookahead),
        }
    }
}

/// # Safety
/// The shapes agree, as `log_density` checks.
#[inline(always)]
unsafe fn diagonal<V: Vector>(
    scores: &mut [V::Elem],
    tile: &Tile<V::Elem>,
    whitener: &Whitener<V::Elem>,
) {
    for (strip, scores) in scores.chunks_exact_mut(V::LANES).enumerate() {
        let mut x = tile.origin().wrapping_add(strip * V::LANES);
        let mut squares = V::zero();
        for (&mean, &factor) in whitener.mean.iter().zip(&whitener.packed) {
            // SAFETY: the caller's promise.
            let white = (unsafe { V::load(x) } - V::splat(mean)) * V::splat(factor);
            squares = white.mul_add(white, squares);
            x = x.wrapping_add(tile.stride);
        }
        squares.mul_add(V::of(-0.5), V::splat(whitener.offset)).write(scores);
    }
}

/// Where one strip's product has got to.
struct Cursor<T> {
    x: *const T,
    stride: usize,
    mean: *const T,
    packed: *const T,
    centred: *mut T,
}

/// # Safety
/// The shapes agree, as `log_density` checks, and the width is `RAGGED` past a multiple of four.
#[inline(always)]
unsafe fn triangular<V: Vector, const RAGGED: usize>(
    scores: &mut [V::Elem],
    tile: &Tile<V::Elem>,
    whitener: &Whitener<V::Elem>,
    scratch: &mut [V::Elem],
    mut lookahead: Lookahead,
) {
    let (origin, d, offset) = (tile.origin(), tile.cols(), whitener.offset);
    let pace = lookahead.pace(scores.len() / V::LANES * (d / 4));
    for (strip, scores) in scores.chunks_exact_mut(V::LANES).enumerate() {
        let mut cursor = Cursor {
            x: origin.wrapping_add(strip * V::LANES),
            stride: tile.stride,
            mean: whitener.mean.as_ptr(),
            packed: whitener.packed.as_ptr(),
            centred: scratch.as_mut_ptr(),
        };
        // SAFETY: the blocks are visited in the order of packing.
        let mut squares = unsafe { block::<V, RAGGED>(&mut cursor, 0, d == RAGGED, V::zero()) };
        let mut first = RAGGED;
        while first < d {
            // SAFETY: as above.
            squares = unsafe { block::<V, 4>(&mut cursor, first, first + 4 == d, squares) };
            lookahead.advance(pace);
            first += 4;
        }
        squares.mul_add(V::of(-0.5), V::splat(offset)).write(scores);
    }
}

/// Adds the squares of `N` whitened columns, from `first` on.
///
/// # Safety
/// The cursor has been through every block before `first`.
#[inline(always)]
unsafe fn block<V: Vector, const N: usize>(
    cursor: &mut Cursor<V::Elem>,
    first: usize,
    is_last: bool,
    mut squares: V,
) -> V {
    let mut white = [V::zero(); N];
    // SAFETY: the caller's promise.
    unsafe {
        for col in 0..first {
            let centred = V::load(cursor.centred.add(col * V::LANES));
            for i in 0..N {
                white[i] = centred.mul_add(V::splat(*cursor.packed.add(i)), white[i]);
            }
            cursor.packed = cursor.packed.add(N);
        }
        for j in 0..N {
            let col = first + j;
            let centred =
                V::load(cursor.x.add(col * cursor.stride)) - V::splat(*cursor.mean.add(col));
            if !is_last {
                centred.store(cursor.centred.add(col * V::LANES));
            }
            for i in j..N {
                white[i] = centred.mul_add(V::splat(*cursor.packed.add(i)), white[i]);
            }
            cursor.packed = cursor.packed.add(N);
            squares = white[j].mul_add(white[j], squares);
        }
    }
    squares
}
