//! Forms a diffusion operator's face weights, and draws conclusions from their range.

use super::comparison::{self, UniformAxis};
use super::{DiffusionBuilder, FaceMean};
use crate::exchange::{ExchangePlan, Rule};
use crate::gpu::{Kernel, Stream};
use crate::grid::{Reduction, Sweep, Tiling, Totals, Window};
use crate::solve::operator::{Coefficient, DiffusionForm, Operator, Survey};
use crate::{Error, Result};

const FACES: Kernel = Kernel("solve/operator/faces");
/// As in shaders/solve/operator/faces.wgsl. A greater fault is a conductivity that cannot be used.
const UNDERFLOW: f64 = 1.0;
/// A path round walls may be as long as the grid is wide, many times over.
const DETOURS: f64 = 50.0;

/// What was seen while the faces were formed.
pub(super) struct FaceSurvey {
    pub has_walls: bool,
    /// Whether some face of a Dirichlet or a Robin side is open.
    pub has_open_side: bool,
    /// Whether an open face's weight has become zero.
    has_underflowed: bool,
    /// The least open face's weight along each axis, as between cells. It is infinite if no face is open.
    least_weights: [f64; 3],
    /// The least weight of an open face on a Robin side, or else infinity.
    least_robin_weight: f64,
    /// The largest k over the least, where widths vary and so the weights do not tell it.
    spread: Option<f64>,
}

