//! The library's errors as the package's exceptions.

use halocline::Error;
use halocline_common::IMBALANCE_ADVICE;
use pyo3::prelude::*;
use pyo3::types::PyDict;

pyo3::import_exception!(halocline._errors, DeviceError);
pyo3::import_exception!(halocline._errors, InputError);
pyo3::import_exception!(halocline._errors, SolveError);

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// An error that can be made without the GIL.
pub enum Failure {
    Library(Error),
    Python(PyErr),
}

pub fn invalid(message: impl Into<String>) -> Failure {
    Error::Invalid(message.into()).into()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        let error = match failure {
            Failure::Library(error) => error,
            Failure::Python(error) => return error,
        };
        let message = match error {
            // These quote the user's own text.
            Error::Wgsl { .. } | Error::Deck { .. } => error.to_string(),
            _ => in_python_terms(error.to_string()),
        };
        match error {
            Error::NotConverged {
                iterations, residual, initial_residual, error_estimate, ..
            } => failed_solve(message, iterations, [residual, initial_residual], error_estimate),
            Error::NotFinite { iterations, .. } => {
                failed_solve(message, iterations, [f64::NAN; 2], None)
            }
            Error::Unhealthy { .. } | Error::BadPivot { .. } => SolveError::new_err(message),
            Error::Invalid(_)
            | Error::Deck { .. }
            | Error::Wgsl { .. }
            | Error::Unbalanced { .. }
            | Error::TooLarge { .. }
            | Error::NoSuchAdapter { .. } => InputError::new_err(message),
            _ => DeviceError::new_err(message),
        }
    }
}

/// The library's advice names Rust's functions, and its cells have x first.
fn in_python_terms(message: String) -> String {
    let advice = [
        (IMBALANCE_ADVICE, "`imbalance='drop'`"),
        ("Tridiagonal::with_zero_mean", "zero_mean=True"),
        ("with `set_dt`", "with `dt=`"),
        ("use a `CellKernel`", "use a `Kernel`"),
    ];
    let message = advice.into_iter().fold(message, |it, (rust, python)| it.replace(rust, python));
    let names_a_cell = ["cell (", "cell [", "face ("].into_iter().any(|it| message.contains(it));
    if names_a_cell { message + " (x is the first index here, and numpy's last)" } else { message }
}

/// The keyword arguments of a `Report`.
pub fn report_keys(
    py: Python<'_>,
    iterations: u32,
    [residual, initial_residual]: [f64; 2],
    error_estimate: Option<f64>,
) -> PyResult<Bound<'_, PyDict>> {
    let keys = PyDict::new(py);
    keys.set_item("iterations", iterations)?;
    keys.set_item("residual", residual)?;
    keys.set_item("initial_residual", initial_residual)?;
    keys.set_item("error_estimate", error_estimate)?;
    Ok(keys)
}

fn failed_solve(message: String, iterations: u32, norms: [f64; 2], estimate: Option<f64>) -> PyErr {
    let report = Python::attach(|py| {
        let keys = report_keys(py, iterations, norms, estimate)?;
        py.import("halocline._errors")?.call_method("Report", (), Some(&keys)).map(Bound::unbind)
    });
    report.map_or_else(|error| error, |report| SolveError::new_err((message, report)))
}
