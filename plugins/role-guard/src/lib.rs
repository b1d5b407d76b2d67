//! Makes the agent one of the roles in `agents/roles`: its prompt, its tools, and the limits on what it may change.

mod charter;
mod git;
mod live;

use agent_files::persona;
use charter::{Charter, Strictness};
use guard_rules::line::Line;
use pihost_sdk::guard::{self, DoubtKind, ToolCall, Verdict};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::ui::{self, Slot};
use pihost_sdk::view::span;
use pihost_sdk::{Result, runtime};
use roles::Network;

pihost_sdk::plugin!(init);

const MAX_NAMED_PATHS: usize = 10;

fn init() -> Result {
    let charter: &Charter = Box::leak(Charter::load()?.into());
    guard::limit_writes((charter.strictness == Strictness::Block).then_some(&charter.limit))?;
    if charter.strictness != Strictness::Off {
        guard::on_tool_call(async move |call| judge(charter, &call))?;
    }
    session::on(Moment::SessionStart, async move |why| {
        persona::apply(Some(&charter.role.persona))?;
        if why == "startup" || why == "reload" { announce(charter) } else { Ok(()) }
    });
    steer::intercept(Hook::SystemPrompt, async move |draft| {
        // Another plugin may have added a tool since the start.
        persona::apply(Some(&charter.role.persona))?;
        Ok(Some(format!("{}\n\n{}\n\n{}", charter.role.prompt, charter.briefing(), draft.value)))
    })?;
    Ok(())
}

fn announce(charter: &Charter) -> Result {
    let (name, mode) = (&charter.role.name, charter.strictness.word());
    let label = if charter.role.network == Network::Idc { "IDC" } else { "Specialist" };
    ui::set_title(&format!("pihost {}:{name}", label.to_lowercase()));
    if runtime::about().has_ui {
        ui::info(format!("{} Guard: {mode}.", charter.limit.reason));
    }
    let color = if charter.strictness == Strictness::Block { "muted" } else { "warning" };
    let role = span(format!("{label}: {name} ")).color("accent");
    ui::show(Slot::Status, "role", [role, span(format!("guard:{mode}")).color(color)])
}

fn judge(charter: &Charter, call: &ToolCall) -> Result<Verdict> {
    let (role, tool) = (&charter.role, &call.tool);
    let Some(objection) = objection(charter, call)? else {
        let is_unbounded =
            charter.strictness != Strictness::Warn && persona::is_unasked_server_tool(&role.persona, tool);
        let question = || format!("{tool} is not among the tools of the role {}, and could write anywhere.", role.name);
        return Ok(if is_unbounded { Verdict::ask(question()) } else { Verdict::Allow });
    };
    if charter.strictness == Strictness::Warn {
        ui::warning(format!("Allowed {tool}, though the role {} may not {objection}", role.name));
        return Ok(Verdict::Allow);
    }
    Ok(Verdict::block(format!(
        "Blocked {tool}: the role {} may not {objection}\nDo not work around this. Hand that part to the role that may \
         do it, or tell the user.",
        role.name
    )))
}

/// It completes "the role may not".
fn objection(charter: &Charter, call: &ToolCall) -> Result<Option<String>> {
    for line in call.effects.commands.iter().map(Line::new) {
        if !git::is_allowed(&line, charter.role.finishes) {
            return Ok(Some(format!("run `{}`. {}", line.summary(), git::rights(charter.role.finishes))));
        }
        if charter.gates_live_operations && live::changes_a_live_system(&line) {
            let (command, variable) = (line.summary(), charter.live_operations_variable());
            return Ok(Some(format!(
                "run `{command}`, which can change a live system. The user can set {variable}=1."
            )));
        }
    }
    let mut refused = charter.limit.refuses(call)?;
    if !refused.is_empty() {
        refused.truncate(MAX_NAMED_PATHS);
        return Ok(Some(format!("change {}. {}", refused.join(", "), charter.limit.reason)));
    }
    // With the kernel behind it, a write that cannot be foreseen can be left to run.
    let is_unchecked = charter.strictness != Strictness::Block && call.tool == "bash";
    let unknown = call.effects.doubts.iter().find(|doubt| is_unchecked && doubt.kind != DoubtKind::Read);
    Ok(unknown.map(|_| format!("run a command whose writes cannot be told from its text. {}", charter.limit.reason)))
}
