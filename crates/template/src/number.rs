//! Exact numbers, and how template values hold them.
//!
//! Arithmetic works on fractions, so `0.1 + 0.2` is 0.3 and `1 / 3 * 3` is 1. A result goes back to the template as an
//! integer or a float when one of those reads back as the same number, and as a [`LongNumber`] otherwise.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, Value};
use num_bigint::BigInt;
use num_rational::{BigRational, Ratio};
use num_traits::{CheckedAdd, CheckedMul, One, Signed, ToPrimitive, Zero};

use crate::language::invalid_operation;

/// Bounds both the length of a number's text and its exponent. A double's exponent is at most 324.
const MAX_DIGITS: usize = 400;
/// About 400 digits, for a result's whole part and for its denominator.
const MAX_BITS: u64 = 1330;
/// A result whose denominator outgrows [`MAX_BITS`] is rounded to this many decimals.
const FALLBACK_DECIMALS: i32 = 100;
/// Below this, 15 significant digits still hold every currency's smallest unit and the digit after it.
const FLOAT_NOISE_LIMIT: f64 = 1e10;

#[derive(Clone, Debug)]
pub(crate) struct Number {
    pub(crate) value: BigRational,
    /// Whether Python would call it a float, and so print `3.0` rather than `3`.
    pub(crate) is_float: bool,
}

impl Number {
    /// Reads a number, or text such as `"12.50"`.
    pub(crate) fn from_value(value: &Value) -> Option<Self> {
        if let Some(text) = value.as_str() {
            Self::parse(text.trim())
        } else if value.is_integer() {
            match value.as_i64() {
                Some(integer) => Some(Self::integer(integer)),
                None => Self::parse(&value.to_string()),
            }
        } else if value.is_number() {
            Self::from_float(f64::try_from(value.clone()).ok()?)
        } else {
            let long = value.downcast_object_ref::<LongNumber>()?;
            Some(long.0.clone())
        }
    }

    pub(crate) fn integer(integer: impl Into<BigInt>) -> Self {
        Self {
            value: BigRational::from_integer(integer.into()),
            is_float: false,
        }
    }

    /// Reads decimal digits with an optional sign, point and exponent.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.len() > MAX_DIGITS {
            return None;
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i32 = exponent.parse().ok()?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let unsigned = whole.strip_prefix(['+', '-']).unwrap_or(whole);
        if !is_digits(unsigned) || !is_digits(fraction) {
            return None;
        }
        if exponent.unsigned_abs() as usize > MAX_DIGITS {
            return None;
        }
        Some(Self {
            value: scaled(
                &[whole, fraction].concat(),
                exponent - fraction.len() as i32,
            )?,
            is_float: text.contains(['.', 'e', 'E']),
        })
    }

    /// Reads a float as it was written, without the noise that a sender's float arithmetic leaves after the 15th
    /// digit: 3.3449999999999998, which is `3 * 1.115` in JavaScript, is read as 3.345.
    pub(crate) fn from_float(float: f64) -> Option<Self> {
        let written = format!("{float:e}");
        if significant_digits(&written) > 15 && float.abs() < FLOAT_NOISE_LIMIT {
            let rounded = format!("{float:.14e}");
            if significant_digits(&rounded) <= 12 {
                return Self::parse(&rounded);
            }
        }
        Self::parse(&written)
    }

    /// The value of a number written in JSON or in a template, with all of its digits.
    pub(crate) fn literal(text: &str) -> Option<Value> {
        let number = Self::parse(text)?;
        if !number.is_float {
            return number.into_value().ok();
        }
        let float: f64 = text.parse().ok()?;
        match Self::parse(&format!("{float:e}")) {
            Some(shortest) if shortest.value == number.value => Some(float.into()),
            _ => number.into_value().ok(),
        }
    }

    pub(crate) fn into_value(mut self) -> Result<Value, Error> {
        if self.value.numer().bits() > self.value.denom().bits() + MAX_BITS {
            return Err(invalid_operation("the result has over 400 digits"));
        }
        if self.value.denom().bits() > MAX_BITS {
            self = self.round(FALLBACK_DECIMALS, BigRational::round);
        }
        let native = if self.is_float {
            let float = self.to_float();
            Self::from_float(float)
                .filter(|read_back| read_back.value == self.value)
                .map(|_| Value::from(float))
        } else {
            let integer = self.value.numer();
            let small = integer.to_i64().map(Value::from);
            small.or_else(|| integer.to_i128().map(Value::from))
        };
        Ok(native.unwrap_or_else(|| Value::from_object(LongNumber(self))))
    }

    /// The nearest float.
    pub(crate) fn to_float(&self) -> f64 {
        self.value.to_f64().expect("the denominator is not zero")
    }

    /// Rounds to `decimals` places. [`BigRational::round`] as the `method` takes halves away from zero.
    pub(crate) fn round(&self, decimals: i32, method: fn(&BigRational) -> BigRational) -> Self {
        let factor = BigRational::from_integer(10.into()).pow(decimals);
        Self {
            value: divide(&method(&multiply(&self.value, &factor)), &factor),
            is_float: self.is_float,
        }
    }

    /// Text with exactly `decimals` places, halves rounded away from zero. Zero has no sign.
    pub(crate) fn to_fixed(&self, decimals: usize) -> String {
        let denominator = self.value.denom();
        let shifted = self.value.numer().abs() * BigInt::from(10).pow(decimals as u32);
        let rounded: BigInt = (shifted * 2 + denominator) / (denominator * 2);
        let mut text = format!("{rounded:0width$}", width = decimals + 1);
        if decimals > 0 {
            text.insert(text.len() - decimals, '.');
        }
        if self.value.is_negative() && !rounded.is_zero() {
            text.insert(0, '-');
        }
        text
    }

    /// Text with every digit and no trailing zero. Decimals that never end are cut where a float's would be.
    pub(crate) fn to_plain(&self) -> String {
        match self.decimals() {
            Some(decimals) => self.to_fixed(decimals),
            None => self.to_float().to_string(),
        }
    }

    /// How many decimals it has, unless they never end.
    fn decimals(&self) -> Option<usize> {
        let twos = self.value.denom().trailing_zeros()?;
        let mut rest = self.value.denom() >> twos;
        let mut fives = 0;
        while (&rest % 5_u32).is_zero() {
            rest /= 5_u32;
            fives += 1;
        }
        rest.is_one().then_some(twos.max(fives) as usize)
    }
}

