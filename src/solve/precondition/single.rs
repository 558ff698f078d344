//! Chebyshev steps in f32, for devices that emulate doubles.
//!
//! The steps work on a rounded copy of the matrix, and on a residual of norm 1. PPCG takes them as its
//! preconditioner. Chebyshev iteration goes as far as f32 allows, and then starts anew from the true residual.

use std::sync::Arc;

use super::{ChebyshevSteps, Polynomial};
use crate::Result;
use crate::array::Field;
use crate::gpu::{Command, Kernel, PerKind, Pipeline, Precision, Program, Shared};
use crate::grid::Grid;
use crate::solve::spectrum::Bounds;
use crate::solve::system::System;
use crate::solve::variant::Variant;
use crate::solve::{Apply, Diffusion, Method, Operator};

const CONVERT: Kernel = Kernel("solve/precondition/convert");

/// As in shaders/solve/precondition/convert.wgsl.
const ELEMENTS_PER_GROUP: u64 = 64 * 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ConversionKind {
    /// Rounds weights or pivots to f32.
    Matrix,
    /// Normalises a residual, and rounds it to f32.
    Residual,
    /// Widens a correction to doubles, and undoes its residual's normalisation.
    Correction,
}

/// One way of carrying a field between the two precisions.
#[derive(Debug)]
struct Conversion {
    /// The grid of the field in doubles.
    grid: Grid,
    pipelines: Vec<Arc<Pipeline>>,
    factor: Shared,
}

impl Conversion {
    fn new(system: &System, kind: ConversionKind, factor: f64) -> Result<Self> {
        let factor = system.gpus().shared_of(&system.precision().number(factor))?;
        let shader = CONVERT.shader(system.precision());
        let shader = shader
            .constant("WIDENS", kind == ConversionKind::Correction)
            .constant("NORMALISES", kind != ConversionKind::Matrix);
        Ok(Self {
            grid: system.grid().clone(),
            pipelines: system.gpus().pipelines(&shader)?,
            factor,
        })
    }

    fn program(&self, control: &Shared, doubles: &Field, singles: &Field) -> Result<Program> {
        let dispatches = self.grid.local_parts().enumerate().map(|(part, (device, _))| {
            let (gpu, singles) = (&self.grid.gpus().local()[device], &singles.store.buffers[part]);
            let buffers = [
                ("factor", self.factor.on(device)),
                ("control", control.on(device)),
                ("doubles", &doubles.store.buffers[part]),
                ("singles", singles),
            ];
            let groups = gpu.folded((singles.bytes() / 4).div_ceil(ELEMENTS_PER_GROUP) as u32);
            gpu.dispatch(&self.pipelines[device], &buffers, groups)
        });
        let cost = self.grid.partition().most_cells_per_site();
        Ok(vec![Command::new(dispatches.collect::<Result<_>>()?, cost)])
    }
}

/// A system in f32, times a power of two that suits its range.
#[derive(Debug)]
pub(in crate::solve) struct SingleSystem {
    pub system: System,
    scale: f64,
    rounding: Conversion,
    widening: Conversion,
}

impl SingleSystem {
    /// The fields of doubles that the system and its steps take, at most.
    pub const FIELDS: usize = 5;

    /// Whether `method` runs its steps in f32. A user's operator cannot be scaled, and so never does.
    pub fn serves(operator: &Operator, method: Method) -> bool {
        matches!(method, Method::Chebyshev | Method::Ppcg)
            && operator.grid().is_emulated()
            && operator.diffusion().is_some()
    }

    pub fn of(exact: &System, method: Method) -> Result<Option<Self>> {
        if !Self::serves(&exact.operator, method) {
            return Ok(None);
        }
        let grid = exact.grid().clone().precision(Precision::Single);
        let planes =
            Diffusion::planes_on(&grid) + usize::from(exact.operator.uniform_shift().is_none());
        let pivots = exact.is_preconditioned().then(|| grid.zeros()).transpose()?;
        Self::in_fields(exact, grid.planes(planes)?, pivots).map(Some)
    }

