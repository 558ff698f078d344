//! Work that is written as one function, and yet done a little at a time.
//!
//! A task is a future, which needs no executor: each poll runs to the next pause. Every rank pauses at the same
//! places, since costs are the same on all.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::blocks::Blocks;
use crate::Result;
use crate::gpu::{Buffer, Command, Compiler, Gpus, Piece, Shader, TRANSFER_BYTES};

/// How long one poll waits for the compiler.
const COMPILER_WAIT: Duration = Duration::from_micros(500);

pub(in crate::solve) struct Task<T> {
    future: Pin<Box<dyn Future<Output = Result<T>> + Send>>,
    budget: Arc<AtomicU64>,
}

impl<T> std::fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("work under way")
    }
}

impl<T> Task<T> {
    pub(super) fn new<F>(gpus: &Gpus, work: impl FnOnce(Worker) -> F) -> Self
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let budget = Arc::<AtomicU64>::default();
        let worker = Worker { gpus: gpus.clone(), budget: budget.clone(), queued: 0 };
        Self { future: Box::pin(work(worker)), budget }
    }

    /// Does work of about this cost. Once it has given its outcome, it may not be called again.
    pub fn advance(&mut self, budget: u64) -> Option<Result<T>> {
        self.budget.store(budget, Ordering::Relaxed);
        match self.future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => Some(outcome),
            Poll::Pending => None,
        }
    }
}

/// A task's way to the devices.
pub(super) struct Worker {
    gpus: Gpus,
    budget: Arc<AtomicU64>,
    /// The cost submitted since the last pause.
    queued: u64,
}

impl Worker {
    pub fn budget(&self) -> u64 {
        self.budget.load(Ordering::Relaxed).max(1)
    }

    async fn pause(&mut self) {
        self.queued = 0;
        let mut has_paused = false;
        let once = |_: &mut Context<'_>| match std::mem::replace(&mut has_paused, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        };
        std::future::poll_fn(once).await;
    }

    /// Submits `commands`, and pauses whenever the budget is spent.
    pub async fn run(&mut self, commands: &[Command]) -> Result<()> {
        let mut start = 0;
        for (index, command) in commands.iter().enumerate() {
            self.queued += command.cost;
            if self.queued > self.budget() {
                self.gpus.submit(&commands[start..=index])?;
                start = index + 1;
                self.gpus.wait()?;
                self.pause().await;
            }
        }
        self.gpus.submit(&commands[start..])
    }

    /// The words in a buffer of each block.
    pub async fn download(&mut self, blocks: &Blocks, buffers: &[Buffer]) -> Result<Vec<Vec<u32>>> {
        let mut words = self.download_joined(blocks, buffers).await?.into_iter();
        Ok(blocks.map(|b| words.by_ref().take(buffers[b].bytes() as usize / 4).collect()))
    }

    /// As [`Worker::download`], with the blocks' words joined in one list.
    pub async fn download_joined(
        &mut self,
        blocks: &Blocks,
        buffers: &[Buffer],
    ) -> Result<Vec<u32>> {
        let lengths = blocks.map(|b| buffers[b].bytes() as usize / 4);
        let mut words = vec![0; lengths.iter().sum()];
        let (mut rest, mut pieces) = (&mut words[..], Vec::new());
        for (b, length) in lengths.into_iter().enumerate() {
            let own = rest.split_off_mut(..length).expect("there is room for all");
            let tags = own.chunks_mut(TRANSFER_BYTES / 4);
            pieces.extend(Piece::covering(blocks.device(b), &buffers[b], tags));
        }
        self.gpus.download(pieces, |words: &mut [u32], bytes| {
            bytemuck::cast_slice_mut(words).copy_from_slice(bytes);
        })?;
        self.pause().await;
        Ok(words)
    }

    /// Compiles `shaders` on other threads, and pauses until they are ready.
    pub async fn compile(&mut self, shaders: Vec<Shader>) -> Result<()> {
        let compiler = Compiler::start(&self.gpus, &shaders);
        while self.gpus.all_gather(compiler.is_done_within(COMPILER_WAIT))?.contains(&false) {
            self.pause().await;
        }
        Ok(())
    }
}
