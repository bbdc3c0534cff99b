//! The part of a file that a `Range` header asks for.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ByteRange {
    /// Both ends are included.
    Between {
        first: u64,
        last: u64,
    },
    Suffix {
        length: u64,
    },
}

impl ByteRange {
    /// `None` for anything but one well-formed range of bytes. HTTP lets a server send the whole file then.
    pub fn parse(header: &str) -> Option<Self> {
        let (unit, range) = header.split_once('=')?;
        let range = unit.eq_ignore_ascii_case("bytes").then(|| range.trim())?;
        let (first, last) = match range.split_once('-')? {
            ("", length) => {
                return Some(Self::Suffix {
                    length: length.parse().ok()?,
                });
            }
            (first, "") => (first.parse().ok()?, u64::MAX),
            (first, last) => (first.parse().ok()?, last.parse().ok()?),
        };
        (first <= last).then_some(Self::Between { first, last })
    }

    /// `None` if a file of that size has no byte in it.
    pub(super) fn within(self, size: u64) -> Option<Range<u64>> {
        let range = match self {
            Self::Between { first, last } => first..size.min(last.saturating_add(1)),
            Self::Suffix { length } => size.saturating_sub(length)..size,
        };
        (!range.is_empty()).then_some(range)
    }
}
