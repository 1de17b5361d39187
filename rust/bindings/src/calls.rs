//! What calls into the core have in common: errors, exclusive use, the GIL, Ctrl-C and progress.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use hedgerow_core::{Error, Poll};
use pyo3::exceptions::{PyException, PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// Winning the GIL back can take 5 ms, so it is released only for at least this many values.
pub const LONG_WORK: usize = 1 << 16;
const POLL_EVERY: Duration = Duration::from_millis(100);

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        Error::NoThread(_) => PyRuntimeError::new_err(error.to_string()),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

#[inline]
pub fn lock<T>(shared: &Mutex<T>) -> PyResult<MutexGuard<'_, T>> {
    shared.try_lock().map_err(|_| {
        PyRuntimeError::new_err(
            "this learner is in use by another call; give each thread its own, or use a lock",
        )
    })
}

/// A call that may take long. It lets other threads run, and stops for signals.
pub struct LongCall {
    progress: Option<Py<PyAny>>,
    last_poll: Instant,
    unreported: u64,
    /// Whether the call stopped between rounds for a reason that is not its input's fault.
    interrupted: bool,
}

impl LongCall {
    pub fn new(progress: Option<Py<PyAny>>) -> Self {
        Self { progress, last_poll: Instant::now(), unreported: 0, interrupted: false }
    }

    /// Looks for signals, and passes on the rounds done since the last report.
    pub fn report(&mut self, py: Python) -> PyResult<()> {
        self.last_poll = Instant::now();
        let rounds = std::mem::take(&mut self.unreported);
        let outcome = py.check_signals().and_then(|()| match &self.progress {
            Some(progress) => progress.call1(py, (rounds,)).map(drop),
            None => Ok(()),
        });
        outcome.inspect_err(|_| self.interrupted = true)
    }

    /// Runs `work` on about `size` values.
    pub fn run<T: Send>(
        &mut self,
        py: Python,
        size: usize,
        work: impl FnOnce(Poll) -> hedgerow_core::Result<T> + Send,
    ) -> PyResult<T> {
        let mut reason = None;
        let polled = || {
            work(&mut |rounds| {
                self.unreported += rounds;
                if self.last_poll.elapsed() >= POLL_EVERY {
                    // A daemon thread may outlive the interpreter, and `attach` would then panic.
                    reason = Python::try_attach(|py| self.report(py)).and_then(Result::err);
                }
                if reason.is_some() { Err(Error::Interrupted) } else { Ok(()) }
            })
        };
        let outcome = if size >= LONG_WORK { py.detach(polled) } else { polled() };
        outcome.map_err(|error| reason.unwrap_or_else(|| raise(error)))
    }

    /// Applies `change`, and undoes it after an error. An interruption keeps the rounds finished.
    pub fn atomically<T>(
        mut self,
        py: Python,
        state: &mut T,
        snapshot: fn(&mut T) -> T,
        change: impl FnOnce(&mut Self, &mut T) -> PyResult<()>,
    ) -> PyResult<()> {
        let before = snapshot(state);
        change(&mut self, state).inspect_err(|error| {
            if !self.interrupted && error.is_instance_of::<PyException>(py) {
                *state = before;
            }
        })?;
        self.report(py)
    }
}
