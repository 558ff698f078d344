//! The only rank there can be, in a build without MPI.

use std::ffi::OsString;

use halocline::Gpus;

use crate::common::choice::Choice;
use crate::failure::Failure;

pub struct Ranks;

impl Ranks {
    pub fn join() -> Result<Self, Failure> {
        if crate::launcher::launched_processes().is_some() {
            return Err(Failure::input(
                "this halocline was built without MPI, so each process would do the whole job; \
                 build it with `--features mpi`",
            ));
        }
        Ok(Self)
    }

    pub fn is_lead(&self) -> bool {
        true
    }

    pub fn are_several(&self) -> bool {
        false
    }

    pub fn compare_arguments(&self, _: &[OsString]) -> Result<(), Failure> {
        Ok(())
    }

    pub fn lead_reads(
        &self,
        read: impl FnOnce() -> Result<Vec<u8>, Failure>,
    ) -> Result<Vec<u8>, Failure> {
        read()
    }

    pub fn agree<T>(&self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        outcome
    }

    pub fn greatest_during<T>(&self, own: u8, work: impl FnOnce() -> T) -> (u8, T) {
        (own, work())
    }

    pub fn open(&self, choices: &[Choice]) -> Result<Gpus, Failure> {
        Ok(Choice::open_all(choices)?)
    }
}
