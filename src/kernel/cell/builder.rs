//! A kernel before it meets its grid.

use super::CellKernel;
use super::bindings::Bindings;
use super::operands::{self, Input, Output};
use super::source::Source;
use crate::gpu::Flags;
use crate::grid::Sweep;
use crate::kernel::{Parameters, Positions, check_count};
use crate::{Axis, Boundary, Error, Grid, Result, Sides};

const MOST_INPUTS: usize = 16;
const MOST_OUTPUTS: usize = 8;
/// Every grid can have this reach, however few cells it has.
const USUAL_REACH: usize = 4;

/// Describes a [`CellKernel`].
#[derive(Debug, Clone)]
#[must_use]
pub struct CellKernelBuilder {
    wgsl: String,
    /// Each input with its grid, unless that is the kernel's.
    inputs: Vec<(String, Option<Grid>, Sides<Boundary<f64>>)>,
    outputs: Vec<(String, Option<Grid>)>,
    parameters: Parameters,
    reach: Option<Vec<usize>>,
}

impl CellKernel {
    /// Starts to describe a kernel. Unless outputs are named, it has one on its own grid.
    #[expect(clippy::new_ret_no_self, reason = "it reads as `CellKernel::new(..).build(..)`")]
    pub fn new(wgsl: &str) -> CellKernelBuilder {
        let (inputs, outputs, parameters, reach) = Default::default();
        CellKernelBuilder {
            wgsl: wgsl.trim_start_matches('\u{feff}').to_owned(),
            inputs,
            outputs,
            parameters,
            reach,
        }
    }
}

impl CellKernelBuilder {
    /// Adds the next input, with what lies beyond the sides: one [`Boundary`] for all, or [`Sides`]. There can be 16.
    ///
    /// [`Boundary::Dirichlet`] sets the ghost cells, and [`Boundary::FaceValue`] the side itself, as a wall needs.
    /// [`Boundary::Untouched`] reads as zero.
    pub fn input(mut self, name: &str, sides: impl Into<Sides<Boundary<f64>>>) -> Self {
        self.inputs.push((name.to_owned(), None, sides.into()));
        self
    }

    /// Adds the next input, on a related grid: one of [faces](Grid::faces) or cells, a [surface](Grid::surface), or
    /// the grid under the kernel's surface. Faces are mirrored about the one that lies on the side.
    pub fn input_on(
        mut self,
        name: &str,
        grid: &Grid,
        sides: impl Into<Sides<Boundary<f64>>>,
    ) -> Self {
        self.inputs.push((name.to_owned(), Some(grid.clone()), sides.into()));
        self
    }

    /// Adds the next output, which is a member of `Outputs`. There can be 8.
    pub fn output(mut self, name: &str) -> Self {
        self.outputs.push((name.to_owned(), None));
        self
    }

    /// Adds the next output, on a related grid of faces or cells. `update` gives the value on the cell's low face, and
    /// also runs one past the last cell. If an input is periodic along that axis, the last face is a copy of the first.
    pub fn output_on(mut self, name: &str, grid: &Grid) -> Self {
        self.outputs.push((name.to_owned(), Some(grid.clone())));
        self
    }

    /// Adds `params.name`, or replaces its value. There can be 256.
    pub fn parameter(self, name: &str, value: f64) -> Self {
        Self { parameters: self.parameters.with(name, value), ..self }
    }

    /// How far the kernel reads along each axis, x first. The default is the grid's [reach](Grid::reach), which is
    /// also the most along an axis that is cut. Along any other it can read as far as the axis is long.
    pub fn reach(self, reach: impl AsRef<[usize]>) -> Self {
        Self { reach: Some(reach.as_ref().to_vec()), ..self }
    }

