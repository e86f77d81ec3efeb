//! One sweep of one-sided Jacobi over a few columns.

use super::vector::greatest_lane;
use crate::MatMut;
use crate::simd::{Native, Rotation};

/// How far from orthogonal a sweep found the columns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sweep<T> {
    /// The largest cosine between two columns that it rotated.
    pub cosine: T,
    /// The largest sine of a rotation.
    pub sine: T,
}

#[inline(always)]
pub(crate) fn jacobi_sweep<V: Native>(
    z: MatMut<V::Elem>,
    measured: usize,
    tolerance: V::Elem,
) -> Sweep<V::Elem> {
    let (height, n) = z.shape();
    assert!(z.has_contiguous_cols() && measured <= height);
    assert!(height.is_multiple_of(V::LANES) && measured.is_multiple_of(V::LANES));
    let (mut most_cosine, mut most_sine) = (V::zero(), V::zero());
    // Pairs of one sum modulo `n` are disjoint, so their angles are found side by side.
    for sum in 0..n {
        let mut next = 0;
        while next < n {
            let (mut pairs, mut count) = ([(0, 0); 16], 0);
            while next < n && count < V::LANES {
                let partner = if sum >= next { sum - next } else { sum + n - next };
                pairs[count] = (next, partner);
                count += usize::from(next < partner);
                next += 1;
            }
            let mut products = [[V::Elem::default(); 16]; 3];
            for (lane, &(first, second)) in pairs[..count].iter().enumerate() {
                let (x, y) = (z.at(0, first), z.at(0, second));
                let (mut xx, mut yy, mut xy) = (V::zero(), V::zero(), V::zero());
                for vector in 0..measured / V::LANES {
                    // SAFETY: both columns exist, and hold whole vectors.
                    let (x, y) = unsafe {
                        (V::load(x.add(vector * V::LANES)), V::load(y.add(vector * V::LANES)))
                    };
                    (xx, yy, xy) = (x.mul_add(x, xx), y.mul_add(y, yy), x.mul_add(y, xy));
                }
                (products[0][lane], products[1][lane], products[2][lane]) =
                    (xx.sum(), yy.sum(), xy.sum());
            }

            let (xx, yy, xy) =
                (V::read(&products[0]), V::read(&products[1]), V::read(&products[2]));
            let cosine = xy.abs() * xx.recip_sqrt() * yy.recip_sqrt();
            let is_oblique = V::splat(tolerance).less(cosine);
            if !V::any(is_oblique) {
                continue;
            }
            let rotation =
                Rotation::select(is_oblique, Rotation::jacobi(xx, yy, xy), Rotation::identity());
            most_cosine = V::select(is_oblique, cosine, V::zero()).max(most_cosine);
            most_sine = rotation.sin.abs().max(most_sine);
            rotation.cos.write(&mut products[0]);
            rotation.sin.write(&mut products[1]);
            for (lane, &(first, second)) in pairs[..count].iter().enumerate() {
                if products[1][lane] == V::Elem::default() {
                    continue;
                }
                let rotation =
                    Rotation { cos: V::splat(products[0][lane]), sin: V::splat(products[1][lane]) };
                let (x, y) = (z.at(0, first), z.at(0, second));
                for vector in 0..height / V::LANES {
                    // SAFETY: as above.
                    unsafe {
                        let (x, y) = (x.add(vector * V::LANES), y.add(vector * V::LANES));
                        let rotated = rotation.apply(V::load(x), V::load(y));
                        rotated.0.store(x);
                        rotated.1.store(y);
                    }
                }
            }
        }
    }
    Sweep { cosine: greatest_lane(most_cosine), sine: greatest_lane(most_sine) }
}
