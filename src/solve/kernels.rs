//! Every solver kernel, and the files that make it up.
//!
//! [`System`](super::system::System) adds the operator's stencil and the preconditioner to those that
//! use them, and [`Sweep`](crate::grid::Sweep) adds the tiling and the reduction.

use crate::gpu::{Kernel, wgsl};

macro_rules! kernels {
    ($($constant:ident = $name:literal: $($file:literal),+;)+) => {
        $(pub(super) const $constant: Kernel = Kernel { name: $name, source: wgsl!($($file),+) };)+
    };
}

kernels! {
    FACES = "faces": "solve/diffusion_uniforms", "solve/faces";
    SURVEY = "survey": "solve/survey";
    APPLY = "apply": "solve/star", "solve/apply";
    PIVOTS = "pivots": "solve/pivots";
    PRECONDITION = "precondition": "solve/precondition";
    PEAKS = "peaks": "solve/star", "solve/peaks";
    RESIDUAL = "residual": "solve/control", "solve/control_read", "solve/star", "solve/residual";
    CORRECT = "correct": "solve/control", "solve/control_read", "solve/correct";
    CG_DIRECTION = "cg_direction":
        "solve/control", "solve/control_read", "solve/star", "solve/cg_direction";
    CG_RESIDUAL = "cg_residual": "solve/control", "solve/control_read", "solve/cg_residual";
    CG_DOTS = "cg_dots": "solve/control", "solve/control_read", "solve/cg_dots";
    CG_SCALARS = "cg_scalars": "solve/control", "solve/control_write", "solve/cg_scalars";
    JACOBI = "jacobi": "solve/control", "solve/control_read", "solve/star", "solve/jacobi";
    JACOBI_SCALARS = "jacobi_scalars": "solve/control", "solve/control_write", "solve/jacobi_scalars";
    CHEBYSHEV_STEP = "chebyshev_step":
        "solve/control", "solve/control_read", "solve/star", "solve/chebyshev_common",
        "solve/chebyshev_step";
    CHEBYSHEV_BLOCKED = "chebyshev_blocked":
        "solve/control", "solve/control_read", "solve/chebyshev_common", "solve/chebyshev_blocked";
}
