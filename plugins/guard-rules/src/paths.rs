//! Path patterns. They match whole parts of a path, and ignore case as macOS does.

use pihost_sdk::guard::Access;
use pihost_sdk::runtime::Surroundings;

use crate::wildcard;

const TEMP_FOLDERS: [&str; 4] = ["/tmp", "/var/tmp", "/private/tmp", "/private/var/tmp"];

/// The folders that rules speak of, each absolute.
#[derive(Clone, Debug)]
pub struct Places {
    pub project: String,
    pub home: String,
    pub agent: String,
    pub temp: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Zone {
    Project,
    Home,
    /// Inside the temporary folder, and neither holding nor inside the project or the home folder.
    Scratch,
    Elsewhere,
}

impl From<&Surroundings> for Places {
    fn from(about: &Surroundings) -> Self {
        let Surroundings { cwd, home, agent_dir, temp_dir, .. } = about.clone();
        Self { project: cwd, home, agent: agent_dir, temp: temp_dir }
    }
}

impl Places {
    /// The folder that `written` starts from, if it names one, and the rest.
    fn split<'a>(&'a self, written: &'a str) -> (Option<&'a str>, &'a str) {
        let (first, rest) = written.split_once('/').unwrap_or((written, ""));
        match first {
            "" => (Some("/"), rest),
            "~" | "$HOME" | "${HOME}" => (Some(&self.home), rest),
            "$AGENT_DIR" => (Some(&self.agent), rest),
            "." | ".." => (Some(&self.project), written),
            _ => (None, written),
        }
    }

    pub fn absolute(&self, written: &str) -> String {
        let (start, rest) = self.split(written);
        clean(&format!("{}/{rest}", start.unwrap_or(&self.project)))
    }

    /// A pattern in the form that `guard.confine` takes.
    pub(crate) fn absolute_pattern(&self, written: &str) -> String {
        let name = written.trim_end_matches('/');
        let mut pattern = match self.split(written) {
            (Some(_), _) => self.absolute(written),
            _ if self.project.split('/').any(|part| wildcard::matches(name, part)) => {
                format!("{}/**/{name}", self.project)
            }
            _ => format!("/**/{name}"),
        };
        // To the host these are special too.
        for special in ['\\', '[', ']', '{', '}'] {
            if pattern.contains(special) {
                pattern = pattern.replace(special, &format!("\\{special}"));
            }
        }
        pattern
    }

    /// The innermost of the known folders that holds `path`.
    pub(crate) fn zone(&self, path: &str) -> Zone {
        let Self { project, home, agent, temp } = self;
        let holds_a_place = [project, home, agent, temp].iter().any(|place| beneath(place, path).is_some());
        let scratch = TEMP_FOLDERS.into_iter().chain([temp.as_str()]).filter(|temp| *temp != path && !holds_a_place);
        // Started in the home folder or above it, pihost has no project to speak of.
        let project_zone = if beneath(home, project).is_some() { Zone::Elsewhere } else { Zone::Project };
        let own = [(home.as_str(), Zone::Home), (agent, Zone::Home), (project, project_zone)];
        let folders = scratch.map(|temp| (temp, Zone::Scratch)).chain(own);
        let holding = folders.filter(|(folder, _)| beneath(path, folder).is_some());
        holding.max_by_key(|(folder, _)| folder.len()).map_or(Zone::Elsewhere, |(_, zone)| zone)
    }

    /// `path` as a person would write it from the project's folder.
    pub fn short(&self, path: &str) -> String {
        match (beneath(path, &self.project), beneath(path, &self.home)) {
            (Some(""), _) => ".".into(),
            (Some(inside), _) => inside.into(),
            (_, Some("")) => "~".into(),
            (_, Some(inside)) => format!("~/{inside}"),
            _ => path.into(),
        }
    }
}

/// What is left of `path` after `folder`, if it is that folder or lies in it.
pub fn beneath<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// An absolute path without `.`, `..` or a last slash.
fn clean(path: &str) -> String {
    let mut kept = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = kept.pop(),
            _ => kept.push(part),
        }
    }
    format!("/{}", kept.join("/"))
}

fn parts(path: &str) -> impl Iterator<Item = String> {
    path.split('/').filter(|part| !["", "."].contains(part)).map(str::to_lowercase)
}

/// A path, made ready for matching.
pub struct Target {
    parts: Vec<String>,
    /// How many parts it shares with the project's folder. A bare name never matches those: a project may well live
    /// in a folder called `build`.
    shared: usize,
    is_file: bool,
}

