//! Loads the commands and skills that were written for Claude Code, Gemini CLI and Codex, and lists their agents.

mod command;

use agent_files::{Agent, Document, File, Folder, Scan};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Delivery};
use pihost_sdk::{Result, Shared, bail, commands, runtime, ui};
use readouts::plural;

use crate::command::Command;

pihost_sdk::plugin!(init);

/// Each program's folder, and the subfolders that hold its commands.
const PROGRAMS: [(&str, &[&str]); 3] =
    [(".claude", &["commands"]), (".gemini", &["commands"]), (".codex", &["commands", "prompts"])];

/// Something that was found: where, its kind, and its name.
struct Found {
    source: String,
    kind: &'static str,
    name: String,
}

#[derive(Default)]
struct Loader {
    scan: Scan,
    found: Vec<Found>,
}

fn init() -> Result {
    let found = Shared::<Option<Vec<Found>>>::default();
    // By now every plugin has its commands, so a file cannot take a name that one of them needs.
    session::on(Moment::SessionStart, async move |_| {
        found.update(|found| _ = found.get_or_insert_with(load));
        Ok(())
    });
    commands::add("cross-agent", "List what was found in .claude, .gemini and .codex", async move |_| {
        ui::info(found.with(|found| listing(found.as_deref().unwrap_or_default())));
        Ok(())
    })?;
    Ok(())
}

fn load() -> Vec<Found> {
    let mut loader = Loader::default();
    for (program, subfolders) in PROGRAMS {
        for root in [Folder::project(program), Folder::home(program)] {
            subfolders.iter().for_each(|subfolder| loader.add_commands(&root, subfolder));
            loader.add_skills(&root);
            loader.add_agents(&root);
        }
    }
    loader.add_agents(&Folder::project(".pi"));
    let Loader { scan, found } = loader;
    scan.report();
    if runtime::about().has_ui && !found.is_empty() {
        let counts =
            ["command", "skill", "agent"].map(|kind| (found.iter().filter(|it| it.kind == kind).count(), kind));
        let counts: Vec<_> =
            counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, kind)| plural(count, kind)).collect();
        ui::info(format!("{}. /cross-agent lists them.", counts.join(", ")));
    }
    found
}

impl Loader {
    fn add_commands(&mut self, root: &Folder, subfolder: &str) {
        for file in self.scan.files(root, subfolder, &["md", "toml"]) {
            let name = file.parts.join(":");
            if self.has(&format!("/{name}")) {
                continue;
            }
            let parse = if file.ending == "toml" { Command::from_toml } else { Command::from_markdown };
            if self.scan.load(&file, |text| offer(&name, parse(text)?, root)).is_some() {
                self.note(root, "command", format!("/{name}"));
            }
        }
    }

    fn add_skills(&mut self, root: &Folder) {
        for file in self.scan.files(root, "skills", &["md"]) {
            if let Some(Some(name)) = self.scan.load(&file, |text| offer_skill(&file, text, root)) {
                self.note(root, "skill", format!("/{name}"));
            }
        }
    }

    fn add_agents(&mut self, root: &Folder) {
        for agent in Agent::find_all(&mut self.scan, std::slice::from_ref(root)) {
            self.note(root, "agent", format!("@{}", agent.name));
        }
    }

    fn has(&self, name: &str) -> bool {
        self.found.iter().any(|found| found.name == name)
    }

    fn note(&mut self, root: &Folder, kind: &'static str, name: String) {
        if !self.has(&name) {
            self.found.push(Found { source: root.label.clone(), kind, name });
        }
    }
}

fn is_taken(name: &str) -> bool {
    commands::all().iter().any(|command| command.value == name)
}

fn offer(name: &str, command: Command, root: &Folder) -> Result {
    if is_taken(name) {
        bail!("/{name} is already a command or a prompt template");
    }
    let description = format!("[{}] {}", root.label, command.description);
    commands::add(name, &description, async move |typed| {
        steer::send_prompt(&command.expand(&typed), Delivery::FollowUp)
    })?;
    Ok(())
}

/// Gives the skill's command, or `None` if it is loaded already or the file is no skill.
fn offer_skill(file: &File, text: &str, root: &Folder) -> Result<Option<String>> {
    let named_by = match &file.parts[..] {
        [loose] => loose,
        [.., folder, stem] if stem.eq_ignore_ascii_case("skill") => folder,
        _ => return Ok(None),
    };
    let document = Document::parse(text)?;
    let name = format!("skill:{}", document.text("name").as_ref().unwrap_or(named_by));
    if is_taken(&name) {
        return Ok(None);
    }
    match document.text("description") {
        Some(_) => steer::add_skill_file(&file.path)?,
        // The model cannot be offered a skill that does not say what it is for, but the user can still send it.
        None => offer(&name, Command::from_skill(document, file.folder())?, root)?,
    }
    Ok(Some(name))
}

fn listing(found: &[Found]) -> String {
    if found.is_empty() {
        return "No commands, skills or agents were found in .claude, .gemini or .codex.".into();
    }
    let row = |same: &[Found]| {
        let names: Vec<_> = same.iter().map(|found| found.name.as_str()).collect();
        format!("{}, {}: {}", same[0].source, plural(same.len(), same[0].kind), names.join(" "))
    };
    let groups = found.chunk_by(|one, next| (&one.source, one.kind) == (&next.source, next.kind));
    groups.map(row).collect::<Vec<_>>().join("\n")
}
