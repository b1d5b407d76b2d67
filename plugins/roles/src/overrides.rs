//! A project's additions to the roles' write roots.

use guard_rules::yaml::{self, Text};
use pihost_sdk::{ErrorKind, Result, files, runtime, ui};
use serde::Deserialize;

use crate::{Keyed, RoleName, Version};

const OVERRIDES_FILE: &str = ".pi/specialists-overrides.yaml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the keys version and specialists")]
struct Overrides {
    #[serde(rename = "version")]
    _version: Option<Version>,
    specialists: Option<Keyed<RoleName, Option<Override>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "the key extraWriteRoots")]
struct Override {
    extra_write_roots: Option<Vec<Text>>,
}

/// A trusted project's. The file only ever loosens, so another's is not read.
fn load() -> Result<Overrides> {
    match files::read(OVERRIDES_FILE) {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(Overrides::default()),
        _ if !runtime::about().project_trusted => {
            ui::warning(format!("{OVERRIDES_FILE} is ignored: this project is not trusted. Start with --approve."));
            Ok(Overrides::default())
        }
        read => Ok(yaml::parse(OVERRIDES_FILE, &read?)?),
    }
}

/// Fails if a fault in the file would keep every role from starting.
pub fn check_overrides() -> Result {
    if runtime::about().project_trusted { load().map(drop) } else { Ok(()) }
}

pub(crate) fn extra_roots(role: &str) -> Result<Vec<String>> {
    let own = load()?.specialists.and_then(|Keyed(mut all)| all.remove(&RoleName(role.into()))).flatten();
    Ok(own.and_then(|own| own.extra_write_roots).into_iter().flatten().map(|Text(root)| root).collect())
}
