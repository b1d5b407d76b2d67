//! Several pihosts, side by side in tmux.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use pihost_agent::own_path;

const MAX_PANES: usize = 16;
/// These describe a terminal, and are left for tmux to set.
const OF_THE_TERMINAL: [&str; 8] =
    ["TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "COLUMNS", "LINES"];

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A pane does not inherit our environment, and keys must stay off command lines. So it runs a private script, which
/// deletes itself.
fn script(arguments: &[String], cwd: &Path) -> String {
    let is_exported = |name: &str| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !OF_THE_TERMINAL.contains(&name)
    };
    let export = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        // `command` keeps a variable that the shell holds read-only from ending the script.
        let (name, value) = (name.to_str().filter(|name| is_exported(name))?, quoted(value.to_str()?));
        Some(format!("command export {name}={value} 2>/dev/null\n"))
    };
    let exports: String = std::env::vars_os().filter_map(export).collect();
    let words: Vec<_> = [own_path()].iter().chain(arguments).map(|word| quoted(word)).collect();
    let (folder, command) = (quoted(&cwd.to_string_lossy()), words.join(" "));
    format!("rm -f \"$0\"\n{exports}cd {folder} && {command} || {{ echo 'Enter closes this pane.'; read -r _; }}\n")
}

async fn tmux(arguments: &[&str]) -> Result<String> {
    let output = match tokio::process::Command::new("tmux").args(arguments).stdin(Stdio::null()).output().await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!("tmux is not installed, and panes need it"),
        other => other.context("cannot run tmux")?,
    };
    ensure!(output.status.success(), "tmux: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Runs `command` with a last argument that starts one pane.
async fn open_pane(command: &[&str], arguments: &[String], cwd: &Path) -> Result<String> {
    let mut file = tempfile::Builder::new().prefix("pihost-pane-").tempfile()?;
    io::Write::write_all(&mut file, script(arguments, cwd).as_bytes())?;
    let printed = tmux(&[command, &["sh", &file.path().to_string_lossy()]].concat()).await?;
    file.disable_cleanup(true);
    Ok(printed)
}

/// Says where the panes are, unless this process has become a tmux client that shows them.
pub(crate) async fn open(title: &str, panes: &[Vec<String>], cwd: &Path) -> Result<String> {
    ensure!((1..=MAX_PANES).contains(&panes.len()), "a window takes from 1 to {MAX_PANES} panes");
    // tmux expands `#` in a name.
    let title: String = title.chars().filter(|letter| letter.is_alphanumeric() || "-_".contains(*letter)).collect();
    let is_inside = std::env::var_os("TMUX").is_some_and(|socket| !socket.is_empty());
    let first: &[&str] = if is_inside { &["new-window"] } else { &["new-session", "-d", "-x", "200", "-y", "60"] };
    let first = [first, &["-n", &title, "-PF", "#{window_id} #{session_name}"]].concat();
    let printed = open_pane(&first, &panes[0], cwd).await?;
    let (window, session) = printed.split_once(' ').context("tmux did not name the new window")?;
    for arguments in &panes[1..] {
        open_pane(&["split-window", "-t", window], arguments, cwd).await?;
        tmux(&["select-layout", "-t", window, "tiled"]).await?;
    }
    if is_inside {
        return Ok(format!("Opened the tmux window {title}."));
    }
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        let failure = std::process::Command::new("tmux").args(["attach-session", "-t", window]).exec();
        return Err(failure).context("cannot attach to tmux");
    }
    Ok(format!("Opened the tmux window {title}. To see it: tmux attach -t {session}"))
}
