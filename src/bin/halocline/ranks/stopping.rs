//! Stops all ranks at the same point after a signal, so that they can save a checkpoint together.

use halocline::Gpus;

use super::Ranks;
use crate::failure::Failure;
use crate::interrupt;

/// The votes. The greatest wins.
const GO_ON: u8 = 0;
const INTERRUPTED: u8 = 1;
const FAILED: u8 = 2;

/// The ranks vote until one wants to stop. All see the same results, so all cast as many votes, provided that each
/// comes to [`Stopping::end`] whatever has failed.
pub struct Stopping<'a> {
    ranks: &'a Ranks,
    gpus: &'a Gpus,
    verdict: u8,
}

impl<'a> Stopping<'a> {
    pub fn new(ranks: &'a Ranks, gpus: &'a Gpus) -> Self {
        Self { ranks, gpus, verdict: GO_ON }
    }

    /// Does `work` unless the ranks have agreed to stop. They vote meanwhile, which delays the stop by one call and
    /// spares them a wait.
    pub fn unless_stopped<T>(&mut self, work: impl FnOnce() -> T) -> Result<T, Failure> {
        if !self.ranks.are_several() {
            self.vote(own_vote(), || ());
        }
        self.check()?;
        Ok(self.vote(own_vote(), work))
    }

    /// After work that a signal may have cut short on one rank alone, stops all ranks before they go further.
    pub fn agree_after(&mut self, outcome: Result<(), Failure>) -> Result<(), Failure> {
        if outcome.as_ref().is_err_and(|failure| !failure.is_interruption()) {
            return outcome;
        }
        self.vote(own_vote(), || ());
        self.check()
    }

    /// Gives every rank the same failure. After an interruption their devices still work together.
    pub fn end<T>(mut self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        let fault = outcome.as_ref().err().filter(|failure| !failure.is_interruption());
        // The others may be waiting for this rank's messages, and not yet for its vote.
        fault.inspect(|failure| self.gpus.abort(&failure.message));
        self.vote(if fault.is_some() { FAILED } else { own_vote() }, || ());
        self.ranks.agree(outcome)
    }

    fn vote<T>(&mut self, own: u8, work: impl FnOnce() -> T) -> T {
        if self.verdict != GO_ON {
            return work();
        }
        let (verdict, result) = self.ranks.greatest_during(own, work);
        self.verdict = verdict;
        if verdict == INTERRUPTED {
            interrupt::raise();
        }
        result
    }

    fn check(&self) -> Result<(), Failure> {
        match self.verdict {
            GO_ON => Ok(()),
            INTERRUPTED => Err(Failure::interrupted()),
            _ => Err(Failure { is_echo: true, ..Failure::device("another rank has failed") }),
        }
    }
}

fn own_vote() -> u8 {
    if interrupt::check().is_ok() { GO_ON } else { INTERRUPTED }
}
