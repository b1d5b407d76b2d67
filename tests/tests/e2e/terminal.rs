//! The terminal interface, through a pty. What its modules share is here.

mod commands;
mod dialogs;
mod drawing;
mod editor;
mod first_run;
mod leaving;
mod preferences;
mod queue;
mod random;
mod screens;
mod sessions;
mod transcript;

use pihost_e2e::*;

const MODES: [&str; 2] = ["fullscreen", "regular"];

const ESCAPE: &str = "\x1b[27u";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const LEFT: &str = "\x1b[D";
const PAGE_UP: &str = "\x1b[5~";
const PAGE_DOWN: &str = "\x1b[6~";
const ALT_ENTER: &str = "\x1b\r";

fn ctrl(letter: char) -> String {
    char::from(letter as u8 & 0x1f).into()
}

fn paste(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

/// Runs a test in each mode, with a fresh project whose settings choose it.
fn in_each_mode(test: impl Fn(&Project)) {
    for mode in MODES {
        println!("in {mode} mode");
        let project = Project::new();
        project.settings(json!({"tuiMode": mode}));
        test(&project);
    }
}

/// The rows between the editor's two rules, without their margin.
fn draft(screen: &str) -> String {
    let is_text = |row: &&str| !row.starts_with('─');
    let mut rows: Vec<_> = screen.lines().rev().skip_while(is_text).skip(1).take_while(is_text).collect();
    rows.reverse();
    rows.iter().map(|row| row.strip_prefix(' ').unwrap_or(row)).collect::<Vec<_>>().join("\n")
}

/// The rows under the editor.
fn footer(screen: &str) -> &str {
    screen.rsplit_once("─\n").map_or("", |(_, footer)| footer)
}

/// A PNG of one pixel.
fn write_image(project: &Project, name: &str) {
    let png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    project.sh(&format!("echo {png} | base64 -d > '{name}'"));
}

fn saved_settings(project: &Project) -> Value {
    std::fs::read_to_string(project.agent_dir.join("settings.json")).unwrap_or_default().parse().unwrap_or_default()
}

/// Waits, and steps that take several.
trait Steps {
    fn wait_for_draft(&self, text: &str) -> String;
    fn wait_for_footer(&self, text: &str) -> String;
    /// Waits until the screen shows `text` and the run has ended.
    fn wait_for_answer(&self, text: &str) -> String;
    /// Sends a prompt, has the model reply, and waits for the run to end.
    fn exchange(&self, project: &Project, prompt: &str, reply: &str);
    /// Opens a picker, and waits for a text in it.
    fn open(&self, command: &str, shown: &str) -> String;
}

impl Steps for Pty {
    #[track_caller]
    fn wait_for_draft(&self, text: &str) -> String {
        self.wait_for_screen(&format!("{text:?} in the editor"), |screen| draft(screen) == text)
    }

    #[track_caller]
    fn wait_for_footer(&self, text: &str) -> String {
        self.wait_for_screen(&format!("{text:?} in the footer"), |screen| footer(screen).contains(text))
    }

    #[track_caller]
    fn wait_for_answer(&self, text: &str) -> String {
        self.wait_for_screen(&format!("{text:?} and rest"), |screen| {
            screen.contains(text) && !screen.contains("Working")
        })
    }

    #[track_caller]
    fn exchange(&self, project: &Project, prompt: &str, reply: &str) {
        project.server.script([say(reply)]);
        self.submit(prompt);
        self.wait_for_answer(reply);
    }

    #[track_caller]
    fn open(&self, command: &str, shown: &str) -> String {
        self.submit(command);
        self.wait_for(shown)
    }
}
