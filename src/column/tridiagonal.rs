//! Batched tridiagonal systems, one for each column.

use super::bundle::{Bundle, Form};
use super::launch::{Bind, Launch, Shape};
use super::tuning::{
    ColumnTrial, PreferredShape, Shapes, thread_for_column_shapes, verified_cells,
};
use super::twin::TridiagonalSample;
use super::{Columns, Order, Values};
use crate::gpu::{Buffer, Flags, Gpus, Kernel, PerKind, Real, Shader, Shared};
use crate::transpose::PencilArray;
use crate::{Element, Error, Result, ViewMut};

const STAGED: Kernel = Kernel("column/tridiagonal_staged");
const DIRECT: Kernel = Kernel("column/tridiagonal_direct");
const SINGULAR: Kernel = Kernel("column/tridiagonal_singular");
const PRODUCT: Kernel = Kernel("column/tridiagonal_product");

/// The three diagonals, and the two factors.
const PLANES: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Factor,
    Solve,
    Both,
}

/// Solves lowerₖ·xₖ₋₁ + diagonalₖ·xₖ + upperₖ·xₖ₊₁ = rhsₖ in every column, by Thomas's algorithm.
///
/// There is no pivoting, which is safe for diagonally dominant or positive definite systems. Each
/// kernel is tuned and compiled at its first call.
#[derive(Debug)]
pub struct Tridiagonal {
    matrix: Bundle,
    order: Order,
    has_matrix: bool,
    is_factored: bool,
    /// Whether the search for singular columns has been queued, and not yet reported one.
    is_vetted: bool,
    solves_closed: bool,
    /// What shaders/column/tridiagonal.wgsl describes.
    faults: Flags,
    /// Bound in place of the right-hand side and the solution while only factoring.
    unused: [Shared; 2],
    /// For each [`Mode`].
    launches: [Option<(PerKind<Shape>, Launch)>; 3],
    product: Option<Launch>,
    /// The entry points of [`SINGULAR`]: `vet`, and `solve_closed` if that is wanted.
    singular: Vec<Launch>,
}

impl Tridiagonal {
    /// Allocates room for a matrix and its factors. All the host's arrays lie in `order`.
    ///
    /// # Errors
    /// [`Error::TooLarge`] or [`Error::OutOfMemory`].
    pub fn new(columns: &Columns, order: Order) -> Result<Self> {
        let (gpus, matrix) = (&columns.gpus, Bundle::new(columns, PLANES)?);
        Ok(Self {
            matrix,
            order,
            has_matrix: false,
            is_factored: false,
            is_vetted: false,
            solves_closed: false,
            faults: Flags::new(gpus, columns.chunks().count())?,
            unused: [gpus.shared(16)?, gpus.shared(16)?],
            launches: Default::default(),
            product: None,
            singular: Vec::new(),
        })
    }

    /// Solves closed columns too, which are otherwise an [`Error::BadPivot`]. The zero mode of an FFT solver is one.
    ///
    /// A column is closed if it is singular because each of its rows sums to zero. The mean of its right-hand
    /// side is dropped, and its solution gets a mean of zero. The means are plain for a symmetric matrix. If its rows
    /// have been divided by the levels' thicknesses, they are weighted by those.
    #[must_use]
    pub fn with_zero_mean(self) -> Self {
        Self {
            solves_closed: true,
            is_vetted: false,
            is_factored: false,
            launches: Default::default(),
            singular: Vec::new(),
            ..self
        }
    }

    /// Uploads the three diagonals. A column's first `lower` and last `upper` are never read.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a wrong length, which changes nothing, or a failure of the device.
    pub fn set_matrix<T: Real>(&mut self, lower: &[T], diagonal: &[T], upper: &[T]) -> Result<()> {
        let columns = &self.matrix.columns;
        let form = |name| Form { name, per_column: columns.levels, order: self.order };
        let bands = [(form("lower"), lower), (form("diagonal"), diagonal), (form("upper"), upper)];
        bands.iter().try_for_each(|(form, values)| form.check(columns, values.len()))?;
        (self.has_matrix, self.is_factored, self.is_vetted) = (false, false, false);
        for (plane, (form, values)) in bands.into_iter().enumerate() {
            self.matrix.upload(plane, form, values)?;
        }
        self.has_matrix = true;
        Ok(())
    }

    /// The lower, the main and the upper diagonal, to fill on the device in place of [`Tridiagonal::set_matrix`].
    pub fn matrix_mut(&mut self) -> [ViewMut<'_>; 3] {
        (self.has_matrix, self.is_factored, self.is_vetted) = (true, false, false);
        let form =
            Form { name: "matrix", per_column: self.matrix.columns.levels, order: self.order };
        [0, 1, 2].map(|plane| self.matrix.view(plane, form))
    }

    /// Zeros, for a solution to go in.
    ///
    /// # Errors
    /// As [`Tridiagonal::new`].
    pub fn zeros(&self) -> Result<Values> {
        Ok(Values { bundle: Bundle::new(&self.matrix.columns, 1)?, order: self.order })
    }

