//! Sparse rounds of a lone learner, in time that follows the entries and not the number of experts.
//!
//! The learner's table stays the whole truth. All that is here is an index to it, which may be dropped
//! at any time and built again in O(N).

mod fixed_share;
mod ftpl;
mod hedge;
mod ledger;
mod sums;
mod touched;
mod tournament;

pub(crate) use ledger::Ledger;

use crate::error::Result;
use crate::group::Group;
use crate::input::Entries;
use crate::memory::Buffer;
use crate::rules::exponential::MODERATE;
use crate::simd::{Lanes, exp, vectorized};

/// A rule that can play sparse rounds in less than O(N).
pub(crate) trait Lazy: Send + Sync {
    /// Whether its index can take losses of this size.
    fn takes(&self, group: &mut Group, magnitude: f64) -> bool;
    fn index(&self, group: &mut Group) -> Result<Box<dyn Index>>;

    /// Whether its choice can hang on the last bit of a total.
    fn breaks_ties(&self) -> bool {
        false
    }
}

pub(crate) trait Index: Send + Sync {
    /// Plays checked rounds, books their losses in the ledger, and writes the losses paid.
    fn play(&mut self, group: &mut Group, rounds: &Entries, paid: &mut [f64]) -> Result<()>;

    /// The first expert at whom the weights add up to more than `uniform`.
    fn choose(&mut self, group: &mut Group, uniform: f64) -> usize;
}

/// No round may move a log weight by more than this, or linear weights could leave a float's range.
const STEEPEST: f64 = 200.0;

fn suits_linear_weights(eta: f64, magnitude: f64) -> bool {
    eta * magnitude <= STEEPEST && magnitude < MODERATE
}

/// Each entry's exp(-eta loss).
fn decays<'a>(losses: &[f64], eta: f64, room: &'a mut Buffer) -> Result<&'a [f64]> {
    #[inline(always)]
    fn fill<V: Lanes>(losses: &[f64], eta: f64, out: &mut [f64]) {
        for (losses, out) in losses.chunks(V::LEN).zip(out.chunks_exact_mut(V::LEN)) {
            exp(V::load_some(losses) * -eta).store(out);
        }
    }
    let out = room.at_least(losses.len())?;
    vectorized!(fill::<Eight>(losses: &[f64], eta: f64, out: &mut [f64]));
    Ok(&room[..losses.len()])
}
