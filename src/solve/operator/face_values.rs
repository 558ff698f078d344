//! Conductivities and velocities that the caller gives on faces.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Coefficient;
use super::coefficient::Sign;
use crate::array::{Field, Host, ViewMut};
use crate::grid::{Axis, Grid};
use crate::{Error, Result, copy};

/// A value on each face across one axis. The host holds them x fastest, with one more than the cells along it.
pub(super) struct FaceValues<'a> {
    pub grid: &'a Grid,
    pub axis: usize,
    pub values: Coefficient<'a>,
    /// What messages call the values, such as "the conductivity".
    pub role: String,
    pub sign: Sign,
}

impl FaceValues<'_> {
    fn extent(&self) -> [usize; 3] {
        let mut extent = self.grid.extent();
        extent[self.axis] += 1;
        extent
    }

    fn index_of(&self, [x, y, z]: [usize; 3]) -> usize {
        let [nx, ny, _] = self.extent();
        x + nx * (y + ny * z)
    }

    /// The faces from `first` on along the axis, in the host's order.
    fn faces_from(&self, first: usize) -> impl Iterator<Item = [usize; 3]> {
        let start = move |axis: usize| if axis == self.axis { first } else { 0 };
        let [nx, ny, nz] = self.extent();
        let rows = (start(2)..nz).flat_map(move |z| (start(1)..ny).map(move |y| (y, z)));
        rows.flat_map(move |(y, z)| (start(0)..nx).map(move |x| [x, y, z]))
    }

    fn high_side(&self) -> impl Iterator<Item = [usize; 3]> {
        self.faces_from(self.grid.extent()[self.axis])
    }

    /// Checks the host's values on the high side, and gives them. The device fills in those of a field.
    pub fn checked_high_side(&self, is_periodic: bool) -> Result<Vec<f64>> {
        let (grid, cells) = (self.grid, self.grid.cells() / self.grid.extent()[self.axis]);
        match self.values {
            Coefficient::Uniform(value) => {
                grid.number_type().finite(&self.role, value).map(|_| vec![value; cells])
            }
            Coefficient::Cells(values) => {
                self.check_len(values.len())?;
                let value = |face| values[self.index_of(face)];
                let is_plain = |face: [usize; 3]| {
                    self.sign.admits(value(face))
                        && (!is_periodic || value(face) == value(self.opposite(face)))
                };
                if !self.high_side().all(is_plain) {
                    self.check_all(values, is_periodic)?;
                }
                Ok(self.high_side().map(value).collect())
            }
            Coefficient::Field(field) => {
                grid.faces(Axis::ALL[self.axis])?.check_owns(field, &self.role)?;
                Ok(vec![0.0; cells])
            }
        }
    }

    /// Copies each cell's low face to the axis's plane, and a field's last faces to `high_side`.
    pub fn upload(&self, planes: &Field, high_side: ViewMut<'_>) -> Result<()> {
        match self.values {
            Coefficient::Uniform(_) => self.values.fill(planes, self.axis, &self.role),
            Coefficient::Cells(values) => self.upload_checked(planes, values),
            Coefficient::Field(field) => {
                let (name, cells) = (Axis::ALL[self.axis], self.grid.extent()[self.axis]);
                copy(field.view().slice(name, 0..cells)?, planes.plane(self.axis))?;
                copy(field.view().slice(name, cells..cells + 1)?, high_side)
            }
        }
    }

    /// The check shares the threads, and the cache, with the copy.
    fn upload_checked(&self, planes: &Field, values: &[f64]) -> Result<()> {
        let (precision, has_fault) = (planes.precision(), AtomicBool::new(false));
        planes.store.write_runs(self.axis, Host::Owner, |cell, bytes| {
            let run = &values[self.index_of(cell)..][..bytes.len() / precision.bytes()];
            if !self.sign.admits_all(run) {
                has_fault.store(true, Ordering::Relaxed);
            }
            precision.encode(run, bytes);
        })?;
        if !self.grid.gpus().all_gather(has_fault.into_inner())?.contains(&true) {
            return Ok(());
        }
        let own = self.check_all(values, false).err().map(|error| error.to_string());
        let first = self.grid.gpus().all_gather(own)?.into_iter().flatten().next();
        first.map_or(Ok(()), |message| Err(Error::Invalid(message)))
    }

    /// Names the first face of a field whose value cannot be used. Only rank 0 holds the values meanwhile.
    pub fn check_field(&self, is_periodic: bool) -> Result<()> {
        let Coefficient::Field(field) = self.values else { return Ok(()) };
        let values = field.gather()?.unwrap_or_default();
        let check = || Ok(self.check_all(&values, is_periodic).map_err(|error| error.to_string()));
        self.grid.gpus().lead_decides(check)?.map_err(Error::Invalid)
    }

    fn check_len(&self, given: usize) -> Result<()> {
        let (Self { grid, role, .. }, name) = (self, Axis::ALL[self.axis]);
        match self.extent().into_iter().fold(1, usize::saturating_mul) {
            count if count == given => Ok(()),
            count => Err(Error::Invalid(format!(
                "for {role}, a grid of {grid} has {count} faces across {name}, not {given}"
            ))),
        }
    }

    /// The face on the low side that faces this one.
    fn opposite(&self, mut face: [usize; 3]) -> [usize; 3] {
        face[self.axis] = 0;
        face
    }

    fn check_all(&self, values: &[f64], is_periodic: bool) -> Result<()> {
        let (Self { grid, role, sign, .. }, name) = (self, Axis::ALL[self.axis]);
        let refuse = |face, rule: &str| {
            let (value, face) = (values[self.index_of(face)], grid.name_of(face));
            Err(Error::Invalid(format!(
                "{role} on face {face} across {name} is {value}; it must be {rule}"
            )))
        };
        if let Some((face, _)) =
            self.faces_from(0).zip(values).find(|(_, value)| !sign.admits(**value))
        {
            return refuse(face, &format!("finite{}", sign.rule()));
        }
        // A value that passes through zero is rounded as its largest is.
        let signed = if is_periodic && *sign == Sign::Any { values } else { &[] };
        let scale = signed.iter().fold(0.0, |most, value| value.abs().max(most));
        let differs_from_first = |&last: &[usize; 3]| {
            let [first, last] = [self.opposite(last), last].map(|face| values[self.index_of(face)]);
            (first - last).abs() > f64::from(f32::EPSILON) * first.max(last).max(scale)
        };
        match self.high_side().take_while(|_| is_periodic).find(differs_from_first) {
            Some(face) => refuse(face, "that of the first face, as the axis is periodic"),
            None => Ok(()),
        }
    }
}
