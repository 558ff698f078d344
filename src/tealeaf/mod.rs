//! TeaLeaf's heat conduction problem: its decks, its time loop and its `tea.out`.
//!
//! ```
//! use halocline::Gpus;
//! use halocline::tealeaf::{Deck, RunOptions, Simulation, Tick};
//!
//! let deck = Deck::parse(
//!     b"*tea
//!       state 1 density=2.0 energy=1.0
//!       state 2 density=0.5 energy=9.0 geometry=circle xmin=50 ymin=50 radius=20
//!       tl_use_cg end_step=3
//!       *endtea",
//! )?;
//! let mut simulation = Simulation::new(&Gpus::best()?, &deck, &RunOptions::default())?;
//! let energy = simulation.summary()?.energy;
//! while !simulation.is_finished() {
//!     if let Tick::Stepped(step) = simulation.advance()? {
//!         println!("step {}: {} iterations", step.number, step.report.iterations);
//!     }
//! }
//! assert!((simulation.summary()?.energy / energy - 1.0).abs() < 1e-9);
//! # Ok::<(), halocline::Error>(())
//! ```

mod deck;
mod fortran;
mod mesh;
mod published;
mod rules;
mod simulation;
mod tea_out;

pub use deck::Deck;
pub use published::Check;
#[cfg(test)]
pub(crate) use simulation::Audit;
pub use simulation::{RunOptions, Simulation, Step, Summary, Tick};
pub use tea_out::{Profile, TeaOut};
