//! Saves the examples' pictures.

use std::error::Error;

/// `colour` gets a pixel's x and y, with y counted from the bottom.
pub fn save(
    name: &str,
    [width, height]: [usize; 2],
    colour: impl Fn(usize, usize) -> colorous::Color,
) -> Result<(), Box<dyn Error>> {
    let pixel = |i: usize| colour(i % width, height - 1 - i / width).as_array();
    let pixels: Vec<_> = (0..width * height).flat_map(pixel).collect();
    let mut encoder = png::Encoder::new(std::fs::File::create(name)?, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    Ok(encoder.write_header()?.write_image_data(&pixels)?)
}
