//! A linear model's loss, gradient and Hessian, in one fused pass.

use std::ops::Range;

use gramian_kernels::Tile;

use super::products::Products;
use super::residuals::{classify, pair_roots, square};
use crate::error::require;
use crate::exec::{self, pieces};
use crate::stats::Rows;
use crate::stats::gatherer::{Batch, Gatherer, Spares, is_wide};
use crate::stats::moments::Form;
use crate::stats::rows::add_to;
use crate::stats::sums::Sums;
use crate::{MatRef, Real, Result, memory};

/// What the scores are compared with, and by which loss.
#[derive(Clone, Copy, Debug)]
pub enum Targets<'a> {
    /// One number for each score: half the squared error.
    Numbers(MatRef<'a, f64>),
    /// Class 0 or 1, with one score for the log-odds of 1: the logistic loss.
    TwoClasses(&'a [i32]),
    /// One class of as many as there are scores: the cross-entropy of their softmax.
    Classes(&'a [i32]),
}

/// The scores `slopes (row - centre) + intercepts` of some rows, and their targets.
#[derive(Clone, Copy, Debug)]
pub struct Linear<'a> {
    pub(super) rows: Rows<'a>,
    pub(super) targets: Targets<'a>,
    pub(super) centre: &'a [f64],
    /// Each score's slopes, and then its intercept.
    pub(super) coefficients: &'a [f64],
}

/// Weighted sums over the rows. Derivatives are laid out as the coefficients are.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// The loss.
    pub loss: f64,
    /// Its gradient.
    pub gradient: Vec<f64>,
    /// Its Hessian, if that was asked for.
    pub hessian: Option<Vec<f64>>,
    /// The weight of the rows whose own class does not score strictly highest.
    pub mistaken: f64,
}

/// The loss, the mistaken weight, and then each score's total residual and products with the columns.
struct Partial(Vec<f64>, Option<Sums>);

impl<'a> Linear<'a> {
    /// Checks that the parts agree.
    pub fn new(
        rows: Rows<'a>,
        targets: Targets<'a>,
        centre: &'a [f64],
        coefficients: &'a [f64],
    ) -> Result<Self> {
        rows.require_columns(centre.len())?;
        let model = Linear { rows, targets, centre, coefficients };
        let k = model.scores();
        require!(
            k > 0 && coefficients.len() == k * (centre.len() + 1),
            "each score needs a slope a column and an intercept"
        );
        require!(
            coefficients.iter().chain(centre).all(|value| value.is_finite()),
            "the coefficients are not finite"
        );
        match targets {
            Targets::Numbers(numbers) => {
                require!(
                    numbers.shape() == (rows.len(), k),
                    "there must be a target for each row and score"
                );
            }
            Targets::TwoClasses(codes) | Targets::Classes(codes) => {
                require!(model.classes() == k + model.fixed_scores(), "two classes have one score");
                rows.require_codes(Some(codes), model.classes())?;
                require!(
                    codes.iter().fold(0, |signs, code| signs | code) >= 0
                        || (0..rows.len()).all(|row| codes[row] >= 0 || rows.weight_of(row) == 0.0),
                    "every row needs a class"
                );
            }
        }
        Ok(model)
    }

    pub(super) fn scores(&self) -> usize {
        self.coefficients.len() / (self.centre.len() + 1)
    }

    /// How many classes come before those with scores, and score zero.
    pub(super) fn fixed_scores(&self) -> usize {
        usize::from(matches!(self.targets, Targets::TwoClasses(_)))
    }

    fn classes(&self) -> usize {
        if self.fixed_scores() == 1 { 2 } else { self.scores() }
    }

    /// The loss and its derivatives. Only classes have a Hessian here: that of numbers is their Gram matrix.
    pub fn evaluate(&self, with_hessian: bool) -> Result<Evaluation> {
        let (d, k, classes) = (self.centre.len(), self.scores(), self.classes());
        require!(
            !(with_hessian && matches!(self.targets, Targets::Numbers(_))),
            "the squared loss has no Hessian pass"
        );
        memory::ensure_room::<[f64; 4]>(&[usize::from(with_hessian), k * (d + 1), k * (d + 1)])?;
        // The Hessian is made of one weighted Gram matrix for each pair of classes.
        let pairs: Vec<(usize, usize)> = (0..if with_hessian { classes } else { 0 })
            .flat_map(|a| (0..a).map(move |b| (a, b)))
            .collect();
        let centres = self.centre.repeat(pairs.len());
        let spares = Spares::default();
        let merge = |total: &mut Partial, part: Partial| {
            add_to(&mut total.0, &part.0);
            if let (Some(total), Some(part)) = (&mut total.1, part.1) {
                total.add(&part);
                spares.keep(part);
            }
        };
        let cost = (pairs.len() * d * d + 4 * k * d + 40 * d + 400 * classes) as f64;
        // A segment's Gram matrices take many more rows to repay than its gradient does.
        let least_rows = if with_hessian { 2048 } else { 256 };
        let Partial(totals, grams) = self.rows.reduce(
            cost,
            least_rows,
            |segment| self.gather(segment, &pairs, &centres, &spares),
            merge,
        )?;
        drop(spares);
        let gradient = totals[2..]
            .chunks_exact(d + 1)
            .flat_map(|sums| sums[1..].iter().chain(&sums[..1]))
            .copied()
            .collect();
        Ok(Evaluation {
            loss: totals[0],
            mistaken: totals[1],
            gradient,
            hessian: grams.map(|grams| self.hessian(grams, &pairs)),
        })
    }

