//! `/system` switches to a persona from an agent file: its prompt goes first, and its tools are the model's.

use agent_files::{Agent, Folder, Scan};
use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::span;
use pihost_sdk::{Context, Result, Shared, runtime};

pihost_sdk::plugin!(init);

const DEFAULT: &str = "default";

#[derive(Clone, Copy)]
struct Personas {
    all: &'static [Agent],
    active: Shared<Option<&'static Agent>>,
}

fn init() -> Result {
    let personas = Personas { all: load().leak(), active: Shared::default() };
    session::on(Moment::SessionStart, async move |_| personas.restore());

    commands::add("system", "Switch persona and tools", async move |typed| {
        let choice = match typed.trim() {
            "" => personas.pick().await,
            name => Some(personas.named(name)?),
        };
        let Some(persona) = choice else { return Ok(()) };
        persona.map_or(Ok(()), agent_files::persona::check)?;
        personas.activate(persona)?;
        session::save("persona", persona.map_or(DEFAULT, |persona| &persona.name))
    })?;
    commands::complete_from("/system", move || {
        let all = personas.all.iter().map(|persona| Suggestion::new(&persona.name, &persona.description));
        all.chain([Suggestion::new(DEFAULT, "No persona")]).collect()
    })?;

    steer::intercept(Hook::SystemPrompt, async move |draft| {
        let Some(persona) = personas.active.get() else { return Ok(None) };
        // Another plugin may have added a tool since the switch.
        agent_files::persona::apply(Some(persona))?;
        Ok(Some(format!("{}\n\n{}", persona.prompt, draft.value)))
    })?;
    Ok(())
}

fn load() -> Vec<Agent> {
    let others = [".claude", ".gemini", ".codex"];
    let roots = [
        &[Folder::project(".pi")],
        &others.map(Folder::project)[..],
        &[Folder::agent_dir()],
        &others.map(Folder::home),
        &Folder::bundles(),
    ];
    let mut scan = Scan::default();
    let all = Agent::find_all(&mut scan, &roots.concat());
    scan.report();
    if runtime::about().has_ui && !all.is_empty() {
        let count = |same: &[Agent]| format!("{} in {}", same.len(), same[0].source);
        let counts: Vec<_> = all.chunk_by(|one, next| one.source == next.source).map(count).collect();
        ui::info(format!("Personas for /system: {}", counts.join(", ")));
    }
    all
}

impl Personas {
    /// `None` is no persona.
    fn named(self, name: &str) -> Result<Option<&'static Agent>> {
        match self.all.iter().find(|persona| persona.is_named(name)) {
            _ if name.eq_ignore_ascii_case(DEFAULT) => Ok(None),
            found => found.map(Some).context(format_args!("there is no persona \"{name}\". {}", self.roster())),
        }
    }

    fn roster(self) -> String {
        let names: Vec<_> = self.all.iter().map(|persona| persona.name.as_str()).collect();
        match names.is_empty() {
            true => format!("Put agent files in .pi/agents or {}/agents, then /reload.", Folder::agent_dir().label),
            false => format!("The personas are {}.", names.join(", ")),
        }
    }

    async fn pick(self) -> Option<Option<&'static Agent>> {
        if self.all.is_empty() || !runtime::about().has_ui {
            ui::info(self.roster());
            return None;
        }
        let option = |persona: &'static Agent| {
            let Agent { name, description, source, .. } = persona;
            // The source comes before the description, which is often cut.
            (format!("{name} [{source}] {description}").trim_end().to_owned(), Some(persona))
        };
        let reset = (format!("{DEFAULT} (no persona)"), None);
        ui::pick("Persona", [reset].into_iter().chain(self.all.iter().map(option))).await
    }

    fn restore(self) -> Result {
        let saved = self.named(session::last_saved::<String>("persona")?.as_deref().unwrap_or(DEFAULT));
        self.activate(saved.clone().unwrap_or_default())?;
        saved.map(drop).context("back to the default prompt and tools")
    }

    fn activate(self, persona: Option<&'static Agent>) -> Result {
        agent_files::persona::apply(persona)?;
        self.active.set(persona);
        let name = persona.map_or(span("Default").color("muted"), |persona| span(persona.title()).color("accent"));
        ui::show(Slot::Status, "persona", [span("System Prompt: ").color("muted"), name])
    }
}
