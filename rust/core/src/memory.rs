//! Allocation that reports failure instead of aborting.

use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

use crate::error::{Error, Result};
use crate::simd::WIDEST;

/// Values in a huge page.
const HUGE_PAGE: usize = 1 << 18;
/// From this many values (1 MB) a buffer gets pages of its own, so that they can be huge ones:
/// faulting in small pages costs as much as several rounds.
const MAPPED: usize = HUGE_PAGE / 2;
/// Values in a small page.
const PAGE: usize = 512;

pub(crate) fn zeros<T: bytemuck::Zeroable>(length: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(length).map_err(|()| Error::OutOfMemory(length as u128))
}

pub(crate) fn filled<T: Clone>(value: T, length: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(length).map_err(|_| Error::OutOfMemory(length as u128))?;
    values.resize(length, value);
    Ok(values)
}

/// Makes room to push `more` values.
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    values.try_reserve(more).map_err(|_| Error::OutOfMemory(values.len() as u128 + more as u128))
}

pub(crate) fn copied(values: &[f64]) -> Result<Vec<f64>> {
    let mut copy = zeros(values.len())?;
    copy.copy_from_slice(values);
    Ok(copy)
}

/// Checks that the system would grant this many values at once, without touching them.
pub(crate) fn check_room(count: usize, each: usize) -> Result<()> {
    let total = count as u128 * each as u128;
    let bytes = usize::try_from(total * 8).map_err(|_| Error::OutOfMemory(total))?;
    if total >= MAPPED as u128 {
        MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory(total))?;
    }
    Ok(())
}

/// For something that keeps growing: checks that a few times `bytes` would still leave room for the
/// small allocations that cannot report failure.
pub(crate) fn check_headroom(bytes: usize) -> Result<()> {
    check_room(1, HUGE_PAGE + bytes)
}

/// Zeroed values that start on a cache line and fill whole vectors.
pub(crate) enum Buffer {
    Heap { values: Vec<f64>, start: usize, length: usize },
    Mapped(MmapMut),
}

impl Default for Buffer {
    fn default() -> Self {
        Self::Heap { values: Vec::new(), start: 0, length: 0 }
    }
}

impl Buffer {
    pub fn new(length: usize) -> Result<Self> {
        let mut buffer = Self::untouched(length)?;
        // A fresh page that is read before it is written faults twice, interrupts every core, and is never huge.
        buffer[..length].iter_mut().step_by(PAGE).for_each(|value| *value = std::hint::black_box(0.0));
        Ok(buffer)
    }

    fn untouched(length: usize) -> Result<Self> {
        let too_large = || Error::OutOfMemory(length as u128);
        let length = length.checked_next_multiple_of(WIDEST).ok_or_else(too_large)?;
        if length < MAPPED {
            let values: Vec<f64> = zeros(length + WIDEST - 1)?;
            let start = values.as_ptr().addr().wrapping_neg() / 8 % WIDEST;
            return Ok(Self::Heap { values, start, length });
        }
        let pages = length.checked_next_multiple_of(HUGE_PAGE).and_then(|length| length.checked_mul(8));
        let map = MmapMut::map_anon(pages.ok_or_else(too_large)?).map_err(|_| too_large())?;
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
        Ok(Self::Mapped(map))
    }

    pub fn copy_of(values: &[f64]) -> Result<Self> {
        let mut buffer = Self::untouched(values.len())?;
        buffer[..values.len()].copy_from_slice(values);
        Ok(buffer)
    }

    /// At least `length` values, whose content is arbitrary.
    #[inline(always)]
    pub fn at_least(&mut self, length: usize) -> Result<&mut [f64]> {
        if self.len() < length {
            *self = Self::new(length)?;
        }
        Ok(self)
    }
}

impl Deref for Buffer {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        match self {
            Self::Heap { values, start, length } => &values[*start..][..*length],
            Self::Mapped(map) => bytemuck::cast_slice(map),
        }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f64] {
        match self {
            Self::Heap { values, start, length } => &mut values[*start..][..*length],
            Self::Mapped(map) => bytemuck::cast_slice_mut(map),
        }
    }
}
