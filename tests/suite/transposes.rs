//! Pencils, against the global array.

use std::f64::consts::PI;
use std::sync::mpsc;

use halocline::column::{Columns, Order, Tridiagonal};
use halocline::transpose::{PencilArray, Pencils, Schedule};
use halocline::{Axis, Boundary, Corners, Effort, Element, Error, Gpus, Sides, Tuner, wgpu};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::command::assert_close;
use crate::fields::assert_invalid;
use crate::needs::usual_or_thorough;
use crate::{GPUS, TWO_GPUS, adi, devices, noise, seeded};

#[derive(Debug, Clone)]
struct Case {
    extent: Vec<usize>,
    parts: [usize; 2],
    halo: Vec<usize>,
    schedule: Schedule,
}

/// Any bits at all, NaNs among them.
pub fn bits<T: Element>(seed: u64, count: usize) -> Vec<T> {
    let words =
        noise(seed, count * size_of::<T>() / 4).into_iter().map(|x| (x * 2_f64.powi(32)) as u32);
    bytemuck::pod_collect_to_vec(&words.collect::<Vec<_>>())
}

pub fn bytes<T: Element>(values: &[T]) -> &[u8] {
    bytemuck::cast_slice(values)
}

/// Each pencil, with its ghosts, is its window of the periodic global array. It does not use `gather`.
fn assert_holds<T: Element>(array: &PencilArray<T>, extent: [usize; 3], global: &[T]) {
    let (stored, order) = (array.stored(), array.order().map(|axis| axis as usize));
    let strides = [1, extent[0], extent[0] * extent[1]];
    for part in stored.buffers().iter().map(|buffer| buffer.subdomain) {
        let [fast, middle, slow] = [0, 1, 2].map(|at| {
            let (cells, depth) = (extent[order[at]], stored.halo_depth()[at]);
            let first = part.offset[at] + cells * depth - depth;
            (first..first + part.extent[at] + 2 * depth)
                .map(move |index| index % cells * strides[order[at]])
        });
        let rows = slow.flat_map(|k| middle.clone().map(move |j| j + k));
        let window: Vec<_> =
            rows.flat_map(|row| fast.clone().map(move |i| global[row + i])).collect();
        assert!(
            bytes(&stored.padded(part.index).unwrap()) == bytes(&window),
            "{order:?}, {part:?}"
        );
    }
}

fn assert_every_transpose<T: Element>(gpus: &Gpus, case: &Case) {
    let builder = Pencils::<T>::new(gpus, &case.extent).split(case.parts).halo_depth(&case.halo);
    let pencils = builder.schedule(case.schedule).build().unwrap();
    let (extent, axes) = (pencils.extent(), &Axis::ALL[..case.extent.len()]);
    for (seed, &from) in (0..).zip(axes) {
        let (global, mut source) =
            (bits::<T>(seed, extent.iter().product()), pencils.zeros(from).unwrap());
        for &to in axes {
            let destination = pencils.zeros(to).unwrap();
            let mut transpose = pencils.transpose(&source, &destination).unwrap();
            // The second run meets the first one's messages in the mailboxes.
            source.write_with(|_| global[0]).unwrap();
            transpose.run().unwrap();
            source.scatter(&global).unwrap();
            transpose.run().unwrap();
            if case.halo.iter().any(|&depth| depth > 0) {
                let sides = Sides::all(Boundary::Periodic);
                destination.halo_exchange(sides, Corners::Filled).unwrap().run().unwrap();
            }
            assert_holds(&destination, extent, &global);
            let gathered = destination.gather().unwrap();
            assert!(gathered.as_deref().map(bytes) == (gpus.rank() == 0).then(|| bytes(&global)));
        }
    }
}

pub fn assert_random_transposes(gpus: &Gpus, cases: u32) {
    let cells = prop_oneof![1..5_usize, 5..40_usize, (1..6_usize).prop_map(|n| 8 * n)];
    let case = (
        prop::collection::vec((cells, 0..3_usize), 2..=3),
        [1..4_usize, 1..4],
        any::<[bool; 2]>(),
        0..3,
    );
    let outcome = TestRunner::new(seeded(cases)).run(
        &case,
        |(axes, [p, q], [is_plain, has_halo], element)| {
            let parts = if axes.len() == 2 { [p * q, 1] } else { [p, q] };
            let thinnest = axes.iter().map(|axis| axis.0).min().unwrap() / parts[0].max(parts[1]);
            let case = Case {
                extent: axes.iter().map(|axis| axis.0).collect(),
                parts,
                halo: axes
                    .iter()
                    .map(|axis| axis.1.min(thinnest) * usize::from(has_halo))
                    .collect(),
                schedule: if is_plain { Schedule::Plain } else { Schedule::Pipelined },
            };
            match element {
                0 => assert_every_transpose::<f32>(gpus, &case),
                1 => assert_every_transpose::<f64>(gpus, &case),
                _ => assert_every_transpose::<[f64; 2]>(gpus, &case),
            }
            Ok(())
        },
    );
    outcome.unwrap();
}

