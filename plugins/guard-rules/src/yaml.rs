//! Reading a rules file, so that every fault is reported with its line.

use std::fmt;

use pihost_sdk::{Context, ErrorKind, files};
use serde::Deserializer;
use serde::de::{self, DeserializeOwned, Visitor};

use crate::paths::Places;

type Contents = Option<Vec<u8>>;

/// The user's file and the project's, where they exist. In the home folder they are one file, and it is the user's.
pub fn read_both(user: &str, project: &str, places: &Places) -> pihost_sdk::Result<(Contents, Contents)> {
    let read = |path: &str| match files::read(path) {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).context(format_args!("cannot read {path}")),
    };
    Ok((read(user)?, if places.project == places.home { None } else { read(project)? }))
}

/// `name` is how messages refer to the file. One with nothing but comments gives the default.
pub fn parse<T: DeserializeOwned + Default>(name: &str, bytes: &[u8]) -> Result<T, String> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        format!("{name}:{line}: this is not UTF-8 text; save the file as UTF-8")
    })?;
    match yaml_serde::from_str::<Option<T>>(text.trim_start_matches('\u{feff}')) {
        Ok(parsed) => Ok(parsed.unwrap_or_default()),
        Err(error) => {
            let line = error.location().map_or(1, |place| place.line());
            let hint = hint(text.lines().nth(line - 1).unwrap_or_default());
            Err(format!("{name}:{line}: {error}{hint}"))
        }
    }
}

/// The parser's own messages do not name these slips, and some of them cannot be seen.
fn hint(line: &str) -> &'static str {
    match line.trim_start_matches(' ') {
        rest if rest.starts_with('\t') => "; indent with spaces, not tabs",
        rest if rest.starts_with("```") => "; remove the Markdown fence",
        rest if rest.contains('\u{a0}') => "; the line has a no-break space",
        rest if ["- *", "[*", ", *", ": *"].iter().any(|start| rest.contains(start)) => {
            "; put quotes around a pattern that starts with *"
        }
        _ => "",
    }
}

/// Reads a string through `check`. Failing inside the visitor is what gives the error this value's own line.
pub fn checked_text<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    check: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Checked<T>(fn(&str) -> Result<T, String>);

    impl<T> Visitor<'_> for Checked<T> {
        type Value = T;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("text")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            self.0(text).map_err(E::custom)
        }
    }
    deserializer.deserialize_str(Checked(check))
}

/// A rule's text, which must say something.
pub struct Text(pub String);

impl<'de> serde::Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_text(deserializer, |text| match text.trim() {
            "" => Err("this entry is empty".into()),
            text => Ok(Self(text.into())),
        })
    }
}
