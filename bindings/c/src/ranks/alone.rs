//! The only rank there can be, in a build without MPI.

use halocline::Gpus;

use crate::status::{Failure, HALOCLINE_UNSUPPORTED, Result};

#[derive(Clone, Default)]
pub struct Group {}

impl Group {
    pub fn of(_: std::ffi::c_int) -> Result<Self> {
        let message = "this halocline was built without MPI; build it with -DHALOCLINE_MPI=ON";
        Err(Failure { code: HALOCLINE_UNSUPPORTED, message: message.to_owned() })
    }

    pub fn count(&self) -> usize {
        1
    }

    pub fn rank(&self) -> usize {
        0
    }

    pub fn all_gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        Ok(vec![own.to_vec()])
    }

    pub fn open_in_turn(&self) -> Result<Gpus> {
        Ok(Gpus::best()?)
    }

    pub fn span(&self, own: &Gpus, _: usize) -> Result<Gpus> {
        Ok(own.clone())
    }
}
