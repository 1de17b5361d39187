//! What a rule provides. It is arithmetic on vectors of experts: the loops, threads and types are elsewhere.

use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::extent::Extent;
use crate::simd::math::{SMALL, TINY, exp_small, exp_tiny};
use crate::simd::{Column, Lanes, Shape, Team, exp};
use crate::table::Columns;

/// A rule's parameters. Their ranges have been checked, and the tuning done, by the caller.
#[derive(Clone, Default)]
pub struct Settings<'a> {
    pub n_experts: usize,
    pub seed: u64,
    pub numbers: HashMap<String, f64>,
    /// A normalised prior, or a leader rule's head starts.
    pub per_expert: Option<&'a [f64]>,
}

impl Settings<'_> {
    pub(crate) fn get(&self, name: &str) -> Option<f64> {
        self.numbers.get(name).copied()
    }

    pub(crate) fn require(&self, name: &str) -> Result<f64> {
        self.get(name).ok_or_else(|| Error::Invalid(format!("this rule needs {name}")))
    }
}

/// A rule's running numbers, by the names that they are saved under.
pub(crate) type Scalars<'a> = Vec<(&'static str, &'a mut f64)>;

pub(crate) trait Rule: Copy + Send + Sync + 'static {
    /// What a round gives: the loss paid, or something that merges into it.
    type Report: Report;

    /// The columns that the rule carries between rounds, beside the ledger, by their saved names.
    const STATE: &'static [(&'static str, Column)] = &[];
    /// The columns that a round overwrites.
    const SCRATCH: Columns = Columns::of(&[]);
    /// Whether a round is so cheap that, for few experts, it pays to keep them in registers.
    const IN_REGISTERS: bool = false;
    /// The fastest pace that `begin` may choose. Faster ones are not compiled.
    const FASTEST: Pace = Pace::Careful;
    /// How many rounds one `begin` holds for.
    const STRETCH: usize = usize::MAX;
    /// Rows in a block of a tile that plays alone: enough to repay `begin`, and 256 kB at most.
    const TILE_ROWS: usize = 32;
    /// Whether the rule has weights that a combiner can use.
    const COMBINES: bool = true;
    /// The largest first loss that its arithmetic can take; see `Limits::largest`.
    const LARGEST_LOSS: f64 = crate::limits::Limits::FINITE.largest;

    /// Prepares for `rounds` rounds whose losses lie in `extent`.
    #[inline(always)]
    fn begin<S: Shape>(&mut self, _team: &mut Team<S>, _extent: Extent, _rounds: usize) -> Pace {
        Pace::Careful
    }

    /// Plays one round and books its losses in the ledger. `PACE` is the [`Pace`] that `begin` chose.
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, round: u64) -> Self::Report;

    /// Writes weights for the coming round, up to a common factor, into [`Column::Work`]. With
    /// `sleepers`, only experts who have some confidence count, and they must not all underflow.
    /// Weights that are all 0 stand for equal ones.
    fn weigh<S: Shape>(&self, team: &mut Team<S>, round: u64, sleepers: bool);

    /// Learns from a combiner's charges, which are negated regrets, and returns the loss paid.
    #[inline(always)]
    fn charge<S: Shape>(&mut self, team: &mut Team<S>, extent: Extent, round: u64) -> f64 {
        self.begin(team, extent, 1);
        self.round::<S, CAREFUL>(team, round).paid()
    }

    fn scalars(&mut self) -> Scalars<'_> {
        Vec::new()
    }
}

/// One round's outcome among some of the experts.
pub(crate) trait Report: Copy + Default + Send {
    /// Whether experts do not affect one another, so that a tile of them can play many rounds
    /// alone and merge its reports with the other tiles' afterwards.
    const MERGES: bool;

    /// The loss paid, or NaN if no expert is left.
    fn paid(self) -> f64;
    fn merge(self, other: Self) -> Self;
}

impl Report for f64 {
    const MERGES: bool = false;

    #[inline(always)]
    fn paid(self) -> f64 {
        self
    }

    fn merge(self, _: Self) -> Self {
        unreachable!("rules that report a bare loss see all the experts at once")
    }
}

/// How much arithmetic a stretch of rounds needs. Every pace is accurate where it is chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// Exponents stay within [`TINY`].
    Gentle,
    /// Exponents stay within [`SMALL`].
    Brisk,
    /// Any losses at all. `round` must take this pace whatever `begin` chose.
    Careful,
}

pub(crate) const GENTLE: u8 = Pace::Gentle as u8;
pub(crate) const BRISK: u8 = Pace::Brisk as u8;
pub(crate) const CAREFUL: u8 = Pace::Careful as u8;

impl Pace {
    /// The cheapest pace for exp(-eta (loss - middle)).
    #[inline(always)]
    pub fn for_rate(eta: f64, extent: Extent) -> Self {
        match 0.5 * eta * extent.spread() {
            ..=TINY => Self::Gentle,
            ..=SMALL => Self::Brisk,
            _ => Self::Careful,
        }
    }

    #[inline(always)]
    pub fn exp<V: Lanes, const PACE: u8>(x: V) -> V {
        match PACE {
            GENTLE => exp_tiny(x),
            BRISK => exp_small(x),
            _ => exp(x),
        }
    }
}
