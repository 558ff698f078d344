//! Reads and writes numpy's `.npz` archives.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read};
use std::path::{Path, PathBuf};

use npyz::{AutoSerialize, DType, NpyFile, NpyHeader, TypeChar, WriterBuilder};
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::common::shapes::shape_text;
use crate::failure::Failure;
use crate::output::Output;
use crate::{host, interrupt, whole_file};

/// numpy itself refuses headers of over 10,000 bytes.
const MOST_HEADER_BYTES: u64 = 1 << 16;
const MOST_BRACKETS: usize = 8;
/// Deflate cannot expand data by more.
const MOST_EXPANSION: u64 = 1032;

/// What people have in place of an npz file: how each starts, and what to do with it.
const OTHER_FORMATS: [(&[u8], &str); 3] = [
    (
        b"\x93NUMPY",
        "it is a .npy file, which holds one array without a name. Save the arrays under their names, as in \
         numpy.savez('problem.npz', rhs=numpy.load('rhs.npy'))",
    ),
    (
        b"CDF",
        "it is a netCDF file. Read it with xarray or netCDF4, and save the arrays under their names with numpy.savez",
    ),
    (
        b"\x89HDF",
        "it is a netCDF-4 or HDF5 file. Read it with xarray, netCDF4 or h5py, and save the arrays under their \
         names with numpy.savez",
    ),
];

/// Several archives as one. An array is taken from the last that has it.
pub struct Inputs {
    archives: Vec<Archive>,
}

struct Archive {
    path: PathBuf,
    bytes: u64,
    zip: ZipArchive<BufReader<File>>,
}

/// An array that has been found, and whose header is true to its file. Nothing of it is read yet.
#[derive(Debug, Clone)]
pub struct Entry {
    name: String,
    /// Which of the files it is in.
    pub file: usize,
    pub shape: Vec<usize>,
    kind: (TypeChar, u64),
}

impl Entry {
    pub fn is_f32(&self) -> bool {
        self.kind == (TypeChar::Float, 4)
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

impl Inputs {
    pub fn open(paths: &[PathBuf]) -> Result<Self, Failure> {
        let open = |path: &PathBuf| {
            let failed = |error: &dyn Display| {
                Failure::input(format!("cannot read {} as npz: {error}", path.display()))
            };
            let (file, mut start) = (File::open(path).map_err(|error| failed(&error))?, Vec::new());
            (&file).take(8).read_to_end(&mut start).map_err(|error| failed(&error))?;
            if let Some((_, what)) =
                OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic))
            {
                return Err(failed(what));
            }
            let bytes = file.metadata().map_err(|error| failed(&error))?.len();
            let zip = ZipArchive::new(BufReader::new(file)).map_err(|error| failed(&error))?;
            Ok(Archive { path: path.clone(), bytes, zip })
        };
        Ok(Self { archives: paths.iter().map(open).collect::<Result<_, Failure>>()? })
    }

    /// The arrays in all the files, and any other member, which may be an array with a damaged name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let members = self.archives.iter().flat_map(|archive| archive.zip.file_names());
        members.map(|member| member.strip_suffix(".npy").unwrap_or(member))
    }

    pub fn find(&mut self, name: &str) -> Result<Option<Entry>, Failure> {
        (0..self.archives.len())
            .rev()
            .find_map(|file| self.find_in(file, name).transpose())
            .transpose()
    }

    pub fn find_in(&mut self, file: usize, name: &str) -> Result<Option<Entry>, Failure> {
        let archive = &mut self.archives[file];
        if archive.zip.index_for_name(&format!("{name}.npy")).is_none() {
            return Ok(None);
        }
        match archive.inspect(name) {
            Ok((shape, kind)) => Ok(Some(Entry { name: name.to_owned(), file, shape, kind })),
            Err(error) => Err(self.fault_in(file, name, error)),
        }
    }

    /// The values in C order.
    pub fn read(&mut self, entry: &Entry) -> Result<Vec<f64>, Failure> {
        self.archives[entry.file]
            .read(entry)
            .map_err(|error| self.fault(entry, format!("cannot be read: {error}")))
    }

    /// A number, if there is one of this name.
    pub fn scalar_in(&mut self, entry: Option<Entry>) -> Result<Option<f64>, Failure> {
        let Some(entry) = entry else { return Ok(None) };
        if entry.len() != 1 {
            return Err(self.fault(
                &entry,
                format!("has shape {}; expected one number", shape_text(&entry.shape)),
            ));
        }
        match self.read(&entry)?[0] {
            value if value.is_finite() => Ok(Some(value)),
            value => Err(self.fault(&entry, format!("is {value}; expected a finite number"))),
        }
    }

    /// A failure that names the file and the array, followed by `what`.
    pub fn fault(&self, entry: &Entry, what: impl Display) -> Failure {
        self.fault_in(entry.file, &entry.name, what)
    }

    pub fn fault_in(&self, file: usize, name: &str, what: impl Display) -> Failure {
        Failure::input(format!("{}: `{name}` {what}", self.archives[file].path.display()))
    }
}

