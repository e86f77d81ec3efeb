//! The meat of a sandwich covariance, `H⁻¹ (Σ s sᵀ) H⁻¹`.
//!
//! A row's term of the gradient is `s = weight · residual · z`, where `z` is the centred row with a
//! one after it. Robust errors sum `s sᵀ` over the rows (White; MacKinnon and White). Clustered ones
//! first sum `s` within each cluster (Liang and Zeger). Either kind of sum adds up over chunks.

use std::ops::Range;

use gramian_kernels::Tile;

use super::groups::require_effects;
use super::residuals::{classify, square};
use super::{Linear, Targets};
use crate::blas::{self, Update};
use crate::error::require;
use crate::exec::{self, pieces};
use crate::stats::reader::Reader;
use crate::stats::rows::add_to;
use crate::{MatMut, MatRef, Real, Result, memory};

const BLOCK: usize = 256;

/// The terms `s` of a model's rows.
#[derive(Clone, Copy, Debug)]
pub struct Sandwich<'a> {
    model: Linear<'a>,
    effects: &'a [(&'a [i32], MatRef<'a, f64>)],
}

/// How each row enters the meat of robust errors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Robust<'a> {
    /// Whether a weight counts rows, and so enters once and not squared.
    pub is_frequency: bool,
    /// A matrix `W` with `WᵀW = H⁻¹`, to use `W z` in place of `z`. Summing those loses digits to the
    /// columns' condition number, and not to its square.
    pub whitener: Option<MatRef<'a, f64>>,
    /// The correction of HC2 and HC3, which needs the whitener.
    pub leverage: Option<Leverage<'a>>,
}

/// Divides each squared residual by a power of `1 - h`, where `h` is the row's leverage.
#[derive(Clone, Copy, Debug)]
pub struct Leverage<'a> {
    /// 1 for HC2, and 2 for HC3.
    pub power: i32,
    /// What absorbed effects add to the leverage of each row, for a unit of weight.
    pub absorbed: Option<&'a [f64]>,
    /// A leverage this near to one counts as one.
    pub slack: f64,
}

/// The sums of `s sᵀ`.
#[derive(Clone, Debug, PartialEq)]
pub struct Meat {
    /// A symmetric matrix for each target. The scores of several classes share one.
    pub sums: Vec<f64>,
    /// Their order.
    pub order: usize,
    /// `√weight · W z` for each row of leverage one. Its term is 0 / 0, and is left out.
    pub interpolated: Vec<f64>,
}

/// One thread's block of rows.
struct Residuals<'a> {
    model: &'a Linear<'a>,
    effects: &'a [(&'a [i32], MatRef<'a, f64>)],
    reader: Reader<'a, f64>,
    /// `z`, by rows.
    features: Vec<f64>,
    /// `weight · residual`, a column for each score.
    weighted: Tile<f64>,
    /// The square root of each row's weight in the Hessian of two classes.
    roots: Tile<f64>,
    chances: Tile<f64>,
    weights: Vec<f64>,
}

impl<'a> Residuals<'a> {
    fn new(Sandwich { model, effects }: &'a Sandwich<'a>) -> Self {
        let k = model.scores();
        let [weighted, chances, roots] = [k, k, 1].map(|cols| Tile::new(BLOCK, cols));
        let (reader, features) =
            (Reader::new(model.rows), vec![1.0; BLOCK * (model.centre.len() + 1)]);
        Residuals {
            model,
            effects,
            reader,
            features,
            weighted,
            roots,
            chances,
            weights: Vec::new(),
        }
    }

