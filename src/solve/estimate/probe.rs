//! Perturbations like the rounding of the right-hand side and the residual. A cycle shows what they do to u.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::array::Field;
use crate::gpu::{Kernel, Number, Shared, mirrors};
use crate::grid::Sweep;
use crate::solve::driver::{Metric, Stage};
use crate::solve::system::System;

const PROBE: Kernel = Kernel("solve/estimate/probe");

/// Mirrors `Draw` in shaders/solve/estimate/probe.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Draw {
    factor: Number,
    underflow: Number,
    residual_factor: Number,
    seed: [u32; 2],
}
mirrors!(Draw, "Draw" in "solve/estimate/probe": factor, underflow, residual_factor, seed);

#[derive(Debug)]
pub(in crate::solve) struct Probe {
    sweep: Sweep,
    draw: Shared,
}

impl Probe {
    pub fn new(system: &System) -> Result<Self> {
        Ok(Self {
            sweep: Sweep::new(
                system.grid(),
                system.discretisation().shader(PROBE),
                system.default_tiling(),
            )?,
            draw: system.gpus().shared_of(&Draw::zeroed())?,
        })
    }

    /// Queues one perturbation, with `underflow` added in each cell. `solution` is max|u|. `output` gets a norm of about 1, and the
    /// result is what it must be multiplied by.
    pub fn draw(
        &self,
        stage: &Stage<'_>,
        seed: u32,
        underflow: f64,
        solution: f64,
        residual: &Field,
        output: &Field,
    ) -> Result<f64> {
        let (system, precision) = (stage.system, stage.system.precision());
        let underflow = underflow / precision.epsilon();
        let discretisation = system.discretisation();
        let speed = system.operator.diffusion().map_or(0.0, |form| form.speed);
        let norm = stage.norms.rhs_norm()
            + stage.norms.value(Metric::Residual)
            + discretisation.sides.inflow
            + (underflow + speed * solution) * (system.grid().cells() as f64).sqrt();
        let most = precision.safe_exponent();
        let factor = 2.0_f64.powi(-(norm.log2() as i32).clamp(-most, most));
        self.draw.write(bytemuck::bytes_of(&Draw {
            factor: precision.number(factor),
            underflow: precision.number(factor * underflow),
            residual_factor: precision.number(factor / stage.goal.scale),
            seed: [seed + 1; 2],
        }))?;
        let mut bindings = discretisation.bindings(&[
            ("solution", &stage.problem.solution),
            ("rhs", &stage.problem.rhs),
            ("residual", residual),
            ("output", output),
        ]);
        bindings.push(("draw", (&self.draw).into()));
        system.gpus().submit(&self.sweep.bind(&bindings)?)?;
        Ok(precision.epsilon() / factor)
    }
}