    /// Takes the values of a system of the same shape.
    pub fn update_from(&mut self, exact: &System) -> Result<()> {
        let System { operator, pivots, .. } = &self.system;
        *self =
            Self::in_fields(exact, operator.weights.alias(), pivots.as_ref().map(Field::alias))?;
        Ok(())
    }

    fn in_fields(exact: &System, weights: Field, pivots: Option<Field>) -> Result<Self> {
        let scale = exact.operator.root_of_scale().powi(2);
        let round = |doubles, singles, factor| {
            let conversion = Conversion::new(exact, ConversionKind::Matrix, factor)?;
            exact.gpus().submit(&conversion.program(&exact.control, doubles, singles)?)
        };
        round(&exact.operator.weights, &weights, scale)?;
        if let (Some(doubles), Some(singles)) = (&exact.pivots, &pivots) {
            round(doubles, singles, scale.recip())?;
        }
        let mut system = exact.with_operator(exact.operator.scaled(scale, weights)?, pivots)?;
        system.eigenvalue_unit = if exact.is_preconditioned() { 1.0 } else { scale.recip() };
        let rounding = Conversion::new(exact, ConversionKind::Residual, 1.0)?;
        let widening = Conversion::new(exact, ConversionKind::Correction, scale)?;
        Ok(Self { system, scale, rounding, widening })
    }

    /// This system's preconditioner over the exact system's.
    pub fn preconditioner_factor(&self) -> f64 {
        self.scale * self.system.eigenvalue_unit
    }

    pub fn rounding(&self, residual: &Field, rounded: &Field) -> Result<Program> {
        self.rounding.program(&self.system.control, residual, rounded)
    }

    /// The control's `per_norm` must be what it was when the residual was rounded.
    pub fn widening(&self, rounded: &Field, correction: &Field) -> Result<Program> {
        self.widening.program(&self.system.control, correction, rounded)
    }
}

#[derive(Debug)]
pub(in crate::solve) struct SingleSteps {
    pub single: SingleSystem,
    pub steps: ChebyshevSteps,
    pub residual: Field,
    pub states: [[Field; 2]; 2],
}

impl ChebyshevSteps {
    /// The steps on `system`, and on its copy in f32 if there is one. The latter then have the `variant`.
    pub fn in_both_precisions(
        system: &System,
        single: Option<SingleSystem>,
        variant: PerKind<Variant>,
        most_steps: u32,
    ) -> Result<(Self, Option<SingleSteps>)> {
        let own =
            if single.is_some() { Variant::Tiled(system.default_tiling()).into() } else { variant };
        let single = single.map(|single| SingleSteps::new(single, variant, most_steps));
        Ok((Self::new(system, own, most_steps)?, single.transpose()?))
    }
}

impl SingleSteps {
    fn new(single: SingleSystem, variant: PerKind<Variant>, most_steps: u32) -> Result<Self> {
        let (system, grid) = (&single.system, single.system.grid());
        Ok(Self {
            steps: ChebyshevSteps::new(system, variant, most_steps)?,
            residual: grid.zeros()?,
            states: [[grid.zeros()?, grid.zeros()?], [grid.zeros()?, grid.zeros()?]],
            single,
        })
    }

    pub fn polynomial(&self, bounds: Bounds, degree: u32) -> impl Apply {
        let (system, scratch) = (&self.single.system, self.states[1].each_ref());
        let polynomial = Polynomial { system, steps: &self.steps, bounds, degree, scratch };
        SinglePolynomial { steps: self, polynomial }
    }
}

/// A polynomial in f32, between a rounding of its input and a widening of its output.
struct SinglePolynomial<'a> {
    steps: &'a SingleSteps,
    polynomial: Polynomial<'a>,
}

impl Apply for SinglePolynomial<'_> {
    fn program(&self, input: &Field, output: &Field, _: &Field) -> Result<Program> {
        let SingleSteps { single, residual, states: [[x, d], _], .. } = self.steps;
        let steps = self.polynomial.program(residual, x, d)?;
        Ok([single.rounding(input, residual)?, steps, single.widening(x, output)?].concat())
    }
}
