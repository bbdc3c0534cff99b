//! Reads a statement's rows with serde: a struct by column name, and anything else from the first column.
//!
//! A field that is itself a struct is read from the same row. Bytes need `serde_bytes`.

use std::fmt::Display;

use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeOwned, DeserializeSeed, Expected, IntoDeserializer, MapAccess, Unexpected,
        Visitor,
    },
    forward_to_deserialize_any,
};

use super::value::{Param, Value};
use crate::error::{Error, Result};

#[derive(Default)]
pub(super) enum Cell {
    #[default]
    Null,
    Int(i64),
    Text(String),
    Blob(Vec<u8>),
}

#[derive(Default)]
pub(super) struct Output {
    /// Empty if there is no row.
    pub(super) columns: Vec<String>,
    /// Rows laid end to end.
    pub(super) cells: Vec<Cell>,
    pub(super) changed: u64,
}

impl Output {
    pub(super) fn read<T: DeserializeOwned>(mut self) -> Result<Vec<T>> {
        let columns = &self.columns[..];
        let Some(first) = columns.first() else {
            return Ok(Vec::new());
        };
        let read = |cells| {
            let reader = Reader {
                columns,
                cells,
                column: Some(0),
            };
            T::deserialize(reader).map_err(|error| Error::fault(error.in_column(first)))
        };
        self.cells.chunks_mut(columns.len()).map(read).collect()
    }

    pub(super) fn as_values(&self) -> Vec<Value<'_>> {
        self.cells.iter().map(Cell::as_value).collect()
    }
}

impl Cell {
    fn as_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Int(None),
            Self::Int(number) => number.into_value(),
            Self::Text(text) => text.into_value(),
            Self::Blob(bytes) => bytes.as_slice().into_value(),
        }
    }
}

/// For `#[serde(deserialize_with)]` on a list that is stored as one text.
pub(crate) fn space_separated<'de, D: Deserializer<'de>>(
    column: D,
) -> std::result::Result<Vec<String>, D::Error> {
    let text = String::deserialize(column)?;
    Ok(text.split_whitespace().map(Into::into).collect())
}

/// The same for a value that is stored as JSON.
pub(crate) fn json_text<'de, T: DeserializeOwned, D: Deserializer<'de>>(
    column: D,
) -> std::result::Result<T, D::Error> {
    let text = Option::<String>::deserialize(column)?;
    serde_json::from_str(text.as_deref().unwrap_or("null"))
        .map_err(|_| de::Error::custom("expected JSON of another shape"))
}

/// Unlike serde's own errors, it never quotes a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the column `{}`: {problem}", column.as_deref().unwrap_or_default())]
struct ColumnError {
    column: Option<String>,
    problem: String,
}

type Read<T> = std::result::Result<T, ColumnError>;

impl ColumnError {
    fn in_column(mut self, name: &str) -> Self {
        self.column.get_or_insert_with(|| name.into());
        self
    }
}

impl de::Error for ColumnError {
    fn custom<T: Display>(problem: T) -> Self {
        Self {
            column: None,
            problem: problem.to_string(),
        }
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("expected {expected}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(format_args!("expected one of {}", expected.join(", ")))
    }
}

/// A row, positioned at one of its columns.
struct Reader<'a> {
    columns: &'a [String],
    cells: &'a mut [Cell],
    column: Option<usize>,
}

impl Reader<'_> {
    fn cell(&mut self) -> Read<&mut Cell> {
        let missing = || de::Error::custom("the statement does not return it");
        Ok(&mut self.cells[self.column.ok_or_else(missing)?])
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = ColumnError;

    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Read<V::Value> {
        match std::mem::take(self.cell()?) {
            Cell::Null => visitor.visit_unit(),
            Cell::Int(number) => visitor.visit_i64(number),
            Cell::Text(text) => visitor.visit_string(text),
            Cell::Blob(bytes) => visitor.visit_byte_buf(bytes),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_bool(i64::deserialize(self)? != 0)
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Read<V::Value> {
        match self.cell()? {
            Cell::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        visitor.visit_map(Fields { row: self, names })
    }

    /// Makes a `Time` read itself from microseconds.
    fn is_human_readable(&self) -> bool {
        false
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq tuple
        tuple_struct map enum identifier ignored_any
    }
}

/// The fields of a struct that have not been read yet.
struct Fields<'a> {
    row: Reader<'a>,
    names: &'static [&'static str],
}

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = ColumnError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Read<Option<K::Value>> {
        let name = self.names.first();
        name.map(|name| seed.deserialize(name.into_deserializer()))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Read<V::Value> {
        let name = self
            .names
            .split_off_first()
            .expect("serde asks for a value after its key");
        let reader = Reader {
            columns: self.row.columns,
            cells: self.row.cells,
            column: self.row.columns.iter().position(|column| column == name),
        };
        seed.deserialize(reader)
            .map_err(|error| error.in_column(name))
    }
}

#[cfg(test)]
mod tests {
    use renderhook_model::{AccountStatus, Time};

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    struct Row {
        status: AccountStatus,
        ended_at: Option<Time>,
    }

    fn read(row: Vec<(&str, Cell)>) -> Result<Vec<Row>> {
        let (columns, cells) = row
            .into_iter()
            .map(|(name, cell)| (name.to_owned(), cell))
            .unzip();
        Output {
            columns,
            cells,
            changed: 0,
        }
        .read()
    }

    #[test]
    fn columns_are_found_by_name_in_any_order() {
        let row = vec![
            ("ended_at", Cell::Int(7)),
            ("other", Cell::Null),
            ("status", Cell::Text("active".into())),
        ];
        let expected = Row {
            status: AccountStatus::Active,
            ended_at: Some(Time(7)),
        };
        assert_eq!(read(row).unwrap(), [expected]);
    }

    #[test]
    fn an_error_names_the_column_and_not_its_value() {
        let active = || ("status", Cell::Text("active".into()));
        for (row, column) in [
            (
                vec![
                    ("ended_at", Cell::Null),
                    ("status", Cell::Text("secret".into())),
                ],
                "`status`",
            ),
            (
                vec![active(), ("ended_at", Cell::Text("secret".into()))],
                "`ended_at`",
            ),
            (vec![active()], "`ended_at`"),
        ] {
            let message = read(row).unwrap_err().to_string();
            assert!(
                message.contains(column) && !message.contains("secret"),
                "{message}"
            );
        }
    }
}
