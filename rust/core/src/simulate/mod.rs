//! Learners against an environment, over many replications.

mod chunk;
mod environments;
mod measures;
mod plan;
mod replication;
mod workers;

pub use environments::{Cycle, Environment, Realization};
pub use measures::{Curves, Results};
pub use plan::{Entrant, Losses, Simulation, checkpoints, replicates_side_by_side};
pub use workers::Poll;
