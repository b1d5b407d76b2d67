//! Has the main agent build things for pihost itself. Experts research, it writes and tests, and the user approves.

mod board;
mod experts;
mod query;

use pihost_sdk::session::{self, Moment};
use pihost_sdk::steer::{self, Hook};
use pihost_sdk::tools::{Output, Tool};
use pihost_sdk::{Context, Result, bail, commands, runtime, schema, ui};
use serde::Deserialize;

use board::Board;
use experts::Experts;

const PROPOSAL: &str = "Asks the user to load a plugin that you have built and tested. They see what it asks for, and \
    decide. Propose it again after each rebuild.";

#[derive(Deserialize)]
struct Proposal {
    path: String,
}

pihost_sdk::plugin!(init);

fn init() -> Result {
    let board = Board::default();
    session::on(Moment::SessionStart, async move |_| {
        board.clear();
        board.seat(&Experts::load()?.reported())
    });
    readouts::on_change(move || board.draw());
    readouts::on_outside_change(move || board.draw());
    // The files are read for each run, since writing experts is one of the things that it does.
    steer::intercept(Hook::SystemPrompt, async |draft| {
        Ok(Some(format!("{}\n\n{}", draft.value, Experts::load()?.instructions()?)))
    })?;

    query::add(board)?;
    Tool::new("propose_plugin", PROPOSAL)
        .required("path", schema::string("The .wasm file"))
        .sequential()
        .add(async |Proposal { path }, _| propose(&path).await)?;

    commands::add("experts", "List the experts", async move |_| {
        board.seat(&Experts::load()?.reported())?;
        ui::info(board.list());
        Ok(())
    })?;
    commands::add("experts-grid", "Set the number of columns of experts, from 1 to 5", async move |typed| {
        let columns = typed.trim().parse().ok().filter(|columns| (1..=5).contains(columns));
        board.columns.set(Some(columns.context("usage: /experts-grid 1-5")?));
        board.draw()
    })?;
    Ok(())
}

async fn propose(path: &str) -> Result<Output> {
    if !runtime::has_terminal() {
        bail!("With no terminal, the user cannot be asked. Tell them to load it with: pihost --plugin {path}");
    }
    Ok(match steer::propose_plugin(path).await? {
        true => Output::text(format!(
            "The user agreed, and it is loaded until pihost ends. To keep it, they can run: pihost plugin enable {path}"
        )),
        false => Output::error("The user did not agree, so it is not loaded. Ask them what they would change."),
    })
}
