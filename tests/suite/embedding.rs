//! What a desktop tool needs of the library, on a device that is the tool's own.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use halocline::column::{Columns, Tridiagonal, Values};
use halocline::stencil::{Simulator, Stencil};
use halocline::tealeaf::Simulation;
use halocline::transpose::{PencilArray, Pencils, Permutation, Transpose};
use halocline::*;

use crate::command::assert_close;
use crate::devices::{borrowed, download, upload};
use crate::fields::assert_invalid;
use crate::needs::first_or_all;
use crate::process::in_own_process;
use crate::solvers::{Case, WITH_MULTIGRID};
use crate::{TWO_GPUS, noise};

static HOST: LazyLock<Gpus> = LazyLock::new(host);

fn host() -> Gpus {
    borrowed(wgpu::Features::empty(), wgpu::Limits::default())
}

const _: () = {
    const fn can_be_sent<T: Send>() {}
    const fn can_be_shared<T: Send + Sync>() {}
    can_be_shared::<(Gpus, Grid, Field, Diffusion, Operator, Tuner, Error, Columns, Stencil)>();
    can_be_shared::<(HaloArray<f32>, Pencils<f32>, PencilArray<f32>)>();
    can_be_sent::<(Solver, Simulation, Simulator, HaloExchange, Transpose, Permutation)>();
    can_be_sent::<(Tridiagonal, Values, column::Mesh)>();
};

/// Slow enough that no device solves it in a few submissions.
fn slow_case(gpus: &Gpus, method: Method) -> Case {
    let most = if method == Method::Jacobi { 30.0 } else { 3e3 };
    Case::new(gpus, [45, 38], Precision::Double, most, 100.0)
}

#[test]
fn budgets_and_pauses_change_no_bit() {
    for method in first_or_all(2, WITH_MULTIGRID.into_iter().rev()) {
        let (case, stop) = (slow_case(&HOST, method), Stop::relative_to_rhs(1e-10));
        let whole = case.solve(&mut case.solver(method, Preconditioner::None), stop).unwrap();
        let (mut solver, (b, mut u)) = (case.solver(method, Preconditioner::None), case.fields());
        assert_eq!(solver.progress(), None);
        solver.start(&b, &mut u, stop).unwrap();
        let (mut budgets, mut seen) =
            ([0, 0, 0, 2].into_iter().cycle().map(Duration::from_millis), Vec::new());
        let report = loop {
            match solver.advance_for(budgets.next().unwrap()).unwrap() {
                Status::Running(progress) => seen.push(progress),
                Status::Converged(report) => break report,
            }
            assert_eq!(solver.progress().as_ref(), seen.last());
        };
        assert_eq!((seen[0].measure, solver.progress()), (report.initial_residual, None));
        assert!(
            seen.len() > 1 && seen.is_sorted_by_key(|progress| progress.iterations),
            "{method}"
        );
        assert!((report, u.download().unwrap()) == whole, "{method}");
    }
}

#[test]
fn a_cancelled_solve_keeps_what_it_has_reached_and_resumes() {
    let on_host = first_or_all(2, WITH_MULTIGRID.into_iter().rev()).map(|method| (&*HOST, method));
    for (gpus, method) in on_host.chain([(&*TWO_GPUS, Method::Cg)]) {
        let (case, stop) = (slow_case(gpus, method), Stop::relative_to_rhs(1e-11));
        let (mut solver, (b, mut u)) = (case.solver(method, Preconditioner::None), case.fields());
        solver.start(&b, &mut u, stop).unwrap();
        while solver.progress().is_some_and(|progress| progress.fraction < 0.2) {
            solver.advance_for(Duration::ZERO).unwrap();
        }
        let reached = solver.progress().expect("it is under way").measure;
        solver.cancel().unwrap();
        assert_invalid(solver.advance(), "no solve is under way");
        let resumed = solver.solve(&b, &mut u, stop).unwrap();
        assert!(resumed.initial_residual < 3.0 * reached, "{method}: {resumed:?} after {reached}");
        assert_close(&u.download().unwrap(), &case.answer(), 1e-8);
        solver.cancel().unwrap();
    }
}

#[test]
fn new_coefficients_compile_nothing() {
    let gpus = host();
    let grid = Grid::new(&gpus, [45, 38]).unwrap().precision(Precision::Single);
    let case = |seed| Case::of(grid.clone(), &noise(seed, grid.cells()), None);
    let mut solvers = WITH_MULTIGRID.map(|method| case(1).solver(method, Preconditioner::Diagonal));
    let compiled = gpus.usage().compile_time;
    for solver in &mut solvers {
        let case = case(2);
        solver.set_operator(&case.operator).unwrap();
        case.assert_solved_by(solver, Stop::relative_to_rhs(1e-6), 2e-5);
    }
    assert_eq!(gpus.usage().compile_time, compiled);
}

