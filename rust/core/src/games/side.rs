//! One player's part of a round. `V` is a whole vector, and `X` a value for each replication.

use super::losses::{Losses, Support};
use crate::error::Result;
use crate::feedback::Turns;
use crate::memory::Buffer;
use crate::random::Stream;
use crate::sampling::invert_each;
use crate::simd::{Each, Lanes};

/// A value for each lane. Aligned, since a vector that is stored across two cache lines is slow to read back.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Marks {
    /// The coming round's action, if actions are drawn, and the bits of the stream that they come from.
    pub action: Each,
    pub stream: [Each; 2],
    masses: Each,
    /// The losses paid since the last booking, and their offsets.
    paid: [Each; 2],
}

/// What the game knows of a player. Its arrays are laid out like the learner's columns.
pub(super) struct Hand {
    pub marks: Marks,
    /// For the coming round.
    pub strategy: Buffer,
    /// The sums of the strategies since the last booking, and before it.
    recent: Buffer,
    pub sums: Buffer,
    faced: Buffer,
    support: Support,
}

impl Hand {
    pub fn new(losses: &Losses, lanes: usize) -> Result<Self> {
        let column = || Buffer::new(losses.width * lanes);
        let (faced, support) = (Buffer::new(losses.room() * lanes)?, Support::new(losses)?);
        Ok(Self {
            marks: Marks::default(),
            strategy: column()?,
            recent: column()?,
            sums: column()?,
            faced,
            support,
        })
    }

    /// Ends a slice of rounds, and returns the losses that were paid in it and their offsets.
    pub fn settle(&mut self) -> [Each; 2] {
        self.sums.iter_mut().zip(&mut *self.recent).for_each(|(sum, recent)| *sum += std::mem::take(recent));
        std::mem::take(&mut self.marks.paid)
    }
}

/// A player, for a slice of the rounds.
pub(super) struct Side<'a> {
    turns: &'a mut dyn Turns,
    pub losses: &'a Losses,
    pub marks: &'a mut Marks,
    pub strategy: &'a mut [f64],
    pub recent: &'a mut [f64],
    pub sums: &'a [f64],
    faced: &'a mut [f64],
    support: &'a mut Support,
}

/// Gives each action its player's value.
#[inline(always)]
fn spread<V: Lanes, X: Lanes>(values: &Each) -> V {
    if const { X::LEN == 1 } { V::splat(values[0]) } else { V::load(values) }
}

impl<'a> Side<'a> {
    pub fn new(turns: &'a mut dyn Turns, losses: &'a Losses, hand: &'a mut Hand) -> Self {
        let Hand { marks, strategy, recent, sums, faced, support } = hand;
        Self { turns, losses, marks, strategy, recent, sums, faced, support }
    }

    /// Readies the learner for a slice.
    #[inline(always)]
    pub fn begin(&mut self) -> Result<Weighed<'_>> {
        let weights = self.turns.take(None, 0.0, &mut self.marks.masses)?;
        Ok(Weighed { weights, marks: self.marks, strategy: self.strategy })
    }

    /// Finds this round's losses against the other player.
    #[inline(always)]
    pub fn face<V: Lanes, X: Lanes>(&mut self, other: &Side, sampled: bool, threads: usize) {
        if sampled {
            self.losses.against_action::<V, X>(X::load(&other.marks.action), self.faced);
        } else if const { X::LEN == 1 } {
            self.losses.against_strategy(other.strategy, self.support, self.faced, threads);
        } else {
            self.losses.against_strategies::<X>(other.strategy, self.faced);
        }
    }

    /// Teaches the learner the losses that it has faced, and pays them while its weights are on their way.
    /// The round counts `emphasis` times in the mean strategy.
    #[inline(always)]
    pub fn learn<V: Lanes, X: Lanes>(&mut self, sampled: bool, emphasis: f64) -> Result<Weighed<'_>> {
        let Self { turns, losses, marks, strategy, recent, faced, .. } = self;
        let weights = turns.take(Some(faced), marks.action[0], &mut marks.masses)?;
        let (action, mut sum) = (spread::<V, X>(&marks.action), V::splat(0.0));
        let mut actions = V::from_whole(V::counting(0, u64::from(X::LEN == 1)));
        let vectors = strategy.chunks_exact(V::LEN).zip(faced.chunks_exact(V::LEN));
        for ((shares, losses), recent) in vectors.zip(recent.chunks_exact_mut(V::LEN)) {
            let (shares, losses) = (V::load(shares), V::load(losses));
            shares.mul_add(V::splat(emphasis), V::load(recent)).store(recent);
            sum = if sampled {
                V::select(actions.equals(action), losses, sum)
            } else {
                shares.mul_add(losses, sum)
            };
            actions = actions + (V::LEN / X::LEN) as f64;
        }
        let sum = if const { X::LEN == 1 } { X::splat(sum.sum()) } else { X::load(&sum.each()) };
        let [paid, offsets] = &mut marks.paid;
        (X::load(paid) + sum).store(paid);
        if losses.used > losses.width {
            (X::load(offsets) + X::load(&faced[losses.width * X::LEN..])).store(offsets);
        }
        Ok(Weighed { weights, marks, strategy })
    }
}

/// A learner's new weights, which the game has yet to take up.
pub(super) struct Weighed<'a> {
    weights: &'a [f64],
    marks: &'a mut Marks,
    strategy: &'a mut [f64],
}

impl Weighed<'_> {
    /// Makes them the strategy for `round`, and draws its action if the game is sampled.
    #[inline(always)]
    pub fn adopt<V: Lanes, X: Lanes>(self, round: u64, sampled: bool) {
        let Self { weights, marks, strategy } = self;
        if sampled {
            let [start, key] = &marks.stream;
            let actions = Stream { start: X::load(start).to_bits(), key: X::load(key).to_bits() };
            invert_each(weights, actions.uniform::<X>(round) * X::load(&marks.masses))
                .store(&mut marks.action);
        }
        let mass = spread::<V, X>(&marks.masses);
        if V::any(mass.below(f64::MIN_POSITIVE)) {
            return divide(weights, &marks.masses[..X::LEN], strategy);
        }
        let (inverse, (whole, rest)) =
            (V::splat(1.0) / mass, weights.split_at(weights.len() / V::LEN * V::LEN));
        for (out, weights) in strategy.chunks_exact_mut(V::LEN).zip(whole.chunks_exact(V::LEN)) {
            (V::load(weights) * inverse).store(out);
        }
        if X::LEN == 1 && !rest.is_empty() {
            (V::load_some(rest) * inverse).store(&mut strategy[whole.len()..]);
        }
    }
}

/// For masses so small that they have no inverse.
#[cold]
fn divide(weights: &[f64], masses: &[f64], out: &mut [f64]) {
    for ((out, weight), mass) in out.iter_mut().zip(weights).zip(masses.iter().cycle()) {
        *out = weight / mass;
    }
}
