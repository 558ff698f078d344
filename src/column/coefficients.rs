//! `atm_compute_vert_imp_coefs`: it reads 9 words for each level of a column and writes 7.

use super::Columns;
use super::launch::{Bind, Launch, Shape};
use super::mpas::array::{COEFFICIENTS, THERMODYNAMICS};
use super::mpas::{Array, Centring, Constants, Convention, Mesh, Store};
use super::profile::{self, Profile};
use super::tuning::{ColumnTrial, PreferredShape, Shapes, verified_cells};
use super::twin::Atmosphere;
use crate::gpu::{Gpus, Kernel, PerKind, Real, Shader};
use crate::{Error, Result, View, ViewMut};

const KERNEL: Kernel = Kernel("column/coefficients");

/// MPAS's vertically implicit coefficients, on the device, with the arrays that they are made from.
///
/// Upload [`Array::THERMODYNAMICS`] and compute them, or upload [`Array::COEFFICIENTS`] ready-made.
#[derive(Debug)]
pub struct Coefficients<C> {
    pub(super) store: Store,
    pub(super) convention: C,
    constants: Constants,
    /// The step of the last computation, unless coefficients have been uploaded since.
    pub(super) dts: Option<f64>,
    profile: Profile,
    launch: Option<(PerKind<Shape>, Launch)>,
}

impl<C: Convention> Coefficients<C> {
    /// Starts empty. Memory is allocated as arrays are uploaded or computed.
    ///
    /// # Errors
    /// [`Error::Invalid`] for weights that are not finite or do not fit the levels.
    pub fn new(columns: &Columns, convention: C) -> Result<Self> {
        columns.check_room(COEFFICIENTS.len())?;
        Centring::of(&convention).check(columns.levels)?;
        Ok(Self {
            store: Store::new(
                columns,
                "Coefficients",
                &[THERMODYNAMICS, &[Array::Cofrz], COEFFICIENTS],
            ),
            convention,
            constants: Constants::default(),
            dts: None,
            profile: Profile::new(columns)?,
            launch: None,
        })
    }

    /// Sets the physical constants of later computations.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless all are finite and 0 < `rgas` < `cp`.
    pub fn set_constants(&mut self, constants: Constants) -> Result<()> {
        let Constants { gravity, rgas, cp } = constants;
        if !(gravity.is_finite() && cp.is_finite() && 0.0 < rgas && rgas < cp) {
            return Err(Error::Invalid(format!(
                "`gravity`, `rgas` and `cp` are {gravity}, {rgas} and {cp}; they must be finite, with 0 < rgas < cp"
            )));
        }
        self.constants = constants;
        Ok(())
    }

    /// Uploads one of its arrays, as it lies in MPAS's memory.
    ///
    /// # Errors
    /// As [`Mesh::write`].
    pub fn write<T: Real>(&mut self, array: Array, values: &[T]) -> Result<()> {
        self.store.upload(array, values)?;
        self.dts = self.dts.filter(|_| !Array::COEFFICIENTS.contains(&array));
        Ok(())
    }

    /// One of its arrays on the device, as [`Mesh::view`] gives it.
    ///
    /// # Errors
    /// As [`Mesh::view`].
    pub fn view(&self, array: Array) -> Result<View<'_>> {
        self.store.view(array)
    }

    /// One of its arrays on the device, to fill in place of an upload.
    ///
    /// # Errors
    /// As [`Mesh::view_mut`].
    pub fn view_mut(&mut self, array: Array) -> Result<ViewMut<'_>> {
        self.dts = self.dts.filter(|_| !COEFFICIENTS.contains(&array));
        self.store.view_mut(array)
    }

    /// Blocks, and writes the entries of `values` that MPAS would write.
    ///
    /// # Errors
    /// [`Error::Invalid`] for an array that it does not have or a wrong length, or a failure of the device.
    pub fn download_into<T: Real>(&self, array: Array, values: &mut [T]) -> Result<()> {
        self.store.download(array, values)
    }

    /// Queues the computation for acoustic steps of `dts` seconds. The first call tunes and compiles.
    ///
    /// # Errors
    /// [`Error::Invalid`] names an array that has not been uploaded, a bad `dts`, or a mesh of other columns.
    pub fn compute(&mut self, mesh: &Mesh, dts: f64) -> Result<()> {
        self.store.columns.check_same(&mesh.store.columns, "the mesh")?;
        mesh.store.require(&[Array::Zz])?;
        self.store.require(THERMODYNAMICS)?;
        let (cofrz, table) =
            profile::for_coefficients(mesh, Centring::of(&self.convention), self.constants, dts)?;
        self.profile.set(table)?;
        self.store.allocate(Array::Cofwr)?;
        if self.launch.is_none() {
            let shape = self.tune(mesh)?;
            self.use_shape(shape)?;
        }
        let (_, launch) = self.launch.as_ref().expect("it has just been made");
        launch.run(&self.bindings(mesh)?)?;
        self.store.upload(Array::Cofrz, &cofrz)?;
        self.store.mark_filled(COEFFICIENTS);
        self.dts = Some(dts);
        Ok(())
    }

    /// Describes the kernel's shape, once it has run, for people to read.
    pub fn variant(&self) -> Option<String> {
        self.launch.as_ref().map(|(shape, _)| shape.to_string())
    }

    fn bindings<'a>(&'a self, mesh: &'a Mesh) -> Result<[(&'static str, Bind<'a>); 4]> {
        Ok([
            ("profile", Bind::Shared(&self.profile.buffer)),
            ("zz", mesh.store.bind(Array::Zz)?),
            ("thermodynamics", self.store.bind(Array::P)?),
            ("coefficients", self.store.bind(Array::Cofwr)?),
        ])
    }

    fn shader(&self) -> Shader {
        KERNEL.shader(self.store.columns.precision)
    }

    pub(super) fn shapes(&self) -> Shapes {
        PreferredShape { threads: 128, items: 4 }.shapes(&self.store.columns)
    }

    fn use_shape(&mut self, shape: PerKind<Shape>) -> Result<()> {
        self.launch = Some((shape, Launch::new(&self.store.columns, self.shader(), shape)?));
        Ok(())
    }

    fn tune(&self, mesh: &Mesh) -> Result<PerKind<Shape>> {
        let columns = &self.store.columns;
        ColumnTrial {
            columns,
            name: "coefficients",
            shader: self.shader(),
            shapes: self.shapes(),
            words: 16,
            verify: &|gpus, shape| self.verify(gpus, shape),
            call: &|shape| Launch::new(columns, self.shader(), shape)?.bind(&self.bindings(mesh)?),
        }
        .choose()
    }

    /// Whether `shape` gives the CPU's coefficients on made-up columns.
    pub(super) fn verify(&self, gpus: &Gpus, shape: Shape) -> Result<bool> {
        let levels = self.store.columns.levels;
        let columns = self.store.columns.resized(gpus, verified_cells(levels));
        let sample = Atmosphere::new(levels, columns.cells);
        let mut coefficients = Coefficients::new(&columns, Atmosphere::CONVENTION)?;
        sample.upload(THERMODYNAMICS, |array, values| coefficients.write(array, values))?;
        coefficients.use_shape(shape.into())?;
        coefficients.compute(&sample.mesh(&columns)?, sample.dts)?;
        let expected = sample.expected_coefficients(&Atmosphere::CONVENTION, Constants::default());
        expected
            .agrees(columns.precision, |array, values| coefficients.download_into(array, values))
    }
}
