//! `halocline._native`. The Python files beside this crate turn what users pass into what it takes, which
//! `halocline/_native.pyi` describes.

mod arrays;
mod call;
mod columns;
mod deck;
mod devices;
mod failure;
mod field;
mod grid;
mod kernels;
mod names;
mod solver;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `halocline` command, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| halocline_command::execute(&words))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::call::{check_process, prepare_exit};
    #[pymodule_export]
    use super::columns::{Mpas, mpas_shape, mpas_weights, solve_tridiagonal};
    #[pymodule_export]
    use super::command;
    #[pymodule_export]
    use super::deck::run_deck;
    #[pymodule_export]
    use super::devices::{Gpus, Tuner, adapters};
    #[pymodule_export]
    use super::field::Field;
    #[pymodule_export]
    use super::grid::{Grid, implied_shape};
    #[pymodule_export]
    use super::kernels::{Kernel, Stencil};
    #[pymodule_export]
    use super::names::sides_named;
    #[pymodule_export]
    use super::solver::{Operator, Solver, Stop};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_CHOICES_BYTES: usize = halocline::Tuner::MAX_CHOICES_BYTES;
    #[pymodule_export]
    const MAX_DECK_BYTES: usize = halocline::tealeaf::Deck::MAX_BYTES;
}
