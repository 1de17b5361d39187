//! A rule with its books: what it has paid, what the experts have lost, and where it stands.

use crate::curve::{Curve, Point};
use crate::driver::{SOLO_TILE, Span};
use crate::error::{Error, Result};
use crate::extent::Extent;
use crate::ledger::{self, Accumulator, CARRY_EVERY};
use crate::limits::Limits;
use crate::matrix::{Block, MOST_ROWS, Matrix};
use crate::memory::{self, Buffer};
use crate::offset::{Levelled, Offset};
use crate::random::{Purpose, Stream};
use crate::rule::Settings;
use crate::simd::{Column, Rows};
use crate::strategy::Strategy;
use crate::table::Table;
use crate::{rules, sampling, threads};

/// Columns that a learner and one snapshot of it may come to hold.
const COLUMNS_NEEDED: usize = 8;
/// Values in a span of tiles at most, so that Ctrl-C is seen in time.
const SPAN: usize = 1 << 26;

pub struct Learner {
    pub(crate) strategy: Box<dyn Strategy>,
    pub(crate) table: Table,
    pub(crate) limits: Limits,
    pub(crate) books: Books,
    actions: Stream,
}

#[derive(Clone)]
pub(crate) struct Books {
    pub rounds: u64,
    /// Like the ledger and `seen`, this leaves out the offset.
    pub paid: Accumulator,
    pub offset: Offset,
    /// The extent of all losses so far.
    pub seen: Extent,
    /// A bandit has played a round without seeing its row, so the ledger is incomplete.
    pub blind: bool,
    pub curve: Curve,
    /// The coming round's action, once it has been asked for.
    pub action: Option<usize>,
}

/// Memory that a run reuses from span to span.
#[derive(Default)]
pub(crate) struct Workspace {
    pub converted: Buffer,
    pub levelled: Levelled,
    /// The loss paid in each round of the last span.
    pub paid: Vec<f64>,
}

impl Learner {
    pub fn new(rule: &str, settings: &Settings) -> Result<Self> {
        let width = settings.n_experts;
        if width == 0 || settings.per_expert.is_some_and(|values| values.len() != width) {
            return Err(Error::Invalid("a learner needs experts, and a prior for each or for none".into()));
        }
        memory::check_room(width, COLUMNS_NEEDED)?;
        let (strategy, table) = rules::build(rule, settings)?;
        let limits = Limits {
            largest: strategy.largest_loss(),
            infinite: settings.get("allow_infinite").is_some(),
            spread: settings.get("widest_spread").unwrap_or(f64::INFINITY),
            ceiling: settings.get("ceiling"),
        };
        let (paid, curve) = (Accumulator::default(), Curve::new(width));
        let books = Books {
            rounds: 0,
            paid,
            offset: Offset::default(),
            seen: Extent::EMPTY,
            blind: false,
            curve,
            action: None,
        };
        Ok(Self { strategy, table, limits, books, actions: Stream::new(settings.seed, Purpose::Actions) })
    }

    /// A copy that shares memory with this learner until either plays on.
    pub fn snapshot(&mut self) -> Self {
        Self {
            strategy: self.strategy.duplicate(),
            table: self.table.snapshot(),
            books: self.books.clone(),
            ..*self
        }
    }

    pub fn n_experts(&self) -> usize {
        self.table.width()
    }

    pub fn rounds(&self) -> u64 {
        self.books.rounds
    }

    pub fn total_loss(&self) -> f64 {
        self.books.paid.value() + self.offset()
    }

    /// What all the experts have lost alike, and [`Learner::expert_losses`] leaves out.
    pub fn offset(&self) -> f64 {
        self.books.offset.total.value()
    }

    /// The lowest and highest loss so far.
    pub fn seen(&self) -> Extent {
        self.books.seen
    }

    /// The stride of the curve, and its points.
    pub fn curve(&self) -> (u64, &[Point]) {
        (self.books.curve.stride, &self.books.curve.points)
    }

