//! Hands shares of the replications to threads, while the caller waits and looks for Ctrl-C.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use super::measures::Results;
use super::plan::Simulation;
use super::replication::{Signals, Worker};
use crate::error::{Error, Result};
use crate::threads;

/// Experts, over all learners, that may be alive at once before replications take turns.
const LIVE_EXPERTS: usize = 1 << 20;
const POLL_EVERY: Duration = Duration::from_millis(50);

/// Hears how many more rounds are done. An error from it ends the simulation.
pub type Poll<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

impl Simulation<'_> {
    /// Plays the replications in shares of `share`, each on one thread and in order.
    pub fn run(
        &self,
        replications: Range<u64>,
        share: usize,
        results: Results,
        threads: usize,
        poll: Poll,
    ) -> Result<()> {
        let (count, learners) =
            (replications.end.saturating_sub(replications.start) as usize, self.entrants.len());
        if [learners, self.width(), share, count, self.rounds as usize].contains(&0) {
            return Err(Error::Invalid(
                "a simulation needs learners, experts, rounds and replications".into(),
            ));
        }
        let workers = (LIVE_EXPERTS / (self.width() * self.lanes() * learners))
            .clamp(1, threads)
            .min(count.div_ceil(share));
        let inner_threads = if workers < threads { threads } else { 1 };
        let (first, points, summed) = (replications.start, self.points(), results.keeps_sums());
        let (queue, signals) = (Mutex::new((replications, results)), Signals::default());

        let next_share = || {
            let (left, results) = &mut *queue.lock().expect("no holder panics");
            let taken = left.start..left.end.min(left.start.saturating_add(share as u64));
            left.start = taken.end;
            (!taken.is_empty())
                .then(|| (results.split_off((taken.end - taken.start) as usize, learners, points), taken))
        };
        let work = || {
            let mut worker = Worker::new(self, &signals, inner_threads, summed)?;
            while let Some((results, taken)) = next_share() {
                let mut results =
                    results.ok_or_else(|| Error::Invalid("there is no room for the results".into()))?;
                worker.play_share(taken, first, &mut results)?;
            }
            Ok(())
        };
        let (sender, receiver) = mpsc::channel();
        // Workers have threads of their own, so that simulations which run side by side do not queue.
        std::thread::scope(|scope| {
            let started = (0..workers).try_for_each(|_| {
                let sender = sender.clone();
                threads::builder().spawn_scoped(scope, move || _ = sender.send(work())).map(drop)
            });
            drop(sender);
            let outcome = started.map_err(Error::NoThread).and_then(|()| wait(&receiver, &signals, poll));
            signals.stop.store(true, Relaxed);
            outcome
        })
    }
}

/// Polls until every worker has finished or one has failed.
fn wait(receiver: &mpsc::Receiver<Result<()>>, signals: &Signals, poll: Poll) -> Result<()> {
    loop {
        match receiver.recv_timeout(POLL_EVERY) {
            Ok(Err(error)) => return Err(error),
            Ok(Ok(())) | Err(mpsc::RecvTimeoutError::Timeout) => poll(signals.rounds_done.swap(0, Relaxed))?,
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}
