//! The system prompt. It holds no date or other changing fact, so that providers can cache it.

use std::path::Path;
use std::sync::Arc;

use pihost_config::{ContextFile, Skill};

use crate::tool::ToolEntry;

const PREAMBLE: &str = "You are a coding agent working in the user's terminal, inside pihost. Use your tools to find \
out how things are, make the change that was asked for, and check that it works.";

/// Each rule, and the tool that it is about.
const RULES: [(Option<&str>, &str); 7] = [
    (Some("read"), "Read a file before you change it. Use read for that, not cat or sed."),
    (
        Some("edit"),
        "Change files with edit. Put all of one file's changes in one call, and keep each oldText short but unique.",
    ),
    (Some("write"), "Use write only for new files and complete rewrites."),
    (
        Some("bash"),
        "Commands have no terminal and no input. Start a server in the background, with its output sent to a file.",
    ),
    (None, "Calls in one reply may run at the same time. Batch those that are independent."),
    (None, "If a call is blocked, do not look for a way round it. Tell the user."),
    (None, "Be brief. Name the files that you changed, and say what you did not check."),
];

/// What the user has written for the system prompt.
#[derive(Default)]
pub(crate) struct PromptSources {
    /// Takes the place of pihost's preamble and rules.
    pub replacement: Option<String>,
    pub addendum: Option<String>,
    pub context_files: Vec<ContextFile>,
}

/// A name, and the text with its tags.
pub(crate) type Section = (&'static str, String);

pub(crate) fn sections(
    sources: &PromptSources,
    tools: &[Arc<ToolEntry>],
    skills: &[Arc<Skill>],
    cwd: &Path,
) -> Vec<Section> {
    let has = |name: &str| tools.iter().any(|tool| tool.spec.name == name);
    let mut prompt = vec![("preamble", sources.replacement.as_deref().unwrap_or(PREAMBLE).trim().to_owned())];
    let mut section = |name, body: String| {
        if !body.trim().is_empty() {
            prompt.push((name, format!("<{name}>\n{}\n</{name}>", body.trim())));
        }
    };
    if sources.replacement.is_none() {
        section(
            "rules",
            RULES.iter().filter(|(tool, _)| tool.is_none_or(has)).map(|(_, rule)| format!("- {rule}\n")).collect(),
        );
    }
    section("addendum", sources.addendum.clone().unwrap_or_default());
    let instructions = |file: &ContextFile| {
        format!(
            "<project_instructions path=\"{}\">\n{}\n</project_instructions>\n",
            escape(&file.path.to_string_lossy()),
            file.text
        )
    };
    section("project_context", sources.context_files.iter().map(instructions).collect());
    let listed: String = skills.iter().filter(|skill| skill.offered).map(|skill| describe(skill)).collect();
    if !listed.is_empty() && (has("read") || has("bash")) {
        let advice = "When a task fits one of these skills, read its file first. Paths in it start at its folder.";
        section("skills", format!("{advice}\n<available_skills>\n{listed}</available_skills>"));
    }
    section("cwd", cwd.display().to_string());
    prompt
}

fn describe(skill: &Skill) -> String {
    let [name, description, location] = [&*skill.name, &skill.description, &skill.path.to_string_lossy()].map(escape);
    format!(
        "<skill><name>{name}</name><description>{description}</description><location>{location}</location></skill>\n"
    )
}

pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