    /// Puts a right-hand side on the device.
    ///
    /// # Errors
    /// As [`Tridiagonal::new`], or [`Error::Invalid`] for a wrong length.
    pub fn upload<T: Real>(&self, values: &[T]) -> Result<Values> {
        let mut uploaded = self.zeros()?;
        uploaded.write(values)?;
        Ok(uploaded)
    }

    /// The memory of `array` as values, without a copy: what changes one changes the other.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the matrix is on [`Columns::of_pencils`] of such an array, in
    /// [`Order::LevelFastest`].
    pub fn view<T: Real + Element>(&self, array: &PencilArray<T>) -> Result<Values> {
        if self.order != Order::LevelFastest {
            return Err(Error::Invalid("pencils lie in Order::LevelFastest".to_owned()));
        }
        let columns = &self.matrix.columns;
        Ok(Values { bundle: Bundle::of(columns, columns.windows(array)?), order: self.order })
    }

    /// Queues the product of the matrix with `values`, as the explicit half of an implicit step needs.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no matrix, or if the values are for other columns.
    pub fn multiply(&mut self, values: &Values, product: &mut Values) -> Result<()> {
        self.check(Some([values, product]))?;
        if self.product.is_none() {
            let columns = &self.matrix.columns;
            let shader = self.shader(PRODUCT);
            let shape = Shape { threads: 256, columns: (1024 / columns.levels) as u32 };
            self.product = Some(Launch::new(columns, shader, shape)?);
        }
        self.product
            .as_ref()
            .expect("it has just been made")
            .run(&self.bindings(Some([values, product])))
    }

    /// Factors the matrix for [`Tridiagonal::solve`], and blocks until its pivots are checked.
    ///
    /// # Errors
    /// [`Error::BadPivot`] names the first column with a pivot that is not finite, or is zero but for rounding.
    pub fn factor(&mut self) -> Result<()> {
        self.run(Mode::Factor, None)?;
        self.check_pivots()?;
        self.is_factored = true;
        Ok(())
    }

    /// Queues a solve with the stored factors.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the matrix is not factored, or if the values are for other columns.
    pub fn solve(&mut self, rhs: &Values, solution: &mut Values) -> Result<()> {
        if !self.is_factored {
            return Err(Error::Invalid(
                "the matrix is not factored; call `factor` first".to_owned(),
            ));
        }
        self.run(Mode::Solve, Some([rhs, solution]))
    }

    /// Solves in one pass without storing factors, and blocks until the pivots are checked.
    ///
    /// # Errors
    /// [`Error::BadPivot`] as for [`Tridiagonal::factor`]; the other columns are solved all the same.
    /// [`Error::Invalid`] if the values are for other columns.
    pub fn factor_and_solve(&mut self, rhs: &Values, solution: &mut Values) -> Result<()> {
        self.queue_factor_and_solve(rhs, solution)?;
        self.check_pivots()
    }

    /// [`Tridiagonal::factor_and_solve`] without the wait. Call [`Tridiagonal::check_pivots`] before
    /// trusting the solutions.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no matrix, or if the values are for other columns.
    pub fn queue_factor_and_solve(&mut self, rhs: &Values, solution: &mut Values) -> Result<()> {
        self.run(Mode::Both, Some([rhs, solution]))
    }

    /// Blocks until the queued solves are done, and reports on their pivots once.
    ///
    /// # Errors
    /// [`Error::BadPivot`] names the first column that has had a bad one.
    pub fn check_pivots(&mut self) -> Result<()> {
        let (faults, chunks) = (self.faults.take()?, self.matrix.columns.chunks().enumerate());
        let mut reports = chunks.map(|(index, chunk)| (faults[chunk.device][index], chunk));
        let Some((fault, chunk)) = reports.find(|&(fault, _)| fault != 0) else { return Ok(()) };
        self.is_vetted = false;
        let place = !fault as usize;
        Err(Error::BadPivot { column: chunk.cells.start + place / 1024, level: place % 1024 })
    }

    /// Describes the shape of the one-pass kernel, once that has run, for people to read.
    pub fn variant(&self) -> Option<String> {
        self.launches[Mode::Both as usize].as_ref().map(|(shape, _)| shape.to_string())
    }

    fn check(&self, values: Option<[&Values; 2]>) -> Result<()> {
        if !self.has_matrix {
            return Err(Error::Invalid("there is no matrix; call `set_matrix` first".to_owned()));
        }
        for (values, role) in
            values.into_iter().flatten().zip(["the right-hand side", "the solution"])
        {
            self.matrix.columns.check_same(&values.bundle.columns, role)?;
            if values.order != self.order {
                return Err(Error::Invalid(format!(
                    "{role} is {:?}, not {:?}",
                    values.order, self.order
                )));
            }
        }
        match values
            .map(|values| values.map(|values| values.bundle.buffers.first().map(Buffer::raw)))
        {
            Some([Some(read), Some(written)]) if read == written => {
                Err(Error::Invalid("the two values are views of one array".to_owned()))
            }
            _ => Ok(()),
        }
    }

