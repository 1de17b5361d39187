//! The one rule against look-ahead: a row is predicted from the outcomes whose time is at or before its issue.
//!
//! An outcome therefore waits until its group has a row that was issued at or after its time.

use super::buckets::{Buckets, Entry, Shelf};
use super::calendar::Calendar;
use super::ledger::Ledger;
use super::schedule::Schedule;
use crate::error::{Error, Result};
use crate::{memory, threads};

/// The fewest rows that repay handing some groups to another core.
const LEAST_SHARE: usize = 1 << 13;

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// Predict every new row, and take its outcome if it has one.
    Predict,
    /// Only take the outcomes.
    Learn,
    /// The same, and leave none waiting.
    LearnAll,
}

/// The rows that were `waiting`, followed by the new ones.
pub struct PanelRows<'a> {
    pub groups: &'a [i64],
    pub stamps: &'a [i64],
    /// NaN where there is nothing to learn.
    pub outcomes: &'a [f64],
    pub waiting: usize,
}

/// What a panel remembers beside its combiners and its waiting rows.
pub struct Past<'a> {
    /// Each stamp's time and issue.
    pub calendar: &'a [[i64; 2]],
    pub ledger: &'a [[i64; 3]],
    /// The time of the latest outcome that each group's combiner has learnt. The plan moves it on.
    pub latest: &'a mut [i64],
}

pub struct Plan {
    pub schedule: Schedule,
    pub ledger: Vec<[i64; 3]>,
    /// The rows that wait for a later call.
    pub waiting: Vec<i64>,
    /// How many new rows have an outcome that is taken now, and how many one that was taken before.
    pub learnt: usize,
    pub already_learnt: usize,
    /// The rows that cannot be predicted, since their group has learnt from after their issue.
    pub overtaken: Vec<i64>,
    /// Two new rows with one group and one stamp. The rest of the plan is then unfinished.
    pub duplicates: Option<[usize; 2]>,
}

/// What all the groups' plans go by.
struct Brief<'a> {
    errand: Errand,
    rows: &'a PanelRows<'a>,
    calendar: Calendar,
    ledger: &'a [[i64; 3]],
}

/// One group's rows, each after the time that orders it.
#[derive(Default)]
struct Agenda {
    lessons: Vec<(i64, usize)>,
    questions: Vec<(i64, usize)>,
    /// Outcomes up to this time are learnt, even if no question needs them.
    due: i64,
}

impl Plan {
    pub fn new(errand: Errand, rows: &PanelRows, past: Past, threads: usize) -> Result<Self> {
        let count = rows.groups.len();
        if rows.stamps.len() != count || rows.outcomes.len() != count {
            return Err(Error::Invalid("every row needs a group, a time and an outcome".into()));
        }
        let calendar = Calendar::new(past.calendar)?;
        let mut buckets = Buckets::new(rows.groups, past.latest.len(), |row| {
            let rank = calendar.ranks.get(rows.stamps[row] as usize)?;
            Some(Entry::new(*rank, row, !rows.outcomes[row].is_nan()))
        })?;
        let (shares, brief) =
            (threads.min(count / LEAST_SHARE).max(1), Brief { errand, rows, calendar, ledger: past.ledger });
        let (mut shelf, mut latest, mut first) = (buckets.all(), past.latest, 0);
        let mut parts = Vec::from_iter((1..=shares).rev().map(|left| {
            let own = shelf.split_off_share(left);
            let (start, latest) = (first, latest.split_off_mut(..own.groups()).unwrap_or_default());
            first += own.groups();
            (start, own, latest, None)
        }));
        threads::for_each(&mut parts, shares, &|_, (first, shelf, latest, plan)| {
            *plan = Some(Self::of_groups(&brief, *first, shelf, latest));
        });
        let plans = parts.into_iter().filter_map(|(.., plan)| plan);
        plans.reduce(|earlier, later| earlier?.followed_by(later?)).expect("there is a share")
    }

