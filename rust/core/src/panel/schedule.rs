//! Each group's steps in order.

use crate::error::Result;
use crate::memory;

/// A row to predict, to learn, or first the one and then the other.
#[derive(Clone, Copy, PartialEq)]
pub struct Step(u32);

const PREDICTS: u32 = 1;
const LEARNS: u32 = 2;

impl Step {
    fn new(row: usize, work: u32) -> Self {
        Self((row as u32) << 2 | work)
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        (self.0 >> 2) as usize
    }

    #[inline(always)]
    pub fn predicts(self) -> bool {
        self.0 & PREDICTS != 0
    }

    #[inline(always)]
    pub fn learns(self) -> bool {
        self.0 & LEARNS != 0
    }
}

pub struct Schedule {
    steps: Vec<Step>,
    /// Where each group's steps end.
    ends: Vec<usize>,
    /// More than any step's row.
    pub(crate) rows: usize,
}

impl Schedule {
    /// For some groups that have `own` of all the `rows`.
    pub(super) fn new(groups: usize, own: usize, rows: usize) -> Result<Self> {
        let mut schedule = Self { steps: Vec::new(), ends: Vec::new(), rows };
        memory::reserve(&mut schedule.steps, 2 * own)?;
        memory::reserve(&mut schedule.ends, groups).map(|()| schedule)
    }

    pub(super) fn predict(&mut self, row: usize) {
        self.steps.push(Step::new(row, PREDICTS));
    }

    pub(super) fn learn(&mut self, row: usize) {
        match self.steps.last_mut() {
            Some(last) if *last == Step::new(row, PREDICTS) => last.0 |= LEARNS,
            _ => self.steps.push(Step::new(row, LEARNS)),
        }
    }

    pub(super) fn end_group(&mut self) {
        self.ends.push(self.steps.len());
    }

    /// Adds the groups that come next.
    pub(super) fn append(&mut self, later: Self) -> Result<()> {
        memory::reserve(&mut self.steps, later.steps.len())?;
        memory::reserve(&mut self.ends, later.ends.len())?;
        self.ends.extend(later.ends.iter().map(|end| self.steps.len() + end));
        self.steps.extend(later.steps);
        Ok(())
    }

    /// A group that is not in the schedule has none.
    #[inline(always)]
    pub fn steps(&self, group: usize) -> &[Step] {
        let Some(&end) = self.ends.get(group) else { return &[] };
        &self.steps[group.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }
}
