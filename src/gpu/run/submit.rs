//! Runs a program on all of this process's devices at once.

use super::command::Action;
use crate::Result;
use crate::gpu::comm::round_trips;
use crate::gpu::submission::Submission;
use crate::gpu::{Buffer, Command, Gpu, Gpus, Readback, Transfer, lock};

/// What goes into each device's next submission.
#[derive(Default)]
struct Leg<'a> {
    /// Transfers whose messages wait in staging memory.
    landed: Vec<&'a Transfer>,
    commands: Vec<&'a Command>,
    /// Each with the number of commands before it.
    posted: Vec<(usize, &'a Transfer)>,
}

impl Leg<'_> {
    /// Submits one device's share, followed by a read of `watched` if there is one.
    fn submit(
        &self,
        gpus: &Gpus,
        device: usize,
        watched: Option<(&Buffer, &mut Readback)>,
    ) -> Result<()> {
        let sends = |(_, transfer): &&(usize, &Transfer)| transfer.loads[device][0] > 0;
        let posted: Vec<_> = self.posted.iter().filter(sends).collect();
        // Taken out, since the leg may hold these same transfers' last messages.
        let take = |(_, transfer): &&(_, &Transfer)| lock(&transfer.ports)[device].outgoing.take();
        let mut outgoing: Vec<_> = posted.iter().map(take).collect();
        let reads = posted.iter().zip(outgoing.iter_mut().flatten());
        let reads = reads.map(|(&&(place, transfer), (outbox, readback))| {
            (place, outbox.window(0..transfer.loads[device][0]), readback)
        });
        let watched =
            watched.map(|(source, readback)| (self.commands.len(), source.clone(), readback));
        let outcome = self.submit_reading(gpus, device, reads.chain(watched).collect());
        for ((_, transfer), outgoing) in posted.into_iter().zip(outgoing) {
            lock(&transfer.ports)[device].outgoing = outgoing;
        }
        outcome
    }

    /// Each of `reads` follows so many commands.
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
        reads.iter_mut().try_for_each(|(.., readback)| readback.drop_answer())?;
        let submission = gpu.submit_with(|recording| {
            for transfer in &self.landed {
                let ([_, received], mut ports) = (transfer.loads[device], lock(&transfer.ports));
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
        reads.into_iter().for_each(|(_, source, it)| it.expect(submission.clone(), source.bytes()));
        Ok(())
    }

    /// Submits every share, with a read of the first device's `watched`, and starts afresh.
    fn send(&mut self, gpus: &Gpus, mut watched: Option<(&Buffer, &mut Readback)>) -> Result<()> {
        let leg = std::mem::take(self);
        (0..gpus.local().len()).try_for_each(|device| leg.submit(gpus, device, watched.take()))
    }
}

impl Gpus {
    /// Submits `commands`. It waits only where one of them lands a transfer.
    pub(crate) fn submit<'a>(&self, commands: impl IntoIterator<Item = &'a Command>) -> Result<()> {
        self.submit_watching(commands, None)
    }

    /// The same, followed by a read of a buffer on this process's first device.
    pub(in crate::gpu) fn submit_watching<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a Command>,
        watched: Option<(&Buffer, &mut Readback)>,
    ) -> Result<()> {
        let mut leg = Leg::default();
        for command in commands {
            match &command.action {
                Action::Compute(_) => {
                    if command.is_worth_overlapping() && !leg.posted.is_empty() {
                        leg.send(self, None)?;
                    }
                    leg.commands.push(command);
                }
                Action::Post(transfer) => {
                    round_trips::note_post();
                    leg.posted.push((leg.commands.len(), transfer));
                }
                Action::Land(transfer) => {
                    round_trips::note_landing();
                    if !leg.posted.is_empty()
                        || leg.commands.iter().any(|it| it.is_worth_overlapping())
                    {
                        leg.send(self, None)?;
                    }
                    transfer.carry(self)?;
                    leg.landed.push(transfer);
                }
            }
        }
        leg.send(self, watched)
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