    /// One of the rule's running numbers.
    pub fn scalar(&mut self, name: &str) -> Option<f64> {
        self.strategy.scalars().into_iter().find(|scalar| scalar.0 == name).map(|scalar| *scalar.1)
    }

    /// NaN if there is no best expert: all have an infinite loss, or a bandit has not seen every row.
    pub fn regret(&mut self) -> Result<f64> {
        self.regret_on(1)
    }

    fn regret_on(&mut self, threads: usize) -> Result<f64> {
        let best = if self.books.blind { f64::NAN } else { ledger::best_total(&mut self.table, threads)? };
        Ok(self.books.paid.value() - best)
    }

    pub fn expert_losses(&mut self, out: &mut [f64]) -> Result<()> {
        ledger::totals(&mut self.table, out)
    }

    pub fn weights(&mut self, out: &mut [f64]) -> Result<()> {
        let (mass, width) = (self.strategy.weigh(&mut self.table, self.books.rounds, 1)?, self.n_experts());
        for (out, weight) in out.iter_mut().zip(self.table.read(Column::Work, width)?) {
            *out = weight / mass;
        }
        Ok(())
    }

    pub fn act(&mut self) -> Result<usize> {
        let round = self.books.rounds;
        let action = match self.books.action {
            Some(action) => action,
            None => self.strategy.choose(&mut self.table, round, self.actions.uniform(round))?,
        };
        Ok(*self.books.action.insert(action))
    }

    /// Plays one round of losses or `payoffs`, and returns the loss paid. An error changes nothing.
    #[inline]
    pub fn update(&mut self, row: &[f64], payoffs: bool) -> Result<f64> {
        self.check_width(row.len())?;
        let mut negated;
        let losses = if payoffs {
            negated = memory::zeros(row.len())?;
            negated.iter_mut().zip(row).for_each(|(loss, payoff)| *loss = -payoff);
            &negated
        } else {
            row
        };
        self.update_on(losses, payoffs, threads::for_one_round(row.len())?)
    }

    #[inline]
    pub(crate) fn update_on(&mut self, losses: &[f64], payoffs: bool, threads: usize) -> Result<f64> {
        let (block, round, mut paid) = (Block::scan(Rows::one(losses), threads), self.books.rounds, [0.0]);
        self.limits.check(&block, round, payoffs)?;
        // Only infinite losses can fail once they have been checked, by leaving no expert.
        let before = (block.extent.high == f64::INFINITY).then(|| Box::new(self.snapshot()));
        let booked = self.play_block(block, &mut Levelled::default(), threads, &mut paid);
        if let (Err(_), Some(before)) = (&booked, before) {
            *self = *before;
        }
        booked.map(|()| paid[0])
    }

    /// Gives a bandit the loss of the action that it last chose.
    pub fn observe(&mut self, loss: f64, payoff: bool) -> Result<()> {
        let round = self.books.rounds;
        let Some(action) = self.books.action else {
            return Err(Error::in_round(round, "call act() before update(), which takes that action's loss"));
        };
        self.limits.check_loss(loss, round, action, payoff)?;
        self.strategy.observe(&mut self.table, action, loss)?;
        self.books.blind = true;
        self.book(&[loss], Extent { low: loss, high: loss }, 1)
    }

    #[inline]
    pub(crate) fn check_width(&self, width: usize) -> Result<()> {
        if width == self.n_experts() {
            return Ok(());
        }
        let problem =
            format_args!("expected one value for each of {} experts, not {width}", self.n_experts());
        Err(Error::in_round(self.books.rounds, problem))
    }

    /// How many rounds may be played before [`Learner::book`] must be called.
    pub(crate) fn rounds_until_booking(&self) -> usize {
        let rounds = self.books.rounds;
        self.books.curve.until_next(rounds).min(CARRY_EVERY - rounds % CARRY_EVERY) as usize
    }