impl DiffusionBuilder<'_> {
    /// Each subdomain forms the faces in its halo too, since no neighbour holds those on the sides.
    pub(super) fn form_faces(&self, operator: &Operator) -> Result<FaceSurvey> {
        let (grid, form) = (self.grid, operator.diffusion().expect("it is being built as one"));
        let (material, planes) = self.material.upload(grid, form.sides())?;
        let halo = grid.partition().cut_halo().filter(|_| operator.has_deep_halo()).unwrap_or(1);
        let depth = [0, 1, 2].map(|axis| match grid.split()[axis] {
            1 => usize::from(operator.periodic[axis]),
            _ => halo,
        });
        let rules = operator.rules(Rule::Untouched);
        let plan = ExchangePlan::of_fields(grid, depth, halo > 1, rules, [1, planes])?;

        let discretisation = &form.discretisation;
        let shader = discretisation.volumes.added_to(FACES.shader(grid.number_type()));
        let shader = shader
            .constant("AXES", grid.axes())
            .constant("ROBINS", discretisation.sides.has_robin());
        let shader = self
            .material
            .added_to(shader)
            .constant("HARMONIC", self.face_mean == FaceMean::Harmonic);
        let (tiling, window) = (Tiling::default_for(grid), Window::Grown(halo - 1));
        let sweep = Sweep::over(grid, shader, tiling, window, Some(Reduction::Maxima(7)))?;
        let [fault, walls, side_weight, resistances @ .., robin_resistance] =
            Totals::<7>::of(grid, sweep)?.after(
                &plan.of([&material])?.whole(),
                &discretisation.bindings(&[("material", &material)]),
                &mut Stream::new(grid.gpus())?,
            )?;
        if fault > UNDERFLOW {
            self.material.check_cells(&material, operator.periodic)?;
            return Err(self.out_of_range());
        }
        Ok(FaceSurvey {
            has_walls: walls != 0.0,
            has_open_side: side_weight > 0.0,
            has_underflowed: fault > 0.0,
            least_weights: resistances.map(f64::recip),
            least_robin_weight: robin_resistance.recip(),
            spread: grid.is_uneven().then(|| self.material.spread(&material)).transpose()?,
        })
    }

    /// Fills in what follows from the operator with the least k and s throughout.
    pub(super) fn bound_by_comparison(
        &self,
        form: &mut DiffusionForm,
        faces: &FaceSurvey,
        survey: &Survey,
    ) {
        let axes = [0, 1, 2].map(|axis| UniformAxis {
            cells: self.grid.extent()[axis],
            weight: Some(faces.least_weights[axis])
                .filter(|weight| weight.is_finite())
                .unwrap_or_default(),
            dirichlet_ends: form.sides().dirichlet_ends[axis],
        });
        let is_singular = form.pieces.is_some() && !faces.has_open_side;
        // A Robin side is no weaker than an insulated one, nor than a Dirichlet side of a poor conductor.
        let anchored = [0, 1, 2].map(|axis| match form.sides().robin[axis] {
            ends if ends.contains(&true) && faces.least_robin_weight.is_finite() => UniformAxis {
                weight: faces.least_weights[axis].min(faces.least_robin_weight),
                dirichlet_ends: axes[axis].dirichlet_ends
                    + usize::from(ends[0])
                    + usize::from(ends[1]),
                ..axes[axis]
            },
            _ => axes[axis],
        });
        let bounds = [axes, anchored]
            .map(|it| comparison::inverse_bound(it, survey.least_shift, is_singular));
        // A mean by volume moves an error by no more than its own size.
        let margin = if is_singular && self.grid.is_uneven() { 2.0 } else { 1.0 };
        form.open_inverse_bound = margin * bounds[0].min(bounds[1]);
        form.inverse_bound =
            if faces.has_walls { survey.least_shift.recip() } else { form.open_inverse_bound };
        let least_anchor = survey.least_positive_shift.min(faces.least_robin_weight);
        form.least_coefficient = faces.least_weights.into_iter().fold(least_anchor, f64::min);
        let weights = axes.iter().map(|axis| axis.weight).filter(|&weight| weight > 0.0);
        // If the axes vary apart, a strong one could hide the spread of a weak one.
        let weight = match self.material.varies_alike() && !self.grid.is_uneven() {
            true => weights.sum(),
            false => weights.reduce(f64::min).unwrap_or_default(),
        };
        let widest = self.grid.extent().into_iter().fold(1, usize::max) as f64;
        let detour = if faces.has_walls { DETOURS * widest } else { 1.0 };
        let mut spread = survey.upper_bound / (survey.least_shift + 4.0 * weight);
        // Graded levels follow widths that change gently.
        if let (Some(of_k), Coefficient::Uniform(_)) = (faces.spread, self.shift) {
            spread = spread.min(of_k * self.grid.steepest_grading().powi(2));
        }
        form.roughness = detour * spread;
    }

    /// Refuses a k or s that is lost to underflow, unless the other one drowns it in every cell.
    pub(super) fn check_underflow(
        &self,
        form: &DiffusionForm,
        faces: &FaceSurvey,
        survey: &Survey,
    ) -> Result<()> {
        let precision = self.grid.number_type();
        let least_dominant = precision.least_normal() / precision.epsilon();
        let finest = self.grid.checked_spacing()?.into_iter().fold(1.0, f64::min);
        let (loses_k, loses_shift) =
            (self.material.underflows(self.grid)?, self.shift.underflows(self.grid)?);
        let loses_velocity = self.velocity.underflows(self.grid)?;
        // Ranks may hold only their own cells.
        let losses = self.grid.gpus().all_gather([loses_k, loses_shift, loses_velocity])?;
        let [loses_k, loses_shift, loses_velocity] =
            [0, 1, 2].map(|which| losses.iter().any(|it| it[which]));
        let least_weight = faces.least_weights.into_iter().fold(f64::MAX, f64::min);
        let (what, instead) = if faces.has_underflowed && survey.least_shift < least_dominant {
            ("conductivity over squared spacing", "k = 0 makes a wall")
        } else if loses_k && survey.least_shift < least_dominant / finest / finest {
            ("the conductivity", "k = 0 makes a wall")
        } else if loses_shift
            && (form.pieces.is_some() || least_weight < least_dominant * self.grid.cells() as f64)
        {
            ("the shift", "it may be 0")
        } else if loses_velocity && form.least_coefficient < least_dominant / finest {
            ("the velocity", "it may be 0")
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!(
            "{what} is too small for {precision} precision in some cells; rescale the problem ({instead})"
        )))
    }
}
