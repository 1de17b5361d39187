//! One round to predict or to learn from, whether it comes from a block or from the backlog.

use crate::simd::Lanes;

#[derive(Clone, Copy)]
pub(super) struct Lesson<'a, X: Lanes = f64> {
    pub round: X,
    pub outcome: X,
    /// These may run on past the last expert.
    pub forecasts: &'a [f64],
    pub awake: Option<&'a [f64]>,
}
