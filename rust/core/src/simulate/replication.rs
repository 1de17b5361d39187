//! Plays replications on one thread: one at a time, or one in each lane.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::chunk::Chunk;
use super::measures::{Comparators, Results, Track};
use super::plan::{Losses, Simulation};
use crate::error::{Error, Result};
use crate::input::Matrix;
use crate::learners::{Figure, History, Learners, Workspace, member_seed};
use crate::memory::{self, Buffer};
use crate::moments::pieces;
use crate::rules::rule::Kept;
use crate::simd::{Each, WIDEST};
use crate::threads;

/// What the workers and the waiting caller tell each other.
#[derive(Default)]
pub(super) struct Signals {
    pub stop: AtomicBool,
    pub rounds_done: AtomicU64,
}

/// One of the study's learners, in each lane.
struct Contestant {
    learners: Learners,
    /// As they start each replication.
    fresh: Learners,
    track: Track,
    /// What the lifts of the chunks have added to its books.
    lifted: f64,
    /// Against the adversary, the losses of the coming round.
    punishments: Vec<f64>,
    outcome: Result<()>,
}

thread_local! {
    /// For learners that play past the checkpoints: their workspace, and what they paid in each round.
    /// They all share it, so that it stays in the first-level cache.
    static ROOM: RefCell<(Workspace, Buffer)> = RefCell::default();
}

/// All that a thread keeps from replication to replication.
pub(super) struct Worker<'a> {
    simulation: &'a Simulation<'a>,
    signals: &'a Signals,
    threads: usize,
    chunk_rows: usize,
    contestants: Vec<Contestant>,
    comparators: Comparators,
    chunk: Chunk,
}

impl<'a> Worker<'a> {
    pub fn new(
        simulation: &'a Simulation<'a>,
        signals: &'a Signals,
        threads: usize,
        summed: bool,
    ) -> Result<Self> {
        let (lanes, width, points) = (simulation.lanes(), simulation.width(), simulation.points());
        let enter = |spec| {
            let mut fresh = Learners::new(spec, 0)?;
            fresh.check_width(width)?;
            if lanes > 1 {
                fresh = fresh.copies(lanes, 0)?;
            }
            fresh.curve = None;
            let punishments = memory::zeros(if simulation.is_reactive() { width * lanes } else { 0 })?;
            let (learners, track) = (fresh.snapshot(), Track::new(lanes, points, summed)?);
            Ok(Contestant { learners, fresh, track, lifted: 0.0, punishments, outcome: Ok(()) })
        };
        let contestants =
            simulation.entrants.iter().map(|entrant| enter(&entrant.spec)).collect::<Result<Vec<_>>>()?;
        let stops = simulation.stops_at_checkpoints();
        let chunk_rows = simulation
            .chunk_rows(contestants.iter().any(|entered| entered.learners.kind.tiles.is_some()), stops);
        let comparators =
            Comparators::new(lanes, if stops { 0 } else { width }, simulation.stride(), points)?;
        let chunk = Chunk::new(width, lanes, chunk_rows)?;
        Ok(Self { simulation, signals, threads, chunk_rows, contestants, comparators, chunk })
    }

    /// Plays some replications of a run that starts with the replication `first`.
    pub fn play_share(&mut self, replications: Range<u64>, first: u64, results: &mut Results) -> Result<()> {
        for places in pieces(0..(replications.end - replications.start) as usize, self.simulation.lanes()) {
            let together = replications.start + places.start as u64..replications.start + places.end as u64;
            self.replicate(together.clone(), first).map_err(|error| match error {
                Error::OfMember { member, problem } => {
                    let replication = (together.start + member as u64).min(together.end - 1);
                    Error::Invalid(format!("replication {replication}, {problem}"))
                }
                other => other,
            })?;
            for (learner, contestant) in self.contestants.iter().enumerate() {
                results.record(&contestant.track, places.clone(), learner, self.contestants.len());
            }
        }
        Ok(())
    }

