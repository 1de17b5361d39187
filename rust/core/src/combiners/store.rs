//! What combiners hold beside their learners, and how they are copied, batched and saved.

use crate::error::{Error, Result};
use crate::feedback::forecast::{Backlog, ForecastLoss, GUARD_NUMBERS, RECENT_ERROR};
use crate::learners::{Fields, Learners, Part, State, export_parts, number};
use crate::memory;
use crate::simd::WIDEST;
use crate::sweep::{Array, Columns, Shape, Table};

// The places of a combiner's numbers. The guard's come first.
pub(super) const ROUNDS: usize = GUARD_NUMBERS.len();
/// What the pinball loss aims at, which may differ within a batch.
pub(super) const QUANTILE: usize = ROUNDS + 1;
/// The loss of the predictions since the caller last reset it, in two floats, and their number.
pub(super) const LOSS: usize = ROUNDS + 2;
pub(super) const LOSS_REST: usize = ROUNDS + 3;
pub(super) const SCORED: usize = ROUNDS + 4;

#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CombinerFigure {
    Rounds,
    TotalLoss,
    ScoredRounds,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Method {
    pub loss: ForecastLoss,
    pub gradient: bool,
    pub guarded: bool,
}

pub struct Combiners {
    pub(super) learners: Learners,
    pub(super) method: Method,
    /// Grouped like the learners' table.
    pub(super) table: Table,
    /// It stays empty in a batch.
    pub(super) backlog: Backlog,
}

impl Combiners {
    /// A lone combiner.
    pub fn new(
        learner: Learners,
        loss: ForecastLoss,
        quantile: f64,
        gradient: bool,
        guarded: bool,
    ) -> Result<Self> {
        let mut combiner = Self::around(learner, Method { loss, gradient, guarded })?;
        combiner.table.write(Array::Numbers)?[QUANTILE] = quantile;
        Ok(combiner)
    }

    fn around(learners: Learners, method: Method) -> Result<Self> {
        if learners.kind.mixer.is_none() {
            return Err(Error::Invalid("leader rules and bandits cannot combine forecasts".into()));
        }
        let (theirs, backlog) = (learners.table.shape(), Backlog::new(learners.n_experts()));
        // Whole vectors, since the column is lent as a slice.
        let width = theirs.width.next_multiple_of(WIDEST / theirs.lanes);
        let kept = if method.guarded { Columns::of(&[RECENT_ERROR]) } else { Columns::NONE };
        let table = Table::new(Shape { width, numbers: SCORED + 1, nodes: 0, ..theirs }, kept)?;
        Ok(Self { learners, method, table, backlog })
    }

    pub fn snapshot(&mut self) -> Self {
        Self {
            learners: self.learners.snapshot(),
            table: self.table.snapshot(),
            backlog: self.backlog.clone(),
            ..*self
        }
    }

    pub fn learners(&mut self) -> &mut Learners {
        &mut self.learners
    }

    /// Replaces the learners by as many of the same kind.
    pub fn set_learners(&mut self, learners: &mut Learners) -> Result<()> {
        self.learners.put(&Vec::from_iter(0..self.learners.members()), learners)
    }

    /// Combiners may share a batch exactly when this is equal.
    pub fn describe_kind(&self) -> String {
        format!("{:?} with {}", self.method, self.learners.describe_kind())
    }

    pub fn figure(&mut self, figure: CombinerFigure, out: &mut [f64]) -> Result<()> {
        self.learners.check_room(out, 1)?;
        let mut export =
            |place: usize, out: &mut [f64]| self.table.export(Array::Numbers, place..place + 1, out);
        match figure {
            CombinerFigure::Rounds => export(ROUNDS, out),
            CombinerFigure::ScoredRounds => export(SCORED, out),
            CombinerFigure::TotalLoss => {
                let mut rests = memory::zeros(out.len())?;
                export(LOSS, out).and(export(LOSS_REST, &mut rests))?;
                out.iter_mut().zip(rests).for_each(|(loss, rest)| *loss += rest);
                Ok(())
            }
        }
    }

    pub fn reset_score(&mut self) -> Result<()> {
        let lanes = self.table.shape().lanes;
        let groups = self.table.write(Array::Numbers)?.chunks_exact_mut((SCORED + 1) * lanes);
        groups.for_each(|numbers| numbers[LOSS * lanes..].fill(0.0));
        Ok(())
    }

    /// Copies of the first combiner.
    pub fn copies(&mut self, members: usize) -> Result<Self> {
        // A combiner never acts, so its seed does not matter.
        let mut batch = Self::around(self.learners.copies(members, 0)?, self.method)?;
        batch.copy_in(self, (0..members).map(|member| (member, 0)))?;
        Ok(batch)
    }

    /// A batch of the first combiner of each.
    pub fn of(combiners: &mut [Self]) -> Result<Self> {
        let mut learners = Vec::from_iter(combiners.iter_mut().map(|combiner| combiner.learners.snapshot()));
        let mut batch = Self::around(Learners::of(&mut learners)?, combiners[0].method)?;
        for (member, combiner) in combiners.iter_mut().enumerate() {
            batch.copy_in(combiner, std::iter::once((member, 0)))?;
        }
        Ok(batch)
    }

    pub fn take(&mut self, members: &[usize]) -> Result<Self> {
        let mut taken = Self::around(self.learners.take(members)?, self.method)?;
        taken.copy_in(self, members.iter().copied().enumerate())?;
        Ok(taken)
    }

    pub fn put(&mut self, members: &[usize], others: &mut Self) -> Result<()> {
        self.check_joins(others)?;
        self.learners.put(members, &mut others.learners)?;
        self.copy_in(others, members.iter().copied().zip(0..))
    }

    /// A copy of one member, as a lone combiner.
    pub fn member(&mut self, member: usize) -> Result<Self> {
        let mut combiner = Self::around(self.learners.member(member)?, self.method)?;
        combiner.copy_in(self, std::iter::once((0, member)))?;
        Ok(combiner)
    }

    fn check_joins(&self, other: &Self) -> Result<()> {
        if other.method == self.method && other.backlog.is_empty() {
            return Ok(());
        }
        Err(Error::Invalid(
            "the combiners of one table must be of one kind, and have no rounds waiting".into(),
        ))
    }

    fn copy_in(
        &mut self,
        source: &mut Self,
        pairs: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<()> {
        self.check_joins(source)?;
        self.table.copy_members(&mut source.table, pairs)
    }

    fn parts(&self) -> Vec<Part> {
        let mut parts = vec![number("rounds", ROUNDS)];
        if self.method.guarded {
            parts.push(("recent_errors", Array::Column(RECENT_ERROR), 0..self.learners.n_experts()));
            parts.extend(GUARD_NUMBERS.into_iter().zip(0..).map(|(name, place)| number(name, place)));
        }
        parts
    }

    fn is_lone(&self) -> bool {
        self.learners.curve.is_some()
    }

    /// The state beside the learners'.
    pub fn export(&mut self) -> Result<State> {
        let parts = self.parts();
        let mut state = export_parts(&mut self.table, parts)?;
        if self.is_lone() {
            state.insert(1, ("waiting", self.backlog.export()?));
        }
        Ok(state)
    }

    pub fn import(&mut self, fields: &Fields) -> Result<()> {
        fields.counts("rounds", self.learners.members())?;
        if self.is_lone() {
            self.backlog.import(fields.array("waiting")?)?;
        }
        let parts = self.parts();
        fields.import_parts(&mut self.table, parts)
    }
}
