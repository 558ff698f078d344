//! Joins a user's stencil to a solver's kernel.

use std::sync::Arc;

use crate::gpu::{Kernel, Shader, UserCode};
use crate::grid::Grid;

/// A kernel with the stencil in `code`.
pub(super) fn shader(kernel: Kernel, grid: &Grid, code: &Arc<UserCode>) -> Shader {
    let bridge =
        "fn stencil_value() -> Real { halocline_load_parameters(); return users_apply(); }\n";
    interface(kernel, grid).include(bridge).with_user_code(code)
}

/// `kernel` with the names that a stencil can use, and no stencil yet.
pub(super) fn interface(kernel: Kernel, grid: &Grid) -> Shader {
    let vector = |[x, y, z]: [usize; 3]| format!("vec3({x}i, {y}i, {z}i)");
    let reach = [0, 1, 2].map(|axis| if axis < grid.axes() { grid.operator_reach() } else { 0 });
    kernel
        .shader(grid.number_type())
        .import("solve/operator/custom")
        .constant("REACH", vector(reach))
        .constant("CELLS", vector(grid.extent()))
}
