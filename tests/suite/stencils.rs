//! The answers of users' stencils.

use halocline::stencil::{Simulator, Stencil};
use halocline::{Axis, Boundary, Effort, Gpus, Grid, Precision, Sides, Tuner, copy, wgpu};

use crate::cell_kernels::Padded;
use crate::command::assert_close;
use crate::copies::cells_of;
use crate::devices::borrowed;
use crate::needs::first_or_all;
use crate::{GPUS, TWO_GPUS, noise};

pub fn periodic(wgsl: &str) -> Stencil {
    Stencil::new(wgsl).variable("u", Sides::all(Boundary::Periodic))
}

pub fn returning(expression: &str) -> Stencil {
    periodic(&format!("fn update() -> State {{ return {expression}; }}"))
}

pub fn small_grid() -> Grid {
    Grid::new(&TWO_GPUS, [9, 6]).unwrap().subdomains([2, 2]).unwrap()
}

pub fn holding(stencil: &Stencil, usual: f64, exceptions: &[([usize; 2], f64)]) -> Simulator {
    let mut values = vec![usual; 54];
    exceptions.iter().for_each(|&([x, y], value)| values[x + 9 * y] = value);
    let mut simulator = stencil.build(&small_grid()).unwrap();
    simulator.write("u", &values).unwrap();
    simulator
}

const LOPSIDED: &str = "
    fn update() -> State {
        let mixed = 0.3 * at(-2, 1, 0) + 0.2 * at(1, -1, 1) + 0.1 * along(2, -1).yx + 0.4 * start();
        let source = Real(cell.x + 10 * cell.y + 100 * cell.z) / Real(cells.z) * spacing.y;
        return mixed + dt * State(source, params.rate * time + Real(SUBSTEP));
    }";

/// `LOPSIDED` on the host. x is periodic, y is fixed below and mirrored above, and z is open.
fn lopsided_step(
    start: &[[f64; 2]],
    [nx, ny, nz]: [isize; 3],
    substeps: u32,
    time: f64,
) -> Vec<[f64; 2]> {
    (0..substeps).fold(start.to_vec(), |state, substep| {
        let at = |x: isize, y: isize, z: isize, v: usize| match y {
            -1 => [5.0, 7.0][v],
            _ => {
                let index = x.rem_euclid(nx) + nx * (y.min(ny - 1) + ny * z.clamp(0, nz - 1));
                state[index as usize][v] * if y == ny && v == 1 { -1.0 } else { 1.0 }
            }
        };
        let update = |i: isize| {
            let (x, y, z) = (i % nx, i / nx % ny, i / nx / ny);
            let sources =
                [(x + 10 * y + 100 * z) as f64 / nz as f64 * 0.25, 3.0 * time + f64::from(substep)];
            [0, 1].map(|v| {
                let mixed = 0.3 * at(x - 2, y + 1, z, v) + 0.2 * at(x + 1, y - 1, z + 1, v);
                mixed + 0.1 * at(x, y, z - 1, 1 - v) + 0.4 * start[i as usize][v] + 0.5 * sources[v]
            })
        };
        (0..nx * ny * nz).map(update).collect()
    })
}

fn lopsided(gpus: &Gpus, split: [usize; 3], substeps: u32) -> Vec<f64> {
    let grid =
        Grid::new(gpus, [13, 7, 5]).unwrap().spacing([1.0, 0.25, 1.0]).subdomains(split).unwrap();
    let sides = |fixed, mirror| {
        let sides = Sides::all(Boundary::Neumann).both(Axis::X, Boundary::Periodic);
        sides.low(Axis::Y, Boundary::Dirichlet(fixed)).high(Axis::Y, mirror)
    };
    // Names are for the host alone, so they can be any text.
    let names = ["first; } @", "θ 2"];
    let stencil = Stencil::new(LOPSIDED)
        .variable(names[0], sides(5.0, Boundary::Reflective))
        .variable(names[1], sides(7.0, Boundary::NegatedReflective));
    let mut simulator = stencil
        .parameter("rate", 0.0)
        .halo_depth([2, 1, 1])
        .substeps(substeps)
        .build(&grid)
        .unwrap();
    let values = [1, 2].map(|seed| noise(seed, grid.cells()));
    simulator.write(names[0], &values[0]).unwrap();
    simulator.scatter(names[1], if gpus.rank() == 0 { &values[1] } else { &[] }).unwrap();
    simulator.set_parameter("rate", 3.0).unwrap();
    simulator.step(0.5).unwrap();
    simulator.set_dt(Some(0.5)).unwrap();
    simulator.run(4).unwrap();
    assert_eq!((simulator.steps(), simulator.time()), (5, 2.5));

    let start: Vec<_> = values[0].iter().zip(&values[1]).map(|(&a, &b)| [a, b]).collect();
    let step =
        |state: Vec<_>, step| lopsided_step(&state, [13, 7, 5], substeps, 0.5 * f64::from(step));
    let expected = (0..5).fold(start, step);
    let got = names.map(|name| simulator.download(name).unwrap()).concat();
    let expected: Vec<_> = (0..2).flat_map(|v| expected.iter().map(move |cell| cell[v])).collect();
    assert_close(&got, &expected, 1e-14);
    got
}

