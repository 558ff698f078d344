//! Perturbations of the right-hand side like those of its rounding. A cycle shows what they do to u.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::gpu::{Kernel, Number, Shared, mirrors};
use crate::grid::{Field, Sweep};
use crate::solve::driver::Stage;
use crate::solve::system::System;

const PROBE: Kernel = Kernel("solve/estimate/probe");

/// Mirrors `Draw` in shaders/solve/estimate/probe.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Draw {
    factor: Number,
    underflow: Number,
    seed: [u32; 4],
}
mirrors!(Draw, "Draw" in "solve/estimate/probe": factor, underflow, seed);

#[derive(Debug)]
pub(in crate::solve) struct Probe {
    sweep: Sweep,
    draw: Shared,
}

impl Probe {
    pub fn new(system: &System) -> Result<Self> {
        let shader = PROBE.shader(system.precision());
        Ok(Self {
            sweep: Sweep::new(system.grid(), shader, system.default_tiling())?,
            draw: system.gpus().shared_of(&Draw::zeroed())?,
        })
    }

    /// Queues one perturbation, with `underflow` added in each cell. `output` gets a norm of about 1, and the
    /// result is what it must be multiplied by.
    pub fn draw(
        &self,
        stage: &Stage<'_>,
        seed: u32,
        underflow: f64,
        output: &Field,
    ) -> Result<f64> {
        let (system, precision) = (stage.system, stage.system.precision());
        let underflow = underflow / precision.epsilon();
        let norm = stage.norms.rhs_norm() + underflow * (system.grid().cells() as f64).sqrt();
        let most = precision.safe_exponent();
        let factor = 2.0_f64.powi(-(norm.log2() as i32).clamp(-most, most));
        let [number, underflow] = [factor, factor * underflow].map(|value| precision.number(value));
        self.draw.write(bytemuck::bytes_of(&Draw {
            factor: number,
            underflow,
            seed: [seed + 1; 4],
        }))?;
        let bindings = [
            ("draw", (&self.draw).into()),
            ("rhs", (&stage.problem.rhs).into()),
            ("output", output.into()),
        ];
        system.gpus().submit(&self.sweep.bind(&bindings)?)?;
        Ok(precision.epsilon() / factor)
    }
}