#[test]
fn any_transpose_on_one_device_gives_the_global_array() {
    assert_random_transposes(&GPUS, usual_or_thorough(4, 20));
}

#[test]
fn any_transpose_between_devices_gives_the_global_array() {
    assert_random_transposes(&TWO_GPUS, usual_or_thorough(4, 20));
}

#[test]
fn any_transpose_between_weighted_devices_gives_the_global_array() {
    for weights in [[1.0, 3.0], [100.0, 1.0]] {
        assert_random_transposes(&TWO_GPUS.weighted(&weights).unwrap(), usual_or_thorough(3, 20));
    }
}

/// The cells that each device holds, along each axis.
fn shares(pencils: &Pencils<u32>, devices: usize) -> [Vec<usize>; 3] {
    Axis::ALL.map(|axis| {
        let mut cells = vec![0; devices];
        for buffer in pencils.zeros(axis).unwrap().stored().buffers() {
            cells[buffer.subdomain.device] += buffer.subdomain.extent.iter().product::<usize>();
        }
        cells
    })
}

#[test]
fn pencils_follow_the_weights() {
    let two = TWO_GPUS.weighted(&[1.0, 3.0]).unwrap();
    for parts in [[2, 1], [1, 2], [4, 1], [3, 2]] {
        let pencils = Pencils::new(&two, [8, 16, 24]).split(parts).build().unwrap();
        assert_eq!(shares(&pencils, 2), [[768, 2304]; 3], "{parts:?}");
    }
    // No grid of 2 x 2 has these shares, and z is too short for slabs.
    let four = TWO_GPUS.and(&devices::open()).unwrap().and(&devices::open()).unwrap();
    let four = four.weighted(&[4.0, 1.0, 2.0, 3.0]).unwrap();
    let pencils = Pencils::new(&four, [10, 20, 2]).build().unwrap();
    assert_eq!(shares(&pencils, 4), [[160, 40, 80, 120]; 3]);

    // However slow its device, a pencil is as thick as its halo.
    let lopsided = TWO_GPUS.weighted(&[1000.0, 1.0]).unwrap();
    let (extent, halo) = (vec![9, 8, 7], vec![1, 2, 3]);
    let case = Case { extent, parts: [1, 2], halo, schedule: Schedule::Pipelined };
    assert_every_transpose::<f32>(&lopsided, &case);
}

#[test]
fn pencils_are_numbered_and_cut_as_in_dtfft() {
    let pencils = Pencils::<u32>::new(&TWO_GPUS, [3, 3, 2]).split([2, 2]).build().unwrap();
    let [mut x, y, z] = Axis::ALL.map(|axis| pencils.zeros(axis).unwrap());
    x.write_with(|[x, y, z]| (x + 10 * y + 100 * z) as u32).unwrap();
    pencils.transpose(&x, &y).unwrap().run().unwrap();
    pencils.transpose(&y, &z).unwrap().run().unwrap();
    let held = |array: &PencilArray<u32>| [0, 1, 2, 3].map(|at| array.stored().padded(at).unwrap());
    let along_y: [&[u32]; 4] =
        [&[0, 10, 20], &[1, 11, 21, 2, 12, 22], &[100, 110, 120], &[101, 111, 121, 102, 112, 122]];
    let along_z: [&[u32]; 4] =
        [&[0, 100], &[1, 101, 2, 102], &[10, 110, 20, 120], &[11, 111, 12, 112, 21, 121, 22, 122]];
    assert_eq!(held(&y), along_y);
    assert_eq!(held(&z), along_z);
}

#[test]
fn a_halo_s_sides_are_those_of_the_global_axes_and_a_transpose_spares_it() {
    let pencils = Pencils::<u32>::new(&GPUS, [2, 1]).halo_depth([1, 1]).build().unwrap();
    let (mut x, y) = (pencils.zeros(Axis::X).unwrap(), pencils.zeros(Axis::Y).unwrap());
    let sides = Sides::all(Boundary::Dirichlet(7)).low(Axis::Y, Boundary::Dirichlet(8));
    y.halo_exchange(sides, Corners::Untouched).unwrap().run().unwrap();
    x.scatter(&[1, 2]).unwrap();
    pencils.transpose(&x, &y).unwrap().run().unwrap();
    assert_eq!(y.stored().padded(0).unwrap(), [0, 7, 0, 8, 1, 7, 8, 2, 7, 0, 7, 0]);
}

