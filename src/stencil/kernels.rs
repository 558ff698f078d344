//! A stencil's buffers, and the programs that step and examine them.

use super::Stencil;
use super::clock::Clock;
use super::source::{Pass, Source};
use crate::array::Field;
use crate::exchange::{ExchangePlan, Rule, Variable};
use crate::gpu::{Kernel, PerKind, Program, Shader, Shared};
use crate::grid::{Reduction, Sweep, Tiling, Window};
use crate::kernel::Positions;
use crate::{Boundary, Corners, Grid, Result, Sides};

const TICK: Kernel = Kernel("stencil/tick");
/// The reciprocal of the dt limit, and the fault.
const FINDINGS: Reduction = Reduction::Maxima(2);
/// Uniform buffers come in blocks of this size.
const BLOCK_BYTES: usize = 16;

#[derive(Debug)]
pub(super) struct Kernels {
    pub stencil: Stencil,
    pub grid: Grid,
    pub source: Source,
    /// Each field holds all variables, as planes. With one substep the state is in the first or the second, by
    /// the step's parity. With more it stays in the first, and the others hold the stages.
    pub states: Vec<Field>,
    /// The coefficients as planes, with the plan of their halos.
    coefficients: Option<(Field, ExchangePlan)>,
    pub clock: Shared,
    positions: Positions,
    ghosts: Shared,
    parameters: Shared,
    /// Where an early substep notes that it read beyond the halo.
    overreach: Shared,
    plan: ExchangePlan,
}

impl Kernels {
    /// `grid` has the stencil's depth as its halo.
    pub fn new(stencil: Stencil, grid: &Grid) -> Result<Self> {
        let (gpus, coefficients) = (grid.gpus(), stencil.coefficients.len());
        let (planes, buffers) = (stencil.variables.len(), stencil.substeps.clamp(2, 3) as usize);
        grid.check_memory(planes * buffers + coefficients, planes.max(coefficients))?;
        let with_plan = || {
            Ok((
                grid.planes(coefficients)?,
                halo_plan(grid, stencil.corners, &stencil.coefficients)?,
            ))
        };
        Ok(Self {
            source: Source::new(&stencil, grid)?,
            plan: halo_plan(grid, stencil.corners, &stencil.variables)?,
            positions: Positions::new(&[grid])?,
            ghosts: stencil.ghosts(grid)?,
            parameters: stencil.parameters.upload(grid)?,
            clock: gpus.shared_of(&Clock::default())?,
            overreach: gpus.shared(BLOCK_BYTES as u64)?,
            states: (0..buffers).map(|_| grid.planes(planes)).collect::<Result<_>>()?,
            coefficients: (coefficients > 0).then(with_plan).transpose()?,
            grid: grid.clone(),
            stencil,
        })
    }

    pub fn set_parameter(&mut self, name: &str, value: f64) -> Result<()> {
        self.stencil.parameters.set(&self.grid, &self.parameters, name, value)
    }

    pub fn shader(&self, pass: Pass) -> Shader {
        self.source.shader(&self.stencil, &self.grid, pass)
    }

    pub fn coefficients(&self) -> Option<&Field> {
        self.coefficients.as_ref().map(|(field, _)| field)
    }

    pub fn fill_coefficient_halos(&self) -> Result<()> {
        let Some((field, plan)) = &self.coefficients else { return Ok(()) };
        self.grid.gpus().submit(&plan.of([field])?.whole())
    }

    /// The field and the plane that hold a variable at this parity, or a coefficient.
    pub fn array(&self, name: &str, parity: usize) -> Result<(&Field, usize)> {
        let coefficient = self.stencil.coefficients.iter().position(|(known, _)| known == name);
        match self.coefficients().zip(coefficient) {
            Some(found) => Ok(found),
            None => Ok((&self.states[parity], self.stencil.plane_of(name)?)),
        }
    }

    /// How many of `states` take turns to hold the state.
    pub fn parities(&self) -> usize {
        if self.stencil.substeps == 1 { 2 } else { 1 }
    }

    /// A tiling chosen by the whole grid, so that untuned runs have one variant whatever their split.
    pub fn default_tiling(&self) -> Tiling {
        let usual = Tiling::default_over(&self.grid, self.grid.extent());
        // Some software drivers end all of a thread's loops after 65,535 trips in all.
        Tiling { rows: usual.rows.min(8), ..usual }
    }

