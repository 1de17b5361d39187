//! What a rule provides: a declaration of its state, and one small trait for each kind of feedback.
//!
//! A value of a rule's type holds only options, such as whether there is a prior. All that may differ
//! between the learners of a batch is in its columns and numbers.

use std::fmt::Debug;
use std::ops::{Index, IndexMut};

use super::affine::Affine;
use super::pace::{CAREFUL, Pace};
use super::tree::Tree;
use crate::error::Result;
use crate::input::{Interval, LARGEST_LOSS};
use crate::simd::Lanes;
use crate::sweep::{Array, Column, Columns, Experts, Layout, Table, unrolled};

// The columns that any rule may meet.
/// An expert's cumulative loss is `TOTAL + RECENT`. See the ledger.
pub const TOTAL: Column = Column::new(0);
pub const RECENT: Column = Column::new(1);
/// Where [`FullFeedback::weigh`] leaves the weights. A rule that declares it may use it as scratch.
pub const WEIGHT: Column = Column::new(2);
/// How far each forecaster is awake, from 0 to 1. It exists only where there are `sleepers`.
pub const CONFIDENCE: Column = Column::new(3);
/// What an expert is booked with beyond the ledger, which no rule reads. It exists only where a saved
/// state brings it: a rule that weighs by the ledger needs it once its experts have changed.
pub const HANDICAP: Column = Column::new(6);
/// Those from here on are each rule's own.
const FIRST_OWN_COLUMN: usize = 7;

const MOST_NUMBERS: usize = 6;

/// A rule's own column, counting from 0.
pub const fn column(number: usize) -> Column {
    Column::new(FIRST_OWN_COLUMN + number)
}

/// One of a learner's single numbers, by its place in [`Rule::NUMBERS`].
#[derive(Clone, Copy)]
pub struct Number(pub usize);

/// How long a column or a number lasts.
#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
    /// It changes from round to round, and is saved under this name.
    Saved(&'static str),
    /// It follows from the parameters. Such a column exists only if `new` asks for it.
    Fixed,
    /// It follows from the seed.
    Seeded,
    /// A column that means nothing between rounds.
    Scratch,
}

pub trait Rule: Copy + Debug + Send + Sync + 'static {
    /// Its parameters. The caller has checked their ranges, and done any tuning.
    type Spec;

    const COLUMNS: &[(Column, Kept)] = &[];
    const NUMBERS: &[Kept] = &[];
    /// The largest first loss that its arithmetic can take.
    const LARGEST_LOSS: f64 = LARGEST_LOSS;

    fn new(spec: &Self::Spec, start: &mut Start) -> Result<Self>;
}

impl Kept {
    /// The columns that are declared in this way, whatever their names.
    pub const fn among(self, columns: &[(Column, Kept)]) -> Columns {
        let [(column, kept), rest @ ..] = columns else { return Columns::NONE };
        match (self, kept) {
            (Self::Saved(_), Self::Saved(_))
            | (Self::Fixed, Self::Fixed)
            | (Self::Seeded, Self::Seeded)
            | (Self::Scratch, Self::Scratch) => self.among(rest).and(Columns::of(&[*column])),
            _ => self.among(rest),
        }
    }
}

/// A new learner, whose columns and numbers are all 0 until its rule sets them.
pub struct Start<'a> {
    pub n_experts: usize,
    /// A normalised prior, or a leader rule's head starts or tickets.
    pub per_expert: Option<&'a [f64]>,
    pub numbers: Numbers<f64>,
    pub(crate) table: &'a mut Table,
}

impl Start<'_> {
    pub fn column(&mut self, column: Column) -> Result<&mut [f64]> {
        Ok(&mut self.table.write(Array::Column(column))?[..self.n_experts])
    }

    /// A bandit's tree.
    pub fn tree(&mut self) -> Result<Tree<&mut [f64]>> {
        Ok(Tree::new(self.table.write(Array::Nodes)?, self.n_experts))
    }
}

/// The numbers of one learner, or of one in each lane.
#[derive(Clone, Copy, Default)]
pub struct Numbers<X>([X; MOST_NUMBERS]);

impl<X: Lanes> Numbers<X> {
    #[inline(always)]
    pub fn load<R: Rule>(values: &[f64]) -> Self {
        const { assert!(R::NUMBERS.len() <= MOST_NUMBERS, "raise MOST_NUMBERS") };
        let (mut numbers, values) = ([X::splat(0.0); MOST_NUMBERS], &values[..R::NUMBERS.len() * X::LEN]);
        unrolled!(R::NUMBERS.len(), |number| numbers[number] = X::load(&values[number * X::LEN..]));
        Self(numbers)
    }

    #[inline(always)]
    pub fn store<R: Rule>(&self, values: &mut [f64]) {
        let values = &mut values[..R::NUMBERS.len() * X::LEN];
        unrolled!(R::NUMBERS.len(), |number| self.0[number].store(&mut values[number * X::LEN..]));
    }

    /// These numbers where `mask` holds, and the others elsewhere.
    #[inline(always)]
    pub fn or_else<R: Rule>(mut self, mask: X::Mask, others: Self) -> Self {
        unrolled!(R::NUMBERS.len(), |number| self.0[number] =
            X::select(mask, self.0[number], others.0[number]));
        self
    }
}