#[test]
fn memory_is_told_beforehand_and_a_run_allocates_none() {
    for schedule in [Schedule::Pipelined, Schedule::Plain] {
        let gpus = devices::open().and(&devices::open()).unwrap();
        let pencils = Pencils::<f64>::new(&gpus, [32, 24, 16]).schedule(schedule).build().unwrap();
        assert_eq!((pencils.split(), gpus.usage().bytes), ([1, 2], 0));
        let (x, z) = (pencils.zeros(Axis::X).unwrap(), pencils.zeros(Axis::Z).unwrap());
        let arrays = [Axis::X, Axis::Z].map(|axis| pencils.array_bytes(axis).unwrap());
        assert_eq!(gpus.usage().bytes, 2 * (arrays[0] + arrays[1]));
        let mut transpose = pencils.transpose(&x, &z).unwrap();
        let planned = gpus.usage();
        assert!(planned.bytes <= 2 * (arrays[0] + arrays[1] + pencils.transpose_bytes()));
        (0..5).for_each(|_| transpose.run().unwrap());
        assert_eq!(gpus.usage().buffers_created, planned.buffers_created);
    }
}

fn with_bindings_of(bytes: u64) -> Gpus {
    let limits = wgpu::Limits { max_storage_buffer_binding_size: bytes, ..Default::default() };
    devices::borrowed(wgpu::Features::empty(), limits)
}

#[test]
fn an_array_past_the_largest_buffer_gets_more_pencils() {
    let pencils = Pencils::<u32>::new(&with_bindings_of(1 << 16), [40, 36, 32]).build().unwrap();
    assert_eq!(pencils.split().iter().product::<usize>(), 3);
    let (global, mut y, x) =
        (bits(1, 40 * 36 * 32), pencils.zeros(Axis::Y).unwrap(), pencils.zeros(Axis::X).unwrap());
    y.scatter(&global).unwrap();
    pencils.transpose(&y, &x).unwrap().run().unwrap();
    assert_holds(&x, pencils.extent(), &global);
}

#[test]
fn bad_plans_are_refused() {
    let plan = |extent: &[usize]| Pencils::<f32>::new(&GPUS, extent);
    assert_invalid(plan(&[4]).build(), "two or three axes");
    assert_invalid(plan(&[4, 0]).build(), "no cells");
    assert_invalid(plan(&[4, 4]).split([1, 2]).build(), "P x 1");
    assert_invalid(plan(&[4, 4]).halo_depth([1]).build(), "2 depths");
    assert_invalid(plan(&[4, 2]).split([3, 1]).halo_depth([1, 0]).build(), "empty");
    for parts in [[0, 1], [9, 8], [usize::MAX; 2]] {
        assert_invalid(plan(&[4, 4, 4]).split(parts).build(), "1 to 64 pencils");
    }
    for cells in [1 << 16, 1 << 32, usize::MAX] {
        for huge in [
            plan(&[cells; 3]),
            plan(&[cells; 3]).halo_depth([1; 3]),
            plan(&[4; 3]).halo_depth([cells; 3]),
        ] {
            assert!(matches!(huge.build(), Err(Error::TooLarge { .. })));
        }
    }
    let [pencils, others] = [(); 2].map(|()| plan(&[4, 4]).build().unwrap());
    let mut x = pencils.zeros(Axis::X).unwrap();
    assert_invalid(pencils.zeros(Axis::Z), "no axis Z");
    assert_invalid(x.scatter(&[0.0; 15]), "16 values");
    assert_invalid(pencils.transpose(&x, &x), "different");
    assert_invalid(pencils.transpose(&x, &others.zeros(Axis::Y).unwrap()), "other pencils");
}

