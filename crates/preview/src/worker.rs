//! The child process: a file on standard input, and its picture on standard output.

use std::{
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    process::Command,
};

use image::{Rgb, RgbImage, RgbaImage, codecs::jpeg::JpegEncoder};

/// Enough to read an invoice's figures.
const MAX_SIDE: u32 = 900;
const QUALITY: u8 = 80;
const MAX_MEMORY_BYTES: u64 = 1 << 30;

pub fn serve(is_pdf: bool) -> io::Result<()> {
    renderhook_worker::limit_memory(MAX_MEMORY_BYTES)?;
    if is_pdf {
        // It takes this process's place, with its pipes and its limits.
        let first_page = [
            "-singlefile",
            "-jpeg",
            "-scale-to",
            &MAX_SIDE.to_string(),
            "-",
        ];
        return Err(Command::new("pdftoppm").args(first_page).exec());
    }
    let mut file = Vec::new();
    io::stdin().read_to_end(&mut file)?;
    let image = image::load_from_memory(&file).map_err(io::Error::other)?;
    let is_large = image.width().max(image.height()) > MAX_SIDE;
    let image = if is_large {
        image.thumbnail(MAX_SIDE, MAX_SIDE)
    } else {
        image
    };
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, QUALITY);
    encoder
        .encode_image(&on_white(&image.into_rgba8()))
        .map_err(io::Error::other)?;
    io::stdout().write_all(&jpeg)
}

/// JPEG has no transparency.
fn on_white(image: &RgbaImage) -> RgbImage {
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|channel| (255 - (255 - channel) * alpha / 255) as u8))
    })
}