    pub fn sweep(
        &self,
        grid: &Grid,
        pass: Pass,
        tiling: impl Into<PerKind<Tiling>>,
        window: Window,
    ) -> Result<Sweep> {
        let findings = self.source.examines(pass).then_some(FINDINGS);
        Sweep::over(grid, self.shader(pass), tiling, window, findings)
    }

    pub fn bind(
        &self,
        sweep: &Sweep,
        [origin, current, next]: [&Field; 3],
        coefficients: Option<&Field>,
    ) -> Result<Program> {
        let own = [
            ("coefficients", coefficients.unwrap_or(current).into()),
            ("origin", origin.into()),
            ("current", current.into()),
            ("next", next.into()),
            ("clock", (&self.clock).into()),
            ("ghosts", (&self.ghosts).into()),
            ("params", (&self.parameters).into()),
            ("overreach", (&self.overreach).into()),
        ];
        sweep.bind(&[&own[..], &self.positions.bindings()].concat())
    }

    fn tick(&self, sweep: &Sweep) -> Result<Program> {
        sweep.finish(TICK.shader(self.grid.number_type()), &[("clock", &self.clock)])
    }

    pub fn exchange(&self, parity: usize) -> Result<Program> {
        Ok(self.plan.of([&self.states[parity]])?.whole())
    }

    /// One whole step for each parity.
    pub fn steps(&self, tiling: PerKind<Tiling>) -> Result<Vec<Program>> {
        let last = self.stencil.substeps as usize - 1;
        // Within one device nothing travels, and the rim's dispatches would only cost.
        let overlaps = self.grid.gpus().sites().len() > 1;
        let depth = self.grid.partition().halo.into();
        let window = if overlaps { Window::InteriorThenRim(depth) } else { Window::WHOLE };
        let mut steps = vec![Program::new(); self.parities()];
        for substep in 0..=last {
            let sweep = self.sweep(&self.grid, Pass::Substep(substep as u32), tiling, window)?;
            let tick = if substep == last { self.tick(&sweep)? } else { Program::new() };
            for (parity, step) in steps.iter_mut().enumerate() {
                let from = if substep == 0 { parity } else { 2 - substep % 2 };
                let to =
                    if substep == last { (parity + 1) % self.parities() } else { 1 + substep % 2 };
                let mut interior = self.bind(
                    &sweep,
                    [parity, from, to].map(|at| &self.states[at]),
                    self.coefficients(),
                )?;
                let rest = interior.split_off(usize::from(overlaps));
                step.extend(self.plan.of([&self.states[from]])?.around(interior));
                step.extend(rest.into_iter().chain(tick.iter().cloned()));
            }
        }
        Ok(steps)
    }

    /// For each parity, the program that examines the state. It leaves the cells' limits in [`Kernels::scratch`].
    pub fn surveys(&self) -> Result<Vec<Program>> {
        let sweep = self.sweep(&self.grid, Pass::Survey, self.default_tiling(), Window::WHOLE)?;
        let tick = self.tick(&sweep)?;
        let survey = |parity: usize| {
            let state = &self.states[parity];
            Ok([
                self.bind(&sweep, [state, state, self.scratch(parity)], self.coefficients())?,
                tick.clone(),
            ]
            .concat())
        };
        (0..self.parities()).map(survey).collect()
    }

    /// A buffer that holds nothing between steps.
    pub fn scratch(&self, parity: usize) -> &Field {
        &self.states[1 - parity]
    }
}

/// The exchange of these planes of one field.
fn halo_plan(
    grid: &Grid,
    corners: Corners,
    planes: &[(String, Sides<Boundary<f64>>)],
) -> Result<ExchangePlan> {
    let precision = grid.number_type();
    let variables = planes.iter().enumerate().map(|(plane, (name, sides))| {
        sides.check_values(grid, name)?;
        // A value on a face must reach the corners beyond an untouched side too.
        let has_face_value =
            sides.0.iter().flatten().any(|side| matches!(side, Boundary::FaceValue(_)));
        let rule = |_, side| match side {
            Boundary::Untouched if has_face_value => {
                Rule::of_real(Boundary::Dirichlet(0.0), precision)
            }
            _ => Rule::of_real(side, precision),
        };
        Ok(Variable { array: 0, plane, sides: sides.map(rule) })
    });
    let (depth, with_corners) = (grid.partition().halo.into(), corners == Corners::Filled);
    ExchangePlan::new(
        grid,
        precision.bytes(),
        depth,
        with_corners,
        &variables.collect::<Result<Vec<_>>>()?,
    )
}
