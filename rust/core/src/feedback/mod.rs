//! How rules are played. Each kind of feedback wraps a rule in a [`Player`], so that the learners
//! above are compiled once, and not once for each rule.

pub(crate) mod bandit;
mod choices;
pub(crate) mod forecast;
pub(crate) mod full;
mod player;
mod tiles;
mod turns;

pub(crate) use choices::Choices;
pub(crate) use player::{Declaration, InTiles, Observer, Player};
pub(crate) use tiles::{SOLO_TILE, Span};
pub(crate) use turns::{TurnTaker, Turns, WithTurns};
