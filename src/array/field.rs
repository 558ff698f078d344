//! Fields: one value for each cell, on the device.

use super::transfer::Host;
use super::{ElementType, Region, Store, View, ViewMut};
use crate::gpu::{Buffer, Kernel, Precision, Program, Real, Underflow};
use crate::grid::{Bind, Grid, Sweep, Tiling};
use crate::{Error, Result};

const NOISE: Kernel = Kernel("array/noise");

/// One value for each cell of a [`Grid`]. It stays on the device until it is downloaded.
///
/// Calls that return values block. The others only queue their work, and the device keeps its order.
#[derive(Debug)]
pub struct Field {
    pub(crate) store: Store,
}

impl<'a> From<&'a Field> for Bind<'a> {
    fn from(field: &'a Field) -> Self {
        Self::Parts(&field.store.buffers)
    }
}

impl Grid {
    /// A field of zeros.
    ///
    /// # Errors
    /// [`Error::TooLarge`] or
    /// [`Error::OutOfMemory`].
    pub fn zeros(&self) -> Result<Field> {
        self.planes(1)
    }

    /// A field with these values, x fastest.
    ///
    /// # Errors
    /// As [`Grid::zeros`] and [`Field::write`].
    pub fn upload(&self, values: &[f64]) -> Result<Field> {
        self.check_len(values.len())?;
        let mut field = self.zeros()?;
        field.write(values)?;
        Ok(field)
    }

    /// `count` fields of zeros, one after the other in one buffer, so that they take one binding.
    pub(crate) fn planes(&self, count: usize) -> Result<Field> {
        self.check_memory(count, count)?;
        Ok(Field { store: Store::new(self, self.number_type().bytes(), count)? })
    }

    /// Refuses a field that was made on another grid or in another precision.
    pub(crate) fn check_owns(&self, field: &Field, role: &str) -> Result<()> {
        let other = field.grid();
        if self.is(other) {
            return Ok(());
        }
        let looks_alike =
            (self.extent(), self.number_type()) == (other.extent(), other.number_type());
        let advice = if looks_alike {
            ", or `copy` it: grids that are made or cut separately share no fields"
        } else {
            ""
        };
        Err(Error::Invalid(format!(
            "{role} belongs to another grid ({other}, {}); make it from this one ({self}, {}){advice}",
            other.number_type(),
            self.number_type()
        )))
    }

    /// A field of scattered values in [0, 1).
    pub(crate) fn noise(&self) -> Result<Field> {
        let field = self.zeros()?;
        let sweep = Sweep::new(self, NOISE.shader(self.number_type()), Tiling::default_for(self))?;
        self.gpus().submit(&sweep.bind(&[("output", (&field).into())])?)?;
        Ok(field)
    }
}

impl Field {
    /// The grid that the field lies on.
    pub fn grid(&self) -> &Grid {
        &self.store.grid
    }

    /// The precision of the field's grid.
    pub fn precision(&self) -> Precision {
        self.grid().number_type()
    }

    /// Replaces the values, x fastest. Each MPI rank takes its own cells from its own array.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is not one value for each cell, if single
    /// precision would round them to zeros, or if the device fails.
    pub fn write(&mut self, values: &[f64]) -> Result<()> {
        self.write_checked(0, Host::Owner, values)
    }

    /// As [`Field::write`], from `f32` or `f64`, whatever the grid's precision.
    ///
    /// # Errors
    /// As [`Field::write`].
    pub fn write_from<T: Real>(&mut self, values: &[T]) -> Result<()> {
        self.write_checked(0, Host::Owner, values)
    }

    /// Replaces the values by those of rank 0. The other ranks' `values` are not read, and may be empty.
    ///
    /// # Errors
    /// As [`Field::write`].
    pub fn scatter(&mut self, values: &[f64]) -> Result<()> {
        self.write_checked(0, Host::Lead, values)
    }

    /// Replaces the values a piece of a row at a time, so that the host need not hold them all.
    ///
    /// `fill` gets the (x, y, z) of a piece's first cell, and must set the whole piece. Each MPI rank is
    /// asked for its own cells only.
    ///
    /// # Errors
    /// [`Error::Invalid`] if single precision has rounded them to zeros, or if the device
    /// fails.
    pub fn write_rows(&mut self, fill: impl FnMut([usize; 3], &mut [f64])) -> Result<()> {
        self.write_checked_rows(0, fill)
    }

    /// The values, x fastest, on every rank.
    ///
    /// # Errors
    /// If the device fails.
    pub fn download(&self) -> Result<Vec<f64>> {
        self.read_plane(0, Host::Every).map(Option::unwrap_or_default)
    }

