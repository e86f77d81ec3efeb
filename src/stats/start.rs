//! Where to start a mixture: weighted draws of rows, and k-means++.
//!
//! A Lloyd step is the Gaussian pass with hard assignment.

use std::ops::Range;

use gramian_kernels::{Tile, Whitener};

use super::Rows;
use super::reader::{Reader, tile_rows};
use crate::error::require;
use crate::exec::{self, pieces};
use crate::{MatRef, Real, Result};

/// A number in (0, 1) that depends only on the seed and the index: SplitMix64, out of order.
pub(super) fn uniform(seed: u64, index: u64) -> f64 {
    let mix = |mut bits: u64| {
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    };
    let bits =
        mix(mix(seed).wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    ((bits >> 12) as i64 as f64 + 0.5) / (1u64 << 52) as f64
}

/// Squared distances from rows to points.
struct Ruler<'a> {
    reader: Reader<'a, f64>,
    tile: Tile<f64>,
    scores: Vec<f64>,
    scratch: Vec<f64>,
    origin: Vec<f64>,
}

impl<'a> Ruler<'a> {
    fn new(rows: Rows<'a>) -> Self {
        let d = rows.columns();
        let tile = Tile::new(tile_rows::<f64>(d, 0, rows.len()), d);
        let (scores, scratch) = (vec![0.0; tile.rows()], vec![0.0; d * Tile::<f64>::STRIP]);
        Ruler { reader: Reader::new(rows), tile, scores, scratch, origin: vec![0.0; d] }
    }

    fn point(centre: &[f64], scales: Option<&[f64]>) -> Whitener<f64> {
        Whitener::diagonal(centre, scales.unwrap_or(&vec![1.0; centre.len()]), 0.0)
    }

    fn load(&mut self, range: Range<usize>) {
        exec::checkpoint();
        self.reader.load(&mut self.tile, range, &self.origin);
    }

    /// Lowers each loaded row's entry of `nearest` to its squared distance from the point.
    fn approach(&mut self, nearest: &mut [f64], point: &Whitener<f64>) {
        let scores = &mut self.scores[..self.tile.rows()];
        f64::kernels().log_density(
            scores,
            &self.tile,
            point,
            &mut self.scratch,
            Default::default(),
        );
        for (nearest, score) in nearest.iter_mut().zip(scores) {
            // Written so that NaN comes through.
            *nearest = if *nearest < -2.0 * *score { *nearest } else { -2.0 * *score };
        }
    }
}

/// The squared distance from the nearest centre, over the cells that are not missing.
fn observed_distance(rows: Rows, row: usize, centres: MatRef<f64>, scales: Option<&[f64]>) -> f64 {
    let distance = |centre: usize| {
        let gaps = (0..centres.cols()).map(|col| {
            (rows.cell(row, col) - centres[(centre, col)])
                * scales.map_or(1.0, |scales| scales[col])
        });
        gaps.filter(|gap| !gap.is_nan()).map(|gap| gap * gap).sum()
    };
    (0..centres.rows()).map(distance).fold(f64::INFINITY, f64::min)
}

/// One row of a [`Draw`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drawn {
    /// An exponential variate over the mass. The smallest keys of several draws are a draw too.
    pub key: f64,
    /// The row's index.
    pub row: usize,
    /// The row's mass.
    pub mass: f64,
}

/// Distinct rows, drawn with chance in proportion to their mass (Efraimidis and Spirakis).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draw {
    /// The rows, by ascending key.
    pub rows: Vec<Drawn>,
    /// The mass of all rows, drawn or not.
    pub total_mass: f64,
}

