//! A position in a list, as callers see it.

use crate::Seq;

pub fn write(position: impl Seq) -> String {
    let position: i64 = position.into();
    format!("c{position:016x}")
}

/// `None` for anything that [`write`] does not give.
pub fn read<S: Seq>(cursor: &str) -> Option<S> {
    let position = S::from(i64::from_str_radix(cursor.strip_prefix('c')?, 16).ok()?);
    (write(position) == cursor).then_some(position)
}