pub fn assert_a_split_stencil_has_the_same_bits(gpus: &Gpus, substeps: u32) {
    assert!(lopsided(gpus, [3, 2, 2], substeps) == lopsided(&GPUS, [1, 1, 1], substeps));
}

#[test]
fn a_3_d_stencil_matches_the_host_on_any_split() {
    first_or_all(1, [3, 1, 2, 4])
        .for_each(|substeps| assert_a_split_stencil_has_the_same_bits(&TWO_GPUS, substeps));
    assert_a_split_stencil_has_the_same_bits(&GPUS, 2);
}

#[test]
fn many_variables_fit_default_limits_and_are_split_to_fit_a_binding() {
    let limits = wgpu::Limits { max_storage_buffer_binding_size: 1 << 16, ..Default::default() };
    let grid = Grid::new(&borrowed(wgpu::Features::empty(), limits), [2000]).unwrap();
    // The helpers take names that the kernels use too.
    let wgsl = "\u{feff}const tiles = 16;\r\nfn main(v: i32) -> i32 { return (v + 1) % tiles; }\r\n\
        fn update() -> State { var next: State; var current = at(1);\r\n\
        for (var v = 0; v < tiles; v++) { next[v] = params.add * current[main(v)]; } return next; } // end";
    let stencil = (0..16).fold(Stencil::new(wgsl).parameter("add", 2.0), |stencil, v| {
        stencil.variable(&format!("q{v}"), Sides::all(Boundary::Periodic))
    });
    let mut simulator = stencil.build(&grid.precision(Precision::Single)).unwrap();
    assert!(simulator.parts().len() > 1);
    let ramp: Vec<_> = (0..2000).map(f64::from).collect();
    simulator.write("q0", &ramp).unwrap();
    simulator.step(1.0).unwrap();
    let expected: Vec<_> = (1..2001).map(|x| f64::from(2 * (x % 2000))).collect();
    assert_eq!(simulator.download("q15").unwrap(), expected);
    assert_eq!(simulator.download("q0").unwrap(), vec![0.0; 2000]);
}

#[test]
fn the_untuned_variant_does_not_depend_on_the_split() {
    let [whole, parted] = [[1, 1], [4, 2]].map(|split| {
        let grid = Grid::new(&GPUS, [64, 64]).unwrap().subdomains(split).unwrap();
        returning("at(1, 0)").build(&grid).unwrap().variant()
    });
    assert_eq!(whole, parted);
}

#[test]
fn wild_indices_and_divisions_stay_harmless() {
    let wgsl = "fn update() -> State {
        var table = array<Real, 3>(1.0, 1.0, 1.0);
        table[cell.x * 100000 + 7] = 1.0;
        return table[1] + Real(7 / (cell.x - cell.x));
    }";
    let mut simulator = holding(&periodic(wgsl), 0.0, &[]);
    simulator.step(1.0).unwrap();
    // WGSL says that a division by zero gives the dividend.
    assert_eq!(simulator.download("u").unwrap(), [8.0; 54]);
}

#[test]
fn tuning_changes_no_bit_and_later_steps_allocate_nothing() {
    let (cache, gpus) = (tempfile::tempdir().unwrap(), Gpus::best().unwrap());
    let grid = Grid::new(&gpus, [70, 20]).unwrap().subdomains([2, 1]).unwrap();
    let [untuned, tuned] = [Effort::Off, Effort::Full].map(|effort| {
        let tuner = Tuner::new(effort).cache_dir(Some(cache.path().to_owned()));
        let stencil = returning("0.3 * at(1, 1) * at(-1, 0) + 0.7 * at(0, -1)").tuner(tuner);
        let mut simulator = stencil.build(&grid).unwrap();
        simulator.write("u", &noise(3, 1400)).unwrap();
        simulator.step(1.0).unwrap();
        let before = gpus.usage();
        (0..3).for_each(|_| simulator.step(1.0).and_then(|()| simulator.check()).unwrap());
        assert_eq!(gpus.usage(), before);
        simulator.download("u").unwrap()
    });
    assert!(untuned == tuned);
    assert!(std::fs::read_to_string(cache.path().join("tuning.json")).unwrap().contains("stencil"));
}

