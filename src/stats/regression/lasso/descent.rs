//! Coordinate descent on a working set, and the tests of when to stop.

use super::factor::Factor;
use super::hessian::Product;
use super::{Penalty, Quadratic};
use crate::{Error, Result, exec};

/// The coordinates that may join the working set at once: as many as are nonzero, or this many.
const LEAST_JOINING: usize = 64;
/// A zero coordinate whose slope is this near its penalty joins too, since it may be next.
const NEAR: f64 = 0.9;
/// The ratio of the strengths on the way to the first one, and how many there may be.
const STAGE: f64 = 2.0;
const MOST_STAGES: i32 = 24;
const MOST_SWEEPS: usize = 100;
/// Conjugate gradients take over if a run of this many sweeps gains less than this factor.
const RUN: usize = 4;
const SLOW: f64 = 0.1;
/// The largest support that is factored. Its factor and its products take about 0.5 GB.
const MOST_FACTORED: usize = 6000;
/// Rounding is first taken as this share of the terms of a slope, and at most as the second.
const ROUNDING: (f64, f64) = (2.0 * f64::EPSILON, 1e-12);

pub(super) struct Descent<'a, P> {
    pub x: Vec<f64>,
    /// Holds `H x` between the steps.
    pub product: P,
    pub linear: Vec<f64>,
    pub diagonal: Vec<f64>,
    pub factor: Factor,
    pub penalty: Penalty<'a>,
    /// The time spent since the last exact solve.
    pub spent: f64,
    /// The time that an exact solve may spend on dropping coordinates, which doubles if it runs out.
    pub allowance: f64,
    /// The share of the diagonal that keeps a step of conjugate gradients short enough to be taken.
    pub damping: f64,
    alpha: f64,
    squares: f64,
    lengths: Vec<f64>,
    /// `c - H x` at the last check.
    slopes: Vec<f64>,
    /// The size of a slope's terms, over its coordinate's length, and the share that is rounding.
    size: f64,
    rounding: f64,
}

/// What a sweep met: the largest violation over its slack, and whether any sign changed.
struct Sweep {
    worst: f64,
    changes_signs: bool,
}

impl<'a, P: Product> Descent<'a, P> {
    pub fn new(mut product: P, problem: &Quadratic, penalty: Penalty<'a>) -> Self {
        let ((diagonal, lengths), mut linear) = (product.diagonal(), problem.linear.to_vec());
        let (mut x, mut slopes) = (problem.start.to_vec(), vec![0.0; linear.len()]);
        if problem.is_about_start {
            product.load(&Vec::from_iter(0..x.len()), x.iter().copied());
            product.entries(&mut slopes);
            linear.iter_mut().zip(&slopes).for_each(|(linear, entry)| *linear += entry);
        }
        for (x, &square) in x.iter_mut().zip(&diagonal) {
            if square == 0.0 || penalty.positive && *x < 0.0 {
                *x = 0.0;
            }
        }
        let mut descent = Descent {
            x,
            product,
            linear,
            diagonal,
            factor: Factor::new(),
            penalty,
            spent: 0.0,
            allowance: 0.0,
            damping: 0.0,
            alpha: 0.0,
            squares: problem.squares,
            lengths,
            slopes,
            size: 0.0,
            rounding: ROUNDING.0,
        };
        descent.refresh();
        descent
    }

    /// From zero, takes one rough iteration at each of a few strengths above this one. Going straight
    /// to a weak penalty would let in more columns than are independent, and those leave slowly.
    pub fn approach(&mut self, alpha: f64) -> Result<()> {
        if alpha == 0.0 || self.x.len() <= LEAST_JOINING || self.x.iter().any(|&x| x != 0.0) {
            return Ok(());
        }
        let entries = self.varying().map(|j| self.pull(self.slopes[j]) / self.penalty.l1[j]);
        let ratio = entries.fold(alpha, f64::max) / alpha;
        let stages = if ratio.is_finite() { ratio.log(STAGE) as i32 } else { 0 };
        for stage in (1..stages.min(MOST_STAGES)).rev() {
            self.set_alpha(alpha * STAGE.powi(stage));
            let (set, worst, _) = self.working_set();
            self.descend(&set, worst / 10.0, 0.0)?;
            self.refresh();
        }
        Ok(())
    }

