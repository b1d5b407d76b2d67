//! `/mode` and Alt+M switch between build, plan, explore and the user's own personas.

mod approval;
mod mode;
mod switch;

use agent_files::persona;
use mode::{BUILD, Mode, Modes, PLAN};
use pihost_sdk::commands::{self, Suggestion};
use pihost_sdk::guard::{self, Action, ToolCall, Verdict};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::{Result, runtime, ui};
use switch::Switch;

pihost_sdk::plugin!(init);

const APPROVE: &str = "approve";

fn init() -> Result {
    let modes: &Modes = Box::leak(Modes::load()?.into());
    let flagged = runtime::flag("start-mode").or(runtime::flag_is_set("plan").then(|| PLAN.into()));
    let flagged = flagged.map(|name| modes.find(&name)).transpose()?;
    let switch = Switch::new(modes, flagged.map_or_else(|| modes.find(BUILD), Ok)?);
    // A limit that is not valid must stop the start, and not leave the mode open.
    if let Some(limit) = switch.active().limit() {
        guard::limit_writes(Some(&limit))?;
    }
    session::on(Moment::SessionStart, async move |why| switch.arrive(&why, flagged));
    approval::start(switch);
    // Only a tool that is on offer can be given a drawing, and earlier proposals are shown in every mode.
    let tool = approval::offer_tool(switch)?;
    approval::draw_proposals()?;
    tool.cancel();

    commands::add("mode", "Switch between build, plan, explore and your personas", async move |typed| {
        match typed.trim().split_once(' ').unwrap_or((typed.trim(), "")) {
            ("", _) => pick(switch).await.map_or(Ok(()), |mode| switch.to(mode)),
            (APPROVE, path) => approval::approve(switch, path.trim()),
            _ => switch.to(modes.find(&typed)?),
        }
    })?;
    commands::complete_from("/mode", move || {
        let all = modes.all.iter().map(|mode| Suggestion::new(mode.name(), &mode.persona.description));
        all.chain([Suggestion::new(APPROVE, "Build the plan that was written last")]).collect()
    })?;
    commands::add_key("alt+m", "Next mode", async move || {
        modes.after(switch.active()).map_or(Ok(()), |mode| switch.to(mode))
    })?;

    guard::on_tool_call(async move |call| judge(switch, &call))?;
    steer::intercept(Hook::SystemPrompt, async move |draft| {
        // Another plugin may have added a tool since the switch.
        persona::apply(Some(&switch.active().persona))?;
        Ok(Some(switch.briefing()).filter(|text| !text.is_empty()).map(|text| format!("{}\n\n{text}", draft.value)))
    })?;
    Ok(())
}

async fn pick(switch: Switch) -> Option<&'static Mode> {
    let (all, current) = (&switch.modes.all, switch.active().name());
    if !runtime::about().has_ui {
        let names: Vec<_> = all.iter().map(Mode::name).collect();
        ui::info(format!("The mode is {current}. The modes are {}.", names.join(", ")));
        return None;
    }
    let usable = all.iter().filter(|mode| switch.modes.find(mode.name()).is_ok());
    let options = usable.map(|mode| (format!("{:8} {}", mode.name(), mode.persona.description), mode));
    ui::pick(&format!("Mode (now {current})"), options).await
}

fn judge(switch: Switch, call: &ToolCall) -> Result<Verdict> {
    let mode = switch.active();
    let Some(limit) = mode.limit() else { return Ok(Verdict::Allow) };
    if let Some(path) = limit.refuses(call)?.first() {
        return Ok(Verdict::block(format!("Blocked, since it would change {path}. {}", limit.reason)));
    }
    if persona::is_unasked_server_tool(&mode.persona, &call.tool) {
        return Ok(Verdict::ask(format!("{} mode cannot keep an MCP server from writing.", mode.name())));
    }
    let mut written = call.effects.paths.iter().filter(|access| access.action == Action::Write);
    if let Some(plan) = written.find(|access| mode.plans && access.path.ends_with(".md")) {
        switch.note_draft(&plan.path)?;
    }
    Ok(Verdict::Allow)
}
