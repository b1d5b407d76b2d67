//! What the user must agree to before a plugin is installed or removed.

use std::cmp::Ordering;
use std::collections::HashSet;

use anyhow::{Result, ensure};
use pihost_bundle::{Standing, compare_versions};
use pihost_plugin::{Package, describe_capabilities};

use super::Manager;
use super::console::{confirm, say};
use super::describe::summary;
use crate::stdio::has_terminal;

#[derive(Clone, Copy, clap::Args)]
pub struct Consent {
    /// Grant what it asks for. This never accepts an unknown signer or an older version
    #[arg(short, long)]
    yes: bool,
    /// Accept a version that is older than the installed one
    #[arg(long)]
    allow_older: bool,
}

impl Consent {
    /// It may be a guard, and anybody can edit the lock file.
    pub(super) fn to_remove_unpinned(self, name: &str) -> Result<()> {
        ask(self.yes, &format!("The lock file no longer pins {name}. Remove it?"), "--yes")
    }
}

impl Manager {
    /// Shows what is new about `package`, and fails unless the user agrees to each part of it.
    pub(super) fn agree(&self, package: &Package, old: Option<&Package>, consent: Consent) -> Result<()> {
        let (name, version) = (package.name(), &package.manifest.version);
        let is_unknown = package.standing(&self.dirs)? == Some(Standing::Unknown);
        let is_granted = match old {
            Some(old) => old.signer() == package.signer() && old.covers(package) && self.grants.allow(old)?,
            None => false,
        };
        if is_unknown || !is_granted {
            say(&summary(package, &self.dirs)?)?;
        }
        let digest = |package: &Package| package.signed().map(|signed| signed.digest().to_owned());
        if let Some(old) = old.filter(|old| digest(old) != digest(package)) {
            say(&changes(old, package))?;
        }

        if is_unknown {
            ensure!(has_terminal(), package.unknown_signer());
            say("Before you trust this key, compare its fingerprint with the author's own.")?;
            ensure!(confirm(&format!("Trust it to sign {name}?"))?, "nothing was changed");
        }
        if let Some(before) = old.map(|old| &old.manifest.version) {
            let relation = match compare_versions(version, before) {
                Some(Ordering::Less) => Some("is"),
                None => Some("may be"),
                _ => None,
            };
            if let Some(relation) = relation {
                let question =
                    format!("{name} {version} {relation} older than the installed version, {before}. Go back to it?");
                ask(consent.allow_older, &question, "--allow-older")?;
            }
        }
        ask(is_granted || consent.yes, &format!("Install {name} {version}, and grant it this?"), "--yes")
    }
}

/// Fails unless the user agrees, now or ahead of time with `flag`.
fn ask(is_agreed: bool, question: &str, flag: &str) -> Result<()> {
    ensure!(
        is_agreed || has_terminal(),
        "this needs your consent, and there is no terminal: {question} To agree, add {flag}"
    );
    ensure!(is_agreed || confirm(question)?, "nothing was changed");
    Ok(())
}

/// How the signer and the grants of `new` differ from those of `old`. What matters most comes last.
fn changes(old: &Package, new: &Package) -> String {
    let lines = |package: &Package| -> Vec<String> {
        let wants = describe_capabilities(&package.manifest.capabilities);
        let granted =
            wants.lines().filter_map(|line| line.strip_prefix("  - ")).filter(|line| !line.starts_with("nothing"));
        let signer = package.signer().map(|signer| format!("signer {signer}"));
        package.texts().into_iter().chain(granted.map(Into::into)).chain(signer).collect()
    };
    let only_in = |one: &[String], other: &[String], mark: &str| -> String {
        let other: HashSet<_> = other.iter().collect();
        one.iter().filter(|line| !other.contains(line)).map(|line| format!("\n  {mark} {line}")).collect()
    };
    let (before, after, since) = (lines(old), lines(new), format!("{} {}", old.name(), old.manifest.version));
    match only_in(&before, &after, "-") + &only_in(&after, &before, "+") {
        none if none.is_empty() && old.covers(new) => format!("The signer and the grants are the same as for {since}."),
        none if none.is_empty() => format!("It asks for more than {since} did."),
        listed => format!("Changes since {since}:{listed}"),
    }
}