impl Target {
    fn new(path: &str, places: &Places) -> Self {
        let own: Vec<String> = parts(path).collect();
        let shared = own.iter().zip(parts(&places.project)).take_while(|(own, project)| *own == project).count();
        Self { parts: own, shared, is_file: false }
    }

    /// Where `access` really leads, and then the name that it goes by, if that differs.
    pub fn all(access: &Access, places: &Places) -> Vec<Self> {
        let named = Some(&access.named).filter(|named| **named != access.path);
        let is_file = access.exists && !access.is_directory;
        [&access.path].into_iter().chain(named).map(|path| Self { is_file, ..Self::new(path, places) }).collect()
    }

    /// A path whose start is not known. Only bare names can match it.
    pub(crate) fn floating(text: &str) -> Self {
        Self { parts: ["\0".into()].into_iter().chain(parts(text)).collect(), shared: 0, is_file: false }
    }
}

#[derive(Clone, Debug)]
pub struct PathPattern {
    /// The folder where it starts. A pattern with none matches at any depth.
    start: Option<Vec<String>>,
    parts: Vec<String>,
    pub(crate) folders_only: bool,
    /// It was written as an absolute path.
    pub(crate) from_root: bool,
}

impl PathPattern {
    pub fn new(written: &str, places: &Places) -> Self {
        let (start, rest) = places.split(written);
        let (mut start, mut own) = (start.map(|folder| parts(folder).collect::<Vec<_>>()), Vec::new());
        for part in parts(rest) {
            match part.as_str() {
                ".." => _ = own.pop().or_else(|| start.as_mut()?.pop()),
                "**" if own.last() == Some(&part) => {}
                _ => own.push(part),
            }
        }
        Self { start, parts: own, folders_only: written.ends_with('/'), from_root: written.starts_with('/') }
    }

    /// Whether `target` is, or lies in, something that the pattern names.
    pub fn covers(&self, target: &Target) -> bool {
        self.covers_by(target, &wildcard::matches)
    }

    /// As `covers`, but also for a target that is itself a pattern for what this names, as in `find -name '.en*'`.
    /// One that starts with `*` is about a kind of file, and aims at none in particular.
    pub fn may_cover(&self, target: &Target) -> bool {
        if !target.parts.last().is_some_and(|name| !name.starts_with('*') && name.contains(['*', '?'])) {
            return self.covers(target);
        }
        self.covers_by(target, &|own, part| {
            wildcard::matches(own, part) || !part.starts_with('*') && wildcard::matches(part, own)
        })
    }

    fn covers_by(&self, target: &Target, same: &impl Fn(&str, &str) -> bool) -> bool {
        let spare = usize::from(self.folders_only && target.is_file);
        let Some(path) = target.parts.get(..target.parts.len().saturating_sub(spare)) else { return false };
        match &self.start {
            Some(start) => path.strip_prefix(start.as_slice()).is_some_and(|rest| leads(&self.parts, rest, same)),
            None => {
                // The parts of a longer pattern may reach back into the project's own path.
                let first = target.shared.saturating_sub(self.parts.len().saturating_sub(1));
                (first..path.len()).any(|skipped| leads(&self.parts, &path[skipped..], same))
            }
        }
    }

    /// Whether the pattern names a fixed place somewhere beneath `target`.
    pub fn lies_beneath(&self, target: &Target) -> bool {
        let path = if self.is_bare() { &target.parts[target.shared..] } else { &target.parts };
        let mut own = self.start.iter().flatten().chain(&self.parts);
        let is_fixed = !self.is_bare() || !path.is_empty() && path.len() < self.parts.len() && self.parts[0] != "**";
        is_fixed
            && !target.is_file
            && path.iter().all(|part| own.next().is_some_and(|own| wildcard::matches(own, part)))
    }

    pub fn is_bare(&self) -> bool {
        self.start.is_none()
    }
}

/// Whether `path` starts with parts that match `pattern`.
fn leads(pattern: &[String], path: &[String], same: &impl Fn(&str, &str) -> bool) -> bool {
    match (pattern.split_first(), path.split_first()) {
        (None, _) => true,
        (Some((own, rest)), _) if own == "**" => (0..=path.len()).any(|skipped| leads(rest, &path[skipped..], same)),
        (Some((own, rest)), Some((part, deeper))) => same(own, part) && leads(rest, deeper, same),
        (Some(_), None) => false,
    }
}