    fn run(&mut self, mode: Mode, values: Option<[&Values; 2]>) -> Result<()> {
        self.check(values)?;
        if self.singular.is_empty() {
            self.singular = self.singular_launches()?;
        }
        if !self.is_vetted && mode != Mode::Solve {
            let faults = ("faults", Bind::Shared(&self.faults.words));
            self.singular[0].run(&[("matrix", Bind::Bundle(&self.matrix)), faults])?;
            self.is_vetted = true;
        }
        if self.launches[mode as usize].is_none() {
            let shape = self.tune(mode, values)?;
            self.use_shape(mode, shape)?;
        }
        let (_, launch) = self.launches[mode as usize].as_ref().expect("it has just been made");
        let closed = self.singular.get(1).filter(|_| mode != Mode::Factor);
        [launch].into_iter().chain(closed).try_for_each(|launch| launch.run(&self.bindings(values)))
    }

    fn shader(&self, kernel: Kernel) -> Shader {
        kernel
            .shader(self.matrix.columns.precision)
            .constant("LEVEL_FASTEST", self.order == Order::LevelFastest)
            .constant("ZERO_MEAN", self.solves_closed)
    }

    fn singular_launches(&self) -> Result<Vec<Launch>> {
        let (columns, shader) = (&self.matrix.columns, self.shader(SINGULAR));
        let launch = |entry| {
            Launch::new(columns, shader.clone().entry(entry), Shape { threads: 64, columns: 64 })
        };
        ["vet", "solve_closed"]
            .into_iter()
            .take(1 + usize::from(self.solves_closed))
            .map(launch)
            .collect()
    }

    fn bindings<'a>(&'a self, values: Option<[&'a Values; 2]>) -> [(&'static str, Bind<'a>); 4] {
        let [rhs, solution] = match values {
            Some(values) => values.map(|values| Bind::Bundle(&values.bundle)),
            None => self.unused.each_ref().map(Bind::Shared),
        };
        let (matrix, faults) = (Bind::Bundle(&self.matrix), Bind::Shared(&self.faults.words));
        [("matrix", matrix), ("faults", faults), ("rhs", rhs), ("solution", solution)]
    }

    /// The kernel for `mode`, and its shapes.
    pub(super) fn kernel(&self, mode: Mode) -> (Shader, Shapes) {
        let columns = &self.matrix.columns;
        let (kernel, shapes) = match self.order {
            Order::LevelFastest => {
                (STAGED, PreferredShape { threads: 256, items: 3 }.shapes(columns))
            }
            Order::ColumnFastest => (DIRECT, thread_for_column_shapes()),
        };
        let shader = self
            .shader(kernel)
            .constant("FACTORS", mode != Mode::Solve)
            .constant("SOLVES", mode != Mode::Factor);
        (shader, shapes)
    }

    fn launch(&self, mode: Mode, shape: PerKind<Shape>) -> Result<Launch> {
        Launch::new(&self.matrix.columns, self.kernel(mode).0, shape)
    }

    fn use_shape(&mut self, mode: Mode, shape: PerKind<Shape>) -> Result<()> {
        self.launches[mode as usize] = Some((shape, self.launch(mode, shape)?));
        Ok(())
    }

    fn tune(&self, mode: Mode, values: Option<[&Values; 2]>) -> Result<PerKind<Shape>> {
        let (columns, (shader, shapes)) = (&self.matrix.columns, self.kernel(mode));
        ColumnTrial {
            columns,
            name: &format!("tridiagonal/{mode:?}/{:?}", self.order).to_lowercase(),
            shader,
            shapes,
            words: 5,
            verify: &|gpus, shape| self.verify(gpus, mode, shape),
            call: &|shape| self.launch(mode, shape)?.bind(&self.bindings(values)),
        }
        .choose()
    }

    /// Whether `shape` solves made-up systems as the CPU does.
    pub(super) fn verify(&self, gpus: &Gpus, mode: Mode, shape: Shape) -> Result<bool> {
        let levels = self.matrix.columns.levels;
        let columns = self
            .matrix
            .columns
            .resized(gpus, verified_cells(levels).max(shape.columns as usize + 3));
        let sample = TridiagonalSample::new(levels, columns.cells, self.order);
        let mut systems = Self::new(&columns, self.order)?;
        systems.set_matrix(&sample.lower, &sample.diagonal, &sample.upper)?;
        let (rhs, mut solution) = (systems.upload(&sample.rhs)?, systems.zeros()?);
        if mode == Mode::Both {
            systems.use_shape(mode, shape.into())?;
            systems.factor_and_solve(&rhs, &mut solution)?;
        } else {
            [Mode::Factor, Mode::Solve]
                .into_iter()
                .try_for_each(|mode| systems.use_shape(mode, shape.into()))?;
            systems.factor()?;
            systems.solve(&rhs, &mut solution)?;
        }
        let mut answer = vec![0.0; sample.rhs.len()];
        solution.download_into(&mut answer)?;
        Ok(sample.is_solved_by(&answer, columns.precision))
    }
}
