//! `plugin.yaml`. `docs/manifest.md` describes it for authors.

use anyhow::{Result, ensure};
use pihost_workspace::Patterns;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::condition::Condition;

const MAX_MANIFEST_BYTES: usize = 64 << 10;
/// It is in the last question before an install, where a long one would push the capabilities out of sight.
const MAX_VERSION_BYTES: usize = 64;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub capabilities: Capabilities,
    #[serde(default)]
    pub flags: Vec<Flag>,
    #[serde(default)]
    pub subcommands: Vec<Subcommand>,
    /// This and the rest count only for a bundled plugin.
    #[serde(default)]
    pub default: bool,
    #[serde(rename = "default-if")]
    pub default_if: Option<Condition>,
    pub replaces: Option<String>,
    #[serde(default)]
    pub commands: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capabilities {
    pub conversation: bool,
    pub restrict: bool,
    pub tools: bool,
    pub steer: bool,
    pub models: bool,
    pub agents: bool,
    pub bus: bool,
    pub detached: bool,
    pub web: bool,
    pub checkpoints: bool,
    pub files: FileScopes,
    pub programs: Vec<String>,
    pub http: Vec<String>,
    pub servers: Vec<ServerKind>,
    pub secrets: Vec<Secret>,
    pub environment: Vec<String>,
    pub channels: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileScopes {
    pub read: Vec<String>,
    pub write: Vec<String>,
}

impl FileScopes {
    /// Splits `$NAME/rest`.
    pub(crate) fn variable_in(pattern: &str) -> Option<(&str, &str)> {
        pattern.strip_prefix('$')?.split_once('/')
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ServerKind {
    Mcp,
    Lsp,
}

impl ServerKind {
    pub(crate) fn plainly(self) -> &'static str {
        match self {
            Self::Mcp => "the MCP servers that you have configured",
            Self::Lsp => "language servers, in projects that you trust",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub variable: String,
    pub origin: String,
    pub header: String,
    #[serde(default)]
    pub prefix: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flag {
    pub name: String,
    pub r#type: FlagType,
    #[serde(default)]
    pub description: String,
    pub default: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FlagType {
    Boolean,
    String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subcommand {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

impl Manifest {
    pub fn parse(yaml: &str) -> Result<Self> {
        ensure!(yaml.len() <= MAX_MANIFEST_BYTES, "it is larger than 64 KiB");
        let manifest: Self = yaml_serde::from_str(yaml.trim_start_matches('\u{feff}'))?;
        let (flags, subcommands) = (manifest.flags.iter(), manifest.subcommands.iter());
        let names = flags.clone().map(|flag| &flag.name).chain(subcommands.clone().map(|subcommand| &subcommand.name));
        names.chain([&manifest.name]).try_for_each(|name| Self::check_name(name))?;

        // All of these are shown to the user, most of them in the consent prompt, where no line may be forged.
        let wants = &manifest.capabilities;
        let scopes =
            [&wants.files.read, &wants.files.write, &wants.programs, &wants.http, &wants.environment, &wants.channels];
        let secrets = wants.secrets.iter().flat_map(|secret| [&secret.variable, &secret.header]);
        let prose = flags.map(|flag| &flag.description).chain(subcommands.map(|subcommand| &subcommand.description));
        // YAML's folded style ends a description with a line break.
        let prose = prose.chain([&manifest.description]).map(|text| text.trim_end());
        let exact = scopes.into_iter().flatten().chain(secrets).chain([&manifest.version]).map(String::as_str);
        for text in exact.chain(prose) {
            ensure!(!text.contains(char::is_control), "{text:?} must be one line, with no control codes");
        }
        ensure!(manifest.version.len() <= MAX_VERSION_BYTES, "its version is longer than {MAX_VERSION_BYTES} bytes");
        wants.check()?;
        Ok(manifest)
    }

    /// Only ASCII, so that no name can pass for another.
    pub fn check_name(name: &str) -> Result<()> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
        ensure!(
            is_plain && name.starts_with(char::is_alphabetic) && name.len() <= 64,
            "{name:?} is not a valid name: use up to 64 lower-case letters, digits and hyphens, starting with a letter"
        );
        Ok(())
    }
}

impl Capabilities {
    fn check(&self) -> Result<()> {
        let patterns = self.files.read.iter().chain(&self.files.write);
        Patterns::new(patterns.clone())?;
        for pattern in patterns {
            ensure!(pattern.split('/').all(|part| part != ".."), "the file pattern {pattern:?} may not use `..`");
            ensure!(
                FileScopes::variable_in(pattern).is_none_or(|(name, _)| self.environment.iter().any(|it| it == name)),
                "the file pattern {pattern:?} starts with a variable that is not under `environment`"
            );
        }
        ensure!(self.programs.iter().all(|program| !program.trim().is_empty()), "an entry under `programs` is empty");
        for origin in &self.http {
            let url = Url::parse(origin).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            ensure!(
                url.is_some_and(|url| url.as_str() == format!("{}/", url.origin().ascii_serialization())),
                "{origin:?} is not an origin: give a scheme, a host and perhaps a port, as in https://example.com"
            );
        }
        for secret in &self.secrets {
            ensure!(
                self.http.contains(&secret.origin),
                "the secret {} is for {:?}, which is not under `http`",
                secret.variable,
                secret.origin
            );
        }
        Ok(())
    }

    /// Whether granting `self` has already granted all of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        fn within<T: PartialEq>(wanted: &[T], granted: &[T]) -> bool {
            wanted.iter().all(|scope| granted.contains(scope))
        }
        // Taken apart, so that a new capability cannot be forgotten here.
        let Self {
            conversation,
            restrict,
            tools,
            steer,
            models,
            agents,
            bus,
            detached,
            web,
            checkpoints,
            files,
            programs,
            http,
            servers,
            secrets,
            environment,
            channels,
        } = other;
        let switches = [
            (conversation, self.conversation),
            (restrict, self.restrict),
            (tools, self.tools),
            (checkpoints, self.checkpoints),
            (steer, self.steer),
            (models, self.models),
            (agents, self.agents),
            (bus, self.bus),
            (detached, self.detached),
            (web, self.web),
        ];
        switches.iter().all(|(wanted, granted)| *granted || !**wanted)
            && within(&files.read, &self.files.read)
            && within(&files.write, &self.files.write)
            && within(programs, &self.programs)
            && within(http, &self.http)
            && within(servers, &self.servers)
            && within(secrets, &self.secrets)
            && within(environment, &self.environment)
            && within(channels, &self.channels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Start-up does not check them.
    #[test]
    fn the_bundled_manifests_are_valid() {
        let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../plugins")).unwrap().flatten();
        let texts = folders.filter_map(|folder| std::fs::read_to_string(folder.path().join("plugin.yaml")).ok());
        assert!(texts.map(|text| Manifest::parse(&text).unwrap()).any(|manifest| manifest.default));
    }
}
