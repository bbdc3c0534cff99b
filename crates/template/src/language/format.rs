//! Python's two kinds of format string: `"%.2f" % x` and `"{:,.2f}".format(x)`.
//!
//! MiniJinja has both, but in floats, where 1.005 rounds to 1.00. It is used here only for bases and exponents.

use minijinja::formatting::{self, FormatStyle};
use minijinja::{Error, ErrorKind, State, Value};
use num_rational::BigRational;

use super::arithmetic::operand;
use super::text::{self, Align, Escaped};
use super::{invalid_operation, require_defined, type_name};
use crate::number::{Number, is_number};

/// The cost of one field, in instructions.
const FIELD_FUEL: u64 = 8;
const DEFAULT_PRECISION: usize = 6;
const MAX_NUMBER_PRECISION: usize = 400;

/// How one value is written.
#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<Align>,
    /// What goes before a number that is not negative.
    positive_sign: Option<char>,
    alternate: bool,
    zero_padded: bool,
    width: usize,
    group_separator: Option<char>,
    precision: Option<usize>,
    conversion: Option<char>,
}

/// `template % arguments`, and the `format` filter.
pub(crate) fn printf(
    state: &mut State,
    template: &Value,
    arguments: &[Value],
) -> Result<Value, Error> {
    let source = text::to_text(state, template)?;
    let mut cursor = Cursor(&source);
    let mut output = String::new();
    let mut positional = arguments.iter();
    let mut uses_names = false;
    while let Some(literal) = cursor.until('%') {
        output.push_str(literal);
        if cursor.skip('%') {
            output.push('%');
            continue;
        }
        let mut value = if cursor.skip('(') {
            uses_names = true;
            let name = cursor.until(')').ok_or_else(malformed)?;
            let named = arguments.first().ok_or_else(too_few_values)?;
            named_value(named, name)?
        } else {
            positional.next().ok_or_else(too_few_values)?.clone()
        };
        let spec = Spec::parse_printf(&mut cursor)?;
        if let (Some('d'), Some(number)) = (spec.conversion, operand(&value)) {
            value = number.round(0, BigRational::trunc).into_value()?;
        }
        spec.write(state, &value, template.is_safe(), &mut output)?;
    }
    if !uses_names && positional.next().is_some() {
        return Err(invalid_operation(
            "the format string has fewer fields than values",
        ));
    }
    Ok(text::with_safety_of(template, output + cursor.0))
}

/// `template.format(arguments)`.
pub(super) fn str_format(
    state: &mut State,
    template: &Value,
    arguments: &[Value],
) -> Result<Value, Error> {
    let (named, positional) = match arguments.split_last() {
        Some((last, rest)) if last.is_kwargs() => (Some(last), rest),
        _ => (None, arguments),
    };
    let mut next_index = 0..;
    let mut look_up = |field: &str| {
        let mut path = field.split(['.', '[']).map(|key| key.trim_end_matches(']'));
        let first = path.next().unwrap_or_default();
        let index = match first {
            "" => next_index.next(),
            _ => first.parse().ok(),
        };
        let root = match index {
            Some(index) => positional.get(index).ok_or_else(too_few_values)?.clone(),
            None => named_value(named.ok_or_else(too_few_values)?, first)?,
        };
        path.try_fold(root, |outer, key| named_value(&outer, key))
    };

    let mut cursor = Cursor(template.as_str().unwrap_or_default());
    let mut output = String::new();
    while let Some(literal) = cursor.until('{') {
        output.push_str(&literal.replace("}}", "}"));
        if cursor.skip('{') {
            output.push('{');
            continue;
        }
        let field = cursor.field().ok_or_else(malformed)?;
        let (name, spec) = field.split_once(':').unwrap_or((field, ""));
        let value = look_up(name.trim_end_matches("!s"))?;
        // A spec may hold fields of its own, as in `{:.{}f}`.
        let mut spec_cursor = Cursor(spec);
        let mut spec = String::new();
        while let Some(literal) = spec_cursor.until('{') {
            let inner = look_up(spec_cursor.until('}').ok_or_else(malformed)?)?;
            spec = spec + literal + &text::to_text(state, &inner)?;
        }
        let spec = Spec::parse_braces(&(spec + spec_cursor.0))?;
        spec.write(state, &value, template.is_safe(), &mut output)?;
    }
    output.push_str(&cursor.0.replace("}}", "}"));
    Ok(text::with_safety_of(template, output))
}

