//! A learner's specification, and the registry of rules that builds one from it.

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::feedback::bandit::Bandit;
use crate::feedback::forecast::Mixer;
use crate::feedback::{Declaration, InTiles, Observer, Player, TurnTaker};
use crate::group::{BOOKS, Book, Group, NO_ACTION};
use crate::input::{Checks, Limits};
use crate::lazy::Lazy;
use crate::rules::ada_hedge::AdaHedge;
use crate::rules::fixed_share::FixedShare;
use crate::rules::general_hedge::GeneralHedge;
use crate::rules::hedge::Hedge;
use crate::rules::ledger::CARRY_EVERY;
use crate::rules::memory_share::MemoryShare;
use crate::rules::regret_matching::RegretMatching;
use crate::rules::rule::{BanditFeedback, ForecastFeedback, FullFeedback, Numbers, Rule, Separable, Start};
use crate::rules::{self, tree};
use crate::simd::Lanes;
use crate::sweep::{Array, Shape, Table};

/// A rule by its name, with its parameters.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleSpec {
    Hedge(rules::hedge::Spec),
    GeneralHedge(rules::general_hedge::Spec),
    AdaHedge(rules::ada_hedge::Spec),
    FixedShare(rules::fixed_share::Spec),
    AdaShare(rules::ada_share::Spec),
    MemoryShare(rules::memory_share::Spec),
    LogShare(rules::log_share::Spec),
    Ftpl(rules::ftpl::Spec),
    FreshFtpl(rules::ftpl::Spec),
    Mlpol(rules::mlpol::Spec),
    Boa(rules::boa::Spec),
    RegretMatching(rules::regret_matching::Spec),
    Exp3(rules::exp3::Spec),
    Exp3s(rules::exp3s::Spec),
}

pub struct Spec<'a> {
    pub rule: RuleSpec,
    pub n_experts: usize,
    /// A normalised prior, or a leader rule's head starts or tickets.
    pub per_expert: Option<&'a [f64]>,
    pub limits: Limits,
}

