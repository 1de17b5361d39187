//! Sweeps over the experts, a vector at a time.
//!
//! A rule says what happens to one vector, and what to gather from it:
//!
//! ```text
//! let (mass, paid) = sweep!(experts, |at| (Sum(at.get(WEIGHT)), Sum(at.get(WEIGHT) * at.loss())));
//! ```
//!
//! The [`Layout`] decides what a vector holds: several experts of one learner, or one expert of
//! several learners. So one text serves a lone learner and a batch.
#![allow(unsafe_code)]

mod at;
mod experts;
mod layout;
mod table;
mod task;
mod terms;
mod view;

pub(crate) use at::{At, CHARGE};
pub(crate) use experts::{Experts, sweep};
pub(crate) use layout::{Layout, Mask, TILE, unrolled};
pub(crate) use table::{Array, Section, Shape, Table, copy_strided};
pub(crate) use task::{FOUR_VECTORS, TWO_VECTORS, Task, perform};
pub(crate) use terms::{Any, Dot, First, Max, Min, Sum, Terms};
pub(crate) use view::{Column, Columns, Rows, View};
