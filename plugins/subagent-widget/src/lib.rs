//! Numbered children that work in the background, and whose answers come back as messages.

mod children;

use delegation::views;
use pihost_sdk::session::{self, Moment};
use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::view::{empty, line, span};
use pihost_sdk::{Context, Result, bail, commands, schema, ui};
use serde::Deserialize;

use crate::children::{Children, RESULT};

pihost_sdk::plugin!(init);

const CREATE: &str = "Start an agent in the background, and get its number at once. It can read, search and run \
commands, and sees only its task. Its answer comes to you as a message, so carry on or end your turn; do not poll.";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    id: u32,
    task: String,
    prompt: String,
}

fn init() -> Result {
    let children = Children::default();
    session::on(Moment::SessionStart, async move |_| children.restore());
    session::on(Moment::SessionEnd, async move |_| children.stop_all());
    readouts::on_outside_change(move || children.draw());
    ui::on_render_message(RESULT, |text, details| {
        let heading = if details.is_some() { empty() } else { line(span(RESULT).bold()) };
        Ok(views::transcript(heading, Some(Output { details, ..Output::text(text) })))
    });
    add_tools(children)?;
    add_commands(children)
}

fn add_tools(children: Children) -> Result {
    let id = || schema::integer("The subagent's number");
    Tool::new("subagent_create", CREATE)
        .required("task", schema::string("What it should do, with all that it needs to know"))
        .add(async move |call: Arguments, _| children.create(&call.task))?;
    Tool::new("subagent_continue", "Give a subagent that has finished its next prompt. It remembers the earlier ones.")
        .required("id", id())
        .required("prompt", schema::string("What it should do next"))
        .add(async move |call: Arguments, _| children.carry_on(call.id, &call.prompt))?;
    Tool::new("subagent_remove", "Stop a subagent if it is running, and forget it.")
        .required("id", id())
        .add(async move |call: Arguments, _| children.remove(call.id))?;
    Tool::new("subagent_list", "List the subagents, with the number, status and task of each.")
        .add(async move |_: Arguments, _| Ok(children.listing()))?;
    Ok(())
}

fn add_commands(children: Children) -> Result {
    commands::add("sub", "Start an agent in the background, or list them", async move |task| match task.trim() {
        "" => say(children.listing()),
        task => children.create(task).map(drop),
    })?;
    commands::add("subcont", "Give a subagent its next prompt", async move |typed| {
        let Some((number, prompt)) = typed.trim().split_once(char::is_whitespace) else {
            bail!("usage: /subcont NUMBER PROMPT");
        };
        children.carry_on(parse(number).context("usage: /subcont NUMBER PROMPT")?, prompt.trim()).map(drop)
    })?;
    commands::add("subrm", "Stop and forget a subagent", async move |typed| {
        say(children.remove(parse(&typed).context("usage: /subrm NUMBER")?)?)
    })?;
    commands::add("subclear", "Stop and forget every subagent", async move |_| say(children.clear()?))?;
    for command in ["/subcont", "/subrm"] {
        commands::complete_from(command, move || children.suggestions())?;
    }
    Ok(())
}

fn parse(number: &str) -> Option<u32> {
    number.trim().trim_start_matches('#').parse().ok()
}

fn say(text: String) -> Result {
    ui::info(text);
    Ok(())
}
