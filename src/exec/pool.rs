//! The thread pool. rayon's global pool is never used, since it hangs after a fork.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The most threads that may be asked for.
pub const MOST_THREADS: usize = 1024;

static THREADS: AtomicUsize = AtomicUsize::new(0);
static POOLS: OnceBox<Entry> = OnceBox::new();

/// One pool for each process and size, in a list that only grows and so needs no lock. A child
/// passes over its parent's pools, whose threads it lacks.
struct Entry {
    process: u32,
    pool: ThreadPool,
    next: OnceBox<Entry>,
}

/// Sets the number of threads, within 1 and [`MOST_THREADS`].
pub fn set_threads(count: usize) {
    THREADS.store(count.clamp(1, MOST_THREADS), Relaxed);
}

/// The number of threads: as last set, or else `GRAMIAN_NUM_THREADS`, `OMP_NUM_THREADS` or the
/// number of cores.
pub fn threads() -> usize {
    if THREADS.load(Relaxed) == 0 {
        let asked = ["GRAMIAN_NUM_THREADS", "OMP_NUM_THREADS"].into_iter().find_map(|name| {
            // OpenMP allows a list, with the outermost level first.
            let count = std::env::var(name).ok()?.split(',').next()?.trim().parse().ok();
            count.filter(|&count| count > 0)
        });
        set_threads(asked.unwrap_or_else(default_threads));
    }
    THREADS.load(Relaxed)
}

/// One for each core. But glibc reserves 64 MiB of address space for each thread, so under
/// `ulimit -v` they get no more than a quarter of it.
fn default_threads() -> usize {
    let limits = std::fs::read_to_string("/proc/self/limits").unwrap_or_default();
    let limit = limits.lines().find_map(|line| {
        line.strip_prefix("Max address space")?.split_whitespace().next()?.parse().ok()
    });
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(limit.unwrap_or(usize::MAX) >> 28)
}

/// The pool, unless one thread is wanted or the system grants no more.
pub(super) fn get() -> Option<&'static ThreadPool> {
    let (process, count) = (std::process::id(), threads());
    if count == 1 {
        return None;
    }
    let mut link = &POOLS;
    loop {
        let build = || {
            let builder = ThreadPoolBuilder::new().num_threads(count);
            let pool = builder.thread_name(|index| format!("gramian-{index}")).build();
            pool.map(|pool| Box::new(Entry { process, pool, next: OnceBox::new() }))
        };
        let entry = link.get_or_try_init(build).ok()?;
        if entry.process == process && entry.pool.current_num_threads() == count {
            return Some(&entry.pool);
        }
        link = &entry.next;
    }
}
