//! FTPL with one draw: the leader stays until they lose, or somebody gains enough to pass them.

use super::ledger::Accounts;
use super::tournament::Tournament;
use super::{Index, Lazy};
use crate::error::Result;
use crate::group::Group;
use crate::input::Entries;
use crate::rules::ftpl::{Ftpl, plain_limit, standing};
use crate::rules::noise::{HEAD_START, PRIORITY};
use crate::rules::rule::{Numbers, RECENT, TOTAL};

struct Standings {
    tournament: Tournament<[f64; 3]>,
    leader: usize,
}

#[inline(always)]
fn standings([total, recent, head_start, priority]: [&[f64]; 4]) -> impl Fn(usize) -> [f64; 3] + Copy {
    move |expert| standing(total[expert], recent[expert], head_start[expert], priority[expert])
}

impl Lazy for Ftpl<false> {
    fn takes(&self, _: &mut Group, _: f64) -> bool {
        !self.foresight
    }

    fn breaks_ties(&self) -> bool {
        true
    }

    fn index(&self, group: &mut Group) -> Result<Box<dyn Index>> {
        let width = group.columns.length();
        let key = standings(group.columns.apart([], [TOTAL, RECENT, HEAD_START, PRIORITY]).1);
        let mut tournament = Tournament::new(width, [f64::INFINITY; 3], key)?;
        Ok(Box::new(Standings { leader: tournament.lowest(key).0, tournament }))
    }
}

impl Index for Standings {
    fn play(&mut self, group: &mut Group, rounds: &Entries, paid: &mut [f64]) -> Result<()> {
        let limit = plain_limit(&Numbers::<f64>::load::<Ftpl<false>>(group.split().1));
        let ([total, recent], [head_start, priority]) =
            group.columns.apart([TOTAL, RECENT], [HEAD_START, PRIORITY]);
        let mut accounts = Accounts { total, recent, limit };
        for (row, paid) in paid.iter_mut().enumerate() {
            let (entries, mut is_open) = (rounds.of_rows(row..row + 1), false);
            rounds.fetch_ahead(entries.clone(), [accounts.recent]);
            *paid = 0.0;
            for (&expert, &loss) in rounds.experts[entries.clone()].iter().zip(&rounds.values[entries]) {
                let expert = expert as usize;
                accounts.book(expert, loss);
                if expert == self.leader {
                    (*paid, is_open) = (loss, is_open || loss > 0.0);
                }
                if loss < 0.0 {
                    let key = standings([accounts.total, accounts.recent, head_start, priority])(expert);
                    is_open |= self.tournament.lower(expert, key);
                }
            }
            if is_open {
                self.leader = self
                    .tournament
                    .lowest(standings([accounts.total, accounts.recent, head_start, priority]))
                    .0;
            }
        }
        Ok(())
    }

    fn choose(&mut self, _: &mut Group, _: f64) -> usize {
        self.leader
    }
}
