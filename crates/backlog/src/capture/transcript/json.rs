//! Reads parts of a JSON record without copying them, and tolerates the invalid Unicode that JavaScript can write.

use std::borrow::Cow;
use std::marker::PhantomData;

use bugjury_core::error::Result;
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// A string or a list. JavaScript cuts strings inside a character, which a `String` would refuse.
pub enum TextOrList<'a, T> {
    Text(Cow<'a, str>),
    List(Vec<T>),
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for TextOrList<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOrList<'de, T>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string or a list")
            }

            fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(TextOrList::Text(lossy(bytes)))
            }

            fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(TextOrList::Text(lossy(bytes).into_owned().into()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(list)).map(TextOrList::List)
            }
        }
        deserializer.deserialize_bytes(Either(PhantomData))
    }
}

/// Decodes UTF-8 lossily. The strict check comes first, since it is several times as fast and nearly always passes.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// A short string, such as a name or an id.
pub type ShortText<'a> = Cow<'a, str>;

/// The text of a value that is a string, or a list of blocks with `text`. Any other value has none.
pub fn text_of(value: Option<&RawValue>) -> String {
    #[derive(serde::Deserialize)]
    struct Block<'a> {
        #[serde(borrow)]
        text: Option<&'a RawValue>,
        /// Gemini marks a part as thinking with this.
        thought: Option<bool>,
    }
    match value.map(|value| serde_json::from_str::<TextOrList<Block>>(value.get())) {
        Some(Ok(TextOrList::Text(text))) => text.into_owned(),
        Some(Ok(TextOrList::List(blocks))) => {
            let without_thoughts = blocks.iter().filter(|block| block.thought != Some(true));
            without_thoughts.map(|block| text_of(block.text)).collect::<Vec<_>>().join("\n")
        }
        _ => String::new(),
    }
}

/// One member of a value that is an object.
pub fn member<'a>(value: Option<&'a RawValue>, name: &str) -> Option<&'a RawValue> {
    serde_json::from_str::<std::collections::HashMap<String, &RawValue>>(value?.get()).ok()?.remove(name)
}

/// The text of the first of these members that has any.
pub fn text_in(value: Option<&RawValue>, names: &[&str]) -> Option<String> {
    names.iter().map(|name| text_of(member(value, name))).find(|text| !text.is_empty())
}
