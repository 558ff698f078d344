//! An array's three ways of being dealt over the devices.

use std::marker::PhantomData;
use std::sync::Arc;

use super::planning::Request;
use super::shape::{Shape, padded};
use super::{PencilArray, Schedule, Transpose};
use crate::{Axis, Element, Error, Gpus, Result, Tuner};

/// Describes [`Pencils`].
#[derive(Debug, Clone)]
#[must_use]
pub struct PencilsBuilder<T> {
    gpus: Gpus,
    extent: Vec<usize>,
    halo: Option<Vec<usize>>,
    parts: Option<[usize; 2]>,
    schedule: Option<Schedule>,
    tuner: Tuner,
    element: PhantomData<T>,
}

/// An array of elements `T`, cut into P × Q pencils along each of its axes.
///
/// | Along | Fastest to slowest | Cut into P | Cut into Q |
/// |---|---|---|---|
/// | X | x, y, z | y | z |
/// | Y | y, z, x | x | z |
/// | Z | z, x, y | x | y |
///
/// Pencil (i, j) has index i + P j, and is on the same device along all three. Where the cells do not
/// divide evenly the last pencils have one more, and the first may be empty. With two axes Q is 1.
///
/// The cuts follow [unequal weights](Gpus::weighted). Only slabs, where P or Q is 1, can do so exactly.
#[derive(Debug, Clone)]
pub struct Pencils<T> {
    pub(super) shape: Arc<Shape>,
    tuner: Tuner,
    element: PhantomData<T>,
}

impl<T: Element> PencilsBuilder<T> {
    /// Sets P and Q, with up to 64 pencils for each device. By default each device gets one, or more if
    /// that would pass its largest buffer, and unequal weights get slabs.
    pub fn split(self, parts: [usize; 2]) -> Self {
        Self { parts: Some(parts), ..self }
    }

    /// Gives every pencil so many layers of ghost cells along x, y and z.
    pub fn halo_depth(self, depth: impl AsRef<[usize]>) -> Self {
        Self { halo: Some(depth.as_ref().to_vec()), ..self }
    }

    /// Sets how pencils travel between devices.
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule: Some(schedule), ..self }
    }

    /// Sets the tuner. At [`Effort::Full`](crate::Effort::Full) it also times the split and the schedule,
    /// where they are not set.
    pub fn tuner(self, tuner: Tuner) -> Self {
        Self { tuner, ..self }
    }

    /// Chooses the split and the schedule. All ranks call it. It keeps no device memory.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless there are two or three axes, each with cells and a depth; for too many
    /// pencils; or for a halo round empty ones. [`Error::TooLarge`] if the devices cannot hold a transpose.
    pub fn build(self) -> Result<Pencils<T>> {
        let Self { gpus, parts, schedule, tuner, element, .. } = self;
        let (extent, axes) = (padded(&self.extent, 1)?, self.extent.len());
        if extent.contains(&0) {
            return Err(Error::Invalid(format!("an array of {:?} has no cells", self.extent)));
        }
        let halo = match self.halo {
            Some(halo) if halo.len() == axes => padded(&halo, 0)?,
            Some(halo) => {
                return Err(Error::Invalid(format!("the halo needs {axes} depths, not {halo:?}")));
            }
            None => [0; 3],
        };
        let element_bytes = size_of::<T>();
        let request = Request { gpus: &gpus, extent, axes, halo, element_bytes, parts, schedule };
        Ok(Pencils { shape: Arc::new(request.choose(&tuner)?), tuner, element })
    }
}

impl<T: Element> Pencils<T> {
    /// Starts to describe the pencils of an array with two or three axes, x first.
    #[expect(clippy::new_ret_no_self, reason = "it reads as `Pencils::new(..).build()`")]
    pub fn new(gpus: &Gpus, extent: impl AsRef<[usize]>) -> PencilsBuilder<T> {
        PencilsBuilder {
            gpus: gpus.clone(),
            extent: extent.as_ref().to_vec(),
            halo: None,
            parts: None,
            schedule: None,
            tuner: Tuner::default_for(gpus),
            element: PhantomData,
        }
    }

    /// The cells along x, y and z.
    pub fn extent(&self) -> [usize; 3] {
        self.shape.extent
    }

    /// P and Q.
    pub fn split(&self) -> [usize; 2] {
        self.shape.split.parts
    }

    /// How pencils travel between devices.
    pub fn schedule(&self) -> Schedule {
        self.shape.split.schedule
    }

    /// The memory that an array along `axis` takes, on the device that holds most of it.
    ///
    /// # Errors
    /// [`Error::Invalid`] for Z with two axes.
    pub fn array_bytes(&self, axis: Axis) -> Result<u64> {
        Ok(self.shape.array_bytes(self.shape.along(axis)?))
    }

    /// The most that a [`Transpose`]'s messages take on each device. They take as much again on the host.
    /// Each of its dispatches adds 48 bytes.
    pub fn transpose_bytes(&self) -> u64 {
        self.shape.transpose_bytes()
    }

    /// Zeros, in pencils along `axis`.
    ///
    /// # Errors
    /// [`Error::Invalid`] for Z with two axes, or [`Error::OutOfMemory`].
    pub fn zeros(&self, axis: Axis) -> Result<PencilArray<T>> {
        PencilArray::new(&self.shape, axis)
    }

    /// Plans the copy of `source` to `destination`, along any two axes. All ranks call it.
    ///
    /// X to Z and back take one step, and on slabs (P = 1) X to Y and back need no message.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the arrays are distinct and come from these pencils, or
    /// [`Error::OutOfMemory`].
    pub fn transpose(
        &self,
        source: &PencilArray<T>,
        destination: &PencilArray<T>,
    ) -> Result<Transpose> {
        if std::ptr::eq(source, destination) {
            return Err(Error::Invalid("a transpose needs two different arrays".to_owned()));
        }
        for (array, role) in [(source, "the source"), (destination, "the destination")] {
            if !Arc::ptr_eq(&array.shape, &self.shape) {
                let (theirs, ours) = (&array.shape, &self.shape);
                let message = format!(
                    "{role} belongs to other pencils ({theirs}); make it from these ({ours})"
                );
                return Err(Error::Invalid(message));
            }
        }
        let arrays = [source, destination];
        Transpose::new(
            &self.shape,
            &self.tuner,
            arrays.map(PencilArray::orientation),
            arrays.map(PencilArray::store),
        )
    }
}