fn named_value(container: &Value, key: &str) -> Result<Value, Error> {
    let value = container.get_item(&key.parse::<usize>().map_or(key.into(), Value::from))?;
    if value.is_undefined() {
        let reason = "a field of the format string is undefined";
        return Err(Error::new(ErrorKind::UndefinedError, reason));
    }
    Ok(value)
}

impl Spec {
    /// Reads `[flags][width][.precision]conversion`.
    fn parse_printf(cursor: &mut Cursor) -> Result<Self, Error> {
        let mut spec = Self {
            align: Some(Align::Right),
            ..Self::default()
        };
        while let Some(flag) = cursor.one_of("-+ #0") {
            match flag {
                '-' => spec.align = Some(Align::Left),
                '#' => spec.alternate = true,
                '0' => spec.zero_padded = true,
                sign => spec.positive_sign = spec.positive_sign.max(Some(sign)),
            }
        }
        spec.width = cursor.count();
        spec.precision = cursor.skip('.').then(|| cursor.count());
        cursor.one_of("hlL");
        spec.conversion = match cursor.one_of("sdiufFeEgGxXoc").ok_or_else(malformed)? {
            'i' | 'u' => Some('d'),
            other => Some(other),
        };
        spec.zero_padded &= spec.align != Some(Align::Left) && spec.conversion != Some('s');
        Ok(spec)
    }

    /// Reads `[[fill]align][sign][#][0][width][separator][.precision][conversion]`.
    fn parse_braces(text: &str) -> Result<Self, Error> {
        let mut cursor = Cursor(text);
        let mut spec = Self::default();
        if text.chars().nth(1).is_some_and(|next| "<^>".contains(next)) {
            spec.fill = cursor.any();
        }
        spec.align = cursor.one_of("<^>").map(|align| match align {
            '<' => Align::Left,
            '^' => Align::Center,
            _ => Align::Right,
        });
        spec.positive_sign = cursor.one_of("+- ").filter(|sign| *sign != '-');
        spec.alternate = cursor.skip('#');
        if cursor.skip('0') {
            spec.fill.get_or_insert('0');
            spec.zero_padded = spec.align.is_none();
        }
        spec.width = cursor.count();
        spec.group_separator = cursor.one_of(",_");
        spec.precision = cursor.skip('.').then(|| cursor.count());
        spec.conversion = cursor.one_of("sdfFeEgGxXobc%");
        cursor.0.is_empty().then_some(spec).ok_or_else(malformed)
    }

    fn write(
        &self,
        state: &mut State,
        value: &Value,
        escape: bool,
        output: &mut String,
    ) -> Result<(), Error> {
        require_defined(state, value)?;
        state.consume_fuel(FIELD_FUEL)?;
        text::check_fuel_covers(state, output.len().saturating_add(self.width))?;
        let is_numeric = match self.conversion {
            Some('s') => false,
            Some(_) => true,
            None => {
                let has_number_flags = self.group_separator.or(self.positive_sign).is_some();
                is_number(value)
                    || has_number_flags
                    || (self.zero_padded && operand(value).is_some())
            }
        };
        let (body, default_align) = if is_numeric {
            (self.signed_number(value)?, Align::Right)
        } else {
            let text = text::to_text(state, value)?;
            let kept = text.chars().take(self.precision.unwrap_or(usize::MAX));
            (kept.collect(), Align::Left)
        };
        let align = self.align.unwrap_or(default_align);
        let padded = text::pad(state, &body, self.width, self.fill.unwrap_or(' '), align)?;
        if escape && !value.is_safe() {
            output.push_str(&Escaped(&padded).to_string());
        } else {
            output.push_str(&padded);
        }
        Ok(())
    }

