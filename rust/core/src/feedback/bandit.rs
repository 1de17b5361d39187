//! Bandit feedback: the rule sees only the loss of the arm that it drew. Full rows are read only to
//! keep the ledger. Each learner walks a tree of its own, so bandits never stand side by side.

use super::choices::Choices;
use super::player::{InTiles, Observer, Player};
use super::tiles::{Span, TilePlay, play_tiles};
use crate::error::Result;
use crate::group::{Book, Group};
use crate::input::{Block, Interval, Matrix, Values};
use crate::rules::affine::Affine;
use crate::rules::ledger::Tally;
use crate::rules::rule::{BanditFeedback, Numbers, column};
use crate::rules::tree::Tree;
use crate::sampling;
use crate::simd::{Each, Lanes, vectorized};
use crate::sweep::{Columns, View, perform};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bandit<R>(pub R);

/// What to add to a loss before learning from it. A negated payoff becomes what it fell short of the ceiling.
#[inline(always)]
fn lift(group: &Group, payoffs: bool) -> f64 {
    if payoffs { group.get(Book::Ceiling) } else { 0.0 }
}

/// Draws an arm for each of `paid`'s rounds, from row `first` of the matrix on.
#[inline(always)]
fn draw_and_learn<V: Lanes, R: BanditFeedback>(
    group: &mut Group,
    matrix: &Matrix,
    (first, lift): (usize, f64),
    paid: &mut [f64],
    choices: &mut Choices,
) {
    let (actions, round) = (group.actions::<f64>(), group.get::<f64>(Book::Rounds) as u64);
    let (columns, values, nodes) = group.split();
    let (mut tree, mut numbers) = (Tree::new(nodes, columns.length()), Numbers::load::<R>(values));
    let (arms, own, mut arm) = (columns.length(), columns.column_mut(column(0)), 0);
    for (row, paid) in paid.iter_mut().enumerate() {
        arm = tree.find(actions.uniform(round + row as u64), R::affine(&numbers));
        choices.keep_actions(row, &[arm as f64]);
        if let Some(weights) = &mut choices.weights {
            let weights = &mut weights[row * choices.stride * arms..][..arms];
            let mass = weigh(tree.leaves(), R::affine(&numbers), weights);
            weights.iter_mut().for_each(|weight| *weight /= mass);
        }
        *paid = matrix.loss(first + row, arm);
        let estimate = (*paid + lift).max(0.0) * R::odds(&numbers, &tree, arm);
        R::learn::<V>(&mut numbers, &mut tree, own, arm, estimate);
    }
    numbers.store::<R>(values);
    if paid.len() == 1 { tree.settle_above(arm) } else { tree.settle() }
}

/// Writes the weights, and returns their sum.
fn weigh(leaves: &[f64], affine: Affine, weights: &mut [f64]) -> f64 {
    weights.iter_mut().zip(leaves).for_each(|(weight, &leaf)| *weight = affine.weight(leaf, 1.0));
    sampling::sum(weights)
}

#[inline(always)]
fn learn<V: Lanes, R: BanditFeedback>(group: &mut Group, arm: usize, loss: f64, probability: Option<f64>) {
    let (columns, values, nodes) = group.split();
    let (mut tree, mut numbers) = (Tree::new(nodes, columns.length()), Numbers::load::<R>(values));
    let estimate =
        probability.map_or_else(|| loss * R::odds(&numbers, &tree, arm), |probability| loss / probability);
    R::learn::<V>(&mut numbers, &mut tree, columns.column_mut(column(0)), arm, estimate);
    numbers.store::<R>(values);
    tree.settle_above(arm);
}

impl<R: BanditFeedback> Bandit<R> {
    fn draws(
        group: &mut Group,
        matrix: &Matrix,
        from: (usize, f64),
        paid: &mut [f64],
        choices: &mut Choices,
    ) {
        vectorized!(draw_and_learn::<Two, R: BanditFeedback>(
            group: &mut Group<'_>,
            matrix: &Matrix<'_>,
            from: (usize, f64),
            paid: &mut [f64],
            choices: &mut Choices<'_>
        ));
    }
}

impl<R: BanditFeedback> Player for Bandit<R> {
    fn seed(&self, _: &mut Group, _: &Each) -> Result<()> {
        // The books hold the only stream that it needs.
        Ok(())
    }

    fn play(&self, group: &mut Group, block: &Block, paid: &mut [f64]) -> Result<()> {
        self.play_openly(group, block, paid, &mut Choices::default())
    }

    fn play_openly(
        &self,
        group: &mut Group,
        block: &Block,
        paid: &mut [f64],
        choices: &mut Choices,
    ) -> Result<()> {
        let rows = block.rows;
        perform(Tally(rows.count), group.columns.reborrow(), rows, group.threads);
        let matrix =
            Matrix { values: Values::F64(rows.values), row_stride: rows.stride, ..Matrix::from_rows(&[], 1) };
        Self::draws(group, &matrix, (0, lift(group, block.payoffs)), paid, choices);
        Ok(())
    }

    fn weigh(&self, group: &mut Group) -> Result<Each> {
        let (shape, arms) = (R::affine(&Numbers::load::<R>(group.split().1)), group.columns.length());
        let weights = &mut group.scratch.at_least(arms)?[..arms];
        Ok(weigh(Tree::new(&*group.nodes, arms).leaves(), shape, weights).each())
    }

    fn choose(&self, group: &mut Group) -> Result<Each> {
        let uniform = group.actions::<f64>().uniform(group.get::<f64>(Book::Rounds) as u64);
        let (columns, numbers, nodes) = group.split();
        let arm = Tree::new(nodes, columns.length()).find(uniform, R::affine(&Numbers::load::<R>(numbers)));
        Ok((arm as f64).each())
    }
}

impl<R: BanditFeedback> Observer for Bandit<R> {
    fn observe(&self, group: &mut Group, (arm, probability): (usize, Option<f64>), loss: f64, payoff: bool) {
        let loss = (loss + lift(group, payoff)).max(0.0);
        vectorized!(learn::<Two, R: BanditFeedback>(
            group: &mut Group<'_>,
            arm: usize,
            loss: f64,
            probability: Option<f64>
        ));
    }

    fn probability(&self, group: &mut Group, arm: usize) -> f64 {
        let (columns, numbers, nodes) = group.split();
        1.0 / R::odds(&Numbers::load::<R>(numbers), &Tree::new(nodes, columns.length()), arm)
    }
}

struct KeepLedger;

impl TilePlay for KeepLedger {
    type Report = ();
    const SCRATCH: Columns = Columns::NONE;
    /// With nothing to prepare, converted rows may as well stay in the first-level cache.
    const ROWS: usize = 4;

    fn play(&self, tile: View, block: &Block, _: usize, _: &mut [()]) {
        perform(Tally(block.rows.count), tile, block.rows, 1);
    }

    fn merge((): (), (): ()) {}
}

impl<R: BanditFeedback> InTiles for Bandit<R> {
    fn play_tiles(&self, group: &mut Group, span: &Span, paid: &mut [f64]) -> Result<Interval> {
        let (_, interval) = play_tiles(&KeepLedger, &mut group.columns, span, group.threads)?;
        Self::draws(
            group,
            &span.matrix,
            (span.rows.start, lift(group, span.matrix.payoffs)),
            paid,
            &mut Choices::default(),
        );
        Ok(interval)
    }
}
