//! The project's files, and which language each is in.

use pihost_sdk::servers::Standing;
use pihost_sdk::{Result, bail, files, runtime};

use crate::language::Language;
use crate::text;

/// With its escapes, a larger one might not fit in a message.
const MAX_FILE_BYTES: usize = 2 << 20;

#[derive(Clone, Copy)]
pub struct Project {
    pub languages: &'static [Language],
    /// With a slash at its end.
    root: &'static str,
}

impl Project {
    pub fn new(languages: Vec<Language>) -> Self {
        Self { languages: languages.leak(), root: format!("{}/", runtime::about().cwd.trim_end_matches('/')).leak() }
    }

    pub fn holds(self, path: &str) -> bool {
        path.starts_with(self.root)
    }

    pub fn short(self, path: &str) -> &str {
        path.strip_prefix(self.root).unwrap_or(path)
    }

    pub fn language_of(self, path: &str) -> Option<&'static Language> {
        let extension = path.rsplit_once('.')?.1.to_lowercase();
        let mut enabled = self.languages.iter().filter(|language| language.server.standing != Standing::Disabled);
        enabled.find(|language| language.extensions.contains(&extension))
    }

    /// A path as the model wrote it, made absolute, and its language.
    pub fn resolve(self, written: &str) -> Result<(String, &'static Language)> {
        let (written, mut parts) = (written.trim_start_matches('@'), Vec::new());
        for part in if written.starts_with('/') { "" } else { self.root }.split('/').chain(written.split('/')) {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop(),
                _ => parts.push(part),
            }
        }
        let path = format!("/{}", parts.join("/"));
        match self.language_of(&path) {
            _ if !self.holds(&path) => bail!("{written} is outside the project."),
            Some(language) => Ok((path, language)),
            None => bail!("No language server is set up for {written}. Use grep."),
        }
    }

    pub fn read(self, path: &str) -> Result<String> {
        match files::read(path)? {
            bytes if bytes.len() > MAX_FILE_BYTES => bail!("{} is larger than 2 MiB.", self.short(path)),
            bytes => Ok(text::decode(&bytes)),
        }
    }

    /// For showing what is at a place. Nothing outside the project may be read.
    pub fn read_if_ours(self, path: &str) -> String {
        if self.holds(path) { self.read(path).unwrap_or_default() } else { String::new() }
    }
}
