//! The ranks of `MPI_COMM_WORLD`. Every rank must make the same calls, whatever has failed.

use std::ffi::OsString;
use std::thread;
use std::time::{Duration, Instant};

use halocline::Gpus;
use halocline::mpi::collective::SystemOperation;
use halocline::mpi::environment::Universe;
use halocline::mpi::traits::{Communicator, CommunicatorCollectives, Root};
use halocline::mpi::{self, Threading};

use crate::common::choice::Choice;
use crate::failure::Failure;

/// A wait yields the core this long before it starts to sleep.
const SPIN: Duration = Duration::from_millis(5);

/// `None` unless a launcher started several. Dropping it ends MPI.
pub struct Ranks(Option<Universe>);

impl Ranks {
    pub fn join() -> Result<Self, Failure> {
        let Some(launched) = crate::launcher::launched_processes() else { return Ok(Self(None)) };
        // Drivers start threads of their own, and only this one calls MPI.
        let (universe, _) =
            mpi::initialize_with_threading(Threading::Funneled).expect("nothing else starts MPI");
        if universe.world().size() == 1 {
            let library = mpi::environment::library_version().unwrap_or_default();
            let library = library.split([',', '\n']).next().unwrap_or_default();
            return Err(Failure::input(format!(
                "{launched} processes were launched, but MPI finds this one alone, so each would do \
                 the whole job; use the launcher of the MPI that halocline was built with: {library}"
            )));
        }
        Ok(Self(Some(universe)))
    }

    /// The lead alone prints, and writes files.
    pub fn is_lead(&self) -> bool {
        self.0.as_ref().is_none_or(|universe| universe.world().rank() == 0)
    }

    pub fn are_several(&self) -> bool {
        self.0.is_some()
    }

    /// Ranks with other arguments would make other calls, and wait for each other.
    pub fn compare_arguments(&self, words: &[OsString]) -> Result<(), Failure> {
        let own = shared_arguments(words);
        let is_same = self.broadcast(0, own.clone()) == own;
        let message =
            "its arguments differ from rank 0's; only the adapter that `--adapter` names may";
        self.agree(if is_same { Ok(()) } else { Err(Failure::input(message)) })
    }

    /// What the lead reads. The others may not see its files, and do not see its stdin.
    pub fn lead_reads(
        &self,
        read: impl FnOnce() -> Result<Vec<u8>, Failure>,
    ) -> Result<Vec<u8>, Failure> {
        let own = self.agree(if self.is_lead() { read() } else { Ok(Vec::new()) })?;
        Ok(self.broadcast(0, own))
    }

    /// If any rank has failed, the first failure that is no mere echo of another's.
    pub fn agree<T>(&self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        let weight = outcome.as_ref().err().map_or(0, |failure| 2 - u8::from(failure.is_echo));
        let weights = self.gather(weight);
        let (culprit, &most) = weights
            .iter()
            .enumerate()
            .rev()
            .max_by_key(|(_, weight)| **weight)
            .expect("this rank is one");
        if most == 0 {
            return outcome;
        }
        let own =
            outcome.err().map(|failure| [&[failure.status], failure.message.as_bytes()].concat());
        let told = self.broadcast(culprit, own.unwrap_or_default());
        let failure = Failure::new(told[0], String::from_utf8_lossy(&told[1..]));
        let names_rank = culprit > 0 && !failure.is_interruption();
        Err(if names_rank { failure.at(format!("rank {culprit}")) } else { failure })
    }

    /// The greatest of the ranks' `own`, and the result of `work`. The numbers travel meanwhile.
    pub fn greatest_during<T>(&self, own: u8, work: impl FnOnce() -> T) -> (u8, T) {
        let Some(universe) = &self.0 else { return (own, work()) };
        let (world, mut greatest) = (universe.world(), own);
        let result = mpi::request::scope(|scope| {
            let mut request =
                world.immediate_all_reduce_into(scope, &own, &mut greatest, SystemOperation::max());
            let (result, started) = (work(), Instant::now());
            // MPI's own wait would keep the core from a rank that shares it.
            while let Err(pending) = request.test() {
                request = pending;
                match started.elapsed() > SPIN {
                    true => thread::sleep(Duration::from_micros(100)),
                    false => thread::yield_now(),
                }
            }
            result
        });
        (greatest, result)
    }

    /// Deals the chosen adapters out to each node's ranks, in turn.
    pub fn open(&self, choices: &[Choice]) -> Result<Gpus, Failure> {
        let Some(universe) = &self.0 else { return Ok(Choice::open_all(choices)?) };
        let world = universe.world();
        let node = world.split_shared(world.rank());
        let (turn, neighbours) = (node.rank() as usize, node.size() as usize);
        let share_nodes = self.gather((neighbours > 1).into()).contains(&1);
        if choices.is_empty() || share_nodes && choices == [Choice::All] {
            return self.agree(Gpus::for_ranks(&world).map_err(Failure::from));
        }
        let own: Vec<_> =
            choices.iter().skip(turn % choices.len()).step_by(neighbours).cloned().collect();
        Ok(self.agree(Choice::open_all(&own).map_err(Failure::from))?.across(&world)?)
    }

    fn gather(&self, own: u8) -> Vec<u8> {
        let Some(universe) = &self.0 else { return vec![own] };
        let mut all = vec![0; universe.world().size() as usize];
        universe.world().all_gather_into(&own, &mut all[..]);
        all
    }

    fn broadcast(&self, from: usize, mut bytes: Vec<u8>) -> Vec<u8> {
        let Some(universe) = &self.0 else { return bytes };
        let (world, mut length) = (universe.world(), bytes.len());
        let root = world.process_at_rank(from as i32);
        root.broadcast_into(&mut length);
        bytes.resize(length, 0);
        // Open MPI takes an empty vector's address for `MPI_IN_PLACE`.
        if length > 0 {
            root.broadcast_into(&mut bytes[..]);
        }
        bytes
    }
}

/// The arguments without the names of adapters, which a wrapper script may choose by rank.
fn shared_arguments(words: &[OsString]) -> Vec<u8> {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let names_one = |name: &str| !name.starts_with('-') && Choice::from(name) != Choice::All;
    let shared = words.windows(2).map(|pair| match pair[1].strip_prefix("--adapter=") {
        Some(name) if names_one(name) => "--adapter=",
        None if pair[0] == "--adapter" && names_one(&pair[1]) => "",
        _ => &pair[1],
    });
    shared.collect::<Vec<_>>().join("\0").into_bytes()
}

impl Drop for Ranks {
    fn drop(&mut self) {
        // Ending MPI in good order would wait for ranks that are waiting for this one.
        if let Some(universe) = self.0.as_ref().filter(|_| thread::panicking()) {
            universe.world().abort(101);
        }
    }
}
