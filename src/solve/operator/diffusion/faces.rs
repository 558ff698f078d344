//! Forms a diffusion operator's face weights, and draws conclusions from their range.

use super::comparison::{self, Line};
use super::{DiffusionBuilder, FaceMean};
use crate::exchange::{Plan, Rule};
use crate::gpu::{Kernel, Stream};
use crate::grid::{Reduction, Sweep, Tiling, Totals, Window};
use crate::solve::operator::{DiffusionForm, Operator, Survey};
use crate::{Error, Result};

const FACES: Kernel = Kernel("solve/operator/faces");
/// A path round walls may be as long as the grid is wide, many times over.
const DETOURS: f64 = 50.0;

/// What was seen while the faces were formed.
pub(super) struct Formed {
    pub has_walls: bool,
    pub has_open_dirichlet_face: bool,
    /// Whether an open face's weight has become zero.
    has_underflowed: bool,
    /// Along each axis, as between cells. It is infinite if no face is open.
    least_weights: [f64; 3],
}

impl DiffusionBuilder<'_> {
    /// Each subdomain forms the faces in its halo too, since no neighbour holds those on the sides.
    pub(super) fn form_faces(&self, operator: &Operator) -> Result<Formed> {
        let (grid, form) = (self.grid, operator.diffusion().expect("it is being built as one"));
        let (material, planes) = self.material.upload(grid, &form.sides)?;
        let halo = grid.partition().cut_halo().filter(|_| operator.has_deep_halo()).unwrap_or(1);
        let depth = [0, 1, 2].map(|axis| match grid.split()[axis] {
            1 => usize::from(operator.periodic[axis]),
            _ => halo,
        });
        let rules = operator.rules(Rule::Untouched);
        let plan = Plan::of_fields(grid, (depth, halo > 1), rules, [1, planes])?;

        let shader = FACES.shader(grid.number_type()).constant("AXES", grid.axes());
        let shader = self
            .material
            .added_to(shader)
            .constant("HARMONIC", self.face_mean == FaceMean::Harmonic);
        let (tiling, window) = (Tiling::default_for(grid), Window::Grown(halo - 1));
        let sweep = Sweep::over(grid, shader, tiling, window, Some(Reduction::Maxima(6)))?;
        let [fault, walls, dirichlet_weight, resistances @ ..] = Totals::<6>::of(grid, sweep)?
            .after(
                &plan.of([&material])?.whole(),
                &operator.bindings(&[("material", &material)]),
                &mut Stream::new(grid.gpus())?,
            )?;
        if fault > 1.0 {
            self.material.check_cells(&material, operator.periodic)?;
            return Err(self.out_of_range());
        }
        Ok(Formed {
            has_walls: walls != 0.0,
            has_open_dirichlet_face: dirichlet_weight > 0.0,
            has_underflowed: fault > 0.0,
            least_weights: resistances.map(f64::recip),
        })
    }

    /// Fills in what follows from the operator with the least k and s throughout.
    pub(super) fn compare(&self, form: &mut DiffusionForm, formed: &Formed, survey: &Survey) {
        let lines = [0, 1, 2].map(|axis| Line {
            cells: self.grid.extent()[axis],
            weight: Some(formed.least_weights[axis])
                .filter(|weight| weight.is_finite())
                .unwrap_or_default(),
            dirichlet_ends: form.sides.dirichlet_ends[axis],
        });
        let is_singular = form.pieces.is_some() && !formed.has_open_dirichlet_face;
        form.open_gain = comparison::gain(lines, survey.least_shift, is_singular);
        form.gain = if formed.has_walls { survey.least_shift.recip() } else { form.open_gain };
        form.least_coefficient =
            formed.least_weights.into_iter().fold(survey.least_positive_shift, f64::min);
        let weights = lines.iter().map(|line| line.weight).filter(|&weight| weight > 0.0);
        // If the axes vary apart, a strong one could hide the spread of a weak one.
        let weight = match self.material.varies_alike() {
            true => weights.sum(),
            false => weights.reduce(f64::min).unwrap_or_default(),
        };
        let widest = self.grid.extent().into_iter().fold(1, usize::max) as f64;
        let detour = if formed.has_walls { DETOURS * widest } else { 1.0 };
        form.roughness = detour * survey.upper_bound / (survey.least_shift + 4.0 * weight);
    }

    /// Refuses a k or s that is lost to underflow, unless the other one drowns it in every cell.
    pub(super) fn check_underflow(
        &self,
        form: &DiffusionForm,
        formed: &Formed,
        survey: &Survey,
    ) -> Result<()> {
        let precision = self.grid.number_type();
        let drowning = precision.least_normal() / precision.epsilon();
        let finest = self.grid.checked_spacing()?.into_iter().fold(1.0, f64::min);
        let (loses_k, loses_shift) =
            (self.material.underflows(precision), self.shift.underflows(precision));
        // Ranks may hold only their own cells.
        let losses = self.grid.gpus().all_gather([loses_k, loses_shift])?;
        let [loses_k, loses_shift] = [0, 1].map(|which| losses.iter().any(|it| it[which]));
        let least_weight = formed.least_weights.into_iter().fold(f64::MAX, f64::min);
        let (what, instead) = if formed.has_underflowed && survey.least_shift < drowning {
            ("conductivity over squared spacing", "k = 0 makes a wall")
        } else if loses_k && survey.least_shift < drowning / finest / finest {
            ("the conductivity", "k = 0 makes a wall")
        } else if loses_shift
            && (form.pieces.is_some() || least_weight < drowning * self.grid.cells() as f64)
        {
            ("the shift", "it may be 0")
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!(
            "{what} is too small for {precision} precision in some cells; rescale the problem ({instead})"
        )))
    }
}
