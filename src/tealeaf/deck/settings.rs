//! What a deck's keywords set, and each dialect's defaults.

use crate::tealeaf::mesh::Mesh;
use crate::{Method, Preconditioner};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::tealeaf) enum Dialect {
    Reference,
    Cpp,
}

#[derive(Debug, Clone, PartialEq)]
pub(in crate::tealeaf) struct Settings {
    pub dialect: Dialect,
    pub mesh: Mesh,
    pub timestep: f64,
    pub end_time: f64,
    pub end_step: u64,
    pub summary_frequency: u64,
    pub visit_frequency: u64,
    pub method: Method,
    pub max_iterations: u32,
    pub eps: f64,
    pub preconditioner: Preconditioner,
    pub presteps: u32,
    /// `None` unless the deck states it.
    pub epslim: Option<f64>,
    pub errswitch: bool,
    pub inner_steps: Option<u32>,
    pub halo_depth: Option<usize>,
    pub inverse_density: bool,
    pub reflective: bool,
    pub check_result: bool,
    pub verbose: bool,
    pub profiler: bool,
    /// 0 for none.
    pub test_problem: u64,
}

impl Settings {
    pub(super) fn defaults(dialect: Dialect) -> Self {
        let reference = Self {
            dialect,
            mesh: Mesh { axes: 2, cells: [10; 3], low: [0.0; 3], high: [100.0; 3] },
            // The reference writes these two as single-precision literals.
            timestep: 0.1_f32.into(),
            eps: 1e-10_f32.into(),
            end_time: 10.0,
            end_step: 640_000,
            summary_frequency: 10,
            visit_frequency: 0,
            method: Method::Jacobi,
            max_iterations: 1000,
            preconditioner: Preconditioner::None,
            presteps: 25,
            epslim: None,
            errswitch: false,
            inner_steps: None,
            halo_depth: None,
            inverse_density: false,
            reflective: false,
            check_result: false,
            verbose: false,
            profiler: false,
            test_problem: 0,
        };
        match dialect {
            Dialect::Reference => reference,
            Dialect::Cpp => Self {
                timestep: 0.1,
                eps: 1e-15,
                end_step: i32::MAX as u64,
                method: Method::Cg,
                max_iterations: 10_000,
                presteps: 30,
                reflective: true,
                ..reference
            },
        }
    }
}
