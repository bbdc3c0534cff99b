//! Decimal arithmetic, and amounts and numbers as a locale writes them.

use std::str::FromStr;

use icu_decimal::DecimalFormatter;
use icu_experimental::dimension::currency::CurrencyType;
use icu_experimental::dimension::currency::formatter::CurrencyFormatter;
use icu_experimental::provider::Baked;
use minijinja::value::{Kwargs, Rest};
use minijinja::{Error, State, Value};
use rust_decimal::{Decimal, RoundingStrategy};

use super::{arguments, invalid, locale, require};

/// Below this, 15 significant digits still hold every currency's smallest unit and the digit after it.
const FLOAT_CLEANING_LIMIT: f64 = 1e10;
const MAX_DIGITS: usize = 20;

pub(super) fn currency(
    state: &mut State,
    amount: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<String, Error> {
    let [code, tag] = arguments(state, ["code", "locale"], &rest, &named)?;
    let code = currency_code(code)?;
    let amount = round(decimal(state, amount)?, minor_digits(code));
    let formatter =
        CurrencyFormatter::try_new_symbol(locale(tag)?.into(), code, Default::default())
            .map_err(|_| invalid("this locale has no currency format"))?;
    Ok(formatter
        .format_fixed_decimal(&for_display(amount))
        .to_string())
}

pub(super) fn number(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<String, Error> {
    let [digits, tag] = arguments(state, ["digits", "locale"], &rest, &named)?;
    let value = decimal(state, value)?;
    let shown = match digits.map(|digits| digits.as_usize()) {
        None => for_display(value),
        Some(Some(digits @ ..=MAX_DIGITS)) => {
            let mut shown = for_display(round(value, digits as u32));
            shown.absolute.pad_end(-(digits as i16));
            shown
        }
        Some(_) => return Err(invalid("digits must be a whole number from 0 to 20")),
    };
    let formatter = DecimalFormatter::try_new(locale(tag)?.into(), Default::default())
        .map_err(|_| invalid("this locale has no number format"))?;
    Ok(formatter.format(&shown).to_string())
}

pub(super) fn round_currency(
    state: &mut State,
    amount: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let [code] = arguments(state, ["code"], &rest, &named)?;
    exact(Some(round(
        decimal(state, amount)?,
        minor_digits(currency_code(code)?),
    )))
}

pub(super) fn plus(state: &mut State, left: &Value, right: &Value) -> Result<Value, Error> {
    exact(decimal(state, left)?.checked_add(decimal(state, right)?))
}

pub(super) fn minus(state: &mut State, left: &Value, right: &Value) -> Result<Value, Error> {
    exact(decimal(state, left)?.checked_sub(decimal(state, right)?))
}

pub(super) fn times(state: &mut State, left: &Value, right: &Value) -> Result<Value, Error> {
    exact(decimal(state, left)?.checked_mul(decimal(state, right)?))
}

/// A number that [`decimal`] reads back as this result. Text would hold any decimal, but `+` would then join two.
fn exact(result: Option<Decimal>) -> Result<Value, Error> {
    let too_long = || invalid("the result has over 15 digits with a fraction, or over 28 without");
    let result = result.ok_or_else(too_long)?.normalize();
    if result.scale() == 0 {
        return Ok(result.mantissa().into());
    }
    let float: f64 = result
        .to_string()
        .parse()
        .expect("a decimal's own text parses");
    // Below the limit, what a float drops is far less than any currency's smallest unit.
    let is_kept = float.abs() < FLOAT_CLEANING_LIMIT || from_float(float) == Some(result);
    is_kept.then(|| float.into()).ok_or_else(too_long)
}

fn decimal(state: &mut State, value: &Value) -> Result<Decimal, Error> {
    require(state, value)?;
    let parsed = match value.as_str() {
        Some(text) => Decimal::from_str(text.trim()).ok(),
        None if value.is_integer() => Decimal::from_str(&value.to_string()).ok(),
        None if value.is_number() => f64::try_from(value.clone()).ok().and_then(from_float),
        None => None,
    };
    parsed.ok_or_else(|| {
        invalid("expected a number, or text such as \"12.50\", of 28 digits at most")
    })
}

/// Reads a float as it was written. Like a spreadsheet, it drops the noise that float arithmetic leaves after the
/// 15th digit, so `3 * 1.115` is 3.345 and not 3.3449999999999998.
fn from_float(float: f64) -> Option<Decimal> {
    let written = Decimal::from_str(&float.to_string()).ok()?;
    if float.abs() < FLOAT_CLEANING_LIMIT && written.mantissa().abs() >= 10_i128.pow(15) {
        return written.round_sf(15);
    }
    Some(written)
}

fn round(value: Decimal, digits: u32) -> Decimal {
    value.round_dp_with_strategy(digits, RoundingStrategy::MidpointAwayFromZero)
}

/// Normalising drops trailing zeros, and the sign of a zero.
fn for_display(value: Decimal) -> icu_decimal::input::Decimal {
    value
        .normalize()
        .to_string()
        .parse()
        .expect("a decimal's own text parses")
}

fn currency_code(code: Option<Value>) -> Result<CurrencyType, Error> {
    let code = code.as_ref().map_or(Some("USD"), Value::as_str);
    code.and_then(|code| code.parse().ok())
        .ok_or_else(|| invalid("code must be three letters, such as USD or EUR"))
}

fn minor_digits(code: CurrencyType) -> u32 {
    Baked::SINGLETON_CURRENCY_FRACTIONS_V1
        .resolve(code)
        .digits
        .into()
}
