//! Learners against a generated environment, over many replications.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use crate::curve::Curve;
use crate::environments::{Environment, Realization};
use crate::error::{Error, Result};
use crate::learner::{Learner, Workspace};
use crate::matrix::Matrix;
use crate::memory::Buffer;
use crate::random::{Purpose, Stream};
use crate::rule::Settings;
use crate::run::History;
use crate::threads;

/// Points on each replication's curve, at most. All replications' points are kept.
const CURVE_CAPACITY: u64 = 128;
/// Values generated at a time, so that they are still in cache when the learners read them.
const CHUNK: usize = 1 << 14;
/// Wide chunks still get this many rows, within `WIDE_CHUNK` values, for rules that play in tiles.
const WIDE_ROWS: usize = 16;
const WIDE_CHUNK: usize = 1 << 23;
/// Experts, over all learners, that may be alive at once before replications take turns.
const LIVE_EXPERTS: usize = 1 << 20;
const POLL_EVERY: Duration = Duration::from_millis(50);

/// Hears how many more rounds are done. An error from it ends the simulation.
pub type Poll<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

/// What is kept for each learner and point: the loss, the regret, and the regret to the planted path.
pub const MEASURES: usize = 3;

/// The seed that every learner gets in a replication.
pub fn learner_seed(seed: u64, replication: u64) -> u64 {
    Stream::new(seed, Purpose::LearnerSeeds).word(replication)
}

fn planned_curve(width: usize, rounds: u64) -> Curve {
    let mut curve = Curve { capacity: CURVE_CAPACITY, ..Curve::new(width) };
    curve.plan(rounds);
    curve
}

/// The rounds after which a simulation measures, the last round among them.
pub fn checkpoints(width: usize, rounds: u64) -> Vec<u64> {
    let stride = planned_curve(width, rounds).stride;
    (1..=rounds.div_ceil(stride)).map(|point| rounds.min(point * stride)).collect()
}

/// How many rounds to generate at a time.
fn chunk_rows(width: usize, tiled: bool) -> usize {
    // At these widths a rule that does not play in tiles goes row by row, so its bits cannot depend on `tiled`.
    let wide_rows = if tiled || width <= CHUNK / 2 { (WIDE_CHUNK / width).clamp(1, WIDE_ROWS) } else { 1 };
    // A power of two, like the checkpoints' stride, so that the two cut each other evenly.
    1 << (CHUNK / width).max(wide_rows).ilog2()
}

pub struct Entrant<'a> {
    pub name: &'a str,
    pub rule: &'a str,
    pub settings: Settings<'a>,
}

pub struct Simulation<'a> {
    pub entrants: &'a [Entrant<'a>],
    pub environment: &'a Environment,
    pub rounds: u64,
    pub seed: u64,
}

/// What the workers and the waiting caller tell each other.
#[derive(Default)]
struct Signals {
    stop: AtomicBool,
    rounds_done: AtomicU64,
}

struct Player {
    learner: Learner,
    workspace: Workspace,
    outcome: Result<()>,
    last_action: Option<usize>,
}

