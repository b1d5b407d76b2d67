//! The model lists its tasks before it works, keeps one started while it does, and is reminded of those left open.

mod list;
mod views;

use pihost_sdk::conversation::{self, Message, Role};
use pihost_sdk::guard::{self, Verdict};
use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Delivery};
use pihost_sdk::time::Duration;
use pihost_sdk::tools::{self, Output, Tool};
use pihost_sdk::ui::{self, Dialog, Overlay, Slot};
use pihost_sdk::{Result, Shared, bail, commands, json, runtime, schema};

use crate::list::{List, Request};

pihost_sdk::plugin!(init);

const TOOL: &str = "tilldone";
const NUDGE: &str = "tilldone-nudge";
/// Finding out what the tasks are comes before listing them.
const UNGATED: [&str; 2] = [TOOL, "ask_user"];
const ACTIONS: [&str; 7] = ["new-list", "add", "toggle", "update", "remove", "list", "clear"];
const DESCRIPTION: &str = "Your task list. Other tools are blocked unless a task is in progress, so begin with \
new-list, add the tasks, and toggle one to start it. Toggle it again when it is done, then start the next. \
Calls in one reply run in order, so you can batch them.";

fn init() -> Result {
    let (list, has_nudged) = (Shared::<List>::default(), Shared::new(false));
    session::on(Moment::SessionStart, async move |_| {
        has_nudged.set(false);
        list.set(conversation::find_last(snapshot)?.unwrap_or_default());
        list.with(draw)
    });

    Tool::new(TOOL, DESCRIPTION)
        .required("action", schema::one_of("What to do", &ACTIONS))
        .optional("text", schema::string("The title, for new-list. The task, for add and update"))
        .optional("texts", schema::array("Several tasks, for add", json!({ "type": "string" })))
        .optional("description", schema::string("What the list is for, for new-list"))
        .optional("id", schema::integer("The task's number, for toggle, update and remove"))
        .sequential()
        .add(async move |request, _| act(list, request).await)?;
    ui::on_render_tool(TOOL, |arguments, output| Ok(views::call(&arguments, output)))?;

    guard::on_main_tool_call(async move |call| {
        let obstacle = list.with(List::obstacle).filter(|_| !UNGATED.contains(&call.tool.as_str()) && is_offered());
        Ok(obstacle.map_or(Verdict::Allow, Verdict::block))
    })?;

    session::on(Moment::RunEnd, async move |outcome| {
        // A run that a nudge began gets no other, so there is one for each prompt at most.
        let is_due = !has_nudged.replace(false) && outcome == "completed" && is_offered();
        let Some(reminder) = list.with(List::reminder).filter(|_| is_due) else { return Ok(()) };
        has_nudged.set(true);
        steer::Message::new(NUDGE, reminder).send(Delivery::FollowUp)
    });
    ui::on_render_message(NUDGE, |reminder, _| Ok(views::nudge(&reminder)));

    commands::add("tilldone", "Show the task list", async move |_| show(list).await)?;
    Ok(())
}

/// Each result holds the whole list, so the newest on the branch is the state.
fn snapshot(message: &Message) -> Option<List> {
    let is_ours = message.role == Role::ToolResult && message.source.as_deref() == Some(TOOL);
    message.details.as_ref().filter(|_| is_ours)?.parse().ok()
}

/// With the tool switched off, nothing could open the gate.
fn is_offered() -> bool {
    tools::all().iter().any(|tool| tool.name == TOOL && tool.active)
}

async fn act(list: Shared<List>, request: Request) -> Result<Output> {
    let mut changed = list.get();
    let said = changed.apply(&request)?;
    if let Some(loss) = list.with(|list| list.loss(&request)).filter(|_| runtime::about().has_ui) {
        let dialog = Dialog::confirm("Drop the task list?", &loss).timeout(Duration::from_secs(30));
        if dialog.ask().await.as_deref() != Some("yes") {
            bail!("The user did not agree to drop the list. Carry on with it, and add any new tasks to it.");
        }
    }
    let mut details = json!(changed);
    details["action"] = json!(request.action);
    draw(&changed)?;
    list.set(changed);
    Output::text(said).with_details(&details)
}

fn draw(list: &List) -> Result {
    if list.is_blank() {
        ui::hide(Slot::BelowEditor, "tasks");
        ui::hide(Slot::Status, "tasks");
        return Ok(());
    }
    ui::show(Slot::BelowEditor, "tasks", views::widget(list))?;
    ui::show(Slot::Status, "tasks", views::status(list))
}

async fn show(list: Shared<List>) -> Result {
    if !runtime::has_terminal() || list.with(List::is_blank) {
        ui::info(list.with(List::to_string));
        return Ok(());
    }
    let overlay = Overlay::open(list.with(views::whole))?;
    while overlay.key().await.is_some_and(|press| !matches!(press.key.as_str(), "escape" | "q")) {
        overlay.update(list.with(views::whole))?;
    }
    Ok(())
}
