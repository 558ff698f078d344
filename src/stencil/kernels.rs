//! A stencil's buffers, and the programs that step and examine them.

use bytemuck::{Pod, Zeroable};

use super::clock::Clock;
use super::source::{Pass, Source};
use super::{Stencil, validation};
use crate::exchange::{Plan, Rule, Variable};
use crate::gpu::{Kernel, Number, Program, Shared, mirrors};
use crate::grid::{Field, Reduction, Sweep, Tiling, Window};
use crate::{Axis, Boundary, Corners, Error, Grid, Precision, Result};

const TICK: Kernel = Kernel("stencil/tick");
/// The reciprocal of the dt limit, and the fault.
const FINDINGS: Reduction = Reduction::Maxima(2);
/// Uniform buffers come in blocks of this size.
const BLOCK_BYTES: usize = 16;

/// Mirrors `Geometry` in shaders/stencil/interface.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Geometry {
    cells: [i32; 4],
    spacing: [Number; 4],
}
mirrors!(Geometry, "Geometry" in "stencil/interface": cells, dx = spacing + 0, dy = spacing + 8, dz = spacing + 16);

#[derive(Debug)]
pub(super) struct Kernels {
    pub stencil: Stencil,
    pub grid: Grid,
    pub has_limit: bool,
    /// Each holds all variables, as planes. With one substep the first two take turns to hold the
    /// state. With more it stays in the first, and the others hold the stages.
    pub states: Vec<Field>,
    pub clock: Shared,
    geometry: Shared,
    ghosts: Shared,
    parameters: Shared,
    /// Where an early substep notes that it read beyond the halo.
    overreach: Shared,
    plan: Plan,
}

impl Kernels {
    /// `grid` has the stencil's depth as its halo.
    pub fn new(stencil: Stencil, grid: &Grid) -> Result<Self> {
        let (gpus, precision) = (grid.gpus(), grid.number_type());
        let (planes, buffers) = (stencil.variables.len(), stencil.substeps.clamp(2, 3) as usize);
        grid.check_room(planes * buffers, planes)?;
        let has_limit = validation::validate(Source { stencil: &stencil, grid })?;
        let variables = stencil.variables.iter().enumerate().map(|(plane, (name, sides))| {
            for boundary in Axis::ALL.iter().take(grid.axes()).flat_map(|&axis| sides.of(axis)) {
                if let Boundary::Dirichlet(value) = boundary {
                    precision.finite(&format!("the fixed value of `{name}`"), value)?;
                }
            }
            Ok(Variable { array: 0, plane, sides: sides.map(|_, side| rule(precision, side)) })
        });
        let reach = (grid.partition().halo.into(), stencil.corners == Corners::Filled);
        let parameter_bytes = stencil.parameters.len().max(1) * size_of::<Number>();
        let kernels = Self {
            plan: Plan::new(
                grid,
                precision.bytes(),
                reach,
                &variables.collect::<Result<Vec<_>>>()?,
            )?,
            geometry: gpus.shared_of(&geometry(grid)?)?,
            ghosts: stencil.ghosts(grid)?,
            parameters: gpus.shared(parameter_bytes.next_multiple_of(BLOCK_BYTES) as u64)?,
            clock: gpus.shared_of(&Clock::default())?,
            overreach: gpus.shared(BLOCK_BYTES as u64)?,
            states: (0..buffers).map(|_| grid.planes(planes)).collect::<Result<_>>()?,
            grid: grid.clone(),
            has_limit,
            stencil,
        };
        kernels.write_parameters()?;
        Ok(kernels)
    }

    pub fn write_parameters(&self) -> Result<()> {
        let numbers = self.stencil.parameters.iter().map(|(name, value)| {
            self.grid.number_type().finite(&format!("the parameter `{name}`"), *value)
        });
        self.parameters.write(bytemuck::cast_slice(&numbers.collect::<Result<Vec<_>>>()?))
    }

