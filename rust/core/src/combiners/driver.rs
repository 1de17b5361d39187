//! Takes one group of combiners through a block of rounds, and keeps the books between sessions.

use super::store::{Combiners, LOSS, LOSS_REST, Method, QUANTILE, ROUNDS, SCORED};
use crate::error::{Error, Result};
use crate::feedback::forecast::{Backlog, Mixer, RECENT_ERROR, Rounds, Session};
use crate::group::Group;
use crate::input::{Block, Interval};
use crate::learners::{Curve, Kind, extend_curve, rounds_until_booking};
use crate::memory::Buffer;
use crate::simd::Lanes;
use crate::sweep::{Columns, Section};
use crate::two_floats::Total;

/// One combiner, or several side by side, borrowed to play.
pub(super) struct Desk<'a, 'g> {
    kind: &'a Kind,
    mixer: &'a dyn Mixer,
    method: Method,
    pub group: Group<'g>,
    curve: Option<&'a mut Curve>,
    backlog: &'a mut Backlog,
    numbers: &'a mut [f64],
    errors: Option<&'a mut [f64]>,
}

/// Where a block's rounds are recorded, with the lanes side by side.
#[derive(Default)]
pub(super) struct Record<'a> {
    pub predictions: &'a mut [f64],
    pub weights: Option<&'a mut [f64]>,
}

/// What one thread needs to seat groups at a desk, one after another.
pub(super) struct Office<'a> {
    pub kind: &'a Kind,
    pub method: Method,
    pub scratch: &'a mut Buffer,
    pub curve: Option<&'a mut Curve>,
    pub backlog: &'a mut Backlog,
    pub threads: usize,
}

impl Office<'_> {
    /// Visits each group of the learners' section and the combiners', and blames its errors on its members.
    #[inline(always)]
    pub fn visit(
        &mut self,
        theirs: &mut Section,
        ours: &mut Section,
        mut visit: impl FnMut(&mut Desk) -> Result<()>,
    ) -> Result<()> {
        let Self { kind, method, threads, .. } = *self;
        let mixer = kind
            .mixer
            .as_deref()
            .ok_or_else(|| Error::Invalid("this rule cannot combine forecasts".into()))?;
        theirs.groups.clone().try_for_each(|index| {
            let (group, (mut columns, numbers, _)) =
                (Group::of(theirs, index, self.scratch, threads), ours.group(index));
            let (first, errors) =
                (group.members.start, method.guarded.then(|| columns.column_mut(RECENT_ERROR)));
            let (curve, backlog) = (self.curve.as_deref_mut(), &mut *self.backlog);
            let mut desk = Desk { kind, mixer, method, group, curve, backlog, numbers, errors };
            visit(&mut desk).map_err(|error| error.of_member(first))
        })
    }
}

impl Combiners {
    /// Visits every group on this thread.
    #[inline(always)]
    pub(super) fn visit(&mut self, threads: usize, visit: impl FnMut(&mut Desk) -> Result<()>) -> Result<()> {
        let Self { learners, method, table, backlog } = self;
        let (kind, scratch, curve) =
            (&*learners.kind, &mut learners.workspace.scratch, learners.curve.as_mut());
        let (mut theirs, mut ours) = (
            learners.table.lend(Columns::ALL, kind.declaration.carried)?,
            table.lend(Columns::NONE, Columns::ALL)?,
        );
        Office { kind, method: *method, scratch, curve, backlog, threads }.visit(
            &mut theirs,
            &mut ours,
            visit,
        )
    }
}

impl Desk<'_, '_> {
    /// The coming rounds.
    #[inline(always)]
    pub fn rounds<'r, X: Lanes>(
        &self,
        forecasts: &'r Block,
        awake: Option<&'r Block>,
        outcomes: &'r [f64],
    ) -> Rounds<'r> {
        Rounds { lanes: X::LEN, first: self.get::<X>(ROUNDS).each(), forecasts, awake, outcomes }
    }

    #[inline(always)]
    pub fn get<X: Lanes>(&self, place: usize) -> X {
        X::load(&self.numbers[place * X::LEN..])
    }

    #[inline(always)]
    pub fn set<X: Lanes>(&mut self, place: usize, value: X) {
        value.store(&mut self.numbers[place * X::LEN..]);
    }

    /// Predicts the rounds, and learns all that falls due meanwhile. After an error, the rounds
    /// before it are recorded and counted.
    #[inline(always)]
    pub fn play<X: Lanes>(&mut self, mut rounds: Rounds, delay: u64, mut record: Record) -> Result<()> {
        let fault = rounds.first_fault(self.method.loss);
        if let Some((row, _)) = fault {
            rounds.outcomes = &rounds.outcomes[..row * X::LEN];
        }
        let queued = delay > 0 || !self.backlog.is_empty();
        if queued {
            self.backlog.push(&rounds, delay)?;
        }
        let (mut next, end) = (0, rounds.first[0] + rounds.count() as f64);
        while next < rounds.count()
            || self.backlog.front().is_some_and(|waiting| (waiting.due() as f64) < end)
        {
            let outcome = self.resume::<X>(&rounds, &mut next, queued, &mut record);
            self.set(ROUNDS, X::load(&rounds.first) + next as f64);
            outcome?;
        }
        fault.map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Predicts rounds that have no outcomes, and counts none of them.
    #[inline(always)]
    pub fn look<X: Lanes>(&mut self, rounds: Rounds, mut record: Record) -> Result<()> {
        match rounds.first_fault(self.method.loss) {
            Some((_, error)) => Err(error),
            None => self.resume::<X>(&rounds, &mut 0, false, &mut record),
        }
    }

    /// Lets a session play from row `next` as far as it can alone, and keeps its books.
    #[inline(always)]
    fn resume<X: Lanes>(
        &mut self,
        rounds: &Rounds,
        next: &mut usize,
        queued: bool,
        record: &mut Record,
    ) -> Result<()> {
        let mut session = Session {
            loss: self.method.loss,
            quantiles: self.get::<X>(QUANTILE).each(),
            gradient: self.method.gradient,
            checks: self.kind.checks::<X>(&self.group).each(),
            rounds: *rounds,
            queued,
            guard: self.numbers,
            predictions: record.predictions,
            weights: record.weights.as_deref_mut(),
            rows: *next..rounds.count(),
            waiting: self.backlog.front().filter(|_| queued),
            most_lessons: rounds_until_booking::<X>(&self.group, self.curve.as_deref()),
            report: Default::default(),
        };
        let outcome = self.mixer.mix(&mut self.group, &mut session, self.errors.as_deref_mut());
        let (report, values_left) = (session.report, session.waiting.map(|waiting| waiting.values_left()));
        *next = session.rows.start;
        if let Some(values_left) = values_left {
            self.backlog.keep_of_front(values_left);
        }

        let mut loss = Total { sum: self.get::<X>(LOSS), rest: self.get(LOSS_REST) };
        loss.add(X::load(&report.loss));
        self.set(LOSS, loss.sum);
        self.set(LOSS_REST, loss.rest);
        self.set(SCORED, self.get::<X>(SCORED) + X::load(&report.scored));
        if X::any(X::load(&report.lessons).above(0.0)) {
            let charges = Interval { low: X::load(&report.charges.low), high: X::load(&report.charges.high) };
            self.group.enter(X::load(&report.lessons), X::load(&report.paid), charges);
            extend_curve(&mut self.group, self.curve.as_deref_mut());
        }
        outcome
    }
}
