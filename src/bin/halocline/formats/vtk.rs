//! VTK's XML files. They are written here because the crate vtkio rounds an origin and a spacing to f32.

use std::io::{self, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;

use super::image::{Image, padded};

pub fn write_image(image: &Image<'_>, file: &mut dyn Write) -> io::Result<()> {
    let origin: Vec<_> = image.edges.iter().map(|edges| edges[0]).collect();
    let [origin, spacing] =
        [padded(&origin, 0.0), padded(image.spacing, 1.0)].map(|[x, y, z]| format!("{x} {y} {z}"));
    let place = format!(r#" Origin="{origin}" Spacing="{spacing}""#);
    write_grid(image, file, "ImageData", &place, |_| Ok(()))
}

pub fn write_rectilinear(image: &Image<'_>, file: &mut dyn Write) -> io::Result<()> {
    write_grid(image, file, "RectilinearGrid", "", |file| {
        writeln!(file, "<Coordinates>")?;
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            write_array(file, name, image.edges.get(axis).map_or(&[0.0], |edges| edges))?;
        }
        writeln!(file, "</Coordinates>")
    })
}

fn write_grid(
    image: &Image<'_>,
    file: &mut dyn Write,
    kind: &str,
    attributes: &str,
    write_rest: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let [nx, ny, nz] = padded(&image.cells(), 0);
    let (extent, name) = (format!("0 {nx} 0 {ny} 0 {nz}"), image.name);
    writeln!(
        file,
        r#"<VTKFile type="{kind}" version="1.0" byte_order="LittleEndian" header_type="UInt64">"#
    )?;
    writeln!(file, r#"<{kind} WholeExtent="{extent}"{attributes}>"#)?;
    writeln!(file, r#"<Piece Extent="{extent}"><CellData Scalars="{name}">"#)?;
    write_array(file, name, image.values)?;
    writeln!(file, "</CellData>")?;
    write_rest(file)?;
    writeln!(file, "</Piece></{kind}></VTKFile>")
}

fn write_array(file: &mut dyn Write, name: &str, values: &[f64]) -> io::Result<()> {
    write!(
        file,
        r#"<DataArray type="Float64" Name="{name}" format="binary" NumberOfComponents="1">"#
    )?;
    let mut encoder = EncoderWriter::new(file, &STANDARD);
    encoder.write_all(&(size_of_val(values) as u64).to_le_bytes())?;
    encoder.write_all(bytemuck::cast_slice(values))?;
    writeln!(encoder.finish()?, "</DataArray>")
}
