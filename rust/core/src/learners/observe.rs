//! A bandit's round, in which it is told one loss.

use super::driver::extend_curve;
use super::spec::Kind;
use super::store::Learners;
use crate::error::{Error, Result};
use crate::feedback::Observer;
use crate::group::{Book, Group, NO_ACTION};
use crate::input::Interval;
use crate::sweep::Columns;

impl Kind {
    #[inline]
    fn observer(&self) -> Result<&dyn Observer> {
        self.observer
            .as_deref()
            .ok_or_else(|| Error::Invalid("only a bandit learns from a single loss".into()))
    }
}

fn check_arm(arm: usize, arms: usize) -> Result<()> {
    if arm < arms { Ok(()) } else { Err(Error::Invalid(format!("there is no action {arm} among {arms}"))) }
}

impl Learners {
    /// Gives each bandit the loss of the action that it last chose. An error changes nothing.
    #[inline]
    pub fn observe(&mut self, losses: &[f64], payoffs: bool) -> Result<()> {
        self.observe_draw(losses, payoffs, None)
    }

    /// The same, or the loss of an earlier or another's `draw`: an action, and the probability that it had.
    #[inline]
    pub fn observe_draw(&mut self, losses: &[f64], payoffs: bool, draw: Option<(usize, f64)>) -> Result<()> {
        self.check_room(losses, 1)?;
        draw.map_or(Ok(()), |(action, _)| check_arm(action, self.n_experts()))?;
        let Self { kind, table, curve, workspace, .. } = self;
        let (observer, mut section) =
            (kind.observer()?, table.lend(Columns::NONE, kind.declaration.carried)?);
        let action_of = |group: &Group| draw.map_or(group.get(Book::Action), |(action, _)| action as f64);
        for (member, &loss) in losses.iter().enumerate() {
            let group = Group::of(&mut section, member, &mut workspace.scratch, 1);
            let (round, action) = (group.get::<f64>(Book::Rounds) as u64, action_of(&group));
            if action == NO_ACTION {
                let problem = "call act() before update(), which takes that action's loss";
                return Err(Error::in_round(round, problem).of_member(member));
            }
            kind.checks::<f64>(&group)
                .check_loss(loss, round, action as usize, payoffs)
                .map_err(|error| error.of_member(member))?;
        }
        for (member, &loss) in losses.iter().enumerate() {
            let mut group = Group::of(&mut section, member, &mut workspace.scratch, 1);
            let draw = (action_of(&group) as usize, draw.map(|(_, probability)| probability));
            observer.observe(&mut group, draw, loss, payoffs);
            group.set(Book::Blind, 1.0);
            group.enter(1.0, loss, Interval::at(loss));
            extend_curve(&mut group, curve.as_mut());
        }
        Ok(())
    }

    /// The probability that a lone bandit gives an action in the coming round.
    pub fn probability(&mut self, action: usize) -> Result<f64> {
        check_arm(action, self.n_experts())?;
        let mut section = self.table.lend(Columns::NONE, Columns::NONE)?;
        let mut group = Group::of(&mut section, 0, &mut self.workspace.scratch, 1);
        Ok(self.kind.observer()?.probability(&mut group, action).min(1.0))
    }
}
