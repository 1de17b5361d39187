//! `hedgerow._core`: converts between Python and the core crate, and delegates.

mod arrays;
mod batch;
mod c_kernels;
mod calls;
mod combiner;
mod combiner_batch;
mod convert;
mod engine;
mod functions;
mod games;
mod hindsight;
mod panel;
mod shared;
mod simulation;

use pyo3::prelude::*;

// The arrays are read without the numpy crate's borrow tracking, which relies on the GIL here.
#[pymodule(gil_used = true)]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::batch::BatchEngine;
    #[pymodule_export]
    use crate::c_kernels::c_kernels;
    #[pymodule_export]
    use crate::combiner::CombinerEngine;
    #[pymodule_export]
    use crate::combiner_batch::CombinerBatchEngine;
    #[pymodule_export]
    use crate::engine::Engine;
    #[pymodule_export]
    use crate::functions::{
        fixed_share_update, fixed_share_update_rows, hedge_weights, hedge_weights_rows, perturbation,
        perturbed_argmax, perturbed_argmax_rows, pretend_cores, simd_levels, thread_count, use_simd,
    };
    #[pymodule_export]
    use crate::games::{game_lanes, play};
    #[pymodule_export]
    use crate::hindsight::SequenceSearch;
    #[pymodule_export]
    use crate::panel::{Plan, number_pairs, number_texts, uncross};
    #[pymodule_export]
    use crate::simulation::{Generator, checkpoints, learner_seed, replicates_side_by_side, simulate};

    #[pymodule_export]
    const LOWEST_FLOOR: f64 = hedgerow_core::kernels::LOWEST_FLOOR;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        hedgerow_core::read_environment();
        let end_callbacks = wrap_pyfunction!(crate::calls::end_callbacks, module)?;
        module.py().import("atexit")?.call_method1("register", (end_callbacks,))?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
