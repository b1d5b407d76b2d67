//! The system's clipboard, through the programs that each desktop has for it.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::abilities::variable;

const PATIENCE: Duration = Duration::from_secs(3);
const MAC_IMAGE: &str = "f=$(mktemp) && osascript -e \"set o to open for access POSIX file \\\"$f\\\" with write permission\" \
                         -e 'write (the clipboard as «class PNGf») to o' -e 'close access o' && cat \"$f\"; rm -f \"$f\"";

/// The commands that copy, that paste an image, and that paste text. Over SSH they would reach the wrong machine.
fn commands() -> Option<[&'static str; 3]> {
    let has = |name| !variable(name).is_empty();
    if has("WAYLAND_DISPLAY") {
        Some(["wl-copy", "wl-paste --type image/png", "wl-paste --no-newline --type text"])
    } else if has("DISPLAY") && !cfg!(target_os = "macos") {
        Some([
            "xclip -selection clipboard || xsel --clipboard --input",
            "xclip -selection clipboard -target image/png -out",
            "xclip -selection clipboard -out || xsel --clipboard --output",
        ])
    } else {
        (cfg!(target_os = "macos") && !has("SSH_CONNECTION")).then_some(["pbcopy", MAC_IMAGE, "pbpaste"])
    }
}

fn shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).stdin(Stdio::null()).stderr(Stdio::null());
    shell
}

/// The terminal is also asked to copy, so a missing program is no failure.
pub async fn copy(text: String) -> Option<()> {
    let mut child = shell(commands()?[0]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().ok()?;
    child.stdin.take()?.write_all(text.as_bytes()).await.ok()?;
    child.wait().await.ok().map(drop)
}

/// The image on the clipboard, or else its text.
pub async fn paste() -> Option<Vec<u8>> {
    for script in &commands()?[1..] {
        let output = tokio::time::timeout(PATIENCE, shell(script).kill_on_drop(true).output()).await.ok()?.ok()?;
        if output.status.success() && !output.stdout.is_empty() {
            return Some(output.stdout);
        }
    }
    None
}
