//! The column part of `atm_advance_acoustic_step`: it reads 20 words for each level of a column and
//! writes 5.

use std::marker::PhantomData;

use super::Coefficients;
use super::Columns;
use super::bundle::Bundle;
use super::launch::{Bind, Launch, Shape};
use super::mpas::array::{COEFFICIENTS, FORCING, STATE};
use super::mpas::{Array, Centring, Constants, Convention, Mesh, Store};
use super::profile::{self, Profile};
use super::tuning::{ColumnTrial, PreferredShape, Shapes, verified_cells};
use super::twin::Atmosphere;
use crate::gpu::{Gpus, Kernel, PerKind, Real, Shader};
use crate::{Error, Result, View, ViewMut};

const KERNEL: Kernel = Kernel("column/acoustic");

/// The acoustic state and its forcing, on the device, and the step that advances them.
///
/// Upload [`Array::FORCING`], and [`Array::STATE`] too unless the first step has `small_step` = 1.
#[derive(Debug)]
pub struct Acoustic<C> {
    store: Store,
    profile: Profile,
    shape: Option<PerKind<Shape>>,
    /// By whether the step is a first one, and whether there is a mask.
    launches: [Option<Launch>; 4],
    convention: PhantomData<C>,
}

impl<C: Convention> Acoustic<C> {
    /// Starts empty. Memory is allocated as arrays are uploaded or computed.
    ///
    /// # Errors
    /// [`Error::TooLarge`] or [`Error::OutOfMemory`].
    pub fn new(columns: &Columns) -> Result<Self> {
        columns.check_room(COEFFICIENTS.len() + FORCING.len() + STATE.len())?;
        Ok(Self {
            store: Store::new(columns, "Acoustic", &[FORCING, STATE]),
            profile: Profile::new(columns)?,
            shape: None,
            launches: Default::default(),
            convention: PhantomData,
        })
    }

    /// Uploads one of its arrays, as it lies in MPAS's memory.
    ///
    /// # Errors
    /// As [`Mesh::write`].
    pub fn write<T: Real>(&mut self, array: Array, values: &[T]) -> Result<()> {
        self.store.upload(array, values)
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
        self.store.view_mut(array)
    }

    /// Blocks, and writes the columns of the solve range into `values`.
    ///
    /// # Errors
    /// As [`Coefficients::download_into`].
    pub fn download_into<T: Real>(&self, array: Array, values: &mut [T]) -> Result<()> {
        self.store.download(array, values)
    }

    /// Queues one step of `dts` seconds, with the off-centring of `coefficients`. If `small_step` is 1,
    /// the state starts from zero. The first call of each kind tunes and compiles.
    ///
    /// # Errors
    /// [`Error::Invalid`] names an array that is missing, a `small_step` of 0, a `dts` other than the
    /// coefficients were computed for, or arguments of other columns.
    pub fn step(
        &mut self,
        mesh: &Mesh,
        coefficients: &Coefficients<C>,
        dts: f64,
        small_step: u32,
    ) -> Result<()> {
        self.check(mesh, coefficients, dts, small_step)?;
        let cofrz = coefficients.store.profile(Array::Cofrz)?;
        self.profile.set(profile::for_step(
            mesh,
            Centring::of(&coefficients.convention),
            cofrz,
            dts,
        )?)?;
        self.store.allocate(Array::RwP)?;
        let shape = match self.shape {
            Some(shape) => shape,
            None => *self.shape.insert(self.tune(mesh, coefficients)?),
        };
        let (is_first, is_masked) = (small_step == 1, mesh.store.has(Array::SpecZoneMaskCell));
        let kind = 2 * usize::from(is_first) + usize::from(is_masked);
        if self.launches[kind].is_none() {
            let shader = self.shader(is_first, is_masked);
            self.launches[kind] = Some(Launch::new(&self.store.columns, shader, shape)?);
        }
        let launch = self.launches[kind].as_ref().expect("it has just been made");
        launch.run(&self.bindings(mesh, coefficients, self.store.bind(Array::RwP)?)?)?;
        self.store.mark_filled(STATE);
        Ok(())
    }

    /// Describes the kernel's shape, once it has run, for people to read.
    pub fn variant(&self) -> Option<String> {
        self.shape.map(|shape| shape.to_string())
    }

