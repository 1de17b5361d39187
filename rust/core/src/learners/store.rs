//! What learners are made of, and how to reach them a group at a time.

use std::sync::Arc;

use super::curve::Curve;
use super::driver::Workspace;
use super::spec::{Kind, Spec};
use crate::error::{Error, Result};
use crate::group::{Book, Group, NO_ACTION};
use crate::input::Checks;
use crate::random::{Purpose, Stream};
use crate::rules::rule::HANDICAP;
use crate::simd::{Each, WIDEST};
use crate::sweep::{Array, Columns, Table};

/// Up to this many experts, putting the learners in the lanes repays transposing their losses.
const WIDEST_SIDE_BY_SIDE: usize = 128;
/// Fewer learners than this would leave most lanes idle.
const FEWEST_SIDE_BY_SIDE: usize = 4;

pub(crate) fn stand_side_by_side(members: usize, width: usize) -> bool {
    members >= FEWEST_SIDE_BY_SIDE && width <= WIDEST_SIDE_BY_SIDE
}

pub struct Learners {
    pub(crate) kind: Arc<Kind>,
    pub(crate) table: Table,
    /// Only a lone learner keeps one.
    pub(crate) curve: Option<Curve>,
    /// Losses that pass these are good for every learner.
    pub(super) strictest: Checks,
    pub(crate) workspace: Workspace,
}

impl Learners {
    /// A lone learner.
    pub fn new(spec: &Spec, seed: u64) -> Result<Self> {
        let (kind, table) = spec.build()?;
        let (spread, ceiling) = (spec.limits.spread, spec.limits.ceiling.unwrap_or(f64::INFINITY));
        let strictest =
            Checks { largest: kind.declaration.largest_loss, infinite: kind.infinite, spread, ceiling };
        let curve = Some(Curve::new(spec.n_experts));
        let mut learner =
            Self { kind: Arc::new(kind), table, curve, strictest, workspace: Workspace::default() };
        learner.seed(|_| seed)?;
        Ok(learner)
    }

    /// A copy that shares memory with these learners until either side plays on.
    pub fn snapshot(&mut self) -> Self {
        let table = self.table.snapshot();
        Self { curve: self.curve.clone(), ..self.with(table) }
    }

    /// Learners of this kind in another table.
    pub(super) fn with(&self, table: Table) -> Self {
        Self {
            kind: self.kind.clone(),
            table,
            curve: None,
            strictest: self.strictest,
            workspace: Workspace::default(),
        }
    }

    /// Learners may share a batch exactly when this is equal.
    pub fn describe_kind(&self) -> String {
        format!(
            "{} of {} experts, infinite: {}, handicaps: {}",
            self.kind.player.describe(),
            self.n_experts(),
            self.kind.infinite,
            self.table.keeps(HANDICAP)
        )
    }

    pub fn members(&self) -> usize {
        self.table.shape().members
    }

    #[inline(always)]
    pub fn n_experts(&self) -> usize {
        self.table.shape().width
    }

    /// The stride of a lone learner's curve, and its points: the total loss and the regret.
    pub fn curve(&self) -> Option<(u64, &[[f64; 2]])> {
        self.curve.as_ref().map(|curve| (curve.stride, curve.points.as_slice()))
    }

    /// One of the first learner's books.
    #[inline]
    pub(crate) fn first(&mut self, book: Book) -> Result<f64> {
        let lanes = self.table.shape().lanes;
        Ok(self.table.read(Array::Numbers)?[book as usize * lanes])
    }

    #[inline]
    pub(crate) fn check_width(&mut self, width: usize) -> Result<()> {
        if width == self.n_experts() {
            return Ok(());
        }
        let problem = format!("expected one value for each of {} experts, not {width}", self.n_experts());
        Err(Error::in_round(self.first(Book::Rounds)? as u64, problem))
    }

    /// Visits each group on this thread. It may read the columns in `reads`, and change those in `writes`.
    #[inline(always)]
    pub(crate) fn visit(
        &mut self,
        reads: Columns,
        writes: Columns,
        mut visit: impl FnMut(&Kind, &mut Group) -> Result<()>,
    ) -> Result<()> {
        let mut section = self.table.lend(reads, writes)?;
        section.groups.clone().try_for_each(|group| {
            let mut group = Group::of(&mut section, group, &mut self.workspace.scratch, 1);
            visit(&self.kind, &mut group).map_err(|error| error.of_member(group.members.start))
        })
    }

    /// Gives each learner the seed for its number, from which all its randomness then comes.
    pub(crate) fn seed(&mut self, seed_of: impl Fn(usize) -> u64) -> Result<()> {
        self.visit(self.kind.declaration.fixed, self.kind.declaration.seeded, |kind, group| {
            let mut seeds: Each = [0.0; WIDEST];
            for (lane, slot) in seeds.iter_mut().enumerate().take(group.lanes()) {
                let seed = seed_of((group.members.start + lane).min(group.members.end - 1));
                let actions = Stream::new(seed, Purpose::Actions);
                group.book(Book::ActionsStart)[lane] = f64::from_bits(actions.start);
                group.book(Book::ActionsKey)[lane] = f64::from_bits(actions.key);
                group.book(Book::Action)[lane] = NO_ACTION;
                *slot = f64::from_bits(seed);
            }
            kind.player.seed(group, &seeds)
        })
    }
}
