//! Fixed Share: a round gives all the untouched experts the same affine map. Its posterior is the leaves.

use super::ledger::Accounts;
use super::sums::Sums;
use super::{Index, Lazy, decays, suits_linear_weights};
use crate::error::Result;
use crate::group::{Book, Group};
use crate::input::Entries;
use crate::memory::Buffer;
use crate::rules::affine::Affine;
use crate::rules::fixed_share::{ETA, FixedShare, POSTERIOR, POSTERIOR_FLOOR, POSTERIOR_SUM};
use crate::rules::prior::PRIOR;
use crate::rules::rule::{Numbers, RECENT, TOTAL};
use crate::simd::rarely;

struct Posterior {
    rule: FixedShare,
    sums: Sums,
    prior_sums: Option<Sums>,
    decays: Buffer,
}

/// The posterior as a map of the leaves, and its sum.
fn posterior(numbers: &Numbers<f64>) -> (Affine, f64) {
    (Affine { gain: 1.0, floor: numbers[POSTERIOR_FLOOR] }, numbers[POSTERIOR_SUM])
}

impl Lazy for FixedShare {
    fn takes(&self, group: &mut Group, magnitude: f64) -> bool {
        suits_linear_weights(Numbers::<f64>::load::<Self>(group.split().1)[ETA], magnitude)
    }

    fn index(&self, group: &mut Group) -> Result<Box<dyn Index>> {
        let (_, [leaves, prior]) = group.columns.apart([], [POSTERIOR, PRIOR.0]);
        let prior_sums = self.prior.given.then(|| Sums::new(prior)).transpose()?;
        Ok(Box::new(Posterior {
            rule: *self,
            sums: Sums::new(leaves)?,
            prior_sums,
            decays: Buffer::default(),
        }))
    }
}

impl Index for Posterior {
    fn play(&mut self, group: &mut Group, rounds: &Entries, paid: &mut [f64]) -> Result<()> {
        let (first, (columns, values, _)) = (group.get::<f64>(Book::Rounds), group.split());
        let mut numbers = Numbers::<f64>::load::<FixedShare>(values);
        let ([total, recent, leaves], [prior]) = columns.apart([TOTAL, RECENT, POSTERIOR], [PRIOR.0]);
        let mut accounts = Accounts { total, recent, limit: f64::INFINITY };
        let (uniform, decays) =
            (self.rule.prior.uniform, decays(rounds.values, numbers[ETA], &mut self.decays)?);
        let prior_of = |expert: usize| prior.get(expert).copied().unwrap_or(uniform);
        let (mut affine, mut mass) = posterior(&numbers);

        for (row, paid) in paid.iter_mut().enumerate() {
            let (round, entries) = (first + row as f64, rounds.of_rows(row..row + 1));
            rounds.fetch_ahead(entries.clone(), [leaves, accounts.recent]);
            let (experts, decays) = (&rounds.experts[entries.clone()], &decays[entries.clone()]);
            affine = affine.shared(self.rule.share_before(round, &numbers), mass, 1.0);
            let (mut cost, mut change) = (0.0, 0.0);
            for ((&expert, &loss), decay) in experts.iter().zip(&rounds.values[entries]).zip(decays) {
                let weight = affine.weight(leaves[expert as usize], prior_of(expert as usize));
                accounts.book(expert as usize, loss);
                (cost, change) = (cost + weight * loss, change + weight * (decay - 1.0));
            }
            *paid = cost;

            // Before the leaves are written, since normalising what is left would magnify their rounding.
            if affine.has_drifted(self.rule.share_before(round + 1.0, &numbers) * (1.0 + change).max(0.0)) {
                rarely();
                (0..)
                    .zip(leaves.iter_mut())
                    .for_each(|(expert, leaf)| *leaf = affine.weight(*leaf, prior_of(expert)));
                self.sums.rebuild(leaves);
                affine = Affine::PLAIN;
            }
            let (lent, mut change) = (affine.floor / affine.gain, 0.0);
            let unscaled = Affine { gain: 1.0, floor: lent };
            for (&expert, decay) in experts.iter().zip(decays) {
                let (leaf, prior) = (&mut leaves[expert as usize], prior_of(expert as usize));
                let after = unscaled.leaf(unscaled.weight(*leaf, prior) * decay, prior);
                (change, *leaf) = (change + (after - *leaf), after);
            }
            self.sums.change(leaves, experts, change, lent);
            (numbers[POSTERIOR_FLOOR], numbers[POSTERIOR_SUM]) = (lent, self.sums.sum() + lent);
            (affine, mass) = posterior(&numbers);
        }
        numbers.store::<FixedShare>(values);
        Ok(())
    }

    fn choose(&mut self, group: &mut Group, uniform: f64) -> usize {
        let (round, (columns, values, _)) = (group.get::<f64>(Book::Rounds), group.split());
        let (numbers, (_, [leaves, prior])) =
            (Numbers::load::<FixedShare>(values), columns.apart([], [POSTERIOR, PRIOR.0]));
        let (affine, mass) = posterior(&numbers);
        let weights = affine.shared(self.rule.share_before(round, &numbers), mass, 1.0);
        self.sums.find(leaves, weights, self.prior_sums.as_ref().map(|sums| (prior, sums)), uniform)
    }
}
