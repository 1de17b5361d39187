//! Online learning from expert advice, vectorised. `docs/architecture.md` is the map.
//!
//! Each of these groups of modules uses only the groups before it.
#![deny(unsafe_code)]

mod error;
mod simd;

mod memory;
mod moments;
mod random;
mod sampling;
mod threads;
mod two_floats;

mod sweep;

mod input;

pub mod rules;

mod group;

mod feedback;
mod lazy;

mod learners;
pub mod panel;

mod combiners;
pub mod games;
mod hindsight;
pub mod kernels;
pub mod simulate;

pub use combiners::{CombinerFigure, Combiners, Following, Forecasts};
pub use error::{Error, Result};
pub use feedback::forecast::ForecastLoss;
pub use hindsight::BestSequence;
pub use input::{Entries, Limits, Matrix, Values};
pub use learners::{Fields, Figure, History, Learners, RuleSpec, Spec, State, member_seed};
pub use simd::Level;
pub use threads::{pretend_cores, read_environment, thread_count};
