//! The file that holds a run's arrays and state, whatever its split. `docs/checkpoints.md` gives its format.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Field, Host};
use crate::gpu::Gpus;
use crate::{Error, Result, whole_file};

const SIGNATURE: &str = "halocline checkpoint ";
const FORMAT_VERSION: &str = "1";
/// Room for all of a tuner's choices.
const MOST_HEADER_BYTES: u64 = 16 << 20;
const CHUNK_VALUES: usize = 1 << 16;

/// What a checkpoint must agree with its reader on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub kind: String,
    pub cells: [usize; 3],
    pub arrays: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Header<State> {
    #[serde(flatten)]
    contents: Contents,
    state: State,
}

/// Rank 0 writes a plane of a field for each array. Every rank gets its outcome.
pub(crate) fn save(
    path: &Path,
    contents: Contents,
    state: impl Serialize,
    planes: &[(&Field, usize)],
) -> Result<()> {
    let arrays = planes.iter().map(|&(field, plane)| field.read_plane(plane, Host::Lead));
    let arrays: Vec<_> = arrays.collect::<Result<_>>()?;
    let write = || {
        let (mut file, mut checksum) = (whole_file::begin(path)?, crc32fast::Hasher::new());
        let mut put = |bytes: &[u8]| {
            checksum.update(bytes);
            file.write_all(bytes)
        };
        let header = serde_json::to_string(&Header { contents, state })?;
        put(format!("{SIGNATURE}{FORMAT_VERSION}\n{header}\n").as_bytes())?;
        for chunk in arrays.iter().flatten().flat_map(|array| array.chunks(CHUNK_VALUES)) {
            put(chunk.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().as_flattened())?;
        }
        file.write_all(&checksum.finalize().to_le_bytes())?;
        io::Result::Ok(file)
    };
    let commit = || {
        let file = write().map_err(|error| (error.to_string(), None))?;
        // JSON carries the error to the other ranks, and takes any name as an `OsString`.
        whole_file::commit(file, path).map_err(|it| (it.to_string(), Some(OsString::from(it.kept))))
    };
    let outcome = planes[0].0.grid().gpus().lead_decides(|| Ok(commit()))?;
    outcome.map_err(|(message, kept)| Error::Write {
        path: path.to_owned(),
        message,
        kept: kept.map(PathBuf::from),
    })
}

/// The state on every rank, and the arrays on rank 0. The other ranks' arrays are empty.
pub(crate) fn load<State: Serialize + DeserializeOwned>(
    gpus: &Gpus,
    path: &Path,
    wanted: &Contents,
) -> Result<(State, Vec<Vec<f64>>)> {
    let mut arrays = vec![Vec::new(); wanted.arrays.len()];
    let outcome = gpus
        .lead_decides(|| Ok(read(path, wanted, &mut arrays).map_err(|error| error.to_string())))?;
    Ok((outcome.map_err(|reason| refusal(path, &reason))?, arrays))
}

pub(crate) fn refusal(path: &Path, reason: &str) -> Error {
    Error::Invalid(format!("cannot resume from {}: {reason}", path.display()))
}

fn read<State: DeserializeOwned>(
    path: &Path,
    wanted: &Contents,
    arrays: &mut [Vec<f64>],
) -> io::Result<State> {
    let (mut file, mut checksum) = (BufReader::new(File::open(path)?), crc32fast::Hasher::new());
    let mut line = |most: u64| {
        let mut line = Vec::new();
        file.by_ref().take(most).read_until(b'\n', &mut line)?;
        checksum.update(&line);
        io::Result::Ok(String::from_utf8_lossy(&line).trim_end().to_owned())
    };
    match line(64)?.strip_prefix(SIGNATURE) {
        Some(FORMAT_VERSION) => {}
        Some(other) => {
            let message =
                format!("it has format {other:?}, and this release reads format {FORMAT_VERSION}");
            return Err(io::Error::other(message));
        }
        None => return Err(io::Error::other("it is not a checkpoint")),
    }
    let Header::<serde_json::Value> { contents, state } =
        serde_json::from_str(&line(MOST_HEADER_BYTES)?).map_err(damaged)?;
    if contents != *wanted {
        return Err(io::Error::other(format!("it holds {contents}, and this is {wanted}")));
    }
    let cells = wanted.cells.into_iter().fold(1, usize::saturating_mul);
    let mut chunk = vec![[0; 8]; CHUNK_VALUES];
    for array in arrays {
        while array.len() < cells {
            let chunk = &mut chunk[..CHUNK_VALUES.min(cells - array.len())];
            file.read_exact(chunk.as_flattened_mut()).map_err(damaged)?;
            checksum.update(chunk.as_flattened());
            array.extend(chunk.iter().copied().map(f64::from_le_bytes));
        }
    }
    let mut rest = Vec::new();
    file.take(5).read_to_end(&mut rest)?;
    if rest != checksum.finalize().to_le_bytes() {
        return Err(damaged("its checksum differs"));
    }
    serde_json::from_value(state).map_err(damaged)
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("it is damaged or cut short ({cause})"))
}

impl std::fmt::Display for Contents {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, cells: [x, y, z], arrays } = self;
        write!(f, "a {kind} run of {arrays:?} on {x} x {y} x {z} cells")
    }
}
