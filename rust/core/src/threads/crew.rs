//! Helper threads that can be handed a share of a single round.
//!
//! A pool such as rayon's puts the caller to sleep while it works, which costs one round of 100,000
//! experts all that a second thread gains. Here the caller works too, and each helper watches
//! one cache line. A share that no helper has claimed is taken back, so a helper that is asleep, or
//! has no core, delays nobody.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a thread spins before it gives up its core: enough to bridge two calls from Python.
const PATIENCE: Duration = Duration::from_micros(50);

/// Held for the length of a job. Whoever finds it taken works alone.
static CREW: Mutex<Crew> = Mutex::new(Crew { process: 0, helpers: Vec::new() });

struct Crew {
    /// A forked child inherits the list of helpers, but not their threads.
    process: u32,
    helpers: Vec<(&'static Mailbox, Thread)>,
}

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    panicked: AtomicBool,
}

/// Holds [`IDLE`], a posted job, or [`BUSY`] while the helper runs it.
#[repr(align(128))]
struct Mailbox(AtomicPtr<Job<'static>>);

const IDLE: *mut Job = std::ptr::null_mut();
const BUSY: *mut Job = std::ptr::dangling_mut();

/// Spins until `ready`, and once patience has run out calls `rest` between looks.
fn wait(ready: impl Fn() -> bool, rest: fn()) {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if ready() {
                return;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            rest();
            start = None;
        } else {
            // The thread that is waited for may have been put on this very core.
            thread::yield_now();
        }
    }
}

fn help(mailbox: &Mailbox, share: usize) {
    loop {
        wait(|| mailbox.0.load(Relaxed) != IDLE, thread::park);
        let seen = mailbox.0.load(Relaxed);
        // What was seen may have been taken back, and another job posted at the same address.
        if seen != IDLE
            && let Ok(posted) = mailbox.0.compare_exchange(seen, BUSY, AcqRel, Relaxed)
        {
            // SAFETY: `share_out` keeps the job that was claimed alive until this mailbox is idle again.
            let job = unsafe { &*posted };
            if catch_unwind(AssertUnwindSafe(|| (job.work)(share))).is_err() {
                job.panicked.store(true, Relaxed);
            }
            mailbox.0.store(IDLE, Release);
        }
    }
}

impl Crew {
    fn hire(&mut self, helpers: usize) {
        if std::mem::replace(&mut self.process, std::process::id()) != self.process {
            std::mem::forget(std::mem::take(&mut self.helpers));
        }
        for share in self.helpers.len() + 1..=helpers {
            let mailbox: &'static Mailbox = Box::leak(Box::new(Mailbox(AtomicPtr::new(IDLE))));
            match super::builder().name(format!("hedgerow-{share}")).spawn(move || help(mailbox, share)) {
                Ok(handle) => self.helpers.push((mailbox, handle.thread().clone())),
                Err(_) => return,
            }
        }
    }
}

/// Calls `work` once with each number below `shares`, on up to that many threads.
pub(super) fn share_out(shares: usize, work: &(dyn Fn(usize) + Sync)) {
    let Ok(mut crew) = CREW.try_lock() else { return (0..shares).for_each(work) };
    crew.hire(shares - 1);
    let helpers = &crew.helpers[..crew.helpers.len().min(shares - 1)];
    let job = Job { work, panicked: AtomicBool::new(false) };
    let posted = std::ptr::from_ref(&job).cast_mut().cast();
    for (mailbox, thread) in helpers {
        mailbox.0.store(posted, Release);
        thread.unpark();
    }
    let take_back = |mailbox: &Mailbox| mailbox.0.compare_exchange(posted, IDLE, Relaxed, Relaxed).is_ok();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        work(0);
        for share in 1..shares {
            if helpers.get(share - 1).is_none_or(|(mailbox, _)| take_back(mailbox)) {
                work(share);
            }
        }
    }));
    // Even after a panic, no helper may be left holding the job.
    for (mailbox, _) in helpers {
        if outcome.is_err() {
            take_back(mailbox);
        }
        wait(|| mailbox.0.load(Acquire) == IDLE, thread::yield_now);
    }
    drop(crew);
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
    assert!(!job.panicked.into_inner(), "a helper thread panicked");
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn every_share_runs_once_whether_nested_or_crowded() {
        for shares in (1..=9).cycle().take(3000) {
            let counts: Vec<_> = (0..shares).map(|_| AtomicUsize::new(0)).collect();
            share_out(shares, &|share| share_out(2, &|_| _ = counts[share].fetch_add(1, Relaxed)));
            assert!(counts.iter().all(|count| count.load(Relaxed) == 2));
        }
    }

    #[test]
    fn a_panic_in_any_share_reaches_the_caller() {
        for failing in 0..3 {
            assert!(catch_unwind(|| share_out(3, &|share| assert_ne!(share, failing))).is_err());
        }
    }
}
