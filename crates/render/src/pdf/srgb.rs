//! An ICC profile (version 2) of sRGB, in which Chromium gives every colour. PDF/A needs one in the file.

const HEADER_BYTES: usize = 128;
const TAG_ENTRY_BYTES: usize = 12;
const CURVE_POINTS: u16 = 256;
/// The white of the profile connection space, to which the primaries below are adapted.
const D50: [f64; 3] = [0.9642, 1.0, 0.8249];

pub(super) const NAME: &str = "sRGB IEC61966-2.1";

pub(super) fn profile() -> Vec<u8> {
    let tags: [(&[&[u8; 4]], Vec<u8>); 7] = [
        (&[b"desc"], description()),
        (&[b"cprt"], b"text\0\0\0\0No copyright\0".to_vec()),
        (&[b"wtpt"], colour([0.95045, 1.0, 1.08905])),
        (&[b"rXYZ"], colour([0.43607, 0.22249, 0.01392])),
        (&[b"gXYZ"], colour([0.38515, 0.71687, 0.09708])),
        (&[b"bXYZ"], colour([0.14307, 0.06061, 0.71410])),
        (&[b"rTRC", b"gTRC", b"bTRC"], curve()),
    ];
    let count: usize = tags.iter().map(|(names, _)| names.len()).sum();
    let start = HEADER_BYTES + 4 + count * TAG_ENTRY_BYTES;
    let mut table = number(count).to_vec();
    let mut data = Vec::new();
    for (names, content) in tags {
        for name in names {
            table.extend([**name, number(start + data.len()), number(content.len())].concat());
        }
        data.extend(content);
        data.resize(data.len().next_multiple_of(4), 0);
    }

    let mut header = [0; HEADER_BYTES];
    header[..4].copy_from_slice(&number(start + data.len()));
    header[8..24].copy_from_slice(b"\x02\x10\0\0mntrRGB XYZ ");
    // Its date: 2000-01-01.
    header[24..30].copy_from_slice(&[0x07, 0xd0, 0, 1, 0, 1]);
    header[36..40].copy_from_slice(b"acsp");
    header[68..80].copy_from_slice(&colour(D50)[8..]);
    [&header[..], &table, &data].concat()
}

fn number(value: usize) -> [u8; 4] {
    (value as u32).to_be_bytes()
}

fn colour(xyz: [f64; 3]) -> Vec<u8> {
    let fixed_point = xyz.map(|value| number((value * 65536.0).round() as usize));
    [b"XYZ \0\0\0\0", fixed_point.as_flattened()].concat()
}

/// The name in ASCII, then the empty places for it in Unicode and in ScriptCode.
fn description() -> Vec<u8> {
    [
        &b"desc\0\0\0\0"[..],
        &number(NAME.len() + 1),
        NAME.as_bytes(),
        &[0; 79],
    ]
    .concat()
}

fn curve() -> Vec<u8> {
    let mut curve = [&b"curv\0\0\0\0"[..], &number(CURVE_POINTS.into())].concat();
    for point in 0..CURVE_POINTS {
        let encoded = f64::from(point) / f64::from(CURVE_POINTS - 1);
        let linear = if encoded <= 0.04045 {
            encoded / 12.92
        } else {
            ((encoded + 0.055) / 1.055).powf(2.4)
        };
        curve.extend(((linear * 65535.0).round() as u16).to_be_bytes());
    }
    curve
}