    fn replicate(&mut self, replications: Range<u64>, first: u64) -> Result<()> {
        let (simulation, count) = (self.simulation, replications.end - replications.start);
        let lanes = simulation.lanes();
        let numbers: [u64; WIDEST] =
            std::array::from_fn(|lane| replications.start + (lane as u64).min(count - 1));
        let realization = match simulation.losses {
            Losses::Generated(environment) => {
                Some(environment.realize(simulation.rounds, simulation.seed, &numbers[..lanes])?)
            }
            Losses::Given(_) => None,
        };
        self.comparators.reset(realization.as_ref().is_some_and(|found| found.has_path()));
        for contestant in &mut self.contestants {
            contestant.restart(count as usize, |lane| member_seed(simulation.seed, numbers[lane]))?;
        }
        let steady_leader = if let Losses::Generated(environment) = simulation.losses {
            environment.steady_leader()
        } else {
            None
        };
        let has_bandit = self.contestants.iter().any(|entered| entered.learners.kind.is_bandit());
        let mut stops = simulation.stops_at_checkpoints();
        for start in (0..simulation.rounds).step_by(self.chunk_rows) {
            let rounds = start..simulation.rounds.min(start.saturating_add(self.chunk_rows as u64));
            if let Some(realization) = &realization {
                self.chunk.generate(realization, rounds.clone(), self.threads);
            } else if let Losses::Given(matrix) = &simulation.losses {
                let members = (replications.start - first) as usize..(replications.end - first) as usize;
                self.chunk.read(matrix, members, rounds.clone(), has_bandit)?;
                stops |= self.chunk.wild;
            }
            // Where the learners stop, their books have a steady leader's total too.
            let path = realization.as_ref().filter(|_| !stops || steady_leader.is_none());
            self.comparators.add(self.chunk.rows(), start, path);
            self.play_chunk(rounds.clone(), stops, steady_leader)?;
            self.signals.rounds_done.fetch_add((rounds.end - start) * count, Relaxed);
        }
        if !realization.is_some_and(|found| found.is_binary()) {
            self.contestants.iter_mut().try_for_each(Contestant::close_books)?;
        }
        Ok(())
    }

    /// Plays the rounds in the chunk for every learner.
    fn play_chunk(&mut self, rounds: Range<u64>, stops: bool, steady_leader: Option<usize>) -> Result<()> {
        let Self { simulation, threads, ref comparators, ref chunk, signals, .. } = *self;
        let (lanes, width, stride) = (simulation.lanes(), simulation.width(), simulation.stride());
        // Wide learners can each use all the threads. Narrow ones take one apiece.
        let (across, within) =
            if threads::for_one_pass(threads, width) == threads || self.contestants.len() == 1 {
                (1, threads)
            } else {
                (threads, 1)
            };
        let within = if lanes > 1 { 1 } else { within };
        threads::for_each(&mut self.contestants, across, &|_, contestant| {
            contestant.outcome = (|| {
                if signals.stop.load(Relaxed) {
                    return Err(Error::Interrupted);
                }
                let matrix = contestant.matrix_of(chunk);
                if !stops {
                    // Running sums are all in the units of the chunk's losses.
                    let lift = if matrix.payoffs { chunk.lift } else { 0.0 };
                    return contestant.play_on(&matrix, lift, comparators);
                }
                for rows in pieces(0..matrix.rounds, stride as usize) {
                    let end = rounds.start + rows.end as u64;
                    if simulation.is_reactive() {
                        contestant.face_adversary(rows.len())?;
                    } else {
                        contestant.learners.play(&matrix, rows, &mut History::default(), within)?;
                    }
                    if end.is_multiple_of(stride) || end == simulation.rounds {
                        contestant.read_books(((end - 1) / stride) as usize, comparators, steady_leader)?;
                    }
                }
                Ok(())
            })();
        });
        for (contestant, entrant) in self.contestants.iter_mut().zip(simulation.entrants) {
            std::mem::replace(&mut contestant.outcome, Ok(())).map_err(|error| match error.of_member(0) {
                Error::OfMember { member, problem } => {
                    Error::OfMember { member, problem: format!("learner {}, {problem}", entrant.name) }
                }
                other => other,
            })?;
        }
        Ok(())
    }
}

