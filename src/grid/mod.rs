//! Grids, their subdomains, the fields on them and the kernels that sweep those.

mod field;
mod layout;
mod sums;
mod sweep;
mod transfer;

use std::sync::Arc;

use glam::U64Vec3;

pub use field::Field;
pub(crate) use sums::Totals;
pub(crate) use sweep::{Bind, Reduction, Sweep, TileGrid, Tiling};

use crate::gpu::{Gpu, Gpus, Precision};
use crate::{Error, Result};
use layout::Layout;

/// A box of equal cells in one, two or three dimensions, and the devices that hold it.
///
/// Arrays on the host have x fastest and no halo: cell (x, y, z) is at `x + nx * (y + ny * z)`.
#[derive(Debug, Clone)]
pub struct Grid {
    gpus: Gpus,
    extent: U64Vec3,
    axes: usize,
    parts: Arc<[Part]>,
    spacing: Vec<f64>,
    precision: Precision,
}

/// A subdomain: the cells that one buffer of a field holds.
#[derive(Debug)]
struct Part {
    gpu: Arc<Gpu>,
    /// The grid's index of its first cell.
    offset: U64Vec3,
    layout: Layout,
}

impl Grid {
    /// A grid with `cells` along each axis, x first, spacing 1 and double precision.
    ///
    /// It allocates nothing.
    ///
    /// # Errors
    /// [`Error::Invalid`] if an axis has no cells.
    pub fn new<const AXES: usize>(gpus: &Gpus, cells: [usize; AXES]) -> Result<Self> {
        const { assert!(AXES >= 1 && AXES <= 3, "a grid has one, two or three axes") };
        if cells.contains(&0) {
            return Err(Error::Invalid(format!("a grid of {cells:?} has no cells")));
        }
        let extent = std::array::from_fn(|axis| cells.get(axis).map_or(1, |&n| n as u64)).into();
        let layout = Layout::new(extent, AXES);
        Ok(Self {
            gpus: gpus.clone(),
            extent,
            axes: AXES,
            parts: Arc::new([Part { gpu: gpus.first().clone(), offset: U64Vec3::ZERO, layout }]),
            spacing: vec![1.0; AXES],
            precision: Precision::Double,
        })
    }

    /// Sets the cells' size along each axis, x first. Operators check it when they are built.
    #[must_use]
    pub fn spacing<const AXES: usize>(mut self, spacing: [f64; AXES]) -> Self {
        self.spacing = spacing.to_vec();
        self
    }

    /// Sets the precision of the fields that are made from here on.
    #[must_use]
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
        self
    }

    /// The cells along x, y and z. An axis that the grid lacks has one.
    pub fn extent(&self) -> [usize; 3] {
        self.extent.to_array().map(|cells| cells as usize)
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        self.extent().into_iter().fold(1, usize::saturating_mul)
    }

    /// The device memory that one field takes, with its halo and padding.
    pub fn field_bytes(&self) -> u64 {
        let bytes = self.parts.iter().map(|part| self.part_bytes(part));
        bytes.fold(0, u128::saturating_add).try_into().unwrap_or(u64::MAX)
    }

    fn part_bytes(&self, part: &Part) -> u128 {
        part.layout.len.saturating_mul(self.precision.bytes() as u128)
    }

    /// Refuses a job of `fields` fields, `joined` of which share a buffer, that the device cannot hold.
    pub(crate) fn check_room(&self, fields: usize, joined: usize) -> Result<()> {
        self.parts.iter().try_for_each(|part| {
            part.gpu.require(self.precision)?;
            let adapter = &part.gpu.adapter;
            // Kernels index a buffer with an i32.
            let indexable = i32::MAX as u64 * self.precision.bytes() as u64;
            let buffer = ("its largest buffer", joined, Some(adapter.binding_bytes.min(indexable)));
            let memory = ("its memory", fields, adapter.memory_bytes);
            [buffer, memory].into_iter().try_for_each(|(limit_name, count, limit)| {
                let needed = self.part_bytes(part).saturating_mul(count as u128);
                match limit {
                    Some(limit) if needed > limit.into() => Err(Error::TooLarge {
                        what: format!("a grid of {self} in {} precision", self.precision),
                        needed,
                        limit,
                        limit_name: format!("{}: {limit_name}", adapter.name),
                    }),
                    _ => Ok(()),
                }
            })
        })
    }

    /// Refuses a field that was made on another grid or in another precision.
    pub(crate) fn check_owns(&self, field: &Field, role: &str) -> Result<()> {
        let other = field.grid();
        if Arc::ptr_eq(&self.parts, &other.parts) && self.precision == other.precision {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{role} belongs to another grid ({other}, {}); make it from this one ({self}, {})",
            other.precision, self.precision
        )))
    }

    /// The spacing along x, y and z.
    pub(crate) fn checked_spacing(&self) -> Result<[f64; 3]> {
        let Self { spacing, axes, .. } = self;
        if spacing.len() != *axes || !spacing.iter().all(|h| h.is_finite() && *h > 0.0) {
            return Err(Error::Invalid(format!(
                "the spacing must be {axes} positive numbers, one for each axis, not {spacing:?}"
            )));
        }
        Ok(std::array::from_fn(|axis| spacing.get(axis).copied().unwrap_or(1.0)))
    }

    pub(crate) fn axes(&self) -> usize {
        self.axes
    }

    pub(crate) fn gpus(&self) -> &Gpus {
        &self.gpus
    }

    /// The device that holds the scalars.
    pub(crate) fn gpu(&self) -> &Arc<Gpu> {
        self.gpus.first()
    }

    pub(crate) fn number_type(&self) -> Precision {
        self.precision
    }
}

/// Shows the extent, such as `640 x 480 cells`.
impl std::fmt::Display for Grid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cells: Vec<_> = self.extent()[..self.axes].iter().map(usize::to_string).collect();
        write!(f, "{} cells", cells.join(" x "))
    }
}
