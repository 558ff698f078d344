//! Memory and disks that run out, by Linux's limits on a process.

use std::fs;
use std::process::Command;

use halocline::{Error, Grid, Method, Precision, Preconditioner, Stop, wgpu};

use crate::command::{PROGRAM, Sandbox, assert_close};
use crate::needs::{first_or_all, needs};
use crate::process::{in_own_process, in_process_of};
use crate::solve_cli::words;
use crate::solvers::Case;
use crate::{GPUS, devices};

/// `program`, started by a shell after `setup`, which can set limits.
fn after_shell(setup: &str, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup}\nexec \"$@\""), "sh"]).arg(program);
    command
}

#[test]
fn running_out_of_memory_is_an_error_that_passes() {
    // A software adapter's memory is the process's own. Most of a GPU's is left to the other tests.
    let is_software = GPUS.adapters()[0].is_software();
    let limit = "ulimit -v 3500000; export MALLOC_ARENA_MAX=1 LP_NUM_THREADS=2";
    in_process_of(
        after_shell(if is_software { limit } else { "" }, std::env::current_exe().unwrap()),
        || {
            // The memory of a borrowed device is not known, so nothing is refused beforehand.
            let adapter = devices::adapter_with_memory((!is_software).then_some(25));
            let gpus = devices::on(&adapter, wgpu::Features::empty(), wgpu::Limits::default());
            let case = Case::new(&gpus, [45, 38], Precision::Single, 10.0, 100.0);
            let (mut solver, stop) =
                (case.solver(Method::Cg, Preconditioner::None), Stop::relative_to_rhs(1e-6));
            case.assert_solved_by(&mut solver, stop, 1e-4);
            let (before, large) = (gpus.usage().bytes, Grid::new(&gpus, [3000, 3000]).unwrap());
            let mut hoard = Vec::new();
            let error = std::iter::repeat_with(|| large.zeros().map(|field| hoard.push(field)))
                .find_map(Result::err);
            assert!(
                matches!(error, Some(Error::OutOfMemory { held, .. }) if held > before),
                "{error:?}"
            );
            drop(hoard);
            gpus.wait().unwrap();
            assert_eq!(gpus.usage().bytes, before);
            large.zeros().unwrap();
            case.assert_solved_by(&mut solver, stop, 1e-4);
        },
    );
}

#[test]
fn ten_thousand_solves_leave_memory_flat() {
    needs!(Thorough);
    in_own_process(|| {
        let resident_kib = || {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            status
                .split_once("VmRSS:")
                .unwrap()
                .1
                .split_whitespace()
                .next()
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        let case = Case::new(&GPUS, [6, 5], Precision::Double, 0.01, 2.0);
        let mut solvers = [Method::Cg, Method::Chebyshev, Method::Multigrid]
            .map(|it| case.solver(it, Preconditioner::None));
        // Mesa 22's lavapipe leaks a copy of a kernel at each dispatch, until that kernel has once done work.
        for solver in &mut solvers {
            assert!(
                case.assert_solved_by(solver, Stop::relative_to_rhs(1e-15), 1e-13).iterations > 1
            );
        }
        let ((b, mut u), zeros) = (case.fields(), case.grid.zeros().unwrap());
        let mut solve = |count: usize| {
            for turn in 0..count {
                u.copy_from(&zeros).unwrap();
                assert!(
                    solvers[turn % 3]
                        .solve(&b, &mut u, Stop::relative_to_rhs(1e-3))
                        .unwrap()
                        .iterations
                        > 0
                );
            }
            (GPUS.usage(), resident_kib())
        };
        let (warm, after) = (solve(600), solve(10_000));
        // That is under 200 bytes a solve.
        assert!(after.0 == warm.0 && after.1 < warm.1 + 1900, "{warm:?}, then {after:?}");
        assert_close(&u.download().unwrap(), &case.answer(), 1e-2);
    });
}

#[test]
fn a_full_disk_or_a_read_only_folder_loses_nothing() {
    needs!(ShaderCache);
    let sandbox = Sandbox::with_keywords("tl_use_cg");
    sandbox.json(&words("run --checkpoint saved --save u.npy"), 0);
    let contents = || ["saved", "u.npy"].map(|name| fs::read(sandbox.path(name)).unwrap());
    let (files, before) = (sandbox.files(), contents());
    for (outputs, warnings) in
        first_or_all(1, [("--checkpoint saved --checkpoint-every 1", 2), ("--save u.npy", 0)])
    {
        // No file may pass 8 KiB. The drivers' caches would not cope with that.
        let setup = "trap '' XFSZ; ulimit -f 16; export MESA_SHADER_CACHE_DISABLE=true __GL_SHADER_DISK_CACHE=0";
        let mut command = after_shell(setup, PROGRAM);
        let json = Sandbox::json_of(sandbox.enter(command.arg("run").args(words(outputs))), 1);
        assert!(json["error"].to_string().contains("cannot write") && json["steps"] == 3, "{json}");
        assert_eq!(json["warnings"].as_array().unwrap().len(), warnings, "{json}");
        assert!((sandbox.files(), contents()) == (files.clone(), before.clone()));
    }
    // Not even root can write here.
    for option in ["--checkpoint", "--out", "--save"] {
        sandbox.assert_fails(&["run", option, "/proc/u.npy"], 1, "cannot write /proc/u.npy");
    }
    let mut tune = sandbox.command(&words("tune permute --size 8x8"));
    assert!(
        Sandbox::json_of(tune.env("HALOCLINE_CACHE_DIR", "/proc"), 0)["tunings"][0]["chosen"]
            .is_string()
    );
}
