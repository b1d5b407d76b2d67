//! `pihost team ...`.

mod peers;
mod trial;

use pihost_sdk::{Result, bail, commands, files};

use crate::config::FILE;
use crate::picture::{Picture, list_runs};
use crate::run::{KEPT, Run, WORKTREES};
use crate::{doctor, tidy, verbs};

const BLOCK_START: &str = "# >>> pi-team init >>>";
const BLOCK_END: &str = "# <<< pi-team init <<<";
const USAGE: &str = "Usage: pihost team COMMAND

  init                  Write .pi/team-lead.yaml, and a block in .gitignore
  doctor                Check what a run needs
  status [RUN]          Show the newest active run, or that one
  list                  List the saved runs
  kill [RUN]            End a run that no session leads
  tidy [--apply]        Remove the worktrees of ended runs
  catalog               List the roles, presets and workflows
  e2e                   Play a run on a scripted model, in a scratch repository
  smoke [--live]        Show the plan for such a run on your own model.
                        With --live, run it at your cost
  run ROLE [ARGUMENTS]  Become one role, as a peer. ARGUMENTS are pihost's own
  open ROLE...          Open several roles in tmux panes.
                        `specialists` and `idc` name whole networks

`run` and `open` take --dry-run.
To lead a team, start `pihost -e pi-team` and type /team on TASK.";

pub async fn run(arguments: Vec<String>) -> Result<u8> {
    let words: Vec<_> = arguments.iter().map(String::as_str).collect();
    let report = match words[..] {
        [] | ["help" | "--help" | "-h"] => USAGE.into(),
        ["init"] => init().await?,
        ["doctor"] => {
            let checks = doctor::checks().await?;
            say(doctor::report(&checks));
            return Ok(checks.iter().any(doctor::Check::is_fatal).into());
        }
        ["status"] if Run::ids()?.is_empty() => list_runs()?,
        ["status"] | ["status", _] => Picture::of(Run::find(words.get(1).unwrap_or(&""))?)?.describe(),
        ["list"] => list_runs()?,
        ["kill"] | ["kill", _] => verbs::kill(words.get(1).unwrap_or(&"")).await?,
        ["tidy"] | ["tidy", "--apply"] => tidy::tidy(words.len() > 1).await?,
        ["catalog"] => verbs::catalog()?,
        ["e2e"] => trial::e2e().await?,
        ["smoke"] | ["smoke", "--dry-run"] => trial::plan().await?,
        ["smoke", "--live"] => trial::smoke().await?,
        ["run", _, ..] => peers::run(&words[1..]).await?,
        ["open", _, ..] => peers::open(&words[1..]).await?,
        ["install" | "repair" | "uninstall", ..] => {
            "pi-team is inside pihost, so there is nothing to install or repair. `pihost plugin enable pi-team` loads it at \
             every start, and `pihost plugin disable pi-team` undoes that."
                .into()
        }
        _ => bail!("cannot make sense of `team {}`.\n{USAGE}", words.join(" ")),
    };
    say(report);
    Ok(0)
}

fn say(text: impl AsRef<str>) {
    commands::print(format!("{}\n", text.as_ref()));
}

/// Running it again changes nothing.
async fn init() -> Result<String> {
    let mut lines = Vec::new();
    if files::read_text_if_exists(FILE)?.is_some() {
        lines.push(format!("{FILE} is there already, and was left as it is."));
    } else {
        files::write(FILE, include_str!("../team-lead.yaml"))?;
        lines.push(format!("Wrote {FILE}."));
    }
    let ignored = match files::read(".gitignore") {
        Err(error) if error.kind == pihost_sdk::ErrorKind::NotFound => String::new(),
        read => String::from_utf8_lossy(&read?).into(),
    };
    if !ignored.contains(BLOCK_START) {
        let end = if ignored.contains("\r\n") { "\r\n" } else { "\n" };
        let gap = if ignored.is_empty() || ignored.ends_with('\n') { "" } else { end };
        files::append(".gitignore", format!("{gap}{BLOCK_START}{end}{KEPT}/{end}{WORKTREES}/{end}{BLOCK_END}{end}"))?;
        lines.push(format!("Added {KEPT}/ and {WORKTREES}/ to .gitignore."));
    }
    lines.extend(doctor::checks().await?.iter().filter(|check| !check.is_ok()).map(doctor::Check::line));
    Ok(lines.join("\n"))
}