    fn set_alpha(&mut self, alpha: f64) {
        if self.penalty.l2.iter().any(|&factor| factor > 0.0) {
            (self.spent, self.factor.members) = (0.0, Vec::new());
        }
        (self.alpha, self.allowance) = (alpha, 0.0);
    }

    /// Moves to the minimum at this strength. Returns the iterations, and whether they were enough.
    pub fn solve(&mut self, alpha: f64) -> Result<(usize, bool)> {
        self.set_alpha(alpha);
        let check_cost: f64 = (0..self.x.len()).map(|j| self.product.cost(j)).sum::<f64>() / 2.0;
        let (mut before, mut iterations) = (f64::INFINITY, 0);
        loop {
            if !self.size.is_finite() {
                return Err(Error::Overflow);
            }
            let (set, worst, is_whole) = self.working_set();
            let gap = self.penalty.gap * self.squares;
            if worst <= 1.0 || iterations > 0 && gap > 0.0 && self.duality_gap() <= gap {
                return Ok((iterations, true));
            }
            if iterations == self.penalty.most_iterations {
                return Ok((iterations, false));
            }
            // Small violations that no longer shrink are the rounding of long sums.
            if worst > before / 2.0 && worst * self.rounding < ROUNDING.1 {
                self.rounding *= 2.0;
            }
            // While coordinates are left out, or a check costs little, a rough solve is enough.
            self.descend(&set, worst / 10.0, if is_whole { 4.0 * check_cost } else { 0.0 })?;
            self.refresh();
            (before, iterations) = (worst, iterations + 1);
        }
    }

    pub fn l1(&self, j: usize) -> f64 {
        self.alpha * self.penalty.l1[j]
    }

    pub fn l2(&self, j: usize) -> f64 {
        self.alpha * self.penalty.l2[j]
    }

    fn noise(&self, j: usize) -> f64 {
        self.rounding * self.size * self.lengths[j]
    }

    pub fn slack(&self, j: usize) -> f64 {
        self.alpha * self.penalty.slack[j] + self.noise(j) + f64::MIN_POSITIVE
    }

    /// How hard a slope pulls in a direction that a coordinate may take from zero.
    fn pull(&self, slope: f64) -> f64 {
        if self.penalty.positive { slope } else { slope.abs() }
    }

    /// The distance from zero to the subdifferential, given `(c - H x)ⱼ`.
    fn violation(&self, j: usize, slope: f64) -> f64 {
        match self.x[j] {
            0.0 => (self.pull(slope) - self.l1(j)).max(0.0),
            x => (slope - self.l2(j) * x - self.l1(j).copysign(x)).abs(),
        }
    }

    fn varying(&self) -> impl Iterator<Item = usize> {
        (0..self.x.len()).filter(|&j| self.diagonal[j] > 0.0)
    }

    /// Finds every slope afresh, which also clears the rounding that the steps have left.
    fn refresh(&mut self) {
        let support: Vec<usize> = (0..self.x.len()).filter(|&j| self.x[j] != 0.0).collect();
        self.product.load(&support, support.iter().map(|&j| self.x[j]));
        if support.is_empty() {
            self.slopes.fill(0.0);
        } else {
            self.product.entries(&mut self.slopes);
        }
        self.slopes
            .iter_mut()
            .zip(&self.linear)
            .for_each(|(slope, linear)| *slope = linear - *slope);
        let terms = support.iter().map(|&j| self.lengths[j] * self.x[j].abs());
        self.size = self.squares.sqrt() + terms.sum::<f64>();
    }

