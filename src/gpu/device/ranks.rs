//! Messages between the processes of one computation.

use std::fmt::{Debug, Display};

use crate::{Error, Result};

/// An ordered stream of messages to and from each other rank. All ranks make the same calls in the
/// same order, so a message needs no name.
pub(crate) trait Ranks: Debug + Send + Sync {
    fn rank(&self) -> usize;

    fn count(&self) -> usize;

    /// Takes a copy of `bytes`, and does not wait.
    fn send(&self, to: usize, bytes: &[u8]) -> Result<()>;

    /// Waits for the next message from that rank, and shows it to `read`.
    fn receive(&self, from: usize, read: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;

    /// Waits until what was sent needs this rank no more.
    fn flush(&self) -> Result<()>;

    /// Ends every stream from this rank with `message`.
    fn abort(&self, message: &str);

    /// As `receive`, for a message whose size is known.
    fn receive_exactly(
        &self,
        from: usize,
        bytes: usize,
        read: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.receive(from, &mut |message| match message.len() {
            sent if sent == bytes => read(message),
            sent => Err(self.out_of_step(&format!("rank {from} sent {sent} bytes, not {bytes}"))),
        })
    }

    /// Every rank's `own`, in order.
    fn all_gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        let others = || (0..self.count()).filter(|&rank| rank != self.rank());
        others().try_for_each(|rank| self.send(rank, own))?;
        let mut messages = vec![own.to_vec(); self.count()];
        for rank in others() {
            self.receive(rank, &mut |message| {
                messages[rank] = message.to_vec();
                Ok(())
            })?;
        }
        self.flush()?;
        Ok(messages)
    }

    /// Ends the computation over a message that was not the one expected.
    fn out_of_step(&self, detail: &dyn Display) -> Error {
        let message = format!("the ranks did not make the same calls on the same grid ({detail})");
        self.abort(&message);
        Error::Invalid(message)
    }
}
