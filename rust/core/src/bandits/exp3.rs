//! Exp3: Hedge on the estimate loss / probability for the arm drawn, and 0 for the others.
//!
//! The summed estimates are the truth. The tree holds working weights, which are taken from them
//! again whenever their sum has shrunk so far that an arm lost to underflow could come to matter.

use super::tree::{self, Tree};
use super::{Bandit, TREE, decay};
use crate::error::Result;
use crate::rule::{Scalars, Settings};
use crate::simd::{Lanes, rarely};
use crate::table::Table;

const SHRUNK: f64 = 1e-30;

#[derive(Clone, Copy)]
pub struct Exp3 {
    eta: f64,
}

impl Exp3 {
    pub fn new(settings: &Settings, table: &mut Table) -> Result<Self> {
        let arms = settings.n_experts;
        Tree::new(table.write(TREE, tree::length(arms))?, arms).rebuild(|_, _| 1.0);
        Ok(Self { eta: settings.require("eta")? })
    }
}

impl Bandit for Exp3 {
    const KEEPS_ESTIMATES: bool = true;

    #[inline(always)]
    fn gain_and_floor(&self) -> (f64, f64) {
        (1.0, 0.0)
    }

    #[inline(always)]
    fn learn<V: Lanes>(&mut self, tree: &mut Tree<&mut [f64]>, estimates: &mut [f64], arm: usize, loss: f64) {
        let weight = tree.leaves()[arm];
        let odds = tree.sum() / weight;
        estimates[arm] = (estimates[arm] + loss * odds).min(f64::MAX);
        tree.set(arm, weight * decay::<V>(-self.eta * loss * odds));
        if tree.sum() < SHRUNK {
            rarely();
            let least = estimates.iter().copied().fold(f64::INFINITY, f64::min);
            estimates.iter_mut().for_each(|estimate| *estimate -= least);
            tree.rebuild(|arm, _| (-self.eta * estimates[arm]).exp());
        }
    }

    fn scalars(&mut self) -> Scalars<'_> {
        Vec::new()
    }
}