    pub fn source(&self) -> Source<'_> {
        Source { stencil: &self.stencil, grid: &self.grid }
    }

    /// How many of `states` take turns to hold the state.
    pub fn turns(&self) -> usize {
        if self.stencil.substeps == 1 { 2 } else { 1 }
    }

    /// By the whole grid, so that untuned runs have one variant whatever their split.
    pub fn default_tiling(&self) -> Tiling {
        let usual = Tiling::default_over(&self.grid, self.grid.extent());
        // Some software drivers end all of a thread's loops after 65,535 trips in all.
        Tiling { rows: usual.rows.min(8), ..usual }
    }

    pub fn sweep(&self, grid: &Grid, pass: Pass, tiling: Tiling, window: Window) -> Result<Sweep> {
        let source = self.source();
        let findings = source.examines(pass).then_some(FINDINGS);
        Sweep::over(grid, source.shader(pass, self.has_limit), tiling, window, findings)
    }

    pub fn bind(&self, sweep: &Sweep, [origin, current, next]: [&Field; 3]) -> Result<Program> {
        sweep.bind(&[
            ("origin", origin.into()),
            ("current", current.into()),
            ("next", next.into()),
            ("clock", (&self.clock).into()),
            ("geometry", (&self.geometry).into()),
            ("ghosts", (&self.ghosts).into()),
            ("params", (&self.parameters).into()),
            ("overreach", (&self.overreach).into()),
        ])
    }

    fn tick(&self, sweep: &Sweep) -> Result<Program> {
        sweep.finish(TICK.shader(self.grid.number_type()), &[("clock", &self.clock)])
    }

    pub fn exchange(&self, turn: usize) -> Result<Program> {
        Ok(self.plan.of([&self.states[turn]])?.whole())
    }

    /// One whole step for each turn.
    pub fn steps(&self, tiling: Tiling) -> Result<Vec<Program>> {
        let last = self.stencil.substeps as usize - 1;
        // Within one device nothing travels, and the rim's dispatches would only cost.
        let overlaps = self.grid.gpus().sites().len() > 1;
        let depth = self.grid.partition().halo.into();
        let window = if overlaps { Window::InteriorThenRim(depth) } else { Window::WHOLE };
        let mut steps = vec![Program::new(); self.turns()];
        for substep in 0..=last {
            let sweep = self.sweep(&self.grid, Pass::Substep(substep as u32), tiling, window)?;
            let tick = if substep == last { self.tick(&sweep)? } else { Program::new() };
            for (turn, step) in steps.iter_mut().enumerate() {
                let from = if substep == 0 { turn } else { 2 - substep % 2 };
                let to = if substep == last { (turn + 1) % self.turns() } else { 1 + substep % 2 };
                let mut interior =
                    self.bind(&sweep, [turn, from, to].map(|at| &self.states[at]))?;
                let rest = interior.split_off(usize::from(overlaps));
                step.extend(self.plan.of([&self.states[from]])?.around(interior));
                step.extend(rest.into_iter().chain(tick.iter().cloned()));
            }
        }
        Ok(steps)
    }

    /// For each turn, what examines that state. It leaves the cells' limits in [`Kernels::spare`].
    pub fn surveys(&self) -> Result<Vec<Program>> {
        let sweep = self.sweep(&self.grid, Pass::Survey, self.default_tiling(), Window::WHOLE)?;
        let tick = self.tick(&sweep)?;
        let survey = |turn: usize| {
            let state = &self.states[turn];
            Ok([self.bind(&sweep, [state, state, self.spare(turn)])?, tick.clone()].concat())
        };
        (0..self.turns()).map(survey).collect()
    }

    /// A buffer that holds nothing between steps.
    pub fn spare(&self, turn: usize) -> &Field {
        &self.states[1 - turn]
    }
}

fn geometry(grid: &Grid) -> Result<Geometry> {
    let mut geometry = Geometry::zeroed();
    for (axis, spacing) in grid.checked_spacing()?.into_iter().enumerate() {
        geometry.spacing[axis] = grid.number_type().finite("the spacing", spacing)?;
        geometry.cells[axis] = grid.extent()[axis].try_into().map_err(|_| {
            Error::Invalid(format!(
                "a stencil can have {} cells along an axis, not {grid}",
                i32::MAX
            ))
        })?;
    }
    Ok(geometry)
}

fn rule(precision: Precision, boundary: Boundary<f64>) -> Rule {
    match precision {
        Precision::Double | Precision::Emulated => Rule::of(boundary),
        Precision::Single => Rule::of(boundary.map(|value| value as f32)),
    }
    .expect("floats can be negated")
}