    /// The support and the likeliest to join it, the worst violation over its slack, and whether
    /// every violator is in the set.
    fn working_set(&self) -> (Vec<usize>, f64, bool) {
        let (mut set, mut joining, mut worst) = (Vec::new(), Vec::new(), 0.0f64);
        for j in self.varying() {
            let (slope, l1) = (self.slopes[j], self.l1(j));
            if self.x[j] != 0.0 {
                set.push(j);
            } else if self.pull(slope) > NEAR * l1 {
                joining.push(((self.pull(slope) - l1) / (self.diagonal[j] + self.l2(j)).sqrt(), j));
            } else {
                continue;
            }
            worst = worst.max(self.violation(j, slope) / self.slack(j));
        }
        let (most, mut is_whole) = (set.len().max(LEAST_JOINING), true);
        if joining.len() > most {
            joining.select_nth_unstable_by(most, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            is_whole = joining[most].0 <= 0.0;
            joining.truncate(most);
        }
        set.extend(joining.into_iter().map(|(_, j)| j));
        set.sort_unstable();
        (set, worst, is_whole)
    }

    /// Minimises over a set, or until the violations are under `rough` and `budget` is spent.
    fn descend(&mut self, set: &[usize], rough: f64, mut budget: f64) -> Result<()> {
        let sweep_cost: f64 = set.iter().map(|&j| self.product.cost(j)).sum();
        let (mut run, mut run_start, mut at_last_solve) = (0, 0.0, f64::INFINITY);
        for _ in 0..MOST_SWEEPS {
            let Sweep { worst, changes_signs } = self.sweep(set);
            (self.spent, budget) = (self.spent + sweep_cost, budget - sweep_cost);
            if worst <= 0.5 || worst <= rough && budget <= 0.0 {
                break;
            }
            let support: Vec<usize> = set.iter().copied().filter(|&j| self.x[j] != 0.0).collect();
            // An exact solve is bought once descent has cost as much, which at worst doubles the time.
            let price = self.factor.cost(&support, &self.x) + self.product.block_cost(&support);
            if (1..=MOST_FACTORED).contains(&support.len()) && self.spent >= price + self.allowance
            {
                if !changes_signs && worst > at_last_solve / 2.0 {
                    break;
                }
                self.allowance = self.allowance.max(price);
                let is_done = self.solve_exactly(support)?;
                self.allowance *= if is_done { 0.5 } else { 2.0 };
                (self.spent, run, at_last_solve) = (0.0, 0, worst);
                continue;
            }
            if run == 0 {
                run_start = worst;
            }
            run = (run + 1) % RUN;
            if run == 0 && worst > SLOW * run_start {
                let before = self.spent;
                self.solve_roughly(&support, if changes_signs { 0.1 } else { 1e-3 });
                budget -= self.spent - before;
            }
        }
        Ok(())
    }

    fn sweep(&mut self, set: &[usize]) -> Sweep {
        let mut sweep = Sweep { worst: 0.0, changes_signs: false };
        for (index, &j) in set.iter().enumerate() {
            if index % 256 == 0 {
                exec::checkpoint();
            }
            let (old, slope) = (self.x[j], self.linear[j] - self.product.entry(j));
            let violation = self.violation(j, slope) / self.slack(j);
            sweep.worst = sweep.worst.max(violation);
            if old == 0.0 && violation <= 0.5 {
                continue;
            }
            // Soft thresholding. What only rounding keeps from zero is zero.
            let at_zero = slope + self.diagonal[j] * old;
            let excess = self.pull(at_zero) - self.l1(j);
            let is_zero = excess <= self.noise(j) / 4.0;
            let new = if is_zero {
                0.0
            } else {
                excess.copysign(at_zero) / (self.diagonal[j] + self.l2(j))
            };
            if new != old {
                sweep.changes_signs |= new * old <= 0.0;
                self.product.add(j, new - old);
                self.x[j] = new;
            }
        }
        sweep
    }

    /// A bound on how far the objective of a least-squares problem is above its minimum.
    pub fn duality_gap(&self) -> f64 {
        let (mut explained, mut aligned, mut norm, mut scale, mut smooth) =
            (0.0, 0.0, 0.0, 1.0f64, 0.0);
        for j in self.varying() {
            let (x, l1, l2) = (self.x[j], self.l1(j), self.l2(j));
            let slope = self.slopes[j] - l2 * x;
            if l1 == 0.0 {
                // Without a ridge either there is no bound, and this is what one step would gain.
                let curvature = if l2 > 0.0 { l2 } else { self.diagonal[j] };
                smooth += self.violation(j, self.slopes[j]).powi(2) / (2.0 * curvature);
                continue;
            }
            explained += x * (self.linear[j] + slope);
            aligned += x * slope;
            norm += l1 * x.abs();
            if self.pull(slope) > l1 {
                // The dual point is the residual, shrunk until it is feasible.
                scale = scale.min(l1 / self.pull(slope));
            }
        }
        let residual = (self.squares - explained).max(0.0);
        (residual * (1.0 - scale).powi(2) / 2.0 + norm - scale * aligned + smooth).max(0.0)
    }
}
