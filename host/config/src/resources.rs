//! Finds skills, prompt templates and themes.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pihost_workspace::{Places, real_path};

use crate::dirs::Dirs;
use crate::front_matter;
use crate::json::{read_json, read_text};
use crate::packages::{Kind, Lists, Package, adjusted, is_adjustment, is_glob, matches, resolve};
use crate::template::Template;
use crate::trust::project_skill_folders;

const MAX_SKILL_DEPTH: usize = 8;

#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// Whether the system prompt lists it. Otherwise only `/skill:name` brings it in.
    pub offered: bool,
    pub source: Source,
    body: String,
}

impl Skill {
    pub fn parse(path: &Path, document: &str) -> Result<Self> {
        let (fields, body) = front_matter::split(document)?;
        let named_by =
            if path.ends_with("SKILL.md") { path.parent().and_then(Path::file_name) } else { path.file_stem() };
        Ok(Self {
            name: fields.name.unwrap_or_else(|| named_by.unwrap_or_default().to_string_lossy().into()),
            description: fields.description.context("its front matter has no description")?.trim().into(),
            path: path.into(),
            source: Source::default(),
            offered: !fields.disable_model_invocation,
            body,
        })
    }

    /// What `/skill:name arguments` sends.
    pub fn expand(&self, arguments: &str) -> String {
        let (name, path, folder, body) =
            (&self.name, self.path.display(), self.path.parent().unwrap_or(&self.path).display(), &self.body);
        let skill = format!(
            "<skill name=\"{name}\" location=\"{path}\">\nReferences are relative to {folder}.\n\n{body}\n</skill>"
        );
        format!("{skill}\n\n{arguments}").trim_end().into()
    }
}

/// How a skill or a template came to be loaded, in the terms that RPC clients know.
#[derive(Clone, Debug)]
pub struct Source {
    /// "auto" for a usual folder, "local" for a path in settings, "cli" for a flag, or a package's source.
    pub source: String,
    /// "user", "project" or "temporary".
    pub scope: &'static str,
    pub is_package: bool,
    pub base: Option<PathBuf>,
}

impl Default for Source {
    fn default() -> Self {
        Self { source: "cli".into(), scope: "temporary", is_package: false, base: None }
    }
}

/// What the command line says about one kind of resource.
#[derive(Clone, Default)]
pub struct Wanted {
    pub skips_discovery: bool,
    /// Files or folders, which load in any case.
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Default)]
pub struct Search {
    pub skills: Wanted,
    pub templates: Wanted,
    pub themes: Wanted,
    /// The `SKILL.md` files that come with pihost. Any of the user's with the same name wins.
    pub bundled_skills: Vec<PathBuf>,
}

/// Where names clash, the earlier one counts.
#[derive(Default)]
pub struct Resources {
    pub skills: Vec<Skill>,
    pub templates: Vec<Template>,
    pub theme_files: Vec<PathBuf>,
    /// Pi's TypeScript extensions, which pihost cannot run.
    pub extensions: Vec<PathBuf>,
    /// Packages that settings list and Pi has not installed.
    pub missing_packages: Vec<String>,
    /// A broken file is named here, and the others still load.
    pub problems: Vec<String>,
    seen: HashSet<PathBuf>,
}

/// One level of configuration. `places` starts relative paths at its folder.
struct Level {
    scope: &'static str,
    places: Places,
    lists: Lists,
}

impl Level {
    fn source(&self, source: &str) -> Source {
        Source { source: source.into(), scope: self.scope, is_package: false, base: Some(self.places.cwd.clone()) }
    }
}

