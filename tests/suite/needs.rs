//! What a test needs beyond an adapter, and how much it tries. The unit tests and `reference` include this file too.

#![allow(dead_code, reason = "no one binary uses it all")]

use std::ffi::OsString;
use std::io::Write;
use std::sync::LazyLock;

use halocline::{Adapter, Gpus};

#[derive(Debug, Clone, Copy)]
pub enum Need {
    /// Doubles that are not emulated.
    F64,
    /// A driver that keeps what it has compiled, for a test that starts the command many times.
    ShaderCache,
    /// A compiler that takes long kernels in doubles. SwiftShader needs over 10 GB for one.
    LongKernels,
    /// A device that several threads can use at once.
    Threads,
    /// SwiftShader, as a second driver.
    SwiftShader,
    /// `--features mpi`.
    Mpi,
    /// A GPU.
    Hardware,
    /// A run with time for slow tests.
    Thorough,
}

impl Need {
    pub fn is_met(self) -> bool {
        static BEST: LazyLock<Adapter> =
            LazyLock::new(|| Gpus::best().unwrap().adapters().remove(0));
        match self {
            Self::F64 => BEST.f64 && !keeps_to_default_limits(),
            Self::ShaderCache => BEST.backend != "dx12" && !BEST.name.contains("SwiftShader"),
            Self::LongKernels => !BEST.fxc && !BEST.name.contains("SwiftShader"),
            Self::Threads => BEST.backend != "gl",
            Self::SwiftShader => swiftshader().is_some() && BEST.backend == "vulkan",
            Self::Mpi => cfg!(feature = "mpi"),
            Self::Hardware => !BEST.is_software(),
            Self::Thorough => std::env::var_os("HALOCLINE_TEST_THOROUGH").is_some(),
        }
    }

    /// Whether the calling test must be skipped. If so it is named, past the harness's capture.
    pub fn skips(self) -> bool {
        if !self.is_met() {
            let line =
                format!("skipped {}: needs {self:?}\n", std::thread::current().name().unwrap());
            std::io::stderr().write_all(line.as_bytes()).unwrap();
        }
        !self.is_met()
    }
}

/// Skips the test unless it has all of these.
macro_rules! needs {
    ($($need:ident),+) => {
        if $($crate::needs::Need::$need.skips())||+ {
            return;
        }
    };
}
pub(crate) use needs;

/// Whether there is time for many shader variants, each of which costs a software adapter 0.4 s.
pub fn is_thorough() -> bool {
    Need::Thorough.is_met()
}

pub fn usual_or_thorough<T>(usual: T, thorough: T) -> T {
    if is_thorough() { thorough } else { usual }
}

/// The first `usual` cases, or all of them in a thorough run.
pub fn first_or_all<T>(
    usual: usize,
    cases: impl IntoIterator<Item = T>,
) -> impl Iterator<Item = T> {
    cases.into_iter().take(usual_or_thorough(usual, usize::MAX))
}

/// The path of its manifest.
pub fn swiftshader() -> Option<OsString> {
    std::env::var_os("HALOCLINE_SWIFTSHADER")
}

/// Whether the suite's shared devices get no more than WebGPU promises.
pub fn keeps_to_default_limits() -> bool {
    std::env::var_os("HALOCLINE_TEST_DEFAULT_LIMITS").is_some()
}
