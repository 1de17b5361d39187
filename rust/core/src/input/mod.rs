//! A caller's losses on their way to a rule: read, scanned, checked, and rid of large offsets.

mod entries;
mod interval;
mod limits;
mod matrix;
mod offset;
mod reader;

pub use entries::Entries;
pub use interval::Interval;
pub use limits::Limits;
pub(crate) use limits::{Checks, LARGEST_LOSS};
pub(crate) use matrix::MOST_ROWS;
pub use matrix::{Matrix, Values};
pub(crate) use offset::{Levelled, NEAR, Offset};
pub(crate) use reader::Reader;

pub(crate) use block::Block;
mod block;
