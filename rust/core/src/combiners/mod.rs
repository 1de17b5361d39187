//! Combiners of one kind: learners whose weights mix forecasts. A lone combiner is the case of one.

mod driver;
mod follow;
mod predict;
mod run;
mod store;

pub use follow::Following;
pub use run::Forecasts;
pub use store::{CombinerFigure, Combiners};
