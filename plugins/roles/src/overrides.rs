//! A project's additions to the roles' write roots.

use std::collections::BTreeMap;

use guard_rules::yaml::{self, Text};
use pihost_sdk::{ErrorKind, Result, bail, files, runtime, ui};
use serde::{Deserialize, Deserializer};

pub const OVERRIDES_FILE: &str = ".pi/specialists-overrides.yaml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the keys version and specialists")]
struct Overrides {
    version: Option<u32>,
    specialists: Option<BTreeMap<Name, Option<Override>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "the key extraWriteRoots")]
struct Override {
    extra_write_roots: Option<Vec<Text>>,
}

/// The name of a role that exists.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
struct Name(String);

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        yaml::checked_text(deserializer, |name| {
            crate::find(name).map(|role| Self(role.name)).map_err(|why| why.message)
        })
    }
}

pub(crate) fn extra_roots(role: &str) -> Result<Vec<String>> {
    match files::read(OVERRIDES_FILE) {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(Vec::new()),
        // The file only ever loosens.
        _ if !runtime::about().project_trusted => {
            ui::warning(format!("{OVERRIDES_FILE} is ignored: this project is not trusted. Start with --approve."));
            Ok(Vec::new())
        }
        read => parse(&read?, role),
    }
}

fn parse(bytes: &[u8], role: &str) -> Result<Vec<String>> {
    let Overrides { version, specialists } = yaml::parse(OVERRIDES_FILE, bytes)?;
    if let Some(other) = version.filter(|version| *version != 1) {
        bail!("{OVERRIDES_FILE} has version {other}, and this pihost reads version 1");
    }
    let own = specialists.unwrap_or_default().remove(&Name(role.into())).flatten();
    Ok(own.and_then(|own| own.extra_write_roots).into_iter().flatten().map(|Text(root)| root).collect())
}
