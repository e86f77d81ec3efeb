use gramian::exec;
use gramian::linalg::svd::{Svd, Vectors};
use gramian::linalg::{Cholesky, Lu};
use gramian::stats::moments::{Form, Moments};

use crate::support::*;

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let (a, b, tall) = (positive_definite(330, 1), random(330, 97, 2), random(40_000, 9, 3));
    let square = random(100, 100, 4);
    at_every_level(|| {
        let [one, three] = [1, 3].map(|threads| {
            exec::set_threads(threads);
            (
                Cholesky::new(&a).unwrap().solve(&b).unwrap(),
                Lu::new(&a).unwrap().solve(&b).unwrap(),
                Svd::new(&square, Vectors::Thin).unwrap(),
                Moments::of_groups(rows(&tall, None), None, 1, Form::Full).unwrap(),
            )
        });
        assert!(one == three);
    });
}

#[test]
fn endless_work_stops_when_asked() {
    at_every_level(|| {
        for threads in [1, 2] {
            exec::set_threads(threads);
            let endless = || -> u8 {
                loop {
                    exec::checkpoint();
                }
            };
            assert_eq!(exec::interruptible(|| true, || exec::run(1e12, endless)), None);
            assert_eq!(exec::interruptible(|| false, || exec::run(1e12, || 7)), Some(7));
        }
    });
}
