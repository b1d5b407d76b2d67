//! For users who want to approve things: reads pass, and writes, commands and other tools ask.

mod approvals;
mod decide;
mod dialog;
mod rules;

use guard_rules::paths::Places;
use guard_rules::{foreign, yaml};
use pihost_sdk::guard::{self, Question, ToolCall, Verdict};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::task::Turns;
use pihost_sdk::{Result, Shared, Value, commands, runtime, ui};

use crate::approvals::Approvals;
use crate::decide::{Call, Decision};
use crate::rules::{PROJECT_FILE, Rules, USER_FILE};

pihost_sdk::plugin!(init);

struct State {
    places: Places,
    rules: Rules,
    approvals: Approvals,
    has_ui: bool,
}

fn init() -> Result {
    let about = runtime::about();
    let places = Places::from(&about);
    let (user, project) = yaml::read_both(USER_FILE, PROJECT_FILE, &places)?;
    let mut rules = Rules::default();
    rules.add(USER_FILE, &user.unwrap_or_default(), &places)?;
    rules.add(PROJECT_FILE, &project.unwrap_or_default(), &places)?;
    if !about.project_trusted && rules.drop_allowances_of(PROJECT_FILE) {
        ui::warning(format!("{PROJECT_FILE}: `allow` is ignored until you trust this project"));
    }
    let approvals = Approvals::load(&places.project)?;
    let state = Shared::new(State { places, rules, approvals, has_ui: about.has_ui });

    let turns = Turns::default();
    guard::on_tool_call(async move |call| judge(state, turns, call).await)?;
    session::on(Moment::SessionStart, async move |_| {
        state.update(|state| state.approvals.forget_session());
        Ok(())
    });
    commands::add("permissions", "Show what you have approved, or `forget` it all", async move |arguments| {
        match arguments.trim() {
            "" => {}
            "forget" => state.update(|state| state.approvals.forget_all())?,
            _ => return Err("usage: /permissions [forget]".into()),
        }
        ui::info(state.with(|state| state.approvals.to_string()));
        Ok(())
    })?;
    Ok(())
}

async fn judge(state: Shared<State>, turns: Turns, call: ToolCall) -> Result<Verdict> {
    let (tool, arguments) = (call.tool.as_str(), call.arguments.parse::<Value>()?);
    let decide = || {
        state.with(|State { places, rules, approvals, .. }| {
            let described = foreign::describe(tool, &arguments, call.effects.clone(), places);
            Call { tool, effects: &described.effects, script: &described.script, places, rules, approvals }.decide()
        })
    };
    let (mut decision, has_ui) = (decide(), state.with(|state| state.has_ui));
    // Agents that ask at once take turns, so that each preview is beside its own question. An answer may settle the next.
    let _turn;
    if matches!(decision, Decision::Ask { offer: Some(_), .. }) {
        _turn = turns.wait().await;
        decision = decide();
    }
    let (reason, offer) = match decision {
        Decision::Allow => return Ok(Verdict::Allow),
        Decision::Deny(why) => return Ok(Verdict::block(format!("permissions: {why}. Do not try another way."))),
        Decision::Ask { reason, offer } => (reason, offer),
    };
    let refusal = match has_ui {
        true => format!("permissions: the user did not allow this ({reason}). Ask what they want instead."),
        false => format!("permissions: {reason}, and there is nobody to ask. The user can allow it in {USER_FILE}."),
    };
    // The host's own question is shared with other guards, so it serves wherever yes or no is all there is to say.
    let Some(offer) = offer.filter(|_| has_ui) else { return Ok(Verdict::Ask(Question::new(reason).refusal(refusal))) };
    let Some(choice) = dialog::ask(tool, &arguments, &offer).await? else { return Ok(Verdict::block(refusal)) };
    state.update(|state| state.approvals.record(choice))?;
    Ok(Verdict::Allow)
}
