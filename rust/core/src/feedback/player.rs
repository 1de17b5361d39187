//! Any rule behind one object.

use std::fmt::Debug;

use super::choices::Choices;
use super::tiles::Span;
use crate::error::Result;
use crate::group::Group;
use crate::input::{Block, Interval};
use crate::rules::ledger::LEDGER;
use crate::rules::rule::{Kept, Rule};
use crate::simd::Each;
use crate::sweep::{Column, Columns};

/// What a rule declares of its state.
#[derive(Clone, Copy)]
pub(crate) struct Declaration {
    pub columns: &'static [(Column, Kept)],
    pub numbers: &'static [Kept],
    /// The columns that change from round to round, the ledger's among them.
    pub carried: Columns,
    pub seeded: Columns,
    pub fixed: Columns,
    /// If it has a tree, the name that the leaves are saved under.
    pub leaves: Option<&'static str>,
    pub largest_loss: f64,
}

impl Declaration {
    pub const fn of<R: Rule>(leaves: Option<&'static str>) -> Self {
        let carried = LEDGER.and(Kept::Saved("").among(R::COLUMNS));
        Self {
            columns: R::COLUMNS,
            numbers: R::NUMBERS,
            carried,
            seeded: Kept::Seeded.among(R::COLUMNS),
            fixed: Kept::Fixed.among(R::COLUMNS),
            leaves,
            largest_loss: R::LARGEST_LOSS,
        }
    }
}

/// What every rule can do.
pub(crate) trait Player: Debug + Send + Sync {
    /// Two players that are described alike can share a batch.
    fn describe(&self) -> String {
        format!("{} {self:?}", std::any::type_name::<Self>())
    }

    /// Takes on seeds, which are given as their bits.
    fn seed(&self, group: &mut Group, seeds: &Each) -> Result<()>;

    /// Plays a block that has been checked, and writes a vector of the losses paid for each round.
    fn play(&self, group: &mut Group, block: &Block, paid: &mut [f64]) -> Result<()>;

    /// The same, and writes down the choices that it makes.
    fn play_openly(
        &self,
        group: &mut Group,
        block: &Block,
        paid: &mut [f64],
        choices: &mut Choices,
    ) -> Result<()>;

    /// Leaves the coming round's weights at the start of the group's scratch, and returns their sums.
    fn weigh(&self, group: &mut Group) -> Result<Each>;

    /// The coming round's actions: the first expert at whom the weights add up to more than a uniform number.
    fn choose(&self, group: &mut Group) -> Result<Each>;
}

/// For a lone learner whose tiles of experts can each play many rounds alone.
pub(crate) trait InTiles: Send + Sync {
    /// Plays rounds that have not been checked, and returns their interval for the caller to check.
    fn play_tiles(&self, group: &mut Group, span: &Span, paid: &mut [f64]) -> Result<Interval>;
}

/// For a learner that can learn from the loss of its action alone.
pub(crate) trait Observer: Send + Sync {
    /// Takes an action, with the probability that it had if that is not its present one.
    fn observe(&self, group: &mut Group, draw: (usize, Option<f64>), loss: f64, payoff: bool);
    fn probability(&self, group: &mut Group, action: usize) -> f64;
}
