#import common/sweep

// For a method whose preconditioner reads the residual itself. See solve/multigrid/round_residual.wgsl.
fn round_residual(walk: Walk, y: i32, r: Real) {
}
