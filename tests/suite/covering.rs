//! A few tests that between them run every kind of kernel, for adapters on which the suite is too slow.
//! They are the only ones here that `--ignored` runs.

use crate::*;

/// In doubles, which these adapters emulate. The others run kernels in single precision.
fn assert_self_test_passes() {
    let findings = GPUS.self_test(halocline::Precision::Double);
    assert!(findings.len() > 10 && findings.iter().all(|it| it.fault.is_none()), "{findings:#?}");
}

macro_rules! covering {
    ($($name:ident: $test:expr;)+) => {$(
        #[test]
        #[ignore = "scripts/test-weak-adapters runs it"]
        fn $name() {
            $test
        }
    )+};
}

covering! {
    kernels: assert_self_test_passes();
    sides_walls_and_fluxes: general::assert_an_awkward_problem_is_solved();
    widths_held_cells_and_a_flow: advection::assert_an_awkward_flow_is_solved(halocline::Precision::Single);
    a_custom_operator: custom::aliases_and_array_constructors_run_in_any_arithmetic();
    a_stencil_of_two_variables: stencils::assert_awkward_text_runs(2);
    a_kernel_of_many_fields: cell_kernels::assert_many_fields_fit(&GPUS, [8, 4], halocline::Precision::Double);
    stores_through_variable_indices: language::assert_stores_through_variable_indices(halocline::Precision::Single);
    copies_between_arrays: copies::assert_random_copies(&TWO_GPUS, 4);
    halos: exchange::assert_random_exchanges(&TWO_GPUS, 12);
    pencils: transposes::assert_random_transposes(&TWO_GPUS, 2);
    saving_columns_over_an_input: columns_cli::a_result_can_replace_an_input();
    refusing_to_save_a_solve_over_its_input: solve_cli::the_answer_cannot_replace_its_problem();
}