    /// Validates and compiles the kernel.
    ///
    /// # Errors
    /// [`Error::Wgsl`] names the line at fault. [`Error::Invalid`] is for a bad name or value, a setting out of its
    /// range, or a grid that is not related to `grid`. Otherwise as for [`Grid::zeros`].
    pub fn build(&self, grid: &Grid) -> Result<CellKernel> {
        check_count("a kernel", "inputs", self.inputs.len(), 0..=MOST_INPUTS)?;
        check_count("a kernel", "outputs", self.outputs.len(), 0..=MOST_OUTPUTS)?;
        let (inputs, outputs) = self.operands(grid)?;
        let grids: Vec<_> =
            inputs.iter().map(|it| &it.grid).chain(outputs.iter().map(|it| &it.grid)).collect();
        let reach = self.checked_reach(grid, &grids)?;
        inputs.iter().try_for_each(|input| input.check(reach))?;
        grids.iter().try_for_each(|grid| grid.check_memory(1, 1))?;

        // The kernel passes over every cell and face that some output has.
        let (mut swept, mut domain, mut periodic_copies) =
            (grid.clone(), grid.extent(), Vec::new());
        for (axis, cells) in domain.iter_mut().enumerate() {
            *cells -= usize::from(grid.is_staggered(axis));
            let staggered = outputs.iter().enumerate().filter(|(_, it)| it.grid.is_staggered(axis));
            if inputs.iter().any(|input| input.is_periodic(axis)) {
                for (output, Output { grid: faces, .. }) in staggered {
                    periodic_copies.push((output, operands::periodic_copy_plan(faces, axis)?));
                }
            } else if staggered.count() > 0 {
                *cells += 1;
                swept =
                    if swept.is_staggered(axis) { swept } else { swept.faces(Axis::ALL[axis])? };
            }
        }

        let (bindings, positions) =
            (Bindings::new(&grids)?, Positions::new(&[&[grid], &grids[..]].concat())?);
        let output_names: Vec<_> = self.outputs.iter().map(|(name, _)| &name[..]).collect();
        let source = Source {
            grid,
            inputs: &inputs,
            output_names: &output_names,
            bindings: &bindings,
            reach,
            domain,
        };
        let (shader, tiling) = source.shader(&self.wgsl, &self.parameters)?;
        let element_bytes = grid.number_type().bytes();
        Ok(CellKernel {
            sweep: Sweep::new(&swept, shader, tiling)?,
            layouts: operands::layouts(&grids, |field, part| {
                bindings.start_of(field, part) as usize / element_bytes
            })?,
            sides: operands::sides(grid, &inputs)?,
            parameter_buffer: self.parameters.upload(grid)?,
            halos: inputs.iter().map(|input| input.halo_plan(reach)).collect::<Result<_>>()?,
            overreach: Flags::new(grid.gpus(), 1)?,
            parameters: self.parameters.clone(),
            has_run: false,
            grid: grid.clone(),
            positions,
            bindings,
            periodic_copies,
            reach,
            inputs,
            outputs,
        })
    }

    fn operands(&self, grid: &Grid) -> Result<(Vec<Input>, Vec<Output>)> {
        let related = |name: &str, own: &Option<Grid>, is_output: bool| match own
            .as_ref()
            .unwrap_or(grid)
        {
            own if own.number_type() != grid.number_type() || !own.is_related_to(grid) => {
                Err(Error::Invalid(format!(
                    "the grid of `{name}` ({own}, {}) does not have the cells, spacing, subdomains and precision of the kernel's \
                 ({grid}, {}); set those first, and then make it with `faces` or `surface`",
                    own.number_type(),
                    grid.number_type()
                )))
            }
            own if is_output && own.axes() != grid.axes() => Err(Error::Invalid(format!(
                "the output `{name}` needs the {} axes of the kernel's grid",
                grid.axes()
            ))),
            own => Ok(own.clone()),
        };
        let inputs = self.inputs.iter().map(|(name, own, sides)| {
            Ok(Input { name: name.clone(), grid: related(name, own, false)?, sides: *sides })
        });
        let unnamed = self.outputs.is_empty().then(|| ("output".to_owned(), None));
        let outputs =
            self.outputs.iter().chain(&unnamed).map(|(name, own)| {
                Ok(Output { name: name.clone(), grid: related(name, own, true)? })
            });
        Ok((inputs.collect::<Result<_>>()?, outputs.collect::<Result<_>>()?))
    }

    /// Along an axis that only an input has, the reach is the whole column.
    fn checked_reach(&self, grid: &Grid, grids: &[&Grid]) -> Result<[usize; 3]> {
        let stated = self.reach.clone().unwrap_or(vec![grid.operator_reach(); grid.axes()]);
        let mut reach = grid.for_each_axis(&stated, 0, "the reach")?;
        for (axis, reach) in reach.iter_mut().enumerate() {
            let longest = grids.iter().map(|it| it.extent()[axis]).max().unwrap_or_default();
            if axis >= grid.axes() && grids.iter().any(|it| axis < it.axes()) {
                *reach = longest;
            }
            check_count(
                "a kernel",
                &format!("cells of reach along {}", Axis::ALL[axis]),
                *reach,
                0..=longest.max(USUAL_REACH),
            )?;
        }
        Ok(reach)
    }
}
