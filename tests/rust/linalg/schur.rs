use gramian::Stack;
use gramian::linalg::schur::{Coupling, SchurComplement, SparseRows, System};
use nalgebra::DMatrix;

use crate::support::*;

#[test]
fn every_structure_agrees_with_the_whole_matrix() {
    for (p, count, size) in [(5, 40, 1), (9, 11, 3), (4, 2, 35)] {
        let q = count * size;
        let blocks: Vec<_> = (0..count as u64).map(|seed| positive_definite(size, seed)).collect();
        let d: Vec<f64> = blocks.iter().flat_map(|block| block.iter().copied()).collect();
        let (a, b, other, sides) =
            (positive_definite(p, 1) * 1e4, random(p, q, 2), random(q, p, 3), random(p + q, 2, 4));
        let starts: Vec<i64> = (0..=q).map(|row| (row * p) as i64).collect();
        let columns: Vec<i64> = (0..p as i64).cycle().take(p * q).collect();
        let sparse = Coupling::Sparse(SparseRows::new(&starts, &columns, b.as_slice(), p).unwrap());
        let dense = Coupling::Dense(gramian::MatRef::from(&b).t());
        for (b_transposed, c) in
            [(dense, None), (sparse, None), (dense, Some(&other)), (sparse, Some(&other))]
        {
            let mut whole = DMatrix::zeros(p + q, p + q);
            whole.view_mut((0, 0), (p, p)).copy_from(&a);
            whole.view_mut((0, p), (p, q)).copy_from(&b);
            whole.view_mut((p, 0), (q, p)).copy_from(c.unwrap_or(&b.transpose()));
            for (index, block) in blocks.iter().enumerate() {
                whole.view_mut((p + index * size, p + index * size), (size, size)).copy_from(block);
            }
            let c = c.map(|c| Coupling::Dense(c.into()));
            let system = System {
                a: (&a).into(),
                b_transposed,
                c,
                d: Stack::row_major(&d, count, size, size),
            };
            at_every_level(|| {
                let schur = SchurComplement::new(system).unwrap();
                assert_close(
                    schur.solve(&sides).unwrap().x.as_slice(),
                    whole.clone().lu().solve(&sides).unwrap().as_slice(),
                    1e-11,
                );
                assert_close(
                    &[schur.determinant().unwrap().value()],
                    &[whole.determinant()],
                    1e-11,
                );
            });
        }
    }
}