impl Archive {
    /// An array's shape and number type. The error says what is wrong with it.
    fn inspect(&mut self, name: &str) -> Result<(Vec<usize>, (TypeChar, u64)), String> {
        let unreadable = |error: &dyn Display| format!("cannot be read: {error}");
        let member =
            self.zip.by_name(&format!("{name}.npy")).map_err(|error| unreadable(&error))?;
        let expansion =
            if member.compression() == CompressionMethod::Stored { 1 } else { MOST_EXPANSION };
        let held =
            member.size().min(member.compressed_size().min(self.bytes).saturating_mul(expansion));
        let mut start = Vec::new();
        member
            .take(MOST_HEADER_BYTES)
            .read_to_end(&mut start)
            .map_err(|error| unreadable(&error))?;
        // From version 2 on, the header's length has 32 bits, and npyz would allocate that much.
        if let [_, _, _, _, _, _, 2..=255, _, _, _, high, higher, ..] = start[..]
            && (high, higher) != (0, 0)
        {
            return Err(format!("claims a header of over {MOST_HEADER_BYTES} bytes"));
        }
        // npyz's parser takes twice as long for each level of nesting. A plain array's header has two.
        let length = start
            .get(8..10)
            .map_or(0, |bytes| usize::from(u16::from_le_bytes([bytes[0], bytes[1]])));
        if start.iter().take(10 + length).skip(10).filter(|byte| b"([{".contains(byte)).count()
            > MOST_BRACKETS
        {
            return Err("has a nested header; expected float32, float64 or integers".to_owned());
        }
        let mut rest = &start[..];
        let header = NpyHeader::from_reader(&mut rest).map_err(|error| unreadable(&error))?;
        let held = held.saturating_sub((start.len() - rest.len()) as u64);

        let kind = match header.dtype() {
            DType::Plain(kind) => Some((kind.type_char(), kind.size_field())),
            _ => None,
        };
        let Some(
            kind
            @ ((TypeChar::Float, 4 | 8) | (TypeChar::Int | TypeChar::Uint | TypeChar::Bool, _)),
        ) = kind
        else {
            return Err(format!(
                "holds {}; expected float32, float64 or integers",
                header.dtype().descr()
            ));
        };
        let count =
            header.shape().iter().fold(1_u128, |count, &axis| count.saturating_mul(axis.into()));
        let (shape, claimed) = (shape_text(header.shape()), count.saturating_mul(kind.1.into()));
        if claimed > held.into() {
            return Err(format!(
                "claims shape {shape}, or {claimed} bytes, but the file holds at most {held} for it"
            ));
        }
        if claimed < held.into() {
            return Err(format!(
                "claims shape {shape}, or {claimed} bytes, but the file holds {held} for it; its header is damaged"
            ));
        }
        // The array is held as f64, and twice over while its order or its precision is changed.
        host::check_memory(16 * count).map_err(|lack| format!("of shape {shape} {lack}"))?;
        Ok((header.shape().iter().map(|&axis| axis as usize).collect(), kind))
    }

