//! The kernels as C functions, for compiled loops. They need no GIL.
//!
//! An array is its start and its length. Each function returns 0 and writes its result, or returns a
//! [`Failure`] and leaves a message. Numba's caches hold calls by name, so a name never changes its signature.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use hedgerow_core::{Error, Result, kernels};
use pyo3::prelude::*;

use crate::arrays::{lent, lent_beside};

/// Python's exception for each is in `_numba/calls.py`.
#[repr(i32)]
enum Failure {
    Value = 1,
    Memory,
    Runtime,
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

#[cold]
fn fail(failure: Failure, message: String) -> i32 {
    MESSAGE.set(CString::new(message).unwrap_or_default());
    failure as i32
}

#[cold]
fn refuse(error: Error, has_rows: bool) -> i32 {
    match error {
        Error::OfMember { member, problem } if has_rows => {
            fail(Failure::Value, format!("row {member}, {problem}"))
        }
        Error::Invalid(_) | Error::OfMember { .. } => fail(Failure::Value, error.to_string()),
        Error::OutOfMemory(_) => fail(Failure::Memory, error.to_string()),
        Error::NoThread(_) | Error::Interrupted => fail(Failure::Runtime, error.to_string()),
    }
}

#[inline(always)]
fn guarded<const HAS_ROWS: bool>(kernel: impl FnOnce() -> Result<()>) -> i32 {
    catch_unwind(AssertUnwindSafe(|| kernel().map_or_else(|error| refuse(error, HAS_ROWS), |()| 0)))
        .unwrap_or_else(|_| fail(Failure::Runtime, "a kernel panicked, which is a fault in hedgerow".into()))
}

/// The message of this thread's latest failure, which lasts until its next.
extern "C" fn message(length: &mut usize) -> *const c_char {
    MESSAGE.with_borrow(|message| {
        *length = message.count_bytes();
        message.as_ptr()
    })
}

// SAFETY, for all that follow: each array is valid for its length during the call. Rates and results
// overlap no other array.

unsafe extern "C" fn hedge_weights(losses: *const f64, n: usize, eta: f64, out: *mut f64, m: usize) -> i32 {
    guarded::<false>(|| unsafe {
        let losses = lent(losses, n, "cumulative_losses")?;
        kernels::hedge_weights(losses, eta, lent_beside(out, m, "out", losses)?)
    })
}

unsafe extern "C" fn fixed_share_update(
    weights: *mut f64,
    n: usize,
    losses: *const f64,
    m: usize,
    eta: f64,
    alpha: f64,
    paid: &mut f64,
) -> i32 {
    guarded::<false>(|| unsafe {
        let losses = lent(losses, m, "losses")?;
        *paid = kernels::fixed_share_update(lent_beside(weights, n, "weights", losses)?, losses, eta, alpha)?;
        Ok(())
    })
}

unsafe extern "C" fn perturbed_argmax(
    payoffs: *const f64,
    n: usize,
    perturbation: *const f64,
    m: usize,
    leader: &mut usize,
) -> i32 {
    guarded::<false>(|| unsafe {
        let payoffs = lent(payoffs, n, "cumulative_payoffs")?;
        *leader = kernels::perturbed_argmax(payoffs, lent(perturbation, m, "perturbation")?)?;
        Ok(())
    })
}

unsafe extern "C" fn hedge_weights_rows(
    losses: *const f64,
    n: usize,
    eta: *const f64,
    rows: usize,
    out: *mut f64,
    m: usize,
) -> i32 {
    guarded::<true>(|| unsafe {
        let losses = lent(losses, n, "cumulative_losses")?;
        kernels::hedge_weights_rows(losses, lent(eta, rows, "eta")?, lent_beside(out, m, "out", losses)?)
    })
}

unsafe extern "C" fn fixed_share_update_rows(
    weights: *mut f64,
    n: usize,
    losses: *const f64,
    m: usize,
    eta: *const f64,
    etas: usize,
    alpha: *const f64,
    alphas: usize,
    paid: *mut f64,
    rows: usize,
) -> i32 {
    guarded::<true>(|| unsafe {
        let (losses, paid) = (lent(losses, m, "losses")?, lent_beside(paid, rows, "the output", &[])?);
        let (eta, alpha) = (lent(eta, etas, "eta")?, lent(alpha, alphas, "alpha")?);
        kernels::fixed_share_update_rows(
            lent_beside(weights, n, "weights", losses)?,
            losses,
            eta,
            alpha,
            paid,
        )
    })
}

unsafe extern "C" fn perturbed_argmax_rows(
    payoffs: *const f64,
    n: usize,
    perturbation: *const f64,
    m: usize,
    leaders: *mut i64,
    rows: usize,
) -> i32 {
    guarded::<true>(|| unsafe {
        let (payoffs, leaders) =
            (lent(payoffs, n, "cumulative_payoffs")?, lent_beside(leaders, rows, "the output", &[])?);
        kernels::perturbed_argmax_rows(payoffs, lent(perturbation, m, "perturbation")?, leaders)
    })
}

/// The address of each C function, by its name.
#[pyfunction]
pub fn c_kernels() -> HashMap<&'static str, usize> {
    macro_rules! addresses {
        ($($function:ident),*) => {
            HashMap::from([$((stringify!($function), ($function as *const ()).expose_provenance())),*])
        };
    }
    addresses!(
        message,
        hedge_weights,
        fixed_share_update,
        perturbed_argmax,
        hedge_weights_rows,
        fixed_share_update_rows,
        perturbed_argmax_rows
    )
}
