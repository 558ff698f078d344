//! A cycle of either kind, and its use as a preconditioner.

use super::finest::Finest;
use super::polish::Polish;
use super::smoothing::Pass;
use super::structured::LevelBuffers;
use crate::Result;
use crate::array::Field;
use crate::gpu::Program;
use crate::grid::Bind;
use crate::solve::Apply;

/// A cycle, from the finest level's right-hand side to its last pass, which writes to the caller's field.
#[derive(Debug)]
pub(in crate::solve) struct VCycle {
    pub(super) body: Program,
    pub(super) last_pass: Pass,
    pub(super) fills_halo: bool,
}

/// One cycle. Its output is the correction times the control's `per_norm`, over the operator's root of scale. An
/// output in f32 is over the square of that.
#[derive(Clone, Copy)]
pub(in crate::solve) struct AppliedCycle<'a> {
    pub(super) finest: &'a Finest,
    pub(super) cycle: &'a VCycle,
    pub(super) polish: Option<&'a Polish>,
    /// Whether the sweep that made the input has rounded it, by shaders/solve/multigrid/round_residual.wgsl.
    pub is_rounded: bool,
}

impl<'a> AppliedCycle<'a> {
    pub fn rounded(self) -> Self {
        Self { is_rounded: true, ..self }
    }

    /// Whether the cycle also gives the output a layer of ghosts, wherever that has neighbours.
    pub fn fills_halo(self) -> bool {
        self.cycle.fills_halo
    }

    /// The commands that round `input` into the finest level's right-hand side.
    pub fn round_rhs(self, input: &Field) -> Result<Program> {
        let bindings =
            [&self.finest.bindings("input", &input.store.buffers)[..], &self.rhs_bindings()];
        self.finest.take_residual.bind(&bindings.concat())
    }

    /// The finest level's weights and right-hand side.
    pub fn finest_matrix(self) -> Vec<(&'a str, Bind<'a>)> {
        let LevelBuffers { weights, rhs, .. } = &self.finest.buffers;
        [self.finest.bindings("weights", weights), vec![("rhs", Bind::Parts(rhs))]].concat()
    }

    /// The bindings of shaders/solve/multigrid/round_residual.wgsl.
    pub fn rhs_bindings(self) -> [(&'static str, Bind<'a>); 2] {
        let Finest { records, buffers, .. } = self.finest;
        [("finest_rhs_patch", Bind::Parts(records)), ("finest_rhs", Bind::Parts(&buffers.rhs))]
    }
}

impl Apply for AppliedCycle<'_> {
    fn program(&self, input: &Field, output: &Field, _: &Field) -> Result<Program> {
        let mut program = if self.is_rounded { Program::new() } else { self.round_rhs(input)? };
        program.extend_from_slice(&self.cycle.body);
        let target = self.polish.map_or(output, |polish| &polish.input);
        program.push(self.cycle.last_pass.storing_in(&target.store.buffers)?);
        if let Some(polish) = self.polish {
            program.extend(polish.program(self.finest, output)?);
        }
        Ok(program)
    }
}