    fn gather(
        &self,
        segment: Range<usize>,
        pairs: &[(usize, usize)],
        centres: &[f64],
        spares: &Spares<f64>,
    ) -> Result<Partial> {
        let (rows, kernels, d, k) = (self.rows, f64::kernels(), self.centre.len(), self.scores());
        let mut products = Products::new(self, rows.len(), !pairs.is_empty());
        let len = products.len;
        let [mut residuals, mut chances, mut parts, mut totals] =
            [k, k, pairs.len(), 1].map(|cols| Tile::new(len, cols));
        let mut grams = (!pairs.is_empty())
            .then(|| Gatherer::new(Form::Full, centres, d, false, len, spares))
            .transpose()?;
        let (mut partial, mut weights) = (vec![0.0; 2 + k * (d + 1)], Vec::new());
        for (index, range) in pieces(segment, len).enumerate() {
            if index % 8 == 0 {
                exec::checkpoint();
            }
            [&mut residuals, &mut chances, &mut parts, &mut totals]
                .into_iter()
                .for_each(|tile| tile.set_rows(range.len()));
            weights.clear();
            match rows.weight {
                Some(weight) => weights.extend_from_slice(&weight[range.clone()]),
                None => weights.resize(range.len(), 1.0),
            }
            weights.resize(residuals.rows(), 0.0);
            let judge = |scores: &mut Tile<f64>| match self.targets {
                Targets::Numbers(numbers) => {
                    partial[0] += square(scores, numbers.row_range(range.clone()), &weights)
                }
                Targets::TwoClasses(codes) => {
                    let signs =
                        codes[range.clone()].iter().map(|&code| f64::from(code) * 2.0 - 1.0);
                    weights.iter_mut().zip(signs).for_each(|(weight, sign)| *weight *= sign);
                    let roots = grams.is_some().then(|| parts.col_mut(0));
                    add_to(&mut partial, &kernels.logistic(scores.col_mut(0), &weights, roots));
                }
                Targets::Classes(codes) => {
                    kernels.normalise(scores, &mut chances, totals.col_mut(0));
                    add_to(
                        &mut partial,
                        &classify(scores, &chances, &codes[range.clone()], &weights),
                    );
                    pair_roots(&mut parts, pairs, &chances, &weights);
                }
            };
            let mut lookahead = products.reader.after(&range);
            if !products.add(range.clone(), &mut residuals, &mut lookahead, judge) {
                return Err(rows.culprit(range));
            }

            let Some(grams) = &mut grams else { continue };
            let Products { reader, tile, features, .. } = &mut products;
            let by_rows = if is_wide::<f64>(d) {
                reader.by_rows(range)
            } else {
                MatRef::row_major(&[], 0, d)
            };
            grams
                .add(&Batch { tile, by_rows, features, roots: &[], parts: &parts }, &mut lookahead);
        }
        products.finish(&mut partial[2..]);
        Ok(Partial(partial, grams.map(|grams| grams.finish(spares))))
    }

    /// Each pair's Gram matrix adds to the blocks of its two classes, and subtracts from those between.
    fn hessian(&self, Sums(mut grams): Sums, pairs: &[(usize, usize)]) -> Vec<f64> {
        let (d, fixed, order) = (self.centre.len(), self.fixed_scores(), self.coefficients.len());
        grams.mirror();
        let mut hessian = vec![0.0; order * order];
        for (pair, &(a, b)) in pairs.iter().enumerate() {
            let (sums, products) = (&grams.mean[pair * d..][..d], &grams.scatter[pair * d * d..]);
            for (first, second, sign) in [(a, a, 1.0), (b, b, 1.0), (a, b, -1.0), (b, a, -1.0)] {
                let (Some(first), Some(second)) =
                    (first.checked_sub(fixed), second.checked_sub(fixed))
                else {
                    continue;
                };
                for row in 0..=d {
                    let to =
                        &mut hessian[(first * (d + 1) + row) * order + second * (d + 1)..][..=d];
                    let (from, last) = if row < d {
                        (&products[row * d..][..d], sums[row])
                    } else {
                        (sums, grams.weight[pair])
                    };
                    f64::kernels().axpy(&mut to[..d], sign, from);
                    to[d] += sign * last;
                }
            }
        }
        hessian
    }
}