/// Each variable takes its neighbour's value of the next variable, through arrays of the user's own.
pub fn assert_awkward_text_runs(count: usize) {
    let each = |term: &dyn Fn(usize) -> String| (0..count).map(term).collect::<Vec<_>>().join(", ");
    let element = |v: usize| if count == 1 { "q".to_owned() } else { format!("q[{v}]") };
    let update = format!(
        "fn update() -> State {{
            let q = at(1, 0);
            var values = array({});
            return State({});
        }}",
        each(&element),
        each(&|v| format!("values[{}] + one(f32(cell.x))", (v + 1) % count)),
    );
    let stencil = Stencil::new(&[include_str!("awkward.wgsl"), &update].concat());
    let names: Vec<_> = (0..count).map(|v| format!("q{v}")).collect();
    let stencil =
        names.iter().fold(stencil, |it, name| it.variable(name, Sides::all(Boundary::Periodic)));
    let mut simulator = stencil.build(&small_grid().precision(Precision::Single)).unwrap();
    let start = |v: usize, cell: usize| (100 * v + cell) as f64;
    for (v, name) in names.iter().enumerate() {
        simulator.write(name, &(0..54).map(|cell| start(v, cell)).collect::<Vec<_>>()).unwrap();
    }
    (0..2).for_each(|_| simulator.step(1.0).unwrap());
    for (v, name) in names.iter().enumerate() {
        let expected = (0..54).map(|i| start((v + 2) % count, i / 9 * 9 + (i + 2) % 9) + 2.0);
        assert_eq!(simulator.download(name).unwrap(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn aliases_and_array_constructors_run_with_any_number_of_variables() {
    first_or_all(2, [2, 5, 1, 3, 4]).for_each(assert_awkward_text_runs);
}

#[test]
fn variables_are_read_by_name_and_coefficients_follow_their_writes() {
    let wgsl = "
        fn update() -> Variables {
            var next = named(start());
            next.e = k(1, 0) * e(0, 1) + k(0, -1) * a(-1, 0) + named(at(1, 1)).length * position.x;
            return next;
        }
        fn dt_limit(q: Variables) -> Real { return k(0, 0) + q.b; }";
    let sides = Sides::all(Boundary::FaceValue(2.0))
        .high(Axis::Y, Boundary::FaceValue(-1.0))
        .high(Axis::X, Boundary::Untouched);
    let names = ["a", "b", "length", "not a name", "e"];
    let stencil =
        names.iter().fold(Stencil::new(wgsl), |stencil, name| stencil.variable(name, sides));
    let stencil = stencil
        .coefficient("unused", sides)
        .coefficient("k", sides.both(Axis::X, Boundary::Periodic))
        .safety(1.0);
    for precision in first_or_all(2, [Precision::Emulated, Precision::Double, Precision::Single]) {
        let (grid, tolerance) = (small_grid().precision(precision), 8.0 * precision.epsilon());
        let mut simulator = stencil.build(&grid).unwrap();
        let [a, b, length, _, mut e] = [0, 1, 2, 3, 4].map(|v| {
            let array = Padded::noise(grid.extent(), None, sides, v as u64);
            copy(&grid.upload(&array.values).unwrap(), simulator.view_mut(names[v]).unwrap())
                .unwrap();
            array
        });
        for seed in [8, 9] {
            let k =
                Padded::noise(grid.extent(), None, sides.both(Axis::X, Boundary::Periodic), seed);
            simulator.write("k", &k.values).unwrap();
            let least = k.values.iter().zip(&b.values).map(|(k, b)| k + b).fold(9.0, f64::min);
            assert_close(&[simulator.dt_limit().unwrap()], &[least], tolerance);
            simulator.run(3).unwrap();
            for _ in 0..3 {
                let update = |cell: [usize; 3]| {
                    k.at(cell, [1, 0, 0]) * e.at(cell, [0, 1, 0])
                        + k.at(cell, [0, -1, 0]) * a.at(cell, [-1, 0, 0])
                        + length.at(cell, [1, 1, 0]) * (cell[0] as f64 + 0.5)
                };
                e.values = cells_of(grid.extent()).map(update).collect();
            }
            let mut field = grid.zeros().unwrap();
            copy(simulator.view("e").unwrap(), &mut field).unwrap();
            assert_close(&field.download().unwrap(), &e.values, tolerance);
        }

        let (file, mut resumed) =
            (tempfile::NamedTempFile::new().unwrap(), stencil.build(&grid).unwrap());
        simulator.save_checkpoint(&file).and_then(|()| resumed.load_checkpoint(&file)).unwrap();
        let [first, second] =
            [simulator, resumed].map(|mut it| it.run(1).and_then(|_| it.download("e")).unwrap());
        assert_eq!(first, second);
    }
}
