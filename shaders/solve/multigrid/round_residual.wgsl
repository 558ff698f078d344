#import common/sweep
#import solve/control_read
#import solve/multigrid/patch

// The finest level's right-hand side. The residual gets a norm of about 1 before it is rounded.

@group(0) @binding(6) var<uniform> finest_rhs_patch: Patch;
@group(0) @binding(7) var<storage, read_write> finest_rhs: array<f32>;

fn round_residual(walk: Walk, y: i32, r: Real) {
    let at = (cell_of(walk, y) - finest_rhs_patch.first) * finest_rhs_patch.strides;
    finest_rhs[LEAD + at.x + at.y + at.z] = single(mul(r, widen(control.per_norm)));
}
