//! How a stencil's run chooses its time steps, and where it stops.

use halocline::stencil::Stencil;
use halocline::{Axis, Boundary, Error, Grid, Precision, Sides};

use crate::GPUS;
use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::stencils::{holding, periodic, returning};

/// Each cell counts up the time, and allows steps of its own value.
const GROWING: &str = "
    fn update() -> State { return at(0, 0) + dt; }
    fn dt_limit(u: State) -> Real { return select(u, NO_LIMIT, u > 1000.0); }";

#[test]
fn dt_is_the_least_limit_at_every_step_and_the_last_step_lands() {
    let mut simulator = holding(&periodic(GROWING).safety(0.05), 2000.0, &[([8, 5], 1.0)]);
    assert_close(&[simulator.dt_limit().unwrap()], &[0.05], 1e-15);
    simulator.run(70).unwrap();
    assert_close(&[simulator.time()], &[1.05_f64.powi(70) - 1.0], 1e-13);
    simulator.run_until(99.0).unwrap();
    simulator.run_until(99.0).unwrap();
    assert_eq!((simulator.time(), simulator.steps()), (99.0, 100_f64.log(1.05).ceil() as u64));
    assert_close(&simulator.download("u").unwrap()[52..], &[2099.0, 100.0], 1e-14);
    assert_invalid(simulator.run_until(98.0), "the end must lie between the time, 99,");

    // Once the last cell has passed 1000, one step takes the rest.
    simulator.run_until(1e6).unwrap();
    assert_eq!(simulator.steps(), 95 + 10_f64.log(1.05).ceil() as u64 + 1);
    assert_eq!(simulator.dt_limit().unwrap(), f64::INFINITY);
    assert_invalid(simulator.run(1), "no cell limits dt");
}

#[test]
fn a_cancelled_run_goes_on_with_the_same_bits() {
    let start = || holding(&periodic(GROWING).safety(0.05), 2000.0, &[([8, 5], 1.0)]);
    let (mut whole, mut parted, mut asked) = (start(), start(), 0);
    whole.run_until(99.0).unwrap();
    let after_one_stretch = || {
        asked += 1;
        asked > 1
    };
    parted.run_until_or(99.0, after_one_stretch).unwrap();
    assert_eq!(parted.steps(), 64);
    parted.run_until(99.0).unwrap();
    assert_eq!(parted.download("u").unwrap(), whole.download("u").unwrap());
}

fn limited_by(limit: &str) -> Stencil {
    let update = "fn update() -> State { return at(0, 0) + dt; }";
    periodic(&format!("{update} fn dt_limit(u: State) -> Real {{ return {limit}; }}")).safety(1.0)
}

#[test]
fn a_limit_sees_the_time_at_which_its_step_starts() {
    let expected = (0..70).fold(0.0, |time, _| time + 1.0 / (1.0 + 10.0 * time));
    for stretches in [1, 70] {
        let mut simulator = holding(&limited_by("1.0 / (1.0 + 10.0 * time)"), 0.0, &[]);
        (0..stretches).for_each(|_| simulator.run(70 / stretches).unwrap());
        assert_close(&simulator.download("u").unwrap(), &[expected; 54], 1e-14);
    }
}

#[test]
fn tiny_steps_are_an_error_only_if_they_lead_nowhere() {
    let mut doubling = holding(&limited_by("u"), 1e-12, &[]);
    doubling.run_until(1e5).unwrap();
    assert_eq!(doubling.steps(), 57);

    let mut constant = holding(&limited_by("select(NO_LIMIT, 1e-25, cell.x == 5)"), 0.0, &[]);
    assert_unhealthy(constant.run_until(1.0), ("dt_limit", [5, 0], 64));
    constant.step(1.0).unwrap();
    assert_unhealthy(constant.run(200), ("dt_limit", [5, 0], 65));
    assert_unhealthy(constant.run_until(2.0), ("dt_limit", [5, 0], 65));
}

