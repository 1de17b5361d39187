//! The rules, one to a file: arithmetic on vectors of experts. Loops, threads and input are elsewhere.

pub mod ada_hedge;
pub mod ada_share;
pub mod boa;
pub mod exp3;
pub mod exp3s;
pub mod fixed_share;
pub mod ftpl;
pub mod general_hedge;
pub mod hedge;
pub mod log_share;
pub mod memory_share;
pub mod mlpol;
pub mod noise;
pub mod regret_matching;

pub(crate) mod adaptive;
pub(crate) mod affine;
pub(crate) mod exponential;
pub(crate) mod ledger;
pub(crate) mod pace;
pub(crate) mod prior;
pub(crate) mod rule;
pub(crate) mod tree;
