//! The host's threads that help with transfers and compiling. None outlives the work that it was started for.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::thread;

use crate::Result;
use crate::gpu::catch::catch_panic;
use crate::gpu::{Gpu, Gpus};

impl Gpu {
    /// How many threads may work for this device at once, the caller's included.
    pub(in crate::gpu) fn threads(&self) -> usize {
        // Counting the cores reads several files.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        match self.most_threads.load(Ordering::Relaxed) {
            // GL has one context, and wgpu panics if a thread waits long for it.
            _ if self.adapter.backend == "gl" => 1,
            0 => *CORES,
            most => most,
        }
    }
}

impl Gpus {
    /// Lets a transfer, or the compiling of a solver's kernels, use up to this many of the host's threads, the
    /// caller's included. With 1 no thread is started. By default there can be one for each core.
    ///
    /// The limit holds for this process's devices from here on, also in clones.
    pub fn limit_threads(&self, most: NonZeroUsize) {
        self.local().iter().for_each(|gpu| gpu.most_threads.store(most.get(), Ordering::Relaxed));
    }

    pub(in crate::gpu) fn threads(&self) -> usize {
        self.local().iter().map(|gpu| gpu.threads()).min().unwrap_or(1)
    }

    /// Runs `work` on this thread, and on others up to `wanted` in all. A thread that cannot be started is done without.
    pub(in crate::gpu) fn on_threads(
        &self,
        wanted: usize,
        work: impl Fn() -> Result<()> + Sync,
    ) -> Result<()> {
        let outcome = thread::scope(|scope| {
            let start = |_| thread::Builder::new().spawn_scoped(scope, || catch_panic(&work)).ok();
            let others: Vec<_> = (1..wanted.min(self.threads())).map_while(start).collect();
            let own = work();
            others.into_iter().filter_map(|other| other.join().ok()).fold(own, Result::and)
        });
        // Only the caller's thread may be able to tell the other ranks.
        outcome.map_err(|error| self.first().failed(error))
    }
}
