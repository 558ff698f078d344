//! A field as a PNG heat map with a labelled colour bar.

use std::io::{self, Write};
use std::ops::Range;

use super::image::{Image, padded};

/// The longer side of the map, and the least that the shorter may have.
const MAP_PIXELS: Range<usize> = 200..800;
const MARGIN: usize = 24;
const BAR_WIDTH: usize = 24;
/// A glyph's 8 x 8 dots are drawn this many pixels wide.
const DOT: usize = 2;
const GLYPH: usize = 8 * DOT;
const TICKS: usize = 5;
/// Positive values that span more than this factor are coloured by their logarithm.
const WIDE_RANGE: f64 = 50.0;

const INK: [u8; 3] = [32; 3];

/// What is drawn: an image's middle slice along z.
struct Plane<'a> {
    name: String,
    values: &'a [f64],
    /// The coordinates of the faces.
    edges: [&'a [f64]; 2],
}

pub fn write_png(image: &Image<'_>, file: &mut dyn Write) -> io::Result<()> {
    let [nx, ny, nz] = padded(&image.cells(), 1);
    // A line is drawn one cell high.
    let edges =
        [&image.edges[0][..], image.edges.get(1).map_or(&image.edges[0][..2], |edges| edges)];
    let name = match nz {
        1 => image.name.to_owned(),
        _ => format!("{}, slice {}", image.name, nz / 2),
    };
    let values = &image.values[nz / 2 * nx * ny..][..nx * ny];
    let canvas = draw(&Plane { name, values, edges });
    let mut encoder = png::Encoder::new(file, canvas.width as u32, canvas.height() as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(canvas.pixels.as_flattened())?;
    Ok(writer.finish()?)
}

fn draw(plane: &Plane<'_>) -> Canvas {
    let scale = Scale::spanning(plane.values);
    let lengths = plane.edges.map(|edges| edges[edges.len() - 1] - edges[0]);
    let [width, height] = lengths.map(|length| {
        let share = length / lengths[0].max(lengths[1]);
        ((share * MAP_PIXELS.end as f64) as usize).max(MAP_PIXELS.start)
    });
    let labels: [String; TICKS] = std::array::from_fn(|tick| {
        format!("{:.2e}", scale.value(tick as f64 / (TICKS - 1) as f64))
    });
    let title = format!("{}{}", plane.name, if scale.is_logarithmic { " (log)" } else { "" });

    let (top, bar_left) = (2 * MARGIN + GLYPH, 2 * MARGIN + width);
    let labels_left = bar_left + BAR_WIDTH + GLYPH;
    let labels_width = GLYPH * labels.iter().map(String::len).max().unwrap_or_default();
    let mut canvas = Canvas::new(labels_left + labels_width + MARGIN, top + height + MARGIN);
    canvas.text(MARGIN, MARGIN, &title);
    let columns = footprints(plane.edges[0], width);
    for (row, cells) in footprints(plane.edges[1], height).iter().enumerate() {
        // Row 0 of the field is at the bottom.
        let y = top + height - 1 - row;
        for (column, across) in columns.iter().enumerate() {
            let value = mean(plane, [across, cells]);
            canvas.fill(MARGIN + column, y, [1, 1], colour(scale.position(value)));
        }
        canvas.fill(bar_left, y, [BAR_WIDTH, 1], colour(row as f64 / (height - 1) as f64));
    }
    for (tick, label) in labels.iter().enumerate() {
        let y = top + height - 1 - tick * (height - 1) / (TICKS - 1);
        canvas.fill(bar_left + BAR_WIDTH, y, [GLYPH / 2, 1], INK);
        canvas.text(labels_left, y - GLYPH / 2, label);
    }
    canvas
}

/// The cells under one pixel along an axis, each with its share of the pixel.
type Footprint = Vec<(usize, f64)>;

fn footprints(edges: &[f64], pixels: usize) -> Vec<Footprint> {
    let cells = edges.len() - 1;
    let at = |edge: f64| (edge - edges[0]) / (edges[cells] - edges[0]) * pixels as f64;
    let mut footprints = vec![Footprint::new(); pixels];
    for (cell, faces) in edges.windows(2).enumerate() {
        let (low, high) = (at(faces[0]), at(faces[1]));
        for (pixel, under) in
            footprints.iter_mut().enumerate().take(high.ceil() as usize).skip(low as usize)
        {
            under.push((cell, high.min(pixel as f64 + 1.0) - low.max(pixel as f64)));
        }
    }
    footprints
}

fn mean(plane: &Plane<'_>, [columns, rows]: [&Footprint; 2]) -> f64 {
    let row = |y: usize| &plane.values[y * (plane.edges[0].len() - 1)..];
    let along = |y| columns.iter().map(|&(x, share)| share * row(y)[x]).sum::<f64>();
    rows.iter().map(|&(y, share)| share * along(y)).sum()
}

fn colour(position: f64) -> [u8; 3] {
    colorous::INFERNO.eval_continuous(position).as_array()
}

/// Maps values to positions from 0 to 1 along the colour bar.
struct Scale {
    low: f64,
    high: f64,
    is_logarithmic: bool,
}

impl Scale {
    fn spanning(values: &[f64]) -> Self {
        let low = values.iter().copied().fold(f64::INFINITY, f64::min);
        let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if low > 0.0 && high > WIDE_RANGE * low {
            return Self { low: low.ln(), high: high.ln(), is_logarithmic: true };
        }
        // A field that is uniform but for rounding would otherwise show only that rounding.
        let least_span = 1e-2 * high.abs().max(f64::MIN_POSITIVE);
        let high = if high - low <= 1e-10 * least_span { low + least_span } else { high };
        Self { low, high, is_logarithmic: false }
    }

    fn position(&self, value: f64) -> f64 {
        let value = if self.is_logarithmic { value.ln() } else { value };
        (value - self.low) / (self.high - self.low)
    }

    fn value(&self, position: f64) -> f64 {
        let value = self.low + position * (self.high - self.low);
        if self.is_logarithmic { value.exp() } else { value }
    }
}

struct Canvas {
    width: usize,
    pixels: Vec<[u8; 3]>,
}

impl Canvas {
    fn new(width: usize, height: usize) -> Self {
        Self { width, pixels: vec![[255; 3]; width * height] }
    }

    fn height(&self) -> usize {
        self.pixels.len() / self.width
    }

    fn fill(&mut self, left: usize, top: usize, [width, height]: [usize; 2], colour: [u8; 3]) {
        for y in top..top + height {
            self.pixels[y * self.width + left..][..width].fill(colour);
        }
    }

    fn text(&mut self, left: usize, top: usize, ascii: &str) {
        for (place, character) in ascii.bytes().enumerate() {
            let glyph = font8x8::legacy::BASIC_LEGACY[usize::from(character)];
            for (row, dots) in glyph.into_iter().enumerate() {
                for column in (0..8).filter(|column| dots >> column & 1 == 1) {
                    self.fill(left + place * GLYPH + column * DOT, top + row * DOT, [DOT; 2], INK);
                }
            }
        }
    }
}
