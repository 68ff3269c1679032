//! The keys of a YAML text, and the line of each.
//!
//! The parser tells a position only in an error. So a key's line is found by reading again, and failing at that key.

use std::cell::RefCell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// The keys that lead to a key, and then that key.
pub type KeyPath = Vec<String>;

/// Every key in order, however often it is repeated. Those inside lists are left out.
pub fn all(text: &str) -> Result<Vec<KeyPath>, serde_yaml::Error> {
    let found = RefCell::default();
    Walk { above: &[], found: &found, fail_at: None }.deserialize(serde_yaml::Deserializer::from_str(text))?;
    Ok(found.into_inner())
}

/// The line of the key that has this place in [`all`].
pub fn line(text: &str, place: usize) -> Option<usize> {
    let walk = Walk { above: &[], found: &RefCell::default(), fail_at: Some(place) };
    Some(walk.deserialize(serde_yaml::Deserializer::from_str(text)).err()?.location()?.line())
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    above: &'a [String],
    found: &'a RefCell<Vec<KeyPath>>,
    fail_at: Option<usize>,
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_any(self)
    }
}

macro_rules! skip {
    ($($visit:ident($($kind:ty)?))+) => {
        $(fn $visit<E>(self $(, _: $kind)?) -> Result<(), E> { Ok(()) })+
    };
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    skip! {
        visit_unit() visit_none() visit_bool(bool) visit_str(&str) visit_f64(f64)
        visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<(), A::Error> {
        Err(Error::custom("a value that starts with ! needs quotes"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        IgnoredAny.visit_seq(items).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(path) = entries.next_key_seed(Key(self))? {
            entries.next_value_seed(Walk { above: &path, ..self })?;
        }
        Ok(())
    }
}

struct Key<'a>(Walk<'a>);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = KeyPath;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<KeyPath, D::Error> {
        key.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = KeyPath;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<KeyPath, E> {
        let mut found = self.0.found.borrow_mut();
        if self.0.fail_at == Some(found.len()) {
            return Err(E::custom("found"));
        }
        let path = [self.0.above, &[key.into()]].concat();
        found.push(path.clone());
        Ok(path)
    }
}