    fn read(&mut self, entry: &Entry) -> io::Result<Vec<f64>> {
        fn all<T: npyz::Deserialize>(
            file: NpyFile<impl Read>,
            to_f64: fn(T) -> f64,
        ) -> io::Result<Vec<f64>> {
            let mut values = Vec::new();
            values.try_reserve_exact(file.len() as usize).map_err(io::Error::other)?;
            for value in file.data::<T>().map_err(io::Error::other)? {
                values.push(to_f64(value?));
            }
            Ok(values)
        }
        let mut member =
            BufReader::with_capacity(1 << 16, self.zip.by_name(&format!("{}.npy", entry.name))?);
        let file = NpyFile::new(&mut member)?;
        let is_fortran = file.order() == npyz::Order::Fortran;
        let strides = file.strides().to_vec();
        let values = match entry.kind {
            (TypeChar::Float, 4) => all::<f32>(file, f64::from),
            (TypeChar::Float, _) => all::<f64>(file, f64::from),
            (TypeChar::Bool, _) => all::<bool>(file, f64::from),
            (TypeChar::Int, 1) => all::<i8>(file, f64::from),
            (TypeChar::Int, 2) => all::<i16>(file, f64::from),
            (TypeChar::Int, 4) => all::<i32>(file, f64::from),
            (TypeChar::Int, _) => all::<i64>(file, |value| value as f64),
            (_, 1) => all::<u8>(file, f64::from),
            (_, 2) => all::<u16>(file, f64::from),
            (_, 4) => all::<u32>(file, f64::from),
            _ => all::<u64>(file, |value| value as f64),
        }?;
        // The checksum is tested on reaching the end.
        if member.read(&mut [0])? > 0 {
            return Err(io::Error::other("it holds more values than its header claims"));
        }
        if !is_fortran {
            return Ok(values);
        }
        let stored_at = |index: usize| {
            let axes = entry.shape.iter().zip(&strides).rev();
            axes.fold((index, 0), |(rest, at), (&axis, &stride)| {
                (rest / axis, at + rest % axis * stride as usize)
            })
            .1
        };
        Ok((0..values.len()).map(|index| values[stored_at(index)]).collect())
    }
}

/// An uncompressed archive that appears when it is committed.
pub struct NpzOutput {
    path: PathBuf,
    zip: ZipWriter<Output>,
    members: Vec<String>,
}

impl NpzOutput {
    pub fn create(path: &Path) -> Result<Self, Failure> {
        Ok(Self {
            path: path.to_owned(),
            zip: ZipWriter::new(Output::create(path)?),
            members: Vec::new(),
        })
    }

    pub fn add<T: AutoSerialize>(
        &mut self,
        name: &str,
        shape: &[usize],
        values: impl IntoIterator<Item = T>,
    ) -> Result<(), Failure> {
        interrupt::check()?;
        self.members.push(format!("{name}.npy"));
        let shape: Vec<_> = shape.iter().map(|&axis| axis as u64).collect();
        let options = zip::write::SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(true);
        let write = || {
            self.zip.start_file(format!("{name}.npy"), options)?;
            let member = BufWriter::with_capacity(1 << 16, &mut self.zip);
            let mut writer = npyz::WriteOptions::<T>::new()
                .default_dtype()
                .shape(&shape)
                .writer(member)
                .begin_nd()?;
            writer.extend(values)?;
            writer.finish()
        };
        write().map_err(|error| Failure::writing(&self.path, error))
    }

    /// If it is to replace one of the `inputs`, takes over those of its arrays that have not been added.
    pub fn keep_rest_of(&mut self, inputs: Inputs) -> Result<(), Failure> {
        let place = whole_file::resolved(&self.path).ok();
        let is_replaced = |input: &Archive| whole_file::resolved(&input.path).ok() == place;
        let Some(Archive { mut zip, .. }) = inputs.archives.into_iter().find(is_replaced) else {
            return Ok(());
        };
        let count = zip.len();
        let keep = |index| {
            let member = zip.by_index_raw(index)?;
            let is_added = self.members.iter().any(|name| name == member.name());
            if is_added { Ok(()) } else { self.zip.raw_copy_file(member) }
        };
        (0..count).try_for_each(keep).map_err(|error| Failure::writing(&self.path, error))
    }

    pub fn commit(self) -> Result<(), Failure> {
        interrupt::check()?;
        self.zip.finish().map_err(|error| Failure::writing(&self.path, error))?.commit()
    }
}
