//! Online learning from expert advice, vectorised. `docs/architecture.md` is the map.
#![deny(unsafe_code)]

mod bandits;
mod combiner;
mod curve;
mod driver;
pub mod environments;
mod error;
mod extent;
mod hindsight;
pub mod kernels;
mod learner;
mod ledger;
mod limits;
mod matrix;
mod memory;
mod offset;
mod random;
mod rule;
mod rules;
mod run;
mod sampling;
mod simd;
pub mod simulation;
mod state;
mod strategy;
mod table;
mod threads;

pub use combiner::{Combiner, ForecastLoss, Forecasts, Score};
pub use error::{Error, Result};
pub use hindsight::BestSequence;
pub use learner::Learner;
pub use matrix::{Matrix, Values};
pub use rule::Settings;
pub use rules::perturbation;
pub use run::History;
pub use simd::level::Level;
pub use state::{Fields, State};
pub use threads::{read_environment, thread_count};
