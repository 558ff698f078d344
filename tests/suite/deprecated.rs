//! What is deprecated keeps working.

#![allow(deprecated)]

use halocline::column::sample::{Arrays, Atmosphere, TridiagonalSample};
use halocline::column::{Array, ByHeight, ConstantEpssm, Constants, Convention, Order};
use halocline::tealeaf::Deck;
use halocline::{Diffusion, Grid, Method, Precision, Solver, SolverOptions};

use crate::{GPUS, column_twin};

#[test]
fn samples_give_the_twins_answers() {
    fn stepped(convention: &impl Convention) -> Arrays {
        let sample = Atmosphere::new(5, 3);
        sample.stepped(convention, &sample.coefficients(convention, Constants::default()), 2)
    }
    fn expected(convention: &impl column_twin::TwinConvention) -> column_twin::Arrays {
        let sample = column_twin::Atmosphere::new(5, 3);
        sample.expected_state(
            convention,
            &sample.expected_coefficients(convention, Constants::default()),
            2,
        )
    }
    let ramp = ByHeight::ramp(&[1e-3; 5], [0.1, 0.5], [1e3, 4e3]);
    assert_eq!(stepped(&ramp).values, expected(&ramp).values);
    assert_eq!(stepped(&ConstantEpssm(0.2)).values, expected(&ConstantEpssm(0.2)).values);

    let systems = TridiagonalSample::new(5, 3, Order::LevelFastest);
    let TridiagonalSample { solution, .. } = &systems;
    assert!(systems.is_solved_by(solution, Precision::Double));
    assert_eq!(Array::Cqw.entries_read(5, false), 1..5);
}

#[test]
fn a_deck_s_size_can_be_checked() {
    assert!(Deck::check_size(Deck::MAX_BYTES as u64).is_ok());
    assert!(Deck::check_size(Deck::MAX_BYTES as u64 + 1).is_err());
}

#[test]
fn naga_is_exported() {
    assert!(halocline::naga::front::wgsl::parse_str("fn f() {}").is_ok());
}

/// `halocline bench` reads the depth from the description too.
#[test]
fn the_blocking_depth_is_that_of_the_variant() {
    let operator = Diffusion::new(&Grid::new(&GPUS, [64, 64]).unwrap()).shift(1.0).build().unwrap();
    let solver = Solver::new(&operator, &SolverOptions::new(Method::Chebyshev)).unwrap();
    let variant = solver.variant();
    let depth = variant.split(", ").find_map(|part| part.strip_prefix("depth ")?.parse().ok());
    assert_eq!(solver.blocking_depth(), depth.unwrap_or(1), "{variant}");
}
