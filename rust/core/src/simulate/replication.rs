//! Plays replications on one thread: one at a time, or one in each lane.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::measures::{Comparators, Results, Track};
use super::plan::{Losses, Simulation};
use crate::error::{Error, Result};
use crate::input::{Block, Matrix, Reader};
use crate::learners::{Figure, History, Learners, member_seed};
use crate::memory::{self, Buffer};
use crate::moments::pieces;
use crate::rules::rule::Kept;
use crate::simd::{Lanes, WIDEST, for_lanes};
use crate::sweep::Rows;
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
    /// What was paid in each round of the last chunk.
    paid: Buffer,
    /// Against the adversary, the losses of the coming round.
    punishments: Vec<f64>,
    outcome: Result<()>,
}

/// All that a thread keeps from replication to replication.
pub(super) struct Worker<'a> {
    simulation: &'a Simulation<'a>,
    signals: &'a Signals,
    threads: usize,
    stops: bool,
    chunk_rows: usize,
    contestants: Vec<Contestant>,
    comparators: Comparators,
    chunk: Buffer,
    reader: Reader,
}

#[inline(always)]
fn read<X: Lanes>(
    reader: &mut Reader,
    matrix: &Matrix,
    members: Range<usize>,
    rows: Range<usize>,
    out: &mut [f64],
) -> Result<()> {
    let Block { rows, .. } = reader.read::<X>(matrix, members, rows, 1)?;
    out.chunks_exact_mut(rows.length).enumerate().for_each(|(row, out)| out.copy_from_slice(rows.row(row)));
    Ok(())
}

