//! What a design needs to know to lay out text in any script.

use minijinja::value::{Kwargs, Rest};
use minijinja::{Error, State, Value};
use unicode_bidi::{BidiClass, bidi_class};
use unicode_width::UnicodeWidthStr;

use super::arguments;
use crate::language::text::{charge_bytes, to_text};

/// `rtl` or `ltr`, for a `dir` attribute. `dir="auto"` goes by the first letter, and so misreads a Hebrew title that starts
/// with "Python". Text in both kinds of script is `rtl` if the `document` is, or its first letter, or most of its letters.
pub(super) fn direction(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<&'static str, Error> {
    let [document] = arguments(state, value, ["document"], &rest, &named)?;
    let text = to_text(state, value)?;
    charge_bytes(state, text.len())?;
    let letters = || {
        text.chars()
            .filter_map(|character| match bidi_class(character) {
                BidiClass::R | BidiClass::AL => Some(true),
                BidiClass::L => Some(false),
                _ => None,
            })
    };
    let right_to_left = letters()
        .filter(|is_right_to_left| *is_right_to_left)
        .count();
    let is_right_to_left = right_to_left > 0
        && (document.as_ref().and_then(Value::as_str) == Some("rtl")
            || letters().next() == Some(true)
            || right_to_left * 2 >= letters().count());
    Ok(if is_right_to_left { "rtl" } else { "ltr" })
}

/// In Latin letters: a Chinese or Japanese character counts as two.
pub(super) fn text_width(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<usize, Error> {
    let [] = arguments(state, value, [], &rest, &named)?;
    let text = to_text(state, value)?;
    charge_bytes(state, text.len())?;
    Ok(text.width())
}
