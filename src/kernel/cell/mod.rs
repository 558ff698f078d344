//! A user's function of one cell, run over fields.

mod bindings;
mod builder;
mod operands;
mod source;

pub use builder::CellKernelBuilder;

use super::{Parameters, Positions};
use crate::exchange::ExchangePlan;
use crate::gpu::{Buffer, Flags, Program, Shared};
use crate::grid::{Bind, Sweep};
use crate::{Error, Field, Grid, Result};
use bindings::Bindings;
use operands::{Input, Output};

/// A WGSL function of your own that gives each cell of some fields its value, from the cells of others.
///
/// Halos and sides are handled for it, on any split.
///
/// ```
/// use halocline::{Axis, Boundary, CellKernel, Gpus, Grid};
///
/// let grid = Grid::new(&Gpus::all()?, [3])?.spacing([0.5]);
/// let faces = grid.faces(Axis::X)?;
/// let mut gradient = CellKernel::new("fn update() -> Real { return (p(0) - p(-1)) / spacing.x; }")
///     .input("p", Boundary::FaceValue(0.0))
///     .output_on("slope", &faces)
///     .build(&grid)?;
/// let (p, mut slope) = (grid.upload(&[1.0, 3.0, 2.0])?, faces.zeros()?);
/// gradient.run(&[&p], &mut [&mut slope])?;
/// assert_eq!(slope.download()?, [4.0, 4.0, -2.0, -8.0]);
/// # Ok::<(), halocline::Error>(())
/// ```
///
/// # The WGSL
/// The text defines `fn update() -> Outputs`, or with one output `fn update() -> Real`. It can have functions, structs
/// and constants of its own, and can use:
///
/// | Name | Meaning |
/// |---|---|
/// | `NAME(x, y)` | An input at an offset, with a number for each axis of its grid. Face 0 is the cell's low one. |
/// | `Outputs` | A struct with a `Real` for each named output. |
/// | `previous()` | What the outputs held here before this run, so that they can be changed in place. |
/// | `params.NAME` | A [parameter](CellKernelBuilder::parameter). |
/// | `cell`, `cells` | The cell's index and the grid's extent, as `vec3<i32>`. |
/// | `position`, `spacing` | The cell's centre and size, as `vec3<Real>`. On a grid of faces they are the face's centre, and the distance between its cells' centres. |
/// | `spacing_at(x, y)` | The size of the cell at any offset, for [widths that vary](Grid::widths). Beyond a side it is that of the nearest. |
///
/// # Real
/// `Real` is `f64` or `f32`, by the grid's precision. The same text runs on a device without f64, with WGSL's
/// operators, vectors, matrices and functions.
///
/// `exp`, `log`, `pow`, `sin`, `cos` and `tanh` are good to four units in the last place. The other transcendental
/// functions and `frexp` take only `f32`. `add`, `sub`, `mul`, `div`, `mul_add` and `neg` do as their names say, and `real` takes an
/// `f32`. A declaration of your own wins over any of these.
#[derive(Debug)]
pub struct CellKernel {
    grid: Grid,
    inputs: Vec<Input>,
    outputs: Vec<Output>,
    parameters: Parameters,
    reach: [usize; 3],
    sweep: Sweep,
    bindings: Bindings,
    /// The uniforms: `operands`, `sides` and `params`.
    layouts: Vec<Buffer>,
    sides: Shared,
    parameter_buffer: Shared,
    positions: Positions,
    /// One for each input.
    halos: Vec<ExchangePlan>,
    /// An output's index, and the copy of its first faces to its last along a periodic axis.
    periodic_copies: Vec<(usize, ExchangePlan)>,
    overreach: Flags,
    has_run: bool,
}

