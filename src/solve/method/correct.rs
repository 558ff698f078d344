//! The sweep that adds corrections to u.

use crate::Result;
use crate::array::Field;
use crate::gpu::{Kernel, Program};
use crate::grid::Sweep;
use crate::solve::system::System;

const CORRECT: Kernel = Kernel("solve/method/correct");

/// The two corrections' weights are the control's `previous_step` and `step`.
#[derive(Debug)]
pub(super) struct Correct(Sweep);

impl Correct {
    pub fn new(system: &System) -> Result<Self> {
        let shader = CORRECT.shader(system.precision());
        Sweep::new(system.grid(), shader, system.default_tiling()).map(Self)
    }

    pub fn program(
        &self,
        system: &System,
        [earlier, correction]: [&Field; 2],
        solution: &Field,
    ) -> Result<Program> {
        let fields = [("earlier", earlier), ("correction", correction), ("solution", solution)];
        system.bind(&self.0, &fields)
    }
}
