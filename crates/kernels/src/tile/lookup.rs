//! Scores and sums of categorical cells, each of which picks a row of a table.
//!
//! Here the components lie across the lanes, so a cell costs one addition however many levels its
//! column has. A table has a row for each level of a column, and then one for its missing cells.

use super::Tile;
use crate::aligned::size;
use crate::simd::Native;
use crate::{Lookahead, Real};

/// Rows that are scored together, to hide the latency of an addition. It divides a strip.
const GROUP: usize = 8;
/// Adding this leaves a small whole number in the low bits, which vectorises where a cast does not.
const SHIFT: f64 = (1u64 << 52) as f64;

/// Where each cell of a tile points in a table. Only `locate` writes them, so they are in range.
pub struct Lookups {
    /// By columns, in entries from the start of the table.
    offsets: Vec<u32>,
    levels: Vec<u32>,
    rows: usize,
    width: usize,
    table_len: usize,
}

impl Lookups {
    /// For columns with so many levels, and a table whose rows have `width` entries, which are
    /// whole vectors. There is none if the table is too large to index.
    pub fn new(levels: &[usize], width: usize) -> Option<Self> {
        let slots = levels.iter().try_fold(levels.len(), |sum, &count| sum.checked_add(count))?;
        let table_len = u32::try_from(slots.checked_mul(width)?).ok().filter(|_| width > 0)?;
        let levels = levels.iter().map(|&count| count as u32).collect();
        Some(Lookups { offsets: Vec::new(), levels, rows: 0, width, table_len: table_len as usize })
    }

    #[inline(always)]
    fn check<V: Native>(&self, table_len: usize, block_len: usize) {
        assert!(self.width.is_multiple_of(V::LANES) && self.rows.is_multiple_of(GROUP));
        assert!(table_len == self.table_len && block_len >= size(self.rows, self.width));
    }
}

#[inline(always)]
pub(crate) fn locate<V: Native>(lookups: &mut Lookups, tile: &Tile<V::Elem>) -> bool {
    assert_eq!(tile.cols(), lookups.levels.len());
    let (rows, width) = (tile.rows(), lookups.width as u32);
    lookups.offsets.resize(size(rows, tile.cols()), 0);
    lookups.rows = rows;
    let (mut first, mut faults) = (0, 0u64);
    for (col, &levels) in lookups.levels.iter().enumerate() {
        let missing = f64::from(levels);
        for (offset, cell) in lookups.offsets[col * rows..][..rows].iter_mut().zip(tile.col(col)) {
            let code = cell.widen();
            let is_inside = (code >= 0.0) & (code < missing);
            let shifted = (if is_inside { code } else { missing }) + SHIFT;
            faults |= u64::from(!(code.is_nan() | (is_inside & (shifted - SHIFT == code))));
            *offset = (first + shifted.to_bits() as u32) * width;
        }
        first += levels + 1;
    }
    faults == 0
}

#[inline(always)]
pub(crate) fn lookup_scores<V: Native>(
    block: &mut [V::Elem],
    lookups: &Lookups,
    table: &[V::Elem],
    intercepts: &[V::Elem],
    lookahead: &mut Lookahead,
) {
    lookups.check::<V>(table.len(), block.len());
    let (rows, width) = (lookups.rows, lookups.width);
    let pace = lookahead.pace(2 * rows / GROUP * width / V::LANES);
    for lane in (0..width).step_by(V::LANES) {
        let intercept = V::read(&intercepts[lane..]);
        for row in (0..rows).step_by(GROUP) {
            lookahead.advance(pace);
            let mut sums = [intercept; GROUP];
            // SAFETY: the shapes were checked, and an offset is that of a row of the table.
            unsafe {
                for col in 0..lookups.levels.len() {
                    let offsets = lookups.offsets.as_ptr().add(col * rows + row);
                    for i in 0..GROUP {
                        let entries = table.as_ptr().add(lane).add(*offsets.add(i) as usize);
                        sums[i] = sums[i] + V::load(entries);
                    }
                }
                for i in 0..GROUP {
                    sums[i].store(block.as_mut_ptr().add((row + i) * width + lane));
                }
            }
        }
    }
}

#[inline(always)]
pub(crate) fn lookup_sums<V: Native>(
    table: &mut [V::Elem],
    lookups: &Lookups,
    block: &[V::Elem],
    mut lookahead: Lookahead,
) {
    lookups.check::<V>(table.len(), block.len());
    let (rows, width) = (lookups.rows, lookups.width);
    let pace = lookahead.pace(rows / 2 * width / V::LANES);
    for lane in (0..width).step_by(V::LANES) {
        // Few rows at a time, so that two additions to one level are seldom close together.
        for row in (0..rows).step_by(2) {
            lookahead.advance(pace);
            // SAFETY: the shapes were checked, and an offset is that of a row of the table.
            unsafe {
                let shares = block.as_ptr().add(row * width + lane);
                let shares = [V::load(shares), V::load(shares.add(width))];
                for col in 0..lookups.levels.len() {
                    let offsets = lookups.offsets.as_ptr().add(col * rows + row);
                    for i in 0..2 {
                        let sums = table.as_mut_ptr().add(lane).add(*offsets.add(i) as usize);
                        (V::load(sums) + shares[i]).store(sums);
                    }
                }
            }
        }
    }
}
