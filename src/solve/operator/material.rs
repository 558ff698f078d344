//! Where a diffusion operator's conductivity along each axis comes from.

use super::coefficient::Sign;
use super::face_values::FaceValues;
use super::sides::HighFaces;
use super::{Coefficient, Operator, SideData};
use crate::array::Field;
use crate::gpu::{Kernel, Shader};
use crate::grid::{Axis, Grid, Reduction, Totals};
use crate::{Error, Result};

const ANISOTROPY: Kernel = Kernel("solve/operator/anisotropy");

#[derive(Debug, Clone, Copy)]
pub(super) enum Source<'a> {
    Conductivity(Coefficient<'a>),
    Resistivity(Coefficient<'a>),
    Faces(Coefficient<'a>),
}

#[derive(Debug, Clone)]
pub(super) struct Material<'a> {
    cells: Source<'a>,
    /// An array for each axis, in place of `cells`.
    faces: Option<Vec<&'a [f64]>>,
    /// A source for one axis, in place of `cells` and `faces`.
    along: [Option<Source<'a>>; 3],
}

impl Default for Material<'_> {
    fn default() -> Self {
        Self { cells: Source::Conductivity(1.0.into()), faces: None, along: [None; 3] }
    }
}

impl<'a> Material<'a> {
    pub fn throughout(self, cells: Source<'a>) -> Self {
        Self { cells, faces: None, ..self }
    }

    pub fn on_faces(self, faces: &[&'a [f64]]) -> Self {
        Self { faces: Some(faces.to_vec()), ..self }
    }

    pub fn along(mut self, axis: Axis, source: Source<'a>) -> Self {
        self.along[axis as usize] = Some(source);
        self
    }

    /// Whether one value for each cell serves every axis.
    pub fn is_isotropic(&self) -> bool {
        self.faces.is_none() && self.along.iter().all(Option::is_none)
    }

    /// Whether k along one axis is a multiple of k along another.
    pub fn varies_alike(&self) -> bool {
        self.is_isotropic() || self.is_uniform()
    }

    /// The largest k over the least, as far as that is quickly found from what was `uploaded`.
    pub fn spread(&self, uploaded: &Field) -> Result<f64> {
        Ok(match self.is_uniform() {
            true => 1.0,
            false if self.is_isotropic() => uploaded.max()? / uploaded.min()?,
            false => f64::INFINITY,
        })
    }

    fn is_uniform(&self) -> bool {
        let is_uniform = |axis| {
            matches!(
                self.source(axis),
                Source::Conductivity(Coefficient::Uniform(_))
                    | Source::Resistivity(Coefficient::Uniform(_))
            )
        };
        (0..3).all(is_uniform)
    }

    fn source(&self, axis: usize) -> Source<'a> {
        let faces = self.faces.as_ref().and_then(|all| all.get(axis).copied());
        self.along[axis].or(faces.map(|k| Source::Faces(k.into()))).unwrap_or(self.cells)
    }

    fn role(&self, axis: usize) -> String {
        match (self.source(axis), self.along[axis]) {
            (Source::Resistivity(_), _) => "the resistivity".to_owned(),
            (Source::Faces(_), _) => {
                format!("the conductivity on the low {} face", Axis::ALL[axis])
            }
            (_, Some(_)) => format!("the conductivity along {}", Axis::ALL[axis]),
            (_, None) => "the conductivity".to_owned(),
        }
    }

    /// Whether some conductivity on the host is too small for the grid's precision.
    pub fn underflows(&self, grid: &Grid) -> Result<bool> {
        (0..if self.is_isotropic() { 1 } else { 3 }).try_fold(false, |any, axis| {
            match self.source(axis) {
                Source::Conductivity(k) | Source::Faces(k) => Ok(any || k.underflows(grid)?),
                Source::Resistivity(_) => Ok(any),
            }
        })
    }

    /// The conductivities on the high side of each axis whose faces' are given.
    pub fn checked_high_faces(&self, grid: &Grid, periodic: [bool; 3]) -> Result<Vec<Vec<f64>>> {
        let axes = grid.axes();
        if let Some(given) = self.faces.as_ref().map(Vec::len).filter(|&given| given != axes) {
            let message = format!("a grid of {grid} needs {axes} arrays of faces, not {given}");
            return Err(Error::Invalid(message));
        }
        if let Some(axis) =
            Axis::ALL[axes..].iter().find(|&&axis| self.along[axis as usize].is_some())
        {
            return Err(Error::Invalid(format!(
                "a grid of {grid} has no axis {axis} to conduct along"
            )));
        }
        let high_side = |axis: usize| match self.source(axis) {
            Source::Faces(k) => on_faces(grid, axis, k).checked_high_side(periodic[axis]),
            _ => Ok(Vec::new()),
        };
        (0..axes).map(high_side).collect()
    }

    /// The values on the device, and their planes: one, or one for each axis. The last faces of a field go to `sides`.
    pub fn upload(&self, grid: &Grid, sides: &SideData) -> Result<(Field, usize)> {
        if let (true, Source::Conductivity(k) | Source::Resistivity(k)) =
            (self.is_isotropic(), self.cells)
        {
            return Ok((k.on(grid, &self.role(0))?, 1));
        }
        let planes = grid.planes(grid.axes())?;
        for axis in 0..grid.axes() {
            match self.source(axis) {
                Source::Conductivity(k) | Source::Resistivity(k) => {
                    k.fill(&planes, axis, &self.role(axis))?
                }
                Source::Faces(k) => on_faces(grid, axis, k)
                    .upload(&planes, sides.high_faces(grid, HighFaces::Conductivities, axis))?,
            }
        }
        Ok((planes, grid.axes()))
    }

    /// Tells shaders/solve/operator/faces.wgsl what the planes hold.
    pub fn added_to(&self, shader: Shader) -> Shader {
        let mask = |is: fn(Source<'_>) -> bool| -> u32 {
            (0..3).map(|axis| u32::from(is(self.source(axis))) << axis).sum()
        };
        shader
            .constant("ISOTROPIC", self.is_isotropic())
            .constant("GIVEN", mask(|source| matches!(source, Source::Faces(_))))
            .constant("RESISTIVITY", mask(|source| matches!(source, Source::Resistivity(_))))
    }

    /// Names the first cell of what was uploaded whose value cannot be used.
    pub fn check_cells(&self, uploaded: &Field, periodic: [bool; 3]) -> Result<()> {
        (0..if self.is_isotropic() { 1 } else { uploaded.grid().axes() }).try_for_each(|axis| {
            if let Source::Faces(k @ Coefficient::Field(_)) = self.source(axis) {
                return on_faces(uploaded.grid(), axis, k).check_field(periodic[axis]);
            }
            let is_resistivity = matches!(self.source(axis), Source::Resistivity(_));
            let sign = if is_resistivity { Sign::Positive } else { Sign::NotNegative };
            sign.check_cells(uploaded, axis, &self.role(axis))
        })
    }
}

fn on_faces<'a>(grid: &'a Grid, axis: usize, values: Coefficient<'a>) -> FaceValues<'a> {
    FaceValues { grid, axis, values, role: "the conductivity".to_owned(), sign: Sign::NotNegative }
}

/// One axis can conduct better than another, as a smaller spacing would. This is in proportion to the spacing
/// that gives the geometric mean of each axis's weights.
pub(super) fn effective_spacing(operator: &Operator) -> Result<[f64; 3]> {
    let (grid, precision) = (operator.grid(), operator.grid().number_type());
    let scale = grid.gpus().shared_of(&precision.number(operator.root_of_scale().powi(2)))?;
    let bindings = [operator.bindings(&[]), vec![("scale", (&scale).into())]].concat();
    let shader = ANISOTROPY.shader(precision).constant("AXES", grid.axes());
    let sums: [f64; 6] = Totals::once(grid, shader, Reduction::Sums, &bindings)?;
    Ok([0, 1, 2].map(|axis| {
        // Rounded, so that the order of the sums decides nothing.
        let logarithm = (64.0 * sums[2 * axis] / sums[2 * axis + 1]).round() / 64.0;
        // It is NaN where no face is open.
        let spacing = (-0.5 * logarithm).exp2();
        // The weights have felt each cell's own width, and not the mean.
        let widths = grid.relative_widths(axis);
        let typical = widths.iter().map(|width| width.log2()).sum::<f64>() / widths.len() as f64;
        (spacing / typical.exp2()).min(f64::MAX)
    }))
}
