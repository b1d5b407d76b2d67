//! The bundled plugins that are not guards.

mod ask_user;
mod branches;
mod cross_agent;
mod footers;
mod purpose_gate;
mod rpc;
mod session_replay;
mod system_select;
mod theme_cycler;
mod tilldone;
mod together;

use pihost_e2e::*;

use crate::guests::Hosted;

const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";

/// A project with these bundled plugins and no others.
pub fn using(plugins: &[&str]) -> Hosted {
    plugins.iter().fold(Hosted::empty(), |hosted, name| hosted.flags(&["--plugin", name]))
}

pub fn terminal(hosted: &Hosted, arguments: &[&str]) -> Pty {
    Pty::start(hosted.command(arguments), 100, 40)
}

/// Has the model answer one prompt in print mode, after `arguments`, which may hold flags and commands.
#[track_caller]
fn one_turn(hosted: &Hosted, arguments: &[&str]) -> (Request, Run) {
    hosted.server.script([say("ok")]);
    let run = hosted.prompts(&[arguments, &["go"]].concat()).ok();
    (hosted.server.last(), run)
}

pub fn system_prompt(request: &Request) -> String {
    request.said_by("system").concat()
}

/// Waits for one row that holds all the parts.
#[track_caller]
pub fn wait_for_row(tui: &Pty, parts: &[&str]) -> String {
    let holds_all = |row: &str| parts.iter().all(|part| row.replace('\u{a0}', " ").contains(part));
    tui.wait_for_screen(&format!("a row with {parts:?}"), |screen| screen.lines().any(holds_all))
}

/// Copies a folder of the third-party samples into the project. `None` if the test must be skipped.
pub fn copy_sample(project: &Project, folder: &str, to: &str) -> Option<()> {
    let from = sample(&format!("pi-vs-cc/{folder}"))?;
    std::fs::create_dir_all(project.path(to)).unwrap();
    Run::of(project.program("cp").arg("-R").arg(from.join(".")).arg(project.path(to))).ok();
    Some(())
}
