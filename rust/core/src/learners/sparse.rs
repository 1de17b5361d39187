//! Takes a lone learner through sparse rounds, for as long as its rule can play them lazily.

use super::driver::rounds_until_booking;
use super::run::History;
use super::store::Learners;
use crate::error::Result;
use crate::group::{Book, Group};
use crate::input::{Entries, Interval, MOST_ROWS};
use crate::lazy::{Index, Ledger};
use crate::memory::Buffer;
use crate::moments::Moment;
use crate::sampling;
use crate::sweep::Columns;

/// The entries in a block, which with what is made of them stay in the first-level cache.
const BLOCK: usize = 2048;

/// Good for as long as the learner has played no other round.
pub(crate) struct Indexes {
    rounds: f64,
    ledger: Ledger,
    rule: Box<dyn Index>,
}

#[derive(Default)]
pub(crate) struct SparseRoom {
    indexes: Option<Indexes>,
    sorted: Vec<i64>,
    negated: Buffer,
    paid: Buffer,
}

impl SparseRoom {
    #[inline]
    fn current(&mut self, group: &Group) -> Option<&mut Indexes> {
        self.indexes.take_if(|indexes| indexes.rounds != group.get::<f64>(Book::Rounds));
        self.indexes.as_mut()
    }

    /// The coming round's action, if the last round was sparse.
    #[inline]
    pub fn choose(&mut self, group: &mut Group) -> Option<usize> {
        self.current(group).map(|indexes| indexes.choose(group))
    }

    /// The same for the regret.
    pub fn regret(&mut self, group: &mut Group) -> Option<f64> {
        self.current(group).map(|indexes| indexes.ledger.regret(group))
    }
}

impl Indexes {
    fn choose(&mut self, group: &mut Group) -> usize {
        let uniform = group.actions::<f64>().uniform(self.rounds as u64);
        self.rule.choose(group, uniform)
    }
}

impl Learners {
    /// Plays the first rounds, as many as a moment allows, and returns their number. It stops before a round
    /// that needs the dense way: one that is bad or wild, or any round of a rule that is not lazy.
    pub fn run_sparse(&mut self, entries: &Entries, payoffs: bool, history: &mut History) -> Result<usize> {
        let Self { kind, table, curve, workspace, .. } = self;
        let (Some(lazy), Some(curve), None) = (&kind.lazy, curve, &history.weights) else { return Ok(0) };
        let (width, mut section) = (table.shape().width, table.lend(Columns::ALL, kind.declaration.carried)?);
        let group = &mut Group::of(&mut section, 0, &mut workspace.scratch, 1);
        let room = workspace.sparse.get_or_insert_default();
        room.current(group);
        let SparseRoom { indexes, sorted, negated, paid } = &mut **room;

        let moment = (entries.rounds() > 1).then(Moment::now);
        let mut singly_until =
            if history.regret.is_some() || history.actions.is_some() { usize::MAX } else { 0 };
        let mut row = 0;
        while row < entries.rounds() && (row == 0 || moment.as_ref().is_none_or(Moment::lasts)) {
            let most = if row < singly_until { 1 } else { rounds_until_booking::<f64>(group, Some(curve)) };
            let rest = entries.part(row..entries.rounds().min(row + most));
            let (mut block, count) = (rest.part(0..rest.rounds_within(BLOCK)), rest.rounds_within(BLOCK));
            let given = Interval::with_zero(block.values);
            let last = group.get::<f64>(Book::Rounds) + (count - 1) as f64;
            if !(kind.checks::<f64>(group).admit(given, last)
                && lazy.takes(group, given.magnitude())
                && block.are_sparse(width, sorted))
            {
                if count == 1 {
                    break;
                }
                singly_until = row + count;
                continue;
            }
            if payoffs {
                let losses = &mut negated.at_least(block.values.len())?[..block.values.len()];
                losses.iter_mut().zip(block.values).for_each(|(loss, payoff)| *loss = -payoff);
                block.values = losses;
            }
            let indexes = match indexes {
                Some(indexes) => indexes,
                None => {
                    let rounds = group.get(Book::Rounds);
                    indexes.insert(Indexes {
                        rounds,
                        ledger: Ledger::new(group, lazy.breaks_ties())?,
                        rule: lazy.index(group)?,
                    })
                }
            };
            if let Some(actions) = &mut history.actions {
                actions[row] = indexes.choose(group) as i64;
            }
            let paid = &mut paid.at_least(MOST_ROWS)?[..count];
            indexes.rule.play(group, &block, paid)?;
            indexes.ledger.enter(group, block.experts, count, sampling::sum(paid), given.negated_if(payoffs));
            indexes.rounds = group.get(Book::Rounds);

            if let Some(loss) = &mut history.loss {
                loss[row..][..count].copy_from_slice(paid);
            }
            if let Some(regret) = &mut history.regret {
                regret[row] = indexes.ledger.regret(group);
            }
            if curve.is_due(indexes.rounds as u64) {
                curve.push(indexes.rounds as u64, [group.total_loss()[0], indexes.ledger.regret(group)]);
            }
            row += count;
        }
        Ok(row)
    }
}
