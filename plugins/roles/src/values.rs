//! Values that the YAML files about roles share. Each fails as it is read, so that the error has its line.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use guard_rules::yaml::checked_text;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// The name of a role that exists, as the role spells it.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct RoleName(pub String);

/// The one version that there is.
#[derive(Debug)]
pub struct Version;

/// A mapping in which a repeated key is an error, and does not replace the first without a word.
#[derive(Debug)]
pub struct Keyed<K, V>(pub BTreeMap<K, V>);

impl Display for RoleName {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<'de> Deserialize<'de> for RoleName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_text(deserializer, |name| crate::find(name).map(|role| Self(role.name)).map_err(|why| why.message))
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_text(deserializer, |text| match text.trim() {
            "1" | "1.0" => Ok(Self),
            other => Err(format!("the file has version {other}, and this pihost reads version 1")),
        })
    }
}

impl<'de, K: Deserialize<'de> + Display + Ord, V: Deserialize<'de>> Deserialize<'de> for Keyed<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(BTreeMap::new()))
    }
}

impl<'de, K: Deserialize<'de> + Display + Ord, V: Deserialize<'de>> Visitor<'de> for Keyed<K, V> {
    type Value = Self;

    fn expecting(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str("lines of `name:`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry()? {
            if self.0.contains_key(&key) {
                return Err(de::Error::custom(format_args!("\"{key}\" is there twice")));
            }
            self.0.insert(key, value);
        }
        Ok(self)
    }
}
