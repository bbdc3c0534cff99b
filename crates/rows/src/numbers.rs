//! Numbers as spreadsheets show them, rewritten as JSON with every digit kept.

use renderhook_model::string_enum;

use crate::currency;

string_enum! {
    /// What comes before a number's fraction.
    pub enum DecimalMark {
        Point = "point",
        Comma = "comma",
    }
}

const MINUS_SIGNS: [char; 2] = ['-', '\u{2212}'];
/// Besides the point or comma that is not the decimal mark.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// `None` if it is not a number that is written with this mark.
pub(crate) fn read(text: &str, mark: DecimalMark) -> Option<String> {
    let (decimal, group) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let (sign, text) = split_sign(text);
    let (digits, exponent) = match text.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, format!("e{}", exponent.parse::<i16>().ok()?)),
        None => (text, String::new()),
    };
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    let groups: Vec<_> = whole
        .split(|c| c == group || GROUP_MARKS.contains(&c))
        .collect();
    let is_grouped_properly = match &groups[..] {
        // India groups by two, after the first three.
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3
        }
        _ => true,
    };
    let whole = groups.concat();
    let all_digits = [&whole, fraction].concat();
    if !is_grouped_properly
        || all_digits.is_empty()
        || !all_digits.bytes().all(|byte| byte.is_ascii_digit())
    {
        return None;
    }
    let whole = Some(whole.trim_start_matches('0'))
        .filter(|it| !it.is_empty())
        .unwrap_or("0");
    // So that a column shown with two decimals gives the same data as one shown with none.
    let fraction = fraction.trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{sign}{whole}{point}{fraction}{exponent}"))
}

/// Accountants write a negative number in brackets, and some systems put the minus last.
fn split_sign(text: &str) -> (&str, &str) {
    let text = without_currency(text);
    let negated = text
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
        .or(text.strip_prefix(MINUS_SIGNS))
        .or(text.strip_suffix(MINUS_SIGNS));
    match negated {
        Some(rest) => ("-", without_currency(rest)),
        None => ("", without_currency(text.strip_prefix('+').unwrap_or(text))),
    }
}

fn without_currency(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || currency::is_sign(c))
}
