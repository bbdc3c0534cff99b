//! A file inside a request.

use base64::{
    Engine,
    alphabet::STANDARD,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
    prelude::BASE64_STANDARD,
};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use utoipa::ToSchema;

const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A file's bytes in base64. Line breaks and the URL-safe alphabet are accepted.
#[derive(Clone, ToSchema)]
#[schema(value_type = String, format = Byte)]
pub struct FileContent(pub Bytes);

impl Serialize for FileContent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for FileContent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let bytes = LENIENT_BASE64.decode(&text).or_else(|_| {
            let unwrapped: String = text.split_ascii_whitespace().collect();
            LENIENT_BASE64.decode(unwrapped.replace('-', "+").replace('_', "/"))
        });
        let bytes = bytes.map_err(|_| D::Error::custom("invalid value: expected base64"))?;
        Ok(Self(bytes.into()))
    }
}
