//! Filters and tests on numbers. Each is exact, and takes text such as `"12.50"` too.

use icu_decimal::DecimalFormatter;
use minijinja::value::{Kwargs, Rest, ValueKind};
use minijinja::{Environment, Error, State, Value};
use num_rational::BigRational;
use num_traits::{Signed, Zero};

use super::{FORMATTING_FUEL, arguments, flag, invalid_input, locale};
use crate::language::arithmetic::{Operator, operand};
use crate::language::{invalid_operation, require_defined};
use crate::number::{Number, is_number};

const MAX_DECIMAL_PLACES: u8 = 20;
const MAX_ROUND_PRECISION: i32 = 400;

pub(super) fn register(environment: &mut Environment) {
    for (name, operator) in [
        ("plus", Operator::Add),
        ("minus", Operator::Subtract),
        ("times", Operator::Multiply),
    ] {
        environment.add_filter(
            name,
            move |state: &mut State, left: &Value, right: &Value| {
                let left = amount(state, left)?;
                let right = amount(state, right)?;
                without_trailing_zeros(operator.on_numbers(state, &left, &right)?)
            },
        );
    }
    environment.add_filter("number", number);
    environment.add_filter("round", round);
    environment.add_filter("abs", abs);
    environment.add_filter("int", int);
    environment.add_filter("float", float);
    environment.add_filter("filesizeformat", file_size);

    environment.add_test("number", |value: &Value| {
        is_number(value) || value.kind() == ValueKind::Bool
    });
    for (name, is_float) in [("float", true), ("integer", false), ("int", false)] {
        environment.add_test(name, move |value: &Value| {
            is_number(value) && operand(value).is_some_and(|number| number.is_float == is_float)
        });
    }
    environment.add_test("divisibleby", is_divisible);
    environment.add_test("even", |state: &mut State, value: &Value| {
        is_divisible(state, value, &2.into())
    });
    environment.add_test("odd", |state: &mut State, value: &Value| {
        let next = Operator::Add.apply(state, value, &1.into())?;
        is_divisible(state, &next, &2.into())
    });
}

fn number(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<String, Error> {
    let [digits, tag] = arguments(state, value, ["digits", "locale"], &rest, &named)?;
    state.consume_fuel(FORMATTING_FUEL)?;
    let number = amount(state, value)?;
    let text = match digits {
        Some(digits) => number.to_fixed(decimal_places(&digits)?.into()),
        None => number.to_plain(),
    };
    let formatter = DecimalFormatter::try_new(locale::parse(tag)?.into(), Default::default())
        .map_err(|_| invalid_input("this locale has no number format"))?;
    Ok(formatter.format(&to_icu(&text)?).to_string())
}

fn round(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let [precision, method] = arguments(state, value, ["precision", "method"], &rest, &named)?;
    state.consume_fuel(FORMATTING_FUEL)?;
    let precision = precision.map_or(Ok(0), i32::try_from)?;
    let method = match method.as_ref().map_or(Some("common"), Value::as_str) {
        Some("common") => BigRational::round,
        Some("ceil") => BigRational::ceil,
        Some("floor") => BigRational::floor,
        _ => return Err(invalid_input("method must be common, ceil or floor")),
    };
    let precision = precision.clamp(-MAX_ROUND_PRECISION, MAX_ROUND_PRECISION);
    amount(state, value)?.round(precision, method).into_value()
}

fn abs(state: &mut State, value: &Value) -> Result<Value, Error> {
    let mut number = amount(state, value)?;
    number.value = number.value.abs();
    number.into_value()
}

fn int(state: &mut State, value: &Value, rest: Rest<Value>, named: Kwargs) -> Result<Value, Error> {
    let [default, base] = arguments(state, value, ["default", "base"], &rest, &named)?;
    let base = base.map_or(Ok(10), u32::try_from)?;
    if base != 10 && value.as_str().is_some() {
        let no_names = Kwargs::from_iter::<[(&str, Value); 0]>([]);
        return minijinja::filters::int(state, value, default, Some(base), no_names);
    }
    match operand(value) {
        Some(number) => Number::integer(number.value.to_integer()).into_value(),
        None => conversion_default(value, default, 0.into()),
    }
}

fn float(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let [default] = arguments(state, value, ["default"], &rest, &named)?;
    match operand(value) {
        Some(mut number) => {
            number.is_float = true;
            number.into_value()
        }
        None => conversion_default(value, default, 0.0.into()),
    }
}

/// Jinja2 turns anything unreadable into zero. Here only null does, so that `"1,200"` is not billed as nothing.
fn conversion_default(value: &Value, default: Option<Value>, zero: Value) -> Result<Value, Error> {
    let is_absent = value.is_none() || value.is_undefined();
    default.or(is_absent.then_some(zero)).ok_or_else(|| {
        invalid_operation("the value is not a number, and the filter was given no default")
    })
}

fn file_size(
    state: &mut State,
    value: &Value,
    rest: Rest<Value>,
    named: Kwargs,
) -> Result<String, Error> {
    let [binary] = arguments(state, value, ["binary"], &rest, &named)?;
    let bytes = amount(state, value)?.to_float();
    Ok(minijinja_contrib::filters::filesizeformat(
        bytes,
        Some(flag(binary)),
    ))
}

fn is_divisible(state: &mut State, value: &Value, divisor: &Value) -> Result<bool, Error> {
    let value = amount(state, value)?;
    let divisor = amount(state, divisor)?;
    let remainder = Operator::Remainder.on_numbers(state, &value, &divisor)?;
    Ok(remainder.value.is_zero())
}

pub(super) fn amount(state: &mut State, value: &Value) -> Result<Number, Error> {
    require_defined(state, value)?;
    Number::from_value(value)
        .ok_or_else(|| invalid_input("expected a number, or text such as \"12.50\""))
}

/// A whole result becomes an integer, so that it prints as `6` and not as `6.0`.
pub(super) fn without_trailing_zeros(mut number: Number) -> Result<Value, Error> {
    number.is_float = !number.value.is_integer();
    number.into_value()
}

pub(super) fn decimal_places(digits: &Value) -> Result<u8, Error> {
    u8::try_from(digits.clone())
        .ok()
        .filter(|places| *places <= MAX_DECIMAL_PLACES)
        .ok_or_else(|| invalid_input("digits must be a whole number from 0 to 20"))
}

pub(super) fn to_icu(text: &str) -> Result<icu_decimal::input::Decimal, Error> {
    text.parse()
        .map_err(|_| invalid_input("the number is out of range"))
}