impl CellKernel {
    /// Queues the kernel on these fields, in the order in which they were named. It allocates nothing.
    ///
    /// The call blocks while halos travel between devices, and the first time for [`CellKernel::check`].
    ///
    /// # Errors
    /// [`Error::Invalid`] for too many or too few fields, one of another grid, or an output that shares a buffer.
    /// Otherwise as [`CellKernel::check`].
    pub fn run(&mut self, inputs: &[&Field], outputs: &mut [&mut Field]) -> Result<()> {
        let fields: Vec<&Field> =
            inputs.iter().copied().chain(outputs.iter().map(|field| &**field)).collect();
        self.check_fields(&fields, inputs.len())?;
        self.grid.gpus().enqueue(&self.program(&fields)?)?;
        if !self.has_run {
            self.check()?;
            self.has_run = true;
        }
        Ok(())
    }

    /// Blocks until the queued runs are done, and tells whether any has read beyond its reach. Such a read also makes
    /// the outputs NaN. Only a kernel whose offsets depend on its values needs this.
    ///
    /// # Errors
    /// [`Error::Wgsl`] for such a read, or a failure of a device.
    pub fn check(&mut self) -> Result<()> {
        let has_overreached = self.overreach.take()?.iter().flatten().any(|&word| word != 0);
        if !self.grid.gpus().all_gather(has_overreached)?.contains(&true) {
            return Ok(());
        }
        let reach = &self.reach
            [..self.inputs.iter().fold(self.grid.axes(), |most, it| most.max(it.grid.axes()))];
        let message = format!(
            "`update` read a cell beyond the kernel's reach of {reach:?}; raise that with `reach`"
        );
        Err(Error::Wgsl { line: None, message })
    }

    /// Changes `params.name` for the runs to come. Nothing is compiled anew.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no such parameter, or the value is not finite.
    pub fn set_parameter(&mut self, name: &str, value: f64) -> Result<()> {
        self.parameters.set(&self.grid, &self.parameter_buffer, name, value)
    }

    fn check_fields(&self, fields: &[&Field], inputs: usize) -> Result<()> {
        let (wanted, given) =
            ([self.inputs.len(), self.outputs.len()], [inputs, fields.len() - inputs]);
        if wanted != given {
            return Err(Error::Invalid(format!(
                "the kernel has {} inputs and {} outputs, and was given {} and {}",
                wanted[0], wanted[1], given[0], given[1]
            )));
        }
        let named = self.inputs.iter().map(|input| (&input.name, &input.grid));
        let named = named.chain(self.outputs.iter().map(|output| (&output.name, &output.grid)));
        for (index, ((name, grid), field)) in named.zip(fields).enumerate() {
            grid.check_owns(field, &format!("the field for `{name}`"))?;
            if index >= inputs
                && fields[..index].iter().any(|other| other.store.shares_memory_with(&field.store))
            {
                return Err(Error::Invalid(format!(
                    "the output `{name}` shares a buffer with another field"
                )));
            }
        }
        Ok(())
    }

    fn program(&self, fields: &[&Field]) -> Result<Program> {
        // All halos are on their way before any is waited for.
        let (mut program, mut finishes) = (Program::new(), Program::new());
        for (plan, field) in self.halos.iter().zip(fields) {
            let exchange = plan.of([field])?;
            program.extend(exchange.start);
            finishes.extend(exchange.finish);
        }
        let slots: Vec<_> = self
            .bindings
            .slots(fields)
            .enumerate()
            .map(|(n, it)| (source::slot_name(n), it))
            .collect();
        let mut bindings = vec![
            ("operands", Bind::Parts(&self.layouts)),
            ("sides", (&self.sides).into()),
            ("params", (&self.parameter_buffer).into()),
            ("overreach", (&self.overreach.words).into()),
        ];
        bindings.extend(self.positions.bindings());
        bindings.extend(slots.iter().map(|(name, bind)| (&name[..], *bind)));
        let [packing, unpacking] = self.bindings.copies(fields, self.inputs.len())?;
        program.extend([finishes, packing, self.sweep.bind(&bindings)?, unpacking].concat());
        for (output, plan) in &self.periodic_copies {
            program.extend(plan.of([fields[self.inputs.len() + output]])?.whole());
        }
        Ok(program)
    }
}
