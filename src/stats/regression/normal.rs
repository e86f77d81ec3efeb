//! The normal equations, solved in doubled precision.

use nalgebra::DMatrix;

use crate::Result;
use crate::error::require;
use crate::linalg::doubled::{Doubled, Doubles, Root};
use crate::linalg::least_norm::Solutions;
use crate::linalg::matrix::{length, zeros};
use crate::linalg::rounding::{Cancellation, Doubts, Ranked, Targets, settle};
use crate::stats::moments::DoubledMoments;

/// What to fit, and how to judge the rank.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The ridge penalty of each target. The targets are the moments' last columns.
    pub penalties: &'a [f64],
    /// Whether there is an intercept, which is never penalised.
    pub intercept: bool,
    /// A column is dependent if its part outside the others is under this share of its length.
    pub tolerance: f64,
    /// The rounding unit of the data. A part that could be their rounding is dependent too.
    pub epsilon: f64,
}

/// A least-squares fit. With dependent columns it is the one of least norm.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fit {
    /// Each target's coefficients.
    pub coefficients: Vec<Doubles>,
    /// Each target's intercept.
    pub intercepts: Vec<Doubled>,
    /// Each target's weighted sum of squared residuals.
    pub residuals: Vec<f64>,
    /// The number of independent columns.
    pub rank: usize,
    /// The diagonal of the inverse Gram matrix, with the intercept's entry last: infinite for what
    /// the data do not determine, and zero under a penalty.
    pub variances: Vec<f64>,
    /// The columns that may hold only rounding.
    pub doubts: Doubts,
}

/// The factored equations of one penalty.
struct Equations<'a> {
    moments: &'a DoubledMoments,
    options: Options<'a>,
    penalty: f64,
    gram: DoubledMoments,
    root: Root,
    /// The dependent columns in terms of the others, all of unit length.
    dependence: DMatrix<f64>,
    lengths: Vec<f64>,
    noise: f64,
}

impl Fit {
    /// Solves for every target, taking the total weight for the number of rows.
    pub fn new(moments: DoubledMoments, options: Options) -> Result<Self> {
        let rows = moments.weight.high as usize;
        Self::of_rows(moments, options, rows)
    }

    /// Solves for every target. The number of rows says how much a column could explain by chance.
    pub fn of_rows(moments: DoubledMoments, options: Options, rows: usize) -> Result<Self> {
        let d = options.predictors(&moments)?;
        require!(
            options.penalties.iter().all(|penalty| (0.0..f64::INFINITY).contains(penalty)),
            "the penalties must be finite and not negative"
        );
        let moments = if options.intercept { moments } else { moments.uncentred() };
        let mut fit = Fit::default();
        let mut factor = |penalty: f64| {
            if penalty > 0.0 {
                return Equations::new(&moments, penalty, options, &[]);
            }
            let equations;
            (equations, fit.doubts) = Equations::without_rounding(&moments, options, rows)?;
            Ok(equations)
        };
        let mut equations = factor(options.penalties[0])?;
        for (target, &penalty) in (d..).zip(options.penalties) {
            if penalty != equations.penalty {
                equations = factor(penalty)?;
            }
            let (coefficients, residual) = equations.fit(target)?;
            fit.residuals.push(residual);
            fit.intercepts.push(moments.mean.get(target) - dot(&coefficients, &moments.mean));
            fit.coefficients.push(coefficients);
        }
        fit.rank = equations.root.rank;
        fit.variances = if equations.penalty == 0.0 {
            equations.variances(options.intercept)?
        } else {
            vec![0.0; d + 1]
        };
        Ok(fit)
    }
}

/// A matrix `W`, with a row for each independent column, that turns their Gram matrix `G` into
/// `W G Wᵀ = I`. The rank is that of the fit without a penalty, whose covariance follows from `WᵀW`.
pub fn whitener(moments: DoubledMoments, options: Options, rows: usize) -> Result<DMatrix<f64>> {
    let d = options.predictors(&moments)?;
    let moments = if options.intercept { moments } else { moments.uncentred() };
    let root = Equations::without_rounding(&moments, options, rows)?.0.root;
    let (inverse, mut whitener) = (root.inverse()?, zeros(root.rank, d)?);
    for (place, &col) in root.order[..root.rank].iter().enumerate() {
        whitener.set_column(col, &inverse.column(place));
    }
    Ok(whitener)
}

