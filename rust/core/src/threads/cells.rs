//! Lets threads write to entries of one array that lie among one another's.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy)]
pub(crate) struct Cells<'a>(&'a [AtomicU64]);

impl<'a> Cells<'a> {
    pub fn of(values: &'a mut [f64]) -> Self {
        const { assert!(align_of::<AtomicU64>() == align_of::<f64>()) };
        // SAFETY: the two types have one layout and take any bits, and the borrow is exclusive.
        Self(unsafe { std::slice::from_raw_parts(values.as_mut_ptr().cast(), values.len()) })
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: f64) {
        self.0[index].store(value.to_bits(), Relaxed);
    }
}
