//! What a path held at one moment.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use pihost_workspace::git::hex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Version {
    Absent,
    Folder,
    File { mode: u32, content: Content },
    Link(Content),
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Content {
    Stored(Digest),
    /// `size` is the file's, which differs from the object's where git converts it.
    Git {
        id: Digest,
        size: u32,
    },
    /// `changed` is the file's time, which tells one such version from the next.
    Unsaved {
        why: Omission,
        changed: i64,
    },
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Omission {
    Hidden,
    TooLarge,
    TooMany,
    Unreadable,
    Ignored,
    Moved,
}

impl Version {
    /// Stands for something of which nothing is known.
    pub fn unsaved(why: Omission) -> Self {
        Self::File { mode: 0, content: Content::Unsaved { why, changed: 0 } }
    }

    pub fn content(self) -> Option<Content> {
        match self {
            Self::File { content, .. } | Self::Link(content) => Some(content),
            Self::Absent | Self::Folder => None,
        }
    }
}

impl Omission {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Hidden => "a guard hides it, so no copy is kept",
            Self::TooLarge => "it is too large to keep a copy of",
            Self::TooMany => "too much had changed to keep a copy of it all",
            Self::Ignored => "it has gone, and no copy is kept of what git ignores or of another repository",
            Self::Moved => "it was moved here from where no copy is kept, so it may be the only one",
            Self::Unreadable => "it could not be copied",
        }
    }
}

/// A hash of up to 32 bytes. It is inline, since a tree holds one for every file.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Digest([u8; 32], u8);

impl Digest {
    pub fn new(hash: &[u8]) -> Self {
        let (mut bytes, length) = ([0; 32], hash.len().min(32));
        bytes[..length].copy_from_slice(&hash[..length]);
        Self(bytes, length as u8)
    }
}

impl From<Digest> for String {
    fn from(Digest(bytes, length): Digest) -> Self {
        hex(&bytes[..length.into()])
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        let bytes: Option<Vec<u8>> = text.as_bytes().chunks(2).map(byte).collect();
        bytes.map(|bytes| Self::new(&bytes)).ok_or("that is not a hash")
    }
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Change {
    #[serde(serialize_with = "write_path", deserialize_with = "read_path")]
    pub path: PathBuf,
    pub before: Version,
    pub after: Version,
}

/// Which way changes are played.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Undo,
    Redo,
}

/// A name that is not UTF-8 is written as a list of its bytes.
fn write_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    match path.to_str() {
        Some(text) => serializer.serialize_str(text),
        None => serializer.collect_seq(path.as_os_str().as_bytes()),
    }
}

fn read_path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Text(String),
        Bytes(Vec<u8>),
    }
    Ok(match Written::deserialize(deserializer)? {
        Written::Text(text) => text.into(),
        Written::Bytes(bytes) => OsString::from_vec(bytes).into(),
    })
}
