//! Makes batches from learners, and takes them apart again.

use super::curve::Curve;
use super::store::{Learners, stand_side_by_side};
use crate::error::{Error, Result};
use crate::group::Book;
use crate::memory;
use crate::random::{Purpose, Stream};
use crate::simd::WIDEST;

/// The seed of a batch's member, and of every learner in a simulation's replication.
pub fn member_seed(seed: u64, member: u64) -> u64 {
    Stream::new(seed, Purpose::LearnerSeeds).word(member)
}

impl Learners {
    /// Room for `members` learners like these.
    fn blank(&self, members: usize) -> Result<Self> {
        if members == 0 {
            return Err(Error::Invalid("a batch needs members".into()));
        }
        let side_by_side = !self.kind.is_bandit() && stand_side_by_side(members, self.n_experts());
        Ok(self.with(self.table.blank(members, if side_by_side { WIDEST } else { 1 })?))
    }

    /// Copies of the first learner, each with a seed of its own.
    pub fn copies(&mut self, members: usize, seed: u64) -> Result<Self> {
        let mut batch = self.blank(members)?;
        batch.table.fill_from(&mut self.table)?;
        batch.seed(|member| member_seed(seed, member as u64))?;
        Ok(batch)
    }

    /// A batch of the first learner of each.
    pub fn of(learners: &mut [Self]) -> Result<Self> {
        let first = learners.first().ok_or_else(|| Error::Invalid("a batch needs members".into()))?;
        let mut batch = first.blank(learners.len())?;
        let kind = batch.describe_kind();
        for (member, learner) in learners.iter_mut().enumerate() {
            if learner.describe_kind() != kind {
                return Err(Error::Invalid("the members of one table must be of one kind".into()));
            }
            batch.copy_in(learner, std::iter::once((member, 0)))?;
        }
        Ok(batch)
    }

    /// Copies of some members.
    pub fn take(&mut self, members: &[usize]) -> Result<Self> {
        self.check_members(members)?;
        let mut taken = self.blank(members.len())?;
        taken.copy_in(self, members.iter().copied().enumerate())?;
        Ok(taken)
    }

    /// Replaces some members by the learners of `others`.
    pub fn put(&mut self, members: &[usize], others: &mut Self) -> Result<()> {
        self.check_members(members)?;
        if others.members() != members.len() || others.describe_kind() != self.describe_kind() {
            return Err(Error::Invalid("only as many learners of the same kind can replace members".into()));
        }
        self.copy_in(others, members.iter().copied().zip(0..))
    }

    /// Plays one round of some different members, and returns the losses paid. An error changes nothing.
    pub fn update_some(&mut self, members: &[usize], rows: &[f64]) -> Result<Vec<f64>> {
        let mut in_order = members.to_vec();
        in_order.sort_unstable();
        if in_order.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::Invalid("a member is named twice".into()));
        }
        let (mut taken, mut paid) = (self.take(members)?, memory::zeros(members.len())?);
        taken.update_all(rows, false, &mut paid)?;
        self.copy_in(&mut taken, members.iter().copied().zip(0..)).map(|()| paid)
    }

    /// A copy of one member, as a lone learner whose curve starts here.
    pub fn member(&mut self, member: usize) -> Result<Self> {
        let mut learner = self.take(&[member])?;
        learner.curve = Some(Curve::starting_after(learner.first(Book::Rounds)? as u64, self.n_experts()));
        Ok(learner)
    }

    fn copy_in(
        &mut self,
        source: &mut Self,
        pairs: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<()> {
        self.strictest.spread = self.strictest.spread.min(source.strictest.spread);
        self.strictest.ceiling = self.strictest.ceiling.min(source.strictest.ceiling);
        self.table.copy_members(&mut source.table, pairs)
    }

    fn check_members(&self, members: &[usize]) -> Result<()> {
        match members.iter().find(|&&member| member >= self.members()) {
            Some(member) => {
                Err(Error::Invalid(format!("there is no member {member} among {}", self.members())))
            }
            None => Ok(()),
        }
    }
}
