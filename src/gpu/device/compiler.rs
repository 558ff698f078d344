//! Compiles pipelines on other threads.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::Result;
use crate::gpu::{Gpu, Gpus, Pipeline, Shader, lock};

/// Drivers' compilers recurse deeply, and expect a main thread's stack.
const STACK_BYTES: usize = 8 << 20;
/// A solver has few more large kernels than this, and each can take a gigabyte to compile.
const MOST_THREADS: usize = 16;

thread_local! {
    /// The compiler of the outermost call of [`Gpus::compiling`] on this thread.
    static OPEN: RefCell<Option<Compiler>> = const { RefCell::new(None) };
}

/// A pool of threads that compile. A pipeline that they have not reached is compiled by the thread that needs it.
pub(crate) struct Compiler {
    gpus: Gpus,
    queue: Arc<JobQueue>,
    threads: Vec<JoinHandle<()>>,
    /// The queued pipelines, each with its device's index among this process's.
    queued: Vec<(usize, Arc<Pipeline>)>,
}

#[derive(Default)]
struct JobQueue {
    jobs: Mutex<Jobs>,
    has_ended: Condvar,
}

#[derive(Default)]
struct Jobs {
    waiting: VecDeque<Arc<Pipeline>>,
    threads: usize,
}

impl JobQueue {
    fn work(&self) {
        loop {
            let mut jobs = lock(&self.jobs);
            let Some(pipeline) = jobs.waiting.pop_front() else {
                jobs.threads -= 1;
                return self.has_ended.notify_all();
            };
            drop(jobs);
            // Whoever needs the pipeline gets the error.
            pipeline.raw().ok();
        }
    }
}

impl Compiler {
    /// Starts on `shaders`, for each device.
    pub fn start(gpus: &Gpus, shaders: &[Shader]) -> Self {
        let (queue, threads, queued) = Default::default();
        let mut compiler = Self { gpus: gpus.clone(), queue, threads, queued };
        for (device, gpu) in gpus.local().iter().enumerate() {
            let pipelines = shaders.iter().map(|shader| gpu.cached_pipeline(shader));
            pipelines.filter(|it| !it.is_compiled()).for_each(|it| compiler.add(device, it));
        }
        compiler
    }

    /// Waits for up to `limit`, and tells whether its threads have ended.
    pub fn is_done_within(&self, limit: Duration) -> bool {
        let JobQueue { jobs, has_ended } = &*self.queue;
        let wait = || has_ended.wait_timeout_while(lock(jobs), limit, |jobs| jobs.threads > 0);
        self.threads.is_empty()
            || self
                .gpus
                .first()
                .timed_as_compiling(|| wait().is_ok_and(|(jobs, _)| jobs.threads == 0))
    }

    /// Hands `pipeline` to this thread's compiler, and tells whether one is open for `gpu`.
    pub(super) fn try_add(gpu: &Gpu, pipeline: &Arc<Pipeline>) -> bool {
        OPEN.with_borrow_mut(|open| {
            let compiler = open.as_mut()?;
            let device = compiler.gpus.local().iter().position(|own| own.id == gpu.id)?;
            compiler.add(device, pipeline.clone());
            Some(())
        })
        .is_some()
    }

    fn add(&mut self, device: usize, pipeline: Arc<Pipeline>) {
        if self.queued.iter().any(|(_, queued)| Arc::ptr_eq(queued, &pipeline)) {
            return;
        }
        self.queued.push((device, pipeline.clone()));
        let mut jobs = lock(&self.queue.jobs);
        jobs.waiting.push_back(pipeline);
        if jobs.threads + 1 < self.gpus.threads().min(MOST_THREADS) {
            let (queue, builder) =
                (self.queue.clone(), thread::Builder::new().stack_size(STACK_BYTES));
            let started = builder.spawn(move || queue.work()).ok();
            jobs.threads += usize::from(started.is_some());
            self.threads.extend(started);
        }
    }
}

/// A driver may crash if the process exits while it compiles.
impl Drop for Compiler {
    fn drop(&mut self) {
        lock(&self.queue.jobs).waiting.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// Closes the thread's compiler, even after a panic.
struct CompilerGuard;

impl Drop for CompilerGuard {
    fn drop(&mut self) {
        OPEN.take();
    }
}

impl Gpus {
    /// The pipelines that `work` asks for are compiled side by side, and all are ready when this returns.
    pub(crate) fn compiling<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let earlier = OPEN.with_borrow(|open| open.as_ref().map(|compiler| compiler.queued.len()));
        let _guard = earlier.is_none().then(|| {
            OPEN.set(Some(Compiler::start(self, &[])));
            CompilerGuard
        });
        let outcome = work();
        let (gpus, queued) = OPEN.with_borrow_mut(|open| {
            let compiler = open.as_mut().expect("it has been opened");
            (compiler.gpus.clone(), compiler.queued.split_off(earlier.unwrap_or_default()))
        });
        // In reverse, since the other threads start from the first.
        let mut all = queued.iter().rev().map(|(device, it)| (&gpus.local()[*device], it));
        let finish =
            |value| all.try_for_each(|(gpu, it)| gpu.compiled(it).map(drop)).map(|()| value);
        outcome.and_then(finish).inspect_err(|_| {
            queued.iter().for_each(|(device, it)| gpus.local()[*device].evict_unless_usable(it));
        })
    }
}

impl Gpu {
    /// The pipeline is compiled when this returns or, within [`Gpus::compiling`], when that returns.
    pub fn pipeline(&self, shader: &Shader) -> Result<Arc<Pipeline>> {
        let pipeline = self.cached_pipeline(shader);
        if !pipeline.is_compiled() && self.timed_as_compiling(|| Compiler::try_add(self, &pipeline))
        {
            return Ok(pipeline);
        }
        self.compiled(&pipeline)?;
        Ok(pipeline)
    }
}
