//! Operations in which every rank takes part. Without MPI each gives back what it is given.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::round_trips;
use crate::Result;
use crate::gpu::Gpus;

impl Gpus {
    fn count_round_trip(&self) {
        if self.sites().len() > 1 {
            round_trips::count();
        }
    }

    /// Each rank's `own`, in the order of the ranks. JSON carries them, so NaN cannot travel.
    pub(crate) fn all_gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Vec<T>> {
        let Some(ranks) = self.ranks() else { return Ok(vec![own]) };
        self.count_round_trip();
        let garbled = |error| ranks.out_of_step(&error);
        let messages = ranks.all_gather(&serde_json::to_vec(&own).map_err(garbled)?)?;
        messages.iter().map(|message| serde_json::from_slice(message).map_err(garbled)).collect()
    }

    /// Every rank's `own`, one after the other in the order of the ranks.
    pub(crate) fn all_gather_concat<T: bytemuck::Pod>(&self, own: Vec<T>) -> Result<Vec<T>> {
        self.count_round_trip();
        let Some(ranks) = self.ranks() else { return Ok(own) };
        Ok(bytemuck::pod_collect_to_vec(&ranks.all_gather(bytemuck::cast_slice(&own))?.concat()))
    }

    /// Sends each rank its entry of `messages`, and returns what each has sent to this one.
    pub(crate) fn all_to_all<T: bytemuck::Pod>(
        &self,
        mut messages: Vec<Vec<T>>,
    ) -> Result<Vec<Vec<T>>> {
        self.count_round_trip();
        let Some(ranks) = self.ranks() else { return Ok(messages) };
        let others = || (0..ranks.count()).filter(|&rank| rank != ranks.rank());
        others().try_for_each(|rank| ranks.send(rank, bytemuck::cast_slice(&messages[rank])))?;
        for rank in others() {
            ranks.receive(rank, &mut |bytes| {
                messages[rank] = bytemuck::pod_collect_to_vec(bytes);
                Ok(())
            })?;
        }
        ranks.flush().map(|()| messages)
    }

    /// What `decide` gives on rank 0. The others do not call it.
    pub(crate) fn lead_decides<T: Serialize + DeserializeOwned>(
        &self,
        decide: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let own = (self.rank() == 0).then(decide).transpose();
        let own = own.inspect_err(|error| self.abort(&error.to_string()))?;
        let lead = self.all_gather(Vec::from_iter(own))?.into_iter().flatten().next();
        Ok(lead.expect("rank 0 has sent its decision"))
    }
}
