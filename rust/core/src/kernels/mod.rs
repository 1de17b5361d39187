//! Single steps of the rules on a caller's own arrays, which hold one row or several.
//! Each checks all its input before it writes, and an error blames the row as its member.

mod checks;
mod leader;
mod lone;
mod rows;
mod steps;
mod vectors;

pub use checks::LOWEST_FLOOR;
pub use leader::perturbed_argmax;
pub use lone::{fixed_share_update, hedge_weights};
pub use steps::{fixed_share_update_rows, hedge_weights_rows, perturbation, perturbed_argmax_rows};
