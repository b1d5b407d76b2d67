//! What the tools share: asking a server about a file, and listing what it found.

use pihost_sdk::{Result, Value};

use crate::language::Language;
use crate::project::Project;
use crate::text::{Position, path_of};

pub const MAX_RESULTS: usize = 200;

/// A source file, as it is on disk.
pub struct Subject {
    pub path: String,
    pub text: String,
    project: Project,
    language: &'static Language,
}

pub struct Answer {
    pub value: Value,
    /// Whether the server had finished reading the project.
    is_complete: bool,
}

impl Subject {
    /// Takes a path as the model wrote it.
    pub fn read(project: Project, written: &str) -> Result<Self> {
        let (path, language) = project.resolve(written)?;
        Ok(Self { text: project.read(&path)?, path, project, language })
    }

    pub async fn ask(self, method: &str, params: Value) -> Result<Answer> {
        let Self { path, text, project, language } = self;
        let asking = async || {
            language.show(&path, text)?;
            let is_complete = language.until_loaded().await;
            Ok(Answer { value: language.ask(method, &params).await?, is_complete })
        };
        language.with(project, &path, asking).await
    }
}

impl Answer {
    /// What the model is told. `lines` need only be the first [`MAX_RESULTS`] of the `total`.
    pub fn listing(&self, mut lines: Vec<String>, total: usize) -> String {
        lines.truncate(MAX_RESULTS);
        if lines.is_empty() {
            lines.push("Nothing was found.".into());
        }
        if total > MAX_RESULTS {
            lines.push(format!("and {} more", total - MAX_RESULTS));
        }
        if !self.is_complete {
            lines.push("The language server is still reading the project, so there may be more.".into());
        }
        lines.join("\n")
    }
}

/// From a `Location` or a `LocationLink`.
pub fn place(location: &Value) -> (String, Position) {
    match location.get("targetUri") {
        Some(uri) => (path_of(uri), Position::start_of(&location["targetSelectionRange"])),
        None => (path_of(&location["uri"]), Position::start_of(&location["range"])),
    }
}
