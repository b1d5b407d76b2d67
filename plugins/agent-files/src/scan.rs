//! Walks configuration folders.

use std::collections::VecDeque;
use std::fmt::Display;

use pihost_sdk::files::{self, Entry};
use pihost_sdk::{ErrorKind, Result, runtime, ui};

const MAX_DEPTH: usize = 5;
/// Files and folders in one walk.
const MAX_ENTRIES: usize = 1000;

/// The subfolders of `agents` in which other plugins keep their own: experts anywhere, and reviewers in the agent folder.
const EXPERTS: &str = "pi-pi";
const REVIEWERS: &str = "review";

/// A folder such as `.claude`, in the project or of the user's own.
#[derive(Clone, Debug, PartialEq)]
pub struct Folder {
    /// A path that the `files` interface takes, and that the user knows it by.
    pub label: String,
    is_users: bool,
}

impl Folder {
    pub fn project(name: &str) -> Self {
        Self { label: name.into(), is_users: false }
    }

    pub fn home(name: &str) -> Self {
        Self { label: format!("~/{name}"), is_users: true }
    }

    /// Usually `~/.pi/agent`.
    pub fn agent_dir() -> Self {
        Self::users(runtime::about().agent_dir)
    }

    /// Those of the signed plugins that are loaded, which the user has agreed to.
    pub fn bundles() -> Vec<Self> {
        files::bundles().into_iter().map(|bundle| Self::users(bundle.folder)).collect()
    }

    fn users(path: String) -> Self {
        let in_home = path.strip_prefix(&format!("{}/", runtime::about().home)).map(Self::home);
        in_home.unwrap_or(Self { label: path, is_users: true })
    }

    /// Whether it is the user's own, and not the project's.
    pub fn is_users(&self) -> bool {
        self.is_users
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub path: String,
    /// The subfolders that lead to it, then its name without the ending.
    pub parts: Vec<String>,
    /// In lower case.
    pub ending: String,
}

impl File {
    pub fn stem(&self) -> &str {
        self.parts.last().map_or("", String::as_str)
    }

    pub fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

/// Finish with [`Scan::report`].
#[derive(Default)]
pub struct Scan {
    problems: Vec<String>,
    untrusted: Vec<String>,
}

impl Scan {
    /// The files with these endings beneath `root/subfolder`, shallowest first. A folder that holds a `SKILL.md` gives
    /// that alone. Hidden files and READMEs are left out, and so are other plugins' agents.
    pub fn files(&mut self, root: &Folder, subfolder: &str, endings: &[&str]) -> Vec<File> {
        let (about, top) = (runtime::about(), format!("{}/{subfolder}", root.label));
        if !root.is_users && about.cwd == about.home {
            return Vec::new();
        }
        if !root.is_users && !about.project_trusted {
            if files::entries(&top).is_ok_and(|entries| !entries.is_empty()) {
                self.untrusted.push(top);
            }
            return Vec::new();
        }
        let reserved: &[&str] = match subfolder {
            "agents" if *root == Folder::agent_dir() => &[EXPERTS, REVIEWERS],
            "agents" => &[EXPERTS],
            _ => &[],
        };
        self.walk(&top, endings, reserved)
    }

    fn walk(&mut self, top: &str, endings: &[&str], reserved: &[&str]) -> Vec<File> {
        let (mut found, mut seen) = (Vec::new(), 0);
        let mut queue = VecDeque::from([(top.to_owned(), Vec::<String>::new(), Vec::<Vec<Entry>>::new())]);
        while let Some((folder, parts, mut above)) = queue.pop_front() {
            let entries = self.list(&folder);
            // A link back to a folder above lists what that one did.
            if above.contains(&entries) {
                continue;
            }
            above.push(entries.clone());
            let is_skill = |entry: &Entry| !parts.is_empty() && entry.name.eq_ignore_ascii_case("skill.md");
            let holds_skill = entries.iter().any(is_skill);
            for entry in entries.iter().filter(|entry| is_skill(entry) || !holds_skill && !is_clutter(&entry.name)) {
                seen += 1;
                if seen > MAX_ENTRIES {
                    self.skip(format_args!("the rest of {top}"), format_args!("it has over {MAX_ENTRIES} entries"));
                    return found;
                }
                let path = format!("{folder}/{}", entry.name);
                let with = |name: &str| [&parts[..], &[name.into()]].concat();
                let (stem, ending) = entry.name.rsplit_once('.').unwrap_or_default();
                let ending = ending.to_lowercase();
                match entry.is_directory {
                    true if parts.is_empty() && reserved.contains(&entry.name.as_str()) => {}
                    true if parts.len() < MAX_DEPTH => queue.push_back((path, with(&entry.name), above.clone())),
                    true => self.skip(path, format_args!("it is over {MAX_DEPTH} folders deep")),
                    false if endings.contains(&ending.as_str()) => found.push(File { path, parts: with(stem), ending }),
                    false => {}
                }
            }
        }
        found
    }

    fn list(&mut self, folder: &str) -> Vec<Entry> {
        files::entries(folder).unwrap_or_else(|error| {
            if error.kind != ErrorKind::NotFound {
                self.skip(folder, error);
            }
            Vec::new()
        })
    }

    /// What `parse` makes of the file's text. An error is kept for the report.
    pub fn load<T>(&mut self, file: &File, parse: impl FnOnce(&str) -> Result<T>) -> Option<T> {
        files::read_text(&file.path).and_then(|text| parse(&text)).map_err(|error| self.skip(&file.path, error)).ok()
    }

    /// Keeps a problem for the report.
    pub fn skip(&mut self, what: impl Display, why: impl Display) {
        self.problems.push(format!("Skipped {what}: {why}"));
    }

    /// Warns of everything that was left out.
    pub fn report(mut self) {
        if !self.untrusted.is_empty() {
            self.skip(self.untrusted.join(", "), "this project is not trusted. Use /trust, or start with --approve.");
        }
        if !self.problems.is_empty() {
            ui::warning(self.problems.join("\n"));
        }
    }
}

fn is_clutter(name: &str) -> bool {
    name.starts_with('.') || name == "node_modules" || name.eq_ignore_ascii_case("readme.md")
}
