//! The scalars and the stop flag, which live on the device while it iterates.

use bytemuck::{Pod, Zeroable};

use crate::gpu::{Number, Precision, mirrors};

/// The sweeps work only in this state, so iterations queued past the end change nothing.
pub(super) const RUNNING: u32 = 0;
/// An opening is over, or a preconditioner has proved too slow. Status 1 is any end but this and `EXHAUSTED`.
pub(super) const HANDED_OVER: u32 = 2;
/// The iteration limit was reached.
pub(super) const EXHAUSTED: u32 = 3;

/// Mirrors `Control` in shaders/solve/control.wgsl.
///
/// Solvers find a correction to u from the residual times `scale`. Norms and goals are in those
/// units, and squared. A negative goal is never met.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Control {
    pub status: u32,
    pub iteration: u32,
    pub limit: u32,
    /// How often a preconditioner that runs on its own has been applied.
    pub applications: u32,
    /// `residual_goal` is tested at multiples of this.
    pub residual_period: u32,
    /// An opening ends at `open_most` iterations, or from `open_least` on at `open_goal`.
    pub open_least: u32,
    pub open_most: u32,
    /// Flexible CG hands over once it is on course for more iterations than this. 0 means never.
    pub allowance: u32,
    /// log₂ of r·r over its goal.
    pub excess: f32,
    /// The mean change of `excess` in the latest iterations.
    pub rate: f32,
    /// If not 0, `per_norm` stays as it is, and so all iterations have the same preconditioner.
    pub keeps_per_norm: u32,
    /// The seed of BiCGStab's shadow residual.
    pub seed: u32,
    pub scale: Number,
    pub unscale: Number,
    pub measure_goal: Number,
    pub residual_goal: Number,
    pub open_goal: Number,
    /// The method's own measure of the error.
    pub measure: Number,
    /// r·r
    pub residual: Number,
    pub rz: Number,
    pub alpha: Number,
    pub beta: Number,
    /// The weights with which the latest direction, and the one before, are added to u.
    pub step: Number,
    pub previous_step: Number,
    /// An earlier `measure`, by which Jacobi notices a stall.
    pub checkpoint: Number,
    /// About 1/‖r‖₂, which flexible CG and BiCGStab keep for a preconditioner in f32.
    pub per_norm: Number,
    /// BiCGStab's second step length.
    pub omega: Number,
    /// Brings the operator's products near 1. Unless it is 0, BiCGStab multiplies A·z by this and `per_norm` before it
    /// squares that.
    pub product_unit: Number,
}
mirrors!(Control, "Control" in "solve/control": status, iteration, limit, applications, residual_period,
    open_least, open_most, allowance, excess, rate, keeps_per_norm, seed, scale, unscale, measure_goal, residual_goal, open_goal, measure, residual, rz, alpha,
    beta, step, previous_step, checkpoint, per_norm, omega, product_unit);

impl Control {
    /// Reads the scalars from their buffer's bytes.
    pub fn read(bytes: &[u8]) -> Self {
        bytemuck::pod_read_unaligned(&bytes[..size_of::<Self>()])
    }

    /// The `per_norm` of a residual whose scaled norm is `norm`, kept finite in either precision.
    pub fn per_norm_for(precision: Precision, norm: f64) -> Number {
        precision.number(norm.recip().min(1e37))
    }

    /// Scalars with no goal and no limit.
    pub fn endless(precision: Precision, scale: f64) -> Self {
        let never = precision.number(-1.0);
        Self {
            limit: u32::MAX,
            residual_period: 1,
            open_least: u32::MAX,
            open_most: u32::MAX,
            scale: precision.number(scale),
            unscale: precision.number(1.0 / scale),
            measure_goal: never,
            residual_goal: never,
            open_goal: never,
            per_norm: precision.number(1.0),
            ..Self::default()
        }
    }
}