impl Spec<'_> {
    /// The rule with all the feedback that it takes, and the table of one learner that has no seed yet.
    pub(super) fn build(&self) -> Result<(Kind, Table)> {
        Ok(match &self.rule {
            RuleSpec::Hedge(spec) => self.full::<Hedge>(spec)?.mixing().lazy().in_tiles().in_turns().into(),
            RuleSpec::GeneralHedge(spec) => self.full::<GeneralHedge>(spec)?.mixing().into(),
            RuleSpec::AdaHedge(spec) => self.full::<AdaHedge>(spec)?.mixing().in_turns().into(),
            RuleSpec::FixedShare(spec) => self.full::<FixedShare>(spec)?.mixing().lazy().into(),
            RuleSpec::AdaShare(spec) => self.full::<rules::ada_share::AdaShare>(spec)?.mixing().into(),
            RuleSpec::MemoryShare(spec) => self.full::<MemoryShare>(spec)?.mixing().into(),
            RuleSpec::LogShare(spec) => self.full::<rules::log_share::LogShare>(spec)?.mixing().into(),
            RuleSpec::Ftpl(spec) => self.full::<rules::ftpl::Ftpl<false>>(spec)?.lazy().in_tiles().into(),
            RuleSpec::FreshFtpl(spec) => self.full::<rules::ftpl::Ftpl<true>>(spec)?.in_tiles().into(),
            RuleSpec::Mlpol(spec) => self.full::<rules::mlpol::MLpol>(spec)?.mixing().into(),
            RuleSpec::Boa(spec) => self.full::<rules::boa::Boa>(spec)?.mixing().into(),
            RuleSpec::RegretMatching(spec) => self.full::<RegretMatching>(spec)?.mixing().in_turns().into(),
            RuleSpec::Exp3(spec) => self.bandit::<rules::exp3::Exp3>(spec)?.into(),
            RuleSpec::Exp3s(spec) => self.bandit::<rules::exp3s::Exp3S>(spec)?.into(),
        })
    }

    fn full<R: FullFeedback>(&self, spec: &R::Spec) -> Result<Built<R>> {
        self.start(spec, Declaration::of::<R>(None), |rule| Box::new(rule))
    }

    fn bandit<R: BanditFeedback>(&self, spec: &R::Spec) -> Result<Built<R>> {
        let mut built =
            self.start(spec, Declaration::of::<R>(Some(R::LEAVES)), |rule: R| Box::new(Bandit(rule)))?;
        built.kind.observer = Some(Box::new(Bandit(built.rule)));
        built.kind.tiles = Some(Box::new(Bandit(built.rule)));
        Ok(built)
    }

    fn start<R: Rule>(
        &self,
        spec: &R::Spec,
        declaration: Declaration,
        player: fn(R) -> Box<dyn Player>,
    ) -> Result<Built<R>> {
        let Self { n_experts: width, per_expert, limits, .. } = *self;
        if width == 0 || per_expert.is_some_and(|values| values.len() != width) {
            return Err(Error::Invalid("a learner needs experts, and a prior for each or for none".into()));
        } else if limits.ceiling.is_some() != declaration.leaves.is_some() {
            return Err(Error::Invalid(
                "a bandit needs a ceiling on its losses, and no other rule takes one".into(),
            ));
        }
        let nodes = if declaration.leaves.is_some() { tree::length(width) } else { 0 };
        let shape = Shape { members: 1, lanes: 1, width, numbers: BOOKS + R::NUMBERS.len(), nodes };
        let mut table = Table::new(shape, declaration.carried.and(declaration.seeded))?;
        let mut start =
            Start { n_experts: width, per_expert, numbers: Numbers::default(), table: &mut table };
        let (rule, numbers) = (R::new(spec, &mut start)?, start.numbers);

        let values = table.write(Array::Numbers)?;
        numbers.store::<R>(&mut values[BOOKS..]);
        for (book, value) in [
            (Book::RoundsUntilCarry, CARRY_EVERY as f64),
            (Book::LowestLoss, f64::INFINITY),
            (Book::HighestLoss, f64::NEG_INFINITY),
            (Book::Action, NO_ACTION),
            (Book::WidestSpread, limits.spread),
            (Book::Ceiling, limits.ceiling.unwrap_or(f64::INFINITY)),
        ] {
            values[book as usize] = value;
        }
        let (player, infinite) = (player(rule), limits.infinite);
        Ok(Built {
            rule,
            table,
            kind: Kind {
                player,
                declaration,
                infinite,
                tiles: None,
                observer: None,
                mixer: None,
                lazy: None,
                turn_taker: None,
            },
        })
    }
}

/// What the learners of one table have in common: their rule, and the feedback that it takes.
pub(crate) struct Kind {
    pub player: Box<dyn Player>,
    pub tiles: Option<Box<dyn InTiles>>,
    pub observer: Option<Box<dyn Observer>>,
    pub mixer: Option<Box<dyn Mixer>>,
    pub lazy: Option<Box<dyn Lazy>>,
    pub turn_taker: Option<Box<dyn TurnTaker>>,
    pub declaration: Declaration,
    pub infinite: bool,
}

impl Kind {
    pub fn is_bandit(&self) -> bool {
        self.observer.is_some()
    }

    #[inline(always)]
    pub fn checks<X: Lanes>(&self, group: &Group) -> Checks<X> {
        let (spread, ceiling) = (group.get(Book::WidestSpread), group.get(Book::Ceiling));
        Checks { largest: self.declaration.largest_loss, infinite: self.infinite, spread, ceiling }
    }
}

struct Built<R> {
    rule: R,
    kind: Kind,
    table: Table,
}

impl<R: ForecastFeedback> Built<R> {
    fn mixing(mut self) -> Self {
        self.kind.mixer = Some(Box::new(self.rule));
        self
    }

    /// Any rule plays games without this. It makes small ones faster, and the build slower.
    fn in_turns(mut self) -> Self {
        self.kind.turn_taker = Some(Box::new(self.rule));
        self
    }
}

impl<R: Lazy + Rule> Built<R> {
    fn lazy(mut self) -> Self {
        self.kind.lazy = Some(Box::new(self.rule));
        self
    }
}

impl<R: Separable> Built<R> {
    fn in_tiles(mut self) -> Self {
        self.kind.tiles = Some(Box::new(self.rule));
        self
    }
}

impl<R> From<Built<R>> for (Kind, Table) {
    fn from(built: Built<R>) -> Self {
        (built.kind, built.table)
    }
}
