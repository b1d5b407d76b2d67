//! Finds skills, prompt templates and themes.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::dirs::Dirs;
use crate::front_matter;
use crate::json::read_text;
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

/// Where names clash, the earlier one counts.
#[derive(Default)]
pub struct Resources {
    pub skills: Vec<Skill>,
    pub templates: Vec<Template>,
    pub theme_files: Vec<PathBuf>,
    /// A broken file is named here, and the others still load.
    pub problems: Vec<String>,
}

impl Resources {
    pub fn discover(dirs: &Dirs, trusted: bool) -> Self {
        let (mut found, mut seen) = (Self::default(), HashSet::new());
        let layers = dirs.layers(trusted);
        let of_project = if trusted { project_skill_folders(dirs) } else { Vec::new() };
        for root in layers
            .iter()
            .map(|layer| layer.join("skills"))
            .chain(of_project)
            .chain([dirs.places.home.join(".agents/skills")])
        {
            found.add_skills(&root, 0, &mut seen);
        }
        for layer in &layers {
            for path in listed(&layer.join("prompts")).into_iter().filter(|path| has_ending(path, "md")) {
                let name = path.file_stem().unwrap_or_default().to_string_lossy();
                let template = found.load(&path, |text| Template::parse(&name, text));
                found.templates.extend(template);
            }
            found.theme_files.extend(listed(&layer.join("themes")).into_iter().filter(|path| has_ending(path, "json")));
        }
        found
    }

    fn add_skills(&mut self, folder: &Path, depth: usize, seen: &mut HashSet<PathBuf>) {
        if depth > MAX_SKILL_DEPTH || !folder.canonicalize().is_ok_and(|real| real.is_dir() && seen.insert(real)) {
            return;
        }
        let file = folder.join("SKILL.md");
        if file.is_file() {
            let skill = self.load(&file, |text| Skill::parse(&file, text));
            return self.skills.extend(skill);
        }
        for path in listed(folder) {
            // A loose file is a skill only if it says so; a README is no error.
            if depth == 0 && has_ending(&path, "md") {
                self.skills.extend(read_text(&path).ok().flatten().and_then(|text| Skill::parse(&path, &text).ok()));
            } else if !path.ends_with("node_modules") {
                self.add_skills(&path, depth + 1, seen);
            }
        }
    }

    fn load<T>(&mut self, path: &Path, parse: impl Fn(&str) -> Result<T>) -> Option<T> {
        let loaded = read_text(path).and_then(|text| parse(&text.unwrap_or_default()));
        loaded.inspect_err(|error| self.problems.push(format!("{} was skipped: {error:#}", path.display()))).ok()
    }
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(ending))
}

fn listed(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
