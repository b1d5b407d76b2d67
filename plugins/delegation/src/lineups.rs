//! The named teams or chains of a YAML file, and which one is in use.

use agent_files::{Folder, is_same_name};
use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::{Context, Result, Shared, bail, files, runtime, session, ui};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, de};

pub trait Lineup: DeserializeOwned + 'static {
    /// "team" or "chain". It is also the name of the flag that chooses one.
    const KIND: &str;
    /// Its name in an `agents` folder.
    const FILE: &str;
    const BUNDLED: &str;

    /// One line, for lists.
    fn summary(&self) -> String;
}

pub struct Lineups<T> {
    /// Never empty.
    all: Vec<(String, T)>,
    chosen: Shared<usize>,
}

impl<T: Lineup> Lineups<T> {
    /// The project's, the user's, the bundled ones and signed plugins'. The first of a name wins. A file that cannot be
    /// read is an error, as is a mistyped flag, since some other lineup would run in its place.
    pub fn load() -> Result<Self> {
        let project = runtime::about().project_trusted.then(|| Folder::project(".pi"));
        let read = |root: Folder| {
            let path = format!("{}/agents/{}", root.label, T::FILE);
            parse(&files::read_text_if_exists(&path)?.unwrap_or_default()).context(path)
        };
        let mut found = Vec::new();
        for root in project.into_iter().chain([Folder::agent_dir()]) {
            found.extend(read(root)?);
        }
        found.extend(parse(T::BUNDLED).context(T::FILE)?);
        // These come last, so that installing a plugin neither changes the default nor breaks it.
        for root in Folder::bundles() {
            found.extend(read(root).map_err(|error| ui::warning(format!("Skipped {error}"))).unwrap_or_default());
        }
        let mut lineups = Self { all: Vec::new(), chosen: Shared::new(0) };
        for (name, lineup) in found {
            if lineups.position(&name).is_err() {
                lineups.all.push((name, lineup));
            }
        }
        runtime::flag(T::KIND).map(|name| lineups.position(&name)).transpose()?;
        Ok(lineups)
    }

    pub fn all(&self) -> &[(String, T)] {
        &self.all
    }

    pub fn active(&self) -> &(String, T) {
        &self.all[self.chosen.get()]
    }

    fn position(&self, name: &str) -> Result<usize> {
        let names: Vec<_> = self.all.iter().map(|(name, _)| name.as_str()).collect();
        let found = names.iter().position(|known| is_same_name(known, name));
        found.context(format_args!("there is no {0} \"{name}\". The {0}s are {1}.", T::KIND, names.join(", ")))
    }

    /// Call it when the session starts. The flag outranks a saved choice only in the session that pihost began with.
    pub fn restore(&self, cause: &str) -> Result {
        self.chosen.set(0);
        let saved = session::last_saved::<String>(T::KIND)?;
        match (runtime::flag(T::KIND).filter(|_| cause == "startup" || saved.is_none()), saved) {
            (Some(name), _) => self.choose(self.position(&name)?),
            (_, Some(name)) => self.position(&name).map(|at| self.chosen.set(at)),
            _ => Ok(()),
        }
    }

    fn choose(&self, at: usize) -> Result {
        self.chosen.set(at);
        session::save(T::KIND, &self.active().0)
    }

    /// Adds `/command [NAME]`, which switches and then calls `on_switch`. It is refused while `is_busy`.
    pub fn add_command(
        &'static self,
        command: &'static str,
        is_busy: impl Fn() -> bool + 'static,
        on_switch: impl Fn() -> Result + 'static,
    ) -> Result {
        commands::add(command, &format!("Choose the {}", T::KIND), async move |typed| {
            let choice = match typed.trim() {
                "" if runtime::about().has_ui => {
                    let label = |(name, lineup): &(String, T)| format!("{name}: {}", lineup.summary());
                    ui::pick(&format!("Which {}?", T::KIND), self.all.iter().map(label).zip(0..)).await
                }
                "" => bail!("usage: /{command} NAME"),
                name => Some(self.position(name)?),
            };
            let Some(at) = choice else { return Ok(()) };
            if is_busy() {
                bail!("the {} {} is at work. Wait for it, or stop it with Escape", T::KIND, self.active().0);
            }
            self.choose(at)?;
            on_switch()
        })?;
        let choices = || self.all.iter().map(|(name, lineup)| Suggestion::new(name, lineup.summary())).collect();
        commands::complete_from(&format!("/{command}"), choices).map(drop)
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<Vec<(String, T)>, yaml_serde::Error> {
    yaml_serde::from_str::<Option<InOrder<T>>>(text).map(|file| file.map(|file| file.0).unwrap_or_default())
}

/// A mapping that keeps its order, and whose errors keep their lines.
struct InOrder<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for InOrder<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for InOrder<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("lines of `name:`")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, lineup)) = map.next_entry::<String, T>()? {
            if self.0.iter().any(|(earlier, _)| is_same_name(earlier, &name)) {
                return Err(de::Error::custom(format_args!("\"{name}\" is there twice")));
            }
            self.0.push((name, lineup));
        }
        Ok(self)
    }
}