    fn of_groups(brief: &Brief, first: usize, shelf: &mut Shelf, latest: &mut [i64]) -> Result<Self> {
        let mut ledger = Ledger::new(brief.ledger, first, brief.calendar.stamps.len())?;
        let mut agenda = Agenda::default();
        let mut plan = Self {
            schedule: Schedule::new(shelf.groups(), shelf.rows(), brief.rows.groups.len())?,
            ledger: Vec::new(),
            waiting: Vec::new(),
            learnt: 0,
            already_learnt: 0,
            overtaken: Vec::new(),
            duplicates: None,
        };
        for (group, latest) in (first..).zip(latest) {
            let entries = shelf.next_sorted();
            ledger.open(group)?;
            agenda.clear(brief.errand, entries.len())?;
            plan.sort_out(brief, entries, &mut ledger, &mut agenda);
            if plan.duplicates.is_some() {
                break;
            }
            plan.interleave(&mut agenda, latest)?;
            ledger.close(group)?;
        }
        Ok(Self { ledger: ledger.written, ..plan })
    }

    fn followed_by(mut self, later: Self) -> Result<Self> {
        fn append<T>(values: &mut Vec<T>, more: Vec<T>) -> Result<()> {
            memory::reserve(values, more.len()).map(|()| values.extend(more))
        }
        self.schedule.append(later.schedule)?;
        append(&mut self.ledger, later.ledger)?;
        append(&mut self.waiting, later.waiting)?;
        append(&mut self.overtaken, later.overtaken)?;
        self.learnt += later.learnt;
        self.already_learnt += later.already_learnt;
        Ok(Self { duplicates: self.duplicates.or(later.duplicates), ..self })
    }

    /// Finds the lessons and the questions among a group's rows.
    fn sort_out(
        &mut self,
        brief: &Brief,
        entries: impl Iterator<Item = Entry>,
        ledger: &mut Ledger,
        agenda: &mut Agenda,
    ) {
        let (errand, waiting, stamps) = (brief.errand, brief.rows.waiting, &brief.calendar.stamps[..]);
        let mut previous: Option<Entry> = None;
        for entry in entries {
            let (row, stamp) = (entry.row(), stamps[entry.key()]);
            if row < waiting {
                agenda.lessons.push((stamp.time, row));
                continue;
            }
            if let Some(twin) = previous.replace(entry).filter(|twin| twin.key() == entry.key()) {
                self.duplicates = Some([twin.row(), row]);
                return;
            }
            if errand == Errand::Predict {
                agenda.questions.push((stamp.issued, row));
            }
            if !entry.is_marked() {
                continue;
            }
            if ledger.enter(stamp.place) {
                agenda.lessons.push((stamp.time, row));
                agenda.due = agenda.due.max(stamp.issued);
                self.learnt += 1;
            } else {
                self.already_learnt += 1;
            }
        }
    }

    /// Schedules each question after the lessons that it may know of.
    fn interleave(&mut self, agenda: &mut Agenda, latest: &mut i64) -> Result<()> {
        if !agenda.questions.is_sorted_by_key(|(issued, _)| *issued) {
            agenda.questions.sort_unstable();
        }
        let (before, mut lessons) = (*latest, agenda.lessons.iter().peekable());
        let mut learn_until = |schedule: &mut Schedule, due: i64| {
            while let Some(&(time, row)) = lessons.next_if(|(time, _)| *time <= due) {
                schedule.learn(row);
                *latest = time.max(*latest);
            }
        };
        let (overtaken, open) =
            agenda.questions.split_at(agenda.questions.partition_point(|(issued, _)| *issued < before));
        for &(issued, row) in open {
            learn_until(&mut self.schedule, issued);
            self.schedule.predict(row);
        }
        learn_until(&mut self.schedule, agenda.due);
        self.schedule.end_group();
        memory::reserve(&mut self.overtaken, overtaken.len())?;
        self.overtaken.extend(overtaken.iter().map(|&(_, row)| row as i64));
        memory::reserve(&mut self.waiting, lessons.len())?;
        self.waiting.extend(lessons.map(|&(_, row)| row as i64));
        Ok(())
    }
}

impl Agenda {
    fn clear(&mut self, errand: Errand, rows: usize) -> Result<()> {
        self.due = if errand == Errand::LearnAll { i64::MAX } else { i64::MIN };
        [&mut self.lessons, &mut self.questions].into_iter().try_for_each(|list| {
            list.clear();
            memory::reserve(list, rows)
        })
    }
}