impl Draw {
    /// Draws up to `count` rows. A row's mass is its weight, times its squared distance from the
    /// nearest of `centres`, if there are any, on columns multiplied by `scales`.
    /// Its key depends on `seed` and `first_row + index`.
    pub fn new(
        rows: Rows,
        count: usize,
        seed: u64,
        first_row: u64,
        centres: Option<MatRef<f64>>,
        scales: Option<&[f64]>,
    ) -> Result<Self> {
        require!(count > 0, "at least one row must be drawn");
        let centres = centres.unwrap_or(MatRef::row_major(&[], 0, rows.columns()));
        rows.require_columns(centres.cols())?;
        rows.require_columns(scales.map_or(rows.columns(), <[f64]>::len))?;
        let points: Vec<_> =
            (0..centres.rows()).map(|centre| Ruler::point(centres.row(centre), scales)).collect();
        let gather = |segment| {
            let (mut draw, mut ruler, mut bar) = (Draw::default(), Ruler::new(rows), f64::INFINITY);
            let mut distances = vec![1.0; ruler.tile.rows()];
            for range in pieces(segment, distances.len()) {
                if !points.is_empty() {
                    ruler.load(range.clone());
                    distances.fill(f64::INFINITY);
                    points.iter().for_each(|point| ruler.approach(&mut distances, point));
                    for (row, distance) in
                        range.clone().zip(&mut distances).filter(|(_, distance)| distance.is_nan())
                    {
                        *distance = observed_distance(rows, row, centres, scales);
                    }
                }
                for (row, distance) in
                    range.zip(&distances).filter(|&(row, _)| rows.weight_of(row) != 0.0)
                {
                    let mass = rows.weight_of(row) * distance;
                    if !mass.is_finite() {
                        return Err(rows.with_missing(true).culprit([row]));
                    }
                    draw.total_mass += mass;
                    // The variate is at least the uniform, which rules most rows out without a logarithm.
                    let chance = uniform(seed, first_row + row as u64);
                    if chance < bar * mass {
                        draw.rows.push(Drawn { key: -(-chance).ln_1p() / mass, row, mass });
                    }
                }
                if draw.rows.len() / 2 >= count {
                    bar = draw.keep(count);
                }
            }
            Ok(draw)
        };
        let merge = |draw: &mut Draw, other: Draw| {
            draw.rows.extend(other.rows);
            draw.total_mass += other.total_mass;
            draw.keep(count);
        };
        let row_cost = (200 + 4 * centres.rows() * centres.cols()) as f64;
        let mut draw = rows.reduce(row_cost, count.saturating_mul(32), gather, merge)?;
        draw.keep(count);
        draw.rows.sort_unstable_by(|a, b| a.key.total_cmp(&b.key));
        Ok(draw)
    }

    /// Keeps the `count` smallest keys, and returns a key that none of them exceeds.
    fn keep(&mut self, count: usize) -> f64 {
        if self.rows.len() <= count {
            return f64::INFINITY;
        }
        let bar = self.rows.select_nth_unstable_by(count, |a, b| a.key.total_cmp(&b.key)).1.key;
        self.rows.truncate(count);
        bar
    }
}

/// Picks `count` rows by greedy k-means++ (Arthur and Vassilvitskii). It keeps a few numbers for
/// each row, so give it a sample. With too few distinct rows, some picks coincide.
pub fn kmeans_plus_plus(rows: Rows, count: usize, seed: u64) -> Result<Vec<usize>> {
    let (n, d) = (rows.len(), rows.columns());
    let weights: Vec<f64> = (0..n).map(|row| rows.weight_of(row)).collect();
    require!(
        weights.iter().any(|&weight| weight > 0.0),
        "k-means++ needs a row of positive weight"
    );
    let trials = 2 + (count.max(1) as f64).ln() as usize;
    let mut chances = (0..).map(|index| uniform(seed, index));
    let (mut picks, mut nearest, mut ruler) =
        (Vec::new(), vec![f64::INFINITY; n], Ruler::new(rows));
    let step = ruler.tile.rows();
    while picks.len() < count {
        let mut cumulative =
            running_sums(weights.iter().zip(&nearest).map(|(weight, distance)| weight * distance));
        if picks.is_empty() || cumulative[n - 1] == 0.0 {
            cumulative = running_sums(weights.iter().copied());
        }
        let mut candidates: Vec<_> = (&mut chances)
            .take(if picks.is_empty() { 1 } else { trials })
            .map(|chance| {
                let row =
                    cumulative.partition_point(|&sum| sum < chance * cumulative[n - 1]).min(n - 1);
                let centre: Vec<f64> = (0..d).map(|col| rows.cell(row, col)).collect();
                (row, Ruler::point(&centre, None), nearest.clone())
            })
            .collect();
        for range in pieces(0..n, step) {
            ruler.load(range.clone());
            candidates
                .iter_mut()
                .for_each(|(_, point, nearest)| ruler.approach(&mut nearest[range.clone()], point));
        }
        let mut least = f64::INFINITY;
        let mut best = None;
        for (row, _, distances) in candidates {
            let potential = f64::kernels().dot(&distances, &weights);
            if potential < least {
                (least, best, nearest) = (potential, Some(row), distances);
            }
        }
        picks.push(best.ok_or_else(|| rows.culprit(0..n))?);
    }
    Ok(picks)
}

fn running_sums(terms: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sum = 0.0;
    terms
        .map(|term| {
            sum += term;
            sum
        })
        .collect()
}

/// Each column's least distance between unequal finite values, or zero if it has none.
pub fn smallest_gaps(rows: Rows) -> Vec<f64> {
    let mut gaps = vec![0.0; rows.columns()];
    exec::run(1000.0 * (rows.len() * rows.columns()) as f64, || {
        exec::for_each(gaps.iter_mut().enumerate(), |(col, gap)| {
            let cells = (0..rows.len()).map(|row| rows.cell(row, col));
            let mut values: Vec<f64> = cells.filter(|value| value.is_finite()).collect();
            values.sort_unstable_by(f64::total_cmp);
            let steps = values.windows(2).map(|pair| pair[1] - pair[0]);
            *gap = steps.filter(|&step| step > 0.0).reduce(f64::min).unwrap_or(0.0);
        });
    });
    gaps
}
