//! Single steps of the rules on a caller's own arrays, which hold one row or several.
//! Each checks all its input before it writes, and an error blames the row as its member.

mod checks;
mod rows;
mod steps;

pub use checks::LOWEST_FLOOR;
pub use steps::{fixed_share_update, hedge_weights, perturbation, perturbed_argmax};
