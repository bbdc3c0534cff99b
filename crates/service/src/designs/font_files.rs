//! Whether a font file is whole. A browser refuses a damaged one, and so would every render with its kit.

use std::io::{self, Read};

/// Chromium refuses a font that is larger once unpacked.
const MAX_UNPACKED_BYTES: u64 = 128 << 20;
const SFNT_HEADER_BYTES: usize = 12;
const WOFF2_HEADER_BYTES: usize = 48;
const REQUIRED_TABLES: [&[u8]; 5] = [b"cmap", b"head", b"hhea", b"hmtx", b"maxp"];
/// Tools change these two without updating their checksums.
const UNCHECKED_TABLES: [&[u8]; 2] = [b"head", b"DSIG"];

/// The big-endian number in `bytes`.
fn number(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .fold(0, |sum, byte| sum << 8 | usize::from(*byte))
}

/// For TrueType and OpenType: whether it has the tables that every font has, and each table has its checksum.
pub(super) fn is_whole_sfnt(file: &[u8]) -> bool {
    let directory = file
        .get(4..6)
        .and_then(|count| file.get(SFNT_HEADER_BYTES..SFNT_HEADER_BYTES + 16 * number(count)));
    // Each is a tag, a checksum, an offset and a length.
    let records = || directory.unwrap_or_default().chunks(16);
    let is_intact = |record: &[u8]| {
        let start = number(&record[8..12]);
        file.get(start..start + number(&record[12..]))
            .is_some_and(|table| {
                UNCHECKED_TABLES.contains(&&record[..4])
                    || checksum(table) as usize == number(&record[4..8])
            })
    };
    let has = |tag: &[u8]| records().any(|record| record.starts_with(tag));
    // Tables do not overlap, which also bounds the work.
    let total_length: usize = records().map(|record| number(&record[12..])).sum();
    total_length <= file.len() && REQUIRED_TABLES.into_iter().all(has) && records().all(is_intact)
}

fn checksum(table: &[u8]) -> u32 {
    let padded = |word: &[u8]| (number(word) << (8 * (4 - word.len()))) as u32;
    table.chunks(4).map(padded).fold(0, u32::wrapping_add)
}

/// Whether its tables unpack to the length that its directory gives.
pub(super) fn is_whole_woff2(file: &[u8]) -> bool {
    let Some((packed, length)) = woff2_tables(file) else {
        return false;
    };
    let mut unpacked = brotli_decompressor::Decompressor::new(packed, 4096).take(length + 1);
    (1..=MAX_UNPACKED_BYTES).contains(&length)
        && io::copy(&mut unpacked, &mut io::sink()).is_ok_and(|found| found == length)
}

/// The packed tables, and their length once unpacked.
fn woff2_tables(file: &[u8]) -> Option<(&[u8], u64)> {
    let (header, mut rest) = file.split_at_checked(WOFF2_HEADER_BYTES)?;
    let mut total = 0;
    for _ in 0..number(&header[12..14]) {
        let flags = *rest.split_off_first()?;
        // Common tags are given by their number in the format's list.
        let holds_outlines = match flags & 0x3f {
            0x3f => matches!(rest.split_off(..4)?, b"glyf" | b"loca"),
            known => matches!(known, 10 | 11),
        };
        let mut length = read_base128(&mut rest)?;
        // The version that means "as it is" differs for those two tables. Any other is followed by a second length.
        if flags >> 6 != if holds_outlines { 3 } else { 0 } {
            length = read_base128(&mut rest)?;
        }
        total += length;
    }
    let packed = rest.get(..number(&header[20..24]))?;
    (number(&header[8..12]) == file.len()).then_some((packed, total))
}

fn read_base128(rest: &mut &[u8]) -> Option<u64> {
    let last = rest.iter().take(5).position(|byte| *byte < 0x80)?;
    let digits = rest.split_off(..=last)?.iter();
    Some(digits.fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)))
}
