//! The arithmetic operators: exact on numbers and on text that holds one, and as in Python on other text and lists.

use minijinja::value::{Tuple, ValueKind};
use minijinja::{Environment, Error, State, Value};
use num_traits::{ToPrimitive, Zero};

use super::collections::{List, is_list};
use super::{format, invalid_operation, require_defined, text, type_name};
use crate::number::{self, Number, is_plain_decimal};

pub(super) const NEGATE: &str = "unary-";
pub(super) const CONCATENATE: &str = "~";

/// The cost of an operation on fractions, in instructions.
const FRACTION_FUEL: u64 = 4;
/// A power with more bits than this is computed in floats.
const MAX_EXACT_POWER_BITS: u64 = 16_384;
/// Copying a list's item takes a fraction of an instruction's time.
const ITEMS_PER_FUEL: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

pub(super) fn register(environment: &mut Environment) {
    for operator in [
        Operator::Add,
        Operator::Subtract,
        Operator::Multiply,
        Operator::Divide,
        Operator::FloorDivide,
        Operator::Remainder,
        Operator::Power,
    ] {
        environment.add_filter(
            operator.symbol(),
            move |state: &mut State, left: &Value, right: &Value| {
                operator.apply(state, left, right)
            },
        );
    }
    environment.add_filter(NEGATE, |state: &mut State, value: &Value| {
        Operator::Subtract.apply(state, &Value::from(0), value)
    });
    environment.add_filter(CONCATENATE, concatenate);
}

impl Operator {
    pub(super) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::FloorDivide => "//",
            Self::Remainder => "%",
            Self::Power => "**",
        }
    }

    pub(crate) fn apply(
        self,
        state: &mut State,
        left: &Value,
        right: &Value,
    ) -> Result<Value, Error> {
        if let Some(result) = self.on_small_integers(left, right) {
            return Ok(result.into());
        }
        require_defined(state, left)?;
        require_defined(state, right)?;
        if let (Self::Add, Some(first), Some(second)) = (self, left.as_str(), right.as_str()) {
            if !is_plain_decimal(first) || !is_plain_decimal(second) {
                return concatenate(state, left, right);
            }
            if !first.contains('.') && !second.contains('.') {
                return Err(invalid_operation(
                    "+ is ambiguous between two whole numbers in text: add them with plus, or join them with ~",
                ));
            }
        }
        match (self, operand(left), operand(right)) {
            (_, Some(left), Some(right)) => self.on_numbers(state, &left, &right)?.into_value(),
            (Self::Add, None, None) if is_list(left) && is_list(right) => {
                repeat_items(state, &[left, right], 1)
            }
            (Self::Multiply, None, Some(count)) if !count.is_float && is_repeatable(left) => {
                repeat(state, left, &count)
            }
            (Self::Multiply, Some(count), None) if !count.is_float && is_repeatable(right) => {
                repeat(state, right, &count)
            }
            (Self::Remainder, None, _) if left.as_str().is_some() => {
                let arguments = if right.is_tuple() {
                    right.try_iter()?.collect()
                } else {
                    vec![right.clone()]
                };
                format::printf(state, left, &arguments)
            }
            (_, None, _) => Err(self.not_a_number(left)),
            (_, _, None) => Err(self.not_a_number(right)),
        }
    }

    /// Counters and indexes need no fractions.
    fn on_small_integers(self, left: &Value, right: &Value) -> Option<i64> {
        if !left.is_integer() || !right.is_integer() {
            return None;
        }
        let left = left.as_i64()?;
        let right = right.as_i64()?;
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::FloorDivide if right > 0 => Some(left.div_euclid(right)),
            Self::Remainder if right > 0 => Some(left.rem_euclid(right)),
            _ => None,
        }
    }

    pub(crate) fn on_numbers(
        self,
        state: &State,
        left: &Number,
        right: &Number,
    ) -> Result<Number, Error> {
        state.consume_fuel(FRACTION_FUEL)?;
        let is_float = left.is_float || right.is_float || self == Self::Divide;
        let quotient = || {
            if right.value.is_zero() {
                return Err(invalid_operation("division by zero"));
            }
            Ok(number::divide(&left.value, &right.value))
        };
        let value = match self {
            Self::Add => number::add(&left.value, &right.value),
            Self::Subtract => number::add(&left.value, &-&right.value),
            Self::Multiply => number::multiply(&left.value, &right.value),
            Self::Divide => quotient()?,
            Self::FloorDivide => quotient()?.floor(),
            Self::Remainder => &left.value - quotient()?.floor() * &right.value,
            Self::Power => return power(left, right),
        };
        Ok(Number { value, is_float })
    }

    fn not_a_number(self, value: &Value) -> Error {
        invalid_operation(format!(
            "{} needs numbers, or text such as \"12.50\", and was given {}",
            self.symbol(),
            type_name(value)
        ))
    }
}

/// As in Python, true counts as 1.
pub(crate) fn operand(value: &Value) -> Option<Number> {
    if value.kind() == ValueKind::Bool {
        return Some(Number::integer(u8::from(value.is_true())));
    }
    Number::from_value(value)
}

fn power(base: &Number, exponent: &Number) -> Result<Number, Error> {
    let base_bits = base.value.numer().bits().max(base.value.denom().bits());
    let exact_exponent = exponent.value.to_i32().filter(|whole| {
        exponent.value.is_integer()
            && base_bits * u64::from(whole.unsigned_abs()) <= MAX_EXACT_POWER_BITS
    });
    match exact_exponent {
        Some(..0) if base.value.is_zero() => Err(invalid_operation("division by zero")),
        Some(whole) => Ok(Number {
            value: base.value.pow(whole),
            is_float: base.is_float || exponent.is_float || whole < 0,
        }),
        None => Number::from_float(base.to_float().powf(exponent.to_float()))
            .ok_or_else(|| invalid_operation("the power is out of range")),
    }
}

fn concatenate(state: &mut State, left: &Value, right: &Value) -> Result<Value, Error> {
    text::join(state, &[left.clone(), right.clone()], &Value::from(""))
}

fn is_repeatable(value: &Value) -> bool {
    value.as_str().is_some() || is_list(value)
}

fn repeat(state: &mut State, value: &Value, count: &Number) -> Result<Value, Error> {
    let count = count.to_float() as usize;
    let Some(part) = value.as_str() else {
        return repeat_items(state, &[value], count);
    };
    text::charge_bytes(state, part.len().saturating_mul(count))?;
    Ok(text::with_safety_of(value, part.repeat(count)))
}

/// The items of all the lists, `count` times over.
fn repeat_items(state: &State, lists: &[&Value], count: usize) -> Result<Value, Error> {
    let mut items = Vec::new();
    for list in lists {
        for item in list.try_iter()?.checked() {
            items.push(item?);
        }
    }
    let length = items.len().saturating_mul(count);
    state.consume_fuel((length / ITEMS_PER_FUEL) as u64)?;
    if count != 1 {
        items = items.iter().cycle().take(length).cloned().collect();
    }
    Ok(if lists[0].is_tuple() {
        Tuple::from(items).into()
    } else {
        List::value(items)
    })
}
