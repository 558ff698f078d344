//! Runs the `halocline` command in a folder of its own, and compares what comes out.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_halocline");

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PROGRAM);
        self.enter(command.args(arguments));
        command
    }

    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(self.path("")).env("HALOCLINE_CACHE_DIR", self.path("cache"))
    }

    /// Runs with `--json`, and checks the exit status and that stdout is one object.
    #[track_caller]
    pub fn json(&self, arguments: &[&str], status: i32) -> Value {
        Self::json_of(&mut self.command(arguments), status)
    }

    #[track_caller]
    #[cfg_attr(not(feature = "mpi"), allow(dead_code))]
    pub fn json_on_ranks(&self, ranks: usize, arguments: &[&str], status: i32) -> Value {
        let mut command = mpirun(ranks);
        command.arg(PROGRAM).args(arguments);
        Self::json_of(self.enter(&mut command), status)
    }

    #[track_caller]
    pub fn json_of(command: &mut Command, status: i32) -> Value {
        let output = command.arg("--json").output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{stderr}");
        let json: Value = serde_json::from_slice(&output.stdout).unwrap();
        match json["error"].as_str() {
            Some(error) => assert!(status != 0 && stderr.contains(error), "{error} / {stderr}"),
            None => assert_eq!(status, 0),
        }
        json
    }
}

/// Open MPI's launcher or MPICH's, whichever is on the path. Each ignores the other's settings. A run that hangs fails.
pub fn mpirun(ranks: usize) -> Command {
    let mut command = Command::new("mpirun");
    command.envs([
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        // The same, from Open MPI 5 on.
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        // This ends a hang. A thorough test on a busy machine can take ten minutes.
        ("MPIEXEC_TIMEOUT", crate::needs::usual_or_thorough("400", "1800")),
    ]);
    command.args(["--bind-to", "none", "-n", &ranks.to_string()]);
    command
}

pub fn numbers(array: &Value) -> Vec<f64> {
    array.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

/// The shape and values of a C-ordered f64 array.
pub fn read_npy(path: &Path) -> (Vec<u64>, Vec<f64>) {
    let bytes = std::fs::read(path).unwrap();
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    assert_eq!(file.order(), npyz::Order::C);
    (file.shape().to_vec(), file.into_vec().unwrap())
}

/// Every value must be within `tolerance` of the largest expected one. NaN fails.
#[track_caller]
pub fn assert_close(got: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(got.len(), expected.len());
    let largest = expected.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        let error = (got - expected).abs();
        assert!(
            error <= tolerance * largest,
            "[{index}] is {got}, not {expected}: off by {:e}",
            error / largest
        );
    }
}