    /// Downloads the values into your own memory, as `f32` or `f64`.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless there is room for just one value for each cell, or a failure of the device.
    pub fn download_into<T: Real>(&self, values: &mut [T]) -> Result<()> {
        let precision = self.precision();
        self.grid().check_len(values.len())?;
        let whole = Region::whole(self.grid());
        self.store.read_into(0, Host::Every, [0, 1, 2], values, whole, |bytes, values| {
            precision.decode(bytes, values)
        })
    }

    /// The values, x fastest, on rank 0. The other ranks get `None`.
    ///
    /// # Errors
    /// If the device fails.
    pub fn gather(&self) -> Result<Option<Vec<f64>>> {
        self.read_plane(0, Host::Lead)
    }

    /// Shows this process's cells to `read`, a piece of a row at a time, with the (x, y, z) of the piece's first cell.
    /// No other rank takes part. [`Field::read_own`] is faster, where they go into one array.
    ///
    /// # Errors
    /// If the device fails.
    pub fn read_rows(&self, read: impl FnMut([usize; 3], &[f64])) -> Result<()> {
        self.read_plane_rows(0, read)
    }

    /// Replaces this process's cells by those of an array that covers `region`. The rest of the array is not read.
    /// All ranks call it.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the array fills the region, and that has all of [`Grid::own_region`]. Otherwise as
    /// [`Field::write`].
    pub fn write_own<T: Real>(&mut self, values: &[T], region: Region) -> Result<()> {
        let (grid, precision) = (self.grid(), self.precision());
        let fits = region.check(grid, values.len());
        let mut underflow = Underflow::new(precision);
        let can_underflow = fits.is_ok() && precision == Precision::Single;
        for (_, part) in grid.local_parts().filter(|_| can_underflow) {
            let extent = part.layout.extent;
            for row in 0..part.layout.rows() {
                let cell = part.offset + glam::usizevec3(0, row % extent.y, row / extent.y);
                underflow.note(&values[region.index_of(cell.into(), [0, 1, 2])..][..extent.x]);
            }
        }
        // The other ranks wait for this one's verdict, whether its array fits or not.
        fits.and(self.check_underflow(underflow))?;
        self.store.write_region(0, Host::Owner, values, region, |values, bytes| {
            precision.encode(values, bytes)
        })
    }

    /// Puts this process's cells into an array that covers `region`, and leaves the rest of that as it is. No other
    /// rank takes part.
    ///
    /// # Errors
    /// As [`Field::write_own`].
    pub fn read_own<T: Real>(&self, values: &mut [T], region: Region) -> Result<()> {
        let precision = self.precision();
        self.store.read_own(values, region, |bytes, values| precision.decode(bytes, values))
    }

    /// Takes the values of another field on its grid. [`copy`](crate::copy) takes those of any array.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `source` lies on another grid, or if the device fails.
    pub fn copy_from(&mut self, source: &Field) -> Result<()> {
        self.grid().check_owns(source, "the source")?;
        self.grid().gpus().enqueue(&source.copy_to(self)?)
    }