/// A number that neither an `i128` nor a float holds exactly.
#[derive(Debug)]
pub(crate) struct LongNumber(pub(crate) Number);

impl Object for LongNumber {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.to_plain();
        let needs_point = self.0.is_float && !text.contains('.');
        write!(formatter, "{text}{}", if needs_point { ".0" } else { "" })
    }
}

/// Whether the value is a number by type. Text that holds a number is not.
pub(crate) fn is_number(value: &Value) -> bool {
    value.is_number() || value.downcast_object_ref::<LongNumber>().is_some()
}

/// Whether text is written as amounts are, like `-12.50`. `007`, `+4520` and `1e3` may as well be codes.
pub(crate) fn is_plain_decimal(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let has_leading_zero = whole.len() > 1 && whole.starts_with('0');
    text.len() <= MAX_DIGITS
        && !has_leading_zero
        && [whole, fraction]
            .iter()
            .all(|part| !part.is_empty() && is_digits(part))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn significant_digits(scientific: &str) -> usize {
    let mantissa = scientific.split('e').next().unwrap_or_default();
    let digits = mantissa.trim_end_matches('0').bytes();
    digits.filter(u8::is_ascii_digit).count()
}

pub(crate) fn add(left: &BigRational, right: &BigRational) -> BigRational {
    in_machine_words(left, right, Ratio::checked_add).unwrap_or_else(|| left + right)
}

pub(crate) fn multiply(left: &BigRational, right: &BigRational) -> BigRational {
    in_machine_words(left, right, Ratio::checked_mul).unwrap_or_else(|| left * right)
}

/// `right` must not be zero.
pub(crate) fn divide(left: &BigRational, right: &BigRational) -> BigRational {
    multiply(left, &right.recip())
}

/// Reducing a fraction is several times faster in machine words, which hold nearly every amount.
fn in_machine_words(
    left: &BigRational,
    right: &BigRational,
    operation: fn(&Ratio<i128>, &Ratio<i128>) -> Option<Ratio<i128>>,
) -> Option<BigRational> {
    let narrow = |wide: &BigRational| {
        let numerator = wide.numer().to_i64()?;
        let denominator = wide.denom().to_i64()?;
        Some(Ratio::new_raw(numerator.into(), denominator.into()))
    };
    operation(&narrow(left)?, &narrow(right)?).map(widen)
}

fn widen(reduced: Ratio<i128>) -> BigRational {
    let (numerator, denominator) = reduced.into_raw();
    BigRational::new_raw(numerator.into(), denominator.into())
}

/// `digits` times ten to the power of `exponent`.
fn scaled(digits: &str, exponent: i32) -> Option<BigRational> {
    if let (Ok(small), -18..=0) = (digits.parse::<i64>(), exponent) {
        let denominator = 10_i128.pow(exponent.unsigned_abs());
        return Some(widen(Ratio::new(small.into(), denominator)));
    }
    let digits: BigInt = digits.parse().ok()?;
    let power = BigInt::from(10).pow(exponent.unsigned_abs());
    Some(if exponent < 0 {
        BigRational::new(digits, power)
    } else {
        BigRational::from_integer(digits * power)
    })
}