impl Contestant {
    fn restart(&mut self, count: usize, seed_of: impl Fn(usize) -> u64) -> Result<()> {
        self.learners.table.copy_from(&mut self.fresh.table)?;
        self.track.restart(count);
        self.lifted = 0.0;
        self.punishments.fill(0.0);
        let kind = &self.learners.kind;
        let draws = kind.is_bandit()
            || kind.declaration.numbers.contains(&Kept::Seeded)
            || !self.punishments.is_empty();
        if draws { self.learners.seed(seed_of) } else { Ok(()) }
    }

    /// Payoffs are played as such where that matters: to a bandit, and to the message about a bad one.
    fn matrix_of<'c>(&mut self, chunk: &'c Chunk) -> Matrix<'c> {
        chunk.payoffs().filter(|_| chunk.wild || self.learners.kind.is_bandit()).unwrap_or_else(|| {
            self.lifted += chunk.lift * chunk.rows().count as f64;
            chunk.losses()
        })
    }

    /// Plays past any checkpoints, and then works out the regrets at them.
    fn play_on(&mut self, matrix: &Matrix, lift: f64, comparators: &Comparators) -> Result<()> {
        ROOM.with_borrow_mut(|(workspace, paid)| {
            let length = matrix.rounds * self.learners.members();
            let paid = &mut paid.at_least(length)?[..length];
            let mut history = History { loss: Some(paid), ..History::default() };
            std::mem::swap(workspace, &mut self.learners.workspace);
            let outcome = self.learners.play(matrix, 0..matrix.rounds, &mut history, 1);
            std::mem::swap(workspace, &mut self.learners.workspace);
            outcome?;
            if lift != 0.0 {
                paid.iter_mut().for_each(|paid| *paid += lift);
            }
            self.track.follow(paid, comparators);
            Ok(())
        })
    }

    fn read_books(
        &mut self,
        point: usize,
        comparators: &Comparators,
        steady_leader: Option<usize>,
    ) -> Result<()> {
        self.track.total_loss = self.figure(Figure::TotalLoss)?;
        let mut tracking: Each =
            std::array::from_fn(|lane| self.track.total_loss[lane] - comparators.planted[lane]);
        if let Some(leader) = steady_leader {
            self.learners.regret_to(leader, &mut tracking)?;
        }
        let regret = self.figure(Figure::Regret)?;
        self.track.take(point, [regret, tracking]);
        Ok(())
    }

    fn close_books(&mut self) -> Result<()> {
        self.track.total_loss = self.figure(Figure::TotalLoss)?.map(|total| total - self.lifted);
        self.track.spread = self.figure(Figure::Spread)?;
        Ok(())
    }

    fn figure(&mut self, figure: Figure) -> Result<Each> {
        let (mut values, lanes) = (Each::default(), self.learners.members());
        self.learners.figure(figure, &mut values[..lanes]).map(|()| values)
    }

    /// Plays rounds in which the action of the round before loses 1, and all others nothing.
    fn face_adversary(&mut self, rounds: usize) -> Result<()> {
        let (lanes, width) = (self.learners.members(), self.learners.n_experts());
        let mut actions = [0; WIDEST];
        for _ in 0..rounds {
            self.learners.act(&mut actions[..lanes])?;
            let matrix = Matrix {
                rounds: 1,
                member_stride: width,
                binary: true,
                ..Matrix::from_rows(&self.punishments, width)
            };
            self.learners.play(&matrix, 0..1, &mut History::default(), 1)?;
            self.punishments.fill(0.0);
            self.punishments
                .chunks_exact_mut(width)
                .zip(actions)
                .for_each(|(losses, action)| losses[action as usize] = 1.0);
        }
        Ok(())
    }
}