impl Resources {
    pub fn discover(dirs: &Dirs, trusted: bool, search: &Search) -> Result<Self> {
        let level = |folder: PathBuf| {
            let (scope, lists) =
                (if folder == dirs.agent { "user" } else { "project" }, read_json(&folder.join("settings.json"))?);
            Ok(Level { scope, lists, places: Places { cwd: folder, home: dirs.places.home.clone() } })
        };
        let levels = dirs.layers(trusted).into_iter().map(level).collect::<Result<Vec<_>>>()?;
        let wanted = [&search.skills, &search.templates, &search.themes, &Wanted::default()];
        let kinds: Vec<_> = Kind::ALL.into_iter().filter(|kind| !wanted[*kind as usize].skips_discovery).collect();
        let mut found = Self::default();
        for level in &levels {
            kinds.iter().for_each(|kind| found.add_level(*kind, level, dirs));
        }
        found.add_packages(&levels, &kinds);
        for (kind, path) in
            Kind::ALL.into_iter().flat_map(|kind| wanted[kind as usize].paths.iter().map(move |path| (kind, path)))
        {
            ensure!(
                path.exists(),
                "cannot load {} from {}: there is no such file or folder",
                kind.folder(),
                path.display()
            );
            found.add(kind, files_at(kind, path), &Source::default());
        }
        if let Some(user) = levels.last().filter(|_| !search.skills.skips_discovery) {
            let files = search.bundled_skills.iter().cloned();
            let is_kept = |file: &PathBuf| {
                levels
                    .iter()
                    .all(|level| adjusted(true, level.lists.of(Kind::Skills).unwrap_or_default(), file, &level.places))
            };
            found.add(Kind::Skills, files.filter(is_kept).collect(), &user.source("pihost"));
        }
        Ok(found)
    }

    fn add_level(&mut self, kind: Kind, level: &Level, dirs: &Dirs) {
        let entries = level.lists.of(kind).unwrap_or_default();
        let kept = |mut files: Vec<PathBuf>| {
            files.retain(|file| adjusted(true, entries, file, &level.places));
            files
        };
        self.add(kind, kept(files_listed(kind, entries, &level.places)), &level.source("local"));
        self.add(kind, kept(files_at(kind, &level.places.cwd.join(kind.folder()))), &level.source("auto"));
        let shared = match (kind, level.scope) {
            (Kind::Skills, "user") => vec![dirs.places.home.join(".agents/skills")],
            (Kind::Skills, _) => project_skill_folders(dirs),
            _ => Vec::new(),
        };
        shared.iter().for_each(|root| self.add(kind, kept(files_at(kind, root)), &level.source("auto")));
    }

    fn add_packages(&mut self, levels: &[Level], kinds: &[Kind]) {
        let listed = levels.iter().flat_map(|level| level.lists.packages.iter().map(move |package| (level, package)));
        let listed: Vec<_> = listed.map(|(level, package)| (level, package, package.location(&level.places))).collect();
        let mut taken = HashSet::new();
        for (level, package, location) in listed.iter().filter(|(_, package, _)| !package.is_delta()) {
            let root = Places { cwd: level.places.cwd.join(location), home: level.places.home.clone() };
            if !taken.insert(location) {
                continue;
            }
            if !root.cwd.is_dir() {
                if root.cwd.exists() {
                    self.extensions.push(root.cwd)
                } else {
                    self.missing_packages.push(package.source().into())
                }
                continue;
            }
            let Some(manifest) = self.or_problem(&root.cwd, Lists::of_package(&root.cwd)) else { continue };
            let deltas =
                listed.iter().filter(|(_, other, at)| other.is_delta() && at == location).map(|(_, delta, _)| *delta);
            let source = Source { is_package: true, base: Some(root.cwd.clone()), ..level.source(package.source()) };
            for &kind in kinds {
                let usual = [kind.folder().to_owned()];
                let declared = manifest.as_ref().map_or(&usual[..], |manifest| manifest.of(kind).unwrap_or_default());
                let mut files = files_listed(kind, declared, &root);
                files.retain(|file| {
                    let is_in = deltas.clone().fold(passes(package, kind, file, &root), |is_in, delta| {
                        adjusted(is_in, delta.filter(kind).unwrap_or_default(), file, &root)
                    });
                    is_in && adjusted(true, declared, file, &root)
                });
                self.add(kind, files, &source);
            }
        }
    }