fn dot(first: &Doubles, second: &Doubles) -> Doubled {
    first.iter().zip(second.iter()).map(|(a, b)| a * b).sum()
}

impl Options<'_> {
    /// How many of the moments' columns are not targets.
    fn predictors(&self, moments: &DoubledMoments) -> Result<usize> {
        let (width, targets) = (moments.columns(), self.penalties.len());
        require!((1..width).contains(&targets), "there must be at least one column and one target");
        Ok(width - targets)
    }

    /// The columns of the targets without a penalty, after `d` predictors.
    fn unpenalised(&self, d: usize) -> impl Iterator<Item = usize> {
        (d..).zip(self.penalties).filter(|(_, penalty)| **penalty == 0.0).map(|(target, _)| target)
    }
}

impl Ranked for Equations<'_> {
    fn rank(&self) -> usize {
        self.root.rank
    }

    fn residuals(&self) -> Result<Vec<f64>> {
        let targets = self.options.unpenalised(self.lengths.len());
        targets.map(|target| Ok(self.fit(target)?.1)).collect()
    }

    fn cancellation(&self) -> Result<Option<Cancellation>> {
        Ok(self.root.cancellation(&self.gram.scatter, self.options.epsilon))
    }
}

impl<'a> Equations<'a> {
    fn without_rounding(
        moments: &'a DoubledMoments,
        options: Options<'a>,
        rows: usize,
    ) -> Result<(Self, Doubts)> {
        let width = moments.columns();
        let d = width - options.penalties.len();
        let rounding = |target: usize| {
            let centred = moments.scatter.high[target * (width + 1)];
            let uncentred = centred + moments.weight.high * moments.mean.high[target].powi(2);
            Targets::rounding_of(uncentred, centred, options.epsilon)
        };
        let targets = Targets {
            freedom: rows as f64 - f64::from(options.intercept),
            rounding: options.unpenalised(d).map(rounding).collect(),
        };
        let verdicts = moments.verdicts(d, options.epsilon);
        let (best, mut doubts) = settle(&verdicts, &targets, |constant, tolerance| {
            let options = Options { tolerance: options.tolerance.max(tolerance), ..options };
            Equations::new(moments, 0.0, options, constant)
        })?;
        if options.epsilon > f64::EPSILON && doubts.dropped.is_empty() {
            doubts.dropped = best.lost_to_precision(options, &targets)?;
        }
        Ok((best, doubts))
    }

    /// The columns that are dependent only to the data's precision, if the targets need them. Raw
    /// cubes of years in `f32` are: what the lower powers leave is under an ulp, and yet is real.
    fn lost_to_precision(&self, options: Options<'a>, targets: &Targets) -> Result<Vec<usize>> {
        let d = self.lengths.len();
        let (constant, mut lost): (Vec<usize>, Vec<usize>) = self.root.order[self.root.rank..]
            .iter()
            .partition(|&&col| self.gram.scatter.high[col * (d + 1)] <= 0.0);
        if lost.is_empty() {
            return Ok(lost);
        }
        let options = Options { epsilon: f64::EPSILON, ..options };
        let finer = Equations::new(self.moments, 0.0, options, &constant)?;
        if !targets.need(&finer, self)? {
            return Ok(Vec::new());
        }
        lost.sort_unstable();
        Ok(lost)
    }

