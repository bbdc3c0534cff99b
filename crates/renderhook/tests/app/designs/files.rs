//! Real logos and fonts, made on the spot.

use std::process::Command;

/// 120 by 40 pixels of one colour.
pub fn logo(rgb: [u8; 3]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 120, 40);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(&rgb.repeat(120 * 40))
        .unwrap();
    file
}

/// Liberation Mono from this machine.
pub fn ttf() -> Vec<u8> {
    let path = Command::new("fc-match")
        .args(["--format=%{file}", "Liberation Mono"])
        .output()
        .unwrap()
        .stdout;
    std::fs::read(String::from_utf8(path).unwrap()).unwrap()
}

/// The same as WOFF2, with its tables neither transformed nor compressed.
pub fn font() -> Vec<u8> {
    let ttf = ttf();
    let word = |at: usize| u32::from_be_bytes(ttf[at..at + 4].try_into().unwrap());
    let table_count = word(4) >> 16;
    let mut directory = Vec::new();
    let mut tables = Vec::<u8>::new();
    for entry in (0..table_count as usize).map(|index| 12 + 16 * index) {
        let tag = &ttf[entry..entry + 4];
        let offset = word(entry + 8) as usize;
        let length = word(entry + 12);
        directory.push(if matches!(tag, b"glyf" | b"loca") {
            0xff
        } else {
            0x3f
        });
        directory.extend(tag);
        directory.extend(
            [21, 14, 7]
                .into_iter()
                .filter(|shift| length >> shift > 0)
                .map(|shift| (length >> shift) as u8 | 0x80),
        );
        directory.push(length as u8 & 0x7f);
        tables.extend(&ttf[offset..offset + length as usize]);
    }
    let stream = stored_brotli(&tables);
    let length = (48 + directory.len() + stream.len()).next_multiple_of(4);
    let header = [
        word(0),
        length as u32,
        table_count << 16,
        ttf.len() as u32,
        stream.len() as u32,
        0,
        0,
        0,
        0,
        0,
        0,
    ];
    let mut file = [
        b"wOF2",
        header.map(u32::to_be_bytes).as_flattened(),
        &directory,
        &stream,
    ]
    .concat();
    file.resize(length, 0);
    file
}

fn stored_brotli(bytes: &[u8]) -> Vec<u8> {
    let mut stream = Vec::new();
    for (index, block) in bytes.chunks(1 << 16).enumerate() {
        // The length, the "uncompressed" bit, and before the first block one bit for the window's size.
        let header = ((block.len() as u32 - 1) << 3 | 1 << 19) << u32::from(index == 0);
        stream.extend(&header.to_le_bytes()[..3]);
        stream.extend(block);
    }
    stream.push(0b11);
    stream
}
