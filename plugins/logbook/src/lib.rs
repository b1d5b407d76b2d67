//! Where the user's notes are, and how a lesson is added to them.
//!
//! To [`record`], a plugin needs `environment` for `DEV_KNOWLEDGE_HOME`, and `files.read` and `files.write` for
//! `~/.pi/knowledge/logbook/**` and `$DEV_KNOWLEDGE_HOME/logbook/**`.

use naming::{Stamp, slug, unused};
use pihost_sdk::{Result, bail, files, json, runtime};

const HOME_VARIABLE: &str = "DEV_KNOWLEDGE_HOME";
const DEFAULT_HOME: &str = "~/.pi/knowledge";
const TITLE_CHARS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Incident,
    Pattern,
    Fix,
    Note,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Incident, Self::Pattern, Self::Fix, Self::Note];

    pub fn word(self) -> &'static str {
        match self {
            Self::Incident => "incident",
            Self::Pattern => "pattern",
            Self::Fix => "fix",
            Self::Note => "note",
        }
    }

    pub fn parse(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.word().eq_ignore_ascii_case(word))
    }
}

pub struct Lesson<'a> {
    pub kind: Kind,
    pub summary: &'a str,
    /// Markdown. It may be empty.
    pub body: &'a str,
    pub tags: &'a [&'a str],
}

/// The folders that a variable lists, separated as in `PATH`.
pub fn listed_folders(variable: &str) -> Result<Vec<String>> {
    let value = runtime::variable(variable)?.unwrap_or_default();
    let folders = value.split(':').filter(|folder| !folder.is_empty());
    let checked = |folder: &str| match folder.starts_with('/') || folder.starts_with("~/") {
        true => Ok(folder.trim_end_matches('/').into()),
        false => bail!("{variable} has the folder {folder:?}, which must start with / or ~/"),
    };
    folders.map(checked).collect()
}

/// The folders that hold `wiki/` and `logbook/`. There is at least one, and lessons go to the first.
pub fn homes() -> Result<Vec<String>> {
    Ok(Some(listed_folders(HOME_VARIABLE)?).filter(|homes| !homes.is_empty()).unwrap_or(vec![DEFAULT_HOME.into()]))
}

/// Writes a new entry, and gives its path.
pub fn record(lesson: &Lesson) -> Result<String> {
    if lesson.summary.trim().is_empty() {
        bail!("a lesson needs a summary");
    }
    let (now, cwd) = (Stamp::now(), runtime::about().cwd);
    let name = slug(&format!("{} {}", now.date(), lesson.summary), 60);
    let path = unused(&format!("{}/logbook/{name}", homes()?[0]), ".md")? + ".md";
    // Should another process choose the same name at this moment, neither lesson is lost.
    files::append(&path, entry(lesson, &now.readable(), cwd.rsplit('/').next().unwrap_or_default()))?;
    Ok(path)
}

/// Values are written as JSON, which YAML reads, so that no text can add a field.
fn entry(Lesson { kind, summary, body, tags }: &Lesson, date: &str, project: &str) -> String {
    let words = summary.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let title: String =
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").chars().take(TITLE_CHARS).collect();
    let (title, project, tags, kind) = (json!(title), json!(project), json!(tags), kind.word());
    let text = format!("{}\n\n{}", summary.trim(), body.trim());
    format!(
        "---\nversion: 1\ntitle: {title}\nkind: {kind}\ndate: {date}\nproject: {project}\ntags: {tags}\n---\n\n{}\n",
        text.trim()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_cannot_add_fields() {
        let lesson = Lesson { kind: Kind::Fix, summary: "Say \"no\"\nkind: note", body: "", tags: &["a: b"] };
        let head = "---\nversion: 1\ntitle: \"Say \\\"no\\\" kind: note\"\nkind: fix\ndate: 2027-01-04 17:12:15\n";
        let rest = "project: \"shop\"\ntags: [\"a: b\"]\n---\n\nSay \"no\"\nkind: note\n";
        assert_eq!(entry(&lesson, "2027-01-04 17:12:15", "shop"), [head, rest].concat());
    }
}
