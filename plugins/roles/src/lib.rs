//! The specialists and the IDC roles in `agents/roles`, and how a process takes one on.
//!
//! [`Role::flags`] needs `files.read` for `.pi/specialists-overrides.yaml`. [`Role::model`] and [`Role::thinking`] need
//! `environment` for `PI_HARNESS_*` and `PI_IDC_*`.

mod overrides;
mod role;
mod values;

use agent_files::is_same_name;
pub use overrides::check_overrides;
use pihost_sdk::{Context, Result};
pub use role::{Network, Role, setting};
use serde::Deserialize;
pub use values::{Keyed, RoleName, Version};

macro_rules! files {
    ($($name:literal)+) => { &[$(($name, include_str!(concat!("../../../agents/roles/", $name, ".md")))),+] };
}

const FILES: &[(&str, &str)] = files!(
    "builder" "debugger" "test" "review" "security" "researcher" "apple"
    "think" "plan" "sequence" "ripple" "build-impl" "build-review" "build-finish"
);

/// The specialists, then the IDC roles in the order that work passes through them.
pub fn all() -> Result<Vec<Role>> {
    FILES.iter().map(|(_, text)| Role::parse(text)).collect()
}

/// The error lists the roles that there are.
pub fn find(name: &str) -> Result<Role> {
    let found = FILES.iter().find(|(known, _)| is_same_name(known, &name.replace('_', "-")));
    Role::parse(found.context(format_args!("there is no role \"{name}\". The roles are {}.", names()))?.1)
}

pub fn names() -> String {
    FILES.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

/// `agents/roles/paths.yaml` describes each list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedPaths {
    pub never: Vec<String>,
    pub governed: Vec<String>,
    pub by_products: Vec<String>,
}

impl SharedPaths {
    pub fn load() -> Result<Self> {
        yaml_serde::from_str(include_str!("../../../agents/roles/paths.yaml")).context("in the roles' paths.yaml")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_role_loads_under_the_name_of_its_file() {
        let all = all().unwrap();
        let named = |test: fn(&Role) -> bool| {
            all.iter().filter(|role| test(role)).map(|role| role.name.as_str()).collect::<Vec<_>>().join(", ")
        };
        assert_eq!(named(|_| true), names());
        assert_eq!(named(|role| role.write_roots.is_empty()), "build-review");
        assert_eq!(named(|role| role.finishes), "build-finish");
        assert_eq!(all.iter().filter(|role| role.network == Network::Idc).count(), 7);
        assert_eq!(find("Build_Impl").unwrap().name, "build-impl");
        assert!(SharedPaths::load().unwrap().governed.contains(&"**/CLAUDE.md".into()));
    }
}