    /// Plays one span from the start of `rows`, and returns the loss of each round in it.
    pub(crate) fn advance<'w>(
        &mut self,
        matrix: &Matrix,
        rows: std::ops::Range<usize>,
        threads: usize,
        workspace: &'w mut Workspace,
    ) -> Result<&'w [f64]> {
        let (width, round) = (self.n_experts(), self.books.rounds);
        let tiled = width > SOLO_TILE && rows.len() > 1 && self.strategy.plays_in_tiles();
        let Workspace { converted, levelled, paid } = workspace;
        let most = rows.len().min(self.rounds_until_booking());
        let in_tiles = if tiled { (SPAN / width).clamp(2, MOST_ROWS).min(most) } else { 0 };
        let in_tiles = self.rounds_without_offset(matrix, rows.start..rows.start + in_tiles);
        let count = if in_tiles > 0 { in_tiles } else { matrix.block_rows().min(most) };
        let rows = rows.start..rows.start + count;
        paid.resize(count, 0.0);

        if in_tiles == 0 {
            let block = matrix.block(rows, converted, threads)?;
            self.limits.check(&block, round, matrix.payoffs)?;
            self.play_block(block, levelled, threads, paid)?;
            return Ok(paid);
        }
        let span = Span { matrix, rows: rows.clone(), round };
        let extent = self.strategy.play_tiles(&mut self.table, &span, threads, paid)?;
        if !self.limits.admit(extent, round + count as u64) {
            for (row, round) in rows.zip(round..) {
                self.limits.check(&matrix.block(row..row + 1, converted, threads)?, round, matrix.payoffs)?;
            }
        }
        self.book(paid, extent, threads)?;
        Ok(paid)
    }

    /// A bandit's estimates depend on the losses themselves, and not only on their differences.
    fn ignores_offsets(&self) -> bool {
        self.limits.ceiling.is_none()
    }

    /// Takes note of the rows up to the first that may have an offset, and returns their number.
    fn rounds_without_offset(&mut self, matrix: &Matrix, rows: std::ops::Range<usize>) -> usize {
        if !self.ignores_offsets() {
            return rows.len();
        }
        let (mut offset, kept) = (self.books.offset, &mut self.books.offset);
        let noted = |row| (!offset.is_far(matrix.width, |expert| matrix.loss(row, expert))).then_some(offset);
        rows.map_while(noted).inspect(|offset| *kept = *offset).count()
    }

    /// Plays and books a block that has been checked.
    #[inline]
    fn play_block(
        &mut self,
        block: Block,
        room: &mut Levelled,
        threads: usize,
        paid: &mut [f64],
    ) -> Result<()> {
        let mut offset = self.books.offset;
        let (block, offsets) =
            if self.ignores_offsets() { offset.remove(block, room)? } else { (block, &[][..]) };
        self.strategy.play_block(&mut self.table, &block, self.books.rounds, threads, paid)?;
        self.books.offset = offset;
        self.book(paid, block.extent, threads)?;
        paid.iter_mut().zip(offsets).for_each(|(paid, offset)| *paid += offset);
        Ok(())
    }

    /// Enters rounds that the strategy has just played.
    #[inline]
    pub(crate) fn book(&mut self, paid: &[f64], extent: Extent, threads: usize) -> Result<()> {
        let sum = if let [only] = paid { *only } else { sampling::sum(paid) };
        let books = &mut self.books;
        if sum.is_nan() {
            let round = books.rounds + paid.iter().position(|loss| loss.is_nan()).unwrap_or(0) as u64;
            return Err(Error::in_round(
                round,
                "every expert that has weight is ruled out by an infinite loss",
            ));
        }
        books.paid.add(sum);
        books.rounds += paid.len() as u64;
        (books.seen, books.action) = (books.seen.merge(extent), None);
        if books.rounds.is_multiple_of(CARRY_EVERY) && !books.blind {
            ledger::carry(&mut self.table, threads)?;
        }
        if books.curve.is_due(books.rounds) {
            let point = [self.total_loss(), self.regret_on(threads)?];
            self.books.curve.push(self.books.rounds, point);
        }
        Ok(())
    }
}
