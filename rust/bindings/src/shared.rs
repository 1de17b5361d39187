//! State that several Python threads may reach, and that a long call changes whole or not at all.
//!
//! A long call is a `with` block in Python, in which the core plays for a moment at a time. The
//! lock is free in between, so another thread or a signal handler can read the rounds finished.

use std::sync::{Mutex, MutexGuard};

use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

pub struct Shared<T> {
    held: Mutex<Held<T>>,
    /// Taken on the way to `held`, so that a long call cannot take it again ahead of a waiting reader.
    queue: Mutex<()>,
}

pub struct Held<T> {
    pub state: T,
    /// During a long call, the state before it.
    before: Option<Box<T>>,
}

impl<T> Shared<T> {
    pub fn new(state: T) -> Self {
        Self { held: Mutex::new(Held { state, before: None }), queue: Mutex::new(()) }
    }

    /// The state, once those who were waiting for it have had their turn.
    #[cold]
    pub fn in_turn(&self, py: Python) -> PyResult<MutexGuard<'_, Held<T>>> {
        let _place = self.queue.lock_py_attached(py);
        self.held.lock_py_attached(py).map_err(|_| PyRuntimeError::new_err("an earlier call panicked"))
    }

    #[inline]
    pub fn read(&self, py: Python) -> PyResult<MutexGuard<'_, Held<T>>> {
        self.held.try_lock().or_else(|_| self.in_turn(py))
    }

    /// The state, unless a long call is changing it.
    #[inline]
    pub fn write(&self, py: Python) -> PyResult<MutexGuard<'_, Held<T>>> {
        Some(self.read(py)?).filter(|held| held.before.is_none()).ok_or_else(|| {
            PyRuntimeError::new_err(
                "this learner is in use by another call; give each thread its own, or use a lock",
            )
        })
    }

    pub fn begin(&self, py: Python, snapshot: impl FnOnce(&mut T) -> PyResult<T>) -> PyResult<()> {
        let mut held = self.write(py)?;
        held.before = Some(Box::new(snapshot(&mut held.state)?));
        Ok(())
    }

    /// Undoes the long call if it ended in an error. Ctrl-C, which is none, keeps the rounds finished.
    pub fn end(&self, raised: &Bound<PyAny>) -> PyResult<()> {
        let mut held = self.read(raised.py())?;
        if let Some(before) = held.before.take().filter(|_| raised.is_instance_of::<PyException>()) {
            held.state = *before;
        }
        Ok(())
    }
}
