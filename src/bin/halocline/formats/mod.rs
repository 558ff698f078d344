//! The files that fields are saved in.

mod dumps;
mod image;
pub mod npz;
mod picture;
mod vtk;

use std::io::{self, Write};
use std::path::PathBuf;

use npyz::WriterBuilder;

pub use dumps::Dumps;
pub use image::Image;

use crate::failure::Failure;
use crate::output::Output;

/// Where to save, in the format that the extension names.
#[derive(Clone)]
pub struct Destination {
    pub path: PathBuf,
    pub needs_even_cells: bool,
    write: fn(&Image<'_>, &mut dyn Write) -> io::Result<()>,
}

impl Destination {
    pub fn new(path: PathBuf) -> Result<Self, &'static str> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let write = match extension.to_str() {
            Some("npy") => write_npy,
            Some("vti") => vtk::write_image,
            Some("vtr") => vtk::write_rectilinear,
            Some("png") => picture::write_png,
            _ => return Err("the name must end in .npy, .vti, .vtr or .png"),
        };
        Ok(Self { needs_even_cells: extension == "vti", path, write })
    }

    pub fn save(&self, image: &Image<'_>) -> Result<(), Failure> {
        Output::write(&self.path, |file| (self.write)(image, file))
    }
}

fn write_npy(image: &Image<'_>, file: &mut dyn Write) -> io::Result<()> {
    let shape: Vec<_> = image.cells().iter().rev().map(|&cells| cells as u64).collect();
    let options = npyz::WriteOptions::<f64>::new().default_dtype().shape(&shape);
    let mut writer = options.writer(file).begin_nd()?;
    writer.extend(image.values.iter().copied())?;
    writer.finish()
}
