//! Adapters, open devices and tuners.

use std::num::NonZeroUsize;

use halocline_common::choice::Choice;
use pyo3::prelude::*;
use serde_json::json;

use crate::call::{Owned, on_device};
use crate::failure::Result;
use crate::names;

/// As JSON.
#[pyfunction]
pub fn adapters(py: Python<'_>) -> Result<String> {
    on_device(py, || Ok(json!(halocline::adapters()).to_string()))
}

#[pyclass(frozen)]
pub struct Gpus(pub Owned<halocline::Gpus>);

#[pymethods]
impl Gpus {
    #[new]
    fn new(
        py: Python<'_>,
        adapters: Vec<String>,
        balance: bool,
        threads: Option<NonZeroUsize>,
    ) -> Result<Self> {
        let choices: Vec<_> = adapters.iter().map(|name| Choice::from(&name[..])).collect();
        on_device(py, || {
            let gpus = Choice::open_all(&choices)?;
            threads.into_iter().for_each(|most| gpus.limit_threads(most));
            Ok(Self(if balance { gpus.weighted_by_speed()? } else { gpus }.into()))
        })
    }

    /// As JSON.
    fn adapters(&self) -> String {
        json!(self.0.adapters()).to_string()
    }

    fn release_cache(&self, py: Python<'_>) -> Result<()> {
        on_device(py, || {
            self.0.release_cache();
            // wgpu frees a buffer once it has seen the device idle.
            Ok(self.0.wait()?)
        })
    }
}

#[pyclass(frozen)]
pub struct Tuner(pub halocline::Tuner);

#[pymethods]
impl Tuner {
    #[new]
    fn new(effort: &str, choices: Option<&str>) -> Result<Self> {
        let tuner = halocline::Tuner::new(names::effort(effort)?);
        Ok(Self(choices.into_iter().try_fold(tuner, halocline::Tuner::with_choices)?))
    }
}
