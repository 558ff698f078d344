//! A duplicate of the caller's communicator.

use std::ffi::c_int;
use std::sync::Arc;

use halocline::Gpus;
use halocline::mpi::datatype::PartitionMut;
use halocline::mpi::environment::{is_finalized, is_initialized};
use halocline::mpi::ffi;
use halocline::mpi::raw::FromRaw;
use halocline::mpi::topology::{Color, SimpleCommunicator};
use halocline::mpi::traits::{Communicator, CommunicatorCollectives};

use crate::status::{Result, invalid};

/// By default there is just this process, and MPI is never called.
#[derive(Clone, Default)]
pub struct Group {
    duplicate: Option<Arc<Duplicate>>,
}

struct Duplicate {
    /// `None` only while it is dropped.
    communicator: Option<SimpleCommunicator>,
    rank: usize,
    count: usize,
}

// SAFETY: MPI's handles belong to the process. The caller makes our calls from threads that may call MPI.
unsafe impl Send for Duplicate {}
// SAFETY: the handle never changes, and is used only from threads that may call MPI.
unsafe impl Sync for Duplicate {}

impl Drop for Duplicate {
    fn drop(&mut self) {
        // MPI would end the process.
        if is_finalized() {
            std::mem::forget(self.communicator.take());
        }
    }
}

impl Group {
    /// `handle` is a communicator's in Fortran.
    pub fn of(handle: c_int) -> Result<Self> {
        if !is_initialized() || is_finalized() {
            return Err(invalid("MPI has not been started, or has been finalised"));
        }
        let (mut is_between_groups, mut raw) = (0, std::mem::MaybeUninit::uninit());
        // SAFETY: MPI is running, and the handle is neither null nor, in Open MPI, unknown. The duplicate is ours alone.
        let communicator = unsafe {
            let given = ffi::RSMPI_Comm_f2c(handle);
            if given == ffi::RSMPI_COMM_NULL || given == std::mem::zeroed() {
                return Err(invalid(format!("{handle} is no communicator's handle in Fortran")));
            }
            if ffi::MPI_Comm_test_inter(given, &mut is_between_groups) != 0
                || is_between_groups != 0
                || ffi::MPI_Comm_dup(given, raw.as_mut_ptr()) != 0
            {
                return Err(invalid(
                    "the communicator is not one group's, or cannot be duplicated",
                ));
            }
            SimpleCommunicator::from_raw(raw.assume_init())
        };
        let (rank, count) = (communicator.rank() as usize, communicator.size() as usize);
        let duplicate = Duplicate { communicator: Some(communicator), rank, count };
        Ok(Self { duplicate: Some(duplicate.into()) })
    }

    pub fn count(&self) -> usize {
        self.duplicate.as_ref().map_or(1, |it| it.count)
    }

    pub fn rank(&self) -> usize {
        self.duplicate.as_ref().map_or(0, |it| it.rank)
    }

    fn communicator(&self) -> Result<Option<&SimpleCommunicator>> {
        match self.duplicate.as_ref().filter(|it| it.count > 1) {
            Some(_) if is_finalized() => Err(invalid("MPI has been finalised")),
            duplicate => Ok(duplicate.and_then(|it| it.communicator.as_ref())),
        }
    }

    pub fn all_gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        let Some(communicator) = self.communicator()? else { return Ok(vec![own.to_vec()]) };
        // Open MPI takes an empty vector's address for `MPI_IN_PLACE`, so each message gets a byte more.
        let (own, mut lengths) = ([own, &[0]].concat(), vec![0_u64; self.count()]);
        communicator.all_gather_into(&(own.len() as u64), &mut lengths[..]);
        let total = i32::try_from(lengths.iter().sum::<u64>())
            .map_err(|_| invalid("the values on a side may take 2 GiB at most"))?;
        let lengths: Vec<_> = lengths.into_iter().map(|length| length as i32).collect();
        let starts =
            lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
        let (starts, mut all) = (Vec::from_iter(starts), vec![0; total as usize]);
        let mut parts = PartitionMut::new(&mut all[..], &lengths[..], &starts[..]);
        communicator.all_gather_varcount_into(&own[..], &mut parts);
        let message =
            |(&start, &length): (&i32, &i32)| all[start as usize..][..length as usize - 1].to_vec();
        Ok(starts.iter().zip(&lengths).map(message).collect())
    }

    /// This rank's device, where the ranks of a node take its adapters in turn.
    pub fn open_in_turn(&self) -> Result<Gpus> {
        Ok(self.communicator()?.map_or_else(Gpus::best, Gpus::for_ranks)?.without_ranks())
    }

    /// Every rank's device, in an order where this rank's is at `place`.
    pub fn span(&self, own: &Gpus, place: usize) -> Result<Gpus> {
        let Some(communicator) = self.communicator()? else { return Ok(own.clone()) };
        let ordered = communicator.split_by_color_with_key(Color::with_value(0), place as i32);
        Ok(own.across(&ordered.expect("every rank has a colour"))?)
    }
}
