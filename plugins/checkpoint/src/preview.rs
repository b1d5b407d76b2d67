//! Shows what an undo or a redo would do, and asks.

use pihost_sdk::checkpoints::{Direction, Effect, File};
use pihost_sdk::ui::{self, Overlay};
use pihost_sdk::view::{self, View, span};
use pihost_sdk::{Result, bail, runtime};
use readouts::plural;

const MAX_LISTED: usize = 100;
/// Within what one view may hold.
const MAX_DIFF_ROWS: usize = 1500;
const MAX_DIFF_BYTES: usize = 200 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Files,
    /// The conversation too.
    All,
}

impl Extent {
    /// `None` means that the user is to be asked.
    pub fn parse(typed: &str) -> Result<Option<Self>> {
        Ok(match &*typed.trim().to_lowercase() {
            "" => None,
            "files" => Some(Self::Files),
            "all" => Some(Self::All),
            _ => bail!("give nothing for a preview, `files` for the files alone, or `all` for the conversation too"),
        })
    }
}

enum Choice {
    Go(Extent),
    Diff,
    Cancel,
}

pub struct Preview<'a> {
    pub direction: Direction,
    pub prompt: &'a str,
    pub files: Vec<File>,
    /// Whether there is anywhere to move the conversation to.
    pub can_move: bool,
    pub later_prompts: u32,
}

impl Preview<'_> {
    /// How far to go: as the user has `said`, or else as they now choose.
    pub async fn settle(&self, said: Option<Extent>) -> Result<Option<Extent>> {
        let verb = if self.direction == Direction::Undo { "Undo" } else { "Redo" };
        let first_line = self.prompt.lines().next().unwrap_or_default();
        let prompt: String = first_line.chars().take(60).collect();
        let subject = format!("{verb} \"{prompt}{}\"", if prompt == self.prompt.trim_end() { "" } else { "…" });
        if said.is_some() || !runtime::about().has_ui {
            let command = verb.to_lowercase();
            let hint = format!("\nNothing has changed. To go ahead, use /{command} files or /{command} all.");
            ui::info(format!("{subject}:\n{}{}", listing(&self.files), if said.is_some() { "" } else { &hint }));
            return Ok(said);
        }
        loop {
            match ui::pick(&format!("{subject}?\n{}", listing(&self.files)), self.choices()).await {
                Some(Choice::Go(extent)) => return Ok(Some(extent)),
                Some(Choice::Diff) => {
                    let overlay = Overlay::open(self.diff())?;
                    while overlay.key().await.is_some_and(|press| !["escape", "enter", "q"].contains(&&*press.key)) {}
                }
                Some(Choice::Cancel) | None => return Ok(None),
            }
        }
    }

    fn choices(&self) -> Vec<(String, Choice)> {
        let all = match self.later_prompts {
            0 => "Files and conversation".into(),
            later => format!("Files and conversation, with {}", plural(later as usize, "later prompt")),
        };
        let has_diff = runtime::has_terminal() && self.files.iter().any(|file| !file.diff.is_empty());
        let choices = [
            self.can_move.then_some((all, Choice::Go(Extent::All))),
            Some(("Files only".into(), Choice::Go(Extent::Files))),
            has_diff.then(|| ("Show the changes".into(), Choice::Diff)),
            Some(("Cancel".into(), Choice::Cancel)),
        ];
        choices.into_iter().flatten().collect()
    }

    fn diff(&self) -> View {
        let rows = self.files.iter().filter(|file| !file.diff.is_empty()).flat_map(|file| {
            let colored = file.diff.lines().map(|line| match line.chars().next() {
                Some('+') => span(line).color("toolDiffAdded"),
                Some('-') => span(line).color("toolDiffRemoved"),
                _ => span(line).color("toolDiffContext"),
            });
            [span(&file.path).bold().color("accent")].into_iter().chain(colored)
        });
        let (mut shown, mut bytes) = (vec![view::line(span("What would change. Esc goes back.").color("muted"))], 0);
        for row in rows {
            bytes += row.text.len();
            if shown.len() == MAX_DIFF_ROWS || bytes > MAX_DIFF_BYTES {
                shown.push(view::line(span("… and more").color("muted")));
                break;
            }
            shown.push(view::line(row));
        }
        view::column(shown)
    }
}

/// A line for each file. Those that are left alone come first, so that a long list cannot hide them.
pub fn listing(files: &[File]) -> String {
    let mut sorted: Vec<_> = files.iter().collect();
    sorted.sort_by_key(|file| (file.effect != Effect::Leave, file.effect != Effect::Merge));
    let line = |File { path, effect, why, added, removed, .. }: &File| {
        let path = path.replace(['\n', '\r'], "?");
        let lines = if added + removed > 0 { format!("  +{added} -{removed}") } else { String::new() };
        match effect {
            Effect::Restore => format!("restore {path}{lines}"),
            Effect::Merge => format!("restore {path}{lines}, keeping what was changed since"),
            Effect::Create => format!("create  {path}{lines}"),
            Effect::Remove => format!("remove  {path}{lines}"),
            Effect::Leave => format!("leave   {path}: {}", why.as_deref().unwrap_or_default()),
        }
    };
    let more = (files.len() > MAX_LISTED).then(|| format!("and {} more", files.len() - MAX_LISTED));
    sorted.into_iter().take(MAX_LISTED).map(line).chain(more).collect::<Vec<_>>().join("\n")
}