    fn read(&mut self, range: Range<usize>) {
        exec::checkpoint();
        let Residuals { model, effects, reader, features, weighted, roots, chances, weights } =
            self;
        let (kernels, len, d) = (f64::kernels(), range.len(), model.centre.len());
        [&mut *weighted, roots, chances].into_iter().for_each(|tile| tile.set_rows(len));
        weights.clear();
        weights.extend(range.clone().map(|row| model.rows.weight_of(row)));
        let cells = reader.by_rows(range.clone());
        for (place, (z, &weight)) in features.chunks_exact_mut(d + 1).zip(&*weights).enumerate() {
            let cells = if weight == 0.0 { model.centre } else { cells.row(place) };
            for ((z, cell), centre) in z.iter_mut().zip(cells).zip(model.centre) {
                *z = cell - centre;
            }
            for (codes, table) in *effects {
                if let Ok(level) = usize::try_from(codes[range.start + place]) {
                    z.iter_mut().zip(table.row(level)).for_each(|(z, effect)| *z -= effect);
                }
            }
        }
        weights.resize(weighted.rows(), 0.0);
        weighted.view_mut().fill(0.0);
        blas::multiply(
            weighted.view_mut().row_range(0..len),
            MatRef::row_major(features, len, d + 1),
            MatRef::col_major(model.coefficients, d + 1, model.scores()),
            Update::Set,
        );
        match model.targets {
            Targets::Numbers(numbers) => _ = square(weighted, numbers.row_range(range), weights),
            Targets::TwoClasses(codes) => {
                let signs = codes[range].iter().map(|&code| f64::from(code) * 2.0 - 1.0);
                weights.iter_mut().zip(signs).for_each(|(weight, sign)| *weight *= sign);
                kernels.logistic(weighted.col_mut(0), weights, Some(roots.col_mut(0)));
            }
            Targets::Classes(codes) => {
                kernels.normalise(weighted, chances, roots.col_mut(0));
                classify(weighted, chances, &codes[range], weights);
            }
        }
    }

    /// The weight in the Hessian of the row at this place, whose own weight is given.
    fn curvature(&self, place: usize, weight: f64) -> f64 {
        if self.model.fixed_scores() == 1 { self.roots.col(0)[place].powi(2) } else { weight }
    }
}

impl<'a> Sandwich<'a> {
    /// Takes from each centred row the row of each table of `effects` that its code names. A negative
    /// code names none.
    pub fn new(model: Linear<'a>, effects: &'a [(&'a [i32], MatRef<'a, f64>)]) -> Result<Self> {
        require_effects(model.rows, effects).map(|()| Sandwich { model, effects })
    }

    /// How many scores share a meat.
    fn joint_scores(&self) -> usize {
        if matches!(self.model.targets, Targets::Classes(_)) { self.model.scores() } else { 1 }
    }

    /// Sums `s sᵀ` over the rows.
    pub fn meat(&self, robust: Robust) -> Result<Meat> {
        let (rows, width, joint) =
            (self.model.rows, self.model.centre.len() + 1, self.joint_scores());
        require!(
            robust.whitener.is_none_or(|whitener| whitener.cols() == width && whitener.rows() > 0),
            "the whitener needs a column for each coefficient of a score"
        );
        if let Some(Leverage { absorbed, .. }) = robust.leverage {
            require!(
                robust.whitener.is_some() && joint == 1,
                "leverage needs a whitener, and at most two classes"
            );
            require!(
                absorbed.is_none_or(|absorbed| absorbed.len() == rows.len()),
                "there must be one leverage a row"
            );
        }
        let whitened = robust.whitener.map_or(0, |whitener| whitener.rows());
        let order = joint * if whitened > 0 { whitened } else { width };
        let cost =
            self.model.scores() / joint * order * order + 2 * whitened * width + 60 * width + 400;
        let mut meat = rows.reduce(
            cost as f64,
            2048,
            |segment| self.gather_meat(segment, robust, order),
            |total, part| {
                add_to(&mut total.sums, &part.sums);
                total.interpolated.extend(part.interpolated);
            },
        )?;
        for sums in meat.sums.chunks_exact_mut(order * order) {
            blas::mirror_lower(MatMut::col_major(sums, order, order));
        }
        self.require_finite(&meat.sums).map(|()| meat)
    }

