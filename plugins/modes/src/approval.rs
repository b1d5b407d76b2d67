//! From a written plan to building it.

use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Delivery};
use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::{Context, Result, Subscription, bail, files, runtime, schema, ui, view};
use serde::{Deserialize, Serialize};

use crate::mode::BUILD;
use crate::switch::Switch;

const TOOL: &str = "propose_plan";
const MAX_PLAN_BYTES: usize = 200 << 10;

/// Approved during a run. Building needs a run of its own, with build's prompt and model.
pub struct Approved(Plan, Start);

#[derive(Deserialize, Serialize)]
struct Plan {
    path: String,
    /// As the user saw it.
    #[serde(default)]
    text: String,
}

#[derive(Clone, Copy)]
enum Start {
    Here,
    InNewSession,
}

impl Plan {
    fn read(path: &str) -> Result<Self> {
        let text = files::read_text(path)?;
        if text.trim().is_empty() || text.len() > MAX_PLAN_BYTES {
            bail!("{path} must hold a plan, of at most {} KiB", MAX_PLAN_BYTES >> 10);
        }
        let project = runtime::about().cwd + "/";
        Ok(Self { path: path.strip_prefix(&project).unwrap_or(path).into(), text })
    }

    fn build(self, switch: Switch, start: Start) -> Result {
        switch.saved.update(|saved| (saved.draft, saved.approved) = (None, Some(self.path.clone())));
        switch.to(switch.modes.find(BUILD)?)?;
        let prompt = format!("I approve this plan, from {}. Carry it out.\n\n{}", self.path, self.text.trim());
        match start {
            Start::Here => steer::send_prompt(&prompt, Delivery::FollowUp),
            Start::InNewSession => steer::new_session(Some(&prompt)),
        }
    }
}

pub fn start(switch: Switch) {
    session::on(Moment::RunEnd, async move |outcome| {
        let approved = switch.waiting.replace(None).filter(|_| outcome == "completed");
        approved.map_or(Ok(()), |Approved(plan, start)| plan.build(switch, start))
    });
}

/// The tool is there only while a mode plans.
pub fn offer_tool(switch: Switch) -> Result<Subscription> {
    let description =
        "Shows the user a plan that you have written to a file, and asks whether to build it. Call it alone.";
    let tool = Tool::new(TOOL, description).required("path", schema::string("The plan's Markdown file")).sequential();
    tool.add(async move |asked: Plan, _| {
        if runtime::caller().is_some() {
            bail!("only the main agent proposes a plan. Give yours in your answer");
        }
        let plan = Plan::read(&asked.path)?;
        switch.note_draft(&plan.path)?;
        if !runtime::about().has_ui {
            return Ok(Output::text(
                "Nobody is there to ask. Tell the user that `/mode approve` will build it, and stop.",
            ));
        }
        let choices = [
            ("Build it", Some(Start::Here)),
            ("Build it in a new session", Some(Start::InNewSession)),
            ("Keep planning", None),
        ];
        let title = format!("Build the plan in {}?\n{}", plan.path, plan.text.trim());
        let start = ui::pick(&title, choices.map(|(label, start)| (label.into(), start))).await.flatten();
        let text = match start {
            Some(_) => "The user approved the plan. Stop here: building starts with their next message.",
            None => "The user has not approved the plan. Stop here, and wait for what they want changed.",
        };
        let output = Output::text(text).with_details(&plan)?.terminating();
        switch.waiting.set(start.map(|start| Approved(plan, start)));
        Ok(output)
    })
}

pub fn draw_proposals() -> Result<Subscription> {
    ui::on_render_tool(TOOL, |arguments, output| {
        let Plan { path, .. } = arguments.parse()?;
        let title = view::line([view::span("plan ").bold(), view::span(path).color("accent")]);
        let Some(output) = output else { return Ok(title) };
        let body = match output.details {
            Some(plan) => view::markdown(plan.parse::<Plan>()?.text),
            None => view::text(view::span(output.text).color(if output.is_error { "error" } else { "muted" })),
        };
        Ok(view::column([title, body]))
    })
}

/// `/mode approve`, for the plan at `path` or else the one written last.
pub fn approve(switch: Switch, path: &str) -> Result {
    if !session::is_idle() {
        bail!("the agent is still working. Wait for it, or stop it first");
    }
    let path = Some(path.to_owned()).filter(|path| !path.is_empty()).or(switch.saved.with(|saved| saved.draft.clone()));
    Plan::read(&path.context("no plan has been written. Use /mode plan, or /mode approve FILE")?)?
        .build(switch, Start::Here)
}