#[test]
fn a_fixed_dt_leaves_no_sliver_of_a_step() {
    let mut simulator = holding(&returning("at(0, 0) + dt"), 0.0, &[]);
    assert_invalid(simulator.run_until(1.0), "has no `fn dt_limit");
    simulator.set_dt(Some(0.1)).unwrap();
    for (end, steps) in [(0.3, 3), (10.0, 100), (10.25, 103)] {
        simulator.run_until(end).unwrap();
        assert_eq!((simulator.time(), simulator.steps()), (end, steps));
        assert_close(&simulator.download("u").unwrap(), &[end; 54], 1e-14);
    }
    simulator.set_dt(Some(1e-20)).unwrap();
    assert_invalid(simulator.run_until(11.0), "too short ever to reach");
}

#[track_caller]
fn assert_unhealthy<T: std::fmt::Debug>(
    result: halocline::Result<T>,
    expected: (&str, [usize; 2], u64),
) {
    match result {
        Err(Error::Unhealthy { variable, cell, steps, .. }) => {
            assert_eq!((&variable[..], [cell[0], cell[1]], steps), expected);
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_health_check_names_the_variable_and_the_first_cell() {
    let stencil = returning("at(0, 0)").non_negative("u");
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1e-300] {
        // The first in the grid's order is not in the first subdomain that has one.
        let mut simulator = holding(&stencil, 0.0, &[([1, 5], bad), ([7, 4], bad)]);
        assert_unhealthy(simulator.check(), ("u", [7, 4], 0));
        assert_eq!(simulator.step(1.0).is_ok(), bad.is_finite());
        simulator.write("u", &[1.0; 54]).unwrap();
        simulator.step(1.0).and_then(|()| simulator.check()).unwrap();
    }
}

#[test]
fn a_run_stops_at_the_step_that_overflows() {
    for substeps in [1, 2] {
        let stencil = returning("start() * 1e100").substeps(substeps);
        let mut simulator = holding(&stencil, 1e-250, &[([6, 3], 1.0)]);
        simulator.set_dt(Some(1.0)).unwrap();
        assert_unhealthy(simulator.run(50), ("u", [6, 3], 4));
        assert_close(&simulator.download("u").unwrap()[..1], &[1e150], 1e-14);
        assert_unhealthy(simulator.run(1), ("u", [6, 3], 4));
    }
}

#[test]
fn a_limit_that_is_nan_or_vanishes_is_an_error() {
    let wgsl = "fn update() -> State { return at(0, 0) - 1.0; }
                fn dt_limit(u: State) -> Real { return sqrt(u); }";
    for (value, steps) in [(-1.0, 0), (0.0, 0), (2.5, 3), (1e-60, 1)] {
        let mut simulator = holding(&periodic(wgsl), 100.0, &[([8, 5], value)]);
        assert_unhealthy(simulator.run_until(50.0), ("dt_limit", [8, 5], steps));
    }
}

#[test]
fn the_state_beyond_a_fixed_side_limits_dt() {
    let text = "fn update() -> State { return at(0); }
        fn dt_limit(q: State) -> Real { return q.y / q.x; }";
    let grid = Grid::new(&GPUS, [5]).unwrap().precision(Precision::Single);
    // The second variable is the edge cell's own. A ghost whose limit is negative is no state.
    for (fixed, limit) in [(8.0, 0.5), (0.1, 2.0), (-1.0, 2.0)] {
        let open = Sides::all(Boundary::Neumann);
        let stencil =
            Stencil::new(text).variable("speed", open.high(Axis::X, Boundary::Dirichlet(fixed)));
        let mut simulator = stencil.variable("length", open).safety(1.0).build(&grid).unwrap();
        simulator.write("speed", &[1.0; 5]).unwrap();
        simulator.write("length", &[2.0, 3.0, 3.0, 3.0, 4.0]).unwrap();
        simulator.run(3).unwrap();
        assert_close(&[simulator.time()], &[3.0 * limit], 1e-6);
    }
}
