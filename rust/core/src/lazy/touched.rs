//! Which experts need attention.

use crate::error::Result;
use crate::memory;

/// Attending to one expert costs about as much as a pass over this many.
const SCATTERED: usize = 32;

pub(super) struct Touched {
    experts: Vec<i64>,
    /// Set once a pass over all the experts would be quicker than the list.
    everyone: bool,
}

impl Touched {
    pub fn new(width: usize, everyone: bool) -> Result<Self> {
        let mut experts = memory::zeros(width / SCATTERED)?;
        experts.clear();
        Ok(Self { experts, everyone })
    }

    #[inline(always)]
    pub fn note(&mut self, experts: &[i64]) {
        if self.everyone || experts.len() > self.experts.capacity() - self.experts.len() {
            self.everyone = true;
        } else {
            self.experts.extend_from_slice(experts);
        }
    }

    /// Those noted since the last time, some perhaps repeatedly, or `None` for everyone.
    pub fn take(&mut self) -> Option<impl Iterator<Item = usize>> {
        let experts = self.experts.drain(..).map(|expert| expert as usize);
        (!std::mem::take(&mut self.everyone)).then_some(experts)
    }
}
