//! npz files written byte by byte, in any of the forms that numpy has, and read back.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

/// Each array's shape, and its values in C order.
pub type Npz = BTreeMap<String, (Vec<usize>, Vec<f64>)>;

#[derive(Debug, Clone, Copy, Default)]
pub struct Style {
    pub single: bool,
    pub big_endian: bool,
    pub fortran: bool,
    pub compressed: bool,
    /// For scalars that are whole numbers.
    pub integers: bool,
}

pub fn npy(descr: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let axes: String = shape.iter().map(|axis| format!("{axis}, ")).collect();
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({axes}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

pub fn write_members(
    path: &Path,
    compressed: bool,
    members: impl IntoIterator<Item = (String, Vec<u8>)>,
) {
    let method =
        if compressed { zip::CompressionMethod::Deflated } else { zip::CompressionMethod::Stored };
    let mut zip = zip::ZipWriter::new(File::create(path).unwrap());
    for (name, bytes) in members {
        zip.start_file(
            format!("{name}.npy"),
            zip::write::SimpleFileOptions::default().compression_method(method),
        )
        .unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap();
}

pub fn write(path: &Path, arrays: &Npz, style: Style) {
    let members = arrays.iter().map(|(name, (shape, values))| {
        let is_integer = style.integers && shape.is_empty() && values[0].fract() == 0.0;
        // numpy keeps a Python scalar as f64 beside f32 arrays.
        let kind = if is_integer {
            "i8"
        } else if style.single && !shape.is_empty() {
            "f4"
        } else {
            "f8"
        };
        let data = (0..values.len()).flat_map(|at| {
            let value = match shape[..] {
                [rows, columns] if style.fortran => values[at % rows * columns + at / rows],
                _ => values[at],
            };
            let mut bytes = match kind {
                "i8" => (value as i64).to_le_bytes().to_vec(),
                "f4" => (value as f32).to_le_bytes().to_vec(),
                _ => value.to_le_bytes().to_vec(),
            };
            if style.big_endian {
                bytes.reverse();
            }
            bytes
        });
        let descr = format!("{}{kind}", if style.big_endian { '>' } else { '<' });
        (name.clone(), npy(&descr, style.fortran, shape, &data.collect::<Vec<_>>()))
    });
    write_members(path, style.compressed, members);
}

/// The arrays, and whether any is f32.
pub fn read(path: &Path) -> (Npz, bool) {
    let (mut zip, mut is_single) =
        (zip::ZipArchive::new(File::open(path).unwrap()).unwrap(), false);
    let arrays = (0..zip.len()).map(|index| {
        let member = zip.by_index(index).unwrap();
        let name = member.name().strip_suffix(".npy").unwrap().to_owned();
        let file = npyz::NpyFile::new(member).unwrap();
        let shape = file.shape().iter().map(|&axis| axis as usize).collect();
        is_single |= file.dtype().descr() == "'<f4'";
        let values = match file.dtype().descr().as_str() {
            "'<f4'" => file.into_vec::<f32>().unwrap().into_iter().map(f64::from).collect(),
            "'<i4'" => file.into_vec::<i32>().unwrap().into_iter().map(f64::from).collect(),
            _ => file.into_vec().unwrap(),
        };
        (name, (shape, values))
    });
    (arrays.collect(), is_single)
}
