//! Joins a user's WGSL with the kernels that call it.

use super::Stencil;
use crate::gpu::user_text::parameters_wgsl;
use crate::gpu::{Kernel, Shader};
use crate::{Corners, Grid};

const INTERFACE: Kernel = Kernel("stencil/interface");
/// The names of ours that a user's text can see.
pub(super) const SHOWN: &[&str] = &[
    "Real", "State", "at", "along", "start", "SUBSTEP", "dt", "time", "spacing", "cell", "cells",
    "NO_LIMIT",
];

/// What a kernel does in each cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    Substep(u32),
    Survey,
}

/// A stencil's shaders on one grid.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub stencil: &'a Stencil,
    pub grid: &'a Grid,
}

impl Source<'_> {
    /// Whether the pass reduces the dt limits and the faults.
    pub fn examines(self, pass: Pass) -> bool {
        pass == Pass::Survey || pass == Pass::Substep(self.stencil.substeps - 1)
    }

    pub fn shader(self, pass: Pass, has_limit: bool) -> Shader {
        let shader = match pass {
            Pass::Survey => self.interface(0).import("stencil/survey"),
            Pass::Substep(substep) => self.interface(substep).import(match self.examines(pass) {
                true => "stencil/last_substep",
                false => "stencil/early_substep",
            }),
        };
        if !self.examines(pass) {
            return shader;
        }
        let Stencil { variables, non_negative, .. } = self.stencil;
        let bits = variables.iter().rev().map(|(name, _)| u32::from(non_negative.contains(name)));
        let limit = if has_limit { "dt_limit(q)" } else { "NO_LIMIT" };
        shader
            .include(&format!("fn limit_of(q: State) -> Real {{ return {limit}; }}\n"))
            .constant(
                "FIXED_SIDES",
                format!("{}u", if has_limit { self.stencil.fixed_sides(self.grid) } else { 0 }),
            )
            .constant("NON_NEGATIVE", bits.fold(0, |mask, bit| 2 * mask + bit))
    }

    /// The user's text and all that it can use, without a kernel.
    pub fn interface(self, substep: u32) -> Shader {
        let Self { stencil, grid } = self;
        // The last of several substeps writes over the step's start.
        let start = if substep > 0 && substep + 1 == stencil.substeps { "next" } else { "origin" };
        let [x, y, z] = grid.partition().halo.to_array();
        INTERFACE
            .shader(grid.number_type())
            .import("stencil/start")
            .include(&format!("fn stored_start(i: i32) -> Real {{ return {start}[i]; }}\n"))
            .include(&state(stencil.variables.len()))
            .include(&at(grid.axes()))
            .constant("VARIABLES", stencil.variables.len())
            .constant("DEPTH", format!("vec3({x}i, {y}i, {z}i)"))
            .constant("HAS_CORNERS", stencil.corners == Corners::Filled)
            .constant("SUBSTEP", substep)
            .after_user_text(
                format!(
                    "{}\n{}",
                    stencil.wgsl,
                    parameters_wgsl(&stencil.parameters, ["params", "Real"], grid.number_type())
                ),
                SHOWN,
            )
    }
}

fn state(variables: usize) -> String {
    let each = |name: &str| (0..variables).map(|v| format!("{name}[{v}], ")).collect::<String>();
    let (ty, from_values, from_state) = match variables {
        1 => ("Real".to_owned(), "values[0]".to_owned(), "q".to_owned()),
        2..=4 => (format!("vec{variables}<Real>"), each("values"), each("q")),
        _ => ("Values".to_owned(), each("values"), each("q")),
    };
    format!(
        "alias State = {ty};\n\
         fn state_of(values: Values) -> State {{ return State({from_values}); }}\n\
         fn values_of(q: State) -> Values {{ return Values({from_state}); }}\n"
    )
}

fn at(axes: usize) -> String {
    let arguments = ["x: i32", "y: i32", "z: i32"][..axes].join(", ");
    let offset = ["x, 0, 0", "x, y, 0", "x, y, z"][axes - 1];
    format!("fn at({arguments}) -> State {{ return neighbour(vec3({offset})); }}\n")
}