    fn gather_meat(&self, segment: Range<usize>, robust: Robust, order: usize) -> Result<Meat> {
        let (width, joint) = (self.model.centre.len() + 1, self.joint_scores());
        let sums = memory::zeros(&[self.model.scores() / joint, order, order])?;
        let mut meat = Meat { sums, order, interpolated: Vec::new() };
        let (mut block, mut factors) = (Residuals::new(self), [0.0; BLOCK]);
        let (mut whitened, mut terms) = (Vec::new(), vec![0.0; BLOCK * order]);
        for range in pieces(segment, BLOCK) {
            block.read(range.clone());
            // 1. Whiten the rows.
            let (len, rank) = (range.len(), order / joint);
            let mut z = MatRef::row_major(&block.features, len, width);
            if let Some(whitener) = robust.whitener {
                whitened.resize(len * rank, 0.0);
                let to = MatMut::row_major(&mut whitened, len, rank);
                blas::multiply(to, z, whitener.t(), Update::Set);
                z = MatRef::row_major(&whitened, len, rank);
            }
            // 2. Find each row's factor on its weighted residual.
            for (place, (row, factor)) in range.zip(&mut factors).enumerate() {
                let (weight, z) = (self.model.rows.weight_of(row), z.row(place));
                let count = if robust.is_frequency { weight } else { 1.0 };
                let mut divisor = if weight > 0.0 { count } else { f64::INFINITY };
                if let Some(Leverage { power, absorbed, slack }) = robust.leverage
                    && weight > 0.0
                {
                    let own = block.curvature(place, weight) * f64::kernels().dot(z, z);
                    let left = 1.0 - (own + absorbed.map_or(0.0, |h| weight * h[row])) / count;
                    divisor *= if left > slack { left.powi(power) } else { f64::INFINITY };
                    if left <= slack {
                        meat.interpolated.extend(z.iter().map(|z| z * weight.sqrt()));
                    }
                }
                *factor = if divisor == 1.0 { 1.0 } else { divisor.sqrt().recip() };
            }
            // 3. Add the Gram matrix of the terms.
            for (index, sums) in meat.sums.chunks_exact_mut(order * order).enumerate() {
                for within in 0..joint {
                    let weighted = &block.weighted.col(index * joint + within)[..len];
                    for (place, terms) in terms.chunks_exact_mut(order).take(len).enumerate() {
                        let scale = weighted[place] * factors[place];
                        for (term, z) in terms[within * rank..].iter_mut().zip(z.row(place)) {
                            *term = scale * z;
                        }
                    }
                }
                let terms = MatRef::row_major(&terms, len, order);
                let sums = MatMut::col_major(sums, order, order);
                blas::multiply_lower(sums, terms.t(), terms, Update::Add);
            }
        }
        Ok(meat)
    }

    /// Each cluster's sum of `s`, laid out as the coefficients are. A negative code names no cluster.
    pub fn cluster_sums(&self, codes: &[i32], clusters: usize) -> Result<Vec<f64>> {
        self.model.rows.require_codes(Some(codes), clusters)?;
        let (width, size) = (self.model.centre.len() + 1, self.model.coefficients.len());
        let gather = |segment| {
            let (mut sums, mut block) = (memory::zeros(&[clusters, size])?, Residuals::new(self));
            for range in pieces(segment, BLOCK) {
                block.read(range.clone());
                for score in 0..self.model.scores() {
                    let rows = block.features.chunks_exact(width).zip(block.weighted.col(score));
                    for (&code, (z, &weighted)) in codes[range.clone()].iter().zip(rows) {
                        if let Ok(cluster) = usize::try_from(code) {
                            let sums = &mut sums[cluster * size + score * width..][..width];
                            f64::kernels().axpy(sums, weighted, z);
                        }
                    }
                }
            }
            Ok(sums)
        };
        // Each segment has sums of its own to clear and to add.
        let least_rows = clusters.saturating_mul(4).max(2048);
        let sums = self.model.rows.reduce(
            (100 * size + 400) as f64,
            least_rows,
            gather,
            |total, part| add_to(total, &part),
        )?;
        self.require_finite(&sums).map(|()| sums)
    }

    fn require_finite(&self, sums: &[f64]) -> Result<()> {
        match f64::kernels().largest(sums).is_finite() {
            true => Ok(()),
            false => Err(self.model.rows.culprit(0..self.model.rows.len())),
        }
    }
}
