//! Scores for predictions, which must be right for rows far from the data too.

use std::ops::Range;

use gramian_kernels::{Lookahead, Tile, Whitener};

use super::Gaussians;
use super::holes::{Conditioner, Holes};
use super::scorer::{Linear, Scorer, Scratch, row_cost, whiteners};
use super::tails::{TailTerms, Tails};
use crate::Result;
use crate::stats::moments::Form;
use crate::stats::predict::Model;

pub(super) struct Predictor<'a> {
    scorer: Scorer<f64>,
    tails: Option<Tails<'a>>,
    /// For rows far from every mean. Tied scores share the term `-xᵀ Σ⁻¹ x / 2`, which there is so large
    /// that it rounds their differences away. The linear form keeps that term apart.
    far: Option<Linear<f64>>,
    /// For rows with missing cells.
    incomplete: Option<(Conditioner<'a>, Vec<Whitener<f64>>)>,
    /// The score below which such a row is far in the same sense.
    far_incomplete: f64,
    /// The columns in which all Gaussians are the same, such as a constant one. They say nothing about
    /// a row's component, but far out in one the term that they add would swallow the rest.
    ignored: Vec<usize>,
    centre: Vec<f64>,
    count: usize,
    row_cost: f64,
}

impl<'a> Predictor<'a> {
    pub fn new(
        gaussians: &Gaussians<'a>,
        needs_density: bool,
        allows_missing: bool,
    ) -> Result<Self> {
        let tails = Tails::new(gaussians, allows_missing);
        // No term is common to the scores of Student's t, and none grows fast enough to swallow the rest.
        let needs_density = needs_density || tails.is_some();
        let scorer = Scorer::new(gaussians, needs_density);
        let is_spread = gaussians.form == Form::Tied && matches!(scorer, Scorer::Separate(_));
        let far = (is_spread && !needs_density).then(|| Linear::new(gaussians, false));
        let conditioner = allows_missing.then(|| Conditioner::new(*gaussians)).transpose()?;
        let incomplete = conditioner.map(|conditioner| (conditioner, whiteners(gaussians)));
        let is_affine = allows_missing && gaussians.form == Form::Tied && !needs_density;
        let far_incomplete = if is_affine {
            -1e4 * Linear::<f64>::new(gaussians, false).reach.max(1.0)
        } else {
            f64::NEG_INFINITY
        };
        let ignored = (0..gaussians.columns)
            .filter(|&col| !needs_density && gaussians.agree_in(col))
            .collect();
        let row_cost = row_cost(gaussians) * if allows_missing { 4.0 } else { 1.0 };
        Ok(Predictor {
            scorer,
            tails,
            far,
            incomplete,
            far_incomplete,
            ignored,
            centre: gaussians.centre(),
            count: gaussians.count(),
            row_cost,
        })
    }
}

impl Predictor<'_> {
    /// Differences between tied scores are affine in the observed cells. So those of a far row follow
    /// from the centre's and from those of a point on the way there, where they are exact.
    fn extrapolate(
        &self,
        conditioner: &Conditioner,
        whiteners: &[Whitener<f64>],
        holes: &mut Holes,
        tile: &mut Tile<f64>,
        scores: &mut Tile<f64>,
        strip: &mut [f64],
    ) {
        let best = |row: usize| {
            (0..self.count).map(|col| scores.col(col)[row]).fold(f64::NEG_INFINITY, f64::max)
        };
        let stretches =
            holes.rows.iter().map(|&row| (row, (1e4 * best(row) / self.far_incomplete).sqrt()));
        let far: Vec<(usize, f64)> =
            stretches.filter(|(_, stretch)| (100.0..f64::INFINITY).contains(stretch)).collect();
        if far.is_empty() {
            return;
        }
        let [on_the_way, at_centre] = [1.0, 0.0].map(|kept| {
            let mut cells = tile.view_mut();
            for &(row, stretch) in &far {
                self.centre.iter().enumerate().for_each(|(col, centre)| {
                    cells[(row, col)] = centre + kept * (cells[(row, col)] - centre) / stretch
                });
            }
            let mut moved = Tile::new(tile.rows(), self.count);
            holes.cells.iter().for_each(|&cell| tile.view_mut()[cell] = f64::NAN);
            holes.score(conditioner, whiteners, tile, &mut moved, strip);
            moved
        });
        for col in 0..self.count {
            for &(row, stretch) in
                far.iter().filter(|(row, _)| at_centre.col(col)[*row].is_finite())
            {
                let (start, step) = (at_centre.col(col)[row], on_the_way.col(col)[row]);
                scores.col_mut(col)[row] = start + stretch * (step - start);
            }
        }
    }
}

impl Model for Predictor<'_> {
    /// The scorer's scratch, a tile for rescoring far rows, the missing cells, and the tails' terms.
    type Scratch = (Scratch<f64>, Tile<f64>, Holes, Option<TailTerms<f64>>);

    fn scores(&self) -> usize {
        self.count
    }

    fn filler(&self) -> &[f64] {
        &self.centre
    }

    fn row_cost(&self) -> f64 {
        self.row_cost
    }

    fn scratch(&self, tile_rows: usize) -> Self::Scratch {
        let scratch = self.far.as_ref().map_or_else(
            || self.scorer.scratch(self.centre.len(), tile_rows),
            |far| far.scratch(tile_rows),
        );
        let terms = self.tails.as_ref().map(|tails| tails.terms(tile_rows));
        (scratch, Tile::new(tile_rows, self.count), Holes::default(), terms)
    }

    fn score(
        &self,
        _: Range<usize>,
        tile: &mut Tile<f64>,
        scores: &mut Tile<f64>,
        common: &mut [f64],
        (scratch, better, holes, terms): &mut Self::Scratch,
        lookahead: &mut Lookahead,
    ) -> Result<()> {
        for &col in &self.ignored {
            tile.col_mut(col)
                .iter_mut()
                .filter(|cell| cell.is_finite())
                .for_each(|cell| *cell = self.centre[col]);
        }
        self.scorer.score(tile, scores, common, scratch, lookahead);
        better.set_rows(tile.rows());
        if let Some(far) = &self.far {
            let is_far =
                |row: &usize| (0..self.count).all(|col| scores.col(col)[*row] < -far.reach);
            let far_rows: Vec<usize> = (0..tile.rows()).filter(is_far).collect();
            if !far_rows.is_empty() {
                far.score(tile, better, common, scratch, lookahead);
                take_rows(scores, better, &far_rows);
            }
        }
        if let Some((conditioner, whiteners)) =
            self.incomplete.as_ref().filter(|_| holes.find(tile))
        {
            holes.score(conditioner, whiteners, tile, better, &mut scratch.strip);
            self.extrapolate(conditioner, whiteners, holes, tile, better, &mut scratch.strip);
            take_rows(scores, better, &holes.rows);
            holes.rows.iter().for_each(|&row| common[row] = 0.0);
        }
        if let Some((tails, terms)) = self.tails.as_ref().zip(terms.as_mut()) {
            tails.score(scores, terms, holes);
        }
        Ok(())
    }
}

fn take_rows(to: &mut Tile<f64>, from: &Tile<f64>, rows: &[usize]) {
    for col in 0..to.cols() {
        let (to, from) = (to.col_mut(col), from.col(col));
        rows.iter().for_each(|&row| to[row] = from[row]);
    }
}
