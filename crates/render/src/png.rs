//! Chromium's thorough PNG encoder takes longer than all the rest of a render, so we ask for its quick one
//! and compress again here.

use std::io::{self, Cursor};

use bytes::Bytes;
use png::{Decoder, DeflateCompression, Encoder, Filter};

/// Text, flat colour and dithered gradients repeat exactly, which filters only hide from the compressor.
/// Photographs do want a filter; for them Chromium's file is the smaller, and is kept.
pub(crate) fn shrink(quick: Bytes) -> io::Result<Bytes> {
    let mut reader = Decoder::new(Cursor::new(&quick)).read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().unwrap_or_default()];
    let frame = reader.next_frame(&mut pixels)?;

    let mut ours = Vec::new();
    let mut encoder = Encoder::new(&mut ours, frame.width, frame.height);
    encoder.set_color(frame.color_type);
    encoder.set_depth(frame.bit_depth);
    encoder.set_filter(Filter::NoFilter);
    encoder.set_deflate_compression(DeflateCompression::Level(4));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(if ours.len() < quick.len() {
        ours.into()
    } else {
        quick
    })
}