    /// A view for [`copy`](crate::copy) to read.
    pub fn view(&self) -> View<'_> {
        self.plane(0)
    }

    /// A view for [`copy`](crate::copy) to write.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        self.plane(0)
    }

    pub(crate) fn plane<const IS_MUT: bool>(&self, plane: usize) -> View<'_, IS_MUT> {
        self.store.view(plane, ElementType::real(self.precision()))
    }

    /// As [`Field::write_plane`], for a caller's values.
    pub(crate) fn write_checked<T: Real>(
        &self,
        plane: usize,
        host: Host,
        values: &[T],
    ) -> Result<()> {
        let is_read = host == Host::Owner || self.grid().gpus().rank() == 0;
        self.check_underflow(Underflow::of(self.precision(), if is_read { values } else { &[] }))?;
        self.write_plane(plane, host, values)
    }

    /// As [`Field::write_rows`] on several threads, each with a clone of `fill`.
    #[cfg(feature = "tealeaf")]
    pub(crate) fn write_runs(
        &mut self,
        mut fill: impl FnMut([usize; 3], &mut [f64]) + Clone + Sync,
    ) -> Result<()> {
        use crate::gpu::lock;
        let (precision, mut run) = (self.precision(), Vec::new());
        let underflow = &std::sync::Mutex::new(Underflow::new(precision));
        self.store.write_runs(0, Host::Owner, move |cell, bytes| {
            run.resize(bytes.len() / precision.bytes(), 0.0);
            fill(cell, &mut run);
            if precision == Precision::Single {
                lock(underflow).note(&run);
            }
            precision.encode(&run, bytes);
        })?;
        let underflow = *lock(underflow);
        self.check_underflow(underflow)
    }

    /// As [`Field::write_plane_rows`], for a caller's values.
    pub(crate) fn write_checked_rows(
        &self,
        plane: usize,
        mut fill: impl FnMut([usize; 3], &mut [f64]),
    ) -> Result<()> {
        let mut underflow = Underflow::new(self.precision());
        self.write_plane_rows(plane, |cell, row| {
            fill(cell, row);
            underflow.note(row);
        })?;
        self.check_underflow(underflow)
    }

    /// Refuses values that single precision rounds to zeros. Every rank comes to the same verdict.
    pub(super) fn check_underflow(&self, own: Underflow) -> Result<()> {
        if self.precision() != Precision::Single {
            return Ok(());
        }
        self.grid()
            .gpus()
            .all_gather(own)?
            .into_iter()
            .fold(own, Underflow::with)
            .check("the array")
    }

    pub(crate) fn write_plane<T: Real>(
        &self,
        plane: usize,
        host: Host,
        values: &[T],
    ) -> Result<()> {
        let precision = self.precision();
        self.store.write(plane, host, values, |values, bytes| precision.encode(values, bytes))
    }

    pub(crate) fn write_plane_rows(
        &self,
        plane: usize,
        fill: impl FnMut([usize; 3], &mut [f64]),
    ) -> Result<()> {
        self.store.write_rows(plane, fill, |values, bytes| self.precision().encode(values, bytes))
    }

    pub(crate) fn read_plane(&self, plane: usize, host: Host) -> Result<Option<Vec<f64>>> {
        let precision = self.precision();
        self.store.read(plane, host, |bytes, values| precision.decode(bytes, values))
    }

    pub(crate) fn read_plane_rows(
        &self,
        plane: usize,
        mut read: impl FnMut([usize; 3], &[f64]),
    ) -> Result<()> {
        let (precision, mut values) = (self.precision(), Vec::new());
        self.store.read_rows(plane, Host::Owner, |cell, bytes| {
            values.resize(bytes.len() / precision.bytes(), 0.0);
            precision.decode(bytes, &mut values);
            read(cell, &values);
        })
    }

    /// The first wanted cell in the host's order, and its value. Each rank asks about all its own
    /// cells, and holds only a few rows meanwhile.
    pub(crate) fn find(
        &self,
        plane: usize,
        mut is_wanted: impl FnMut([usize; 3], f64) -> bool,
    ) -> Result<Option<([usize; 3], f64)>> {
        let (grid, mut first) = (self.grid(), None);
        self.read_plane_rows(plane, |[x, y, z], values| {
            let found = (x..).zip(values).filter(|&(x, &value)| is_wanted([x, y, z], value));
            let found = found.map(|(x, value)| ([z, y, x], value.to_bits()));
            first = first.into_iter().chain(found).min();
        })?;
        let first = grid.gpus().all_gather(first)?.into_iter().flatten().min();
        Ok(first.map(|([z, y, x], bits)| ([x, y, z], f64::from_bits(bits))))
    }

    /// Another handle to the same values. Outside the crate a field has one owner.
    pub(crate) fn alias(&self) -> Self {
        Self { store: self.store.clone() }
    }

    /// A field in single precision that takes the start of this field's memory. The values mean nothing.
    pub(crate) fn reused_in_f32(&self) -> Self {
        let first_part = |buffer: &Buffer| {
            buffer.window(0..buffer.bytes() / self.store.element_bytes as u64 * 4)
        };
        let (grid, buffers) =
            (self.grid().clone().precision(Precision::Single), &self.store.buffers);
        Self {
            store: Store {
                grid,
                element_bytes: 4,
                buffers: buffers.iter().map(first_part).collect(),
            },
        }
    }

    /// A handle to the first subdomain's values, which involves no other device. Only rank 0 has it.
    pub(crate) fn first_part_alone(&self) -> Self {
        let (grid, buffers) = (self.grid().first_part_alone(), self.store.buffers[..1].to_vec());
        Self { store: Store { grid, buffers, ..self.store } }
    }

    pub(crate) fn clear(&self) -> Result<Program> {
        Ok(vec![self.store.clear()?])
    }

    /// Copies this field to `to`, or to its last plane if it has several.
    pub(crate) fn copy_to(&self, to: &Field) -> Result<Program> {
        Ok(vec![self.store.copy_to(&to.store)?])
    }
}

impl<'a> From<&'a Field> for View<'a> {
    fn from(field: &'a Field) -> Self {
        field.view()
    }
}

impl<'a> From<&'a mut Field> for ViewMut<'a> {
    fn from(field: &'a mut Field) -> Self {
        field.view_mut()
    }
}
