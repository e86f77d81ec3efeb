//! The Cholesky factor of the Hessian on a set that gains and loses coordinates.
//!
//! The set's columns may be dependent, so the diagonal is raised by a little more than its rounding.
//! Newton's step is then huge along a null direction in which the penalty falls, and so ends where
//! a coordinate reaches zero, which is the right move.

use super::hessian::{DENSE_COST, MULTIPLY_COST, Product};
use crate::blas::{self, Diagonal, Update};
use crate::linalg::cholesky::factor_in_place;
use crate::{Error, MatMut, MatRef, Result, exec, memory};

const LEAST_DAMPING: f64 = 64.0 * f64::EPSILON;

pub(super) struct Factor {
    /// The coordinates, in the order of the rows.
    pub members: Vec<usize>,
    /// The share of itself that was added to the diagonal.
    pub damping: f64,
    /// By columns of `room` entries.
    lower: Vec<f64>,
    room: usize,
}

impl Factor {
    pub fn new() -> Self {
        Factor { members: Vec::new(), damping: LEAST_DAMPING, lower: Vec::new(), room: 0 }
    }

    /// The time that it takes to cover a set, and to solve with it. `x` is nonzero just there.
    pub fn cost(&self, set: &[usize], x: &[f64]) -> f64 {
        let kept = self.members.iter().filter(|&&j| x[j] != 0.0).count();
        let (size, added) = (set.len() as f64, (set.len() - kept) as f64);
        let removals = (self.members.len() - kept).min(self.most_removals()) as f64;
        let extension = MULTIPLY_COST * (size.powi(3) - (kept as f64).powi(3)) / 3.0 + added * size;
        extension + DENSE_COST * (2.0 + removals) * size * size
    }

    /// Past this many, factoring again is quicker than removing one at a time.
    fn most_removals(&self) -> usize {
        8 + self.members.len() / 32
    }

    /// Makes the members the given set, on which alone `x` is nonzero.
    pub fn cover(
        &mut self,
        set: &[usize],
        x: &[f64],
        product: &mut impl Product,
        ridge: impl Fn(usize) -> f64,
    ) -> Result<()> {
        let gone: Vec<usize> =
            (0..self.members.len()).filter(|&i| x[self.members[i]] == 0.0).collect();
        if gone.len() > self.most_removals() {
            self.members.truncate(gone[0]);
        } else {
            gone.into_iter().rev().for_each(|place| self.remove(place));
        }
        while self.members.len() < set.len() {
            let (first, mut present) = (self.members.len(), self.members.clone());
            present.sort_unstable();
            self.reserve(set.len())?;
            self.members.extend(set.iter().filter(|j| present.binary_search(j).is_err()));
            if self.extend(first, product, &ridge).is_err() {
                self.members.clear();
                self.damping *= 16.0;
                if self.damping > 1.0 {
                    return Err(Error::Overflow);
                }
            }
        }
        Ok(())
    }

    /// `b ← (L Lᵀ)⁻¹ b`.
    pub fn solve(&self, b: &mut [f64]) {
        let size = b.len();
        let lower = MatRef::col_major(&self.lower, self.room, self.room).block(0..size, 0..size);
        blas::solve_lower(lower, Diagonal::Stored, MatMut::col_major(b, size, 1));
        blas::solve_upper(lower.t(), Diagonal::Stored, MatMut::col_major(b, size, 1));
    }

    fn reserve(&mut self, size: usize) -> Result<()> {
        if size > self.room {
            // An odd number of cache lines, so that the columns do not share a set of the cache.
            let (room, kept) = ((size + size / 4).next_multiple_of(8) | 8, self.members.len());
            let mut lower = memory::zeros(&[room, room])?;
            for col in 0..kept {
                lower[col * room..][..kept].copy_from_slice(&self.lower[col * self.room..][..kept]);
            }
            (self.lower, self.room) = (lower, room);
        }
        Ok(())
    }

    /// Adds the rows of the members from `first` on.
    fn extend(
        &mut self,
        first: usize,
        product: &mut impl Product,
        ridge: impl Fn(usize) -> f64,
    ) -> Result<()> {
        let size = self.members.len();
        let mut lower =
            MatMut::col_major(&mut self.lower, self.room, self.room).block(0..size, 0..size);
        product.block(&self.members, lower.lend().row_range(first..size));
        for (place, &j) in self.members.iter().enumerate().skip(first) {
            lower[(place, place)] = lower[(place, place)] * (1.0 + self.damping) + ridge(j);
        }
        let (l11, _, mut l21, mut l22) = lower.quarters(first);
        if first > 0 {
            blas::solve_lower(l11.view(), Diagonal::Stored, l21.lend().t());
            blas::multiply_lower(l22.lend(), l21.view(), l21.view().t(), Update::Subtract);
        }
        factor_in_place(l22)
    }

    /// Takes out a row and its column, which plane rotations fold into the later ones as they move up.
    fn remove(&mut self, place: usize) {
        exec::checkpoint();
        let (size, room) = (self.members.len(), self.room);
        let mut folded = self.lower[place * room..][..size].to_vec();
        for column in self.lower.chunks_exact_mut(room).take(place) {
            column.copy_within(place + 1..size, place);
        }
        for col in place + 1..size {
            let (before, from) = self.lower.split_at_mut(col * room);
            let (to, from) = (&mut before[(col - 1) * room..][col - 1..size - 1], &from[col..size]);
            let length = from[0].hypot(folded[col]);
            let (cos, sin) = (from[0] / length, folded[col] / length);
            for ((to, &from), folded) in to.iter_mut().zip(from).zip(&mut folded[col..]) {
                (*to, *folded) = (cos * from + sin * *folded, cos * *folded - sin * from);
            }
        }
        self.members.remove(place);
    }
}
