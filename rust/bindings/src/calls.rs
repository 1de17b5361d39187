//! What calls into the core have in common: errors, the GIL, and calling back into Python.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hedgerow_core::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// Winning the GIL back can take 5 ms, so it is released only for at least this many values.
pub const LONG_WORK: usize = 1 << 16;
/// A forked child may count a callback that no thread of its own will finish.
const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_secs(1);

// Both change only under the GIL.
static EXITING: AtomicBool = AtomicBool::new(false);
static CALLBACKS: AtomicUsize = AtomicUsize::new(0);

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) | Error::OfMember { problem: message, .. } => PyValueError::new_err(message),
        Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        Error::NoThread(_) => PyRuntimeError::new_err(error.to_string()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

/// As [`raise`], and names the member or the row that is at fault.
pub fn raise_naming(noun: &str, error: Error) -> PyErr {
    let Error::OfMember { member, problem } = error else { return raise(error) };
    let raised = PyValueError::new_err(format!("{noun} {member}, {problem}"));
    Python::attach(|py| raised.value(py).setattr(noun, member)).err().unwrap_or(raised)
}

pub fn raise_in_batch(error: Error) -> PyErr {
    raise_naming("member", error)
}

/// Runs `work` on about `size` values, and lets other threads run meanwhile if that is long.
#[inline]
pub fn compute<T: Send>(py: Python, size: usize, work: impl FnOnce() -> T + Send) -> T {
    if size >= LONG_WORK { py.detach(work) } else { work() }
}

/// Looks for signals, and tells `progress` how many more rounds are done.
pub fn report(py: Python, progress: Option<&Py<PyAny>>, rounds: u64) -> PyResult<()> {
    py.check_signals()?;
    let Some(progress) = progress.filter(|_| !EXITING.load(Relaxed)) else { return Ok(()) };
    CALLBACKS.fetch_add(1, Relaxed);
    let outcome = progress.call1(py, (rounds,));
    CALLBACKS.fetch_sub(1, Relaxed);
    outcome.map(drop)
}

/// For `atexit`. Python ends a daemon thread by unwinding it, which aborts if Rust is on its stack.
#[pyfunction]
pub fn end_callbacks(py: Python) {
    EXITING.store(true, Relaxed);
    let start = Instant::now();
    while CALLBACKS.load(Relaxed) > 0 && start.elapsed() < LONGEST_WAIT_AT_EXIT {
        py.detach(|| std::thread::sleep(Duration::from_millis(1)));
    }
}