#[test]
fn a_solve_in_the_host_s_buffers_lies_as_documented() {
    let grid = Grid::new(&HOST, [45, 38]).unwrap().subdomains([2, 1]).unwrap();
    let case = Case::of(grid.clone(), &noise(1, grid.cells()), None);
    // They are larger than need be, and not clean.
    let own: Vec<_> = grid
        .buffer_bytes()
        .iter()
        .map(|&bytes| upload(&HOST, &vec![0xff_u8; bytes as usize + 40]))
        .collect();
    let (mut b, mut u) = (grid.zeros().unwrap(), grid.zeros_in(&[&own[0], &own[1]]).unwrap());
    let dense = upload(&HOST, &case.rhs);
    b.copy_from_buffer(&dense).unwrap();
    let mut solver = case.solver(Method::Multigrid, Preconditioner::None);
    solver.solve(&b, &mut u, Stop::relative_to_rhs(1e-12)).unwrap();

    let mut answer = vec![f64::NAN; grid.cells()];
    for (part, own) in u.buffers().into_iter().zip(&own) {
        let (values, Subdomain { offset, extent: cells, .. }) =
            (download::<f64>(&HOST, own), part.subdomain);
        assert!(part.buffer == own && values.last().unwrap().to_bits() == u64::MAX);
        for (x, y) in (0..cells[1]).flat_map(|y| (0..cells[0]).map(move |x| (x, y))) {
            answer[offset[0] + x + 45 * (offset[1] + y)] = values[part.origin + x + y * part.pitch];
        }
    }
    assert_close(&answer, &case.answer(), 1e-10);
    u.copy_to_buffer(&dense).unwrap();
    assert_eq!(download::<f64>(&HOST, &dense), answer);

    assert_invalid(grid.zeros_in(&[&own[0]]), "needs 2 buffers");
    assert_invalid(grid.zeros_in(&[&own[1], &own[1]]), "given twice");
    assert_invalid(grid.zeros_in(&[&own[0], &upload(&HOST, &[0.0; 8])]), "has 64 bytes");
    assert_invalid(u.copy_from_buffer(&upload(&HOST, &[0.0; 8])), "1710 values, not 8");
    assert_invalid(u.copy_to_buffer(&own[0]), "the field's own");
    let twin = grid.zeros_in(&[&own[0], &own[1]]).unwrap();
    assert_invalid(solver.start(&twin, &mut u, Stop::absolute(1.0)), "share a buffer");
    assert_invalid(case.operator.apply(&twin, &mut u), "share a buffer");
    assert_invalid(
        Grid::new(&TWO_GPUS, [4, 4]).unwrap().zeros().unwrap().copy_to_buffer(&dense),
        "several devices",
    );
}

#[test]
fn the_host_s_handlers_stay_and_hear_nothing_from_us() {
    let (gpus, heard) = (host(), Arc::new([0, 0].map(AtomicU32::new)));
    let (device, [errors, losses]) = (gpus.devices()[0].0, [heard.clone(), heard.clone()]);
    device.on_uncaptured_error(Arc::new(move |_| _ = errors[0].fetch_add(1, Ordering::Relaxed)));
    device.set_device_lost_callback(move |_, _| _ = losses[1].fetch_add(1, Ordering::Relaxed));
    let counts = || heard.each_ref().map(|count| count.load(Ordering::Relaxed));

    let case = Case::new(&gpus, [9, 7], Precision::Single, 1.0, 10.0);
    case.assert_solved_by(
        &mut Solver::auto(&case.operator).unwrap(),
        Stop::relative_to_rhs(1e-6),
        1e-5,
    );
    let destroyed = upload(&gpus, &[0_f32; 63]);
    destroyed.destroy();
    assert!(matches!(case.fields().0.copy_to_buffer(&destroyed), Err(Error::Device(_))));
    assert_eq!(counts(), [0, 0]);

    let usage = wgpu::BufferUsages::empty();
    _ = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 4,
        usage,
        mapped_at_creation: false,
    });
    device.destroy();
    gpus.wait().ok();
    assert_eq!(counts(), [1, 1]);
}

#[test]
fn a_borrowed_device_is_tuned_and_its_choices_stored_only_if_asked() {
    in_own_process(|| {
        let case = Case::new(&HOST, [9, 7], Precision::Single, 1.0, 10.0);
        let files = || std::fs::read_dir(".").unwrap().count();
        let options = SolverOptions::new(Method::Cg).expected_solves(u64::MAX);
        let created = |options: &SolverOptions| {
            let before = HOST.usage().buffers_created;
            Solver::new(&case.operator, options).unwrap();
            HOST.usage().buffers_created - before
        };
        let with = |tuner| options.clone().tuner(tuner);
        let untuned = created(&with(Tuner::new(Effort::Off)));
        assert_eq!((created(&options), files()), (untuned, 0));
        assert!(
            created(&with(Tuner::new(Effort::Quick).cache_dir(None))) > untuned && files() == 0
        );
        assert!(created(&with(Tuner::new(Effort::Quick))) > untuned && files() == 1);
    });
}

#[test]
fn one_thread_s_batch_holds_back_nothing_of_another_s() {
    let gpus = host();
    let (field, own) = (
        Grid::new(&gpus, [3]).unwrap().upload(&[1.0, 2.0, 3.0]).unwrap(),
        upload(&gpus, &[0.0; 3]),
    );
    let copy_and_look = || {
        field.copy_to_buffer(&own).unwrap();
        download::<f64>(&gpus, &own)
    };
    let seen =
        gpus.batch(|| Ok(std::thread::scope(|scope| scope.spawn(copy_and_look).join().unwrap())));
    assert_eq!(seen.unwrap(), [1.0, 2.0, 3.0]);
}
