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
    NO_OPERAND = "operator": "solve/operator/no_operand";
    FACES = "faces": "solve/operator/sides", "solve/operator/faces";
    SURVEY = "survey": "solve/operator/no_operand", "solve/operator/survey";
    LINKS = "links": "solve/operator/no_operand", "solve/operator/sides", "solve/operator/links";
    LOAD = "load": "solve/operator/sides", "solve/operator/load";
    FLUXES = "fluxes": "solve/operator/sides", "solve/operator/fluxes";
    APPLY = "apply": "solve/operator/apply";
    PIVOTS = "pivots": "solve/operator/no_operand", "solve/pivots";
    PRECONDITION = "precondition": "solve/operator/no_operand", "solve/precondition";
    PEAKS = "peaks": "solve/peaks";
    RESIDUAL = "residual": "solve/control", "solve/control_read", "solve/residual";
    CORRECT = "correct": "solve/control", "solve/control_read", "solve/correct";
    CG_DIRECTION = "cg_direction": "solve/control", "solve/control_read", "solve/cg_direction";
    CG_RESIDUAL = "cg_residual":
        "solve/control", "solve/control_read", "solve/operator/no_operand", "solve/cg_residual";
    CG_DOTS = "cg_dots": "solve/control", "solve/control_read", "solve/cg_dots";
    CG_SCALARS = "cg_scalars": "solve/control", "solve/control_write", "solve/cg_scalars";
    JACOBI = "jacobi": "solve/control", "solve/control_read", "solve/jacobi";
    JACOBI_SCALARS = "jacobi_scalars": "solve/control", "solve/control_write", "solve/jacobi_scalars";
    CHEBYSHEV_STEP = "chebyshev_step":
        "solve/control", "solve/control_read", "solve/chebyshev_common", "solve/chebyshev_step";
    CHEBYSHEV_BLOCKED = "chebyshev_blocked":
        "solve/control", "solve/control_read", "solve/operator/no_operand", "solve/chebyshev_common",
        "solve/chebyshev_blocked";
    CONVERT = "convert": "solve/control", "solve/control_read", "solve/convert";
    FINEST = "finest":
        "solve/control", "solve/control_read", "solve/multigrid/patch", "solve/multigrid/finest";
    COARSEN = "coarsen": "solve/multigrid/patch", "solve/multigrid/coarsen";
    SMOOTH = "smooth":
        "solve/control", "solve/control_read", "solve/multigrid/patch", "solve/multigrid/row",
        "solve/multigrid/smooth";
    FACTOR = "factor": "solve/multigrid/patch", "solve/multigrid/row", "solve/multigrid/factor";
    BOTTOM = "bottom":
        "solve/control", "solve/control_read", "solve/multigrid/patch", "solve/multigrid/bottom";
}
