//! What one level of settings lists: paths to skills, prompts and themes, and the packages that Pi has installed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::GlobBuilder;
use pihost_workspace::{Places, lexical};
use serde::Deserialize;

use crate::json::read_json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Skills,
    Prompts,
    Themes,
    Extensions,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Skills, Self::Prompts, Self::Themes, Self::Extensions];

    pub fn folder(self) -> &'static str {
        ["skills", "prompts", "themes", "extensions"][self as usize]
    }
}

/// Paths and patterns for each kind. Settings, a package's manifest and a package's filter all have this shape.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Lists {
    skills: Option<SkillList>,
    prompts: Option<Vec<String>>,
    themes: Option<Vec<String>>,
    extensions: Option<Vec<String>>,
    pub packages: Vec<Package>,
    source: String,
    autoload: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of paths")]
enum SkillList {
    Paths(Vec<String>),
    /// As early releases of Pi wrote it.
    #[serde(rename_all = "camelCase")]
    Folders {
        #[serde(default)]
        custom_directories: Vec<String>,
    },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a package's source, or an object with one")]
pub(crate) enum Package {
    Source(String),
    Filtered(Lists),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PackageFile {
    pi: Option<Lists>,
}

impl Lists {
    pub fn of(&self, kind: Kind) -> Option<&[String]> {
        match kind {
            Kind::Skills => self
                .skills
                .as_ref()
                .map(|(SkillList::Paths(paths) | SkillList::Folders { custom_directories: paths })| &paths[..]),
            Kind::Prompts => self.prompts.as_deref(),
            Kind::Themes => self.themes.as_deref(),
            Kind::Extensions => self.extensions.as_deref(),
        }
    }

    /// What the package at `root` declares, if it has a manifest.
    pub fn of_package(root: &Path) -> Result<Option<Self>> {
        Ok(read_json::<PackageFile>(&root.join("package.json"))?.pi)
    }
}

impl Package {
    pub fn source(&self) -> &str {
        match self {
            Self::Source(source) | Self::Filtered(Lists { source, .. }) => source,
        }
    }

    pub fn filter(&self, kind: Kind) -> Option<&[String]> {
        if let Self::Filtered(lists) = self { lists.of(kind) } else { None }
    }

    /// Whether it only narrows the user's entry for the same package.
    pub fn is_delta(&self) -> bool {
        matches!(self, Self::Filtered(Lists { autoload: Some(false), .. }))
    }

    /// Where Pi installs it, from the folder of the settings that list it. The same package gives the same answer.
    pub fn location(&self, base: &Places) -> PathBuf {
        let source = self.source().trim();
        if let Some(name) = source.strip_prefix("npm:") {
            let end = name.match_indices('@').map(|(at, _)| at).find(|at| *at > 0).unwrap_or(name.len());
            return Path::new("npm/node_modules").join(&name[..end]);
        }
        let remote = source.split_once("://").map(|(_, rest)| rest).or(source.strip_prefix("git:"));
        let Some((host, path)) = remote.and_then(|remote| remote.split_once([':', '/'])) else {
            return resolve(source, base);
        };
        let (host, path) = (host.rsplit('@').next().unwrap_or(host), path.split(['@', '#']).next().unwrap_or(path));
        Path::new("git").join(host).join(path.trim_matches('/').trim_end_matches(".git"))
    }
}

/// A path from settings, with `.` and `..` worked out from its text alone, as Pi does.
pub(crate) fn resolve(written: &str, base: &Places) -> PathBuf {
    lexical(&base.absolute(written))
}

pub(crate) fn is_glob(entry: &str) -> bool {
    entry.contains(['*', '?', '[', '{'])
}

pub(crate) fn is_adjustment(entry: &str) -> bool {
    entry.starts_with(['!', '+', '-'])
}

/// Whether `pattern` names `file`, or a skill's folder: by its path from `base`, by its name or in full.
pub(crate) fn matches(pattern: &str, file: &Path, base: &Places) -> bool {
    let glob = GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
    let glob = glob.ok().map(|glob| glob.compile_matcher());
    file.ancestors().take(1 + usize::from(file.ends_with("SKILL.md"))).any(|path| {
        let mut forms =
            [path.strip_prefix(&base.cwd).ok(), path.file_name().map(Path::new), Some(path)].into_iter().flatten();
        path == resolve(pattern, base) || glob.as_ref().is_some_and(|glob| forms.any(|form| glob.is_match(form)))
    })
}

/// `!glob` takes a file out, `+path` puts it back, and `-path` has the last word.
pub(crate) fn adjusted(is_in: bool, entries: &[String], file: &Path, base: &Places) -> bool {
    let has =
        |sign| entries.iter().filter_map(|entry| entry.strip_prefix(sign)).any(|pattern| matches(pattern, file, base));
    (is_in && !has('!') || has('+')) && !has('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_source_leads_to_pis_folder() {
        let base = Places { cwd: "/a".into(), home: "/h".into() };
        for (source, location) in [
            ("npm:tools@1.2", "npm/node_modules/tools"),
            ("npm:@me/tools@1.2", "npm/node_modules/@me/tools"),
            ("git:example.com/me/tools@v1", "git/example.com/me/tools"),
            ("git:git@example.com:me/tools.git", "git/example.com/me/tools"),
            ("https://example.com/me/tools.git@v1", "git/example.com/me/tools"),
            ("~/tools", "/h/tools"),
        ] {
            assert_eq!(Package::Source(source.into()).location(&base), Path::new(location));
        }
    }
}
