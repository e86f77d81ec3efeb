//! Cancellation. It unwinds, so that no numerical routine has to pass it on.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rayon::ThreadPool;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

struct Cancelled;

/// The caller's question "shall I stop?", and when it was last asked.
#[derive(Clone, Copy)]
struct Poll {
    ask: fn() -> bool,
    asked: Option<Instant>,
}

thread_local! {
    /// On a calling thread.
    static POLL: Cell<Option<Poll>> = const { Cell::new(None) };
    /// On a thread of the pool: the flag of the call that it is working for.
    static STOP: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

/// Runs `work`, calling `should_stop` on this thread every 50 ms. Returns `None` if it said yes.
pub fn interruptible<R>(should_stop: fn() -> bool, work: impl FnOnce() -> R) -> Option<R> {
    let outer = POLL.replace(Some(Poll { ask: should_stop, asked: None }));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    POLL.set(outer);
    match outcome {
        Ok(result) => Some(result),
        Err(payload) if payload.is::<Cancelled>() => None,
        Err(payload) => resume_unwind(payload),
    }
}

/// Unwinds to [`interruptible`] if the work should stop. Long loops call this every few milliseconds.
pub fn checkpoint() {
    let stop = match POLL.get() {
        Some(poll) => {
            let now = Instant::now();
            let due = poll.asked.is_some_and(|asked| now - asked >= POLL_INTERVAL);
            if due || poll.asked.is_none() {
                POLL.set(Some(Poll { asked: Some(now), ..poll }));
            }
            due && (poll.ask)()
        }
        None => STOP.with_borrow(|stop| stop.as_ref().is_some_and(|stop| stop.load(Relaxed))),
    };
    if stop {
        resume_unwind(Box::new(Cancelled));
    }
}

/// Runs `work` on the pool while this thread polls.
pub(super) fn supervise<R: Send>(pool: &ThreadPool, work: impl FnOnce() -> R + Send) -> R {
    let stop = Arc::new(AtomicBool::new(false));
    let (sender, receiver) = channel();
    let work = under(Some(stop.clone()), work);
    let result = pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(work())));
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {
                    if !stop.load(Relaxed) && POLL.get().is_some_and(|poll| (poll.ask)()) {
                        stop.store(true, Relaxed);
                    }
                }
                outcome => return outcome.ok(),
            }
        }
    });
    // Work that finished after the request must not swallow it.
    result.filter(|_| !stop.load(Relaxed)).unwrap_or_else(|| resume_unwind(Box::new(Cancelled)))
}

/// Makes `work` answer to the present call, whichever thread takes it.
pub(super) fn inherit<R>(work: impl FnOnce() -> R + Send) -> impl FnOnce() -> R + Send {
    under(STOP.with_borrow(Clone::clone), work)
}

fn under<R>(
    stop: Option<Arc<AtomicBool>>,
    work: impl FnOnce() -> R + Send,
) -> impl FnOnce() -> R + Send {
    struct Restore(Option<Arc<AtomicBool>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            STOP.set(self.0.take());
        }
    }
    move || {
        let _restore = Restore(STOP.replace(stop));
        work()
    }
}
