//! What the front end hands to other programs: the clipboard, the user's editor, and the shell's job control.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use pihost_agent::load_image;
use pihost_workspace::read_regular;
use rustix::process::{Signal, kill_current_process_group};

use crate::app::App;
use crate::prompt::as_meant;
use crate::terminal::abilities::variable;
use crate::terminal::{Osc, clipboard};
use crate::text::counted;

const MAX_FILE_BYTES: u64 = 64 << 20;
const IMAGE_ENDINGS: [&str; 6] = [".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"];

/// Set from when the user's editor has the terminal until the next key. Ctrl+C in that time is the editor's.
pub static HAS_LENT_TERMINAL: AtomicBool = AtomicBool::new(false);

pub fn suspend() -> Result<()> {
    Ok(kill_current_process_group(Signal::TSTP)?)
}

/// Opens the draft in the user's editor. The agent goes on working meanwhile.
pub async fn edit(app: &mut App) {
    let named = app.agent.settings().external_editor.clone().into_iter().chain(["VISUAL", "EDITOR"].map(variable));
    let command = named.into_iter().find(|command| !command.trim().is_empty()).unwrap_or("nano".into());
    HAS_LENT_TERMINAL.store(true, Ordering::Relaxed);
    match run_editor(&command, &as_meant(&app.editor.text_to_edit(), app.editor.shown())).await {
        Ok(text) => app.editor.set(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])),
        Err(error) => app.fail(&error.context("the draft is as it was")),
    }
    app.menu.ignore(&app.editor);
}

async fn run_editor(command: &str, draft: &str) -> Result<String> {
    let mut file = tempfile::Builder::new().prefix("pihost-prompt-").suffix(".md").tempfile()?;
    file.write_all(draft.as_bytes())?;
    let status = tokio::process::Command::new("sh")
        .args(["-c", &format!("{command} \"$1\""), "sh"])
        .arg(file.path())
        .status()
        .await?;
    ensure!(status.success(), "`{command}` failed with {status}. externalEditor, VISUAL or EDITOR chooses the editor");
    Ok(String::from_utf8_lossy(&read_regular(file.path(), MAX_FILE_BYTES)?).into())
}

impl App {
    pub fn copy(&mut self, text: String) {
        self.signals.push(Osc::Copy(text.clone()));
        self.flash = format!("Copied {}", counted(text.chars().count(), "character", "characters"));
        tokio::spawn(clipboard::copy(text));
    }

    /// A terminal pastes a file that is dropped on it as its path. An image's becomes an attachment.
    pub fn paste(&mut self, text: &str) {
        let written = text.trim().trim_matches(['\'', '"']).replace("\\ ", " ");
        let is_image = written.starts_with(['/', '~']) || written.starts_with("file://");
        let is_image = is_image && IMAGE_ENDINGS.iter().any(|ending| written.to_lowercase().ends_with(ending));
        let load = |path: &Path| load_image(&read_regular(path, MAX_FILE_BYTES).ok()?).ok()?;
        match (is_image && !self.editor.shown().starts_with('!'))
            .then(|| self.agent.workspace.dirs.places.absolute(&written))
        {
            Some(path) if let Some((image, _)) = load(&path) => {
                self.editor.paste_image(&format!("[image {}]", path.display()), image)
            }
            _ => self.editor.paste(text),
        }
    }

    pub fn paste_from_clipboard(&self) {
        self.spawn(|_| async {
            let bytes = clipboard::paste()
                .await
                .context("the clipboard is empty, or cannot be read. On Linux that takes wl-paste or xclip")?;
            let (image, bytes) = tokio::task::spawn_blocking(|| (load_image(&bytes), bytes)).await?;
            let image = image.context("cannot use the image on the clipboard")?;
            Ok(move |app: &mut App| match image {
                Some((image, _)) => app.editor.paste_image("[pasted image]", image),
                None => app.paste(&String::from_utf8_lossy(&bytes)),
            })
        });
    }
}
