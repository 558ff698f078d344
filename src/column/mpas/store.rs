//! MPAS's arrays by name: profiles on the host, and the rest in bundles on the device.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Array;
use crate::column::bundle::{Bundle, Form};
use crate::column::launch::Bind;
use crate::column::{Columns, Order};
use crate::gpu::Real;
use crate::{Error, Result, View, ViewMut};

pub(super) fn check_finite(name: &str, values: &[f64], read: Range<usize>) -> Result<()> {
    match read.into_iter().find(|&k| !values[k].is_finite()) {
        Some(k) => Err(Error::Invalid(format!(
            "`{name}` is {} at level {k}; it must be finite",
            values[k]
        ))),
        None => Ok(()),
    }
}

#[derive(Debug)]
pub(in crate::column) struct Store {
    pub columns: Columns,
    /// The public type that this is part of.
    owner: &'static str,
    /// Each is allocated when it is first written.
    groups: Vec<(&'static [Array], Option<Bundle>)>,
    profiles: BTreeMap<Array, Vec<f64>>,
    filled: BTreeSet<Array>,
}

impl Store {
    /// The arrays of a group share a buffer. A profile is a group of its own.
    pub fn new(columns: &Columns, owner: &'static str, groups: &[&'static [Array]]) -> Self {
        let groups = groups.iter().map(|&group| (group, None)).collect();
        Self {
            columns: columns.clone(),
            owner,
            groups,
            profiles: BTreeMap::new(),
            filled: BTreeSet::new(),
        }
    }

    /// The array's group and plane.
    fn find(&self, array: Array) -> Result<(usize, usize)> {
        let plane_in = |(index, (group, _)): (usize, &(&[Array], _))| {
            Some((index, group.iter().position(|&member| member == array)?))
        };
        self.groups.iter().enumerate().find_map(plane_in).ok_or_else(|| {
            let held: Vec<_> =
                self.groups.iter().flat_map(|(group, _)| *group).map(|a| a.name()).collect();
            Error::Invalid(format!("`{}` holds {}, and not `{array}`", self.owner, held.join(", ")))
        })
    }

    fn form(&self, array: Array) -> Form<'static> {
        Form {
            name: array.name(),
            per_column: array.per_column(self.columns.levels),
            order: Order::LevelFastest,
        }
    }

    fn check_len(&self, array: Array, given: usize) -> Result<()> {
        let levels = self.columns.levels;
        match array.is_profile() {
            true if given == levels => Ok(()),
            true => Err(Error::Invalid(format!("`{array}` needs {levels} values, not {given}"))),
            false => self.form(array).check(&self.columns, given),
        }
    }

    pub fn allocate(&mut self, array: Array) -> Result<()> {
        let (index, _) = self.find(array)?;
        let (group, bundle) = &mut self.groups[index];
        if bundle.is_none() {
            *bundle = Some(match array {
                Array::SpecZoneMaskCell => Bundle::of_cells(&self.columns)?,
                _ => Bundle::new(&self.columns, group.len())?,
            });
        }
        Ok(())
    }

    /// The bundle that holds `array`, which has been allocated.
    pub fn bind(&self, array: Array) -> Result<Bind<'_>> {
        self.bundle(array).map(Bind::Bundle)
    }

    fn bundle(&self, array: Array) -> Result<&Bundle> {
        self.groups[self.find(array)?.0].1.as_ref().ok_or_else(|| self.missing(array))
    }

    pub fn upload<T: Real>(&mut self, array: Array, values: &[T]) -> Result<()> {
        let (_, plane) = self.find(array)?;
        self.check_len(array, values.len())?;
        if array.is_profile() {
            let values: Vec<_> = values.iter().map(|value| value.to_f64()).collect();
            // Profiles on interfaces have no value at the ground.
            let first = usize::from(matches!(array, Array::Rdzu | Array::Fzm | Array::Fzp));
            check_finite(array.name(), &values, first..values.len())?;
            self.profiles.insert(array, values);
        } else {
            self.allocate(array)?;
            self.bundle(array)?.upload(plane, self.form(array), values)?;
        }
        self.mark_filled(&[array]);
        Ok(())
    }

    pub fn download<T: Real>(&self, array: Array, values: &mut [T]) -> Result<()> {
        let (_, plane) = self.find(array)?;
        self.check_len(array, values.len())?;
        self.require(&[array])?;
        if array.is_profile() {
            values
                .iter_mut()
                .zip(self.profile(array)?)
                .for_each(|(value, &own)| *value = T::from_f64(own));
            return Ok(());
        }
        // MPAS leaves these as they are. Our kernel writes them, as whole sectors are faster.
        let leaves_ground = matches!(array, Array::Cofwr | Array::Cofwz);
        let grounds = self
            .columns
            .range
            .clone()
            .filter(|_| leaves_ground)
            .map(|cell| cell * self.columns.levels);
        let kept: Vec<_> = grounds.map(|index| (index, values[index])).collect();
        let downloaded = self.bundle(array)?.download(plane, self.form(array), values);
        kept.into_iter().for_each(|(index, value)| values[index] = value);
        downloaded
    }

    pub fn view(&self, array: Array) -> Result<View<'_>> {
        let plane = self.plane_on_device(array)?;
        self.require(&[array])?;
        Ok(self.bundle(array)?.view(plane, self.form(array)))
    }

    pub fn view_mut(&mut self, array: Array) -> Result<ViewMut<'_>> {
        let plane = self.plane_on_device(array)?;
        self.allocate(array)?;
        self.mark_filled(&[array]);
        Ok(self.bundle(array)?.view(plane, self.form(array)))
    }

    fn plane_on_device(&self, array: Array) -> Result<usize> {
        let (_, plane) = self.find(array)?;
        if array.is_profile() {
            return Err(Error::Invalid(format!(
                "`{array}` is the same for all columns, and stays on the host"
            )));
        }
        Ok(plane)
    }

    pub fn profile(&self, array: Array) -> Result<&[f64]> {
        self.profiles.get(&array).map(Vec::as_slice).ok_or_else(|| self.missing(array))
    }

    pub fn has(&self, array: Array) -> bool {
        self.filled.contains(&array)
    }

    pub fn mark_filled(&mut self, arrays: &[Array]) {
        self.filled.extend(arrays);
    }

    pub fn require(&self, arrays: &[Array]) -> Result<()> {
        arrays
            .iter()
            .find(|&&array| !self.has(array))
            .map_or(Ok(()), |&array| Err(self.missing(array)))
    }

    fn missing(&self, array: Array) -> Error {
        Error::Invalid(format!("`{}` has no `{array}` yet: upload or compute it first", self.owner))
    }
}
