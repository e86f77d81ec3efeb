//! The class pass: the moments of labelled rows in one reading.
//!
//! A block of rows that fits the second-level cache is sorted by group, by index only. Each
//! group's rows are centred on their own mean and merged in, so nothing is ever subtracted from a
//! sum of squares.

use std::ops::Range;

use gramian_kernels::{Gather, Lookahead, Panels};

use super::{Form, Moments, narrow};
use crate::exec::{self, pieces};
use crate::stats::Rows;
use crate::stats::reader::Reader;
use crate::{Error, MatMut, MatRef, Real, Result, blas, memory};

// Set by the LDA and QDA benchmarks.
const BLOCK_BYTES: usize = 192 << 10;
const PANEL_BYTES: usize = 24 << 10;

/// A standard deviation below this has a square with few digits or none.
const LEAST_DEVIATION: f64 = 1e-150;

impl Moments {
    /// The moments of each of `groups` groups. Without codes all rows are in the first; a row
    /// whose code is negative is in none.
    pub fn of_groups(rows: Rows, codes: Option<&[i32]>, groups: usize, form: Form) -> Result<Self> {
        rows.require_codes(codes, groups)?;
        crate::error::require!(groups > 0, "there must be at least one group");
        let d = rows.columns();
        memory::ensure_room::<[f64; 4]>(&form.shape(groups, d))?;
        let least_rows = if form == Form::Full { 512 * groups } else { 64 * groups }.max(2048);
        let is_narrow =
            codes.is_none() && groups == 1 && form != Form::Diagonal && d <= narrow::MOST_COLUMNS;
        let row_cost = (form.entries(d) + 40 * d + if is_narrow { 20 } else { 200 }) as f64;
        let gather = |segment: Range<usize>| {
            if is_narrow {
                return narrow::gather(rows, form, segment);
            }
            let mut gatherer = Gatherer::new(Moments::empty(form, groups, d)?, segment.len());
            gatherer.read(rows, codes, segment)?;
            Ok(gatherer.moments)
        };
        let mut moments =
            rows.reduce(row_cost, least_rows, gather, |total, part| total.absorb(&part))?;
        moments.mirror();
        let kept = |row: &usize| codes.is_none_or(|codes| codes[*row] >= 0);
        if !moments.is_finite() {
            return Err(rows.culprit((0..rows.len()).filter(kept)));
        }
        moments.refuse_underflow(rows, kept)?;
        Ok(moments)
    }

    /// A column of tiny numbers must not pass for a constant one.
    pub(in crate::stats) fn refuse_underflow(
        &self,
        rows: Rows,
        kept: impl Fn(&usize) -> bool,
    ) -> Result<()> {
        let weight: f64 = self.weight.iter().sum();
        let mut squares = vec![0.0; self.columns];
        for group in 0..self.groups() {
            squares.iter_mut().zip(self.squares(group)).for_each(|(sum, square)| *sum += square);
        }
        // Tiny weights make the products underflow just as tiny cells do.
        let is_tiny = |value: f64| {
            value != 0.0 && value.abs() * weight.min(1.0).sqrt() < 1e16 * LEAST_DEVIATION
        };
        for column in (0..self.columns)
            .filter(|&column| squares[column] / weight.max(1.0) < LEAST_DEVIATION.powi(2))
        {
            // Columns of zeros are common, so look at more than the first rows only with cause.
            let suspect =
                self.mean.iter().skip(column).step_by(self.columns).any(|&mean| is_tiny(mean));
            let searched = if suspect { rows.len() } else { rows.len().min(64) };
            let mut cells = (0..searched).filter(|row| kept(row) && rows.weight_of(*row) != 0.0);
            if let Some(row) = cells.find(|&row| is_tiny(rows.cell(row, column))) {
                return Err(Error::Cell { row, column, value: rows.cell(row, column) });
            }
        }
        Ok(())
    }
}

/// One segment's moments, and the scratch that gathers them.
struct Gatherer {
    moments: Moments,
    panels: Panels<f64>,
    /// The most rows centred together.
    run: usize,
    zeros: Vec<f64>,
    shift: Vec<f64>,
    gap: Vec<f64>,
    ignored: Vec<f64>,
    lookahead: Lookahead,
}

impl Gatherer {
    fn new(moments: Moments, rows: usize) -> Self {
        let d = moments.columns;
        let run = (PANEL_BYTES / (8 * d.max(8))).clamp(255, 383).min(rows.max(1));
        let mut panels = Panels::default();
        if moments.form != Form::Diagonal {
            panels.reset(f64::kernels().lanes(), d, run + 1);
        }
        let [zeros, shift, gap, ignored] = std::array::from_fn(|_| vec![0.0; d]);
        Gatherer {
            moments,
            panels,
            run,
            zeros,
            shift,
            gap,
            ignored,
            lookahead: Lookahead::default(),
        }
    }

