//! Text as a QR code, in an inline SVG.

use std::fmt::Write;

use fast_qr::{ECL, QRBuilder};
use minijinja::value::{Kwargs, Rest};
use minijinja::{Error, State, Value};

use super::{arguments, invalid_input};
use crate::language::text::{Escaped, charge_bytes, to_text};

/// The white border that scanners need, in modules.
const QUIET_ZONE: usize = 4;
/// Choosing a code's mask takes as long, for each module, as making this much text.
const BYTES_PER_MODULE: usize = 16;

pub(super) fn qr(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let [label, level] = arguments(state, value, ["label", "level"], &rest, &named)?;
    let level = match level.as_ref().map_or(Some("M"), Value::as_str) {
        Some("L") => ECL::L,
        Some("M") => ECL::M,
        Some("Q") => ECL::Q,
        Some("H") => ECL::H,
        _ => return Err(invalid_input("level must be L, M, Q or H")),
    };
    let text = to_text(state, value)?;
    if text.is_empty() {
        return Err(invalid_input("a QR code needs some text"));
    }
    let code = QRBuilder::new(text.as_bytes()).ecl(level).build();
    let code = code.map_err(|_| invalid_input("the text is too long for a QR code"))?;
    charge_bytes(state, code.size * code.size * BYTES_PER_MODULE)?;

    let mut path = String::new();
    for row in 0..code.size {
        let mut left = QUIET_ZONE;
        for run in code[row].chunk_by(|a, b| a.value() == b.value()) {
            let length = run.len();
            if run[0].value() {
                write!(path, "M{left} {}h{length}v1h-{length}z", row + QUIET_ZONE)?;
            }
            left += length;
        }
    }
    let side = code.size + 2 * QUIET_ZONE;
    let label = label.unwrap_or_else(|| "QR code".into());
    Ok(Value::from_safe_string(format!(
        "<svg class=\"qr\" xmlns=\"http://www.w3.org/2000/svg\" width=\"160\" height=\"160\" viewBox=\"0 0 {side} {side}\" \
         role=\"img\" aria-label=\"{}\" shape-rendering=\"crispEdges\">\
         <path fill=\"#fff\" d=\"M0 0h{side}v{side}H0z\"/><path fill=\"#000\" d=\"{path}\"/></svg>",
        Escaped(&to_text(state, &label)?)
    )))
}