    fn check(
        &self,
        mesh: &Mesh,
        coefficients: &Coefficients<C>,
        dts: f64,
        small_step: u32,
    ) -> Result<()> {
        self.store.columns.check_same(&mesh.store.columns, "the mesh")?;
        self.store.columns.check_same(&coefficients.store.columns, "`coefficients`")?;
        if small_step == 0 {
            return Err(Error::Invalid("`small_step` counts from 1".to_owned()));
        }
        if let Some(other) = coefficients.dts.filter(|&other| other != dts) {
            return Err(Error::Invalid(format!(
                "`dts` is {dts}, but the coefficients are for {other}"
            )));
        }
        mesh.store.require(&[Array::Zz, Array::Dss])?;
        coefficients.store.require(COEFFICIENTS)?;
        self.store.require(FORCING)?;
        self.store.require(if small_step == 1 { &[] } else { Array::STATE })
    }

    fn bindings<'a>(
        &'a self,
        mesh: &'a Mesh,
        coefficients: &'a Coefficients<C>,
        state: Bind<'a>,
    ) -> Result<[(&'static str, Bind<'a>); 7]> {
        let zz = mesh.store.bind(Array::Zz)?;
        Ok([
            ("profile", Bind::Shared(&self.profile.buffer)),
            ("zz", zz),
            ("dss", mesh.store.bind(Array::Dss)?),
            // Without a mask the kernel declares one, and never reads it.
            ("mask", mesh.store.bind(Array::SpecZoneMaskCell).unwrap_or(zz)),
            ("coefficients", coefficients.store.bind(Array::Cofwr)?),
            ("forcing", self.store.bind(Array::TendRho)?),
            ("state", state),
        ])
    }

    fn shader(&self, is_first: bool, is_masked: bool) -> Shader {
        KERNEL
            .shader(self.store.columns.precision)
            .constant("FIRST", is_first)
            .constant("MASKED", is_masked)
    }

    pub(super) fn shapes(&self) -> Shapes {
        PreferredShape { threads: 128, items: 2 }.shapes(&self.store.columns)
    }

    fn tune(&self, mesh: &Mesh, coefficients: &Coefficients<C>) -> Result<PerKind<Shape>> {
        let (columns, shader) =
            (&self.store.columns, self.shader(false, mesh.store.has(Array::SpecZoneMaskCell)));
        // Timing must not advance the caller's state.
        let scratch = std::cell::OnceCell::new();
        ColumnTrial {
            columns,
            name: "acoustic",
            shader: shader.clone(),
            shapes: self.shapes(),
            words: 25,
            verify: &|gpus, shape| {
                self.verify(gpus, shape, mesh.store.has(Array::SpecZoneMaskCell))
            },
            call: &|shape| {
                let state = scratch.get_or_init(|| Bundle::new(columns, STATE.len()));
                let state = state.as_ref().map_err(Clone::clone)?;
                let bindings = self.bindings(mesh, coefficients, Bind::Bundle(state))?;
                Launch::new(columns, shader.clone(), shape)?.bind(&bindings)
            },
        }
        .choose()
    }

    /// Whether `shape` takes the CPU's step on made-up columns.
    pub(super) fn verify(&self, gpus: &Gpus, shape: Shape, is_masked: bool) -> Result<bool> {
        let levels = self.store.columns.levels;
        let columns = self.store.columns.resized(gpus, verified_cells(levels));
        let mut sample = Atmosphere::new(levels, columns.cells);
        if is_masked {
            sample.mask_every(3);
        }
        let ready_made =
            sample.expected_coefficients(&Atmosphere::CONVENTION, Constants::default());
        let mut coefficients = Coefficients::new(&columns, Atmosphere::CONVENTION)?;
        ready_made
            .upload(Array::COEFFICIENTS, |array, values| coefficients.write(array, values))?;
        let mut acoustic = Acoustic { shape: Some(shape.into()), ..Acoustic::new(&columns)? };
        sample.upload(&[FORCING, Array::STATE].concat(), |array, values| {
            acoustic.write(array, values)
        })?;
        acoustic.step(&sample.mesh(&columns)?, &coefficients, sample.dts, 2)?;
        let expected = sample.expected_state(&Atmosphere::CONVENTION, &ready_made, 2);
        expected.agrees(columns.precision, |array, values| acoustic.download_into(array, values))
    }
}
