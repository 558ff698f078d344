//! MPAS's two kernels in either convention, with their arrays by name.

use halocline::column::{
    Acoustic, Array, ByHeight, Coefficients, Columns, ConstantEpssm, Constants, Convention, Mesh,
};
use halocline::{Error, Real, Result};

pub use crate::command::mpas::{OffCentring, constants};

/// The array that has this name in MPAS's routines.
pub fn array_named(name: &str) -> Result<Array> {
    let groups = [
        Array::MESH,
        Array::THERMODYNAMICS,
        Array::COEFFICIENTS,
        Array::FORCING,
        Array::STATE,
        &[Array::RthetaPpOld],
    ];
    let all = groups.concat();
    all.iter().copied().find(|array| array.name() == name).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(|array| array.name()).collect();
        Error::Invalid(format!("`{name}` is none of MPAS's arrays: {}", names.join(", ")))
    })
}

pub struct Mpas {
    mesh: Mesh,
    kernels: Kernels,
}

enum Kernels {
    Constant(Coefficients<ConstantEpssm>, Acoustic<ConstantEpssm>),
    ByHeight(Coefficients<ByHeight>, Acoustic<ByHeight>),
}

/// Expands `$work` for both conventions, whose types differ.
macro_rules! with_kernels {
    ($kernels:expr, |$coefficients:pat_param, $acoustic:pat_param| $work:expr) => {
        match $kernels {
            Kernels::Constant($coefficients, $acoustic) => $work,
            Kernels::ByHeight($coefficients, $acoustic) => $work,
        }
    };
}

fn coefficients_of<C: Convention>(
    columns: &Columns,
    convention: C,
    constants: Constants,
) -> Result<Coefficients<C>> {
    let mut coefficients = Coefficients::new(columns, convention)?;
    coefficients.set_constants(constants).map(|()| coefficients)
}

fn is_of_coefficients(array: Array) -> bool {
    Array::THERMODYNAMICS.contains(&array) || Array::COEFFICIENTS.contains(&array)
}

impl Mpas {
    pub fn new(columns: &Columns, off_centring: OffCentring, constants: Constants) -> Result<Self> {
        let kernels = match off_centring {
            OffCentring::Constant(epssm) => Kernels::Constant(
                coefficients_of(columns, ConstantEpssm(epssm), constants)?,
                Acoustic::new(columns)?,
            ),
            OffCentring::ByHeight(weights) => Kernels::ByHeight(
                coefficients_of(columns, weights, constants)?,
                Acoustic::new(columns)?,
            ),
        };
        Ok(Self { mesh: Mesh::new(columns), kernels })
    }

    pub fn write<T: Real>(&mut self, array: Array, values: &[T]) -> Result<()> {
        with_kernels!(&mut self.kernels, |coefficients, acoustic| match array {
            _ if Array::MESH.contains(&array) => self.mesh.write(array, values),
            _ if is_of_coefficients(array) => coefficients.write(array, values),
            _ => acoustic.write(array, values),
        })
    }

    pub fn read<T: Real>(&self, array: Array, values: &mut [T]) -> Result<()> {
        with_kernels!(&self.kernels, |coefficients, acoustic| match array {
            _ if Array::MESH.contains(&array) => {
                Err(Error::Invalid(format!(
                    "`{array}` belongs to the mesh, which cannot be read back"
                )))
            }
            _ if is_of_coefficients(array) => coefficients.download_into(array, values),
            _ => acoustic.download_into(array, values),
        })
    }

    pub fn compute_coefficients(&mut self, dts: f64) -> Result<()> {
        with_kernels!(&mut self.kernels, |coefficients, _| coefficients.compute(&self.mesh, dts))
    }

    pub fn step(&mut self, dts: f64, small_step: u32) -> Result<()> {
        with_kernels!(&mut self.kernels, |coefficients, acoustic| {
            acoustic.step(&self.mesh, coefficients, dts, small_step)
        })
    }
}
