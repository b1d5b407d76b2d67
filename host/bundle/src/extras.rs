//! What comes with a component: agents, skills, prompts and themes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use pihost_config::{Skill, Template, Theme, plain_text};
use pihost_workspace::read_regular;
use serde::{Deserialize, Serialize};

use crate::archive::{Files, MAX_BYTES, Tally, plain_path};
use crate::bundle::COMPONENT;

pub const EXTRA_FOLDERS: [&str; 4] = ["agents", "skills", "prompts", "themes"];
const GENERATED: [&str; 2] = ["node_modules", "__pycache__"];
const MAX_SHOWN_CHARACTERS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Agent,
    Skill,
    Prompt,
    Theme,
}

/// One file that loads with its plugin. The same list is shown to the user and then loaded, so the two cannot differ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extra {
    pub kind: Kind,
    /// Within the bundle.
    pub path: String,
    /// This and `description` are cut down to one line, for showing.
    pub name: String,
    pub description: String,
}

impl Extra {
    pub fn label(&self) -> String {
        let kind = match self.kind {
            Kind::Agent => "agent file ",
            Kind::Skill => "skill ",
            Kind::Prompt => "prompt /",
            Kind::Theme => "theme ",
        };
        format!("{kind}{}", self.name)
    }

    pub fn reaches_model(&self) -> bool {
        self.kind != Kind::Theme
    }

    fn of(path: &str, contents: &[u8]) -> Result<Option<Self>> {
        let text = || plain_text(contents);
        let (parts, file) = (path.split('/').collect::<Vec<_>>(), Path::new(path));
        // On a disk that ignores case, plugins would find it there although the user was never shown it.
        if let [top, _, ..] = parts[..]
            && let Some(folder) = EXTRA_FOLDERS.iter().find(|folder| folder.to_uppercase() == top.to_uppercase())
        {
            ensure!(top == *folder, "its folder must be spelt `{folder}`");
        }
        let ending = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let of_skill = |skill: Skill| (Kind::Skill, skill.name, skill.description);
        let (kind, name, description) = match (&parts[..], ending.as_str()) {
            // Plugins can read any of these, so all are shown.
            (["agents", inside @ ..], _) if !inside.is_empty() => (Kind::Agent, inside.join("/"), String::new()),
            (["skills", .., "SKILL.md"], _) => of_skill(Skill::parse(file, &text())?),
            // A loose file is a skill only if it says so.
            (["skills", _], "md") => match Skill::parse(file, &text()) {
                Ok(skill) => of_skill(skill),
                Err(_) => return Ok(None),
            },
            (["prompts", name], "md") if !name.starts_with('.') => {
                let template = Template::parse(&file.file_stem().unwrap_or_default().to_string_lossy(), &text())?;
                (Kind::Prompt, template.name, template.description)
            }
            (["themes", name], "json") if !name.starts_with('.') => {
                (Kind::Theme, Theme::parse(&text())?.name, String::new())
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { kind, path: path.into(), name: one_line(&name), description: one_line(&description) }))
    }
}

/// No line of a consent prompt may be forged.
fn one_line(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    line.char_indices()
        .nth(MAX_SHOWN_CHARACTERS)
        .map_or_else(|| line.clone(), |(end, _)| format!("{}...", &line[..end]))
}

pub(crate) fn list(files: &Files) -> Result<Vec<Extra>> {
    let extra = |(path, contents): (&String, &Vec<u8>)| {
        Extra::of(path, contents).with_context(|| format!("{path} is invalid")).transpose()
    };
    files.iter().filter_map(extra).collect()
}

/// `component` and the files to go with it from `root`. Dot files, where secrets tend to be, are left out.
pub(crate) fn gather(root: &Path, component: Vec<u8>) -> Result<Files> {
    let (mut tally, root) = (Tally::default(), root.canonicalize()?);
    tally.add(COMPONENT, component.len() as u64)?;
    let mut files = Files::from([(COMPONENT.into(), component)]);
    let mut waiting: Vec<String> =
        EXTRA_FOLDERS.iter().filter(|name| root.join(name).is_dir()).map(|name| (*name).into()).collect();
    while let Some(path) = waiting.pop() {
        let unreadable = || format!("cannot read {path}");
        let real = root.join(&path).canonicalize().with_context(unreadable)?;
        ensure!(real.starts_with(&root), "{path} is a link that leads out of the plugin's folder. Copy it in instead");
        let metadata = real.metadata().with_context(unreadable)?;
        tally.add(&path, if metadata.is_dir() { 0 } else { metadata.len() })?;
        if !metadata.is_dir() {
            files.insert(path.clone(), read_regular(&real, MAX_BYTES).with_context(unreadable)?);
            continue;
        }
        for entry in fs::read_dir(&real).with_context(unreadable)? {
            let name = entry?.file_name();
            let name = name.to_str().with_context(|| format!("a name in {path} is not UTF-8"))?;
            if !name.starts_with('.') && !GENERATED.contains(&name) {
                waiting.push(plain_path(&format!("{path}/{name}"))?);
            }
        }
    }
    Ok(files)
}