pub fn assert_whole_plans_are_timed(gpus: &Gpus) {
    let (sender, tunings) = mpsc::channel();
    let tuner = Tuner::new(Effort::Full)
        .cache_dir(None)
        .observer(move |it| sender.send(it.clone()).unwrap());
    let plan =
        |tuner: &Tuner| Pencils::<u64>::new(gpus, [12, 9, 7]).tuner(tuner.clone()).build().unwrap();
    let (chosen, again) =
        (plan(&tuner), plan(&Tuner::new(Effort::Off).with_choices(&tuner.export()).unwrap()));
    assert_eq!((chosen.split(), chosen.schedule()), (again.split(), again.schedule()));
    let tunings: Vec<_> = tunings.try_iter().collect();
    assert_eq!(tunings.len(), usize::from(gpus.rank() == 0));
    for tuning in tunings {
        // The devices are prime in number, which makes two grids.
        assert_eq!(
            tuning.candidates.iter().filter(|it| it.outcome.is_ok()).count(),
            4,
            "{tuning:?}"
        );
        let ([p, q], schedule) = (chosen.split(), chosen.schedule());
        let name = format!("{p} x {q}, {schedule:?}").to_lowercase();
        assert_eq!(tuning.candidates[tuning.chosen.unwrap()].variant, name);
    }
}

#[test]
fn full_tuning_times_each_grid_with_each_schedule() {
    assert_whole_plans_are_timed(&TWO_GPUS);
}

/// Sines are eigenvectors of the scheme, so their decay is known to rounding, and near the equation's own.
pub fn assert_heat_decays_exactly(gpus: &Gpus, parts: [usize; 2]) {
    let (extent, dt, steps) = ([20, 13, 17], 1e-3, 5);
    let mode = |waves: [f64; 3], cell: [usize; 3]| {
        (0..3)
            .map(|at| (waves[at] * PI * (cell[at] as f64 + 0.5) / extent[at] as f64).sin())
            .product::<f64>()
    };
    let by_scheme = |waves: f64, cells: f64| {
        let r = 2.0 * dt * (cells * (0.5 * waves * PI / cells).sin()).powi(2);
        ((1.0 - r) / (1.0 + r)).powi(steps)
    };
    let by_equation = |waves: f64, _| (-(waves * PI).powi(2) * dt * f64::from(steps)).exp();
    let modes = [[1.0, 2.0, 1.0], [3.0, 1.0, 2.0]];
    let pencils = Pencils::new(gpus, extent).split(parts).build().unwrap();
    let initial = |cell| modes.iter().map(|&waves| mode(waves, cell)).sum();
    let Some(u) = adi::diffuse(&pencils, initial, (dt, steps as u32)).unwrap() else { return };
    for (decay, tolerance) in
        [(&by_scheme as &dyn Fn(f64, f64) -> f64, 1e-13), (&by_equation, 1e-2)]
    {
        let left =
            |waves: [f64; 3]| (0..3).map(|at| decay(waves[at], extent[at] as f64)).product::<f64>();
        let cells = (0..u.len()).map(|i| [i % 20, i / 20 % 13, i / 260]);
        let exact =
            cells.map(|cell| modes.iter().map(|&waves| left(waves) * mode(waves, cell)).sum());
        assert_close(&u, &exact.collect::<Vec<_>>(), tolerance);
    }
}

#[test]
fn alternating_directions_give_the_exact_decay() {
    assert_heat_decays_exactly(&TWO_GPUS, [2, 2]);
    // Some of these are empty.
    assert_heat_decays_exactly(&GPUS, [1, 14]);
    // And this one is cut into chunks.
    assert_heat_decays_exactly(&with_bindings_of(300_000), [1, 1]);
}

#[test]
fn views_of_the_wrong_pencils_are_refused() {
    let pencils = Pencils::<f32>::new(&GPUS, [3, 2]).build().unwrap();
    let (x, y) = (pencils.zeros(Axis::X).unwrap(), pencils.zeros(Axis::Y).unwrap());
    let columns = Columns::of_pencils(&x).unwrap();
    let mut matrix = Tridiagonal::new(&columns, Order::LevelFastest).unwrap();
    matrix.set_matrix(&[0.0; 6], &[1.0; 6], &[0.0; 6]).unwrap();
    assert_invalid(matrix.view(&y), "other columns");
    assert_invalid(
        matrix.multiply(&matrix.view(&x).unwrap(), &mut matrix.view(&x).unwrap()),
        "one array",
    );
    assert_invalid(
        Tridiagonal::new(&columns, Order::ColumnFastest).unwrap().view(&x),
        "LevelFastest",
    );
    assert_invalid(columns.solve_range(0..1), "all solved");
    let padded = Pencils::<f32>::new(&GPUS, [3, 2]).halo_depth([1, 0]).build().unwrap();
    assert_invalid(Columns::of_pencils(&padded.zeros(Axis::X).unwrap()), "no halo");
}
