//! Runs a program on all of this process's devices at once.

use crate::Result;
use crate::gpu::device::lock;
use crate::gpu::run::command::{Action, Recording};
use crate::gpu::{Buffer, Command, Gpus, Readback, Transfer};

/// Work of this cost is worth a submission of its own, to run while the host waits for messages.
const WORTH_OVERLAPPING: u64 = 1 << 14;

/// What goes into each device's next submission.
#[derive(Default)]
struct Leg<'a> {
    /// Transfers whose messages wait in staging memory.
    landed: Vec<&'a Transfer>,
    commands: Vec<&'a Command>,
}

impl Leg<'_> {
    /// Submits one device's share, followed by a read of `watched` if there is one.
    fn submit(
        &self,
        gpus: &Gpus,
        device: usize,
        watched: Option<(&Buffer, &mut Readback)>,
    ) -> Result<()> {
        let gpu = &gpus.local()[device];
        let record = |recording: &mut Recording<'_>| {
            for transfer in &self.landed {
                let [_, received] = transfer.loads[device];
                let mut ports = lock(&transfer.ports);
                if let Some((inbox, staging)) =
                    ports[device].incoming.as_mut().filter(|_| received > 0)
                {
                    staging.record(&mut recording.encoder, &inbox.window(0..received));
                }
            }
            recording.compute(self.commands.iter().copied(), None);
        };
        let has_work = || self.commands.iter().any(|command| command.runs_on(gpu));
        match watched {
            Some((source, readback)) => readback.request_after(record, source, 0..source.bytes()),
            None if self.landed.is_empty() && !has_work() => Ok(()),
            None => gpu.submit_with(record).map(drop),
        }
    }

    /// Submits every share, with a read of the first device's `watched`, and starts afresh.
    fn send(&mut self, gpus: &Gpus, mut watched: Option<(&Buffer, &mut Readback)>) -> Result<()> {
        let leg = std::mem::take(self);
        (0..gpus.local().len()).try_for_each(|device| leg.submit(gpus, device, watched.take()))
    }

    fn post(&mut self, gpus: &Gpus, transfer: &Transfer) -> Result<()> {
        let leg = std::mem::take(self);
        for device in 0..gpus.local().len() {
            // Taken out, since the leg may hold this same transfer's last messages.
            let mut outgoing = lock(&transfer.ports)[device].outgoing.take();
            let [sent, _] = transfer.loads[device];
            let outcome = match outgoing.as_mut().filter(|_| sent > 0) {
                Some((outbox, staging)) => {
                    leg.submit(gpus, device, Some((&outbox.window(0..sent), staging)))
                }
                None => leg.submit(gpus, device, None),
            };
            lock(&transfer.ports)[device].outgoing = outgoing;
            outcome?;
        }
        Ok(())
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
                Action::Compute { .. } | Action::Recorded(_) => leg.commands.push(command),
                Action::Post(transfer) => leg.post(self, transfer)?,
                Action::Land(transfer) => {
                    if leg.commands.iter().any(|held| held.cost >= WORTH_OVERLAPPING) {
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
