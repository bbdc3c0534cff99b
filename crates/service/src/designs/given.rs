//! An object from a request that remembers which of its fields were sent, so that defaults can fill in the others.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IntoDeserializer, MapAccess, Visitor, value::MapAccessDeserializer},
};

#[derive(Default)]
pub struct Given<T> {
    pub value: T,
    /// `None` if the whole object was left out.
    pub fields: Option<Vec<String>>,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Given<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(GivenVisitor(PhantomData))
    }
}

struct GivenVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for GivenVisitor<T> {
    type Value = Given<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Given<T>, A::Error> {
        let mut fields = Vec::new();
        let recorder = Recorder {
            members,
            fields: &mut fields,
        };
        let value = T::deserialize(MapAccessDeserializer::new(recorder))?;
        Ok(Given {
            value,
            fields: Some(fields),
        })
    }
}

struct Recorder<'a, A> {
    members: A,
    fields: &'a mut Vec<String>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Recorder<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        self.members.next_key_seed(RecordedKey {
            seed,
            fields: self.fields,
        })
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.members.next_value_seed(seed)
    }
}

/// Reads the key inside the deserializer's own call, so that an unknown field's error has that field's path.
struct RecordedKey<'a, K> {
    seed: K,
    fields: &'a mut Vec<String>,
}

impl<'de, K: DeserializeSeed<'de>> DeserializeSeed<'de> for RecordedKey<'_, K> {
    type Value = K::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<K::Value, D::Error> {
        let field = String::deserialize(deserializer)?;
        self.fields.push(field.clone());
        self.seed.deserialize(field.into_deserializer())
    }
}
