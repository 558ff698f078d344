//! The files that fields are saved in.

mod dumps;
pub mod npz;
mod picture;

use std::io::{self, Write};
use std::path::PathBuf;

use npyz::WriterBuilder;
use vtkio::model::{self as vtk, Vtk};

pub use dumps::Dumps;

use crate::failure::Failure;
use crate::output::Output;

/// A field on the host, x fastest. The lists have an entry for each of its axes.
pub struct Image<'a> {
    pub name: &'a str,
    pub values: &'a [f64],
    pub cells: &'a [usize],
    pub origin: &'a [f64],
    pub spacing: &'a [f64],
}

/// For x, y and z.
fn padded<T: Copy>(values: &[T], absent: T) -> [T; 3] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(absent))
}

/// Where to save, in the format that the extension names.
#[derive(Clone)]
pub struct Destination {
    pub path: PathBuf,
    write: fn(&Image<'_>, &mut dyn Write) -> io::Result<()>,
}

impl Destination {
    pub fn new(path: PathBuf) -> Result<Self, &'static str> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let write = match extension.to_str() {
            Some("npy") => write_npy,
            Some("vti") => write_vti,
            Some("png") => picture::write_png,
            _ => return Err("the name must end in .npy, .vti or .png"),
        };
        Ok(Self { path, write })
    }

    pub fn save(&self, image: &Image<'_>) -> Result<(), Failure> {
        Output::write(&self.path, |file| (self.write)(image, file))
    }
}

fn write_npy(image: &Image<'_>, file: &mut dyn Write) -> io::Result<()> {
    let shape: Vec<_> = image.cells.iter().rev().map(|&cells| cells as u64).collect();
    let options = npyz::WriteOptions::<f64>::new().default_dtype().shape(&shape);
    let mut writer = options.writer(file).begin_nd()?;
    writer.extend(image.values.iter().copied())?;
    writer.finish()
}

fn write_vti(image: &Image<'_>, file: &mut dyn Write) -> io::Result<()> {
    let extent = vtk::Extent::Ranges(padded(image.cells, 0).map(|cells| 0..=cells as i32));
    let cell = vec![vtk::Attribute::scalars(image.name, 1).with_data(image.values.to_vec())];
    let piece = vtk::ImageDataPiece {
        extent: extent.clone(),
        data: vtk::Attributes { point: Vec::new(), cell },
    };
    let data = vtk::DataSet::ImageData {
        extent,
        origin: padded(image.origin, 0.0).map(|origin| origin as f32),
        spacing: padded(image.spacing, 1.0).map(|spacing| spacing as f32),
        meta: None,
        pieces: vec![vtk::Piece::Inline(Box::new(piece))],
    };
    let document = Vtk {
        version: vtk::Version::new_xml(1, 0),
        title: String::new(),
        byte_order: vtk::ByteOrder::LittleEndian,
        data,
        file_path: None,
    };
    document.write_xml(file).map_err(|error| io::Error::other(error.to_string()))
}
