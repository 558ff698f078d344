//! Ranks' messages over MPI. No call here blocks inside MPI for a peer that may have failed.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use mpi::Threading;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Equivalence, Source};

use crate::gpu::device::adapter::weights_by_kind;
use crate::gpu::device::discovery;
use crate::gpu::{Gpus, Ranks, lock};
use crate::{Error, Result};

const DATA: mpi::Tag = 0;
/// The last message of a stream. It holds the rank at fault, and why.
const ENDED: mpi::Tag = 1;
/// A peer may be tuning or writing a large file.
const WAIT_LIMIT: Duration = Duration::from_secs(1800);
/// How long a rank that leaves waits for the others, so that the communicator can be freed.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(10);
/// A wait yields the core this long before it starts to sleep.
const SPIN: Duration = Duration::from_millis(5);

impl Gpus {
    /// One adapter for each rank of `communicator`: the ranks of a node take those of [`Gpus::all`]
    /// in turn. Every rank must call it. See [`Gpus::across`] for what holds afterwards.
    ///
    /// # Errors
    /// [`Error::NoAdapter`], or [`Error::Rank`] if another rank failed.
    pub fn for_ranks(communicator: &impl Communicator) -> Result<Self> {
        if communicator.size() == 1 {
            return Self::best();
        }
        let turn = communicator.split_shared(communicator.rank()).rank() as usize;
        let ranks = Arc::new(Mpi::new(communicator));
        let own =
            discovery::usable().and_then(|mut all| Self::open([all.remove(turn % all.len())]));
        let gpus = own
            .inspect_err(|error| ranks.abort(&error.to_string()))?
            .among(ranks, Self::all_gather)?;
        gpus.weighted(&weights_by_kind(&gpus.adapters()))
    }

    /// These devices together with those of the other ranks of `communicator`, which is duplicated.
    ///
    /// From here on, all ranks must make the same calls in the same order, and drop what they made
    /// before MPI is finalised. Drivers have threads of their own, so start MPI with at least
    /// `Threading::Funneled`. Below `Threading::Serialized`, the calls must come from this thread.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the devices span ranks already, or [`Error::Rank`] if another failed.
    pub fn across(&self, communicator: &impl Communicator) -> Result<Self> {
        if self.ranks().is_some() {
            return Err(Error::Invalid("these devices span MPI ranks already".to_owned()));
        }
        if communicator.size() == 1 {
            return Ok(self.clone());
        }
        self.among(Arc::new(Mpi::new(communicator)), Self::all_gather)
    }
}

struct Mpi {
    rank: usize,
    count: usize,
    /// The one thread that may call MPI, unless any may.
    thread: Option<ThreadId>,
    /// The state is leaked if a message may still be on its way.
    state: ManuallyDrop<Mutex<State>>,
}

struct State {
    communicator: SimpleCommunicator,
    sending: Vec<Sending>,
    /// The memory of finished messages, to be used again.
    free_buffers: Vec<Vec<u8>>,
    /// Whether each rank's stream to this one has ended.
    has_ended: Vec<bool>,
    /// The rank at fault and why, once this rank has ended its own streams.
    failure: Option<(usize, String)>,
}

// SAFETY: MPI's handles belong to the process, and not to a thread. `Mpi::state` lets through only the
// threads that MPI's threading level allows, and the mutex lets them through one at a time.
unsafe impl Send for State {}

struct Sending {
    to: usize,
    request: Request<'static, [u8]>,
    bytes: Vec<u8>,
}

impl std::fmt::Debug for Mpi {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rank {} of {}", self.rank, self.count)
    }
}

impl Mpi {
    fn new(communicator: &impl Communicator) -> Self {
        let (rank, count) = (communicator.rank() as usize, communicator.size() as usize);
        let is_bound = mpi::environment::threading_support() < Threading::Serialized;
        let state = State {
            communicator: communicator.duplicate(),
            sending: Vec::new(),
            free_buffers: Vec::new(),
            has_ended: (0..count).map(|other| other == rank).collect(),
            failure: None,
        };
        let thread = is_bound.then(|| thread::current().id());
        Self { rank, count, thread, state: ManuallyDrop::new(Mutex::new(state)) }
    }

    fn state(&self) -> Result<MutexGuard<'_, State>> {
        if mpi::environment::is_finalized() {
            return Err(Error::Invalid("MPI has been finalised".to_owned()));
        }
        if self.thread.is_some_and(|allowed| allowed != thread::current().id()) {
            return Err(Error::Invalid(
                "MPI was started for one thread; start it with Threading::Serialized".to_owned(),
            ));
        }
        Ok(lock(&self.state))
    }

    /// The state, unless the computation has failed.
    fn working(&self) -> Result<MutexGuard<'_, State>> {
        let state = self.state()?;
        match state.failure.clone() {
            Some((rank, message)) => Err(Error::Rank { rank, message }),
            None => Ok(state),
        }
    }
}

/// Tries until `attempt` gives something, or for as long as `limit`.
fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match (attempt(), started.elapsed()) {
            (Some(value), _) => return Some(value),
            (None, waited) if waited > limit => return None,
            (None, waited) if waited > SPIN => thread::sleep(Duration::from_micros(100)),
            _ => thread::yield_now(),
        }
    }
}