    fn add(&mut self, kind: Kind, files: Vec<PathBuf>, source: &Source) {
        for path in files {
            if !self.seen.insert(real_path(&path)) {
                continue;
            }
            let (text, source) = (|| read_text(&path).map(Option::unwrap_or_default), source.clone());
            match kind {
                Kind::Skills => {
                    let skill = text().and_then(|text| Skill::parse(&path, &text));
                    // A loose file is a skill only if it says so; a README is no error.
                    let skill = if path.ends_with("SKILL.md") { self.or_problem(&path, skill) } else { skill.ok() };
                    self.skills.extend(skill.map(|skill| Skill { source, ..skill }));
                }
                Kind::Prompts => {
                    let name = path.file_stem().unwrap_or_default().to_string_lossy();
                    let template = self.or_problem(&path, text().and_then(|text| Template::parse(&name, &text)));
                    self.templates.extend(template.map(|template| template.found_at(path.clone(), source)));
                }
                Kind::Themes => self.theme_files.push(path),
                Kind::Extensions => self.extensions.push(path),
            }
        }
    }

    fn or_problem<T>(&mut self, path: &Path, loaded: Result<T>) -> Option<T> {
        loaded.inspect_err(|error| self.problems.push(format!("{} was skipped: {error:#}", path.display()))).ok()
    }
}

/// A package's filter: none takes everything and an empty one nothing. Plain patterns select, and the rest adjust.
fn passes(package: &Package, kind: Kind, file: &Path, root: &Places) -> bool {
    package.filter(kind).is_none_or(|filter| {
        let mut plain = filter.iter().filter(|entry| !is_adjustment(entry)).peekable();
        let is_selected = plain.peek().is_none() || plain.any(|pattern| matches(pattern, file, root));
        !filter.is_empty() && adjusted(is_selected, filter, file, root)
    })
}

/// The files that the paths and globs among `entries` lead to.
fn files_listed(kind: Kind, entries: &[String], base: &Places) -> Vec<PathBuf> {
    let found = |entry: &String| {
        let path = resolve(entry, base);
        if !is_glob(entry) {
            return files_at(kind, &path);
        }
        let fixed: PathBuf = path.iter().take_while(|part| !is_glob(&part.to_string_lossy())).collect();
        let pattern = path.to_string_lossy();
        let beneath = walk(&fixed).filter(|path| matches(&pattern, path, base));
        beneath.flat_map(|path| files_at(kind, &path)).collect()
    };
    entries.iter().filter(|entry| !is_adjustment(entry)).flat_map(found).collect()
}

/// Through links, and past dot files, dependencies and whatever an ignore file names.
fn walk(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.follow_links(true).parents(false).git_global(false).git_exclude(false).require_git(false);
    walk.add_custom_ignore_filename(".fdignore").max_depth(Some(MAX_SKILL_DEPTH)).sort_by_file_name(Ord::cmp);
    let is_within_skill =
        |entry: &ignore::DirEntry| entry.file_name() != "SKILL.md" && entry.path().with_file_name("SKILL.md").is_file();
    walk.filter_entry(move |entry| entry.file_name() != "node_modules" && !is_within_skill(entry));
    walk.build().flatten().map(ignore::DirEntry::into_path)
}

/// `path` if it is a file, or the files of that kind in it.
fn files_at(kind: Kind, path: &Path) -> Vec<PathBuf> {
    let has_ending = |file: &Path, endings: &[&str]| {
        file.extension().is_some_and(|actual| endings.iter().any(|ending| actual.eq_ignore_ascii_case(ending)))
    };
    let fits = |file: &PathBuf| match kind {
        // In `.agents/skills`, which other programs share, loose files at the top are not skills.
        Kind::Skills => {
            let is_at_top = file.parent() == Some(path);
            file.ends_with("SKILL.md") || has_ending(file, &["md"]) && is_at_top != path.ends_with(".agents/skills")
        }
        Kind::Prompts => has_ending(file, &["md"]),
        Kind::Themes => has_ending(file, &["json"]),
        Kind::Extensions => has_ending(file, &["ts", "js"]) || file.is_dir(),
    };
    let mut files: Vec<_> = match path.metadata() {
        Err(_) => Vec::new(),
        Ok(found) if found.is_file() => return vec![path.into()],
        Ok(_) if kind == Kind::Skills => walk(path).filter(fits).collect(),
        Ok(_) => {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            entries
                .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
                .map(|entry| entry.path())
                .filter(fits)
                .collect()
        }
    };
    files.sort();
    files
}