impl<'a> Worker<'a> {
    pub fn new(simulation: &'a Simulation<'a>, signals: &'a Signals, threads: usize) -> Result<Self> {
        let (lanes, width, points) = (simulation.lanes(), simulation.width(), simulation.points());
        let enter = |spec| {
            let mut fresh = Learners::new(spec, 0)?;
            fresh.check_width(width)?;
            if lanes > 1 {
                fresh = fresh.copies(lanes, 0)?;
            }
            fresh.curve = None;
            let punishments = memory::zeros(if simulation.is_reactive() { width * lanes } else { 0 })?;
            let (learners, track) = (fresh.snapshot(), Track::new(lanes, points)?);
            Ok(Contestant { learners, fresh, track, paid: Buffer::default(), punishments, outcome: Ok(()) })
        };
        let contestants =
            simulation.entrants.iter().map(|entrant| enter(&entrant.spec)).collect::<Result<Vec<_>>>()?;
        let stops = simulation.stops_at_checkpoints();
        let chunk_rows = simulation
            .chunk_rows(contestants.iter().any(|entered| entered.learners.kind.tiles.is_some()), stops);
        let comparators =
            Comparators::new(lanes, if stops { 0 } else { width }, simulation.stride(), points)?;
        // One row more, so that the last row's vectors can be read whole.
        let (chunk, reader) = (Buffer::new((chunk_rows + 1) * width * lanes)?, Reader::default());
        Ok(Self { simulation, signals, threads, stops, chunk_rows, contestants, comparators, chunk, reader })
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
        let (lanes, width) = (simulation.lanes(), simulation.width());
        let numbers: [u64; WIDEST] =
            std::array::from_fn(|lane| replications.start + (lane as u64).min(count - 1));
        let realization = match simulation.losses {
            Losses::Generated(environment) => {
                Some(environment.realize(simulation.rounds, simulation.seed, &numbers[..lanes])?)
            }
            Losses::Given { .. } => None,
        };
        self.comparators.reset(realization.as_ref().is_some_and(|found| found.has_path()));
        for contestant in &mut self.contestants {
            contestant.restart(|lane| member_seed(simulation.seed, numbers[lane]))?;
        }
        let steady_leader = if let Losses::Generated(environment) = simulation.losses {
            environment.steady_leader()
        } else {
            None
        };
        for start in (0..simulation.rounds).step_by(self.chunk_rows) {
            let rows = (simulation.rounds - start).min(self.chunk_rows as u64) as usize;
            let out = &mut self.chunk[..rows * width * lanes];
            let binary = match (&realization, simulation.losses) {
                (_, Losses::Given { ref matrix, .. }) => {
                    let (reader, members) = (
                        &mut self.reader,
                        (replications.start - first) as usize..(replications.end - first) as usize,
                    );
                    let rows = start as usize..start as usize + rows;
                    for_lanes!(lanes, read(reader: &mut Reader, matrix: &Matrix<'_>, members: Range<usize>, rows: Range<usize>, out: &mut [f64]) -> Result<()>)?;
                    matrix.binary
                }
                (realization, Losses::Generated(environment)) => {
                    realization.iter().for_each(|found| found.fill(start, out, self.threads));
                    environment.is_binary()
                }
            };
            // Where the learners stop, their books have a steady leader's total too.
            let path = realization.as_ref().filter(|_| !self.stops || steady_leader.is_none());
            self.comparators.add(Rows::packed(&self.chunk, rows, width * lanes), start, path);
            self.play_chunk(start..start + rows as u64, binary, steady_leader)?;
            self.signals.rounds_done.fetch_add(rows as u64 * count, Relaxed);
        }
        Ok(())
    }

    /// Plays the rounds in the chunk for every learner.
    fn play_chunk(&mut self, rounds: Range<u64>, binary: bool, steady_leader: Option<usize>) -> Result<()> {
        let Self { simulation, threads, stops, ref comparators, signals, .. } = *self;
        let (lanes, width, rows) =
            (simulation.lanes(), simulation.width(), (rounds.end - rounds.start) as usize);
        let side_by_side = Matrix {
            row_stride: width * lanes,
            member_stride: usize::from(lanes > 1),
            column_stride: lanes,
            ..Matrix::from_rows(&self.chunk, width)
        };
        let matrix = Matrix { rounds: rows, binary, ..side_by_side };
        let stride = simulation.stride();
        let checkpoint = (rounds.end.is_multiple_of(stride) || rounds.end == simulation.rounds)
            .then(|| (rounds.start / stride) as usize);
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
                } else if !stops {
                    return contestant.play_on(&matrix, comparators, within);
                } else if simulation.is_reactive() {
                    contestant.face_adversary(rows)?;
                } else {
                    contestant.learners.play(&matrix, 0..rows, &mut History::default(), within)?;
                }
                checkpoint.map_or(Ok(()), |point| contestant.read_books(point, comparators, steady_leader))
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
    fn restart(&mut self, seed_of: impl Fn(usize) -> u64) -> Result<()> {
        self.learners.table.copy_from(&mut self.fresh.table)?;
        self.track.total_loss.fill(0.0);
        self.punishments.fill(0.0);
        let kind = &self.learners.kind;
        let draws = kind.is_bandit()
            || kind.declaration.numbers.contains(&Kept::Seeded)
            || !self.punishments.is_empty();
        if draws { self.learners.seed(seed_of) } else { Ok(()) }
    }

    /// Plays past any checkpoints, and then works out the regrets at them.
    fn play_on(&mut self, matrix: &Matrix, comparators: &Comparators, threads: usize) -> Result<()> {
        let length = matrix.rounds * self.learners.members();
        let paid = &mut self.paid.at_least(length)?[..length];
        self.learners.play(
            matrix,
            0..matrix.rounds,
            &mut History { loss: Some(paid), ..History::default() },
            threads,
        )?;
        self.track.follow(paid, comparators);
        Ok(())
    }

    fn read_books(
        &mut self,
        point: usize,
        comparators: &Comparators,
        steady_leader: Option<usize>,
    ) -> Result<()> {
        let mut total_loss = self.track.total_loss;
        self.learners.figure(Figure::TotalLoss, &mut total_loss[..self.learners.members()])?;
        self.track.total_loss = total_loss;
        let (regret, tracking) = self.track.at(point);
        self.learners.figure(Figure::Regret, regret)?;
        for (lane, tracking) in tracking.iter_mut().enumerate() {
            *tracking = total_loss[lane] - comparators.planted[lane];
        }
        steady_leader.map_or(Ok(()), |leader| self.learners.regret_to(leader, tracking))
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
