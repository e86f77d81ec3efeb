//! Scores and sums of categorical cells, each of which picks a row of a table.
//!
//! Here the components lie across the lanes, so a cell costs one addition however many levels its
//! column has. Neighbouring columns of few levels share that addition: they form a *run*, for which
//! the table has a row for each combination of their levels. Missing is a column's last level.

use std::ops::Range;

use super::Tile;
use crate::aligned::size;
use crate::simd::{Native, Vector};
use crate::{Lookahead, Real};

/// Rows that are scored together, to hide the latency of an addition. It divides a strip.
const GROUP: usize = 8;
/// Adding this leaves a small whole number in the low bits, which vectorises where a cast does not.
const SHIFT: f64 = (1u64 << 52) as f64;

/// A run has no more combinations than this, unless it is one column. Set by `em-categorical`.
const MOST_COMBINATIONS: usize = 32;

/// Where each row of a tile points in a table. Only `locate` writes that, so it is in range.
#[derive(Clone, Debug)]
pub struct Lookups {
    /// For one run after another, in entries from the start of the table.
    offsets: Vec<u32>,
    levels: Vec<usize>,
    /// Each run's columns, and its rows of the table.
    runs: Vec<(Range<usize>, Range<usize>)>,
    rows: usize,
    width: usize,
    table_len: usize,
}

impl Lookups {
    /// For columns with so many levels besides missing, and a table whose rows have `width` entries,
    /// which are whole vectors. There is none if a column has no level, or the table is too large.
    pub fn new(levels: &[usize], width: usize) -> Option<Self> {
        let (mut runs, mut end) = (Vec::<(Range<usize>, Range<usize>)>::new(), 0);
        for (col, &count) in levels.iter().enumerate() {
            let slots = count.checked_add(1).filter(|_| count > 0)?;
            match runs.last_mut() {
                Some((cols, rows)) if slots <= MOST_COMBINATIONS / rows.len() => {
                    end = rows.start.checked_add(rows.len() * slots)?;
                    (cols.end, rows.end) = (col + 1, end);
                }
                _ => {
                    runs.push((col..col + 1, end..end.checked_add(slots)?));
                    end += slots;
                }
            }
        }
        let table_len =
            end.checked_mul(width).filter(|len| (1..1 << 32).contains(&(*len as u64)))?;
        Some(Lookups {
            offsets: Vec::new(),
            levels: levels.to_vec(),
            runs,
            rows: 0,
            width,
            table_len,
        })
    }

    /// The number of entries in the table.
    pub fn table_len(&self) -> usize {
        self.table_len
    }

    /// Shows the entries of each row of the table, with each column and level that it stands for.
    pub fn for_each_level(&self, mut visit: impl FnMut(Range<usize>, usize, usize)) {
        for (cols, rows) in &self.runs {
            for row in rows.clone() {
                let mut combination = row - rows.start;
                for col in cols.clone().rev() {
                    let slots = self.levels[col] + 1;
                    visit(row * self.width..(row + 1) * self.width, col, combination % slots);
                    combination /= slots;
                }
            }
        }
    }

    #[inline(always)]
    fn check<V: Native>(&self, table_len: usize, block_len: usize) {
        assert!(self.width.is_multiple_of(V::LANES) && self.rows.is_multiple_of(GROUP));
        assert!(table_len == self.table_len && block_len >= size(self.rows, self.width));
    }
}

#[inline(always)]
pub(crate) fn locate<V: Native>(lookups: &mut Lookups, tile: &Tile<V::Elem>) -> bool {
    locate_strips::<V::Strip>(lookups, tile)
}

#[inline(always)]
fn locate_strips<V: Vector>(lookups: &mut Lookups, tile: &Tile<V::Elem>) -> bool {
    assert!(V::Elem::DOUBLE && tile.cols() == lookups.levels.len());
    let Lookups { offsets, levels, runs, rows, width, .. } = lookups;
    offsets.resize(size(tile.rows(), runs.len()), 0);
    *rows = tile.rows();
    let (mut flaw, mut shifted) = (V::zero(), [V::Elem::default(); 64]);
    for (run, (cols, table_rows)) in runs.iter().enumerate() {
        let origin = V::of((table_rows.start * *width) as f64 + SHIFT);
        for row in (0..*rows).step_by(V::LANES) {
            let mut combination = V::zero();
            for col in cols.clone() {
                let missing = V::of(levels[col] as f64);
                let cell = V::read(&tile.col(col)[row..row + V::LANES]);
                // Whatever the cell holds, this is a level or missing. `max` passes over NaN.
                let whole = cell.round().abs();
                let is_level = whole.less(missing);
                flaw = (V::select(is_level, whole, V::zero()) - cell).abs().max(flaw);
                let level = V::select(is_level, whole, missing);
                combination = combination.mul_add(missing + V::of(1.0), level);
            }
            combination.mul_add(V::of(*width as f64), origin).write(&mut shifted[..V::LANES]);
            let offsets = &mut offsets[run * *rows + row..][..V::LANES];
            for lane in 0..V::LANES {
                offsets[lane] = shifted[lane].widen().to_bits() as u32;
            }
        }
    }
    !V::any(V::zero().less(flaw))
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
                for run in 0..lookups.runs.len() {
                    let offsets = lookups.offsets.as_ptr().add(run * rows + row);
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
                for run in 0..lookups.runs.len() {
                    let offsets = lookups.offsets.as_ptr().add(run * rows + row);
                    for i in 0..2 {
                        let sums = table.as_mut_ptr().add(lane).add(*offsets.add(i) as usize);
                        (V::load(sums) + shares[i]).store(sums);
                    }
                }
            }
        }
    }
}
