//! The multiply of packed operands: `C ← C ± A Bᵀ`, a register tile at a time.

use super::PanelRows;
use crate::lookahead::{prefetch_far, prefetch_near};
use crate::simd::Native;
use crate::{Lookahead, MatMut};

/// What a product does to its destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// `C ← A B`, without reading `C`.
    Set,
    /// `C ← C + A B`.
    Add,
    /// `C ← C - A B`.
    Subtract,
}

/// Which entries of the destination are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Every entry.
    All,
    /// Those with `row + offset >= col`. Others that share a vector with them change too.
    Lower {
        /// How far below the diagonal the destination starts.
        offset: isize,
    },
}

/// One register tile's operands.
struct Job<T> {
    c: *mut T,
    c_stride: isize,
    rows: usize,
    cols: usize,
    a: *const T,
    a_stride: usize,
    b: *const T,
    depth: usize,
    update: Update,
    ahead: *const u8,
    ahead_step: usize,
}

#[inline(always)]
pub(crate) fn multiply<V: Native>(
    c: MatMut<V::Elem>,
    a: PanelRows<V::Elem>,
    b: PanelRows<V::Elem>,
    update: Update,
    part: Part,
    lookahead: &mut Lookahead,
) {
    let (rows, cols) = c.shape();
    assert!(c.has_contiguous_cols() && a.lanes == V::LANES && b.lanes == V::LANES);
    assert!(a.width == rows && b.width == cols && a.depth == b.depth);
    let tile_cols = if V::ROOMY { 8 } else { 4 };
    let panels = rows.div_ceil(V::LANES);
    for col in (0..cols).step_by(tile_cols) {
        let b_tile = b.data.as_ptr().wrapping_add(col / V::LANES * b.stride + col % V::LANES);
        let mut panel = match part {
            Part::All => 0,
            Part::Lower { offset } => col.saturating_add_signed(-offset) / V::LANES,
        };
        // With nothing else to fetch, the tiles of a column share out the next panel of `b`.
        let mut next_b = b_tile.wrapping_add(b.stride).cast::<u8>();
        while panel < panels {
            // Two tiles of two vectors beat one of three and one of one.
            let vectors = match panels - panel {
                4 => 2,
                left => left.min(3),
            };
            let (ahead, ahead_step) = match lookahead.take(a.depth) {
                Some(start) => (start, 64),
                None => (next_b, 8),
            };
            next_b = next_b.wrapping_add(8 * a.depth);
            let job = Job {
                c: c.at(panel * V::LANES, col),
                c_stride: c.col_stride(),
                rows: rows - panel * V::LANES,
                cols: cols - col,
                a: a.data.as_ptr().wrapping_add(panel * a.stride),
                a_stride: a.stride,
                b: b_tile,
                depth: a.depth,
                update,
                ahead,
                ahead_step,
            };
            // SAFETY: panels are padded to whole vectors, and the tile writes no more than
            // `rows × cols` entries, which the shapes checked above put within `c`.
            unsafe {
                match (V::ROOMY, vectors) {
                    (true, 3) => tile::<V, 3, 8>(job),
                    (true, 2) => tile::<V, 2, 8>(job),
                    (true, _) => tile::<V, 1, 8>(job),
                    (false, 3) => tile::<V, 3, 4>(job),
                    (false, 2) => tile::<V, 2, 4>(job),
                    (false, _) => tile::<V, 1, 4>(job),
                }
            }
            panel += vectors;
        }
    }
}

/// # Safety
/// The job describes `M` panels of `a`, `N` lanes of a panel of `b`, and their part of `c`.
#[inline(always)]
unsafe fn tile<V: Native, const M: usize, const N: usize>(job: Job<V::Elem>) {
    let mut sums = [[V::zero(); M]; N];
    let (mut a, mut b, mut ahead) = (job.a, job.b, job.ahead);
    // SAFETY: the caller's promise.
    unsafe {
        for j in 0..N {
            for i in 0..M {
                prefetch_far(
                    job.c.wrapping_offset(j as isize * job.c_stride).wrapping_add(i * V::LANES),
                );
            }
        }
        macro_rules! step {
            () => {
                let mut column = [V::zero(); M];
                for i in 0..M {
                    column[i] = V::load(a.add(i * job.a_stride));
                    if V::ROOMY {
                        prefetch_near(a.wrapping_add(i * job.a_stride + 8 * V::LANES));
                    }
                }
                for j in 0..N {
                    let factor = V::splat(*b.add(j));
                    for i in 0..M {
                        sums[j][i] = column[i].mul_add(factor, sums[j][i]);
                    }
                }
                prefetch_far(ahead);
                ahead = ahead.wrapping_add(job.ahead_step);
                (a, b) = (a.wrapping_add(V::LANES), b.wrapping_add(V::LANES));
            };
        }
        for _ in 0..job.depth / 2 {
            step!();
            step!();
        }
        for _ in 0..job.depth % 2 {
            step!();
        }

        let sign = V::of(if job.update == Update::Subtract { -1.0 } else { 1.0 });
        if job.rows >= M * V::LANES && job.cols >= N {
            for j in 0..N {
                for i in 0..M {
                    let c = job.c.offset(j as isize * job.c_stride).add(i * V::LANES);
                    match job.update {
                        Update::Set => sums[j][i].store(c),
                        _ => sums[j][i].mul_add(sign, V::load(c)).store(c),
                    }
                }
            }
            return;
        }
        // A copy, so that the run-time index below does not push the sums out of the registers.
        let mut spilled = [[V::zero(); M]; N];
        for j in 0..N {
            for i in 0..M {
                spilled[j][i] = sums[j][i];
            }
        }
        for j in 0..job.cols.min(N) {
            for i in 0..M {
                let c = job.c.offset(j as isize * job.c_stride).add(i * V::LANES);
                let count = job.rows - i * V::LANES;
                match job.update {
                    Update::Set => spilled[j][i].store_first(c, count),
                    _ => spilled[j][i].mul_add(sign, V::load_first(c, count)).store_first(c, count),
                }
            }
        }
    }
}