impl State {
    fn send(&mut self, to: usize, tag: mpi::Tag, message: &[u8]) {
        let mut bytes = self.free_buffers.pop().unwrap_or_default();
        bytes.clear();
        bytes.extend_from_slice(message);
        // SAFETY: the vector lies in `sending` beside its request, and is neither changed nor freed
        // until `reap` has seen that request complete. Moving a vector does not move its bytes.
        let pinned = unsafe { std::slice::from_raw_parts(bytes.as_ptr(), bytes.len()) };
        let peer = self.communicator.process_at_rank(to as i32);
        let request = peer.immediate_send_with_tag(StaticScope, pinned, tag);
        self.sending.push(Sending { to, request, bytes });
    }

    fn reap(&mut self) {
        for _ in 0..self.sending.len() {
            let Sending { to, request, bytes } = self.sending.remove(0);
            match request.test() {
                Ok(_) => self.free_buffers.push(bytes),
                Err(request) => self.sending.push(Sending { to, request, bytes }),
            }
        }
    }

    /// The next message from that rank, with its tag, if it has come.
    fn take(&mut self, from: usize) -> Option<(mpi::Tag, Vec<u8>)> {
        let peer = self.communicator.process_at_rank(from as i32);
        let (message, status) = peer.immediate_matched_probe()?;
        let mut bytes = self.free_buffers.pop().unwrap_or_default();
        bytes.resize(status.count(u8::equivalent_datatype()) as usize, 0);
        message.matched_receive_into(&mut bytes[..]);
        self.has_ended[from] |= status.tag() == ENDED;
        Some((status.tag(), bytes))
    }

    /// Ends this rank's streams, which passes the failure on to whoever waits for it.
    fn end(&mut self, rank: usize, message: String) -> Error {
        if self.failure.is_none() {
            let notice = [&(rank as u32).to_le_bytes(), message.as_bytes()].concat();
            let (own, count) = (self.communicator.rank() as usize, self.has_ended.len());
            (0..count).filter(|&to| to != own).for_each(|to| self.send(to, ENDED, &notice));
            self.failure = Some((rank, message.clone()));
        }
        Error::Rank { rank, message }
    }

    fn pass_on(&mut self, notice: &[u8]) -> Error {
        let (rank, message) = notice.split_first_chunk().expect("`end` wrote it");
        self.end(u32::from_le_bytes(*rank) as usize, String::from_utf8_lossy(message).into_owned())
    }

    fn time_out(&mut self, rank: usize) -> Error {
        self.end(rank, format!("it did not answer within {} s", WAIT_LIMIT.as_secs()))
    }

    /// The failure of a rank that will never take what is being sent to it.
    fn refusal(&mut self) -> Option<Error> {
        let has_left = |to: &usize| {
            self.communicator.process_at_rank(*to as i32).immediate_probe_with_tag(ENDED).is_some()
        };
        let left = self.sending.iter().map(|sending| sending.to).find(has_left)?;
        // That rank may have taken the message just before it left.
        self.reap();
        self.sending.iter().find(|sending| sending.to == left)?;
        let (_, notice) = std::iter::from_fn(|| self.take(left)).find(|(tag, _)| *tag == ENDED)?;
        Some(self.pass_on(&notice))
    }
}

impl Ranks for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.count
    }

    fn send(&self, to: usize, bytes: &[u8]) -> Result<()> {
        self.working()?.send(to, DATA, bytes);
        Ok(())
    }

    fn receive(&self, from: usize, read: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut state = self.working()?;
        let bytes = match poll(WAIT_LIMIT, || state.take(from)) {
            Some((DATA, bytes)) => bytes,
            Some((_, notice)) => return Err(state.pass_on(&notice)),
            None => return Err(state.time_out(from)),
        };
        // A failure in `read` is reported through this same lock.
        drop(state);
        let outcome = read(&bytes);
        lock(&self.state).free_buffers.push(bytes);
        outcome
    }

    fn flush(&self) -> Result<()> {
        let mut state = self.working()?;
        let outcome = poll(WAIT_LIMIT, || {
            state.reap();
            let refusal = state.refusal().map(Err);
            refusal.or(state.sending.is_empty().then_some(Ok(())))
        });
        outcome.unwrap_or_else(|| {
            let silent = state.sending[0].to;
            Err(state.time_out(silent))
        })
    }

    fn abort(&self, message: &str) {
        if let Ok(mut state) = self.state() {
            state.end(self.rank, message.to_owned());
        }
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        let Ok(mut state) = self.state() else { return };
        state.end(self.rank, "it left before the others were done".to_owned());
        let all_ended = poll(SHUTDOWN_LIMIT, || {
            state.reap();
            for from in 0..self.count {
                while !state.has_ended[from] && state.take(from).is_some() {}
            }
            (state.sending.is_empty() && !state.has_ended.contains(&false)).then_some(())
        });
        drop(state);
        if all_ended.is_some() {
            // SAFETY: this is the last use of the field.
            unsafe { ManuallyDrop::drop(&mut self.state) };
        }
    }
}