    fn signed_number(&self, value: &Value) -> Result<String, Error> {
        let number = operand(value).ok_or_else(|| {
            invalid_operation(format!(
                "the format needs a number, or text such as \"12.50\", and was given {}",
                type_name(value)
            ))
        })?;
        let digits = self.digits(value, number)?;
        let (sign, unsigned) = match digits.strip_prefix('-') {
            Some(unsigned) => (Some('-'), unsigned),
            None => (self.positive_sign, digits.trim_start_matches('+')),
        };
        let mut text: String = sign.into_iter().collect();
        let has_base_prefix =
            self.alternate && matches!(self.conversion, Some('x' | 'X' | 'o' | 'b'));
        let (prefix, unsigned) = unsigned.split_at(if has_base_prefix { 2 } else { 0 });
        text.push_str(prefix);

        let whole_length = unsigned.bytes().take_while(u8::is_ascii_digit).count();
        let (whole, rest) = unsigned.split_at(whole_length);
        let min_length = if self.zero_padded {
            self.width.saturating_sub(text.len() + rest.len())
        } else {
            0
        };
        text.push_str(&group(whole, self.group_separator, min_length));
        Ok(text + rest)
    }

    fn digits(&self, value: &Value, mut number: Number) -> Result<String, Error> {
        if self.precision > Some(MAX_NUMBER_PRECISION) {
            return Err(invalid_operation("the format's precision is over 400"));
        }
        let precision = self.precision.unwrap_or(DEFAULT_PRECISION);
        match self.conversion {
            Some('f' | 'F') => Ok(number.to_fixed(precision)),
            Some('%') => {
                number.value *= BigRational::from_integer(100.into());
                Ok(number.to_fixed(precision) + "%")
            }
            Some('d' | 'x' | 'X' | 'o' | 'b' | 'c') if !number.value.is_integer() => {
                Err(invalid_operation("the format needs a whole number"))
            }
            Some('d') => Ok(number.to_fixed(0)),
            None if self.precision.is_none() => Ok(match value.as_str() {
                Some(text) => text.trim().to_owned(),
                None => number.into_value()?.to_string(),
            }),
            conversion => {
                let flag = if self.alternate { "#" } else { "" };
                let (precision, native) = match conversion {
                    Some('x' | 'X' | 'o' | 'b' | 'c') => {
                        let integer = Number::integer(number.value.to_integer());
                        (String::new(), integer.into_value()?)
                    }
                    _ => (format!(".{precision}"), number.to_float().into()),
                };
                let conversion: String = conversion.into_iter().collect();
                let field = format!("{{:{flag}{precision}{conversion}}}");
                formatting::format(FormatStyle::StrFormat, &field, &[native])
            }
        }
    }
}

/// Puts a separator between thousands, and zeros in front up to `min_length`.
fn group(digits: &str, separator: Option<char>, min_length: usize) -> String {
    let mut reversed = String::new();
    let mut remaining = digits.chars().rev();
    for index in 0.. {
        let digit = remaining.next();
        if digit.is_none() && reversed.len() >= min_length {
            break;
        }
        if index > 0 && index % 3 == 0 {
            reversed.extend(separator);
        }
        reversed.push(digit.unwrap_or('0'));
    }
    reversed.chars().rev().collect()
}

/// The part of a format string that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    /// The text before the next `delimiter`, which is consumed too.
    fn until(&mut self, delimiter: char) -> Option<&'a str> {
        let (before, after) = self.0.split_once(delimiter)?;
        self.0 = after;
        Some(before)
    }

    /// The text before the `}` that closes an open field.
    fn field(&mut self) -> Option<&'a str> {
        let mut depth = 1;
        let end = self.0.find(|character| {
            depth += i32::from(character == '{') - i32::from(character == '}');
            depth == 0
        })?;
        let field = &self.0[..end];
        self.0 = &self.0[end + 1..];
        Some(field)
    }

    fn any(&mut self) -> Option<char> {
        let next = self.0.chars().next()?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }

    fn one_of(&mut self, choices: &str) -> Option<char> {
        let is_next = self.0.starts_with(|next| choices.contains(next));
        is_next.then(|| self.any())?
    }

    fn skip(&mut self, expected: char) -> bool {
        self.0.starts_with(expected) && self.any().is_some()
    }

    /// A run of digits, or 0 if there is none.
    fn count(&mut self) -> usize {
        let mut count = 0_usize;
        while let Some(digit) = self.one_of("0123456789").and_then(|next| next.to_digit(10)) {
            count = count.saturating_mul(10).saturating_add(digit as usize);
        }
        count
    }
}

fn malformed() -> Error {
    invalid_operation("the format string is not valid")
}

fn too_few_values() -> Error {
    invalid_operation("the format string has more fields than values")
}