impl Simulation<'_> {
    /// Fills `out`, whose axes are replication, learner, checkpoint and [`MEASURES`].
    pub fn run(&self, replications: Range<u64>, out: &mut [f64], threads: usize, poll: Poll) -> Result<()> {
        let (count, width) = ((replications.end - replications.start) as usize, self.environment.width());
        let checkpoints = checkpoints(width, self.rounds);
        let each = self.entrants.len() * checkpoints.len() * MEASURES;
        if each == 0 || width == 0 || Some(out.len()) != count.checked_mul(each) {
            return Err(Error::Invalid(
                "a simulation needs learners, experts, rounds and room for its results".into(),
            ));
        }
        let workers = (LIVE_EXPERTS / (width * self.entrants.len())).clamp(1, threads).min(count);
        let inner_threads = if workers < threads { threads } else { 1 };
        let (queue, signals) = (Mutex::new(replications.zip(out.chunks_mut(each))), Signals::default());

        let work = || -> std::result::Result<(), (u64, Error)> {
            let mut chunk = Buffer::default();
            loop {
                let Some((replication, out)) = queue.lock().expect("no holder panics").next() else {
                    return Ok(());
                };
                self.replicate(replication, &checkpoints, out, &mut chunk, inner_threads, &signals)
                    .map_err(|error| (replication, error))?;
            }
        };
        let (sender, receiver) = mpsc::channel();
        // Workers have threads of their own, so that simulations which run side by side do not queue.
        std::thread::scope(|scope| {
            let started = (0..workers).try_for_each(|_| {
                let sender = sender.clone();
                threads::builder().spawn_scoped(scope, move || _ = sender.send(work())).map(drop)
            });
            drop(sender);
            let outcome =
                started.map_err(Error::NoThread).and_then(|()| Self::wait(&receiver, &signals, poll));
            signals.stop.store(true, Relaxed);
            outcome
        })
    }

    /// Polls until every worker has finished or one has failed.
    fn wait(
        receiver: &mpsc::Receiver<std::result::Result<(), (u64, Error)>>,
        signals: &Signals,
        poll: Poll,
    ) -> Result<()> {
        loop {
            match receiver.recv_timeout(POLL_EVERY) {
                Ok(Err((replication, Error::Invalid(problem)))) => {
                    return Err(Error::Invalid(format!("replication {replication}, {problem}")));
                }
                Ok(Err((_, error))) => return Err(error),
                Ok(Ok(())) | Err(mpsc::RecvTimeoutError::Timeout) => {
                    poll(signals.rounds_done.swap(0, Relaxed))?
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn enter(&self, entrant: &Entrant, replication: u64) -> Result<Player> {
        let settings = Settings { seed: learner_seed(self.seed, replication), ..entrant.settings.clone() };
        let mut learner = Learner::new(entrant.rule, &settings)?;
        learner.check_width(self.environment.width())?;
        learner.books.curve = planned_curve(learner.n_experts(), self.rounds);
        Ok(Player { learner, workspace: Workspace::default(), outcome: Ok(()), last_action: None })
    }

    fn replicate(
        &self,
        replication: u64,
        checkpoints: &[u64],
        out: &mut [f64],
        chunk: &mut Buffer,
        threads: usize,
        signals: &Signals,
    ) -> Result<()> {
        let width = self.environment.width();
        let realization = self.environment.realize(self.rounds, self.seed, replication)?;
        let mut players = self
            .entrants
            .iter()
            .map(|entrant| self.enter(entrant, replication))
            .collect::<Result<Vec<_>>>()?;
        let chunk_rows =
            chunk_rows(width, players.iter().any(|player| player.learner.strategy.plays_in_tiles()));
        // One row more, so that the last row's vectors can be read whole.
        let values = chunk.at_least((chunk_rows + 1) * width)?;
        // The planted path's loss from each checkpoint to the next.
        let mut planted = vec![if realization.has_path() { 0.0 } else { f64::NAN }; checkpoints.len()];
        for start in (0..self.rounds).step_by(chunk_rows) {
            let rounds = start..self.rounds.min(start + chunk_rows as u64);
            self.play_chunk(&realization, rounds.clone(), values, &mut players, threads, &signals.stop)?;
            for (rounds, leader) in realization.segments(rounds.clone()) {
                let stride = checkpoints[0];
                for point in rounds.start / stride..rounds.end.div_ceil(stride) {
                    let rows = rounds.start.max(point * stride) - start
                        ..rounds.end.min((point + 1) * stride) - start;
                    planted[point as usize] +=
                        rows.map(|row| values[row as usize * width + leader]).sum::<f64>();
                }
            }
            signals.rounds_done.fetch_add(rounds.end - start, Relaxed);
        }
        for (player, out) in players.iter_mut().zip(out.chunks_mut(checkpoints.len() * MEASURES)) {
            let (last, mut path) = ([player.learner.total_loss(), player.learner.regret()?], 0.0);
            let points = player.learner.curve().1.iter().chain([&last]);
            for ((out, &[paid, regret]), planted) in out.chunks_mut(MEASURES).zip(points).zip(&planted) {
                path += planted;
                out.copy_from_slice(&[paid, regret, paid - path]);
            }
        }
        Ok(())
    }

    /// Generates some rounds once, and plays them for every learner.
    fn play_chunk(
        &self,
        realization: &Realization,
        rounds: Range<u64>,
        values: &mut [f64],
        players: &mut [Player],
        threads: usize,
        stop: &AtomicBool,
    ) -> Result<()> {
        let (width, rows) = (self.environment.width(), (rounds.end - rounds.start) as usize);
        let reactive = matches!(self.environment, Environment::Adversary { .. });
        if !reactive {
            realization.fill(rounds.start, &mut values[..rows * width], threads);
        }
        let matrix =
            Matrix { rounds: rows, known: self.environment.extent(), ..Matrix::from_rows(values, width) };
        // Wide learners can each use all the threads. Narrow ones take one apiece.
        let across = if threads::for_one_pass(threads, width) == threads { 1 } else { threads };
        threads::for_each(players, across, &|_, player| {
            let Player { learner, workspace, last_action, .. } = player;
            player.outcome = if stop.load(Relaxed) {
                Err(Error::Interrupted)
            } else if reactive {
                face_adversary(learner, last_action, rows)
            } else {
                learner.play(&matrix, 0..rows, &mut History::default(), threads, workspace)
            };
        });
        for (player, entrant) in players.iter_mut().zip(self.entrants) {
            std::mem::replace(&mut player.outcome, Ok(())).map_err(|error| match error {
                Error::Invalid(problem) => Error::Invalid(format!("learner {}, {problem}", entrant.name)),
                other => other,
            })?;
        }
        Ok(())
    }
}

/// Plays rounds in which the action of the round before loses 1, and all others nothing.
fn face_adversary(learner: &mut Learner, last_action: &mut Option<usize>, rounds: usize) -> Result<()> {
    let mut losses = crate::memory::zeros(learner.n_experts())?;
    for _ in 0..rounds {
        losses.fill(0.0);
        if let Some(action) = last_action.replace(learner.act()?) {
            losses[action] = 1.0;
        }
        learner.update_on(&losses, false, 1)?;
    }
    Ok(())
}