    fn read(&mut self, rows: Rows, codes: Option<&[i32]>, segment: Range<usize>) -> Result<()> {
        let (groups, d) = (self.moments.groups(), self.moments.columns);
        // Wide rows leave the cache anyway, and then each group needs enough of them to repay
        // reading its scatter.
        let wide_len = (self.run * groups).min((8 << 20) / (8 * d)).max(self.run);
        let block_len = if d > 128 { wide_len } else { (BLOCK_BYTES / (8 * d)).min(4096) };
        let mut reader = Reader::<f64>::new(rows);
        let (mut roots, mut sorter) = (Vec::new(), Sorter::default());
        for block in pieces(segment, block_len) {
            exec::checkpoint();
            let weight = rows.weight.map(|weight| &weight[block.clone()]);
            if weight.is_some() {
                reader.load_roots(&mut roots, block.clone(), block.len());
            }
            sorter.sort(block.len(), codes.map(|codes| &codes[block.clone()]), weight, groups);
            self.lookahead = reader.after(&block);
            let cells = reader.by_rows(block.clone());
            for group in 0..groups {
                for picks in sorter.group(group).chunks(self.run) {
                    if !self.take(group, cells, picks, weight.map(|weight| (weight, &roots[..]))) {
                        return Err(rows.culprit(
                            block.filter(|&row| codes.is_none_or(|codes| codes[row] >= 0)),
                        ));
                    }
                }
            }
        }
        self.flush(0);
        Ok(())
    }

    /// Merges in some rows of one group, given weights and their roots. False if they are not finite.
    fn take(
        &mut self,
        group: usize,
        rows: MatRef<f64>,
        picks: &[u32],
        weights: Option<(&[f64], &[f64])>,
    ) -> bool {
        let kernels = f64::kernels();
        if self.moments.form == Form::Tied && self.panels.room() <= picks.len() {
            self.flush(group);
        }
        // 1. The mean, as a shift from the heaviest row: that is never far from it.
        let (mut heaviest, mut weight) = (picks[0] as usize, picks.len() as f64);
        if let Some((weights, _)) = weights {
            weight = 0.0;
            for pick in picks.iter().map(|&pick| pick as usize) {
                weight += weights[pick];
                heaviest = if weights[pick] > weights[heaviest] { pick } else { heaviest };
            }
        }
        let (centre, roots) = (rows.row(heaviest), weights.map(|(_, roots)| roots));
        let gather = Gather { rows, picks, roots, centre, shift: &self.zeros };
        self.shift.fill(0.0);
        kernels.gather_sums(gather, &mut self.shift);
        self.shift.iter_mut().for_each(|sum| *sum /= weight);
        if !kernels.dot(&self.shift, &self.zeros).is_finite() {
            return false;
        }

        // 2. The scatter about it, and the term that joins the two means.
        let gather = Gather { shift: &self.shift, ..gather };
        let factor = self.moments.move_mean(group, weight, centre, &self.shift, &mut self.gap);
        if self.moments.form == Form::Diagonal {
            let squares = &mut self.moments.scatter[Form::Diagonal.range(group, rows.cols())];
            kernels.gather_squares(gather, &mut self.ignored, squares);
            self.moments.add_outer(group, factor, &self.gap);
            return true;
        }
        kernels.gather_panels(gather, &mut self.ignored, &mut self.panels);
        if factor > 0.0 {
            let (rows, zeros) = (MatRef::row_major(&self.gap, 1, self.gap.len()), &self.zeros);
            let join = Gather {
                rows,
                picks: &[0],
                roots: Some(&[factor.sqrt()]),
                centre: zeros,
                shift: zeros,
            };
            kernels.gather_panels(join, &mut self.ignored, &mut self.panels);
        }
        if self.moments.form == Form::Full {
            self.flush(group);
        }
        true
    }

    fn flush(&mut self, group: usize) {
        if self.panels.depth() > 0 {
            let d = self.moments.columns;
            let scatter = &mut self.moments.scatter[self.moments.form.range(group, d)];
            blas::add_gram(MatMut::col_major(scatter, d, d), &self.panels, &mut self.lookahead);
            self.panels.clear();
        }
    }
}

/// A counting sort of a block's rows by group.
#[derive(Default)]
struct Sorter {
    order: Vec<u32>,
    /// Where each bucket ends. The first holds the rows that are left out.
    ends: Vec<u32>,
}

impl Sorter {
    fn sort(&mut self, len: usize, codes: Option<&[i32]>, weight: Option<&[f64]>, groups: usize) {
        self.order.clear();
        self.ends.clear();
        let counts = |row: usize| weight.is_none_or(|weight| weight[row] != 0.0);
        let Some(codes) = codes else {
            self.order.extend((0..len as u32).filter(|&row| counts(row as usize)));
            self.ends.push(0);
            return self.ends.resize(groups + 1, self.order.len() as u32);
        };
        let bucket = |row: usize| if counts(row) { (codes[row].max(-1) + 1) as usize } else { 0 };
        self.order.resize(len, 0);
        self.ends.resize(groups + 1, 0);
        (0..len).for_each(|row| self.ends[bucket(row)] += 1);
        let mut start = 0;
        for end in &mut self.ends {
            start += std::mem::replace(end, start);
        }
        for row in 0..len {
            let next = &mut self.ends[bucket(row)];
            self.order[*next as usize] = row as u32;
            *next += 1;
        }
    }

    fn group(&self, group: usize) -> &[u32] {
        &self.order[self.ends[group] as usize..self.ends[group + 1] as usize]
    }
}
