//! The few flags that a plugin may give to a pihost that it starts. None of them can loosen anything.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::manifest::FlagType;
use crate::package::Package;
use crate::plugins::Plugins;

const MAX_WORDS: usize = 200;
const MAX_WORD_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Arguments {
    pub packages: Vec<Arc<Package>>,
    /// Plugins' flags. A boolean one has no value.
    pub flags: Vec<(String, Option<String>)>,
    pub name: Option<String>,
    pub model: Option<String>,
    pub thinking: Option<String>,
    pub session_id: Option<String>,
}

/// In this form, no value can be taken for a flag.
pub(crate) fn word(flag: &str, value: Option<&str>) -> String {
    value.map_or_else(|| format!("--{flag}"), |value| format!("--{flag}={value}"))
}

/// The word that loads this package.
pub(crate) fn plugin_word(package: &Package) -> String {
    word("plugin", Some(&package.path.as_ref().map_or(package.name().into(), |path| path.to_string_lossy())))
}

impl Arguments {
    pub fn parse(words: &[String], plugins: &Plugins) -> Result<Self> {
        ensure!(
            words.len() <= MAX_WORDS && words.iter().all(|word| word.len() <= MAX_WORD_BYTES),
            "give at most {MAX_WORDS} arguments, of up to 64 KiB each"
        );
        let (mut parsed, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let flag = word.strip_prefix("--").with_context(|| format!("{word:?} is not a flag"))?;
            let (flag, attached) = flag.split_once('=').map_or((flag, None), |(flag, value)| (flag, Some(value)));
            let mut value = || {
                let value = attached.or_else(|| words.next().map(String::as_str));
                value.map(str::to_owned).with_context(|| format!("--{flag} needs a value"))
            };
            let mut declared = parsed.packages.iter().flat_map(|package| &package.manifest.flags);
            match (flag, declared.find(|own| own.name == flag).map(|own| own.r#type)) {
                ("plugin", _) => parsed.packages.push(plugins.named(&value()?)?),
                ("name", _) => parsed.name = Some(value()?),
                ("model", _) => parsed.model = Some(value()?),
                ("thinking", _) => parsed.thinking = Some(value()?),
                ("session-id", _) => parsed.session_id = Some(value()?),
                (_, Some(FlagType::String)) => parsed.flags.push((flag.into(), Some(value()?))),
                (_, Some(FlagType::Boolean)) if attached.is_none() => parsed.flags.push((flag.into(), None)),
                _ => bail!(
                    "a plugin may not pass --{flag}: only --name, --model, --thinking, --session-id, --plugin, and after \
                     that the plugin's own flags"
                ),
            }
        }
        Ok(parsed)
    }

    pub fn words(&self) -> Vec<String> {
        let own = [
            ("name", &self.name),
            ("model", &self.model),
            ("thinking", &self.thinking),
            ("session-id", &self.session_id),
        ];
        let own =
            own.into_iter().filter(|(_, value)| value.is_some()).map(|(flag, value)| word(flag, value.as_deref()));
        let flags = self.flags.iter().map(|(flag, value)| word(flag, value.as_deref()));
        self.packages.iter().map(|package| plugin_word(package)).chain(own).chain(flags).collect()
    }
}

impl Plugins {
    /// A plugin that is running or bundled, and so is granted.
    fn named(&self, name: &str) -> Result<Arc<Package>> {
        let running = self.snapshot().into_iter().filter(|plugin| !plugin.stopped.is_cancelled());
        let mut known =
            running.map(|plugin| plugin.package.clone()).chain(self.options.library.bundled.iter().cloned());
        known
            .find(|package| package.name() == name)
            .with_context(|| format!("no plugin named {name} is bundled or loaded"))
    }
}