    fn new(
        moments: &'a DoubledMoments,
        penalty: f64,
        options: Options<'a>,
        constant: &[usize],
    ) -> Result<Self> {
        let d = moments.columns() - options.penalties.len();
        let mut gram = moments.leading(d)?;
        gram.make_constant(constant);
        (0..d * d)
            .step_by(d + 1)
            .for_each(|index| gram.scatter.set(index, gram.scatter.get(index) + penalty.into()));
        // A penalty determines the answer however the data were rounded.
        let root = if penalty > 0.0 {
            gram.root(0.0, 0.0)
        } else {
            gram.root(options.tolerance, options.epsilon)
        }?;
        let lengths = gram
            .scatter
            .high
            .iter()
            .step_by(d + 1)
            .map(|&square| if square > 0.0 { square.sqrt() } else { 1.0 });
        let (lengths, mut dependence): (Vec<f64>, _) = (lengths.collect(), root.dependence());
        let noise = (32.0 * f64::EPSILON * (d as f64).sqrt()).max(if penalty > 0.0 {
            0.0
        } else {
            options.tolerance.max(2.0 * options.epsilon)
        });
        for (free, &dependent) in root.order[root.rank..].iter().enumerate() {
            // A column that varies only by the rounding of its offset depends on nothing.
            let own_noise = noise.max(
                2.0 * options.epsilon * gram.mean.high[dependent].abs() * gram.weight.high.sqrt()
                    / lengths[dependent],
            );
            for (basic, &col) in root.order[..root.rank].iter().enumerate() {
                let scaled = dependence[(basic, free)] * lengths[col] / lengths[dependent];
                dependence[(basic, free)] = if scaled.abs() > own_noise { scaled } else { 0.0 };
            }
        }
        Ok(Equations { moments, options, penalty, gram, root, dependence, lengths, noise })
    }

    /// The coefficients for one of the moments' columns, and its sum of squared residuals.
    fn fit(&self, target: usize) -> Result<(Doubles, f64)> {
        let (scatter, width, d) =
            (&self.moments.scatter, self.moments.columns(), self.lengths.len());
        let products: Doubles = (0..d).map(|col| scatter.get(target * width + col)).collect();
        let coefficients = self.solve(&products)?;
        // yᵀy - βᵀ(2 Xᵀy - XᵀX β), which is right whatever β is.
        let mut slope: Doubles = products.iter().map(|product| product + product).collect();
        coefficients.iter().enumerate().for_each(|(col, value)| {
            slope.add_multiple(0, -value, scatter, col * width..col * width + d)
        });
        let total = scatter.get(target * (width + 1));
        let residual = (total - dot(&coefficients, &slope)).high;
        Ok((coefficients, if residual > 1e-31 * total.high { residual } else { 0.0 }))
    }

    fn solve(&self, products: &Doubles) -> Result<Doubles> {
        let basic = self.root.solve(&self.gram.scatter, products)?;
        if self.dependence.iter().all(|&entry| entry == 0.0) {
            return Ok(basic);
        }
        let Root { order, rank, .. } = &self.root;
        let scaled = DMatrix::from_fn(*rank, 1, |place, _| {
            basic.high[order[place]] * self.lengths[order[place]]
        });
        let solutions =
            Solutions { dependence: self.dependence.clone(), basic: scaled, order: order.clone() };
        Ok(solutions
            .least_norm(&self.lengths, self.noise)?
            .iter()
            .map(|&value| value.into())
            .collect())
    }

    fn variances(&self, intercept: bool) -> Result<Vec<f64>> {
        let (d, mean) = (self.lengths.len(), &self.gram.mean);
        let (basic, dependent) = self.root.order.split_at(self.root.rank);
        let mut variances = vec![f64::INFINITY; d + 1];
        for ((place, &col), variance) in basic.iter().enumerate().zip(self.root.inverse_diagonal()?)
        {
            if self.dependence.row(place).iter().all(|&entry| entry == 0.0) {
                variances[col] = variance;
            }
        }
        // The intercept is identifiable only if each linear dependence among the centred columns also
        // holds among their means.
        let holds = |(free, &col): (usize, &usize)| {
            let scaled = |col: usize| mean.high[col] / self.lengths[col];
            let terms = || {
                basic
                    .iter()
                    .enumerate()
                    .map(|(place, &col)| self.dependence[(place, free)] * scaled(col))
                    .chain([-scaled(col)])
            };
            terms().sum::<f64>().abs()
                <= self.noise.sqrt()
                    * (terms().map(f64::abs).sum::<f64>() + self.gram.weight.high.sqrt().recip())
        };
        if dependent.iter().enumerate().all(holds) {
            let mut whitened: Doubles = basic.iter().map(|&col| mean.get(col)).collect();
            self.root.forward(&mut whitened);
            variances[d] = if intercept {
                self.gram.weight.high.recip() + length(&whitened.high).powi(2)
            } else {
                0.0
            };
        }
        Ok(variances)
    }
}
