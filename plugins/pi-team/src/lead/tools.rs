//! The tools of the lead's model. It loses those that change files or run commands.

use delegation::READING_TOOLS;
use pihost_sdk::tools::{self, Tool};
use pihost_sdk::{Result, Subscription, Value, schema, steer};
use serde::Deserialize;

use super::required;
use crate::request::Wish;
use crate::words::{check_length, given};

const WITHHELD: [&str; 3] = ["bash", "edit", "write"];

#[derive(Deserialize)]
struct About {
    #[serde(default)]
    member: String,
}

#[derive(Deserialize)]
struct Send {
    member: String,
    message: String,
}

#[derive(Deserialize)]
struct Add {
    role: String,
    count: Option<usize>,
    task: Option<String>,
    model: Option<String>,
}

#[derive(Deserialize)]
pub struct Finalize {
    pub title: Option<String>,
    pub summary: Option<String>,
}

pub(super) fn add(added: &mut Vec<Subscription>) -> Result {
    let member = |more: &str| schema::string(&format!("A member's name, such as builder-1{more}"));
    added.push(
        Tool::new("team_status", "How the run and each member stand, with any packets that you have not had.")
            .optional("member", member(", for more about that one"))
            .add(async |About { member }, _| {
                let lead = required()?;
                let picture = lead.picture()?;
                Ok(format!("{}\n{}", picture.status(&member)?, lead.take_news(&picture)?))
            })?,
    );
    added.push(
        Tool::new("team_send", "Send a member work, an answer or a correction. It reads it before its next step, and answers with a packet.")
            .required("member", member(", or `all`"))
            .required("message", schema::string("With all that it needs to know"))
            .add(async |Send { member, message }, _| match member.as_str() {
                "all" => required()?.broadcast(&message).await,
                name => required()?.send(name, &message).await,
            })?,
    );
    added.push(
        Tool::new("team_add", "Add members. Each is given the team's task, and its own part.")
            .required("role", schema::string("One of the roles listed in your instructions"))
            .optional("task", schema::string("Its part of the work"))
            .optional("count", schema::integer("How many, if more than one"))
            .optional("model", schema::string("Only if the user has asked for one"))
            .add(async |Add { role, count, task, model }, _| {
                check_length(task.as_deref().unwrap_or_default())?;
                let wish = Wish::new(roles::find(&role)?.name, count.unwrap_or(1))?;
                required()?.add(Wish { task: given(task), model: given(model), ..wish }).await
            })?,
    );
    added.push(
        Tool::new(
            "team_refresh",
            "Replace a member that has died, is stuck or is short of context. The new one gets a handover.",
        )
        .required("member", member(""))
        .add(async |About { member }, _| required()?.refresh(&member).await)?,
    );
    added.push(
        Tool::new("team_resend", "Try again with assignments and messages that did not arrive.")
            .add(async |_: Value, _| required()?.resend("all").await)?,
    );
    added.push(
        Tool::new("team_stop", "Stop a member that is no longer needed.")
            .required("member", member(""))
            .add(async |About { member }, _| required()?.stop(&member).await)?,
    );
    added.push(
        Tool::new("team_finalize", "Push the team's branch, open a pull request, and end the run. Nothing is merged.")
            .optional("title", schema::string("For the pull request. It defaults to the task"))
            .optional(
                "summary",
                schema::string("What changed and why, in Markdown. The commits and packets are added for you"),
            )
            .sequential()
            .add(async |wording, invocation| required()?.finalize(wording, invocation).await)?,
    );
    withhold_writing_tools()
}

fn withhold_writing_tools() -> Result {
    let kept = tools::all().into_iter().filter(|tool| {
        (tool.active || tool.name.starts_with("team_") || READING_TOOLS.contains(&tool.name.as_str()))
            && !WITHHELD.contains(&tool.name.as_str())
    });
    steer::set_active_tools(kept.map(|tool| tool.name))
}
