//! The files that fields are saved in.

mod dumps;
pub mod npz;
mod picture;

use std::io::{self, Write};
use std::path::PathBuf;

use halocline::tealeaf::Deck;
use npyz::WriterBuilder;
use vtkio::model::{self as vtk, Vtk};

pub use dumps::Dumps;

use crate::failure::Failure;
use crate::output::Output;

/// A two-dimensional field on the host, x fastest.
pub struct Plane<'a> {
    name: &'a str,
    values: &'a [f64],
    cells: [usize; 2],
    origin: [f64; 2],
    spacing: [f64; 2],
}

impl<'a> Plane<'a> {
    pub fn of(deck: &Deck, name: &'a str, values: &'a [f64]) -> Self {
        Self { name, values, cells: deck.cells(), origin: deck.origin(), spacing: deck.spacing() }
    }
}

/// Where to save, in the format that the extension names.
#[derive(Clone)]
pub struct Destination {
    pub path: PathBuf,
    write: fn(&Plane<'_>, &mut dyn Write) -> io::Result<()>,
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

    pub fn save(&self, plane: &Plane<'_>) -> Result<(), Failure> {
        Output::write(&self.path, |file| (self.write)(plane, file))
    }
}

fn write_npy(plane: &Plane<'_>, file: &mut dyn Write) -> io::Result<()> {
    let [nx, ny] = plane.cells.map(|cells| cells as u64);
    let options = npyz::WriteOptions::<f64>::new().default_dtype().shape(&[ny, nx]);
    let mut writer = options.writer(file).begin_nd()?;
    writer.extend(plane.values.iter().copied())?;
    writer.finish()
}

fn write_vti(plane: &Plane<'_>, file: &mut dyn Write) -> io::Result<()> {
    let [nx, ny] = plane.cells.map(|cells| cells as i32);
    let extent = vtk::Extent::Ranges([0..=nx, 0..=ny, 0..=0]);
    let cell = vec![vtk::Attribute::scalars(plane.name, 1).with_data(plane.values.to_vec())];
    let piece = vtk::ImageDataPiece {
        extent: extent.clone(),
        data: vtk::Attributes { point: Vec::new(), cell },
    };
    let data = vtk::DataSet::ImageData {
        extent,
        origin: [plane.origin[0] as f32, plane.origin[1] as f32, 0.0],
        spacing: [plane.spacing[0] as f32, plane.spacing[1] as f32, 1.0],
        meta: None,
        pieces: vec![vtk::Piece::Inline(Box::new(piece))],
    };
    let image = Vtk {
        version: vtk::Version::new_xml(1, 0),
        title: String::new(),
        byte_order: vtk::ByteOrder::LittleEndian,
        data,
        file_path: None,
    };
    image.write_xml(file).map_err(|error| io::Error::other(error.to_string()))
}
