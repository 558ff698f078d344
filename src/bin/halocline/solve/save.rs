//! The files that `solve` saves its answer in.

use std::path::Path;

use halocline::{Axis, Diffusion, Field};

use crate::arguments::Target;
use crate::common::shapes::Mesh;
use crate::failure::Failure;
use crate::formats::npz::NpzOutput;
use crate::formats::{Destination, Image};

impl Target {
    pub(super) fn check(&self, mesh: &Mesh) -> Result<(), Failure> {
        // Widths that were worked out from coordinates differ by their rounding.
        let varies =
            |widths: &Vec<f64>| widths.iter().any(|width| (width / widths[0] - 1.0).abs() > 1e-9);
        match self {
            Self::Field(file)
                if file.needs_even_cells && mesh.widths.iter().flatten().any(varies) =>
            {
                Err(Failure::input(format!(
                    "{}: a .vti file cannot hold widths that vary; save as .vtr instead",
                    file.path.display()
                )))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn path(&self) -> &Path {
        let (Self::Field(Destination { path, .. }) | Self::WithFluxes(path)) = self;
        path
    }
}

/// Every rank must call it. The lead writes, and holds one array at a time.
pub fn save(
    targets: &[Target],
    mesh: &Mesh,
    operator: &Diffusion,
    u: &Field,
) -> Result<(), Failure> {
    let (grid, axes) = (operator.grid(), &Axis::ALL[..mesh.cells.len()]);
    // One file's failure is no reason to lose the others, nor to leave the other ranks waiting.
    let (mut outcomes, mut archives) = (Vec::new(), Vec::new());
    if let Some(values) = u.gather()? {
        let edges = axes.iter().map(|&axis| grid.edges(axis)).collect();
        let image = Image { name: "u", values: &values, spacing: &mesh.spacing, edges };
        for target in targets {
            match target {
                Target::Field(destination) => outcomes.push(destination.save(&image)),
                Target::WithFluxes(path) => archives.push(NpzOutput::create(path)),
            }
        }
        archives = with_array(archives, "u", u, &values);
    }
    let wants_fluxes = targets.iter().any(|target| matches!(target, Target::WithFluxes(_)));
    for &axis in axes.iter().filter(|_| wants_fluxes) {
        let mut fluxes = grid.faces(axis)?.zeros()?;
        operator.face_fluxes(u, axis, &mut fluxes)?;
        if let Some(values) = fluxes.gather()? {
            archives = with_array(archives, &format!("flux_{axis}"), &fluxes, &values);
        }
    }
    Failure::of_all(outcomes.into_iter().chain(archives.into_iter().map(|it| it?.commit())))
}

/// Adds the `values` of `field` to each archive that has not failed.
fn with_array(
    archives: Vec<Result<NpzOutput, Failure>>,
    name: &str,
    field: &Field,
    values: &[f64],
) -> Vec<Result<NpzOutput, Failure>> {
    let grid = field.grid();
    let shape: Vec<_> = grid.extent()[..grid.axes()].iter().rev().copied().collect();
    let add = |mut archive: NpzOutput| {
        archive.add(name, &shape, values.iter().copied()).map(|()| archive)
    };
    archives.into_iter().map(|archive| archive.and_then(add)).collect()
}
