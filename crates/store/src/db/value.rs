//! Values on their way into a statement and out of a row. Only integers, text and bytes are stored.

use std::{borrow::Cow, str::FromStr};

use bytes::Bytes;
use renderhook_model::Time;

use crate::{Error, Result};

/// A null has a type too, since PostgreSQL is told each parameter's type and need not guess.
#[derive(Clone)]
pub(crate) enum Value<'a> {
    Int(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Blob(Option<&'a [u8]>),
}

pub(crate) trait Param<'a> {
    const NULL: Value<'static>;
    fn into_value(self) -> Value<'a>;
}

macro_rules! impl_param {
    ($($type:ty => $variant:ident($convert:expr),)*) => {$(
        impl<'a> Param<'a> for $type {
            const NULL: Value<'static> = Value::$variant(None);
            fn into_value(self) -> Value<'a> {
                Value::$variant(Some($convert(self)))
            }
        }
    )*};
}

impl_param! {
    i64 => Int(i64::from),
    bool => Int(i64::from),
    Time => Int(|time: Time| time.0),
    &'a str => Text(Cow::Borrowed),
    &'a String => Text(Cow::from),
    String => Text(Cow::Owned),
    &'a [u8] => Blob(std::convert::identity),
}

impl<'a, T: Param<'a>> Param<'a> for Option<T> {
    const NULL: Value<'static> = T::NULL;
    fn into_value(self) -> Value<'a> {
        self.map_or(T::NULL, T::into_value)
    }
}

/// `$1`, `$2`… of one statement, or one row of many.
macro_rules! params {
    ($($value:expr),* $(,)?) => { [$($crate::db::Param::into_value($value)),*] };
}
pub(crate) use params;

pub(crate) enum Cell {
    Null,
    Int(i64),
    Text(String),
    Blob(Vec<u8>),
}

impl Cell {
    pub(super) fn as_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Int(None),
            Self::Int(number) => number.into_value(),
            Self::Text(text) => text.into_value(),
            Self::Blob(bytes) => bytes.as_slice().into_value(),
        }
    }
}

pub(crate) trait FromCell: Sized {
    fn from_cell(cell: Cell) -> Option<Self>;
}

macro_rules! impl_from_cell {
    ($($type:ty => $variant:ident($convert:expr),)*) => {$(
        impl FromCell for $type {
            fn from_cell(cell: Cell) -> Option<Self> {
                match cell {
                    Cell::$variant(value) => Some($convert(value)),
                    _ => None,
                }
            }
        }
    )*};
}

impl_from_cell! {
    i64 => Int(i64::from),
    bool => Int(|value| value != 0),
    Time => Int(Time),
    String => Text(String::from),
    Vec<u8> => Blob(Vec::from),
    Bytes => Blob(Bytes::from),
}

impl<T: FromCell> FromCell for Option<T> {
    fn from_cell(cell: Cell) -> Option<Self> {
        match cell {
            Cell::Null => Some(None),
            cell => T::from_cell(cell).map(Some),
        }
    }
}

/// Gives up its columns from left to right.
pub(crate) struct Row(pub(crate) std::vec::IntoIter<Cell>);

impl Row {
    pub(crate) fn take<T: FromCell>(&mut self) -> Result<T> {
        self.0
            .next()
            .and_then(T::from_cell)
            .ok_or_else(unexpected::<T>)
    }

    /// For ids and words.
    pub(crate) fn parse<T: FromStr>(&mut self) -> Result<T> {
        self.parse_optional()?.ok_or_else(unexpected::<T>)
    }

    pub(crate) fn parse_optional<T: FromStr>(&mut self) -> Result<Option<T>> {
        self.take::<Option<String>>()?
            .map(|text| text.parse().map_err(|_| unexpected::<T>()))
            .transpose()
    }
}

fn unexpected<T>() -> Error {
    Error::Fault(format!(
        "a column does not hold a {}",
        std::any::type_name::<T>()
    ))
}
