//! A diffusion problem's faces, sides and held cells on the device, before anything is eliminated.

use super::SideData;
use crate::array::Field;
use crate::gpu::{Kernel, Shader};
use crate::grid::{Bind, Grid, Volumes};

/// What shaders/solve/operator/discretisation.wgsl reads. Loads and fluxes come from it, and not from the matrix.
#[derive(Debug)]
pub(in crate::solve) struct Discretisation {
    /// The matrix shares these two, unless something has been eliminated from it.
    pub weights: Field,
    pub velocities: Option<Field>,
    /// The mask and the values, as planes.
    pub held: Option<Field>,
    pub sides: SideData,
    pub volumes: Volumes,
}

impl Discretisation {
    pub fn grid(&self) -> &Grid {
        self.weights.grid()
    }

    /// A key that tells apart the shaders of one grid.
    pub fn variant(&self) -> usize {
        2 * usize::from(self.velocities.is_some()) + usize::from(self.held.is_some())
    }

    pub fn shader(&self, kernel: Kernel) -> Shader {
        let shader = kernel.shader(self.grid().number_type()).constant("AXES", self.grid().axes());
        self.volumes
            .added_to(shader)
            .import(if self.velocities.is_some() {
                "solve/operator/velocities"
            } else {
                "solve/operator/still"
            })
            .import(if self.held.is_some() { "solve/operator/held" } else { "solve/operator/free" })
    }

    /// `fields`, followed by the discretisation's own. The first binding of a name counts.
    pub fn bindings<'a>(&'a self, fields: &[(&'a str, &'a Field)]) -> Vec<(&'a str, Bind<'a>)> {
        let own = [
            ("weights", Some(&self.weights)),
            ("velocities", self.velocities.as_ref()),
            ("held", self.held.as_ref()),
        ];
        let own = own.into_iter().filter_map(|(name, field)| Some((name, field?)));
        let fields = fields.iter().copied().chain(own).map(|(name, field)| (name, field.into()));
        fields.chain(self.sides.bindings()).chain(self.volumes.binding()).collect()
    }
}
