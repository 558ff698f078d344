//! Runs a program on all of this process's devices at once.

use super::command::Action;
use crate::Result;
use crate::gpu::comm::round_trips;
use crate::gpu::submission::Submission;
use crate::gpu::{Buffer, Command, Gpu, Gpus, Readback, Transfer, lock};

/// What goes into each device's next submission.
#[derive(Default)]
struct NextSubmission<'a> {
    /// Transfers whose messages wait in staging memory.
    landed: Vec<&'a Transfer>,
    commands: Vec<&'a Command>,
    /// Posted transfers, each with the number of commands before it.
    posted: Vec<(usize, &'a Transfer)>,
}

impl NextSubmission<'_> {
    /// Submits one device's share, followed by a read of `watched` if there is one.
    fn submit(
        &self,
        gpus: &Gpus,
        device: usize,
        watched: Option<(&Buffer, &mut Readback)>,
    ) -> Result<()> {
        let sends = |(_, transfer): &&(usize, &Transfer)| transfer.used_bytes[device][0] > 0;
        let posted: Vec<_> = self.posted.iter().filter(sends).collect();
        // Taken out, since `landed` may hold these same transfers' last messages.
        let take = |(_, transfer): &&(_, &Transfer)| lock(&transfer.ports)[device].outgoing.take();
        let mut outgoing: Vec<_> = posted.iter().map(take).collect();
        let reads = posted.iter().zip(outgoing.iter_mut().flatten());
        let reads = reads.map(|(&&(place, transfer), (outbox, readback))| {
            (place, outbox.window(0..transfer.used_bytes[device][0]), readback)
        });
        let watched =
            watched.map(|(source, readback)| (self.commands.len(), source.clone(), readback));
        let outcome = self.submit_reading(gpus, device, reads.chain(watched).collect());
        for ((_, transfer), outgoing) in posted.into_iter().zip(outgoing) {
            lock(&transfer.ports)[device].outgoing = outgoing;
        }
        outcome
    }

    /// Each of `reads` starts with the number of commands that come before it.
    fn submit_reading(
        &self,
        gpus: &Gpus,
        device: usize,
        mut reads: Vec<(usize, Buffer, &mut Readback)>,
    ) -> Result<()> {
        let gpu = &gpus.local()[device];
        if reads.is_empty()
            && self.landed.is_empty()
            && !self.commands.iter().filter_map(|it| it.compute()).any(|it| it.runs_on(gpu.id))
        {
            return Ok(());
        }
        reads.iter_mut().try_for_each(|(.., readback)| readback.discard_unread())?;
        let submission = gpu.submit_with(|recording| {
            for transfer in &self.landed {
                let ([_, received], mut ports) =
                    (transfer.used_bytes[device], lock(&transfer.ports));
                if let Some((inbox, staging)) =
                    ports[device].incoming.as_mut().filter(|_| received > 0)
                {
                    staging.record(&mut recording.encoder, &inbox.window(0..received));
                }
            }
            let mut recorded = None;
            for read in reads.iter().map(Some).chain([None]) {
                let place = read.map_or(self.commands.len(), |(place, ..)| *place);
                if recorded != Some(place) {
                    let first = recorded.replace(place).unwrap_or_default();
                    recording.compute(
                        self.commands[first..place].iter().filter_map(|it| it.compute()),
                        None,
                    );
                }
                read.into_iter()
                    .for_each(|(_, source, readback)| readback.record(recording, source));
            }
            reads.iter().for_each(|(.., readback)| readback.record_stamp(recording));
        })?;
        reads
            .into_iter()
            .for_each(|(_, source, it)| it.mark_submitted(submission.clone(), source.bytes()));
        Ok(())
    }

    /// Submits every share, with a read of the first device's `watched`, and starts afresh.
    fn send(&mut self, gpus: &Gpus, mut watched: Option<(&Buffer, &mut Readback)>) -> Result<()> {
        let next = std::mem::take(self);
        (0..gpus.local().len()).try_for_each(|device| next.submit(gpus, device, watched.take()))
    }
}

impl Gpus {
    /// Submits `commands`. It waits only where one of them lands a transfer.
    pub(crate) fn submit<'a>(&self, commands: impl IntoIterator<Item = &'a Command>) -> Result<()> {
        self.submit_watching(commands, None)
    }

    /// As [`Gpus::submit`], followed by a read of a buffer on this process's first device.
    pub(in crate::gpu) fn submit_watching<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a Command>,
        watched: Option<(&Buffer, &mut Readback)>,
    ) -> Result<()> {
        let mut next = NextSubmission::default();
        for command in commands {
            match &command.action {
                Action::Compute(_) => {
                    if command.is_worth_overlapping() && !next.posted.is_empty() {
                        next.send(self, None)?;
                    }
                    next.commands.push(command);
                }
                Action::Post(transfer) => {
                    round_trips::note_post();
                    next.posted.push((next.commands.len(), transfer));
                }
                Action::Land(transfer) => {
                    round_trips::note_landing();
                    if !next.posted.is_empty()
                        || next.commands.iter().any(|it| it.is_worth_overlapping())
                    {
                        next.send(self, None)?;
                    }
                    transfer.forward(self)?;
                    next.landed.push(transfer);
                }
            }
        }
        next.send(self, watched)
    }
}

impl Gpu {
    /// Submits this device's dispatches among `commands`, and no transfer. It does not wait.
    pub fn submit<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a Command>,
    ) -> Result<Submission> {
        self.submit_with(|recording| {
            recording.compute(commands.into_iter().filter_map(Command::compute), None)
        })
    }
}
