//! Plays replications on one thread: one at a time, or one in each lane. It can pause after any slice.

use super::game::{Design, Game, Results};
use super::losses::Losses;
use super::rounds::Slice;
use super::side::{Hand, Side};
use super::turns;
use crate::error::{Error, Result};
use crate::group::Book;
use crate::learners::{Figure, Learners, member_seed};
use crate::simd::Each;
use crate::sweep::Columns;

struct Contestant {
    learners: Learners,
    /// As they start each replication.
    fresh: Learners,
    hand: Hand,
}

pub(super) struct Worker<'a> {
    game: &'a Game<'a>,
    threads: usize,
    contestants: [Contestant; 2],
    /// The rows of the replications in play, which are none between them.
    results: Results<'a>,
    round: u64,
}

impl Contestant {
    fn new(game: &Game, player: usize) -> Result<Self> {
        let (losses, lanes) = (&game.losses[player], game.design.lanes);
        let mut fresh = Learners::new(&game.seats[player].spec, 0)?.copies(lanes, 0)?;
        if fresh.table.shape().lanes != lanes || (fresh.kind.is_bandit() && !game.design.sampled) {
            return Err(Error::Invalid("these learners cannot play in this way".into()));
        }
        let (size, largest) = (losses.magnitude, fresh.kind.declaration.largest_loss);
        if size * game.design.rounds as f64 > largest {
            return Err(Error::Invalid(format!(
                "a payoff of size {size:?} is too large to add up in float64"
            )));
        }
        let hand = Hand::new(losses, lanes)?;
        Ok(Self { learners: fresh.snapshot(), fresh, hand })
    }

    /// Lends the learners to `work` as one side of the game, and books the rounds that it plays.
    fn lend(&mut self, losses: &Losses, rounds: u64, work: &mut dyn FnMut(Side) -> Result<()>) -> Result<()> {
        let Self { learners, hand, .. } = self;
        learners.visit(Columns::ALL, learners.kind.declaration.carried, |kind, group| {
            hand.marks.stream = [Book::ActionsStart, Book::ActionsKey].map(|book| group.each(book));
            turns::lend(kind, group, rounds, losses.interval, &mut |turns| {
                work(Side::new(turns, losses, hand))
            })?;
            turns::book(group, hand, rounds, losses.interval);
            Ok(())
        })
    }
}

impl<'a> Worker<'a> {
    pub fn new(game: &'a Game<'a>, threads: usize) -> Result<Self> {
        let contestants = [Contestant::new(game, 0)?, Contestant::new(game, 1)?];
        Ok(Self { game, threads, contestants, results: Results::default(), round: 0 })
    }

    pub fn is_idle(&self) -> bool {
        self.results.finals.is_empty()
    }

    /// Spare lanes play the replications that would follow, so that none depends on how many there are.
    pub fn start(&mut self, first_replication: u64, results: Results<'a>) -> Result<()> {
        let Game { design, .. } = self.game;
        for (player, Contestant { learners, fresh, hand }) in (0..).zip(&mut self.contestants) {
            learners.table.copy_from(&mut fresh.table)?;
            learners.seed(|lane| member_seed(design.seed, 2 * (first_replication + lane as u64) + player))?;
            hand.sums.fill(0.0);
        }
        for finals in results.finals.chunks_exact_mut(self.game.finals_length()) {
            finals[self.game.starts()[2]..].fill(0.0);
        }
        (self.results, self.round) = (results, 0);
        Ok(())
    }

    /// Plays a slice, and returns its rounds times the replications in play.
    pub fn advance(&mut self) -> Result<u64> {
        let Self { game, threads, contestants: [ref mut row, ref mut column], ref mut results, round } =
            *self;
        let end = (round + game.slice_rounds()).min(game.design.rounds);
        row.lend(&game.losses[0], end - round, &mut |row| {
            let mut row = Some(row);
            column.lend(&game.losses[1], end - round, &mut |column| {
                let results = Results { finals: results.finals, curves: results.curves };
                let row = row.take().expect("a worker has one group");
                Slice { game, rounds: round..end, results, threads }.play(row, column)
            })
        })?;
        let count = results.finals.len() / game.finals_length();
        self.round = end;
        if end == game.design.rounds {
            self.finish()?;
        }
        Ok((end - round) * count as u64)
    }

    fn finish(&mut self) -> Result<()> {
        let (game, [means, lasts, joint]) = (self.game, self.game.starts());
        let Design { rounds, lanes, .. } = game.design;
        let emphasis = game.design.emphasis_of(rounds);
        let (mut total_losses, mut regrets) = ([Each::default(); 2], [Each::default(); 2]);
        for (player, Contestant { learners, .. }) in self.contestants.iter_mut().enumerate() {
            learners.figure(Figure::TotalLoss, &mut total_losses[player][..lanes])?;
            learners.figure(Figure::Regret, &mut regrets[player][..lanes])?;
        }
        let finals = std::mem::take(&mut self.results).finals;
        for (lane, finals) in finals.chunks_exact_mut(game.finals_length()).enumerate() {
            for (player, seat) in game.seats.iter().enumerate() {
                finals[player] = seat.top * rounds as f64 - total_losses[player][lane];
                finals[2 + player] = regrets[player][lane];
            }
            let hands = self.contestants.each_ref().map(|contestant| &contestant.hand);
            game.write_pair(lane, |player, at| hands[player].sums[at] / emphasis, &mut finals[means..]);
            game.write_pair(lane, |player, at| hands[player].strategy[at], &mut finals[lasts..]);
            finals[joint..].iter_mut().for_each(|count| *count /= rounds as f64);
        }
        Ok(())
    }
}
