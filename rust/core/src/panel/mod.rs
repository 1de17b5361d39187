//! Puts the rows of a long frame in order: what each group predicts and learns, and when.
//!
//! A row has a group and a *stamp*, which is its time with the time of its issue. Both are numbers
//! from 0, given in the order in which they first appeared.

mod buckets;
mod calendar;
mod ledger;
mod numbering;
mod plan;
mod schedule;
mod uncross;

pub use numbering::{number_pairs, number_texts};
pub use plan::{Errand, PanelRows, Past, Plan};
pub use schedule::{Schedule, Step};
pub use uncross::uncross;