impl Numbers<f64> {
    #[inline(always)]
    pub fn splat<X: Lanes>(self) -> Numbers<X> {
        let mut numbers = [X::splat(0.0); MOST_NUMBERS];
        unrolled!(MOST_NUMBERS, |number| numbers[number] = X::splat(self.0[number]));
        Numbers(numbers)
    }
}

impl<X> Index<Number> for Numbers<X> {
    type Output = X;

    #[inline(always)]
    fn index(&self, number: Number) -> &X {
        &self.0[number.0]
    }
}

impl<X> IndexMut<Number> for Numbers<X> {
    #[inline(always)]
    fn index_mut(&mut self, number: Number) -> &mut X {
        &mut self.0[number.0]
    }
}

/// Where a learner stands, beside its columns.
#[derive(Clone, Copy)]
pub struct Now<R: FullFeedback, X: Lanes> {
    /// The coming round, counting from 0.
    pub round: X,
    pub numbers: Numbers<X>,
    pub notes: R::Notes<X>,
}

/// What is known of the coming rounds before they are played.
#[derive(Clone, Copy)]
pub struct Outlook<X> {
    pub rounds: usize,
    /// It holds all their losses.
    pub interval: Interval<X>,
    /// Every loss is 0 or 1.
    pub binary: bool,
}

/// A rule that sees every expert's loss.
pub trait FullFeedback: Rule {
    /// What `begin` and one round hand to the next. They are never saved.
    type Notes<X: Lanes>: Copy + Default;

    /// For how many experts at most a round is so cheap that it pays to keep them in registers.
    const IN_REGISTERS: usize = 0;
    /// The paces that `begin` may choose, beside the careful one. Others are not compiled. The brisk
    /// one is among them, if any is, and may be played in place of the gentle or the steady one.
    const PACES: &[Pace] = &[];
    /// What a sweep costs, in sweeps of Hedge. A dearer one repays threads for fewer experts.
    const COST: usize = 1;

    /// Takes on a seed, which is given as its bits.
    #[inline(always)]
    fn seed<L: Layout>(self, _experts: &mut Experts<L>, _numbers: &mut Numbers<L::X>, _seed: L::X) {}

    /// Prepares for some rounds. Returns their pace, and for how many of them it holds.
    #[inline(always)]
    fn begin<L: Layout>(
        self,
        _experts: &mut Experts<L>,
        _now: &mut Now<Self, L::X>,
        outlook: Outlook<L::X>,
    ) -> (Pace, usize) {
        (Pace::Careful, outlook.rounds)
    }

    /// Plays one round at the pace that `begin` chose, and books its losses in the ledger.
    /// Returns the loss paid, or NaN if no expert is left.
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X;

    /// Writes weights for the coming round, up to a common factor, into [`WEIGHT`]. With `sleepers`,
    /// only experts who have some confidence count, and they must not all underflow. Weights that are
    /// all 0 stand for equal ones.
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>, sleepers: bool);

    /// Between the rounds of a stretch, the expert who gets all the weight, if that is known.
    #[inline(always)]
    fn leader<X: Lanes, const PACE: u8>(self, _now: &Now<Self, X>) -> Option<X> {
        None
    }

    /// As `weigh`, between the rounds of a stretch, which it must not disturb.
    #[inline(always)]
    fn show<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>) {
        self.weigh(experts, now, false);
    }
}

/// A rule whose weights can mix forecasts.
pub trait ForecastFeedback: FullFeedback {
    /// The same for a combiner's round with the usual options and no guard, which then gets a loop of its own.
    const MIXES_IN_REGISTERS: usize = 0;
    /// Whether its other rounds stay in registers too, which takes three times as long to build.
    const WITH_ANY_OPTIONS: bool = false;

    /// Learns from a combiner's charges, which are negated regrets, and returns the loss paid.
    #[inline(always)]
    fn charge<L: Layout>(
        self,
        experts: &mut Experts<L>,
        now: &mut Now<Self, L::X>,
        interval: Interval<L::X>,
    ) -> L::X {
        self.begin(experts, now, Outlook { rounds: 1, interval, binary: false });
        self.round::<L, CAREFUL>(experts, now)
    }
}

/// A rule whose experts do not affect one another, so that a tile of them can play many rounds alone.
pub trait Separable: FullFeedback {
    /// One round's outcome among some of a lone learner's experts.
    type Report: Copy + Default + Send;

    fn report<X: Lanes>(now: &Now<Self, X>, paid: X) -> Self::Report;
    fn merge(left: Self::Report, right: Self::Report) -> Self::Report;
    /// The loss paid, or NaN if no expert is left.
    fn paid(report: Self::Report) -> f64;
}

/// A rule that sees only the loss of the arm that it drew. Its weights are the leaves of a tree, under
/// an [`Affine`] map with a prior of 1 for each arm.
pub trait BanditFeedback: Rule {
    /// The name that the tree's leaves are saved under.
    const LEAVES: &str;

    fn affine(numbers: &Numbers<f64>) -> Affine;
    /// One over an arm's probability.
    fn odds(numbers: &Numbers<f64>, tree: &Tree<&mut [f64]>, arm: usize) -> f64;
    /// Takes in an estimate of one arm's loss. `own` is the rule's first column, if it has one.
    fn learn<V: Lanes>(
        numbers: &mut Numbers<f64>,
        tree: &mut Tree<&mut [f64]>,
        own: &mut [f64],
        arm: usize,
        estimate: f64,
    );
}
