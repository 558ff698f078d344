//! The integration tests, in one binary. They fail without an adapter, and declare what else they need
//! with `needs!`.

mod accuracy;
mod adi;
mod advection;
mod arithmetic;
mod balance;
mod cell_kernels;
mod checkpoints;
mod cli;
#[path = "../../src/column/twin/mod.rs"]
mod column_twin;
mod columns;
mod columns_cli;
mod command;
mod copies;
mod covering;
mod custom;
mod decks;
mod deprecated;
mod devices;
mod direct;
mod embedding;
mod emulated;
mod examples;
mod exchange;
mod faults;
mod fields;
mod general;
mod grid_columns;
mod language;
#[cfg(target_os = "linux")]
mod linux;
mod mangled;
mod materials;
mod multigrid;
mod needs;
mod npz;
mod permutations;
mod problem;
mod process;
mod promise;
#[cfg(feature = "mpi")]
mod ranks;
mod rough;
mod round_trips;
mod runtime;
mod solve_cli;
mod solvers;
mod splits;
mod staggered;
mod stated_cuts;
mod stencil_errors;
mod stencil_steps;
mod stencils;
mod transfers;
mod transport;
mod transport_cli;
mod transposes;
mod tridiagonal;
mod tuning;
mod underflow;
mod uneven;
#[cfg(unix)]
mod unix;
mod water;
mod widths;

use std::sync::LazyLock;

use halocline::Gpus;
use proptest::test_runner::{Config, RngSeed};

/// Shared, so that each pipeline is compiled once.
static GPUS: LazyLock<Gpus> = LazyLock::new(devices::open);

/// That device, and another on the same adapter.
static TWO_GPUS: LazyLock<Gpus> = LazyLock::new(|| GPUS.and(&devices::open()).unwrap());

/// The tests on several ranks need `--features mpi`.
#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_refuses_to_be_one_of_several_ranks() {
    let sandbox = command::Sandbox::new();
    let mut rank = sandbox.command(&["run"]);
    rank.envs([("OMPI_COMM_WORLD_SIZE", "2"), ("OMPI_COMM_WORLD_RANK", "1")]);
    let error = command::Sandbox::json_of(&mut rank, 2)["error"].to_string();
    assert!(error.contains("--features mpi"), "{error}");
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 16,
        ..Config::default()
    }
}

/// Repeatable values in [0, 1).
fn noise(seed: u64, count: usize) -> Vec<f64> {
    let next = |state: &u64| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407))
    };
    let states = std::iter::successors(Some(seed), next).skip(3).take(count);
    states.map(|state| (state >> 11) as f64 / (1_u64 << 53) as f64).collect()
}
