//! Hands the replications to threads, a moment at a time, so that the caller can look for Ctrl-C.

use std::sync::Mutex;
use std::time::Instant;

use super::game::{Game, Results};
use super::worker::Worker;
use crate::error::{Error, Result};
use crate::moments::MOMENT;
use crate::threads;

/// From this many payoffs on, one replication's products keep the threads as busy as several would.
const LARGE: usize = 1 << 18;

/// The replications that nobody has started.
struct Waiting<'a> {
    first: u64,
    results: Results<'a>,
}

/// A game under way.
pub struct Play<'a> {
    game: &'a Game<'a>,
    /// Each with the rounds that it played in the last moment.
    workers: Vec<(Worker<'a>, Result<u64>)>,
    waiting: Mutex<Waiting<'a>>,
}

impl<'a> Waiting<'a> {
    /// The next replications that play together, and the number of the first.
    fn next(&mut self, game: &Game) -> Option<(u64, Results<'a>)> {
        let (first, lanes, Results { finals, curves }) = (self.first, game.design.lanes, &mut self.results);
        let finals = finals.split_off_mut(..finals.len().min(lanes * game.finals_length()))?;
        let curves = curves.split_off_mut(..curves.len().min(lanes * game.curve_length()))?;
        self.first += lanes as u64;
        (!finals.is_empty()).then_some((first, Results { finals, curves }))
    }
}

impl<'a> Play<'a> {
    /// For the replications from `first` on that the results have rows for.
    pub fn new(game: &'a Game<'a>, first: u64, results: Results<'a>, threads: usize) -> Result<Self> {
        let (length, lanes) = (game.finals_length(), game.design.lanes.max(1));
        if !results.finals.len().is_multiple_of(length)
            || !results.curves.len().is_multiple_of(game.curve_length())
        {
            return Err(Error::Invalid("there is no room for the results".into()));
        }
        let groups = (results.finals.len() / length).div_ceil(lanes);
        let shares_products =
            groups == 1 || (groups < threads && !game.design.sampled && game.pairs() >= LARGE);
        let (across, within) = if shares_products { (1, threads) } else { (threads.min(groups), 1) };
        let workers = (0..across).map(|_| Ok((Worker::new(game, within)?, Ok(0)))).collect::<Result<_>>()?;
        Ok(Self { game, workers, waiting: Mutex::new(Waiting { first, results }) })
    }

    /// Plays on for a moment, and returns the rounds played in all the replications: 0 once none are left.
    pub fn for_a_moment(&mut self) -> Result<u64> {
        let (game, workers, waiting, start) = (self.game, &mut self.workers, &self.waiting, Instant::now());
        let work = |worker: &mut Worker<'a>| {
            let mut rounds = 0;
            while rounds == 0 || start.elapsed() < MOMENT {
                if worker.is_idle() {
                    let Some((first, results)) = waiting.lock().expect("no holder panics").next(game) else {
                        break;
                    };
                    worker.start(first, results)?;
                }
                rounds += worker.advance()?;
            }
            Ok(rounds)
        };
        let threads = workers.len();
        threads::for_each(workers, threads, &|_, (worker, rounds)| *rounds = work(worker));
        workers.iter_mut().map(|(_, rounds)| std::mem::replace(rounds, Ok(0))).sum()
    }
}
