//! Forecast feedback: the weights mix forecasts, and each expert is charged for doing worse than the mix.

mod backlog;
mod fixed;
mod guard;
mod lesson;
mod loss;
mod rounds;
mod session;
mod steps;

pub(crate) use backlog::Backlog;
pub(crate) use fixed::FixedMix;
pub(crate) use guard::{GUARD_NUMBERS, RECENT_ERROR};
pub use loss::ForecastLoss;
pub(crate) use rounds::Rounds;
pub(crate) use session::{Mixer, Session};
