//! The velocity on a diffusion problem's faces.

use super::coefficient::Sign;
use super::face_values::FaceValues;
use super::sides::HighFaces;
use super::{Coefficient, Discretisation};
use crate::array::Field;
use crate::exchange::ExchangePlan;
use crate::gpu::{Kernel, Stream};
use crate::grid::{Axis, Grid, Reduction, Tiling, Totals};
use crate::{Error, Result};

const ADVECT: Kernel = Kernel("solve/operator/advect");
const DIVERGENCE: Kernel = Kernel("solve/operator/divergence");
/// A flow converges once it loses this share of itself on its way across the grid.
const LEAST_CONVERGENCE: f64 = 0.05;

/// The flux through a face with a velocity v and a conductance g. From cell L to cell R it is w·(u_L − u_R) + v·u_L.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advection {
    /// Scharfetter and Gummel's w = v/(exp(v/g) − 1). It is exact along a line without sources, and of second order
    /// once v/g is small.
    #[default]
    Exponential,
    /// w = g + max(−v, 0), which is of first order.
    Upwind,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Velocity<'a> {
    pub along: [Option<Coefficient<'a>>; 3],
    pub advection: Advection,
}

/// What was seen while the velocities were scaled.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct VelocitySurvey {
    /// The largest velocity, in the units of the weights.
    pub speed: f64,
    /// Whether something flows in through a Neumann or a Robin side.
    pub has_open_inflow: bool,
    /// Whether some face carries u one way, and conducts none back.
    pub has_one_way_face: bool,
}

impl Velocity<'_> {
    pub fn is_given(&self) -> bool {
        self.along.iter().any(Option::is_some)
    }

    /// Such as `vx and vz`.
    pub fn names(&self) -> String {
        let given = Axis::ALL.into_iter().filter(|&axis| self.along[axis as usize].is_some());
        given.map(|axis| format!("v{axis}")).collect::<Vec<_>>().join(" and ")
    }

    fn components<'a>(&'a self, grid: &'a Grid) -> impl Iterator<Item = FaceValues<'a>> {
        self.along.iter().enumerate().filter_map(move |(axis, values)| {
            let role = format!("the velocity v{}", Axis::ALL[axis]);
            Some(FaceValues { grid, axis, values: (*values)?, role, sign: Sign::Any })
        })
    }

    /// The velocities on the high side of each axis.
    pub fn checked_high_faces(&self, grid: &Grid, periodic: [bool; 3]) -> Result<Vec<Vec<f64>>> {
        let mut high_faces = vec![Vec::new(); 3];
        for component in self.components(grid) {
            grid.check_axis(Axis::ALL[component.axis])?;
            high_faces[component.axis] = component.checked_high_side(periodic[component.axis])?;
        }
        Ok(high_faces)
    }

    /// Whether some velocity on the host is too small for the grid's precision.
    pub fn underflows(&self, grid: &Grid) -> Result<bool> {
        self.along
            .iter()
            .flatten()
            .try_fold(false, |any, values| Ok(any || values.underflows(grid)?))
    }

    /// Fills `velocities`, and fits the weights to them. `halo` is for all their planes.
    pub fn form(
        &self,
        discretisation: &Discretisation,
        velocities: &Field,
        halo: &ExchangePlan,
        periodic: [bool; 3],
    ) -> Result<VelocitySurvey> {
        let grid = discretisation.grid();
        for component in self.components(grid) {
            component.upload(
                velocities,
                discretisation.sides.high_faces(grid, HighFaces::Velocities, component.axis),
            )?;
        }
        let shader = ADVECT.shader(grid.number_type()).constant("AXES", grid.axes());
        let shader = discretisation
            .volumes
            .added_to(shader)
            .constant("EXPONENTIAL", self.advection == Advection::Exponential);
        let [fault, mismatch, largest, speed, open_inflow, one_way] =
            Totals::new(grid, shader, Tiling::default_for(grid), Reduction::Maxima)?.after(
                &halo.of([velocities])?.whole(),
                &discretisation.bindings(&[]),
                &mut Stream::new(grid.gpus())?,
            )?;
        if fault > 0.0 || mismatch > 4.0 * f64::from(f32::EPSILON) * largest {
            self.components(grid).try_for_each(|it| it.check_field(periodic[it.axis]))?;
            return Err(Error::Invalid(format!(
                "the velocity over the spacing is too large for {} precision; rescale the problem",
                grid.number_type()
            )));
        }
        Ok(VelocitySurvey {
            speed,
            has_open_inflow: open_inflow > 0.0,
            has_one_way_face: one_way > 0.0,
        })
    }
}

pub(super) fn converges(discretisation: &Discretisation) -> Result<bool> {
    let [convergence, speed] = Totals::once(
        discretisation.grid(),
        discretisation.shader(DIVERGENCE),
        Reduction::Sums,
        &discretisation.bindings(&[]),
    )?;
    let widest = discretisation.grid().extent().into_iter().fold(1, usize::max) as f64;
    Ok(convergence * widest > LEAST_CONVERGENCE * speed)
}
