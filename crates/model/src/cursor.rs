//! A place in a list, as callers see it.

use crate::Seq;

pub fn write(position: Seq) -> String {
    format!("c{position:016x}")
}

/// `None` for anything that [`write`] does not give.
pub fn read(cursor: &str) -> Option<Seq> {
    let position = Seq::from_str_radix(cursor.strip_prefix('c')?, 16).ok()?;
    (write(position) == cursor).then_some(position)
}
